//! What the gaps between a far sender's datagrams show of a slow link.

use std::cmp::Reverse;

use super::log::{Entry, Log};
use crate::base::byte_time::ByteTime;
use crate::base::limits::NEARBY;
use crate::base::time::{Nanos, Ratio};
use crate::model::Side;
use crate::place::rate::Sample;

/// An application's own pace hides a link above 60 Mbit/s. A judgement.
pub(super) const FASTEST_BY_SPACING: ByteTime = ByteTime(200_000.0 / 1500.0);
/// How far a time that a capture measured may be from the link's. A judgement.
pub(super) const MEASURED_ERROR: Nanos = Nanos::micros(250);
/// A shorter gap may be any host's, and a link's gap may seem to be only this share of itself.
/// Judgements.
const TELLING_GAP: Nanos = Nanos::micros(400);
pub(super) const LEAST_GAP: Ratio = Ratio(3, 4);
/// So many ACKs in a row may show a link. A judgement.
const ACKS_IN_A_RUN: usize = 5;
/// Among so many gaps, one may be an exception. A judgement.
const MANY_GAPS: usize = 5;
/// Gaps that a link made agree within this share. A judgement.
const TIGHT: f64 = 0.1;
/// Ethernet's, which matters for small datagrams.
const LINK_HEADER_BYTES: u32 = 14;

/// Whether no gap is clearly shorter than a link of this rate would have made it.
pub(super) fn allows(gaps: &[Sample], rate: ByteTime) -> bool {
    let mut gaps = gaps.iter();
    gaps.all(|gap| gap.time + MEASURED_ERROR * LEAST_GAP >= rate.of(gap.bytes) * LEAST_GAP)
}

/// Rule: a link is slow if no two datagrams came closer than its rate allows, and two pairs came just
/// that close. A host's or a pacer's gaps do not go by the size of small and large datagrams alike.
/// A gap as long as the round trip may be a wait for an answer.
///
/// Returns the rate, and whether a second pair confirms it.
pub(super) fn tightest(gaps: &[Sample], rtt: Nanos) -> Option<(ByteTime, bool)> {
    let lengths = TELLING_GAP..rtt * LEAST_GAP;
    let telling = || gaps.iter().filter(|gap| lengths.contains(&gap.time));
    let on_wire = |gap: &Sample| gap.time.0 as f64 / f64::from(gap.bytes + LINK_HEADER_BYTES);
    let least = telling().map(on_wire).min_by(f64::total_cmp)?;
    let tight = || telling().filter(|gap| on_wire(gap) <= least * (1.0 + TIGHT));
    let largest = tight().min_by_key(|gap| (Reverse(gap.bytes), gap.time))?;
    let rate = ByteTime(on_wire(largest) * (1.0 + f64::from(LINK_HEADER_BYTES) / 1200.0));
    let has_two_sizes = tight().any(|gap| gap.bytes * 2 <= largest.bytes);
    (rate >= FASTEST_BY_SPACING && allows(gaps, rate)).then_some((rate, has_two_sizes))
}

impl Log {
    /// The gaps between a far sender's datagrams that it had ready together.
    pub(super) fn spacing(&self, side: Side) -> Vec<Sample> {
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
        let mut rates: Vec<_> = samples.iter().map(|sample| sample.byte_time().0).collect();
        rates.sort_unstable_by(f64::total_cmp);
        // A datagram that was delayed beyond the link shortens one gap.
        let fastest = rates.get(usize::from(rates.len() >= MANY_GAPS));
        let fastest = fastest.copied().unwrap_or(f64::MAX);
        // A much longer gap is a wait for an ACK.
        samples
            .retain(|sample| sample.time < self.rtt() / 2 || sample.byte_time().0 < fastest * 2.0);
        samples
    }

    /// Rule: a run of evenly spaced ACKs shows either a link that spaced the datagrams which they answer,
    /// or a host that took so long over each.
    pub(super) fn rate_of_acks(&self, side: Side) -> Option<ByteTime> {
        let acks = self.sent_by(side).map(|(_, own)| own);
        let times = acks.filter(|own| !own.has_data()).map(|own| own.left);
        let times: Vec<_> = times.take(NEARBY).collect();
        let gaps = TELLING_GAP / 3..TELLING_GAP * 3;
        let mut runs = times.chunk_by(|&first, &next| gaps.contains(&(next - first)));
        let run = runs.rfind(|run| run.len() >= ACKS_IN_A_RUN)?;
        let gap = (run[run.len() - 1] - run[0]) / (run.len() as i64 - 1);
        let full = self
            .sent_by(side.other())
            .map(|(_, own)| own.captured.size)
            .max()?;
        (gap >= TELLING_GAP * LEAST_GAP).then(|| ByteTime(gap.0 as f64 / f64::from(full)))
    }

    /// The gaps between all of a far sender's datagrams. None can be shorter than the link's time.
    pub(super) fn gaps(&self, side: Side) -> Vec<Sample> {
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
}
