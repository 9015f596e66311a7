//! Horizontal stacked bars. Labels read level: beside their bars, or above them where that leaves
//! the bars too little room.

use itertools::{Itertools, chain};
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axis::{Axis, Quantity};
use super::canvas::{Canvas, Drawn, Frame, MARGIN, Mark, Plot, Room, X_AXIS_HEIGHT, rgb};
use super::font::{ASIDE, LABEL};
use super::header::Entry;
use super::{Figure, number};
use crate::render::palette::{Colour, INK, PALE, PAPER, Styled};
use crate::render::text::{printable, when};
use crate::stats::ratio;

const WIDEST_LABEL: i32 = 270;
const LABEL_LINES: usize = 3;
const WIDEST_NOTE: i32 = 210;
/// A series under this share of every bar it is in cannot be seen, and stays out of the legend.
const VISIBLE_SHARE: f64 = 0.001;
/// Where series are folded: one under this share of every bar goes into "other", and so do all but
/// the largest few.
const SMALL_SHARE: f64 = 0.02;
const MOST_NAMED: usize = 7;
/// The least share of the width that bars beside their labels must have.
const LEAST_PLOT_SHARE: f64 = 0.38;
const GAP: i32 = 10;
const THINNEST_BAR: i32 = 8;
const THICKEST_BAR: i32 = 48;

