//! Capture files, key logs and live capture.

#[cfg(all(feature = "live", target_os = "linux"))]
mod live;
#[cfg(all(feature = "live", target_os = "linux"))]
mod recorder;
mod writer;

#[cfg(all(feature = "live", target_os = "linux"))]
pub use live::{LiveCapture, LiveCounts, LiveError, LiveOptions};
#[cfg(all(feature = "live", target_os = "linux"))]
pub use recorder::Recorder;
pub use writer::PcapngWriter;
mod batch;
mod error;
mod file;
mod identify;
mod keylog;
mod stream;

pub use batch::{Batch, Source};
pub use error::Error;
pub use file::Files;
pub use keylog::{KeyLog, parse_key_log};
