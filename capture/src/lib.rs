//! Capture files, key logs and live capture, and the reader for every text file.
//!
//! This crate is internal to `tlsprof`, and promises no stable API.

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
mod stream;
mod stretch;
pub mod text;
mod writer;

pub use batch::{Batch, Source};
pub use copy::CommentedCopy;
pub use error::Error;
pub use file::Files;
pub use input::Input;
pub use keylog::{EncryptedFile, KeyLog, parse_key_log};
#[cfg(all(feature = "live", target_os = "linux"))]
pub use live::{
    LiveCapture, LiveCounts, LiveError, LiveOptions, LiveSource, Recorder, libpcap_version,
};
pub use stretch::Stretch;
pub use writer::{PcapngWriter, embed_key_log};