#[derive(Default)]
pub(crate) struct Bars {
    quantity: Quantity,
    series: Vec<(&'static str, Colour)>,
    /// The series that are drawn together as "other". The data keeps them apart.
    folded: Vec<usize>,
    /// What the line across each bar stands for.
    pub(crate) rule: Option<&'static str>,
    rows: Vec<BarRow>,
}

#[derive(Default)]
pub(crate) struct BarRow {
    label: String,
    note: String,
    values: Vec<f64>,
    pub(crate) start: f64,
    pub(crate) rule: Option<f64>,
}

/// Where the text goes, for one width.
struct Layout {
    is_stacked: bool,
    left: i32,
    right: i32,
    /// Each row's label, its note, and the height of both.
    rows: Vec<(Vec<String>, String, i32)>,
}

impl Bars {
    pub(crate) fn new(
        quantity: Quantity,
        series: impl IntoIterator<Item = (&'static str, Colour)>,
    ) -> Self {
        Self {
            quantity,
            series: series.into_iter().collect(),
            ..Self::default()
        }
    }

    pub(crate) fn of<K: Styled>(quantity: Quantity, keys: &[K]) -> Self {
        Self::new(quantity, keys.iter().map(|key| key.style()))
    }

    /// Adds a bar with a value for each series, and a note to its right.
    pub(crate) fn row(
        &mut self,
        label: &str,
        values: impl IntoIterator<Item = f64>,
        note: &str,
    ) -> &mut BarRow {
        self.rows.push(BarRow {
            label: printable(label).into_owned(),
            note: ASIDE.fit(&printable(note), WIDEST_NOTE, 1).concat(),
            values: values.into_iter().collect(),
            ..BarRow::default()
        });
        self.rows.last_mut().expect("a row was just added")
    }

    /// Folds the small series, once the rows are in. The series in ink is the chart's subject, and stays.
    pub(crate) fn folding(mut self) -> Self {
        let weight = |series: usize| match self.series[series].1 {
            INK => f64::INFINITY,
            // This series is a remainder already, and has the colour of "other".
            PALE => 0.0,
            _ => self.largest_share(series),
        };
        let mut ranked = self.visible().collect_vec();
        ranked.sort_by(|&a, &b| weight(b).total_cmp(&weight(a)));
        let named = ranked
            .partition_point(|&series| weight(series) >= SMALL_SHARE)
            .min(MOST_NAMED);
        if ranked.len() > named + 1 {
            self.folded = ranked.split_off(named);
        }
        self
    }

    fn largest_share(&self, series: usize) -> f64 {
        let share = |row: &BarRow| {
            let (low, high) = row.extent();
            ratio(row.values[series].abs(), high - low)
        };
        self.rows.iter().map(share).fold(0.0, f64::max)
    }

    fn visible(&self) -> impl Iterator<Item = usize> {
        (0..self.series.len()).filter(|&series| self.largest_share(series) > VISIBLE_SHARE)
    }

    /// The parts of a bar that are not empty, in the order in which they are drawn.
    fn parts(&self, row: &BarRow) -> Vec<(f64, Colour)> {
        let named = (0..self.series.len()).filter(|series| !self.folded.contains(series));
        let other = self.folded.iter().map(|&series| row.values[series]).sum();
        let parts = named.map(|series| (row.values[series], self.series[series].1));
        parts
            .chain([(other, PALE)])
            .filter(|&(value, _)| value != 0.0)
            .collect()
    }

    fn layout(&self, width: i32) -> Layout {
        let overhang = self.axis().widest_label() / 2;
        let line = LABEL.line_height();
        let beside = |row: &BarRow| {
            let label = LABEL.fit(&row.label, WIDEST_LABEL.min(width * 2 / 5), LABEL_LINES);
            let height = label.len() as i32 * line;
            (label, row.note.clone(), height)
        };
        let rows: Vec<_> = self.rows.iter().map(beside).collect();
        let lines = rows.iter().flat_map(|row| &row.0);
        let labels = lines.map(|line| LABEL.width(line) + GAP);
        let notes = rows.iter().map(|row| ASIDE.width(&row.1) + GAP);
        let left = MARGIN + labels.fold(overhang, i32::max);
        let right = width - MARGIN - notes.fold(overhang, i32::max);
        let least = LABEL
            .width(&self.quantity.title())
            .max((f64::from(width) * LEAST_PLOT_SHARE) as i32);
        if right - left >= least.clamp(180, 280) {
            return Layout {
                is_stacked: false,
                left,
                right,
                rows,
            };
        }
        let (left, right) = (MARGIN + overhang.min(GAP), width - MARGIN - overhang);
        let above = |row: &BarRow| {
            let label = LABEL.fit(&row.label, right - left, LABEL_LINES);
            let last = label.last().map_or(0, |line| LABEL.width(line));
            let shares_a_line =
                last + GAP + ASIDE.width(&row.note) <= right - left || row.note.is_empty();
            let height = (label.len() as i32 + i32::from(!shares_a_line)) * line;
            (label, row.note.clone(), height)
        };
        Layout {
            is_stacked: true,
            left,
            right,
            rows: self.rows.iter().map(above).collect(),
        }
    }

    fn axis(&self) -> Axis {
        let starts = self.rows.iter().map(|row| row.extent().0);
        let end = |row: &BarRow| row.extent().1.max(row.rule.unwrap_or(0.0));
        // A plain count gets an axis long enough for whole ticks.
        let least = when(self.quantity.unit.is_empty(), 4.0);
        let high = self.rows.iter().map(end).fold(least, f64::max);
        Axis::linear(starts.fold(0.0, f64::min), high)
    }

    fn draw_bar<B: DrawingBackend>(
        &self,
        canvas: &Canvas<B>,
        plot: &mut Plot<B>,
        row: &BarRow,
        (y, half): (f64, f64),
    ) -> Drawn<B> {
        let (mut low, mut high, parts) = (row.start, row.start, self.parts(row));
        for &(value, colour) in &parts {
            let end = if value > 0.0 { &mut high } else { &mut low };
            let corners = [(*end, y - half), (*end + value, y + half)];
            *end += value;
            let [from, to] = corners.map(|corner| plot.backend_coord(&corner));
            match (to.0 - from.0).abs() {
                // A bar too short to see still shows where it is.
                0 | 1 if parts.len() == 1 => canvas.block([from, (from.0 + 2, to.1)], colour)?,
                0 => {}
                width => {
                    plot.draw_series([Rectangle::new(corners, rgb(colour).filled())])?;
                    if width > 3 && corners[0].0 != row.start {
                        canvas.line(&[from, (from.0, to.1)], PAPER, 1)?;
                    }
                }
            }
        }
        if let Some(rule) = row.rule {
            let ends = [(rule, y - half - 3.0), (rule, y + half + 3.0)]
                .map(|end| plot.backend_coord(&end));
            canvas.line(&ends, PAPER, 4)?;
            canvas.line(&ends, INK, 2)?;
        }
        Ok(())
    }
}

impl BarRow {
    fn extent(&self) -> (f64, f64) {
        let sum =
            |clip: fn(f64, f64) -> f64| self.values.iter().map(|&v| clip(v, 0.0)).sum::<f64>();
        (self.start + sum(f64::min), self.start + sum(f64::max))
    }
}

impl Layout {
    /// A row's height, with a bar of this thickness.
    fn row_height(&self, text: i32, bar: i32) -> i32 {
        match self.is_stacked {
            true => text + bar + 10,
            false => (text + 2).max(bar * 3 / 2),
        }
    }

