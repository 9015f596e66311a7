//! What one capture saw of one connection, in terms that TCP and QUIC share.

mod by_offset;
mod clock;
mod rules;

use std::ops::Range;

pub(crate) use by_offset::ByOffset;
pub(crate) use clock::{CPU_SKEW, correct_clock};
pub(crate) use rules::TransportRules;

use crate::base::coverage::Coverage;
use crate::base::offset::Offset;
use crate::base::time::{Nanos, Timestamp};
use crate::model::{PerSide, Side};

/// A connection's packets, in order of time, until shortly after its handshake.
#[derive(Debug)]
pub(crate) struct Trace {
    pub(crate) rules: &'static dyn TransportRules,
    pub(crate) packets: Vec<CapturedPacket>,
    /// The packet that ended the handshake, or the last one seen of it.
    pub(crate) last: usize,
    /// Empty unless both sides sent Finished.
    pub(crate) turns: Vec<Turn>,
    /// Where TLS begins in each stream.
    pub(crate) hello_start: PerSide<Offset>,
    /// The most of its stream that fits one of each side's packets.
    pub(crate) segment: PerSide<u32>,
    /// The IP and transport headers of a data packet.
    pub(crate) header_bytes: u32,
    /// The SYN-ACK's IP id is not of the series that the server's other packets have.
    pub(crate) syn_ack_id_is_foreign: bool,
}

/// One side's stream up to `end`, sent in answer to the turn before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Turn {
    pub(crate) from: Side,
    pub(crate) end: Offset,
}

/// One packet as it passed the capture point. Each side's handshake is one stream of bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CapturedPacket {
    pub(crate) frame: u64,
    pub(crate) at: Timestamp,
    pub(crate) from: Side,
    /// The offsets that it carries; equal when it carries none.
    pub(crate) start: Offset,
    pub(crate) end: Offset,
    /// The other side's stream is acknowledged up to here, and selectively in `sack`.
    pub(crate) ack: Offset,
    pub(crate) sack: Option<(Offset, Offset)>,
    /// The receive window beyond `ack`.
    pub(crate) window: u32,
    /// The IP packet's size.
    pub(crate) size: u32,
    /// It could have held no more.
    pub(crate) full: bool,
    /// Its sender says that it had no more to send just then: TCP's PSH.
    pub(crate) pushed: bool,
    /// It ends inside a record or message. None where the capture hides that.
    pub(crate) mid_record: Option<bool>,
    /// Its offsets are a guess, for want of keys, so a retransmission would look like new data.
    pub(crate) opaque: bool,
    /// The sender's clock, and the reading of the other side's that it echoes.
    pub(crate) timestamps: Option<(u32, u32)>,
    /// Equal for the same packet in two captures; 0 if nothing tells it from its like.
    pub(crate) fingerprint: u32,
    /// For data that fills a hole: whether its headers show it to be younger than what overtook it.
    pub(crate) younger: Option<bool>,
    /// How many packets the sender's counter shows to be missing since its last data.
    pub(crate) skipped: Option<u32>,
    /// An ACK names this very copy.
    pub(crate) confirmed: bool,
    /// How long after it an application's ACK for it passed, less the delay that the ACK reports.
    pub(crate) acked_after: Option<Nanos>,
    /// It came before the keys to open it, so its receiver may have thrown it away.
    pub(crate) before_keys: bool,
    /// The packet that it names as the one that it answers.
    pub(crate) named_answer: Option<NamedAnswer>,
    /// It proves the client's address to a QUIC server.
    pub(crate) validates_address: bool,
    pub(crate) ttl: u8,
    pub(crate) closes: Option<Close>,
    /// Packets of different epochs have a fault of the capture's clock between them.
    pub(crate) epoch: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct NamedAnswer {
    /// An index into the trace.
    pub(crate) to: u32,
    /// For how long its sender says that it held the answer.
    pub(crate) ack_delay: Nanos,
}

/// How a TCP segment ends its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Close {
    Fin,
    Reset,
}

impl NamedAnswer {
    pub(crate) fn at_once(to: usize) -> Self {
        Self {
            to: to as u32,
            ack_delay: Nanos::ZERO,
        }
    }
}

