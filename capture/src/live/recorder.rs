//! A live capture written to a pcapng file in the background.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use tlsprof_dissect::{Frame, Timestamp};

use super::{LiveCapture, LiveCounts, LiveError};
use crate::writer::{PcapngWriter, embed_key_log};

type Writer = PcapngWriter<BufWriter<File>>;

/// Records until it is finished or dropped.
pub struct Recorder {
    stop: StopOnDrop,
    thread: JoinHandle<Result<LiveCounts, LiveError>>,
    path: PathBuf,
}

impl Recorder {
    /// Writes everything that `capture` has seen since it opened to `path`, replacing that file.
    pub fn start(capture: LiveCapture, path: &Path) -> Result<Self, LiveError> {
        let stop = StopOnDrop::default();
        let start = || {
            let out = BufWriter::with_capacity(1 << 18, File::create(path)?);
            let writer = PcapngWriter::new(out, capture.link, &capture.interface)?;
            let (stop, path) = (stop.0.clone(), path.to_owned());
            thread::Builder::new()
                .name("capture".into())
                .spawn(move || record(capture, writer, &path, &stop))
        };
        let thread = start().map_err(cannot_write(path))?;
        let path = path.to_owned();
        Ok(Self { stop, thread, path })
    }

    /// Whether recording has stopped by itself. [`Self::finish`] then gives the reason.
    pub fn has_failed(&self) -> bool {
        self.thread.is_finished()
    }

    /// Writes the last packets and closes the file. With a key log, the file then holds those
    /// secrets ahead of its frames, and only its owner can read it.
    pub fn finish(self, key_log: Option<&[u8]>) -> Result<LiveCounts, LiveError> {
        drop(self.stop);
        let joined = self.thread.join();
        let counts = joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        if let Some(key_log) = key_log {
            let file = File::options().read(true).write(true).open(&self.path);
            let embedded = file.and_then(|file| embed_key_log(&file, key_log));
            embedded.map_err(cannot_write(&self.path))?;
        }
        Ok(counts)
    }
}

#[derive(Default)]
struct StopOnDrop(Arc<AtomicBool>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn record(
    mut capture: LiveCapture,
    mut writer: Writer,
    path: &Path,
    stop: &AtomicBool,
) -> Result<LiveCounts, LiveError> {
    let (mut last, mut stopping) = (Timestamp::default(), false);
    // The header shows whose file this is, even if the program is killed.
    writer.flush().map_err(cannot_write(path))?;
    while !stopping {
        stopping = stop.load(Ordering::Relaxed);
        let mut written = Ok(());
        let write = |frame: Frame<'_>| {
            last = frame.at;
            if written.is_ok() {
                written = writer.frame(&frame);
            }
        };
        if stopping {
            capture.drain(write)?;
        } else if capture.read(write)? == 0 {
            written = writer.flush();
        }
        written.map_err(cannot_write(path))?;
    }
    let counts = capture.counts()?;
    let ended = writer.drops(last, counts.dropped);
    ended
        .and_then(|()| writer.flush())
        .map_err(cannot_write(path))?;
    Ok(counts)
}

fn cannot_write(path: &Path) -> impl FnOnce(io::Error) -> LiveError {
    move |reason| LiveError::Write {
        path: path.to_owned(),
        reason,
    }
}
