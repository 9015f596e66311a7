//! The segments of one connection, with sequence numbers turned into stream offsets.

use std::cell::OnceCell;

use crate::base::limits::NEARBY;
use crate::base::offset::Offset;
use crate::base::time::Nanos;
use crate::decode::packet::{Packet, TcpHeader};
use crate::model::{PerSide, Side};
use crate::observed::trace::{ByOffset, CapturedPacket, Close};
use crate::tls::AckedWhenSent;

/// Offsets beyond this are stray segments from before the first one seen, or damage.
const FARTHEST_OFFSET: u32 = 1 << 30;
/// A capture's copy of a packet comes within this time if an IP id tells it from a retransmission, and
/// within the second if nothing does; and among so many packets. Judgements.
const COPY_WITHIN: (Nanos, Nanos, usize) = (Nanos::millis(50), Nanos::micros(200), 64);

/// One captured segment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub(super) captured: CapturedPacket,
    /// All its payload, also where that is no part of the stream.
    pub(super) payload_bytes: u32,
    pub(super) link_bytes: u32,
    pub(super) ip_bytes: u32,
    pub(super) ip_id: Option<u16>,
}

/// What is known of one direction.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Direction {
    /// The sequence number of offset 0.
    pub(super) base: Option<u32>,
    /// The options of its SYN.
    pub(super) syn: Option<(Option<u16>, Option<u8>)>,
    /// The end of its data so far, and how far it has acknowledged the other's.
    pub(super) highest: Offset,
    pub(super) acked: Offset,
    pub(super) fin: Option<Offset>,
    pub(super) packets: u32,
}

#[derive(Debug, Default)]
pub(super) struct Log {
    pub(super) entries: Vec<Entry>,
    pub(super) directions: PerSide<Direction>,
}

impl Log {
    pub(super) fn entry(&mut self, from: Side, packet: &Packet, tcp: &TcpHeader) -> Entry {
        let own = &mut self.directions[from];
        if tcp.syn {
            own.syn = Some((tcp.mss, tcp.window_scale));
            own.base = own
                .base
                .filter(|_| own.highest > Offset::FIRST)
                .or(Some(tcp.seq));
        }
        let base = *own.base.get_or_insert(tcp.seq.wrapping_sub(1));
        let size = packet.ip_bytes + packet.transport_bytes + packet.payload_bytes;
        let mut captured = CapturedPacket::without_data(packet.frame, packet.at, from, size);
        let start = tcp.seq.wrapping_sub(base);
        let length = packet.payload_bytes.min(FARTHEST_OFFSET) + u32::from(tcp.syn);
        let keep_alive =
            !tcp.syn && length == 1 && start.wrapping_add(1) == own.highest.max(Offset::FIRST).0;
        if start < FARTHEST_OFFSET && !keep_alive && !tcp.rst && tcp.syn == (start == 0) {
            (captured.start, captured.end) = (Offset(start), Offset(start + length));
        }
        if let Some(ack) = tcp.ack {
            let base = *self.directions[from.other()]
                .base
                .get_or_insert(ack.wrapping_sub(1));
            let offset = |number: u32| {
                Some(number.wrapping_sub(base))
                    .filter(|&o| o < FARTHEST_OFFSET)
                    .map(Offset)
            };
            captured.ack = offset(ack).unwrap_or_default();
            captured.sack = tcp
                .sack
                .and_then(|(left, right)| offset(left).zip(offset(right)));
        }
        captured.window = self.window(from, tcp);
        (captured.ttl, captured.pushed) = (packet.ttl, tcp.psh);
        captured.closes = tcp
            .rst
            .then_some(Close::Reset)
            .or(tcp.fin.then_some(Close::Fin));
        captured.timestamps = tcp.timestamps;
        captured.fingerprint = tcp.timestamps.map_or(0, |(value, _)| value);
        Entry {
            captured,
            payload_bytes: packet.payload_bytes,
            link_bytes: packet.link_bytes,
            ip_bytes: packet.ip_bytes,
            ip_id: packet.ip_id.filter(|&id| id != 0),
        }
    }