impl CapturedPacket {
    pub(crate) const UNLIMITED_WINDOW: u32 = u32::MAX / 4;

    /// A packet that carries and acknowledges nothing.
    pub(crate) fn without_data(frame: u64, at: Timestamp, from: Side, size: u32) -> Self {
        Self {
            frame,
            at,
            from,
            start: Offset::ZERO,
            end: Offset::ZERO,
            ack: Offset::ZERO,
            sack: None,
            window: Self::UNLIMITED_WINDOW,
            size,
            full: false,
            pushed: false,
            mid_record: None,
            opaque: false,
            timestamps: None,
            fingerprint: 0,
            younger: None,
            skipped: None,
            confirmed: false,
            acked_after: None,
            before_keys: false,
            named_answer: None,
            validates_address: false,
            ttl: 0,
            closes: None,
            epoch: 0,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.start == self.end
    }

    pub(crate) fn is_syn(&self) -> bool {
        self.start == Offset::ZERO && !self.is_empty()
    }

    pub(crate) fn is_syn_ack(&self) -> bool {
        self.is_syn() && self.acknowledges()
    }

    /// Whether its TTL is one that hosts start from.
    pub(crate) fn is_unrouted(&self) -> bool {
        matches!(self.ttl, 64 | 128 | 255)
    }

    pub(crate) fn is_reset(&self) -> bool {
        self.closes == Some(Close::Reset)
    }

    pub(crate) fn acknowledges(&self) -> bool {
        self.ack > Offset::ZERO
    }

    /// Bytes of the stream; a SYN's own offset is none.
    pub(crate) fn data_bytes(&self) -> u32 {
        self.end - self.start.max(Offset::FIRST)
    }

    pub(crate) fn has_data(&self) -> bool {
        self.data_bytes() > 0
    }

    pub(crate) fn offsets(&self) -> Range<Offset> {
        self.start..self.end
    }

    pub(crate) fn carries(&self, offset: Offset) -> bool {
        self.offsets().contains(&offset)
    }

    pub(crate) fn overlaps(&self, offsets: Range<Offset>) -> bool {
        self.start.max(offsets.start) < self.end.min(offsets.end)
    }

    /// Whether it is known to end with a record, where an application may stop writing.
    pub(crate) fn ends_record(&self) -> bool {
        self.mid_record == Some(false)
    }

    /// Whether its sender's transport evidently had more to send: an application does not stop
    /// writing inside a record at the very byte that fills a packet.
    pub(crate) fn has_more(&self) -> bool {
        self.full && !self.ends_record()
    }

    /// Whether it echoes the timestamp of a retransmission, and so cannot answer the original. The
    /// converse proves nothing: a host need not update its echo for a duplicate.
    pub(crate) fn echoes(&self, copy: &Self, original: &Self) -> bool {
        let value = |packet: &Self| packet.timestamps.map(|(value, _)| value);
        let echo = self.timestamps.map(|(_, echo)| echo);
        echo.is_some() && echo == value(copy) && echo != value(original)
    }

    /// The range that it reports as received twice (RFC 2883).
    pub(crate) fn duplicate_sack(&self) -> Option<(Offset, Offset)> {
        self.sack.filter(|&(_, right)| right <= self.ack)
    }
}

impl Trace {
    pub(crate) fn last_frame(&self) -> u64 {
        self.packets[self.last].frame
    }

    /// The first frame that carries a byte of one side's stream.
    pub(crate) fn frames_of(&self, from: Side, offset: Offset) -> Vec<u64> {
        let mut packets = self.packets.iter();
        let carrier = packets.find(|packet| packet.from == from && packet.carries(offset));
        carrier.map(|packet| packet.frame).into_iter().collect()
    }
}

/// The last packet that brought new bytes from before `ends`.
pub(crate) fn last_needed<'a>(
    packets: impl Iterator<Item = &'a CapturedPacket>,
    ends: PerSide<Offset>,
) -> Option<usize> {
    let mut seen = PerSide::<Coverage>::default();
    let mut is_needed = |packet: &CapturedPacket| {
        seen[packet.from].add(packet.start..packet.end.min(ends[packet.from])) > 0
    };
    let last = |last, (index, packet)| if is_needed(packet) { Some(index) } else { last };
    packets.enumerate().fold(None, last)
}
