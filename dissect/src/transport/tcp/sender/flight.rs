//! One turn of a TCP handshake: the segments that a side sends in answer to the other's, and when
//! they were whole.

use std::ops::Range;

use super::feedback::Feedback;
use super::waits::{self, Awaited};
use crate::base::coverage::Coverage;
use crate::base::offset::Offset;
use crate::base::thresholds::{SOONEST_FEEDBACK, USUAL_INITCWND};
use crate::base::time::Nanos;
use crate::model::{PerSide, Side};
use crate::observed::trace::Turn;
use crate::place::{PlacedPacket, Timeline};
use crate::sender::{Backlog, InitialWindow, Reason, Transfer};

#[derive(Debug)]
pub(super) struct Flight {
    pub(super) from: Side,
    pub(super) offsets: Range<Offset>,
    /// When its sender had the whole of the turn before.
    pub(super) asked: Nanos,
    /// The packet that made it whole at its receiver, and when.
    pub(super) completed_by: usize,
    pub(super) completed: Nanos,
    /// Each packet's first copy, in stream order, with what released it.
    pub(super) packets: Vec<(usize, Awaited)>,

    /// What its sender's earlier handshakes showed.
    pub(super) window_elsewhere: Option<InitialWindow>,
}

impl Flight {
    pub(super) fn all(timeline: &Timeline, server_window: Option<InitialWindow>) -> Vec<Self> {
        let feedback = PerSide::from_fn(|side| Feedback::of(timeline, side));
        let mut flights: Vec<Self> = Vec::with_capacity(timeline.turns.len());
        for (number, &Turn { from, end }) in timeline.turns.iter().enumerate() {
            let earlier = flights.iter().rfind(|flight| flight.from == from);
            let offsets = earlier.map_or(Offset::ZERO, |earlier| earlier.offsets.end)..end;
            let asked = flights.last().map(|flight| flight.completed);
            let is_last = number + 1 == timeline.turns.len();
            let flight = Self::new(timeline, &feedback[from], from, offsets, asked, is_last);
            flights.extend(flight.map(|flight| Self {
                window_elsewhere: server_window.filter(|_| from == Side::Server),
                ..flight
            }));
        }
        flights
    }

    fn new(
        timeline: &Timeline,
        feedback: &Feedback,
        from: Side,
        offsets: Range<Offset>,
        asked: Option<Nanos>,
        is_last: bool,
    ) -> Option<Self> {
        let packet = |index: &usize| &timeline.packets[*index];
        let own = || timeline.sent_by(from);
        let mut members = Vec::with_capacity(timeline.packets.len());
        members.extend(
            own()
                .filter(|(_, p)| p.overlaps(offsets.clone()))
                .map(|(index, _)| index),
        );
        if offsets.start == offsets.end {
            // A turn without data is the ACK that ends TCP's own handshake.
            members.extend(
                own()
                    .find(|(_, p)| p.acknowledges() && !p.is_syn())
                    .map(|(index, _)| index),
            );
        }
        let completed_by = match is_last && members.contains(&timeline.last) {
            true => timeline.last,
            false => completing(timeline, &members)?,
        };
        members.retain(|index| packet(index).is_first_copy());
        members.sort_by_key(|index| packet(index).start);
        let first_sent = members.iter().map(|index| packet(index).sent).min()?;
        let asked = asked.unwrap_or(first_sent.min(Nanos::ZERO));
        let last = packet(&completed_by);
        Some(Self {
            from,
            offsets,
            asked,
            completed_by,
            completed: last
                .arrived()
                .unwrap_or(last.sent + timeline.geometry.one_way)
                .max(asked),
            packets: waits::explain(timeline, feedback, asked, &members),

            window_elsewhere: None,
        })
    }

    pub(super) fn holds(&self, packet: &PlacedPacket) -> bool {
        packet.from == self.from && packet.overlaps(self.offsets.clone())
    }

    pub(super) fn transfer(&self) -> Transfer {
        Transfer {
            from: self.from,
            offsets: self.offsets.clone(),
            asked: self.asked,
            completed_by: self.completed_by,
            completed: self.completed,
            firsts: self.packets.iter().map(|&(index, _)| index).collect(),
        }
    }

