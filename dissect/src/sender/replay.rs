//! What the walk along the critical path asks of a transport.

use std::ops::{Range, RangeInclusive};

use smallvec::SmallVec;

use super::{FlightModel, Reason};
use crate::base::offset::Offset;
use crate::base::time::Nanos;
use crate::model::{Evidence, Side};
use crate::place::PlacedPacket;

/// Both senders of one handshake, replayed over the packets that reached them. Packets are named by
/// their index in the timeline, and transfers by their place in [`SenderReplay::transfers`].
pub(crate) trait SenderReplay {
    fn transfers(&self) -> &[Transfer];

    /// How to account for a transfer's time.
    fn course(&self, transfer: usize) -> Course;

    /// What released a packet of the transfer, or one that the transfer waited for.
    fn release(&self, transfer: usize, packet: usize) -> Release;

    /// How the sender recovered from a drop.
    fn recovery(&self, dropped: usize, retransmission: usize) -> Evidence;

    /// The transfer as it would have gone without drops.
    fn model(&self, transfer: usize) -> FlightModel;

    /// What the transfer shows of its sender's initial window.
    fn window(&self, transfer: usize, has_stalled: bool) -> Option<InitialWindow>;

    /// Where the packets end that left before the transport first held one back, if its writes show
    /// in them.
    fn unhindered_ends(&self, _transfer: usize) -> Vec<Offset> {
        Vec::new()
    }
}

/// The packets that a side sends in answer to the other's, and when they were whole.
#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    pub(crate) from: Side,
    pub(crate) offsets: Range<Offset>,
    /// When its sender had the whole of the transfer before.
    pub(crate) asked: Nanos,
    /// The packet that made it whole at its receiver, and when.
    pub(crate) completed_by: usize,
    pub(crate) completed: Nanos,
    /// Each packet's first copy, in order.
    pub(crate) firsts: Vec<usize>,
}

pub(crate) enum Course {
    /// Follow what released each packet.
    Followed(Option<WithoutLoss>),
    /// A model has split the time but for its sender's own, the latest part first. So many round
    /// trips of it would have gone to a window in any case.
    Modelled(Vec<(Wait, Nanos)>, u32),
}

/// How a transfer would have gone, had none of its packets been lost or overtaken.
pub(crate) struct WithoutLoss {
    /// The first copy that would have been the last to arrive, and when it had cleared the link.
    pub(crate) last: (usize, Nanos),
    /// The round trips that a window would have cost: under any initial window that the capture allows, and under the smallest.
    pub(crate) certain_rounds: u32,
    pub(crate) possible_rounds: u32,
    /// The most that the loss can have cost. A slow link may have been busy for the added rounds.
    pub(crate) most_cost: Nanos,
    /// The least and the most time that its packets would have had on a slow link, if the loss changed that.
    pub(crate) on_link: Option<RangeInclusive<Nanos>>,
    /// What to call the rounds that the loss hid, and those that it added.
    pub(crate) stall: Wait,
    pub(crate) setback: Wait,
}

/// A packet left after an event, which is the latest one that it depended on.
pub(crate) struct Release {
    pub(crate) after: Event,
    /// The time from that event until it left. Without one, it is a part of the journey at hand.
    pub(crate) wait: Option<Wait>,
}

pub(crate) enum Event {
    /// The transfer before was whole.
    Question,
    /// An earlier packet of its sender's left.
    Departure(usize),
    /// A packet arrived. A `journey` says why the sender needed that packet, and is charged with its
    /// time on the path, and with that of whatever drew it.
    Arrival {
        packet: usize,
        journey: Option<Wait>,
    },
}

/// Why time passed.
#[derive(Clone, Debug)]
pub(crate) struct Wait {
    pub(crate) reason: Reason,
    /// The packets that show it, ending with the one that it led to.
    pub(crate) packets: SmallVec<[usize; 3]>,
    pub(crate) rule: &'static str,
}

impl Transfer {
    pub(crate) fn holds(&self, packet: &PlacedPacket) -> bool {
        packet.from == self.from && packet.overlaps(self.offsets.clone())
    }

    pub(crate) fn bytes(&self) -> u32 {
        self.offsets.end - self.offsets.start
    }
}

impl Release {
    pub(crate) fn new(after: Event, wait: Wait) -> Self {
        Self {
            after,
            wait: Some(wait),
        }
    }
}

impl Wait {
    pub(crate) fn new(reason: Reason, packets: &[usize]) -> Self {
        Self {
            reason,
            packets: SmallVec::from_slice(packets),
            rule: reason.rule(),
        }
    }

    /// Names another rule than the reason's usual one.
    pub(crate) fn by(self, rule: &'static str) -> Self {
        Self { rule, ..self }
    }
}

/// A sender's initial congestion window, in segments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InitialWindow {
    /// The sender stalled after so many segments.
    Exactly(u32),
    /// The sender sent so many without waiting for an ACK.
    AtLeast(u32),
}

impl InitialWindow {
    pub(crate) fn segments(self) -> u32 {
        match self {
            Self::Exactly(segments) | Self::AtLeast(segments) => segments,
        }
    }
}
