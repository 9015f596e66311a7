//! The stretch of time in which one place failed more, or was slower, than at other times.

use std::ops::Range;

use super::chance::{SIGNIFICANCE, ln_fisher_tail};
use super::{Blend, Counts};

// All of these are judgements.
/// Inside the stretch, and outside it.
const LEAST_HANDSHAKES: f64 = 10.0;
const LEAST_RISE_IN_FAILED_SHARE: f64 = 0.1;
const LEAST_SLOWDOWN: f64 = 1.5;
/// In standard errors. It is high because every stretch of every place is tried.
const LEAST_SCORE: f64 = 7.0;
/// A place is to blame if the other handshakes worsened by at most this share of what it did.
const MOST_SHARED: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Symptom {
    Slowness,
    Failures,
}

#[derive(Clone, Debug)]
pub(crate) struct Episode {
    pub(crate) symptom: Symptom,
    pub(crate) bins: Range<usize>,
    /// The place has no handshake after these bins.
    pub(crate) lasts: bool,
    pub(crate) inside: Counts,
    pub(crate) outside: Counts,
    pub(crate) score: f64,
}

impl Episode {
    /// Failures go before slowness. `places` is how many are searched, which raises the odds of chance.
    pub(crate) fn find(course: &[Counts], places: usize) -> Option<Self> {
        let total = sum(course);
        let stretches = (course.len() * course.len() * places) as f64 / 2.0;
        let is_beyond_chance = |episode: &Self| {
            let split = |c: &Counts| [c.failed as u64, (c.handshakes - c.failed) as u64];
            ln_fisher_tail(split(&episode.inside), split(&total)) <= (SIGNIFICANCE / stretches).ln()
        };
        (Self::best(course, &total, Symptom::Failures).filter(is_beyond_chance)).or_else(|| {
            Self::best(course, &total, Symptom::Slowness).filter(|e| e.score >= LEAST_SCORE)
        })
    }

    fn best(course: &[Counts], total: &Counts, symptom: Symptom) -> Option<Self> {
        if total.handshakes < 2.0 * LEAST_HANDSHAKES
            || (symptom == Symptom::Failures && total.failed == 0.0)
        {
            return None;
        }
        let filled = Vec::from_iter((0..course.len()).filter(|&bin| course[bin].handshakes > 0.0));
        let mut best = None::<Self>;
        for (index, &first) in filled.iter().enumerate() {
            let mut inside = Counts::default();
            for &last in &filled[index..] {
                inside.blend(&course[last], 1.0);
                let outside = total.without(&inside);
                if let Some(score) = symptom.score(&inside, &outside, total)
                    && best.as_ref().is_none_or(|best| score > best.score)
                {
                    let (bins, lasts) = (first..last + 1, Some(&last) == filled.last());
                    best = Some(Self {
                        symptom,
                        bins,
                        lasts,
                        inside,
                        outside,
                        score,
                    });
                }
            }
        }
        best
    }

    /// Whether the other handshakes, of the course of `all`, were seen to be spared at that time.
    pub(crate) fn is_local(&self, all: &[Counts]) -> bool {
        let inside = sum(&all[self.bins.clone()]);
        let outside = sum(all).without(&inside).without(&self.outside);
        let others = self.symptom.rise(&inside.without(&self.inside), &outside);
        let own = self.symptom.rise(&self.inside, &self.outside);
        others
            .zip(own)
            .is_some_and(|(others, own)| others <= own * MOST_SHARED)
    }
}

impl Symptom {
    /// The number of handshakes that show it, and the sum of their values and of their squares.
    fn moments(self, counts: &Counts) -> [f64; 3] {
        match self {
            Self::Failures => [counts.handshakes, counts.failed, counts.failed],
            Self::Slowness => [
                counts.complete,
                counts.ln_latency,
                counts.ln_latency_squared,
            ],
        }
    }

    /// How much higher the mean is inside. None if either side has too few handshakes.
    fn rise(self, inside: &Counts, outside: &Counts) -> Option<f64> {
        let ([n, sum, _], [m, other_sum, _]) = (self.moments(inside), self.moments(outside));
        (n.min(m) >= LEAST_HANDSHAKES).then(|| sum / n - other_sum / m)
    }

    /// The rise in standard errors, by the variance of all. None if it is too small to matter.
    fn score(self, inside: &Counts, outside: &Counts, total: &Counts) -> Option<f64> {
        let least = match self {
            Self::Failures => LEAST_RISE_IN_FAILED_SHARE,
            Self::Slowness => LEAST_SLOWDOWN.ln(),
        };
        let rise = self.rise(inside, outside).filter(|&rise| rise >= least)?;
        let ([all, sum, squares], [n, ..]) = (self.moments(total), self.moments(inside));
        let variance = squares / all - (sum / all).powi(2);
        Some(rise / (variance * (1.0 / n + 1.0 / (all - n))).sqrt())
    }
}

fn sum(course: &[Counts]) -> Counts {
    let mut sum = Counts::default();
    course.iter().for_each(|bin| sum.blend(bin, 1.0));
    sum
}
