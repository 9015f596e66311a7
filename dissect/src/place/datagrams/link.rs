//! The rate of a slow link, from the spacing of datagrams or from when their answers came.

use super::answers::{Exchange, Link};
use super::log::{Entry, Log};
use crate::base::byte_time::ByteTime;
use crate::base::limits::NEARBY;
use crate::base::thresholds::SCHEDULING;
use crate::base::time::{Nanos, Ratio};
use crate::model::{PerSide, Side};
use crate::place::BACK_TO_BACK;
use crate::place::rate::{CONFIRMATION, FASTEST, Sample, consensus};

/// An application may itself take up to 0.6 ms over a datagram, so its answers show only a link
/// below 20 Mbit/s, and its own datagrams only one below 60. Judgements.
const FASTEST_BY_ANSWERS: ByteTime = ByteTime(600_000.0 / 1500.0);
const FASTEST_BY_SPACING: ByteTime = ByteTime(200_000.0 / 1500.0);
/// How far a time that two captures measured, or that an answer shows, may be from the link's, and
/// by what share of that more. Judgements.
const MEASURED_ERROR: Nanos = Nanos::micros(250);
const ANSWERED_ERROR: Nanos = Nanos::micros(1500);
const RATE_ERROR: Ratio = Ratio(1, 20);
/// A shorter gap may be any host's, and a link's gap may seem to be only this share of itself.
/// Judgements.
const TELLING_GAP: Nanos = Nanos::micros(400);
const LEAST_GAP: Ratio = Ratio(3, 4);
/// So many ACKs in a row may show a link. A judgement.
const ACKS_IN_A_RUN: usize = 5;
/// Gaps that a link made agree within this share. A judgement.
const TIGHT: f64 = 0.1;
/// Ethernet's, which matters for small datagrams.
const LINK_HEADER_BYTES: u32 = 14;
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
    pub(super) suspected: PerSide<ByteTime>,
}

/// The time that a datagram took to a capture, or until its answer came.
#[derive(Clone, Copy)]
struct Delay {
    index: usize,
    time: Nanos,
    answer_bytes: u32,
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

/// Whether no gap is clearly shorter than a link of this rate would have made it.
fn allows(gaps: &[Sample], rate: ByteTime) -> bool {
    let mut gaps = gaps.iter();
    gaps.all(|gap| gap.time + MEASURED_ERROR / 2 >= rate.of(gap.bytes) * LEAST_GAP)
}

/// Rule: a link is slow if no two datagrams came closer than its rate allows, and two pairs came just
/// that close. A host's or a pacer's gaps do not go by the size of small and large datagrams alike.
/// A gap as long as the round trip may be a wait for an answer.
fn tightest(gaps: &[Sample], rtt: Nanos) -> Option<ByteTime> {
    let lengths = TELLING_GAP..rtt * LEAST_GAP;
    let telling = || gaps.iter().filter(|gap| lengths.contains(&gap.time));
    let on_wire = |gap: &Sample| gap.time.0 as f64 / f64::from(gap.bytes + LINK_HEADER_BYTES);
    let least = telling().map(on_wire).min_by(f64::total_cmp)?;
    let tight = || telling().filter(|gap| on_wire(gap) <= least * (1.0 + TIGHT));
    let largest = tight().max_by_key(|gap| gap.bytes)?;
    let rate = ByteTime(on_wire(largest) * (1.0 + f64::from(LINK_HEADER_BYTES) / 1200.0));
    let has_two_sizes = tight().any(|gap| gap.bytes * 2 <= largest.bytes);
    (has_two_sizes && rate >= FASTEST_BY_SPACING && allows(gaps, rate)).then_some(rate)
}

impl Links {
    pub(super) fn byte_time(&self, side: Side) -> ByteTime {
        ByteTime(self.before[side].0 + self.between[side].0 + self.beyond[side].0)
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
            links.suspected[far.other()] = self.rate_of_acks(far).unwrap_or_default();
            let spacing = self.spacing(far);
            // A pacer lets its first datagrams go at once, and a link does not.
            let inbound = consensus(&spacing, self.rtt()).filter(|&rate| {
                rate >= FASTEST_BY_SPACING
                    && spacing[..2]
                        .iter()
                        .any(|first| first.agrees(rate, CONFIRMATION))
            });
            let gaps = self.gaps(far);
            let inbound = inbound.or_else(|| tightest(&gaps, self.rtt()));
            let hint = inbound.or(spacing.first().map(|sample| sample.byte_time()));
            let delays = self.answer_delays(far, exchanges, inbound);
            let rates = (inbound, hint, FASTEST_BY_ANSWERS);
            let Some(fit) = self.fit(far.other(), &delays, rates, &gaps, ANSWERED_ERROR) else {
                links.before[far] = inbound.unwrap_or_default();
                continue;
            };
            (links.before[far], links.beyond[far.other()]) = (fit.back, fit.out);
            self.gap[far] = self.gap[far].min((fit.least / 2).or_zero());
        }
        links
    }

