//! A capture's own rate of loss.

use std::ops::AddAssign;

/// Fewer drops are an event, and give no rate. A judgement.
const LEAST_DROPS: u64 = 5;

/// The packets whose loss would have shown, and those that were lost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DropCount {
    pub(crate) packets: u64,
    pub(crate) dropped: u64,
}

impl DropCount {
    /// To a hundredth of a percent.
    pub fn rate(self) -> Option<f64> {
        let rate = || (self.dropped as f64 / self.packets as f64 * 1e4).round() / 1e4;
        (self.dropped >= LEAST_DROPS).then(rate)
    }
}

impl AddAssign for DropCount {
    fn add_assign(&mut self, other: Self) {
        self.packets += other.packets;
        self.dropped += other.dropped;
    }
}
