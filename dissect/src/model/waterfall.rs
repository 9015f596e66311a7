//! One handshake laid out in time. Times are microseconds from its start, in the first capture.

use serde::{Deserialize, Serialize};

use super::{Cause, Side};

/// Packets with data, or a SYN, that one side sent without a pause; or one that ends a handshake
/// before it is complete.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flight {
    pub from: Side,
    /// When its first and last packet passed the capture point.
    pub start_us: f64,
    pub end_us: f64,
    pub first_frame: u64,
    pub last_frame: u64,
    pub packets: u32,
    /// Transport payload.
    pub bytes: u32,
    /// Whether these packets are retransmissions.
    pub retransmitted: bool,
    /// What it carries, such as `SYN` or `ServerHello, Certificate`.
    pub label: String,
}

/// A stretch of the critical path. The steps of a handshake follow each other without a gap.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub cause: Cause,
    pub start_us: f64,
    pub end_us: f64,
    /// The frame that this wait led to.
    pub frame: u64,
}

/// One step of the critical path, with the rule that chose its cause.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Reasoning {
    pub start_us: f64,
    pub end_us: f64,
    pub cause: Cause,
    /// The frames that the rule went by.
    pub frames: Vec<u64>,
    pub rule: &'static str,
}
