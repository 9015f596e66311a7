//! The final times: a view's estimates, with a slow link and delayed ACKs allowed for.

use std::cell::OnceCell;
use std::ops::RangeInclusive;

use super::bottleneck::Bottleneck;
use super::packet::EstimatedPacket;
use super::view::View;
use super::{Basis, Fate, Geometry, PlacedPacket, Timeline};
use crate::base::byte_time::ByteTime;
use crate::base::limits::NEARBY;
use crate::base::thresholds::SCHEDULING;
use crate::base::time::Nanos;
use crate::model::{PerSide, Side, Transport};
use crate::observed::trace::ByOffset;
use crate::place::rate::{BACK_TO_BACK, PURE_ACK_BYTES};

/// An ACK that is later than this may have been delayed on purpose: Linux waits 40 ms at least.
const SHORTEST_ACK_DELAY: Nanos = Nanos::millis(35);
/// Those 40 ms, rounded up to the granularity of Linux's timers.
const LINUX_ACK_DELAY: RangeInclusive<Nanos> = Nanos::millis(38)..=Nanos::millis(52);
/// A host that answers within this of its ACK was waiting for the packet, not for a timer.
/// A judgement.
const PROMPT_ANSWER: Nanos = Nanos::millis(4);
/// One late packet is an event, and this many are jitter. A judgement.
const JITTER_PACKETS: usize = 3;

pub(super) fn settle(view: View) -> Timeline {
    let links = Bottleneck::measure(&view);
    let byte_time =
        PerSide::from_fn(|side| links[side].map(|link| link.byte_time).unwrap_or_default());
    let pure_ack = (byte_time.client.of(PURE_ACK_BYTES) + byte_time.server.of(PURE_ACK_BYTES)) / 2;

    let geometry = Geometry {
        one_way: (view.geometry.one_way - pure_ack).or_zero(),
        ..view.geometry
    };
    let arrivals = Arrivals {
        view: &view,
        sent: departures(&view, links, geometry.one_way),
        byte_time,
        one_way: geometry.one_way,
        in_order_of_sending: OnceCell::new(),
    };
    let (mut packets, jitter) = arrivals.settle();
    // What became of the last packet after the capture point is no part of the latency.
    let last = &mut packets[view.last];
    let onward = view.end + geometry.distance[last.from.other()].min(geometry.one_way);
    last.fate = last.fate.map_arrival(|at| at.min(onward));
    Timeline {
        transport: Transport::Tcp,
        datagrams: Vec::new(),
        origin: view.origin,
        packets,
        last: view.last,
        end: view.end,
        turns: view.turns,
        segment: view.segment,
        header_bytes: view.header_bytes,
        geometry,
        byte_time,
        jitter,
    }
}

/// Rule: behind a slow link, a far sender's packet left its own time on the link before it seemed
/// to, or with the one ahead of it.
fn departures(view: &View, links: PerSide<Option<Bottleneck>>, one_way: Nanos) -> Vec<Nanos> {
    let mut sent: Vec<_> = view.packets.iter().map(|packet| packet.left_by).collect();
    for side in Side::BOTH {
        let Some(link) = links[side].filter(|_| !view.geometry.captured_at[side]) else {
            continue;
        };
        let mut before = None;
        for (index, packet) in view
            .sent_by(side)
            .filter(|(_, packet)| !packet.marks.unseen)
        {
            let own = link.byte_time.of(packet.size);
            if let Some(arrived) = link.seen.arrival(view, packet) {
                sent[index] = packet.left_by.min(arrived - one_way - own);
            }
            if let Some(ahead) = before.replace(index) {
                let follows = packet.passed - view.packets[ahead].passed <= own * BACK_TO_BACK;
                if follows && !view.geometry.clocked[side] {
                    sent[index] = sent[ahead];
                }
                sent[index] = sent[index].max(sent[ahead].min(packet.left_by));
            }
        }
        move_unseen_with_neighbours(view, side, &mut sent);
    }
    sent
}

/// An unseen packet was dated by a neighbour, which has moved.
fn move_unseen_with_neighbours(view: &View, side: Side, sent: &mut [Nanos]) {
    let by_offset = ByOffset::of(view.packets.iter().map(|packet| &packet.captured));
    let is_dated =
        |packet: &EstimatedPacket| packet.marks.unseen && !packet.marks.may_be_retransmission;
    for (index, unseen) in view
        .sent_by(side)
        .rev()
        .filter(|(_, packet)| is_dated(packet))
    {
        let first_copy =
            |at: usize| Some((at, &view.packets[at])).filter(|(_, p)| p.original.is_none());
        let next = (by_offset[side].carrying(unseen.end).filter_map(first_copy))
            .find(|(_, next)| next.start == unseen.end && !unseen.ends_record());
        let last = (by_offset[side]
            .carrying(unseen.start.previous())
            .filter_map(first_copy))
        .find(|(_, last)| last.end == unseen.start && last.has_more());
        if let Some((neighbour, _)) = next.or(last) {
            sent[index] = sent[index].min(sent[neighbour]);
        }
    }
}

