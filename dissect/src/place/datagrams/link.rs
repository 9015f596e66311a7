//! The rate of a slow link on each side's way, and where that link lies.

use super::answers::{Exchange, Link};
use super::log::{Entry, Log};
use super::spacing::{FASTEST_BY_SPACING, LEAST_GAP, MEASURED_ERROR, allows, tightest};
use crate::base::byte_time::ByteTime;
use crate::base::thresholds::SCHEDULING;
use crate::base::time::{Nanos, Ratio};
use crate::model::{PerSide, Side};
use crate::place::BACK_TO_BACK;
use crate::place::rate::{CONFIRMATION, FASTEST, Sample, consensus};

/// An application may itself take up to 0.6 ms over a datagram, so its answers show only a link
/// below 20 Mbit/s. A judgement.
const FASTEST_BY_ANSWERS: ByteTime = ByteTime(600_000.0 / 1500.0);
/// How far a time that an answer shows may be from the link's, and by what share of that more.
/// Judgements.
const ANSWERED_ERROR: Nanos = Nanos::micros(1500);
const RATE_ERROR: Ratio = Ratio(1, 20);
/// A rate is fitted to this many delays at most.
const MOST_DELAYS: usize = 24;

/// A slow link on each sender's way, by where it lies.
#[derive(Default)]
pub(super) struct Links {
    /// Before the capture nearer to the sender.
    pub(super) before: PerSide<ByteTime>,
    /// Between two captures.
    pub(super) between: PerSide<ByteTime>,
    /// Beyond the capture nearer to the receiver.
    pub(super) beyond: PerSide<ByteTime>,
    /// There may be such a link there, where none is certain.
    suspected: PerSide<ByteTime>,
    /// The same for the way back to each side, where a gap on that way suggests it.
    suspected_back: PerSide<ByteTime>,
}

/// The time that a datagram took to a capture, or until its answer came.
#[derive(Clone, Copy)]
struct Delay {
    index: usize,
    time: Nanos,
    answer_bytes: u32,
    /// Whether the answer has handshake messages.
    has_flight: bool,
}

/// A link's rates with and against some datagrams, and how well they explain their delays.
#[derive(Clone, Copy)]
struct Fit {
    out: ByteTime,
    back: ByteTime,
    /// The delay without the link.
    least: Nanos,
    explained: usize,
    /// How many clearly different times on the link the explained delays have.
    levels: usize,
}

impl Links {
    pub(super) fn byte_time(&self, side: Side) -> ByteTime {
        ByteTime(self.before[side].0 + self.between[side].0 + self.beyond[side].0)
    }

    /// The rates that are possible but not certain, on a side's way out and on the way back to it.
    /// Where only the way back is seen to be slow, the way out may be as slow.
    pub(super) fn uncertain(&self, side: Side) -> (ByteTime, ByteTime) {
        match self.before[side.other()] {
            _ if self.byte_time(side).is_slow() => Default::default(),
            back if back.is_slow() => (back, ByteTime::default()),
            _ => (self.suspected[side], self.suspected_back[side]),
        }
    }
}

impl Log {
    /// Also takes the link's time out of the distances.
    pub(super) fn measure_links(&mut self, exchanges: &[Exchange]) -> Links {
        let mut links = Links::default();
        if self.rtt() < SCHEDULING / 4 {
            return links;
        }
        if self.has_two_captures() {
            self.measure_between(&mut links);
            return links;
        }
        for far in Side::BOTH {
            if self.geometry.captured_at[far] {
                continue;
            }

            let spacing = self.spacing(far);
            // A pacer lets its first datagrams go at once, and a link does not.
            let inbound = consensus(&spacing, self.rtt()).filter(|&rate| {
                rate >= FASTEST_BY_SPACING
                    && [spacing[0], spacing[1], Sample::sum(&spacing[..2])]
                        .iter()
                        .any(|first| first.agrees(rate, CONFIRMATION))
            });
            let gaps = self.gaps(far);
            let tightest = tightest(&gaps, self.rtt());
            let inbound = inbound.or(tightest
                .filter(|&(_, is_sure)| is_sure)
                .map(|(rate, _)| rate));
            let inbound = inbound.filter(|&rate| self.has_time_for_answers(far, exchanges, rate));
            let hint = inbound.or(spacing.first().map(|sample| sample.byte_time()));
            let delays = self.answer_delays(far, exchanges, inbound);
            let suspected = tightest.map(|(rate, _)| rate);
            let suspected = suspected.filter(|&rate| self.answers_allow(far, &delays, rate));
            links.suspected[far.other()] = self.rate_of_acks(far).or(suspected).unwrap_or_default();
            links.suspected_back[far.other()] = suspected.unwrap_or_default();
            let rates = (inbound, hint, FASTEST_BY_ANSWERS);
            let fit = |log: &Self| log.fit(far.other(), &delays, rates, &gaps, ANSWERED_ERROR);
            if let Some(fit) = self.fit_around_losses(far.other(), fit) {
                (links.before[far], links.beyond[far.other()]) = (fit.back, fit.out);
                let if_alike = self.least_if_alike(far, &delays, fit);
                self.gap[far] = self.gap[far].min((if_alike.unwrap_or(fit.least) / 2).or_zero());
            } else {
                links.before[far] = inbound.unwrap_or_default();
            }
            self.geometry.link_doubt += self.link_doubt(far, &delays, &links);
        }
        links
    }