    fn measure_between(&mut self, links: &mut Links) {
        let delays = PerSide::from_fn(|side| {
            let own = self.sent_by(side).filter(|(_, own)| !own.marks.overtaken);
            let delay = |(index, own): (usize, &Entry)| {
                Some(Delay {
                    index,
                    time: own.came? - own.left,
                    answer_bytes: 0,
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

    /// The gaps between a far sender's datagrams that it had ready together.
    fn spacing(&self, side: Side) -> Vec<Sample> {
        let own = || self.sent_by(side).map(|(_, own)| own);
        let is_in_turn = |own: &Entry| own.has_data() && !own.marks.overtaken;
        let pairs = own().zip(own().skip(1));
        let together = pairs.filter(|(first, second)| {
            first.is_mid_message() && is_in_turn(first) && is_in_turn(second)
        });
        let sample = |(first, second): (&Entry, &Entry)| Sample {
            time: second.left - first.left,
            bytes: second.captured.size,
            error: Nanos::ZERO,
        };
        let mut samples: Vec<_> = together.map(sample).collect();
        let rates = samples.iter().map(|sample| sample.byte_time().0);
        let fastest = rates.fold(f64::MAX, f64::min);
        // A much longer gap is a wait for an ACK.
        samples
            .retain(|sample| sample.time < self.rtt() / 2 || sample.byte_time().0 < fastest * 2.0);
        samples
    }

    /// Rule: a run of evenly spaced ACKs shows either a link that spaced the datagrams which they answer,
    /// or a host that took so long over each.
    fn rate_of_acks(&self, side: Side) -> Option<ByteTime> {
        let acks = self.sent_by(side).map(|(_, own)| own);
        let times = acks.filter(|own| !own.has_data()).map(|own| own.left);
        let times: Vec<_> = times.take(NEARBY).collect();
        let gaps = TELLING_GAP / 3..TELLING_GAP * 3;
        let runs = times.chunk_by(|&first, &next| gaps.contains(&(next - first)));
        let run = runs.filter(|run| run.len() >= ACKS_IN_A_RUN).last()?;
        let gap = (run[run.len() - 1] - run[0]) / (run.len() as i64 - 1);
        let full = self
            .sent_by(side.other())
            .map(|(_, own)| own.captured.size)
            .max()?;
        (gap >= TELLING_GAP * LEAST_GAP).then(|| ByteTime(gap.0 as f64 / f64::from(full)))
    }

    /// The gaps between all of a far sender's datagrams. None can be shorter than the link's time.
    fn gaps(&self, side: Side) -> Vec<Sample> {
        let own = self.sent_by(side).map(|(_, own)| own);
        let own = own.filter(|own| !own.marks.overtaken);
        let pairs = own.clone().zip(own.skip(1));
        // Datagrams that offload merged share a frame, and its time.
        let apart = pairs.filter(|(first, second)| first.captured.frame != second.captured.frame);
        let sample = |(first, second): (&Entry, &Entry)| Sample {
            time: second.left - first.left,
            bytes: second.captured.size,
            error: Nanos::ZERO,
        };
        apart.map(sample).take(NEARBY).collect()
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
    /// A host's pause delays all alike, so they must be of four different lengths (three where measured), or of two for the
    /// rate that the other direction shows.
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
            let is_even = known == Some(out) || self.spaces_answers(delays, &queued, back);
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
                consider(both, both, least_levels);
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
            let error = (out(&pair[1]) - out(&pair[0]) - expected).abs();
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
        let own = self
            .sent_by(side)
            .filter(|(_, own)| rate.is_slow() && !own.seems_lost());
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
