//! A live capture written to a pcapng file in the background.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use tlsprof_dissect::{Frame, LinkType, Timestamp};

use crate::{LiveCapture, LiveCounts, LiveError, PcapngWriter};

type Writer = PcapngWriter<BufWriter<File>>;

/// Records until it is finished or dropped.
pub struct Recorder {
    stop: StopOnDrop,
    thread: JoinHandle<Result<LiveCounts, LiveError>>,
    file: CaptureFile,
}

impl Recorder {
    /// Writes everything that `capture` has seen since it opened to `path`, replacing that file.
    pub fn start(capture: LiveCapture, path: &Path) -> Result<Self, LiveError> {
        let file = CaptureFile {
            path: path.to_owned(),
            link: capture.link(),
            interface: capture.interface().to_owned(),
        };
        let stop = StopOnDrop::default();
        let start = || {
            let out = BufWriter::with_capacity(1 << 18, File::create(path)?);
            let writer = PcapngWriter::new(out, file.link, &file.interface)?;
            let (stop, path) = (stop.0.clone(), path.to_owned());
            thread::Builder::new()
                .name("capture".into())
                .spawn(move || record(capture, writer, &path, &stop))
        };
        let thread = start().map_err(cannot_write(path))?;
        Ok(Self { stop, thread, file })
    }

    /// Writes the last packets and closes the file. With a key log, the file then holds those
    /// secrets ahead of its frames, and only its owner can read it.
    pub fn finish(self, key_log: Option<&[u8]>) -> Result<LiveCounts, LiveError> {
        drop(self.stop);
        let joined = self.thread.join();
        let counts = joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        if let Some(key_log) = key_log {
            let embedded = self.file.embed(key_log);
            embedded.map_err(cannot_write(&self.file.path))?;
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

struct CaptureFile {
    path: PathBuf,
    link: LinkType,
    interface: String,
}

impl CaptureFile {
    /// Secrets are known last but must come first, so the frames are copied to a new file.
    fn embed(&self, key_log: &[u8]) -> io::Result<()> {
        let draft = self.path.with_extension("pcapng.part");
        let mut options = File::options();
        let mut new = options
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&draft)?;
        let mut old = File::open(&self.path)?;
        let mut writer = PcapngWriter::new(&new, self.link, &self.interface)?;
        old.seek(SeekFrom::Start(new.metadata()?.len()))?;
        writer.secrets(key_log)?;
        io::copy(&mut old, &mut new)?;
        fs::rename(draft, &self.path)
    }
}

fn cannot_write(path: &Path) -> impl FnOnce(io::Error) -> LiveError {
    move |reason| LiveError::Write {
        path: path.to_owned(),
        reason,
    }
}
