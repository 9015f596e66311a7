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
