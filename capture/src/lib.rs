//! Capture files, key logs and live capture.

mod batch;
mod copy;
mod details;
mod error;
mod file;
mod identify;
mod input;
mod keylog;
#[cfg(all(feature = "live", target_os = "linux"))]
mod live;
#[cfg(all(feature = "live", target_os = "linux"))]
mod live_source;
#[cfg(all(feature = "live", target_os = "linux"))]
mod recorder;
mod stream;
mod writer;

pub use batch::{Batch, Source};
pub use copy::CommentedCopy;
pub use error::Error;
pub use file::Files;
pub use input::Input;
pub use keylog::{KeyLog, parse_key_log};
#[cfg(all(feature = "live", target_os = "linux"))]
pub use live::{LiveCapture, LiveCounts, LiveError, LiveOptions, libpcap_version};
#[cfg(all(feature = "live", target_os = "linux"))]
pub use live_source::LiveSource;
#[cfg(all(feature = "live", target_os = "linux"))]
pub use recorder::Recorder;
pub use writer::{PcapngWriter, embed_key_log};
