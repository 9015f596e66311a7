//! Latency against the time of day, in bins that widen as the capture grows.

use std::collections::BTreeMap;

use tlsprof_dissect::Timestamp;

use super::Coarse;

const MOST_BINS: usize = 100;

#[derive(Debug, Default)]
pub(crate) struct Timeline {
    /// A bin is 2^`shift` nanoseconds wide.
    shift: u32,
    bins: BTreeMap<i64, Coarse>,
}

impl Timeline {
    pub(super) fn add(&mut self, at: Timestamp, latency_us: f64) {
        self.bins
            .entry(at.nanos() >> self.shift)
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
        (1u64 << self.shift) as f64 / 1e9
    }

    /// The bins that hold anything, each with its seconds after the first.
    pub(crate) fn bins(&self) -> impl Iterator<Item = (f64, &Coarse)> {
        let first = self.bins.keys().next().copied().unwrap_or(0);
        self.bins
            .iter()
            .map(move |(key, bin)| ((key - first) as f64 * self.bin_seconds(), bin))
    }
}
