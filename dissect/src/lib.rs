//! Packets to handshakes: bytes, causes, chains and predictions.
//!
//! This crate does no I/O and reads no clock, so one capture always yields one answer.

#![forbid(unsafe_code)]

mod analyzer;
mod attribution;
mod compression;
mod coverage;
mod diagnosis;
mod endpoint;
mod faults;
mod given_up;
mod history;
mod limits;
mod link;
mod lookups;
mod model;
mod observation;
mod offset;
mod opening;
mod packet;
mod quic;
mod reader;
mod secrets;
mod sender;
mod stream;
mod tcp;
mod tenants;
mod time;
mod timeline;
mod tls;
mod trace;
mod unanalyzed;
mod waterfall;
mod wording;
mod x509;

pub mod algorithms;
pub mod chain;
pub mod spans;
#[doc(hidden)]
pub mod text;
pub mod units;
pub mod whatif;

pub use analyzer::Analyzer;
#[doc(hidden)]
pub use analyzer::Unopened;
pub use history::{History, Precedent};
#[allow(deprecated)]
pub use limits::{CAPTURE_GAP_NANOS, SHARDS};
pub use link::*;
pub use model::*;
pub use observation::{Context, Explained, Identity, Observation};
pub use packet::{Frame, LinkType, Packet};
pub use secrets::{ClientRandom, SecretLabel, Secrets};
pub use time::Timestamp;