    pub(super) fn bytes(&self) -> u32 {
        self.offsets.end - self.offsets.start
    }

    /// The first copies of its packets, in stream order.
    pub(super) fn firsts<'a>(
        &'a self,
        timeline: &'a Timeline,
    ) -> impl Iterator<Item = &'a PlacedPacket> + Clone {
        self.packets
            .iter()
            .map(|&(index, _)| &timeline.packets[index])
    }

    /// The place in `packets` of a first copy.
    pub(super) fn position_of(&self, timeline: &Timeline, index: usize) -> Option<usize> {
        let start = timeline.packets[index].start;
        let first = (self.packets).partition_point(|&(at, _)| timeline.packets[at].start < start);
        let later = self.packets[first..]
            .iter()
            .position(|&(at, _)| at == index);
        Some(first + later?)
    }

    /// Rule: the sender's window when it began is what it had in flight at its first stall, unless
    /// it may have felt a drop by then.
    pub(super) fn window(&self, timeline: &Timeline) -> Option<u32> {
        let stall = |(position, (_, release)): (usize, &(usize, Awaited))| {
            Some((position, release.full_window()?))
        };
        let (position, in_flight) = self.packets.iter().enumerate().find_map(stall)?;
        let before = || self.firsts(timeline).take(position);
        let took = before().last()?.sent - before().find(|packet| packet.has_data())?.sent;
        if took > timeline.rtt() * SOONEST_FEEDBACK && before().any(PlacedPacket::is_dropped) {
            return None;
        }
        // Unseen packets next to the stall may have left on either side of it.
        let after = self.firsts(timeline).skip(position);
        let unplaced = after.take_while(|packet| packet.marks.unseen).count() as u32;
        let may_be_usual = (in_flight..=in_flight + unplaced).contains(&USUAL_INITCWND);
        Some(if may_be_usual {
            USUAL_INITCWND
        } else {
            in_flight
        })
    }

    /// Rule: an earlier drop left the sender a smaller window than it would have had. Evidence: a
    /// window of one after a dropped SYN or SYN-ACK (RFC 5681 §3.1), or one below the usual after
    /// a drop of its own.
    pub(super) fn began_shrunk(&self, timeline: &Timeline) -> bool {
        let Some(window) = self.window(timeline) else {
            return false;
        };
        let mut drops = timeline
            .packets
            .iter()
            .filter(|p| p.is_dropped() && p.sent < self.asked);
        drops.any(|drop| match drop.is_syn() {
            true => window == 1,
            false => drop.from == self.from && window < USUAL_INITCWND,
        })
    }
}

/// The packet whose arrival brought the last missing byte.
fn completing(timeline: &Timeline, members: &[usize]) -> Option<usize> {
    let arrival = |&index: &usize| {
        let packet = &timeline.packets[index];
        Some((packet.arrived()?, packet.end, index))
    };
    let arrivals = members.iter().filter_map(arrival);
    let last = if members
        .iter()
        .all(|&index| timeline.packets[index].is_first_copy())
    {
        arrivals.max()
    } else {
        let (mut arrivals, mut received) = (Vec::from_iter(arrivals), Coverage::default());
        arrivals.sort_unstable();
        arrivals.retain(|&(.., index)| received.add(timeline.packets[index].offsets()) > 0);
        arrivals.pop()
    };
    last.map(|(.., index)| index).or(members.last().copied())
}

impl Awaited {
    /// Why the packet at `index` of a flight waited.
    pub(super) fn reason(self, timeline: &Timeline, flight: &Flight, index: usize) -> Reason {
        match self {
            Self::Host => Reason::Host(flight.from),
            Self::Pacing => Reason::Pacing,
            Self::Undecided(doubt, _) => Reason::Undecided(doubt),
            Self::Ack {
                hold, in_flight, ..
            } => {
                let bytes_unsent = flight.offsets.end - timeline.packets[index].start;
                Reason::Held(
                    hold,
                    Some(Backlog {
                        in_flight,
                        bytes_unsent,
                    }),
                )
            }
        }
    }
}
