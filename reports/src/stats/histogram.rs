//! Distributions in constant memory.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;

/// Percentiles within 0.1%.
pub(crate) type Fine<T = ()> = Histogram<T, 10>;
/// Percentiles within 0.8%, for histograms of which there are many.
pub(crate) type Coarse = Histogram<(), 7>;

/// Counts of values in buckets that are at most 2^-BITS of their value wide.
///
/// A bucket stands for the mean of its values, so a value that is alone in its bucket comes back
/// exactly. Each bucket also sums a `T`, which tells what its values were made of.
#[derive(Clone, Debug, Default)]
pub(crate) struct Histogram<T, const BITS: u32> {
    buckets: BTreeMap<u32, Bucket<T>>,
    count: u64,
    min: f64,
    max: f64,
}

#[derive(Clone, Debug, Default)]
struct Bucket<T> {
    count: u64,
    sum: f64,
    parts: T,
}

/// Numbers that can be summed with weights.
pub(crate) trait Blend: Default {
    fn blend(&mut self, other: &Self, weight: f64);
}

impl Blend for () {
    fn blend(&mut self, _: &Self, _: f64) {}
}

/// The usual figures of a distribution. Percentiles are by nearest rank.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Distribution {
    pub(crate) count: u64,
    pub(crate) min: f64,
    pub(crate) mean: f64,
    pub(crate) p50: f64,
    pub(crate) p75: f64,
    pub(crate) p90: f64,
    pub(crate) p95: f64,
    pub(crate) p99: f64,
    pub(crate) max: f64,
}

impl<T: Blend, const BITS: u32> Histogram<T, BITS> {
    pub(crate) fn add_with(&mut self, value: f64, parts: &T) {
        let value = value.max(0.0);
        // The exponent and leading mantissa bits of a positive float sort as the float does.
        let key = (value.abs().to_bits() >> (f64::MANTISSA_DIGITS - 1 - BITS)) as u32;
        self.buckets.entry(key).or_default().absorb(1, value, parts);
        self.widen(1, value, value);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for (&key, bucket) in &other.buckets {
            let own = self.buckets.entry(key).or_default();
            own.absorb(bucket.count, bucket.sum, &bucket.parts);
        }
        if other.count > 0 {
            self.widen(other.count, other.min, other.max);
        }
    }

    fn widen(&mut self, count: u64, min: f64, max: f64) {
        if self.count == 0 || min < self.min {
            self.min = min;
        }
        self.max = self.max.max(max);
        self.count += count;
    }

    pub(crate) fn count(&self) -> u64 {
        self.count
    }

    pub(crate) fn sum(&self) -> f64 {
        self.buckets.values().map(|bucket| bucket.sum).sum()
    }

    pub(crate) fn quantile(&self, share: f64) -> Option<f64> {
        let rank = nearest_rank(share, self.count);
        if rank == self.count {
            return Some(self.max);
        }
        let mut seen = 0;
        let bucket = self.buckets.values().find(|bucket| {
            seen += bucket.count;
            seen >= rank
        })?;
        Some((bucket.sum / bucket.count as f64).clamp(self.min, self.max))
    }

    pub(crate) fn distribution(&self) -> Option<Distribution> {
        Some(Distribution {
            count: self.count,
            min: self.min,
            mean: self.sum() / self.count as f64,
            p50: self.quantile(0.50)?,
            p75: self.quantile(0.75)?,
            p90: self.quantile(0.90)?,
            p95: self.quantile(0.95)?,
            p99: self.quantile(0.99)?,
            max: self.max,
        })
    }

    /// The mean parts of the values between two quantiles.
    pub(crate) fn band(&self, shares: Range<f64>) -> Option<T> {
        let ranks = band_ranks(shares, self.count);
        let mut mean = T::default();
        let mut seen = 0;
        for bucket in self.buckets.values() {
            let taken = overlap(&ranks, seen..seen + bucket.count);
            let weight = taken as f64 / bucket.count as f64 / (ranks.end - ranks.start) as f64;
            mean.blend(&bucket.parts, weight);
            seen += bucket.count;
        }
        (self.count > 0).then_some(mean)
    }

