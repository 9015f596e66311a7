//! How a transfer would have gone without its lost or overtaken datagrams, by the sender model.

use std::ops::RangeInclusive;

use super::flight::Gap;
use super::{AMPLIFICATION_FACTOR, Senders};
use crate::base::time::Nanos;
use crate::decode::recognize::LEAST_DATAGRAM_BYTES;
use crate::model::Cause;
use crate::sender::{FlightModel, Hold, Reason, Transfer, Wait, WithoutLoss};

/// The two extremes that the capture allows.
struct Extremes {
    /// The smallest window, and every datagram as new data.
    slowest: FlightModel,
    /// The largest window, and only the data that was certainly new.
    fastest: FlightModel,
    /// The client's retransmissions gave the server more credit than it would have had.
    had_more_credit: bool,
}

impl Senders<'_> {
    /// None unless a datagram of the transfer was lost or overtaken.
    pub(super) fn without_loss(&self, transfer: &Transfer) -> Option<WithoutLoss> {
        let (timeline, troubled) = (self.timeline, self.first_troubled(transfer)?);
        let extremes = self.extremes(transfer, troubled);
        let (slowest, fastest) = (
            extremes.slowest.play().arrived,
            extremes.fastest.play().arrived,
        );
        let (limit, segment) = (
            extremes.slowest.constraints.amplification,
            extremes.slowest.constraints.segment,
        );

        // The loss cannot have saved a round trip, unless it brought credit or hid when the tail left.
        let tail = transfer.firsts.last();
        let is_tail_unseen = tail.is_some_and(|&own| timeline.packets[own].marks.unseen);
        let hidden = u32::from(limit.is_some() && (extremes.had_more_credit || is_tail_unseen));
        let shown = self.round_trips(Gap::all(transfer).filter(|&gap| self.is_a_round(gap)));
        let most = shown.max(hidden);
        let (felt, early) = self.stalls_before_loss(transfer);
        let certain = if self.may_be_overcounted(transfer, felt) {
            self.round_trips(
                early
                    .iter()
                    .copied()
                    .filter(|gap| self.sent(gap.next) < felt),
            )
        } else {
            fastest
                .rounds
                .clamp(self.round_trips(early.iter().copied()), most)
        };

        let whole = [transfer.firsts[0], transfer.completed_by];
        let hold = match limit.filter(|_| early.is_empty()) {
            Some(datagrams) => Hold::Amplification {
                allowed: datagrams * segment,
            },
            None => Hold::CongestionWindow,
        };
        let mut setback = self.why_retransmitted(troubled, transfer.completed_by);
        if setback.reason == Reason::Drop {
            setback = Wait::new(Reason::ShrunkWindow, &whole);
        }
        let is_sent_again = |&own: &usize| {
            self.may_recur(own)
                || timeline.datagrams[own].has_lost_data() && self.keys_awaited(own).is_some()
        };
        let has_changed_link_time = certain > shown || transfer.firsts.iter().any(is_sent_again);
        let link_times = [fastest, slowest].map(|own| own.spent[Cause::Transmission]);
        Some(WithoutLoss {
            certain_rounds: certain,
            possible_rounds: slowest.rounds.clamp(certain, most),
            most_cost: match timeline.byte_time[transfer.from].is_slow() {
                true => transfer.completed - transfer.asked - slowest.at,
                false => Nanos::MAX,
            },
            on_link: has_changed_link_time.then(|| self.time_on_link(transfer, link_times)),
            last: self.last_on_time(transfer)?,
            stall: Wait::new(Reason::Held(hold, None), &whole),
            setback,
        })
    }

    fn extremes(&self, transfer: &Transfer, troubled: usize) -> Extremes {
        let (timeline, (least, most)) = (self.timeline, self.window_bounds(transfer));
        let mut slowest = self.model_within(transfer, (least, most));
        // Without keys, a stop after a full datagram suggests a window, though it proves none.
        let first_stop = Gap::all(transfer).find(|&gap| self.is_a_round(gap));
        if first_stop.is_some_and(|gap| self.stopped_unhindered(gap)) {
            slowest.constraints.window = least;
        }
        // A window that fills before the limit is reached grows as in any slow start.
        let seen = slowest.constraints.amplification;
        let credit = seen.map(|seen| seen.min(self.credit_of_first_copies(transfer)));
        let limit = credit.filter(|&limit| limit < slowest.constraints.window);
        slowest.constraints.amplification = limit;

        // Some stacks grow a window that the limit kept from filling, which shows only after an ACK.
        let mut arrivals = self.history(troubled).arrivals.iter();
        let first_ack = arrivals.find(|own| own.frees_window).map(|own| own.at);
        let in_time = self.sent(transfer.firsts[0]) + timeline.rtt() * 2;
        let growth = limit.filter(|_| first_ack.is_none_or(|at| at > in_time));
        let mut fastest = slowest.clone();
        fastest.constraints.window = most.unwrap_or(u32::MAX).saturating_add(growth.unwrap_or(0));
        if !timeline.datagrams.iter().any(|own| own.is_unread_copy()) {
            let recurring = transfer.firsts.iter().filter(|&&own| self.may_recur(own));
            fastest.grow(
                -recurring
                    .map(|&own| i64::from(self.payload(own)))
                    .sum::<i64>(),
            );
        }
        Extremes {
            slowest,
            fastest,
            had_more_credit: credit != seen,
        }
    }

    /// Without keys, what was lost may have been counted again as new data.
    fn may_recur(&self, index: usize) -> bool {
        self.timeline.datagrams[index].is_guessed()
            && (self.timeline.packets[index].is_dropped() || self.keys_awaited(index).is_some())
    }

    /// A stall before the loss was felt is certain, and so is any if nothing was sent again.
    /// Returns when it was felt, and those stalls.
    fn stalls_before_loss<'a>(&'a self, transfer: &'a Transfer) -> (Nanos, Vec<Gap<'a>>) {
        let timeline = self.timeline;
        let was_felt = timeline.sent_by(transfer.from).any(|(index, own)| {
            transfer.holds(own) && (!own.is_first_copy() || timeline.datagrams[index].is_guessed())
        });
        let felt = if was_felt {
            self.loss_felt(transfer)
        } else {
            Nanos::MAX
        };
        let stalls = self.holds(transfer).map(|(gap, _)| gap);
        (
            felt,
            stalls
                .filter(|&gap| self.sent(gap.before) < felt && self.is_a_round(gap))
                .collect(),
        )
    }

    /// Without keys, what follows a 1-RTT packet looks like more of the flight, and may be none of it.
    fn may_be_overcounted(&self, transfer: &Transfer, felt: Nanos) -> bool {
        let datagrams = &self.timeline.datagrams;
        let mut own = self.timeline.sent_by(transfer.from);
        own.any(|(index, own)| datagrams[index].has_sent_all && own.sent < felt)
            && self.has_guesses(transfer)
    }

    fn has_guesses(&self, transfer: &Transfer) -> bool {
        transfer
            .firsts
            .iter()
            .any(|&own| self.timeline.datagrams[own].is_guessed())
    }

    /// The model may be a datagram short.
    fn time_on_link(&self, transfer: &Transfer, [one, other]: [Nanos; 2]) -> RangeInclusive<Nanos> {
        let datagram = self.timeline.byte_time[transfer.from].of(self.full_payload(transfer));
        let least = if self.has_guesses(transfer) {
            one.min(other)
        } else {
            one.max(other)
        };
        least..=one.max(other) + datagram
    }

    /// The first copy that would have been the last to arrive, and when it had cleared the link.
    fn last_on_time(&self, transfer: &Transfer) -> Option<(usize, Nanos)> {
        let cleared = |&own: &usize| {
            let packet = &self.timeline.packets[own];
            let was_of_use = !packet.marks.overtaken && !self.may_recur(own);
            let arrived = packet.arrived().filter(|_| was_of_use);
            (
                own,
                arrived.map_or(packet.sent, |at| at - self.timeline.geometry.one_way),
            )
        };
        transfer
            .firsts
            .iter()
            .map(cleared)
            .max_by_key(|&(_, at)| at)
    }

    /// The datagrams that the server could have sent, had the client retransmitted nothing.
    fn credit_of_first_copies(&self, transfer: &Transfer) -> u32 {
        let asked = self
            .history(transfer.firsts[0])
            .arrivals_between(Nanos::MIN, transfer.asked);
        let has_copies = asked
            .iter()
            .any(|own| !self.timeline.packets[own.index].is_first_copy());
        let Some(question) = self.question_of(transfer).filter(|_| has_copies) else {
            return u32::MAX;
        };
        let bytes: u32 = question
            .firsts
            .iter()
            .map(|&own| self.payload(own).max(LEAST_DATAGRAM_BYTES))
            .sum();
        (bytes * AMPLIFICATION_FACTOR).div_ceil(self.full_payload(transfer))
    }
}
