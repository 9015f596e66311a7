//! Latency and failures against the time of day, in bins whose width follows the capture's length.

use std::collections::BTreeMap;

use tlsprof_dissect::{Handshake, Timestamp};

use super::Coarse;

const MOST_BINS: i64 = 64;
const NANOS_IN_MILLI: i64 = 1_000_000;
/// From 1 ms through 1 s, 1 minute and 1 hour to a day, so that bins begin at round times. Beyond
/// these, the width doubles.
const WIDENINGS: [i64; 18] = [5, 2, 5, 2, 5, 2, 5, 2, 3, 2, 5, 2, 3, 2, 3, 2, 2, 2];

/// Bins over all the times that it was shown.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Scale {
    widenings: usize,
    /// Zero until a time has been shown.
    width_ms: i64,
    /// The first and the last bin, counted from 1970.
    first: i64,
    last: i64,
}

impl Scale {
    /// Makes room for a time. Returns its bin, and how many of the earlier bins now make one.
    pub(super) fn admit(&mut self, at: Timestamp) -> (i64, i64) {
        if self.width_ms == 0 {
            self.width_ms = 1;
            (self.first, self.last) = (self.key(at), self.key(at));
        }
        (self.first, self.last) = (self.first.min(self.key(at)), self.last.max(self.key(at)));
        let before = self.width_ms;
        while self.last - self.first >= MOST_BINS {
            let factor = WIDENINGS.get(self.widenings).copied().unwrap_or(2);
            (self.first, self.last) = (self.first.div_euclid(factor), self.last.div_euclid(factor));
            (self.width_ms, self.widenings) = (self.width_ms * factor, self.widenings + 1);
        }
        (self.key(at), self.width_ms / before)
    }

    fn key(&self, at: Timestamp) -> i64 {
        (at.nanos().div_euclid(NANOS_IN_MILLI)).div_euclid(self.width_ms.max(1))
    }

    pub(super) fn keys(&self) -> std::ops::RangeInclusive<i64> {
        self.first..=self.last
    }

    pub(crate) fn bins(&self) -> usize {
        (self.last - self.first + 1) as usize
    }

    /// The bin of a time, from 0.
    pub(crate) fn bin_of(&self, at: Timestamp) -> i64 {
        self.key(at) - self.first
    }

    /// When a bin begins, in milliseconds since 1970.
    pub(crate) fn start_ms(&self, bin: usize) -> i64 {
        (self.first + bin as i64) * self.width_ms
    }

    pub(crate) fn bin_seconds(&self) -> f64 {
        self.width_ms as f64 / 1e3
    }
}

/// Joins every `factor` bins into one.
pub(super) fn widen<T: Default>(bins: &mut BTreeMap<i64, T>, factor: i64, merge: fn(&mut T, &T)) {
    if factor > 1 {
        for (key, bin) in std::mem::take(bins) {
            merge(bins.entry(key.div_euclid(factor)).or_default(), &bin);
        }
    }
}

#[derive(Default)]
pub(crate) struct Timeline {
    pub(crate) scale: Scale,
    bins: BTreeMap<i64, Bin>,
}

#[derive(Default)]
struct Bin {
    latency: Coarse,
    failed_or_hung: u64,
}

impl Timeline {
    pub(super) fn add(&mut self, handshake: &Handshake) {
        let (key, factor) = self.scale.admit(handshake.start_time);
        widen(&mut self.bins, factor, |sum, part| {
            sum.latency.merge(&part.latency);
            sum.failed_or_hung += part.failed_or_hung;
        });
        let bin = self.bins.entry(key).or_default();
        bin.latency.add(handshake.latency_us);
        bin.failed_or_hung += u64::from(handshake.hung_us.is_some());
    }

    /// The bins that hold a complete handshake, each with its seconds after the first bin.
    pub(crate) fn latencies(&self) -> impl Iterator<Item = (f64, &Coarse)> {
        let filled = self.bins.iter().filter(|(_, bin)| bin.latency.count() > 0);
        filled.map(|(&key, bin)| (self.seconds(key), &bin.latency))
    }

    /// The same for the count of failures, in every bin.
    pub(crate) fn failures(&self) -> impl Iterator<Item = (f64, f64)> {
        let count = |key| self.bins.get(&key).map_or(0, |bin| bin.failed_or_hung);
        (self.scale.keys()).map(move |key| (self.seconds(key), count(key) as f64))
    }

    fn seconds(&self, key: i64) -> f64 {
        (key - self.scale.first) as f64 * self.scale.bin_seconds()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_width_is_round_and_follows_the_length_in_any_order() {
        for (length_ms, seconds) in [
            (0, 0.001),
            (159, 0.005),
            (20_000, 0.5),
            (3_600_000, 60.0),
            (86_400_000, 1_800.0),
            (60 * 86_400_000, 86_400.0),
        ] {
            for times in [[0, length_ms], [length_ms, 0]] {
                let mut scale = Scale::default();
                for ms in times {
                    scale.admit(Timestamp::from_nanos(ms * NANOS_IN_MILLI));
                }
                assert_eq!(scale.bin_seconds(), seconds, "{length_ms}");
            }
        }
    }
}
