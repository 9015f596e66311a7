//! Packets to handshakes: bytes, causes, chains and predictions.
//!
//! This crate does no I/O and reads no clock, so one capture always yields one answer.

#![forbid(unsafe_code)]

mod compression;
mod link;
mod model;
mod packet;
mod secrets;
mod time;
mod x509;

pub mod algorithms;
pub mod chain;
pub mod spans;
pub mod units;

pub use link::*;
pub use model::*;
pub use packet::{Frame, LinkType, Packet};
pub use secrets::{ClientRandom, SecretLabel, Secrets};
pub use time::Timestamp;
