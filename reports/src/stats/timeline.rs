//! Latency against the time of day, in bins that widen as the capture grows.

use std::collections::BTreeMap;

use tlsprof_dissect::Timestamp;

use super::Coarse;

const MOST_BINS: usize = 100;
/// Bins for counting are fewer, so that a burst stands out.
const MOST_COUNTS: i64 = 50;
const NANOS_IN_MILLI: i64 = 1_000_000;

#[derive(Default)]
pub(crate) struct Timeline {
    /// A bin is 2^`shift` milliseconds wide.
    shift: u32,
    bins: BTreeMap<i64, Coarse>,
}

impl Timeline {
    pub(super) fn add(&mut self, at: Timestamp, latency_us: f64) {
        self.bins
            .entry(at.nanos().div_euclid(NANOS_IN_MILLI) >> self.shift)
            .or_default()
            .add(latency_us);
        while self.bins.len() > MOST_BINS {
            self.shift += 1;
            for (key, bin) in std::mem::take(&mut self.bins) {
                self.bins.entry(key >> 1).or_default().merge(&bin);
            }
        }
    }

    pub(crate) fn bin_seconds(&self) -> f64 {
        seconds(self.shift)
    }

    /// The width of a bin in seconds, and the count in each, over all the time that this timeline
    /// and `other` span.
    pub(crate) fn counts_beside(&self, other: &Self) -> Option<(f64, Vec<u64>)> {
        let starts = || self.start_millis().chain(other.start_millis());
        let (first, last) = (starts().min()?, starts().max()?);
        let shift =
            (self.shift..).find(|shift| (last >> shift) - (first >> shift) < MOST_COUNTS)?;
        let place = |millis: i64| ((millis >> shift) - (first >> shift)) as usize;
        let mut counts = vec![0; place(last) + 1];
        for (key, bin) in &self.bins {
            counts[place(key << self.shift)] += bin.count();
        }
        Some((seconds(shift), counts))
    }

    fn start_millis(&self) -> impl Iterator<Item = i64> {
        self.bins.keys().map(|key| key << self.shift)
    }

    /// The bins that hold anything, each with its seconds after the first.
    pub(crate) fn bins(&self) -> impl Iterator<Item = (f64, &Coarse)> {
        let first = self.bins.keys().next().copied().unwrap_or(0);
        self.bins
            .iter()
            .map(move |(key, bin)| ((key - first) as f64 * self.bin_seconds(), bin))
    }
}

fn seconds(shift: u32) -> f64 {
    (1u64 << shift) as f64 / 1e3
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at_micros(times: &[i64]) -> Timeline {
        let mut timeline = Timeline::default();
        for us in times {
            timeline.add(Timestamp::from_nanos(us * 1_000), 1.0);
        }
        timeline
    }

    #[test]
    fn a_burst_is_one_count_at_its_place_among_the_others() {
        let burst = at_micros(&[64_100, 64_200, 64_900]);
        assert_eq!(burst.counts_beside(&at_micros(&[])), Some((0.001, vec![3])));
        let (width, counts) = burst.counts_beside(&at_micros(&[0, 159_000])).unwrap();
        assert_eq!((width, counts.len(), counts[16]), (0.004, 40, 3));
        assert_eq!(counts.iter().sum::<u64>(), 3);
    }
}