    /// No answer can come sooner than its own time on the link, whatever a timer's gaps suggest.
    fn has_time_for_answers(&self, far: Side, exchanges: &[Exchange], rate: ByteTime) -> bool {
        exchanges.iter().all(|exchange| {
            let (asked, answer) = (
                &self.entries[exchange.asked],
                &self.entries[exchange.answer],
            );
            answer.captured.from != far
                || exchange.basis == Link::Likely
                || answer.left - asked.left >= rate.of(answer.captured.size) * LEAST_GAP
        })
    }

    /// Rule: a datagram is lost before a slow link, unless the link explains more delays with it.
    fn fit_around_losses(
        &mut self,
        sender: Side,
        fit: impl Fn(&Self) -> Option<Fit>,
    ) -> Option<Fit> {
        let before = fit(self)?;
        if !self.sent_by(sender).any(|(_, own)| own.seems_lost()) {
            return Some(before);
        }
        self.loses_beyond_link[sender] = true;
        let beyond = fit(self).filter(|beyond| beyond.explained > before.explained);
        self.loses_beyond_link[sender] = beyond.is_some();
        beyond.or(Some(before))
    }

    /// Rule: a link that may be slow may also have lengthened the exchange that gave the distance,
    /// by the time of its two datagrams. Returns the share of one way.
    fn link_doubt(&self, far: Side, delays: &[Delay], links: &Links) -> Nanos {
        let (out, back) = links.uncertain(far.other());
        let known = |own: &&Delay| own.time - links.before[far].of(own.answer_bytes);
        let Some(quickest) = delays.iter().min_by_key(known) else {
            return Nanos::ZERO;
        };
        // One gap is too little, unless a larger answer was also as much later as the rate demands.
        let confirms = |own: &Delay| {
            own.answer_bytes >= quickest.answer_bytes * 2
                && own.time - quickest.time >= back.of(own.answer_bytes - quickest.answer_bytes) / 2
        };
        if !links.before[far].is_slow() && !delays.iter().any(confirms) {
            return Nanos::ZERO;
        }
        let rest = |own: &Delay| {
            known(&own) - out.of(self.entries[own.index].captured.size) - back.of(own.answer_bytes)
        };
        // Every answer allows a rate that is suspected both ways, so each of them bounds the path.
        let others = delays.iter().filter(|_| back.is_slow());
        let least = others.map(rest).fold(rest(quickest), Nanos::min);
        let doubt = (self.gap[far] * 2 - least).min(self.gap[far]);
        if out.is_slow() && doubt > ANSWERED_ERROR {
            doubt / 2
        } else {
            Nanos::ZERO
        }
    }

    /// Rule: where only the way back is seen to be slow, the way out may be as slow, unless an answer
    /// came too soon for that. Returns the least delay that is certain to be the path's.
    fn least_if_alike(&self, far: Side, delays: &[Delay], fit: Fit) -> Option<Nanos> {
        if fit.out.is_slow() || !fit.back.is_slow() || !self.answers_allow(far, delays, fit.back) {
            return None;
        }
        let queued = self.link_times(far.other(), fit.back);
        let rest = |own: &Delay| own.time - queued[own.index] - fit.back.of(own.answer_bytes);
        let least = delays.iter().map(rest).min();
        least.filter(|&least| least > fit.least / 2)
    }

