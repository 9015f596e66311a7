//! Where on the path a capture was taken, and so by when each packet left its sender.

use super::answers::{Links, Turnaround};
use super::packet::MatchedPacket;
use super::sender_clock;
use crate::base::offset::Offset;
use crate::base::time::{Nanos, Ratio};
use crate::model::PerSide;
use crate::observed::trace::{ByOffset, Trace};
use crate::place::Geometry;

/// A packet may cross the path in this share of the least time that was seen. A judgement.
const QUICKEST_CROSSING: Ratio = Ratio(9, 10);

/// MatchedPacket packets, each with the latest time at which it can have left.
pub(super) struct Placement {
    pub(super) geometry: Geometry,
    pub(super) packets: Vec<MatchedPacket>,
    pub(super) left_by: Vec<Nanos>,
    pub(super) by_offset: PerSide<ByOffset>,
}

impl Placement {
    pub(super) fn of(trace: &Trace) -> Self {
        let links = Links::of(trace);
        let rough = Geometry::of(links.turnaround);
        let clocks = sender_clock::read(&links, &rough, links.packets[trace.last].passed);
        let queued = |index: usize| clocks.queued.as_ref().map_or(Nanos::ZERO, |all| all[index]);
        let geometry = Geometry {
            clocked: clocks.is_exact,
            relay: links.relay,
            ..match clocks.queued {
                Some(_) => Geometry::of(Turnaround::of(&links.packets, trace.rules, queued)),
                None => rough,
            }
        };
        let left_by: Vec<_> = (links.packets.iter().enumerate())
            .map(|(index, packet)| packet.passed - queued(index) - geometry.distance[packet.from])
            .collect();
        let mut packets = links.packets;
        if !trace.rules.kernel_acknowledges() {
            assume_acknowledgements(&mut packets, &left_by, &geometry);
        }
        Self {
            geometry,
            packets,
            left_by,
            by_offset: links.by_offset,
        }
    }
}

/// Rule: a packet whose ACK frames may be unreadable has heard all that could have reached it.
fn assume_acknowledgements(packets: &mut [MatchedPacket], left_by: &[Nanos], geometry: &Geometry) {
    // Each side's data so far: when it passed, its index, and the highest offset up to it.
    let mut data = PerSide::<Vec<(Nanos, usize, Offset)>>::default();
    for (index, packet) in packets.iter_mut().enumerate() {
        let from = packet.from;
        let latest = left_by[index] - geometry.distance[from] * QUICKEST_CROSSING;
        let others = &data[from.other()];
        let heard = others[..others.partition_point(|&(passed, ..)| passed <= latest)].last();
        packet.answers = packet.answers.or(heard.map(|&(_, index, _)| index));
        packet.captured.ack = heard.map_or(Offset::ZERO, |&(.., highest)| highest);
        if !packet.is_empty() {
            let highest = data[from]
                .last()
                .map_or(packet.end, |last| last.2.max(packet.end));
            data[from].push((packet.passed, index, highest));
        }
    }
}
