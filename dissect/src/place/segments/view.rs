//! All that the captures say of each packet, before a slow link is allowed for.

use super::packet::MatchedPacket;
use super::placement::Placement;
use super::{Basis, Fate, Geometry, Marks, drops};
use crate::base::time::{Nanos, Timestamp};
use crate::model::{PerSide, Side};
use crate::observed::trace::{Trace, Turn};
use crate::place::segments::packet::EstimatedPacket;

/// One capture's view of a connection, or that of two together.
pub(super) struct View {
    pub(super) origin: Timestamp,
    pub(super) packets: Vec<EstimatedPacket>,
    pub(super) last: usize,
    pub(super) end: Nanos,
    pub(super) turns: Vec<Turn>,
    pub(super) segment: PerSide<u32>,
    pub(super) header_bytes: u32,
    pub(super) geometry: Geometry,
}

impl View {
    pub(super) fn of(trace: &Trace) -> Self {
        let placement = Placement::of(trace);
        let delivered = as_if_delivered(&placement);
        Self {
            origin: trace.packets[0].at,
            last: trace.last,
            end: delivered[trace.last].passed,
            packets: drops::find(delivered, trace, &placement),
            turns: trace.turns.clone(),
            segment: trace.segment,
            header_bytes: trace.header_bytes,
            geometry: placement.geometry,
        }
    }

    pub(super) fn sent_by(
        &self,
        side: Side,
    ) -> impl DoubleEndedIterator<Item = (usize, &EstimatedPacket)> + Clone {
        let packets = self.packets.iter().enumerate();
        packets.filter(move |(_, packet)| packet.from == side)
    }
}

/// Rule: a packet arrives after the path's least delay, or as the kernel's pure ACK for it leaves.
fn as_if_delivered(placement: &Placement) -> Vec<EstimatedPacket> {
    let geometry = &placement.geometry;
    let estimate = |(packet, &left_by): (&MatchedPacket, &Nanos)| {
        let receiver = packet.from.other();
        let basis = if geometry.captured_at[receiver] {
            Basis::Captured
        } else {
            Basis::Assumed
        };
        EstimatedPacket {
            captured: packet.captured,
            passed: packet.passed,
            left_by,
            fate: Fate::Arrived(packet.passed + geometry.distance[receiver], basis),
            answers: packet.answers,
            original: packet.original,
            marks: Marks::default(),
        }
    };
    let captured = || placement.packets.iter().zip(&placement.left_by);
    let mut packets: Vec<_> = captured().map(estimate).collect();

    for (ack, &left_by) in captured().filter(|(ack, _)| !ack.has_data()) {
        if let Some(asked) = ack.answers
            && let Fate::Arrived(at, Basis::Assumed) = packets[asked].fate
        {
            packets[asked].fate = Fate::Arrived(at.max(left_by), Basis::Acknowledged);
        }
    }
    packets
}
