//! The segments of one connection, with sequence numbers turned into stream offsets.

use crate::packet::{Packet, TcpHeader};
use crate::time::{MICRO, MILLI};
use crate::timeline::Seen;
use crate::{PerSide, Side};

/// Offsets beyond this are stray segments from before the first one seen, or damage.
const FARTHEST_OFFSET: u32 = 1 << 30;

/// One captured segment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub(super) seen: Seen,
    /// All its payload, also where that is no part of the stream.
    pub(super) payload_bytes: u32,
    pub(super) link_bytes: u32,
    pub(super) ip_bytes: u32,
    pub(super) ip_id: Option<u16>,
    pub(super) push: bool,
    pub(super) closes: bool,
}

/// What is known of one direction.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Direction {
    /// The sequence number of offset 0.
    pub(super) base: Option<u32>,
    /// The options of its SYN.
    pub(super) syn: Option<(Option<u16>, Option<u8>)>,
    /// The end of its data so far, and how far it has acknowledged the other's.
    pub(super) highest: u32,
    pub(super) acked: u32,
    pub(super) fin: Option<u32>,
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
            own.base = own.base.filter(|_| own.highest > 1).or(Some(tcp.seq));
        }
        let base = *own.base.get_or_insert(tcp.seq.wrapping_sub(1));
        let size = packet.ip_bytes + packet.transport_bytes + packet.payload_bytes;
        let mut seen = Seen::bare(packet.frame, packet.at, from, size);
        let start = tcp.seq.wrapping_sub(base);
        let length = packet.payload_bytes.min(FARTHEST_OFFSET) + u32::from(tcp.syn);
        let keep_alive = !tcp.syn && length == 1 && start.wrapping_add(1) == own.highest.max(1);
        if start < FARTHEST_OFFSET && !keep_alive && !tcp.rst && tcp.syn == (start == 0) {
            (seen.start, seen.end) = (start, start + length);
        }
        if let Some(ack) = tcp.ack {
            let base = *self.directions[from.other()]
                .base
                .get_or_insert(ack.wrapping_sub(1));
            let offset =
                |number: u32| Some(number.wrapping_sub(base)).filter(|&o| o < FARTHEST_OFFSET);
            seen.ack = offset(ack).unwrap_or(0);
            seen.sack = tcp
                .sack
                .and_then(|(left, right)| offset(left).zip(offset(right)));
        }
        seen.window = self.window(from, tcp);
        seen.stamps = tcp.timestamps;
        seen.mark = tcp.timestamps.map_or(0, |(value, _)| value);
        Entry {
            seen,
            payload_bytes: packet.payload_bytes,
            link_bytes: packet.link_bytes,
            ip_bytes: packet.ip_bytes,
            ip_id: packet.ip_id.filter(|&id| id != 0),
            push: tcp.psh,
            closes: tcp.fin || tcp.rst,
        }
    }

    /// RFC 7323 §2.2: scaling applies if both SYNs offer it, and never to a SYN.
    fn window(&self, from: Side, tcp: &TcpHeader) -> u32 {
        match (self.directions[from].syn, self.directions[from.other()].syn) {
            _ if tcp.syn => tcp.window.into(),
            (Some((_, Some(shift))), Some((_, Some(_)))) => u32::from(tcp.window) << shift.min(14),
            (Some(_), Some(_)) => tcp.window.into(),
            _ => Seen::UNLIMITED_WINDOW,
        }
    }

    /// Whether the same packet was just seen. A retransmission has a new IP id, or comes later.
    pub(super) fn holds_copy_of(&self, entry: &Entry, link_retry: bool) -> bool {
        let (seen, own) = (&entry.seen, &self.directions[entry.seen.from]);
        if seen.end > own.highest && !seen.is_empty() || seen.ack > own.acked {
            return false;
        }
        let within = if entry.ip_id.is_some() || link_retry {
            50 * MILLI
        } else {
            200 * MICRO
        };
        let identity = |entry: &Entry| {
            let Seen {
                from,
                start,
                end,
                ack,
                sack,
                window,
                stamps,
                ..
            } = entry.seen;
            (
                entry.ip_id,
                from,
                start,
                end,
                ack,
                sack,
                window,
                stamps,
                entry.closes,
            )
        };
        let recent = self.entries.iter().rev().take(64);
        (recent.take_while(|other| (seen.at - other.seen.at).abs() <= within))
            .any(|other| identity(other) == identity(entry))
    }

    pub(super) fn add(&mut self, entry: Entry, fin: bool) {
        let (seen, own) = (&entry.seen, &mut self.directions[entry.seen.from]);
        if !seen.is_empty() {
            own.highest = own.highest.max(seen.end);
        }
        own.acked = own.acked.max(seen.ack);
        own.packets += 1;
        if fin {
            own.fin = Some(seen.end);
        }
        self.entries.push(entry);
    }

    /// How far one side's data was acknowledged. A FIN's own number is not data.
    pub(super) fn acknowledged(&self, side: Side) -> u32 {
        let (own, acked) = (&self.directions[side], self.directions[side.other()].acked);
        match own.fin {
            Some(fin) => acked.min(fin),
            None if acked == own.highest.max(1) + 1 => acked - 1,
            None => acked,
        }
    }

    /// The first segment with this byte of one side's stream.
    pub(super) fn carrier(&self, from: Side, offset: u32) -> Option<&Seen> {
        let mut packets = self.entries.iter().map(|entry| &entry.seen);
        packets.find(|seen| seen.from == from && seen.carries(offset))
    }

    /// What a side had acknowledged when it sent this byte, or the next one that was captured.
    pub(super) fn heard(&self, from: Side, offset: u32) -> Option<u32> {
        let later = || {
            let data = self
                .entries
                .iter()
                .map(|entry| &entry.seen)
                .filter(|seen| !seen.is_empty());
            data.filter(|seen| seen.from == from && seen.start > offset)
                .min_by_key(|seen| seen.start)
        };
        self.carrier(from, offset)
            .or_else(later)
            .map(|seen| seen.ack)
    }

    /// Exchanges the sides, for a TLS client that did not open the connection.
    pub(super) fn flip(&mut self) {
        std::mem::swap(&mut self.directions.client, &mut self.directions.server);
        for entry in &mut self.entries {
            entry.seen.from = entry.seen.from.other();
        }
    }

    /// The most data that one of a side's segments holds on the wire.
    pub(super) fn segment_bytes(&self, side: Side, loopback: bool) -> u32 {
        let data = || {
            self.entries
                .iter()
                .filter(|e| e.seen.from == side && e.seen.data_bytes() > 0)
        };
        let header = |entry: &Entry| entry.seen.size - entry.payload_bytes;
        let (headers, ip) = data()
            .next()
            .map_or((40, 20), |first| (header(first), first.ip_bytes));
        let announced = Side::BOTH
            .into_iter()
            .filter_map(|side| self.directions[side].syn?.0)
            .min();
        let most = match announced {
            Some(mss) => u32::from(mss).saturating_sub((headers - ip).saturating_sub(20)),
            None if loopback => u32::from(u16::MAX),
            None => 1500_u32.saturating_sub(headers),
        };
        // A sender pushes every segment that is short of full, so a smaller path shows here.
        let unpushed = data().filter(|entry| !entry.push && !entry.closes && !entry.seen.is_syn());
        let sizes = unpushed
            .map(|entry| entry.seen.data_bytes())
            .filter(|size| (500..=most).contains(size));
        sizes.max().unwrap_or(most).max(64)
    }
}
