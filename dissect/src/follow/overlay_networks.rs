//! Tenants: connections with the same addresses and ports in different VLANs or virtual networks.
//!
//! Tags alone do not part connections, since a connection's two directions may carry different
//! ones, and a router's trunk shows each packet under two. Sequence numbers and QUIC's ids do.

use crate::base::time::{Nanos, Timestamp};
use crate::decode::packet::{Packet, TcpHeader};

/// A connection's sequence numbers stay this near their start until its tags are known. An
/// unrelated connection falls in this range with probability 1/128. A judgement.
const NEAR: u32 = 1 << 24;
/// A bridge between two VLANs passes a packet on within this time. A judgement.
const BRIDGING: Nanos = Nanos::millis(1);

/// A flow's first packet, and the tags under which the flow has been seen.
#[derive(Clone, Copy)]
pub(crate) struct OverlayNetwork {
    /// The first, then the latest others: each direction may show on both sides of a router.
    tags: [u32; 4],
    is_upward: bool,
    /// The sequence and acknowledgment numbers.
    numbers: (Option<u32>, Option<u32>),
    clock: Option<u32>,
    ttl: u8,
    at: Timestamp,
}

impl OverlayNetwork {
    pub(crate) fn of(packet: &Packet) -> Self {
        Self {
            tags: [packet.tag; 4],
            is_upward: packet.source < packet.destination,
            numbers: packet
                .tcp
                .map_or((None, None), |tcp| (Some(tcp.seq), tcp.ack)),
            clock: packet.tcp.and_then(clock),
            ttl: packet.ttl,
            at: packet.at,
        }
    }

    pub(crate) fn has_tag(&self, tag: u32) -> bool {
        self.tags.contains(&tag)
    }

    pub(crate) fn learn_tag(&mut self, tag: u32) {
        if !self.has_tag(tag) {
            self.tags[1..].rotate_right(1);
            self.tags[1] = tag;
        }
    }

    /// Whether the segment's numbers are those of this connection.
    pub(crate) fn is_continued_by(&self, packet: &Packet, tcp: &TcpHeader) -> bool {
        let (mut own, mut other) = self.numbers;
        if self.is_upward != (packet.source < packet.destination) {
            std::mem::swap(&mut own, &mut other);
        }
        if packet.opens_connection() {
            let is_same = own.is_some_and(|own| own.wrapping_sub(tcp.seq) <= 1);
            return is_same && (self.has_tag(packet.tag) || !self.is_replayed_by(packet, tcp));
        }
        let is_near = |(a, b): (u32, u32)| (a.wrapping_sub(b) as i32).unsigned_abs() < NEAR;
        own.zip(Some(tcp.seq)).is_some_and(is_near) || other.zip(tcp.ack).is_some_and(is_near)
    }

    /// The same SYN, which was neither routed, nor bridged, nor sent again.
    fn is_replayed_by(&self, packet: &Packet, tcp: &TcpHeader) -> bool {
        packet.ttl == self.ttl
            && self.clock.is_some()
            && clock(*tcp) == self.clock
            && packet.at.since(self.at).abs() >= BRIDGING
    }
}

fn clock(tcp: TcpHeader) -> Option<u32> {
    tcp.timestamps.map(|(value, _)| value)
}