    /// RFC 7323 §2.2: scaling applies if both SYNs offer it, and never to a SYN.
    fn window(&self, from: Side, tcp: &TcpHeader) -> u32 {
        match (self.directions[from].syn, self.directions[from.other()].syn) {
            _ if tcp.syn => tcp.window.into(),
            (Some((_, Some(shift))), Some((_, Some(_)))) => u32::from(tcp.window) << shift.min(14),
            (Some(_), Some(_)) => tcp.window.into(),
            _ => CapturedPacket::UNLIMITED_WINDOW,
        }
    }

    /// Whether the same packet was just seen. A retransmission has a new IP id, or comes later.
    pub(super) fn holds_copy_of(&self, entry: &Entry, link_retry: bool) -> bool {
        let (captured, own) = (&entry.captured, &self.directions[entry.captured.from]);
        // A closed socket answers each segment with the same reset.
        let may_be_another = captured.is_reset() && entry.ip_id.is_none();
        if captured.end > own.highest && !captured.is_empty()
            || captured.ack > own.acked
            || may_be_another
        {
            return false;
        }
        let within = if entry.ip_id.is_some() || link_retry {
            COPY_WITHIN.0
        } else {
            COPY_WITHIN.1
        };
        let identity = |&Entry {
                            captured: t, ip_id, ..
                        }: &Entry| {
            (
                ip_id,
                t.from,
                t.offsets(),
                t.ack,
                t.sack,
                t.window,
                t.timestamps,
                t.closes,
            )
        };
        let recent = self.entries.iter().rev().take(COPY_WITHIN.2);
        (recent.take_while(|other| captured.at.since(other.captured.at).abs() <= within))
            .any(|other| identity(other) == identity(entry))
    }

    pub(super) fn add(&mut self, entry: Entry, fin: bool) {
        let (captured, own) = (&entry.captured, &mut self.directions[entry.captured.from]);
        if !captured.is_empty() {
            own.highest = own.highest.max(captured.end);
        }
        // A reset may be forged, and then says nothing of what arrived.
        if !captured.is_reset() {
            own.acked = own.acked.max(captured.ack);
        }
        own.packets += 1;
        if fin {
            own.fin = Some(captured.end);
        }
        self.entries.push(entry);
    }

    /// How far one side's data was acknowledged. A FIN's own number is not data.
    pub(super) fn acknowledged(&self, side: Side) -> Offset {
        let (own, acked) = (&self.directions[side], self.directions[side.other()].acked);
        match own.fin {
            Some(fin) => acked.min(fin),
            None if acked == own.highest.max(Offset::FIRST) + 1 => acked - 1,
            None => acked,
        }
    }

    pub(super) fn packets(&self) -> impl ExactSizeIterator<Item = &CapturedPacket> + Clone {
        self.entries.iter().map(|entry| &entry.captured)
    }

    /// A byte that was not captured goes by the next one that was.
    pub(super) fn acked_when_sent(&self) -> impl AckedWhenSent + '_ {
        let index = OnceCell::new();
        move |from: Side, offset: Offset| {
            // Most handshakes are short, and need no index.
            let mut packets = self.packets().take(NEARBY);
            if let Some(first) =
                packets.find(|packet| packet.from == from && packet.carries(offset))
            {
                return Some(first.ack);
            }
            let by_offset = index.get_or_init(|| ByOffset::of(self.packets()));
            let carrier = by_offset[from].carrying(offset).min();
            let carrier = carrier.or_else(|| by_offset[from].from(offset + 1).next())?;
            Some(self.entries[carrier].captured.ack)
        }
    }

    /// Exchanges the sides, for a TLS client that did not open the connection.
    pub(super) fn flip(&mut self) {
        std::mem::swap(&mut self.directions.client, &mut self.directions.server);
        for entry in &mut self.entries {
            entry.captured.from = entry.captured.from.other();
        }
    }
}
