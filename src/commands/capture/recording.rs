//! The pcapng file that `--write` names.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufWriter};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, ensure};
use tlsprof_capture::{Batch, KeyLog, LiveCapture, PcapngWriter, embed_key_log};
use tlsprof_dissect::{ClientRandom, Frame, Handshake, Timestamp};

use super::sieve::Sieve;
use crate::output::draft::{Access, without_interruption};
use crate::output::{self, ResultFile};

pub(super) struct Recording {
    path: PathBuf,
    /// It is dropped first, so that nothing reaches a file that has been cut back.
    writer: PcapngWriter<BufWriter<File>>,
    file: ResultFile,
    /// None when every packet is written.
    sieve: Option<Sieve>,
    /// Where secrets to embed come from, and the connections whose secrets are wanted.
    secrets: Option<(Vec<KeyLog>, HashSet<ClientRandom>)>,
    frames: u64,
    last: Timestamp,
    failure: Option<io::Error>,
}

/// What goes into the file.
pub(super) struct Contents {
    pub(super) only_handshakes: bool,
    pub(super) secrets_from: Option<Vec<KeyLog>>,
}

impl Recording {
    pub(super) fn create(
        path: &Path,
        force: bool,
        capture: &LiveCapture,
        contents: Contents,
    ) -> anyhow::Result<Self> {
        let name = path.display();
        ensure!(
            path != Path::new("-"),
            "--write needs a file: standard output carries the results"
        );
        let access = match contents.secrets_from {
            Some(_) => Access::Owner,
            None => Access::Usual,
        };
        let mut file = ResultFile::create(path, force, access)?;
        let mut open = || {
            file.show_as_it_grows()?;
            let out = BufWriter::with_capacity(1 << 18, file.handle()?);
            PcapngWriter::new(out, capture.link, &capture.interface)
        };
        let writer = open().with_context(|| format!("cannot write {name}"))?;
        Ok(Self {
            path: path.to_owned(),
            file,
            writer,
            sieve: contents.only_handshakes.then(Sieve::default),
            secrets: contents.secrets_from.map(|logs| (logs, HashSet::new())),
            frames: 0,
            last: Timestamp::default(),
            failure: None,
        })
    }

    /// Whether finishing needs write permission on the file's folder.
    pub(super) fn needs_paths(&self) -> bool {
        self.file.is_draft()
    }

    /// Breaks when the file cannot be written, which ends the capture.
    pub(super) fn add(&mut self, batch: &Batch) -> ControlFlow<()> {
        let Err(failure) = self.write(batch, false) else {
            return ControlFlow::Continue(());
        };
        self.failure = Some(failure);
        ControlFlow::Break(())
    }

    /// Says whether a handshake's packets and secrets belong in the file.
    pub(super) fn decide(
        &mut self,
        handshake: &Handshake,
        logged_random: Option<ClientRandom>,
        keep: bool,
    ) {
        if let Some(sieve) = &mut self.sieve {
            sieve.decide(handshake, keep);
        }
        if let Some((_, wanted)) = &mut self.secrets {
            wanted.extend(logged_random.filter(|_| keep));
        }
    }

    pub(super) fn finish(mut self, dropped: u64) -> anyhow::Result<()> {
        let name = self.path.display().to_string();
        let cannot_write = || format!("cannot write {name}");
        let written = self.failure.take().map_or(Ok(()), Err);
        written
            .and_then(|()| self.write(&Batch::default(), true))
            .and_then(|()| self.writer.drops(self.last, dropped))
            .and_then(|()| self.writer.flush())
            .with_context(cannot_write)?;
        if let Some((logs, wanted)) = self.secrets {
            let mut text = Vec::new();
            for log in logs {
                text.extend(log.excerpt(wanted.clone())?);
            }
            let handle = self.file.handle()?;
            without_interruption(|| embed_key_log(&handle, &text)).with_context(cannot_write)?;
        }
        self.file.finish().with_context(cannot_write)?;
        if let Some(partial @ 1..) = self.sieve.map(|sieve| sieve.partial) {
            output::warn(format_args!(
                "{name} lacks packets of {partial} handshake(s), which ended after their packets \
                 had left the buffer. Narrow the filter, or write every packet"
            ));
        }
        output::note(format_args!("Wrote {} packets to {name}", self.frames));
        Ok(())
    }

    fn write(&mut self, batch: &Batch, end: bool) -> io::Result<()> {
        let mut write = |frame: &Frame<'_>| {
            (self.frames, self.last) = (self.frames + 1, frame.at);
            self.writer.frame(frame)
        };
        match &mut self.sieve {
            None => batch.frames().try_for_each(|frame| write(&frame))?,
            Some(sieve) => {
                batch.frames().for_each(|frame| sieve.hold(&frame));
                sieve.release(end, write)?;
            }
        }
        self.writer.flush()?;
        self.file.keep_so_far()
    }
}

pub(super) fn lock(recording: &Mutex<Option<Recording>>) -> MutexGuard<'_, Option<Recording>> {
    recording.lock().unwrap_or_else(PoisonError::into_inner)
}
