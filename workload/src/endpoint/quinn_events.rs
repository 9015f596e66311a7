//! quinn's own account of what it sent, received and waited for. The accuracy benchmark takes its
//! truth from these events.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tlsprof_dissect::Side;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::fmt::format::FmtSpan;

/// Names the folder that gets `client.quinn.log` and `server.quinn.log`.
const VARIABLE: &str = "TLSPROF_QUINN_EVENTS";
/// Holds the events of a short run, so that no write to the file delays a handshake.
const BUFFER_BYTES: usize = 8 << 20;

/// The log of this process's events.
#[derive(Clone)]
pub struct QuinnEvents(Arc<Mutex<BufWriter<File>>>);

impl QuinnEvents {
    /// Records from now on, if the environment asks for that. Call this once in a process.
    pub fn record_if_asked(side: Side) -> io::Result<Option<Self>> {
        let Some(folder) = std::env::var_os(VARIABLE) else {
            return Ok(None);
        };
        let path = PathBuf::from(folder).join(format!("{side}.quinn.log"));
        let file = File::create_new(&path).map_err(|error| {
            let message = format!("cannot create {} for {VARIABLE}: {error}", path.display());
            io::Error::new(error.kind(), message)
        })?;
        let events = Self(Arc::new(
            BufWriter::with_capacity(BUFFER_BYTES, file).into(),
        ));
        let writer = events.clone();
        tracing_subscriber::fmt()
            .with_max_level(LevelFilter::TRACE)
            .with_span_events(FmtSpan::NEW)
            .with_target(false)
            .with_writer(move || writer.clone())
            .try_init()
            .map_err(io::Error::other)?;
        Ok(Some(events))
    }

    pub fn save(mut self) -> io::Result<()> {
        self.flush()
    }

    fn file(&self) -> MutexGuard<'_, BufWriter<File>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for QuinnEvents {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.file().write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file().flush()
    }
}
