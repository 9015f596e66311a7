//! Horizontal stacked bars. Labels read level, however long or many they are.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axis::{Axis, Quantity};
use super::canvas::{Canvas, Drawn, Frame, MARGIN, Mark, Plot, WIDTH, X_AXIS_HEIGHT, rgb};
use super::font::{ASIDE, LABEL};
use super::header::Entry;
use super::palette::{Colour, INK, PAPER, Styled};
use super::{Figure, number};
use crate::text::printable;

const WIDEST_LABEL: i32 = 270;
const LABEL_LINES: usize = 3;
const WIDEST_NOTE: i32 = 210;
/// A series under this share of every bar it is in cannot be seen, and stays out of the legend.
const VISIBLE_SHARE: f64 = 0.001;

#[derive(Debug, Default)]
pub(crate) struct Bars {
    quantity: Quantity,
    series: Vec<(String, Colour)>,
    /// What the rule across each bar stands for.
    rule: Option<String>,
    rows: Vec<BarRow>,
}

#[derive(Debug, Default)]
pub(crate) struct BarRow {
    label: Vec<String>,
    full_label: String,
    note: String,
    values: Vec<f64>,
    pub(crate) start: f64,
    pub(crate) rule: Option<f64>,
}

impl Bars {
    pub(crate) fn new(
        quantity: Quantity,
        series: impl IntoIterator<Item = (&'static str, Colour)>,
    ) -> Self {
        let series = series
            .into_iter()
            .map(|(name, colour)| (name.to_owned(), colour));
        Self {
            quantity,
            series: series.collect(),
            ..Self::default()
        }
    }

    pub(crate) fn of<K: Styled>(quantity: Quantity, keys: &[K]) -> Self {
        Self::new(quantity, keys.iter().map(|key| key.style()))
    }

    pub(crate) fn with_rule(self, name: &str) -> Self {
        Self {
            rule: Some(name.to_owned()),
            ..self
        }
    }

    /// Adds a bar with a value for each series, and a note to its right.
    pub(crate) fn row(
        &mut self,
        label: &str,
        values: impl IntoIterator<Item = f64>,
        note: &str,
    ) -> &mut BarRow {
        let label = printable(label);
        self.rows.push(BarRow {
            label: LABEL.fit(&label, WIDEST_LABEL, LABEL_LINES),
            full_label: label.into_owned(),
            note: ASIDE.fit(&printable(note), WIDEST_NOTE, 1).concat(),
            values: values.into_iter().collect(),
            ..BarRow::default()
        });
        self.rows.last_mut().expect("a row was just added")
    }

    /// Adds a bar of one series.
    pub(crate) fn single(
        &mut self,
        label: &str,
        series: usize,
        value: f64,
        note: &str,
    ) -> &mut BarRow {
        let values = (0..self.series.len()).map(|index| if index == series { value } else { 0.0 });
        self.row(label, values, note)
    }

    fn row_height(&self, row: &BarRow) -> i32 {
        let least = if self.rows.len() <= 6 { 36 } else { 24 };
        least.max(row.label.len() as i32 * LABEL.line_height() + 6)
    }

    fn rows_height(&self) -> i32 {
        self.rows
            .iter()
            .map(|row| self.row_height(row))
            .sum::<i32>()
            + 6
    }

    fn axis(&self) -> Axis {
        let low = self
            .rows
            .iter()
            .map(|row| row.extent().0)
            .fold(0.0, f64::min);
        let ends = self
            .rows
            .iter()
            .map(|row| row.extent().1.max(row.rule.unwrap_or(0.0)));
        // A plain count gets an axis long enough for whole ticks.
        let least = if self.quantity.unit.is_empty() {
            4.0
        } else {
            0.0
        };
        Axis::linear(low, ends.fold(least, f64::max))
    }

    fn draw_bar<B: DrawingBackend>(
        &self,
        canvas: &Canvas<B>,
        plot: &mut Plot<B>,
        row: &BarRow,
        y: f64,
    ) -> Drawn<B> {
        let half = if self.rows.len() <= 6 { 12.0 } else { 8.0 };
        let (mut low, mut high) = (row.start, row.start);
        for (&value, &(_, colour)) in row
            .values
            .iter()
            .zip(&self.series)
            .filter(|(v, _)| **v != 0.0)
        {
            let end = if value > 0.0 { &mut high } else { &mut low };
            let corners = [(*end, y - half), (*end + value, y + half)];
            *end += value;
            let [from, to] = corners.map(|corner| plot.backend_coord(&corner));
            match (to.0 - from.0).abs() {
                // A bar too short to see still shows where it is.
                0 | 1 if row.values.iter().filter(|v| **v != 0.0).count() == 1 => {
                    canvas.block([from, (from.0 + 2, to.1)], colour)?;
                }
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

    fn shows(&self, series: usize) -> bool {
        let (low, high) = self.extent();
        self.values[series].abs() > (high - low) * VISIBLE_SHARE
    }
}

impl Figure for Bars {
    fn legend(&self) -> Vec<Entry> {
        let series = self.series.iter().enumerate();
        let shown = series.filter(|(index, _)| self.rows.iter().any(|row| row.shows(*index)));
        let blocks = shown.map(|(_, (name, colour))| Entry {
            name: name.clone(),
            colour: *colour,
            mark: Mark::Block,
        });
        let rule = self
            .rule
            .iter()
            .filter(|_| self.rows.iter().any(|row| row.rule.is_some()));
        blocks
            .chain(rule.map(|name| Entry {
                name: name.clone(),
                colour: INK,
                mark: Mark::Rule,
            }))
            .collect()
    }

    fn height(&self) -> i32 {
        self.rows_height() + X_AXIS_HEIGHT
    }

    fn draw<B: DrawingBackend>(&self, canvas: &Canvas<B>, top: i32) -> Drawn<B> {
        let (x, height) = (self.axis(), self.rows_height());
        let labels = self
            .rows
            .iter()
            .flat_map(|row| &row.label)
            .map(|line| LABEL.width(line));
        let notes = self.rows.iter().map(|row| ASIDE.width(&row.note) + 10);
        let overhang = x.widest_label() / 2;
        let left = MARGIN + (labels.max().unwrap_or(0) + 10).max(overhang);
        let right = WIDTH - MARGIN - notes.fold(overhang, i32::max);
        let mut plot = canvas.plot(Frame {
            top_left: (left, top),
            bottom_right: (right, top + height),
            x,
            y: Axis::bare(f64::from(height)..0.0),
            x_title: Some(self.quantity.title()),
            y_title: None,
        })?;
        let mut y = 3;
        for row in &self.rows {
            let middle = y + self.row_height(row) / 2;
            self.draw_bar(canvas, &mut plot, row, middle.into())?;
            canvas.lines(&row.label, LABEL, (left - 10, top + middle), HPos::Right)?;
            canvas.text(&row.note, ASIDE, (right + 10, top + middle + 1), HPos::Left)?;
            y += self.row_height(row);
        }
        Ok(())
    }

    fn data(&self) -> Vec<Vec<String>> {
        let has_starts = self.rows.iter().any(|row| row.start != 0.0);
        let names = self.series.iter().map(|(name, _)| name.as_str());
        let names = has_starts
            .then_some("start")
            .into_iter()
            .chain(names)
            .chain(self.rule.as_deref());
        let header = ["label".to_owned()]
            .into_iter()
            .chain(names.map(|name| self.quantity.of(name)));
        let rows = self.rows.iter().map(|row| {
            let values = has_starts
                .then_some(&row.start)
                .into_iter()
                .chain(&row.values);
            let rule = self
                .rule
                .as_ref()
                .map(|_| row.rule.map(number).unwrap_or_default());
            let cells = values.copied().map(number).chain(rule);
            [row.full_label.clone()]
                .into_iter()
                .chain(cells)
                .chain([row.note.clone()])
                .collect()
        });
        [header.chain(["note".to_owned()]).collect()]
            .into_iter()
            .chain(rows)
            .collect()
    }
}
