//! What spans add to a handshake.

use serde::{Deserialize, Serialize};

use super::{HostCause, Side};

/// All liboqs time of both sides in microseconds, on the critical path or not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OqsTime {
    pub keypair: f64,
    pub encaps: f64,
    pub decaps: f64,
    pub sign: f64,
    pub verify: f64,
}

impl OqsTime {
    /// The five operations together.
    pub fn total(&self) -> f64 {
        self.keypair + self.encaps + self.decaps + self.sign + self.verify
    }
}

/// One side's calls of one operation, on the critical path or not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    pub side: Side,
    pub kind: HostCause,
    pub name: String,
    pub count: u32,
    pub total_us: f64,
}
