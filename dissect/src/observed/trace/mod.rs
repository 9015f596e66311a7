//! What one capture saw of one connection, in terms that all transports share.

mod by_offset;
mod clock;
mod datagram;

use std::ops::Range;

pub(crate) use by_offset::ByOffset;
pub(crate) use clock::{CPU_SKEW, correct_clock};
pub(crate) use datagram::{Ack, Datagram, Part, Pieces, Prompt, Restart};

use crate::base::coverage::Coverage;
use crate::base::offset::Offset;
use crate::base::time::Timestamp;
use crate::model::{PerSide, Side, Transport};

/// A connection's packets, in order of time, until shortly after its handshake.
#[derive(Debug)]
pub(crate) struct Trace {
    pub(crate) transport: Transport,
    pub(crate) packets: Vec<CapturedPacket>,
    /// What each packet holds, if they are datagrams.
    pub(crate) datagrams: Vec<Datagram>,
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
    /// The offsets that it carries; equal when it carries none. A datagram may skip some of them.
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

    /// The sender's clock, and the reading of the other side's that it echoes.
    pub(crate) timestamps: Option<(u32, u32)>,
    /// Equal for the same packet in two captures; 0 if nothing tells it from its like.
    pub(crate) fingerprint: u32,
    /// For data that fills a hole: whether its headers show it to be younger than what overtook it.
    pub(crate) younger: Option<bool>,
    /// How many packets the sender's counter shows to be missing since its last data.
    pub(crate) skipped: Option<u32>,

    pub(crate) ttl: u8,
    pub(crate) closes: Option<Close>,
    /// Packets of different epochs have a fault of the capture's clock between them.
    pub(crate) epoch: u8,
}

/// How a TCP segment ends its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Close {
    Fin,
    Reset,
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

            timestamps: None,
            fingerprint: 0,
            younger: None,
            skipped: None,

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
        let carries = |&index: &usize| {
            self.packets[index].from == from && self.pieces(index).any(|own| own.contains(&offset))
        };
        let carrier = (0..self.packets.len()).find(carries);
        Vec::from_iter(carrier.map(|index| self.packets[index].frame))
    }

    /// Exactly what the packet at `index` carries.
    pub(crate) fn pieces(&self, index: usize) -> impl Iterator<Item = Range<Offset>> + '_ {
        let datagram = self.datagrams.get(index);
        let segment = datagram.is_none().then(|| self.packets[index].offsets());
        segment
            .into_iter()
            .chain(datagram.into_iter().flat_map(Datagram::pieces))
    }

    /// Of the first `count` packets, the last that brought new bytes from before `ends`.
    pub(crate) fn last_needed(&self, count: usize, ends: PerSide<Offset>) -> Option<usize> {
        let pieces = (0..count).flat_map(|index| {
            let from = self.packets[index].from;
            self.pieces(index).map(move |piece| (index, from, piece))
        });
        last_needed(pieces, ends)
    }
}

/// The last packet that brought new bytes from before `ends`, given each packet's pieces.
pub(crate) fn last_needed(
    pieces: impl Iterator<Item = (usize, Side, Range<Offset>)>,
    ends: PerSide<Offset>,
) -> Option<usize> {
    let mut seen = PerSide::<Coverage>::default();
    pieces.fold(None, |last, (index, from, piece)| {
        let is_needed = seen[from].add(piece.start..piece.end.min(ends[from])) > 0;
        if is_needed { Some(index) } else { last }
    })
}
