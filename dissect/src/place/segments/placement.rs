//! Where on the path a capture was taken, and so by when each packet left its sender.

use super::answers::Links;
use super::packet::MatchedPacket;
use super::sender_clock;
use crate::base::time::Nanos;
use crate::model::PerSide;
use crate::observed::trace::{ByOffset, Trace};
use crate::place::Geometry;
use crate::place::geometry::Turnaround;

/// Matched packets, each with the latest time at which it can have left.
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
                Some(_) => Geometry::of(Turnaround::of(&links.packets, queued)),
                None => rough,
            }
        };
        let left_by: Vec<_> = (links.packets.iter().enumerate())
            .map(|(index, packet)| packet.passed - queued(index) - geometry.distance[packet.from])
            .collect();
        Self {
            geometry,
            packets: links.packets,
            left_by,
            by_offset: links.by_offset,
        }
    }
}
