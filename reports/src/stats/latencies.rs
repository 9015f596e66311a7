//! The latencies of complete handshakes, with what they are made of.

use std::ops::Range;

use super::sample::Reservoir;
use super::{Distribution, Fine, Makeup};

/// The middle tenth of handshakes by latency.
pub(crate) const TYPICAL: Range<f64> = 0.45..0.55;
/// The slowest 5%.
pub(crate) const SLOWEST: Range<f64> = 0.95..1.0;

/// Enough for confidence intervals, which are then scaled to the full count.
const RESAMPLED: usize = 2_000;

#[derive(Default)]
pub(crate) struct Latencies {
    pub(crate) histogram: Fine<Makeup>,
    pub(crate) sample: Reservoir<Makeup, RESAMPLED>,
}

/// The figures that every view of a set of latencies shows.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub(crate) struct Outline {
    pub(crate) latency_us: Distribution,
    pub(crate) mean: Makeup,
    pub(crate) typical: Makeup,
    pub(crate) slowest: Makeup,
}

impl Latencies {
    pub(crate) fn add(&mut self, makeup: &Makeup) {
        self.histogram.add_with(makeup.latency_us, makeup);
        self.sample.offer(|| *makeup);
    }

    pub(crate) fn outline(&self) -> Option<Outline> {
        Some(Outline {
            latency_us: self.histogram.distribution()?,
            mean: self.histogram.band(0.0..1.0)?,
            typical: self.histogram.band(TYPICAL)?,
            slowest: self.histogram.band(SLOWEST)?,
        })
    }
}