    fn measure_between(&mut self, links: &mut Links) {
        let delays = PerSide::from_fn(|side| {
            let is_measured = |own: &Entry| !own.marks.overtaken && !own.was_missed_leaving;
            let own = self.sent_by(side).filter(|(_, own)| is_measured(own));
            let delay = |(index, own): (usize, &Entry)| {
                Some(Delay {
                    index,
                    time: own.came? - own.left,
                    answer_bytes: 0,
                    has_flight: false,
                })
            };
            own.filter_map(delay).take(MOST_DELAYS).collect::<Vec<_>>()
        });
        let fit = |side, hint| {
            let rates = (Some(ByteTime::default()), hint, FASTEST);
            self.fit(side, &delays[side], rates, &[], MEASURED_ERROR)
        };
        let alone = PerSide::from_fn(|side| fit(side, None));
        let (Some(client), Some(server)) = Side::BOTH
            .map(|side| fit(side, alone[side.other()].map(|other| other.out)))
            .into()
        else {
            return;
        };
        (links.between.client, links.between.server) = (client.out, server.out);
        self.between = ((client.least + server.least) / 2).or_zero();
        // The clocks were set by delays that held the link's time.
        let Some((away, offset)) = self.geometry.peer_clock else {
            return;
        };
        let ahead = (client.least - server.least) / 2;
        let ahead = if away == Side::Server { ahead } else { -ahead };
        self.geometry.peer_clock = Some((away, offset + ahead));
        for entry in &mut self.entries {
            if entry.captured.from == away {
                entry.left -= ahead;
            } else {
                entry.came = entry.came.map(|at| at - ahead);
            }
        }
    }

    /// Whether no answer came clearly sooner than a link of this rate on the way out would let it.
    fn answers_allow(&self, far: Side, delays: &[Delay], rate: ByteTime) -> bool {
        let queued = self.link_times(far.other(), rate);
        let quickest = delays.iter().min_by_key(|delay| delay.time);
        quickest.is_some_and(|quickest| {
            delays.iter().all(|delay| {
                let more = queued[delay.index] - queued[quickest.index];
                (more * LEAST_GAP - MEASURED_ERROR..).contains(&(delay.time - quickest.time))
            })
        })
    }

    /// Leaves out answers that queued behind others on the way back.
    fn answer_delays(
        &self,
        far: Side,
        exchanges: &[Exchange],
        back: Option<ByteTime>,
    ) -> Vec<Delay> {
        let delay = |exchange: &Exchange| {
            let answer = &self.entries[exchange.answer];
            let own_time = back.unwrap_or_default().of(answer.captured.size) * BACK_TO_BACK;
            let ahead = self.entries[..exchange.answer]
                .iter()
                .rfind(|own| own.captured.from == far);
            let has_queued = ahead.is_some_and(|ahead| answer.left - ahead.left < own_time);
            let time = self.turnaround(exchange)?;
            let is_cut_out = exchange.basis == Link::Likely && time < self.gap[far] * 2;
            (answer.captured.from == far && !has_queued && !is_cut_out).then_some(Delay {
                index: exchange.asked,
                time,
                answer_bytes: answer.captured.size,
                has_flight: answer.has_data(),
            })
        };
        let mut delays: Vec<_> = exchanges.iter().filter_map(delay).collect();
        delays.sort_by_key(|delay| (delay.index, delay.time));
        delays.dedup_by_key(|delay| delay.index);
        // The last exchanges are of small datagrams, which show the path without the link.
        let excess = delays.len().saturating_sub(MOST_DELAYS);
        delays.drain(MOST_DELAYS.min(delays.len()) / 2..MOST_DELAYS.min(delays.len()) / 2 + excess);
        delays
    }

