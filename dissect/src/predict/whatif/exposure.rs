//! A capture's loss rate, and the drops that a flight of another length would meet at it.

use std::hash::BuildHasher;
use std::ops::AddAssign;

use foldhash::quality::FixedState;

use crate::model::Handshake;

/// Fewer drops are an event, and give no rate. A judgement.
const LEAST_DROPS: u64 = 5;

/// The packets whose loss would have shown, and those that were lost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DropCount {
    pub(crate) packets: u64,
    pub(crate) dropped: u64,
}

impl DropCount {
    pub fn rate(self) -> Option<f64> {
        (self.dropped >= LEAST_DROPS).then(|| self.dropped as f64 / self.packets as f64)
    }
}

impl AddAssign for DropCount {
    fn add_assign(&mut self, other: Self) {
        self.packets += other.packets;
        self.dropped += other.dropped;
    }
}

/// Chance for one handshake, which is the same in every run of the program.
pub(super) struct Exposure {
    rate: f64,
    state: u64,
}

impl Exposure {
    pub(super) fn new(rate: f64, handshake: &Handshake) -> Self {
        let state =
            FixedState::default().hash_one((handshake.start_time.nanos(), handshake.client));
        Self { rate, state }
    }

    /// The numbers of the segments that are dropped.
    pub(super) fn draw(&mut self, segments: u32) -> Vec<u32> {
        let mut is_dropped = || {
            self.state = FixedState::default().hash_one(self.state);
            (self.state as f64) < self.rate * u64::MAX as f64
        };
        (0..segments).filter(|_| is_dropped()).collect()
    }
}