struct Arrivals<'a> {
    view: &'a View,
    sent: Vec<Nanos>,
    byte_time: PerSide<ByteTime>,
    one_way: Nanos,
    /// When each side sent something, and whether that was data.
    in_order_of_sending: OnceCell<PerSide<Vec<(Nanos, bool)>>>,
}

impl Arrivals<'_> {
    /// Keeps of each dated arrival what its ACK really shows, and spaces the undated ones out by
    /// the link. Also returns the jitter.
    fn settle(&self) -> (Vec<PlacedPacket>, Nanos) {
        let (mut link_free, mut lateness) = (PerSide::from_fn(|_| Nanos::MIN), Vec::new());
        let timed = |(index, packet): (usize, &EstimatedPacket)| {
            let (from, sent, marks) = (packet.from, self.sent[index], packet.marks);
            let (mut fate, mut doubt) = (packet.fate, Nanos::ZERO);
            if let Fate::Arrived(dated, basis) = packet.fate {
                let queue = if marks.unseen {
                    Nanos::MIN
                } else {
                    link_free[from]
                };
                let expected =
                    (sent + self.one_way).max(queue) + self.byte_time[from].of(packet.size);
                let arrived;
                (arrived, doubt) = match basis {
                    Basis::Captured => (dated, Nanos::ZERO),
                    Basis::Assumed => (expected.max(dated), Nanos::ZERO),
                    Basis::Acknowledged => self.weigh_ack(index, dated, expected),
                };
                if arrived - expected > SCHEDULING && !marks.overtaken && sent <= self.view.end {
                    lateness.push(arrived - expected);
                }
                if self.byte_time[from].is_slow() && !marks.overtaken {
                    link_free[from] = arrived;
                }
                fate = Fate::Arrived(arrived, basis);
            }
            PlacedPacket {
                captured: packet.captured,
                sent,
                fate,
                doubt,
                answers: packet.answers,
                original: packet.original,
                marks,
            }
        };
        let packets = self.view.packets.iter().enumerate().map(timed).collect();
        lateness.sort_unstable();
        let median = lateness
            .get(lateness.len() / 2)
            .filter(|_| lateness.len() >= JITTER_PACKETS);
        (packets, median.copied().unwrap_or_default())
    }

    /// Rule: a late ACK shows a late packet, unless the receiver may have delayed it on purpose.
    /// Evidence against that: the lag is shorter than any timer, or the answer follows at once.
    ///
    /// Returns the arrival to believe for a packet whose ACK left at `dated`, and how much later
    /// it may be.
    fn weigh_ack(&self, index: usize, dated: Nanos, expected: Nanos) -> (Nanos, Nanos) {
        let (packet, lag) = (&self.view.packets[index], dated - expected);
        if lag < SCHEDULING && !self.byte_time[packet.from].is_slow() {
            let least = packet.passed + self.view.geometry.distance[packet.from.other()];
            return (least.min(dated), Nanos::ZERO);
        }
        let is_never_delayed = packet.is_syn() || packet.marks.overtaken;
        match lag {
            _ if lag < SHORTEST_ACK_DELAY || is_never_delayed => (dated, Nanos::ZERO),
            _ if self.is_answered_at(index, dated) => (dated, Nanos::ZERO),
            _ if LINUX_ACK_DELAY.contains(&lag) => (expected, Nanos::ZERO),
            _ => (expected, lag),
        }
    }

    /// Data that a later packet released, as under Nagle's algorithm, says nothing of this one.
    fn is_answered_at(&self, index: usize, acked: Nanos) -> bool {
        let (from, later) = (
            self.view.packets[index].from,
            self.sent[index] + PROMPT_ANSWER * 2,
        );
        let is_released = |answer: Nanos| {
            let due = answer - self.one_way;
            let earliest = (due - PROMPT_ANSWER).max(later + Nanos(1));
            self.sent_between(from, earliest, due + PROMPT_ANSWER)
                .next()
                .is_some()
        };
        let mut answers = self.sent_between(from.other(), acked, acked + PROMPT_ANSWER);
        answers.any(|(sent, has_data)| has_data && !is_released(sent))
    }

    fn sent_between(
        &self,
        side: Side,
        from: Nanos,
        to: Nanos,
    ) -> impl Iterator<Item = (Nanos, bool)> {
        let sorted = |side| {
            let own = self
                .view
                .sent_by(side)
                .map(|(at, packet)| (self.sent[at], packet.has_data()));
            let mut own: Vec<_> = own.collect();
            own.sort_unstable();
            own
        };
        let all = &self
            .in_order_of_sending
            .get_or_init(|| PerSide::from_fn(sorted))[side];
        let later = all[all.partition_point(|&(sent, _)| sent < from)..]
            .iter()
            .copied();
        later.take(NEARBY).take_while(move |&(sent, _)| sent <= to)
    }
}
