//! The reasons for which the walk charges time, and the stalls that those add up to.

use std::mem::discriminant;

use super::release::{Hold, Release};
use super::transfer::Transfer;
use crate::base::thresholds::SCHEDULING;
use crate::base::time::{Nanos, Ratio};
use crate::model::{Cause, Doubt, Side};
use crate::place::Timeline;

/// A stall under this share of the latency is not worth a reader's time, within these bounds.
/// Judgements.
const NOTABLE: (Ratio, Nanos, Nanos) = (Ratio(1, 200), Nanos::micros(500), SCHEDULING);

/// Why some time passed. Each reason belongs to exactly one cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    Propagation,
    Host(Side),
    /// A wait for an ACK. Where it was only modelled, nothing was counted.
    Held(Hold, Option<Backlog>),
    Pacing,
    SlowLink,
    Queueing,
    Reordering,
    /// Its packets are the dropped one and, where known, its repair.
    Drop,
    ShrunkWindow,
    /// A drop by the server's own host.
    Ignored,
    Undecided(Doubt),
}

/// Where a sender stood when it had to wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Backlog {
    pub(super) in_flight: u32,
    /// Of its flight.
    pub(super) bytes_unsent: u32,
}

/// All the waits for one reason: in one transfer, or in all where the reason is the path's.
#[derive(Debug)]
pub(super) struct Stall {
    pub(super) transfer: usize,
    pub(super) sender: Side,
    pub(super) reason: Reason,
    pub(super) cost: Nanos,
    pub(super) packets: Vec<usize>,
}

impl Reason {
    /// Why the packet at `index` of a transfer waited.
    pub(super) fn of(
        release: Release,
        timeline: &Timeline,
        transfer: &Transfer,
        index: usize,
    ) -> Self {
        match release {
            Release::Host => Self::Host(transfer.from),
            Release::Pacing => Self::Pacing,
            Release::Undecided(doubt) => Self::Undecided(doubt),
            Release::Ack {
                hold, in_flight, ..
            } => {
                let bytes_unsent = transfer.offsets.end - timeline.packets[index].start;
                Self::Held(
                    hold,
                    Some(Backlog {
                        in_flight,
                        bytes_unsent,
                    }),
                )
            }
        }
    }

    pub(super) fn cause(self) -> Cause {
        match self {
            Self::Propagation => Cause::Propagation,
            Self::Host(side) => Cause::host(side),
            Self::Held(Hold::Undecided(_), _) | Self::Undecided(_) => Cause::Unattributed,
            Self::Held(Hold::Nagle, _) => Cause::Nagle,
            Self::Held(..) | Self::Pacing => Cause::Window,
            Self::Ignored => Cause::Server,
            Self::SlowLink => Cause::Transmission,
            Self::Queueing | Self::Reordering => Cause::NetworkQueue,
            Self::Drop | Self::ShrunkWindow => Cause::Loss,
        }
    }

    pub(super) fn doubt(self) -> Option<Doubt> {
        match self {
            Self::Held(Hold::Undecided(doubt), _) | Self::Undecided(doubt) => Some(doubt),
            _ => None,
        }
    }

    /// Whether two waits belong in one finding.
    pub(super) fn is_like(self, other: Self) -> bool {
        match (self, other) {
            (Self::Held(Hold::Undecided(a), _), Self::Held(Hold::Undecided(b), _)) => a == b,
            (Self::Held(a, _), Self::Held(b, _)) => discriminant(&a) == discriminant(&b),
            _ => self == other,
        }
    }
}

impl Stall {
    pub(super) fn lasts_a_round_trip(&self, timeline: &Timeline) -> bool {
        self.cost >= timeline.geometry.one_way.max(Self::least_cost(timeline))
    }

    pub(super) fn may_be_a_window_round(&self, timeline: &Timeline) -> bool {
        let may_be_window = |doubt: Doubt| doubt.candidates(self.sender).contains(&Cause::Window);
        self.reason.doubt().is_some_and(may_be_window) && self.lasts_a_round_trip(timeline)
    }
    pub(super) fn least_cost(timeline: &Timeline) -> Nanos {
        (timeline.end * NOTABLE.0).clamp(NOTABLE.1, NOTABLE.2)
    }
}
