//! Rule: a link is slow if it spaces packets out by their size, at one rate.

use crate::base::byte_time::ByteTime;
use crate::base::thresholds::SCHEDULING;
use crate::base::time::{Nanos, Ratio};

/// A packet that follows another within this share of its own time on the link queued behind it.
/// The margin is for the error of the rate. A judgement.
pub(crate) const BACK_TO_BACK: Ratio = Ratio(5, 4);

/// A full packet in 50 µs, or 240 Mbit/s. A faster link cannot be told from the hosts' own
/// spacing of packets. A judgement.
pub(super) const FASTEST: ByteTime = ByteTime(50_000.0 / 1500.0);

/// The smallest packets, whose own time on the link the least delay already includes.
pub(super) const PURE_ACK_BYTES: u32 = 52;

/// Samples agree within this share of their median, and a lone one confirms the other direction's
/// rate within the second. Both are judgements.
const AGREEMENT: f64 = 0.2;

pub(super) const CONFIRMATION: f64 = 0.35;

/// The share of samples that must agree, and how many convince however short they are. Judgements.
const MAJORITY: f64 = 0.6;

const ENOUGH_SAMPLES: usize = 5;

/// The time that the link took over some bytes.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub(super) time: Nanos,
    pub(super) bytes: u32,
    /// How far off `time` may be.
    pub(super) error: Nanos,
}

/// The median rate, if most samples agree on it and together they are more than noise.
pub(super) fn consensus(samples: &[Sample], rtt: Nanos) -> Option<ByteTime> {
    if samples.len() < 2 {
        return None;
    }
    let least_error = samples.iter().map(|sample| sample.error).min()?;
    let exact = samples.iter().filter(|sample| sample.error == least_error);
    let mut rates: Vec<_> = exact.map(|sample| sample.byte_time().0).collect();
    let middle = (rates.len() - 1) / 2;
    let median = ByteTime(*rates.select_nth_unstable_by(middle, f64::total_cmp).1);
    let agreeing = || {
        samples
            .iter()
            .filter(|sample| sample.agrees(median, AGREEMENT))
    };
    let count = agreeing().count();
    let time: Nanos = agreeing().map(|sample| sample.time).sum();
    let bytes: u64 = agreeing().map(|sample| u64::from(sample.bytes)).sum();
    // Only a shaper's burst allowance lets a SYN through faster than the rate.
    let is_possible = median.of(PURE_ACK_BYTES) <= rtt;
    let convinces = count as f64 >= samples.len() as f64 * MAJORITY
        && (count >= ENOUGH_SAMPLES || count >= 2 && time >= SCHEDULING && is_possible);
    (convinces && median >= FASTEST).then(|| ByteTime(time.0 as f64 / bytes as f64))
}

impl Sample {
    pub(super) fn byte_time(self) -> ByteTime {
        ByteTime(self.time.0 as f64 / f64::from(self.bytes))
    }

    pub(super) fn agrees(self, with: ByteTime, within: f64) -> bool {
        let error = self.error.0 as f64 / f64::from(self.bytes);
        (self.byte_time().0 - with.0).abs() <= (with.0 * within).max(error)
    }

    pub(super) fn sum(samples: &[Self]) -> Self {
        Self {
            time: samples.iter().map(|sample| sample.time).sum(),
            bytes: samples
                .iter()
                .fold(0, |sum, sample| sum.saturating_add(sample.bytes)),
            error: samples.iter().map(|sample| sample.error).sum(),
        }
    }
}
