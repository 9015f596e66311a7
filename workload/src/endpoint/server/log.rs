//! The server's access log.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use crate::endpoint::tally::lock;
use crate::endpoint::trace::{Op, timed};
use crate::endpoint::{Error, ServerLog, Settings, threads};

/// The log exists so that its cost can be measured. A failed write does not fail the connection.
pub(super) struct Log {
    file: Option<Mutex<BufWriter<SlowFile>>>,
    flushes: bool,
}

impl Log {
    pub(super) fn create(
        settings: &Settings,
        path: &Path,
        stop: Arc<AtomicBool>,
    ) -> Result<Self, Error> {
        let file = (settings.server_log != ServerLog::None).then(|| File::create(path));
        let action = format!("create {}", path.display());
        let file = file.transpose().map_err(Error::system(action))?;
        let slow = |file| SlowFile(file, settings.log_delay, stop);
        Ok(Self {
            file: file.map(|file| Mutex::new(BufWriter::new(slow(file)))),
            flushes: settings.server_log == ServerLog::Flush,
        })
    }

    pub(super) fn write(&self, event: &str) {
        let Some(file) = &self.file else { return };
        timed(Op::Log, || {
            let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            let line = format!("{:.6} {}\n", time.as_secs_f64(), event.escape_debug());
            let mut file = lock(file);
            let _ = file.write_all(line.as_bytes());
            if self.flushes {
                let _ = file.flush();
            }
        });
    }

    pub(super) fn flush(&self) {
        if let Some(file) = &self.file {
            let _ = lock(file).flush();
        }
    }
}

/// A file on a disk that takes this much longer for each write.
struct SlowFile(File, Duration, Arc<AtomicBool>);

impl Write for SlowFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        threads::sleep(self.1, &self.2);
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
