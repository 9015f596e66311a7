//! When each packet left its sender and reached its receiver, and which ones never did.
//!
//! A capture shows one moment in each packet's way. The rest is worked out in stages, each of
//! which makes a type of its own from the one before:
//!
//! | Stage | Adds |
//! | --- | --- |
//! | [`packet::MatchedPacket`] | What each packet retransmits, and what it acknowledges |
//! | [`placement::Placement`] | Where the capture was taken, and so by when each packet left |
//! | [`view::View`] | What became of each packet, with those that the capture lacks. Two join into one |
//! | [`bottleneck::Bottleneck`] | The rate of a slow link |
//! | [`Timeline`] | The final times |

mod answers;
mod bottleneck;
mod drops;
mod geometry;
mod join;
mod packet;
mod placement;
mod relay;
mod sender_clock;
mod settle;
mod view;

use std::ops::Deref;

pub(crate) use geometry::Geometry;
pub(crate) use settle::BACK_TO_BACK;
use view::View;

use crate::base::byte_time::ByteTime;
use crate::base::limits::NEARBY;
use crate::base::offset::Offset;
use crate::base::time::{Nanos, Timestamp};
use crate::model::{PerSide, Side};
use crate::observed::trace::{CapturedPacket, Trace, TransportRules, Turn};

/// Every packet of one connection, on the first capture's clock and counted from its first packet.
#[derive(Debug)]
pub(crate) struct Timeline {
    pub(crate) rules: &'static dyn TransportRules,
    pub(crate) origin: Timestamp,
    /// Each side's captured packets stand in the order in which they were seen.
    pub(crate) packets: Vec<PlacedPacket>,
    /// The packet that ended the handshake, and when the first capture saw it.
    pub(crate) last: usize,
    pub(crate) end: Nanos,
    pub(crate) turns: Vec<Turn>,
    pub(crate) segment: PerSide<u32>,
    pub(crate) header_bytes: u32,
    pub(crate) geometry: Geometry,
    /// By sender.
    pub(crate) byte_time: PerSide<ByteTime>,
    /// How far delays vary where several of them do.
    pub(crate) jitter: Nanos,
}

/// One packet's way from its sender to its receiver.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PlacedPacket {
    /// Its `frame` is 0 where the first capture does not hold it.
    pub(crate) captured: CapturedPacket,
    pub(crate) sent: Nanos,
    pub(crate) fate: Fate,
    /// It may have arrived this much later.
    pub(crate) doubt: Nanos,
    /// The packet whose arrival it acknowledges.
    pub(crate) answers: Option<usize>,
    /// The earlier packet whose data it carries again.
    pub(crate) original: Option<usize>,
    pub(crate) marks: Marks,
}

/// What became of a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Arrived(Nanos, Basis),
    Dropped,
}

/// What an arrival's time rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    /// A capture at the receiver.
    Captured,
    /// The ACK that it drew.
    Acknowledged,
    /// The path's least delay.
    Assumed,
}

/// What was inferred of a packet beside its times.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Marks {
    /// No capture holds it.
    pub(crate) unseen: bool,
    /// Data sent after it arrived before it.
    pub(crate) overtaken: bool,
    /// The pause before it fits both a slow host and a timer that retransmits an unseen drop.
    pub(crate) may_be_retransmission: bool,
    /// It reached the server's host, which acted as if it had not.
    pub(crate) ignored: bool,
}

impl Timeline {
    /// The timeline that one capture, or the two ends' captures together, support.
    pub(crate) fn new(trace: &Trace, peer: Option<&Trace>) -> Self {
        let own = View::of(trace);
        let peer = peer.filter(|peer| peer.hello_start == trace.hello_start);
        let joined = peer.and_then(|peer| own.joined_with(&View::of(peer)));
        settle::settle(joined.unwrap_or(own))
    }

    pub(crate) fn rtt(&self) -> Nanos {
        self.geometry.rtt()
    }

    /// One side's packets with their indices.
    pub(crate) fn sent_by(
        &self,
        side: Side,
    ) -> impl DoubleEndedIterator<Item = (usize, &PlacedPacket)> + Clone {
        let packets = self.packets.iter().enumerate();
        packets.filter(move |(_, packet)| packet.from == side)
    }

    /// The frames of those of these packets that the first capture holds, in order.
    pub(crate) fn frames(&self, packets: &[usize]) -> Vec<u64> {
        let mut frames: Vec<_> = packets.iter().map(|&at| self.packets[at].frame).collect();
        frames.retain(|&frame| frame > 0);
        frames.sort_unstable();
        frames.dedup();
        frames
    }

    /// Whether the capture missed data or its clock jumped, either of which looks like queueing.
    pub(crate) fn is_flawed(&self) -> bool {
        let missed = |packet: &PlacedPacket| packet.marks.unseen && !packet.is_dropped();
        (self.packets.iter()).any(|packet| missed(packet) || packet.epoch > 0)
    }

    /// Rule: away from the server, a full listen queue looks like the loss of a SYN or of a whole
    /// hello. Evidence of the latter: not even a selective ACK came before the client tried again.
    pub(crate) fn may_have_been_ignored(&self, dropped: &PlacedPacket) -> bool {
        let mut own = self.sent_by(Side::Client).map(|(_, packet)| packet);
        let tried_again = own.find(|packet| {
            packet.has_data() && !packet.is_first_copy() && packet.sent > dropped.sent
        });
        let is_unheard = |again: &PlacedPacket| {
            let mut answers = self.sent_by(Side::Server).map(|(_, answer)| answer);
            answers.all(|answer| {
                answer.sent > again.sent || answer.ack <= Offset::FIRST && answer.sack.is_none()
            })
        };
        dropped.from == Side::Client
            && self.rules.kernel_acknowledges()
            && !self.geometry.captured_at.server
            && (dropped.is_syn() || tried_again.is_some_and(is_unheard))
    }

    /// Whether there were drops, and a full listen queue would explain them all.
    pub(crate) fn lost_only_its_opening(&self) -> bool {
        let drops = self.packets.iter().filter(|packet| packet.is_dropped());
        let mut drops = drops.take(NEARBY).peekable();
        drops.peek().is_some() && drops.all(|dropped| self.may_have_been_ignored(dropped))
    }

    /// Packets that each side sent again before the handshake ended.
    pub(crate) fn retransmissions(&self) -> PerSide<u32> {
        let during = |packet: &PlacedPacket| packet.original.is_some() && packet.sent <= self.end;
        PerSide::from_fn(|side| self.sent_by(side).filter(|(_, p)| during(p)).count() as u32)
    }
}

impl PlacedPacket {
    pub(crate) fn arrived(&self) -> Option<Nanos> {
        self.fate.arrived()
    }

    pub(crate) fn is_dropped(&self) -> bool {
        self.fate == Fate::Dropped
    }

    pub(crate) fn is_first_copy(&self) -> bool {
        self.original.is_none()
    }
}

impl Deref for PlacedPacket {
    type Target = CapturedPacket;

    fn deref(&self) -> &CapturedPacket {
        &self.captured
    }
}

impl Fate {
    pub(crate) fn arrived(self) -> Option<Nanos> {
        match self {
            Self::Arrived(at, _) => Some(at),
            Self::Dropped => None,
        }
    }

    pub(crate) fn rests_on(self, basis: Basis) -> bool {
        matches!(self, Self::Arrived(_, own) if own == basis)
    }

    fn map_arrival(self, change: impl FnOnce(Nanos) -> Nanos) -> Self {
        match self {
            Self::Arrived(at, basis) => Self::Arrived(change(at), basis),
            Self::Dropped => self,
        }
    }
}
