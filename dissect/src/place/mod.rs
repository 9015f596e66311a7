//! When each packet left its sender and reached its receiver, and which ones never did.
//!
//! A capture shows one moment in each packet's way, and the rest is worked out. How that is done
//! depends on who acknowledges: a kernel, in [`segments`], or the application, in [`datagrams`].

pub(crate) mod datagrams;
mod geometry;
mod rate;
pub(crate) mod segments;

use std::ops::Deref;

pub(crate) use geometry::Geometry;
pub(crate) use rate::BACK_TO_BACK;

use crate::base::byte_time::ByteTime;
use crate::base::limits::NEARBY;

use crate::base::time::{Nanos, Timestamp};
use crate::model::{PerSide, Side, Transport};
use crate::observed::trace::{CapturedPacket, Datagram, Turn};

/// Every packet of one connection, on the first capture's clock and counted from its first packet.
#[derive(Debug)]
pub(crate) struct Timeline {
    pub(crate) transport: Transport,
    pub(crate) origin: Timestamp,
    /// Each side's captured packets stand in the order in which they were seen.
    pub(crate) packets: Vec<PlacedPacket>,
    /// What each packet holds, if they are datagrams.
    pub(crate) datagrams: Vec<Datagram>,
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
    /// It was dropped, and a full listen queue at the server would look the same.
    pub(crate) may_be_ignored: bool,
    /// An ACK names this very copy.
    pub(crate) acknowledged: bool,
}

impl Timeline {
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

    /// Whether there were drops, and a full listen queue would explain them all.
    pub(crate) fn lost_only_its_opening(&self) -> bool {
        let drops = self.packets.iter().filter(|packet| packet.is_dropped());
        let mut drops = drops.take(NEARBY).peekable();
        drops.peek().is_some() && drops.all(|dropped| dropped.marks.may_be_ignored)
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
