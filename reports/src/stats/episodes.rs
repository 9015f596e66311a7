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
/// In standard errors, for the one test of whether an episode has ended.
const LEAST_RECOVERY_SCORE: f64 = 3.0;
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
        Some(best?.unless_ongoing(course, total))
    }

    /// Extends the episode to the end of the course, unless the later handshakes show a recovery.
    fn unless_ongoing(mut self, course: &[Counts], total: &Counts) -> Self {
        let later = sum(&course[self.bins.end..]);
        let ([n, inside, _], [m, after, _]) = (
            self.symptom.moments(&self.inside),
            self.symptom.moments(&later),
        );
        let variance = self
            .symptom
            .variance(&self.inside)
            .max(self.symptom.variance(total));
        let has_recovered = inside / n - after / m >= LEAST_RECOVERY_SCORE * (variance / m).sqrt();
        let outside = self.outside.without(&later);
        // Where every later handshake failed, none shows a latency, and so nothing is known.
        if m > 0.0 && !has_recovered && self.symptom.moments(&outside)[0] >= LEAST_HANDSHAKES {
            self.inside.blend(&later, 1.0);
            (self.outside, self.bins.end, self.lasts) = (outside, course.len(), true);
        }
        self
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

    fn variance(self, counts: &Counts) -> f64 {
        let [count, sum, squares] = self.moments(counts);
        (squares / count - (sum / count).powi(2)).max(0.0)
    }

    /// How much higher the mean is inside. None if either side has too few handshakes.
    fn rise(self, inside: &Counts, outside: &Counts) -> Option<f64> {
        let ([n, sum, _], [m, other_sum, _]) = (self.moments(inside), self.moments(outside));
        (n.min(m) >= LEAST_HANDSHAKES).then(|| sum / n - other_sum / m)
    }

    /// The rise in standard errors. None if it is too small to matter.
    fn score(self, inside: &Counts, outside: &Counts, total: &Counts) -> Option<f64> {
        let least = match self {
            Self::Failures => LEAST_RISE_IN_FAILED_SHARE,
            Self::Slowness => LEAST_SLOWDOWN.ln(),
        };
        let rise = self.rise(inside, outside).filter(|&rise| rise >= least)?;
        // A few timeouts that chance has put side by side show in the variance inside.
        let variance = match self {
            Self::Failures => self.variance(total),
            Self::Slowness => self.variance(total).max(self.variance(inside)),
        };
        let ([n, ..], [m, ..]) = (self.moments(inside), self.moments(outside));
        Some(rise / (variance * (1.0 / n + 1.0 / m)).sqrt())
    }
}

fn sum(course: &[Counts]) -> Counts {
    let mut sum = Counts::default();
    course.iter().for_each(|bin| sum.blend(bin, 1.0));
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_episode_has_ended_only_if_the_later_handshakes_show_that() {
        let bin = |failed: u8| Counts {
            handshakes: 20.0,
            failed: failed.into(),
            ..Counts::default()
        };
        let ending = |tail: &[u8]| {
            let failures = [&[0; 30], &[5; 20][..], tail].concat();
            let episode =
                Episode::find(&Vec::from_iter(failures.into_iter().map(bin)), 500).unwrap();
            (episode.bins, episode.lasts)
        };
        assert_eq!(ending(&[1]), (30..51, true));
        assert_eq!(ending(&[0; 5]), (30..50, false));
    }
}
