//! Confidence intervals by resampling.
//!
//! Each side keeps a sample of m of its n handshakes. Resampling shows how much a figure from m
//! handshakes scatters; scaled by √(m/n), that is the scatter of the figure from all n.

use crate::stats::{
    Blend, Latencies, Makeup, Outline, SLOWEST, TYPICAL, band_ranks, nearest_rank, overlap,
};

const RESAMPLES: usize = 400;

/// The figures that are compared, for one side or one resample of it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Figures {
    /// In the order of [`PERCENTILES`].
    pub(super) percentiles: [f64; 3],
    /// In the order of [`BANDS`].
    pub(super) bands: [Makeup; 3],
}

/// p50, p95 and p99.
const PERCENTILES: [f64; 3] = [0.50, 0.95, 0.99];
/// All handshakes, the typical and the slowest.
const BANDS: [std::ops::Range<f64>; 3] = [0.0..1.0, TYPICAL, SLOWEST];

/// How far one side's figures could be from the truth.
pub(super) struct Scatter {
    count: u64,
    sample: Figures,
    resamples: Vec<Figures>,
    scale: f64,
}

impl Figures {
    pub(super) fn of(outline: &Outline) -> Self {
        let latency = outline.latency_us;
        Self {
            percentiles: [latency.p50, latency.p95, latency.p99],
            bands: [outline.mean, outline.typical, outline.slowest],
        }
    }

    /// `sorted` is by latency, and `times` says how often each was drawn.
    fn of_draw(sorted: &[Makeup], times: &[u64]) -> Self {
        let count = sorted.len() as u64;
        let ranks = PERCENTILES.map(|share| nearest_rank(share, count));
        let bands = BANDS.map(|shares| band_ranks(shares, count));
        let (mut figures, mut seen) = (Self::default(), 0);
        for (handshake, &times) in sorted.iter().zip(times).filter(|(_, times)| **times > 0) {
            for (value, rank) in figures.percentiles.iter_mut().zip(ranks) {
                if rank > seen {
                    *value = handshake.latency_us;
                }
            }
            for (band, ranks) in figures.bands.iter_mut().zip(&bands) {
                let taken = overlap(ranks, seen..seen + times);
                if taken > 0 {
                    band.blend(handshake, taken as f64 / (ranks.end - ranks.start) as f64);
                }
            }
            seen += times;
        }
        figures
    }
}

impl Scatter {
    pub(super) fn new(latencies: &Latencies, seed: u64) -> Self {
        let mut sorted = latencies.sample.items.clone();
        sorted.sort_by(|a, b| a.latency_us.total_cmp(&b.latency_us));
        let mut random = fastrand::Rng::with_seed(seed);
        let resamples = (0..RESAMPLES).map(|_| {
            let mut times = vec![0; sorted.len()];
            (0..sorted.len()).for_each(|_| times[random.u32(..sorted.len() as u32) as usize] += 1);
            Figures::of_draw(&sorted, &times)
        });
        let count = latencies.histogram.count();
        Self {
            count,
            sample: Figures::of_draw(&sorted, &vec![1; sorted.len()]),
            resamples: resamples.collect(),
            scale: (sorted.len() as f64 / count as f64).sqrt(),
        }
    }

    /// The 95% interval of `change`, the difference of one figure from `self` to `after`.
    /// `None` if either side has fewer than `least` handshakes.
    pub(super) fn interval(
        &self,
        after: &Self,
        change: f64,
        least: u64,
        figure: &dyn Fn(&Figures) -> f64,
    ) -> Option<[f64; 2]> {
        if self.count.min(after.count) < least {
            return None;
        }
        let error = |side: &Self, resample| (figure(resample) - figure(&side.sample)) * side.scale;
        let pairs = self.resamples.iter().zip(&after.resamples);
        let mut changes: Vec<_> = pairs
            .map(|(b, a)| change + error(after, a) - error(self, b))
            .collect();
        changes.sort_by(f64::total_cmp);
        let outside = RESAMPLES / 40;
        Some([changes[outside - 1], changes[RESAMPLES - outside]])
    }
}