    /// The corners of the cumulative distribution: a value, and the share at or below it.
    pub(crate) fn cumulative(&self) -> Vec<(f64, f64)> {
        const FINEST_STEP: f64 = 0.002;
        let mut corners = Vec::new();
        let (mut seen, mut drawn) = (0, f64::MIN);
        for bucket in self.buckets.values() {
            seen += bucket.count;
            let share = seen as f64 / self.count as f64;
            if share - drawn >= FINEST_STEP || seen == self.count {
                corners.push((bucket.sum / bucket.count as f64, share));
                drawn = share;
            }
        }
        corners
    }
}

impl<const BITS: u32> Histogram<(), BITS> {
    /// Counts a value, if there is one.
    pub(crate) fn add(&mut self, value: impl Into<Option<f64>>) {
        if let Some(value) = value.into() {
            self.add_with(value, &());
        }
    }
}

impl<T: Blend> Bucket<T> {
    fn absorb(&mut self, count: u64, sum: f64, parts: &T) {
        self.count += count;
        self.sum += sum;
        self.parts.blend(parts, 1.0);
    }
}

/// Keeps `0.55 * 20` from rounding up to 12.
const ROUNDING: f64 = 1e-9;

/// The rank, from 1, of a quantile among `count` values.
pub(crate) fn nearest_rank(share: f64, count: u64) -> u64 {
    ((share * count as f64 - ROUNDING).ceil() as u64).max(1)
}

/// The ranks, from 0, between two quantiles. There is always at least one.
pub(crate) fn band_ranks(shares: Range<f64>, count: u64) -> Range<u64> {
    let end = nearest_rank(shares.end, count);
    ((shares.start * count as f64 + ROUNDING) as u64).min(end - 1)..end
}

pub(crate) fn overlap(a: &Range<u64>, b: Range<u64>) -> u64 {
    a.end.min(b.end).saturating_sub(a.start.max(b.start))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spread_values(count: usize) -> Vec<f64> {
        let mut random = fastrand::Rng::with_seed(count as u64);
        (0..count)
            .map(|_| 10f64.powf(2.0 + 4.0 * random.f64()))
            .collect()
    }

    #[test]
    fn percentiles_stay_within_the_stated_error_of_a_sorted_list() {
        for count in [1, 2, 7, 100, 30_000] {
            let mut values = spread_values(count);
            let (mut fine, mut coarse) = (Fine::default(), Coarse::default());
            for &value in &values {
                fine.add(value);
                coarse.add(value);
            }
            values.sort_by(f64::total_cmp);
            for percent in 1..=100 {
                let exact = values[(percent * count).div_ceil(100) - 1];
                let share = percent as f64 / 100.0;
                assert!((fine.quantile(share).unwrap() / exact - 1.0).abs() < 0.001);
                assert!((coarse.quantile(share).unwrap() / exact - 1.0).abs() < 0.008);
            }
        }
    }

    #[test]
    fn merging_equals_adding_to_one() {
        let [mut whole, mut even, mut odd] = [(); 3].map(|()| Coarse::default());
        for (index, value) in spread_values(500).into_iter().map(f64::round).enumerate() {
            whole.add(value);
            [&mut even, &mut odd][index % 2].add(value);
        }
        even.merge(&odd);
        assert_eq!(even.distribution(), whole.distribution());
    }

    #[test]
    fn nothing_measured_has_no_figures() {
        assert_eq!(Coarse::default().distribution(), None);
        assert_eq!(Coarse::default().band(0.0..1.0), None);
    }

    #[test]
    fn bands_hold_at_least_one_value() {
        assert_eq!(band_ranks(0.95..1.0, 200), 190..200);
        assert_eq!(band_ranks(0.45..0.55, 20), 9..11);
        assert_eq!(band_ranks(0.95..1.0, 3), 2..3);
        assert_eq!(band_ranks(0.45..0.55, 1), 0..1);
    }
}
