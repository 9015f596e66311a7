//! The critical path: from the packet that ended the handshake back to the first one,
//! with every step charged to a cause. `docs/attribution.md` explains the rules.

mod fit;
mod flight;
mod release;
mod report;
mod sender;
mod stall;
mod walk;
mod wording;

pub(crate) use flight::Flight;
pub(crate) use sender::Model;

use crate::time::Nanos;
use crate::timeline::Timeline;
use crate::{Breakdown, Cause, Key};

/// Nanoseconds by cause.
pub(crate) type Spent = Breakdown<Cause, Nanos, { Cause::ALL.len() }>;

/// A stretch of the critical path, in the timeline's time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stretch {
    pub(crate) cause: Cause,
    pub(crate) start: Nanos,
    pub(crate) end: Nanos,
    pub(crate) frame: u64,
}

/// The critical path of a complete handshake.
pub(crate) struct Attribution {
    pub(crate) flights: Vec<Flight>,
    /// In order of time, with no gap from 0 to the timeline's end.
    pub(crate) path: Vec<Stretch>,
    stalls: Vec<stall::Stall>,
    window_rounds: u32,
}

impl Attribution {
    pub(crate) fn new(timeline: &Timeline) -> Self {
        let flights = Flight::all(timeline);
        let mut walk = walk::Walk::new(timeline);
        for (number, flight) in flights.iter().enumerate().rev() {
            walk.flight(number, flight);
        }
        walk.finish(flights)
    }
}
