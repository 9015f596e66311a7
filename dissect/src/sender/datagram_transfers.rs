//! The transfers of a handshake in datagrams: those that a Retry made void, and then one for each flight.

use std::ops::Range;

use super::Transfer;
use crate::base::coverage::Coverage;
use crate::base::offset::Offset;
use crate::base::time::Nanos;
use crate::model::Side;
use crate::observed::trace::Restart;
use crate::place::Timeline;
use crate::place::datagrams::{PROMPT, shortest_timer};

/// A client that has the whole flight sends Finished within this, unless it is held up. A judgement.
const USUAL_VERIFYING: Nanos = Nanos::millis(25);

pub(crate) fn datagram_transfers(timeline: &Timeline) -> Vec<Transfer> {
    let mut transfers = Transfers {
        timeline,
        all: Vec::with_capacity(4),
    };
    let attempts = timeline
        .datagrams
        .iter()
        .map(|own| own.attempt)
        .max()
        .unwrap_or(0);
    for attempt in 0..attempts {
        transfers.add_abandoned(attempt);
    }
    for (number, turn) in timeline.turns.iter().enumerate() {
        let earlier = timeline.turns[..number]
            .iter()
            .rfind(|own| own.from == turn.from);
        let offsets = earlier.map_or(Offset::FIRST, |earlier| earlier.end)..turn.end;
        let completed_by = if number + 1 == timeline.turns.len() {
            Some(timeline.last)
        } else {
            let last = timeline.completing(turn.from, &offsets);
            last.map(|last| needed_copy(timeline, last).unwrap_or(last))
        };
        let firsts = firsts(timeline, turn.from, attempts, &offsets);
        transfers.add(turn.from, offsets, firsts, completed_by);
    }
    transfers.all
}

struct Transfers<'a> {
    timeline: &'a Timeline,
    all: Vec<Transfer>,
}

impl Transfers<'_> {
    /// Of several requests that the client may have obeyed, it got a later one if that came a timer
    /// after the first. That request answers the latest datagram before it.
    fn add_abandoned(&mut self, attempt: u8) {
        let timeline = self.timeline;
        let of_attempt = |side, attempt| {
            timeline
                .sent_by(side)
                .filter(move |&(index, _)| timeline.datagrams[index].attempt == attempt)
        };
        let next_attempt = of_attempt(Side::Client, attempt + 1)
            .map(|(_, own)| own.sent)
            .min();
        let requests = of_attempt(Side::Server, attempt).filter(|&(index, own)| {
            timeline.datagrams[index].restart == Some(Restart::Obeyed)
                && own
                    .arrived()
                    .is_some_and(|at| Some(at - PROMPT) <= next_attempt)
        });
        let is_later = |first: Nanos, other: Nanos| other - first >= shortest_timer(timeline.rtt());
        let Some((request, obeyed)) = requests.reduce(|first, other| {
            if is_later(first.1.sent, other.1.sent) {
                other
            } else {
                first
            }
        }) else {
            return;
        };
        let arrivals = of_attempt(Side::Client, attempt)
            .filter_map(|(index, own)| Some((own.arrived()?, index)));
        let asked = arrivals
            .clone()
            .filter(|&(at, _)| at <= obeyed.sent + PROMPT / 3)
            .max();
        let hello = firsts(
            timeline,
            Side::Client,
            attempt,
            &(Offset::ZERO..Offset::MAX),
        );
        let nothing = Offset::ZERO..Offset::ZERO;
        self.add(
            Side::Client,
            nothing.clone(),
            hello,
            asked.or(arrivals.min()).map(|(_, index)| index),
        );
        self.add(Side::Server, nothing, vec![request], Some(request));
    }

    fn add(
        &mut self,
        from: Side,
        offsets: Range<Offset>,
        firsts: Vec<usize>,
        completed_by: Option<usize>,
    ) {
        let packets = &self.timeline.packets;
        let (Some(&first), Some(completed_by)) =
            (firsts.first(), completed_by.or(firsts.last().copied()))
        else {
            return;
        };
        let asked = self
            .all
            .last()
            .map_or(packets[first].sent.min(Nanos::ZERO), |last| last.completed);
        let last = &packets[completed_by];
        let completed = last
            .arrived()
            .unwrap_or(last.sent + self.timeline.geometry.one_way);
        self.all.push(Transfer {
            from,
            offsets,
            asked,
            completed_by,
            completed: completed.max(asked),
            firsts,
        });
    }
}

/// The datagrams that were the first to be sent with some of these offsets.
fn firsts(timeline: &Timeline, from: Side, attempt: u8, offsets: &Range<Offset>) -> Vec<usize> {
    let mut own = Vec::with_capacity(timeline.packets.len());
    let of_attempt = |&index: &usize| timeline.datagrams[index].attempt == attempt;
    own.extend(
        timeline
            .sent_by(from)
            .map(|(index, _)| index)
            .filter(of_attempt),
    );
    own.sort_by_key(|&index| timeline.packets[index].sent);
    let mut sent = Coverage::default();
    own.retain(|&index| {
        let within =
            |piece: Range<Offset>| piece.start.max(offsets.start)..piece.end.min(offsets.end);
        let pieces = timeline.datagrams[index].pieces();
        pieces.map(|piece| sent.add(within(piece))).sum::<u32>() > 0
    });
    own
}

/// Rule: without keys, a flight may have needed a retransmission that came before the next flight
/// left. Evidence that it did not: no drop is seen, and the receiver was silent for long after it.
fn needed_copy(timeline: &Timeline, last: usize) -> Option<usize> {
    let (from, whole) = (
        timeline.packets[last].from,
        timeline.packets[last].arrived()?,
    );
    let answers = || {
        timeline
            .sent_by(from.other())
            .filter(|(_, own)| own.sent > whole - PROMPT)
    };
    let is_guessed = |index: usize| timeline.datagrams[index].is_guessed();
    let next_flight = answers().filter(|&(index, own)| own.has_data() && is_guessed(index));
    let next_flight = next_flight.map(|(_, own)| own.sent).min()?;
    let copies = timeline
        .sent_by(from)
        .filter(|&(index, _)| timeline.datagrams[index].is_unread_copy());
    let arrivals = copies.filter_map(|(index, copy)| Some((copy.arrived()?, index)));
    let mut own = timeline.sent_by(from);
    let has_drop = own.any(|(index, own)| own.is_dropped() && is_guessed(index));
    let is_acted_on =
        |at: Nanos| answers().any(|(_, own)| (at..at + USUAL_VERIFYING).contains(&own.sent));
    let is_needed = |&(at, _): &(Nanos, usize)| {
        (whole..=next_flight).contains(&at) && (has_drop || is_acted_on(at))
    };
    arrivals.filter(is_needed).max().map(|(_, index)| index)
}