    fn height(&self, bar: i32) -> i32 {
        let rows = self.rows.iter().map(|row| self.row_height(row.2, bar));
        rows.sum::<i32>() + 6
    }
}

impl Figure for Bars {
    fn legend(&self) -> Vec<Entry> {
        let shown = self.visible().filter(|s| !self.folded.contains(s));
        let other = (!self.folded.is_empty()).then_some(("other", PALE));
        let blocks = shown.map(|series| self.series[series]).chain(other);
        let blocks = blocks.map(|(name, colour)| (name.into(), colour, Mark::Block));
        let has_rule = self.rows.iter().any(|row| row.rule.is_some());
        let rule = self.rule.filter(|_| has_rule);
        chain(blocks, rule.map(|name| (name.into(), INK, Mark::Rule))).collect()
    }

    fn heights(&self, width: i32) -> [i32; 2] {
        let layout = self.layout(width);
        let suitable = match (layout.is_stacked, self.rows.len()) {
            (true, 7..) => 10,
            (true, _) | (false, 7..) => 16,
            (false, _) => 24,
        };
        [THINNEST_BAR, suitable].map(|bar| layout.height(bar) + X_AXIS_HEIGHT)
    }

    fn draw<B: DrawingBackend>(&self, canvas: &Canvas<B>, room: Room) -> Drawn<B> {
        let (layout, height) = (self.layout(room.width), room.height - X_AXIS_HEIGHT);
        let Layout { left, right, .. } = layout;
        let bar = (THINNEST_BAR..=THICKEST_BAR)
            .rfind(|&bar| layout.height(bar) <= height)
            .unwrap_or(THINNEST_BAR);
        let spare = (height - layout.height(bar)) / self.rows.len().max(1) as i32;
        let mut plot = canvas.plot(Frame {
            top_left: (left, room.top),
            bottom_right: (right, room.top + height),
            x: self.axis(),
            y: Axis::bare(f64::from(height)..0.0),
            x_title: Some(self.quantity.title()),
            y_title: None,
        })?;
        let (mut y, line) = (3 + spare / 2, LABEL.line_height());
        for (row, (label, note, text)) in self.rows.iter().zip(&layout.rows) {
            let (top, row_height) = (room.top + y, layout.row_height(*text, bar));
            let middle = if layout.is_stacked {
                // The grid must not run through the text.
                canvas.block([(left - 1, top), (right + 1, top + text)], PAPER)?;
                let label_middle = top + label.len() as i32 * line / 2;
                canvas.lines(label, LABEL, (left, label_middle), HPos::Left)?;
                canvas.text(note, ASIDE, (right, top + text - line / 2 + 1), HPos::Right)?;
                y + text + 3 + bar / 2
            } else {
                let middle = top + row_height / 2;
                canvas.lines(label, LABEL, (left - GAP, middle), HPos::Right)?;
                canvas.text(note, ASIDE, (right + GAP, middle + 1), HPos::Left)?;
                y + row_height / 2
            };
            self.draw_bar(canvas, &mut plot, row, (middle.into(), (bar / 2).into()))?;
            y += row_height + spare;
        }
        Ok(())
    }

    fn data(&self) -> Vec<Vec<String>> {
        let has_starts = self.rows.iter().any(|row| row.start != 0.0);
        let names = self.series.iter().map(|(name, _)| *name);
        let names = chain!(has_starts.then_some("start"), names, self.rule);
        let names = names.map(|name| self.quantity.of(name));
        let header = chain!(["label".into()], names, ["note".into()]).collect();
        let rows = self.rows.iter().map(|row| {
            let values = chain(has_starts.then_some(&row.start), &row.values);
            let values = values.copied().map(number);
            let rule = self.rule.map(|_| row.rule.map(number).unwrap_or_default());
            chain!([row.label.clone()], values, rule, [row.note.clone()]).collect()
        });
        chain([header], rows).collect()
    }
}
