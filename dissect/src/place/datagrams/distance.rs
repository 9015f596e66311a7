//! How far each side is from its capture, judged by how soon it answers.

use super::PROMPT;
use super::answers::{Exchange, Link};
use super::log::Log;
use crate::base::limits::NEARBY;
use crate::base::thresholds::{SCHEDULING, SOONEST_FEEDBACK};
use crate::base::time::{Nanos, Ratio};
use crate::model::{PerSide, Side, Vantage};
use crate::place::Geometry;
use crate::place::geometry::Turnaround;

/// Two answers took the same time if they differ by less than these together. Judgements.
const SAME_TIME: (Nanos, Ratio) = (Nanos::micros(1500), Ratio(1, 20));
/// The default `max_ack_delay` of RFC 9000 §18.2.
const LONGEST_ACK_DELAY: Nanos = Nanos::millis(25);

/// What a side's answers show.
#[derive(Clone, Copy, Default)]
struct Answers {
    turnaround: Turnaround,
    /// Another exchange took as long as the quickest, which a host's pauses do not.
    is_steady: bool,
}

impl Log {
    /// The time from a datagram passing towards a side until its answer passed back, less the
    /// delay that the answer reports.
    pub(super) fn turnaround(&self, exchange: &Exchange) -> Option<Nanos> {
        let (asked, answer) = (
            &self.entries[exchange.asked],
            &self.entries[exchange.answer],
        );
        let time = answer.left - asked.came? - exchange.held;
        let is_sound = asked.captured.epoch == answer.captured.epoch && time > -SCHEDULING;
        is_sound.then(|| time.or_zero())
    }

    pub(super) fn measure_distances(&mut self, exchanges: &[Exchange]) {
        let mut answers = PerSide::from_fn(|side| self.answers_of(side, exchanges));
        for side in Side::BOTH {
            if let Some(other) = self.other_answers[side] {
                let own = &mut answers[side].turnaround;
                (own.least, own.is_prompt) = (
                    Some(own.least.map_or(other, |least| least.min(other))),
                    true,
                );
            }
        }
        let mut turnaround = PerSide::from_fn(|side| answers[side].turnaround);
        if let Some((away, _)) = self.geometry.peer_clock {
            return self.place_both_captures(away, turnaround);
        }
        if let Some(near) = on_own_link(answers) {
            turnaround[near].least = Some(Nanos::ZERO);
        }
        self.geometry = Geometry::of(turnaround);
        self.gap = self.geometry.distance;
    }

    /// Rule: a capture is at its side, unless that side's datagrams reach it routed and late.
    fn place_both_captures(&mut self, away: Side, turnaround: PerSide<Turnaround>) {
        self.gap = PerSide::from_fn(|side| {
            let least = turnaround[side].least.unwrap_or_default();
            let is_far =
                !turnaround[side].is_unrouted && turnaround[side].is_prompt && least > PROMPT;
            if is_far { least / 2 } else { Nanos::ZERO }
        });
        self.geometry.captured_at = PerSide::from_fn(|side| self.gap[side] == Nanos::ZERO);

        self.geometry.vantage = Some(match away {
            _ if self.geometry.is_timed && self.rtt() <= Geometry::LOCAL => Vantage::Local,
            _ if !self.geometry.captured_at[away.other()] => Vantage::Between,
            Side::Server => Vantage::Client,
            Side::Client => Vantage::Server,
        });
    }

    /// Rule: a side's quickest answer bounds its distance. An answer that is only likely counts if
    /// it is the latest within that bound, since an earlier one may have had another cause.
    fn answers_of(&self, side: Side, exchanges: &[Exchange]) -> Answers {
        let own = exchanges.iter();
        let own = own.filter(|exchange| self.entries[exchange.answer].captured.from == side);
        let timed = own.filter_map(|exchange| Some((self.turnaround(exchange)?, *exchange)));
        let (mut likely, mut samples): (Vec<_>, Vec<_>) =
            timed.partition(|(_, exchange)| exchange.basis == Link::Likely);
        let other = self.other_answers[side];
        let bound = samples.iter().map(|&(time, _)| time).chain(other).min();
        likely.retain(|&(time, _)| other.is_none_or(|other| time >= other * SOONEST_FEEDBACK));
        // A client may hold its ACK of the server's confirmation.
        let leeway = if side == Side::Client {
            LONGEST_ACK_DELAY
        } else {
            Nanos::ZERO
        };
        likely.retain(|&(time, _)| bound.is_none_or(|bound| time <= bound + PROMPT + leeway));
        let groups = likely.chunk_by(|(_, a), (_, b)| a.asked == b.asked);
        samples.extend(groups.filter_map(|group| group.last()));

        let Some(&(least, quickest)) = samples.iter().min_by_key(|&&(time, _)| time) else {
            return Answers::default();
        };
        let asked_at = |exchange: &Exchange| self.entries[exchange.asked].left;
        let is_steady = samples.iter().any(|(time, other)| {
            *time - least <= SAME_TIME.0 + least * SAME_TIME.1
                && (asked_at(other) - asked_at(&quickest)).abs() > least / 2
        });
        // An answer with a flight in it, or behind one, has waited for the host's cryptography.
        let is_prompt = |(_, exchange): &(Nanos, Exchange)| {
            let between = self.entries[exchange.asked..=exchange.answer].iter();
            let has_flight = between
                .rev()
                .take(NEARBY)
                .any(|own| own.captured.from == side && own.has_data());
            exchange.basis == Link::Likely
                || !has_flight
                || exchange.held.is_positive() && self.entries[exchange.answer].has_data()
        };
        let is_quick = |sample: &&(Nanos, Exchange)| sample.0 - least <= LONGEST_ACK_DELAY;
        Answers {
            turnaround: Turnaround {
                least: Some(least),
                is_prompt: is_steady
                    || least <= PROMPT
                    || samples.iter().filter(is_quick).any(is_prompt),
                is_unrouted: self.entries[quickest.answer].captured.is_unrouted(),
            },
            is_steady,
        }
    }
}

/// Rule: a side that answers late may still be at the capture, and have paused. Evidence: no router
/// lies between the two, as one does on the other side. If none lies on either, its answers are not
/// steady, and the other's are steady or later.
fn on_own_link(answers: PerSide<Answers>) -> Option<Side> {
    Side::BOTH.into_iter().find(|&side| {
        let (own, other) = (answers[side], answers[side.other()]);
        let (this, that) = (own.turnaround, other.turnaround);
        let is_nearer = other.is_steady && that.least > this.least.map(|least| least / 4)
            || this.least < that.least;
        this.is_unrouted
            && that.least > Some(PROMPT)
            && (!that.is_unrouted || !own.is_steady && is_nearer)
    })
}
