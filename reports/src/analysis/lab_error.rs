//! The lab's own error, which must not be blamed on the path that it emulates.

use tlsprof_dissect::{Cause, Remedy};

use crate::stats::{Advice, Summary};

/// The link emulator did not keep time. Shared with the command line, and no API.
#[derive(Clone, Debug)]
pub struct LabError {
    /// What happened and what to do, starting in lower case.
    pub warning: String,
    /// It also lost packets unasked.
    pub lost_packets: bool,
}

impl LabError {
    /// What stands in place of the remedy for time that it may have caused.
    pub(super) const REMEDY: &str = "Remedy: This may be the lab's own error. Repeat the run with less load, or a free CPU for the emulator.";

    pub(super) fn may_explain(&self, cause: Cause) -> bool {
        cause == Cause::NetworkQueue || cause == Cause::Loss && self.lost_packets
    }

    /// Whether the advice would send the reader after it.
    pub(crate) fn misleads(&self, advice: &Advice) -> bool {
        match advice {
            Advice::Listed(Remedy::FindQueue) => true,
            Advice::Listed(Remedy::EndLoss) => self.lost_packets,
            _ => false,
        }
    }

    pub(super) fn correct(&self, summary: &mut Summary) {
        (summary.remedies).retain(|ranked| !self.misleads(&ranked.advice));
        summary.lab_error = Some(self.clone());
    }
}
