//! Which packet each one retransmits or acknowledges, and so how long each side takes to answer.

use super::relay;
use crate::base::offset::Offset;
use crate::base::time::{Nanos, Ratio};
use crate::model::{PerSide, Side};
use crate::observed::trace::{ByOffset, CapturedPacket, Trace};
use crate::place::geometry::{Relay, Turnaround};
use crate::place::segments::packet::MatchedPacket;

/// An answer this quick has no time of an application's in it. A judgement.
const INSTANT_ANSWER: Nanos = Nanos::micros(300);

/// An ACK may beat the least round trip so far by this share of it, and by this much at most.
/// A judgement.
const QUICKER_THAN_SEEN: (Ratio, Nanos) = (Ratio(1, 4), Nanos::millis(8));

/// A trace whose packets are linked.
pub(super) struct Links {
    pub(super) packets: Vec<MatchedPacket>,
    pub(super) by_offset: PerSide<ByOffset>,
    /// From the answers that leave no doubt of what they answer.
    pub(super) turnaround: PerSide<Turnaround>,
    pub(super) relay: Option<Relay>,
}

impl Links {
    pub(super) fn of(trace: &Trace) -> Self {
        let by_offset = ByOffset::of(trace.packets.iter());
        let (mut packets, ambiguous) = link(trace, &by_offset);
        let relay = relay::find(&packets, trace);
        if let Some((hello, reply)) = relay.and_then(|relay| relay.crossing) {
            let relays =
                |packet: &&mut MatchedPacket| packet.from == Side::Server && !packet.is_syn();
            packets
                .iter_mut()
                .filter(relays)
                .for_each(|packet| packet.answers = None);
            packets[reply].answers = Some(hello);
        }
        let turnaround = Turnaround::of(&packets, |_| Nanos::ZERO);
        for (ack, offset) in ambiguous {
            let from = packets[ack].from;
            let copies = by_offset[from.other()]
                .carrying(offset)
                .filter(|&copy| copy < ack);
            packets[ack].answers = copy_in_time(&packets, ack, copies, turnaround[from]);
        }
        Self {
            packets,
            by_offset,
            turnaround,
            relay,
        }
    }
}

/// Also returns the ACKs that several copies fit, each with an offset that those carry.
fn link(
    trace: &Trace,
    by_offset: &PerSide<ByOffset>,
) -> (Vec<MatchedPacket>, Vec<(usize, Offset)>) {
    let (mut packets, mut ambiguous) = (Vec::with_capacity(trace.packets.len()), Vec::new());
    let (mut highest, mut acknowledged) = (
        PerSide::<Offset>::default(),
        PerSide::<Acknowledged>::default(),
    );
    for (index, packet) in trace.packets.iter().enumerate() {
        let from = packet.from;
        let is_old = !packet.is_empty() && packet.start < highest[from];
        highest[from] = highest[from].max(packet.end);
        let mut answers = None;
        if let Some(offset) = acknowledged[from]
            .news_in(packet)
            .filter(|_| !packet.is_reset())
        {
            let copies = by_offset[from.other()]
                .carrying(offset)
                .filter(|&copy| copy < index);
            let latest = copies.clone().max();
            let earlier = copies.filter(|&copy| Some(copy) != latest).max();
            // RFC 6298 §3: a range that went out twice cannot be timed by its ACK alone.
            match latest
                .zip(earlier)
                .map(|pair| (&trace.packets[pair.0], &trace.packets[pair.1]))
            {
                Some((latest, earlier)) if !packet.echoes(latest, earlier) => {
                    ambiguous.push((index, offset))
                }
                _ => answers = latest,
            }
        }
        packets.push(MatchedPacket {
            captured: *packet,
            passed: packet.at.since(trace.packets[0].at),
            original: is_old
                .then(|| by_offset[from].earlier_copy(index, packet.offsets()))
                .flatten(),
            answers,
        });
    }
    (packets, ambiguous)
}

/// How far one side has acknowledged the other's stream.
#[derive(Default)]
struct Acknowledged {
    in_order: Offset,
    selectively: Offset,
}

impl Acknowledged {
    /// A byte of the packet whose arrival drew this ACK, if it tells of any.
    fn news_in(&mut self, ack: &CapturedPacket) -> Option<Offset> {
        let Self {
            in_order,
            selectively,
        } = *self;
        self.in_order = in_order.max(ack.ack);
        self.selectively = selectively.max(ack.sack.unwrap_or_default().1);
        match ack.sack.filter(|_| ack.duplicate_sack().is_none()) {
            // It is the start of the hole that has come, not the data behind it.
            _ if ack.ack > in_order && selectively > in_order => Some(in_order),
            Some((_, right)) if right > selectively => Some(right.previous()),
            _ => (ack.ack > in_order).then(|| ack.ack.previous()),
        }
    }
}

/// Rule: of several copies, an ACK answers the latest one that had time to draw it.
fn copy_in_time(
    packets: &[MatchedPacket],
    ack: usize,
    copies: impl Iterator<Item = usize> + Clone,
    turnaround: Turnaround,
) -> Option<usize> {
    let least = turnaround.least.unwrap_or_default();
    let latest =
        packets[ack].passed - least + (least * QUICKER_THAN_SEEN.0).min(QUICKER_THAN_SEEN.1);
    let in_time = copies
        .clone()
        .filter(|&copy| packets[copy].passed <= latest);
    in_time.max().or(copies.min())
}

impl Turnaround {
    /// `queued` says how long the packet at an index was held up on its way to the capture.
    pub(super) fn of(packets: &[MatchedPacket], queued: impl Fn(usize) -> Nanos) -> PerSide<Self> {
        let mut both = PerSide::<Self>::default();
        for (index, answer) in packets.iter().enumerate() {
            let Some(asked) = answer.answers.map(|asked| &packets[asked]) else {
                continue;
            };
            let sample = answer.passed - queued(index) - asked.passed;
            if asked.epoch == answer.epoch && sample >= Nanos::ZERO {
                let own = &mut both[answer.from];
                own.least = Some(own.least.map_or(sample, |least| least.min(sample)));
                own.is_unrouted = answer.is_unrouted();
                own.is_prompt |= !answer.has_data() || sample < INSTANT_ANSWER;
            }
        }
        both
    }
}
