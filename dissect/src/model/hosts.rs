//! What spans add to a handshake.

use serde::{Deserialize, Serialize};

use super::{HostCause, Side};

/// The name of a `run_queue` span in which a cgroup's CPU limit held the program.
pub const THROTTLED: &str = "throttled";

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

/// Who made the calls under `oqs`, if not liboqs. A line may have these fields beside its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Origin {
    pub library: String,
    /// A hybrid's halves could not be told apart.
    #[serde(default)]
    pub oqs_includes_classical: bool,
    /// The checks of a chain's signatures could not be told from the rest of its verification.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub certificates_include_signatures: bool,
}

impl Origin {
    pub fn new(library: String, oqs_includes_classical: bool) -> Self {
        Self {
            library,
            oqs_includes_classical,
            certificates_include_signatures: false,
        }
    }

    /// Names up to two libraries, as when the two sides have different ones.
    pub fn merge(&mut self, other: &Self) {
        self.oqs_includes_classical |= other.oqs_includes_classical;
        self.certificates_include_signatures |= other.certificates_include_signatures;
        if self.library.is_empty() {
            self.library.clone_from(&other.library);
        } else if !self.library.contains(" and ") && self.library != other.library {
            self.library = format!("{} and {}", self.library, other.library);
        }
    }
}
