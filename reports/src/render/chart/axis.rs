//! Axes with round ticks whose labels do not collide.

use std::ops::Range;

use itertools::{Itertools, chain};
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use super::breaks::Breaks;
use super::font::ASIDE;
use crate::render::text::{long_unit, when, whole};

/// Values that differ by this factor get a logarithmic axis.
const LOG_RATIO: f64 = 40.0;

/// What an axis measures.
#[derive(Clone, Debug, Default)]
pub(crate) struct Quantity {
    pub(crate) name: String,
    pub(crate) unit: &'static str,
}

impl Quantity {
    pub(crate) fn new(name: impl Into<String>, unit: &'static str) -> Self {
        let name = name.into();
        Self { name, unit }
    }

    /// Seconds up to `high` in a unit that people can read, and how many of ours that unit is.
    pub(super) fn readable(&self, high: f64) -> (Self, f64) {
        let long = long_unit(high).filter(|_| self.unit == "s");
        let (unit, size) = long.unwrap_or((self.unit, 1.0));
        (Self::new(&self.name, unit), size)
    }

    pub(super) fn title(&self) -> String {
        self.of(&self.name)
    }

    /// A name for a column of this quantity.
    pub(super) fn of(&self, name: &str) -> String {
        match self.unit {
            "" => name.to_owned(),
            unit => format!("{name} ({unit})"),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Axis {
    /// The range may run backwards, which puts the start of a vertical axis at the top.
    range: Range<f64>,
    pub(super) is_log: bool,
    pub(super) ticks: Vec<(f64, String)>,
    pub(super) breaks: Breaks,
}

impl Axis {
    fn new(range: Range<f64>, is_log: bool, ticks: Vec<(f64, String)>) -> Self {
        Self {
            range,
            is_log,
            ticks,
            breaks: Breaks::default(),
        }
    }

    /// From `low` to the first round number at or beyond `high`.
    pub(super) fn linear(low: f64, high: f64) -> Self {
        let span = if high - low > 1e-9 { high - low } else { 1.0 };
        let step = round_step(span);
        let first = (low / step + 1e-6).floor();
        let last = ((low + span) / step - 1e-6).ceil();
        let ticks = (first as i64..=last as i64).map(|index| tick(index as f64 * step, step));
        Self::new(first * step..last * step, false, ticks.collect())
    }

    /// Linear, but for its breaks. Each stretch between two has a tick.
    pub(super) fn broken(low: f64, high: f64, breaks: Breaks) -> Self {
        if breaks.gaps.is_empty() {
            return Self::linear(low, high);
        }
        let step = round_step(breaks.squeezed(high) - low);
        let starts = chain([low], breaks.gaps.iter().map(|gap| gap.end));
        let ends = breaks.gaps.iter().map(|gap| gap.start).chain([high]);
        let mut ticks = Vec::new();
        for (start, end) in starts.zip(ends) {
            let round = (start / step).ceil() as i64..=(end / step).floor() as i64;
            ticks.extend(round.is_empty().then(|| tick(start, step)));
            ticks.extend(round.map(|index| tick(index as f64 * step, step)));
        }
        Self {
            range: low..high,
            is_log: false,
            ticks,
            breaks,
        }
    }

    /// The same labels, for values that are `size` times as large.
    pub(super) fn scaled(mut self, size: f64) -> Self {
        self.range = self.range.start * size..self.range.end * size;
        self.ticks.iter_mut().for_each(|(value, _)| *value *= size);
        self
    }

    /// From zero, with ticks at whole numbers only.
    pub(super) fn counting(high: f64) -> Self {
        let mut axis = Self::linear(0.0, high.max(1.0));
        axis.ticks
            .retain(|(value, _)| (value - value.round()).abs() < 1e-6);
        for (value, label) in &mut axis.ticks {
            *label = whole(*value);
        }
        axis
    }

    /// Logarithmic where the values differ too much to be told apart on a linear axis. Either
    /// kind covers `reach` too.
    pub(super) fn spanning(low: f64, high: f64, reach: [f64; 2]) -> Self {
        if low <= 0.0 || high / low < LOG_RATIO {
            return Self::linear(0.0, high.max(reach[1]));
        }
        let (low, high) = (low.min(reach[0]), high.max(reach[1]));
        let multiples: &[f64] = if high / low < 2_000.0 {
            &[1.0, 2.0, 5.0]
        } else {
            &[1.0]
        };
        let decades = low.log10().floor() as i32..=high.log10().ceil() as i32;
        let round: Vec<_> = decades
            .flat_map(|d| multiples.iter().map(move |m| m * 10f64.powi(d)))
            .collect();
        let first = round.iter().rposition(|&value| value <= low).unwrap_or(0);
        let last = round.partition_point(|&v| v < high).min(round.len() - 1);
        let ticks = round[first..=last].iter().map(|&value| tick(value, value));
        Self::new(round[first]..round[last], true, ticks.collect())
    }

    /// With a tick at each of these values, which must be in order.
    pub(super) fn at(ticks: Vec<(f64, String)>) -> Self {
        let value = |tick: Option<&(f64, String)>| tick.map_or(0.0, |tick| tick.0);
        let (low, high) = (value(ticks.first()), value(ticks.last()));
        let is_log = low > 0.0 && high / low >= LOG_RATIO;
        let margin = if high > low { (high - low) * 0.04 } else { 1.0 };
        let range = if is_log {
            low / 1.2..high * 1.2
        } else {
            low - margin..high + margin
        };
        Self::new(range, is_log, ticks)
    }

    /// Without ticks.
    pub(super) fn bare(range: Range<f64>) -> Self {
        Self::new(range, false, Vec::new())
    }

    pub(super) fn reversed(self) -> Self {
        Self {
            range: self.range.end..self.range.start,
            ..self
        }
    }

    /// Drops the ticks whose labels would touch on an axis of this length. `extent` is how much
    /// of it a label takes. Even ticks stay even.
    pub(super) fn thinned(mut self, pixels: i32, extent: impl Fn(&str) -> i32) -> Self {
        let place =
            |(value, label): &(f64, String)| (self.map(value, (0, pixels)), extent(label) / 2);
        let are_apart = |a: &(f64, String), b: &(f64, String)| {
            let ((a, half_a), (b, half_b)) = (place(a), place(b));
            (a - b).abs() >= half_a + half_b
        };
        let steps = self.ticks.windows(2).map(|t| t[1].0 - t[0].0).collect_vec();
        let is_even = steps.iter().all(|s| (s / steps[0] - 1.0).abs() < 1e-6);
        let fits = |&stride: &usize| {
            let mut pairs = self.ticks.iter().zip(&self.ticks[stride..]).step_by(stride);
            pairs.all(|(a, b)| are_apart(a, b))
        };
        let stride = (1..self.ticks.len()).find(|stride| is_even && fits(stride));
        let mut ticks = self
            .ticks
            .iter()
            .step_by(stride.unwrap_or(1))
            .cloned()
            .collect_vec();
        ticks.dedup_by(|later, earlier| !are_apart(earlier, later));
        self.ticks = ticks;
        self
    }

    pub(super) fn widest_label(&self) -> i32 {
        let widths = self.ticks.iter().map(|(_, label)| ASIDE.width(label));
        widths.max().unwrap_or(0)
    }
}

fn round_step(span: f64) -> f64 {
    const MOST_STEPS: f64 = 7.0;
    let magnitude = 10f64.powf((span / MOST_STEPS).log10().floor());
    let fits = |step: &f64| span / step <= MOST_STEPS + 1e-6;
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|m| m * magnitude);
    steps.find(fits).unwrap_or(10.0 * magnitude)
}

fn tick(value: f64, step: f64) -> (f64, String) {
    let decimals = (-step.log10() - 1e-9).ceil().max(0.0) as usize;
    let label = if decimals == 0 || value == 0.0 {
        whole(value)
    } else {
        format!("{value:.decimals$}")
    };
    (value, label)
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        let scaled = |value: f64| {
            if self.is_log {
                value.max(f64::MIN_POSITIVE).ln()
            } else {
                self.breaks.squeezed(value)
            }
        };
        let (start, end) = (scaled(self.range.start), scaled(self.range.end));
        let share = ((scaled(*value) - start) / (end - start)).clamp(0.0, 1.0);
        from + (share * f64::from(to - from)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let ticks = self.ticks.iter().map(|tick| tick.0);
        when(!hint.weight().allow_light_points(), ticks.collect())
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        let tick = self.ticks.iter().find(|tick| tick.0 == *value);
        tick.map(|tick| tick.1.clone()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis) -> String {
        axis.ticks.into_iter().map(|tick| tick.1).join(" ")
    }

    #[test]
    fn three_years_are_not_counted_in_seconds() {
        let (quantity, size) = Quantity::new("Time", "s").readable(1e8);
        assert_eq!(quantity.title(), "Time (years)");
        assert_eq!(
            labels(Axis::linear(0.0, 1e8 / size)),
            "0 0.5 1.0 1.5 2.0 2.5 3.0 3.5"
        );
        assert_eq!(Quantity::new("Time", "s").readable(599.0).0.unit, "s");
    }

    #[test]
    fn ticks_are_round_and_cover_the_data() {
        assert_eq!(
            labels(Axis::linear(0.0, 0.23)),
            "0 0.05 0.10 0.15 0.20 0.25"
        );
        assert_eq!(
            labels(Axis::linear(0.0, 100.000_000_1)),
            "0 20 40 60 80 100"
        );
        assert_eq!(labels(Axis::counting(2.0)), "0 1 2");
        assert_eq!(labels(Axis::linear(-12.0, 9.0)), "-15 -10 -5 0 5 10");
        assert_eq!(
            labels(Axis::spanning(0.7, 45.0, [1.0; 2])),
            "0.5 1 2 5 10 20 50"
        );
    }
}
