//! Long waits, which a time axis cuts short so that all else stays readable.

use std::ops::Range;

/// Gaps are cut when together, and each alone, they are this long against all that is not.
/// Judgements.
const TOGETHER: f64 = 4.0;
const EACH: f64 = 0.4;
const SHORTEST_GAP_MS: f64 = 10.0;
const MOST_GAPS: usize = 10;
/// What is left of a gap, as a share of all that is not cut.
const KEPT_SHARE: f64 = 0.15;

/// In milliseconds.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Breaks {
    /// In order.
    pub(super) gaps: Vec<Range<f64>>,
    /// The length that each is drawn with.
    kept: f64,
}

impl Breaks {
    /// `busy` are the moments and stretches in which something is drawn.
    pub(super) fn between(mut busy: Vec<Range<f64>>) -> Self {
        busy.sort_by(|a, b| a.start.total_cmp(&b.start));
        let start = busy.first().map_or(0.0, |first| first.start);
        let (mut gaps, mut end) = (Vec::new(), start);
        for stretch in busy {
            gaps.extend((stretch.start - end >= SHORTEST_GAP_MS).then_some(end..stretch.start));
            end = end.max(stretch.end);
        }
        let length = |gap: &Range<f64>| gap.end - gap.start;
        gaps.sort_by(|a, b| length(b).total_cmp(&length(a)));
        gaps.truncate(MOST_GAPS);
        while let Some(shortest) = gaps.last() {
            let together: f64 = gaps.iter().map(length).sum();
            let rest = end - start - together;
            // Between lone packets there is nothing to make room for.
            if rest > 1e-3 && together >= TOGETHER * rest && length(shortest) >= EACH * rest {
                gaps.sort_by(|a, b| a.start.total_cmp(&b.start));
                return Self {
                    gaps,
                    kept: rest * KEPT_SHARE,
                };
            }
            gaps.pop();
        }
        Self::default()
    }

    /// Where a time lies once the gaps are cut.
    pub(super) fn squeezed(&self, at: f64) -> f64 {
        let cut = |gap: &Range<f64>| {
            let length = gap.end - gap.start;
            (at - gap.start).clamp(0.0, length) / length * (length - self.kept)
        };
        at - self.gaps.iter().map(cut).sum::<f64>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_waits_that_dwarf_the_rest_are_cut() {
        let gaps = |busy: &[Range<f64>]| Breaks::between(busy.to_vec()).gaps;
        let backoff = [0.0..20.0, 1000.0..1020.0, 3000.0..3060.0, 3080.0..3100.0];
        assert_eq!(gaps(&backoff), [20.0..1000.0, 1020.0..3000.0]);
        assert_eq!(Breaks::between(backoff.to_vec()).squeezed(3100.0), 182.0);
        assert_eq!(gaps(&[0.0..80.0, 200.0..280.0]), []);
        assert_eq!(gaps(&[0.0..0.0, 1000.0..1000.0]), []);
    }
}
