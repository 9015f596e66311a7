//! The lab's own error, which must not be blamed on the path that it emulates.

use tlsprof_dissect::{Cause, Remedy};

/// The link emulator did not keep time.
#[derive(Clone, Debug)]
pub struct LabError {
    /// What happened and what to do, starting in lower case.
    pub warning: String,
    /// The emulator also dropped packets that it was not told to drop.
    pub lost_packets: bool,
}

impl LabError {
    /// Replaces the remedy of a finding that the emulator may have caused.
    pub(crate) const REMEDY: &str = "Remedy: This may be the lab's own error. Repeat the run with less load, or a free CPU for the emulator.";

    pub(crate) fn may_explain(&self, cause: Cause) -> bool {
        cause == Cause::NetworkQueue || cause == Cause::Loss && self.lost_packets
    }

    /// Whether the remedy is for a delay that the emulator may have caused.
    pub(crate) fn misleads(&self, remedy: Remedy) -> bool {
        remedy == Remedy::FindQueue || remedy == Remedy::EndLoss && self.lost_packets
    }
}
