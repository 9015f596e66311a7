//! The reasons for which time is charged.

use std::mem::discriminant;

use crate::base::time::Nanos;
use crate::model::{Cause, Doubt, Side};
use crate::place::Timeline;

/// Why some time passed. Each reason belongs to exactly one cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    Propagation,
    Host(Side),
    /// A wait for an ACK. Where it was only modelled, nothing was counted.
    Held(Hold, Option<Backlog>),
    Pacing,
    SlowLink,
    Queueing,
    Reordering,
    /// Its packets are the dropped one and, where known, its retransmission.
    Drop,
    ShrunkWindow,
    /// A drop by the server's own host.
    Ignored,
    /// ICE was still checking the path.
    NoPath,
    Undecided(Doubt),
}

/// Where a sender stood when it had to wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Backlog {
    pub(crate) in_flight: u32,
    /// Of its flight.
    pub(crate) bytes_unsent: u32,
}

impl Reason {
    pub(crate) fn cause(self) -> Cause {
        match self {
            Self::Propagation => Cause::Propagation,
            Self::Host(side) => Cause::host(side),
            Self::Held(Hold::Undecided(_), _) | Self::Undecided(_) | Self::NoPath => {
                Cause::Unattributed
            }
            Self::Held(Hold::Nagle, _) => Cause::Nagle,
            Self::Held(..) | Self::Pacing => Cause::Window,
            Self::Ignored => Cause::Server,
            Self::SlowLink => Cause::Transmission,
            Self::Queueing | Self::Reordering => Cause::NetworkQueue,
            Self::Drop | Self::ShrunkWindow => Cause::Loss,
        }
    }

    /// The rule that chooses this reason.
    pub(crate) fn rule(self) -> &'static str {
        match self {
            Self::Propagation => "The packet crossed the path in its least time",
            Self::Host(_) => "The transport had nothing to wait for",
            Self::Held(_, None) => "The sender model has this wait without the drop too",
            Self::Held(Hold::CongestionWindow, _) => {
                "The congestion window was full, and the packet left with an ACK"
            }
            Self::Held(Hold::ReceiveWindow, _) => {
                "The packet lay beyond the receive window, and left as that opened"
            }
            Self::Held(Hold::Amplification { .. }, _) => {
                "The packet would have passed the amplification limit"
            }
            Self::Held(Hold::Nagle, _) => {
                "A short segment left with the ACK of an earlier short one"
            }
            Self::Held(Hold::Undecided(_), _) => {
                "The packet left with an ACK, for one of two reasons"
            }
            Self::Pacing => {
                "The sender had more to send, and left a gap of a part of the round trip"
            }
            Self::SlowLink => "Packets arrived spaced by their size, at one rate",
            Self::Queueing => "The packet took longer than the path's least delay",
            Self::Reordering => "The packet was overtaken by a later one",
            Self::Drop => "The flight would have arrived this much sooner without the drop",
            Self::ShrunkWindow => "The drop shrank the congestion window, which added round trips",
            Self::NoPath => {
                "One side's first ICE check succeeded only after the ClientHello had left"
            }
            Self::Ignored => "The server's host received the packet, and did not answer it",
            Self::Undecided(Doubt::PathOrHosts) => "No pure ACK or SYN measures the round trip",
            Self::Undecided(Doubt::PathOrLink) => {
                "The quickest exchange may have spent this long on a slow link"
            }
            Self::Undecided(Doubt::LinkOrDrop) => {
                "The flight may have needed this much less of the link without the drop"
            }
            Self::Undecided(Doubt::QueueOrCapture) => {
                "The packet seems late, and the capture has a gap or a clock fault"
            }
            Self::Undecided(Doubt::DropOrListenQueue) => {
                "Only the opening was lost, while the server served others"
            }
            Self::Undecided(Doubt::QueueOrHost) => {
                "The time of the packet's arrival is not known exactly"
            }
            Self::Undecided(Doubt::WindowOrDrop) => {
                "The drop came before the initial window could show"
            }
            Self::Undecided(_) => "The packets that would explain the wait are not in the capture",
        }
    }

    pub(crate) fn doubt(self) -> Option<Doubt> {
        match self {
            Self::Held(Hold::Undecided(doubt), _) | Self::Undecided(doubt) => Some(doubt),
            _ => None,
        }
    }

    /// Whether two waits belong in one finding.
    pub(crate) fn is_like(self, other: Self) -> bool {
        match (self, other) {
            (Self::Held(Hold::Undecided(a), _), Self::Held(Hold::Undecided(b), _)) => a == b,
            (Self::Held(a, _), Self::Held(b, _)) => discriminant(&a) == discriminant(&b),
            _ => self == other,
        }
    }
}

/// The reasons for a packet's time on the path, as far as this capture can tell them.
#[derive(Clone, Copy)]
pub(crate) struct PathReasons<'a> {
    timeline: &'a Timeline,
    is_flawed: bool,
    /// A full listen queue explains the drops as well as the path does.
    may_be_ignored: bool,
}

impl<'a> PathReasons<'a> {
    pub(crate) fn new(timeline: &'a Timeline, may_be_ignored: bool) -> Self {
        Self {
            timeline,
            is_flawed: timeline.is_flawed(),
            may_be_ignored,
        }
    }

    /// For the path's least delay, in a transfer whose sender was `asked` at that time.
    pub(crate) fn crossing(&self, asked: Nanos) -> Reason {
        if !self.timeline.geometry.is_timed {
            Reason::Undecided(Doubt::PathOrHosts)
        } else if asked < Nanos::ZERO && self.timeline.packets[0].marks.ignored {
            // At the server, the clock starts as the ignored SYN arrives, after all of its way.
            Reason::Ignored
        } else {
            Reason::Propagation
        }
    }

    /// For more than that delay.
    pub(crate) fn delay(&self, was_overtaken: bool) -> Reason {
        match (self.is_flawed, was_overtaken) {
            (true, _) => Reason::Undecided(Doubt::QueueOrCapture),
            (false, true) => Reason::Reordering,
            (false, false) => Reason::Queueing,
        }
    }

    /// For what a drop cost. `first` is the dropped packet, or one that a shrunken window held.
    pub(crate) fn loss(&self, first: usize, of_path: Reason) -> Reason {
        let packets = &self.timeline.packets;
        let mut drops = packets
            .iter()
            .filter(|packet| packet.is_dropped())
            .peekable();
        let was_ignored = if packets[first].is_dropped() {
            packets[first].marks.ignored
        } else {
            drops.peek().is_some() && drops.all(|drop| drop.marks.ignored)
        };
        match (was_ignored, self.may_be_ignored) {
            (true, _) => Reason::Ignored,
            (false, true) => Reason::Undecided(Doubt::DropOrListenQueue),
            (false, false) => of_path,
        }
    }
}

/// Why a packet needed an ACK.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hold {
    CongestionWindow,
    ReceiveWindow,
    /// QUIC's limit of three times what was received, which came to `allowed` bytes.
    Amplification {
        allowed: u32,
    },
    Nagle,
    Undecided(Doubt),
}