    /// Rule: a rate is the link's if it explains more delays than a fast link does, and at least half.
    /// A host's pause delays all alike, so they must be of four different lengths. Three are enough
    /// where they are measured, or are all that there are and fit one rate both ways. Two are enough for
    /// the rate that the other direction shows.
    ///
    /// The rates are that of the way back if it is known, that hint, and the fastest that can show.
    /// A guess at the way back must allow the `gaps` that were seen on it.
    fn fit(
        &self,
        sender: Side,
        delays: &[Delay],
        (back, hint, fastest): (Option<ByteTime>, Option<ByteTime>, ByteTime),
        gaps: &[Sample],
        error: Nanos,
    ) -> Option<Fit> {
        let known = back;
        let judge = |out: ByteTime, back: ByteTime| {
            let queued = self.link_times(sender, out);
            let on_link = |delay: &Delay| queued[delay.index] + back.of(delay.answer_bytes);
            let least = delays
                .iter()
                .map(|delay| delay.time - on_link(delay))
                .min()?;
            let is_explained = |delay: &&Delay| {
                delay.time - on_link(delay) - least <= error + on_link(delay) * RATE_ERROR
            };
            let mut times: Vec<_> = delays.iter().filter(is_explained).map(on_link).collect();
            let is_even = self.has_two_captures()
                || known == Some(out)
                || self.spaces_answers(delays, &queued, back);
            let explained = times.len() * usize::from(is_even);
            times.sort_unstable();
            times.dedup_by(|later, earlier| *later - *earlier <= error);
            Some(Fit {
                out,
                back,
                least,
                explained,
                levels: times.len(),
            })
        };
        let fast = judge(ByteTime::default(), back.unwrap_or_default())?;
        if fast.explained == delays.len() {
            return Some(fast);
        }
        let least_levels = if self.has_two_captures() { 3 } else { 4 };
        let quickest = delays.iter().min_by_key(|delay| delay.time)?;
        let (mut best, ahead) = (None::<Fit>, self.bytes_ahead(sender));
        let mut consider = |out: ByteTime, back: ByteTime, levels: usize| {
            let is_possible = out >= fastest && (known.is_some() || allows(gaps, back));
            let fit = is_possible.then(|| judge(out, back)).flatten();
            let needed = (fast.explained + 1).max(delays.len().div_ceil(2));
            let needed = needed.max(best.map_or(0, |best| best.explained + 1));
            best = fit
                .filter(|fit| {
                    fit.explained >= needed && fit.levels >= levels && fit.least.is_positive()
                })
                .or(best);
        };
        if let Some(hint) = hint {
            consider(hint, back.unwrap_or(hint), 2);
        }
        for delay in delays.iter().rev() {
            let more = |own: u32, least: u32| f64::from(own) - f64::from(least);
            let out = more(ahead[delay.index], ahead[quickest.index]);
            let answer = more(delay.answer_bytes, quickest.answer_bytes);
            let late = (delay.time - quickest.time).0 as f64;
            let way_back = back.unwrap_or_default();
            if out > 0.0 {
                consider(
                    ByteTime((late - way_back.0 * answer) / out),
                    way_back,
                    least_levels,
                );
            }
            if back.is_none() && out + answer > 0.0 {
                let both = ByteTime(late / (out + answer));
                consider(both, both, least_levels.min(delays.len().max(3)));
            }
        }
        best.or(Some(fast))
    }

    /// Rule: a link spaces the answers to a burst as it does the datagrams. A host that works through
    /// the burst spaces them too, but unevenly.
    fn spaces_answers(&self, delays: &[Delay], queued: &[Nanos], back: ByteTime) -> bool {
        let spacing = |pair: &[Delay]| {
            let expected = queued[pair[1].index] - queued[pair[0].index];
            let apart = self.entries[pair[1].index].left - self.entries[pair[0].index].left;
            let is_burst = apart < SCHEDULING && expected > MEASURED_ERROR;
            let out = |delay: &Delay| delay.time - back.of(delay.answer_bytes);
            let error = out(&pair[1]) - out(&pair[0]) - expected;
            // The host takes longer over a datagram that completes a flight.
            let work = ANSWERED_ERROR * i64::from(pair[1].has_flight);
            let error = (error - work).max(-error);
            is_burst.then_some(error.0 as f64 <= expected.0 as f64 * CONFIRMATION)
        };
        let agreeing = delays
            .windows(2)
            .filter_map(spacing)
            .map(|agrees| if agrees { 1 } else { -1 });
        agreeing.sum::<i32>() >= 0
    }

    /// For each of a side's entries, its time in a link of this rate, with that in the queue.
    pub(super) fn link_times(&self, side: Side, rate: ByteTime) -> Vec<Nanos> {
        let (mut times, mut free) = (vec![Nanos::ZERO; self.entries.len()], Nanos::MIN);
        let has_a_turn = |own: &Entry| {
            !own.seems_lost()
                || self.loses_beyond_link[side]
                || self.has_two_captures() && own.came.is_some()
        };
        let own = self.sent_by(side);
        let own = own.filter(|(_, own)| rate.is_slow() && has_a_turn(own));
        for (index, entry) in own {
            free = free.max(entry.left) + rate.of(entry.captured.size);
            times[index] = free - entry.left;
        }
        times
    }

    /// For each of a side's entries, the bytes of its burst up to it.
    fn bytes_ahead(&self, side: Side) -> Vec<u32> {
        let (mut bytes, mut before) = (vec![0; self.entries.len()], (Nanos::MIN / 2, 0_u32));
        for (index, entry) in self.sent_by(side) {
            let earlier = if entry.left - before.0 < SCHEDULING {
                before.1
            } else {
                0
            };
            bytes[index] = earlier.saturating_add(entry.captured.size);
            before = (entry.left, bytes[index]);
        }
        bytes
    }
}
