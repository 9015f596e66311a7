//! Lines, steps and points over two axes.

use itertools::{Itertools, chain};
use plotters::prelude::*;

use super::axis::{Axis, Quantity};
use super::canvas::{
    Canvas, Drawn, Frame, MARGIN, Mark, Plot, Room, X_AXIS_HEIGHT, rgb, y_axis_width,
};
use super::font::LABEL;
use super::header::Entry;
use super::{Figure, number};
use crate::render::palette::{Colour, INK, SERIES};
use crate::render::text::{printable, when};

const PLOT_HEIGHT: i32 = 280;
const LEAST_PLOT_HEIGHT: i32 = 100;
/// An axis reaches up to this many times past the values, to hold a confidence interval. A wider
/// interval, as from two repeats, ends in an arrow, so that the curves stay readable.
const REACH: f64 = 4.0;
const LATE: &str = "the emulator ran late";
/// More series than colours could not be told apart.
pub(crate) const MOST_CURVES: usize = SERIES.len();

pub(crate) struct Curves {
    x: Quantity,
    y: Quantity,
    stroke: Stroke,
    /// The values of a parameter, in order, each with its name. Otherwise ticks are round numbers.
    pub(crate) x_ticks: Option<Vec<(f64, String)>>,
    curves: Vec<(String, Vec<Reading>)>,
}

/// How the readings of a curve are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stroke {
    /// A cumulative distribution.
    Steps,
    Line,
    MarkedLine,
    Points,
    /// A marked line of whole numbers.
    Counts,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub(crate) x: f64,
    pub(crate) y: f64,
    /// The confidence interval of `y`.
    pub(crate) interval: Option<[f64; 2]>,
    /// The lab's emulator ran late for this reading.
    pub(crate) is_late: bool,
}

impl From<(f64, f64)> for Reading {
    fn from((x, y): (f64, f64)) -> Self {
        Self {
            x,
            y,
            interval: None,
            is_late: false,
        }
    }
}

impl Curves {
    pub(crate) fn new(x: Quantity, y: Quantity, stroke: Stroke) -> Self {
        Self {
            x,
            y,
            stroke,
            x_ticks: None,
            curves: Vec::new(),
        }
    }

    /// Cumulative distributions of times, each given as microseconds and a share.
    pub(crate) fn cumulative(
        what: &str,
        curves: impl IntoIterator<Item = (impl AsRef<str>, Vec<(f64, f64)>)>,
    ) -> Self {
        let y = Quantity::new("Handshakes at or below", "%");
        let mut chart = Self::new(Quantity::new(what, "ms"), y, Stroke::Steps);
        for (name, corners) in curves {
            let scaled = corners.iter().map(|(us, share)| (us / 1e3, share * 100.0));
            chart.add(name.as_ref(), scaled);
        }
        chart
    }

    /// Adds a curve, unless it is empty.
    pub(crate) fn add(&mut self, name: &str, readings: impl IntoIterator<Item: Into<Reading>>) {
        let readings: Vec<_> = readings.into_iter().map(Into::into).collect();
        if !readings.is_empty() {
            self.curves.push((printable(name).into_owned(), readings));
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.curves.is_empty()
    }

    fn readings(&self) -> impl Iterator<Item = &Reading> {
        self.curves.iter().flat_map(|(_, readings)| readings)
    }

    fn has_late(&self) -> bool {
        self.readings().any(|reading| reading.is_late)
    }

    /// With its title.
    fn x_axis(&self) -> (Axis, String) {
        let (left, right) = bounds(self.readings().map(|r| r.x));
        let (quantity, size) = self.x.readable(right);
        let axis = match &self.x_ticks {
            Some(ticks) => Axis::at(ticks.clone()),
            None if self.stroke == Stroke::Steps && right < left * 2.0 => {
                Axis::linear(left * 0.99, right * 1.01)
            }
            None if self.stroke == Stroke::Steps => Axis::spanning(left, right, [left, right]),
            None => Axis::linear(0.0, right / size).scaled(size),
        };
        titled(axis, &quantity)
    }

    fn y_axis(&self) -> (Axis, String) {
        let (low, high) = bounds(self.readings().map(|r| r.y));
        let ends = self.readings().filter_map(|r| r.interval).flatten();
        let (bottom, top) = bounds(ends.chain([low, high]));
        let axis = match self.stroke {
            Stroke::Steps => Axis::linear(0.0, 100.0),
            Stroke::Counts => Axis::counting(high),
            _ => Axis::spanning(low, high, [bottom.max(low / REACH), top.min(high * REACH)]),
        };
        titled(axis, &self.y)
    }

    fn draw_curve<B: DrawingBackend>(
        &self,
        canvas: &Canvas<B>,
        plot: &mut Plot<B>,
        index: usize,
    ) -> Drawn<B> {
        let (readings, colour) = (&self.curves[index].1, SERIES[index % MOST_CURVES]);
        let mut path = Vec::<(f64, f64)>::new();
        for reading in readings.iter().filter(|_| self.stroke != Stroke::Points) {
            if self.stroke == Stroke::Steps {
                path.push((reading.x, path.last().map_or(0.0, |last| last.1)));
            }
            path.push((reading.x, reading.y));
        }
        if path.len() > 1 {
            plot.draw_series(LineSeries::new(path, rgb(colour).stroke_width(2)))?;
        }
        for reading in readings {
            if let Some(interval) = reading.interval {
                draw_interval(canvas, plot, reading.x, interval, colour)?;
            }
            let at = plot.backend_coord(&(reading.x, reading.y));
            if let mark @ Mark::Point(_) = self.mark(index) {
                canvas.mark(mark, at, colour)?;
            }
            if reading.is_late {
                canvas.mark(Mark::Ring, at, INK)?;
            }
        }
        Ok(())
    }

    fn mark(&self, index: usize) -> Mark {
        match self.stroke {
            Stroke::Steps | Stroke::Line => Mark::Block,
            Stroke::MarkedLine | Stroke::Points | Stroke::Counts => Mark::Point(index),
        }
    }
}

fn draw_interval<B: DrawingBackend>(
    canvas: &Canvas<B>,
    plot: &Plot<B>,
    x: f64,
    interval: [f64; 2],
    colour: Colour,
) -> Drawn<B> {
    let ends = interval.map(|y| plot.backend_coord(&(x, y)));
    let shown = plot.y_range();
    canvas.line(&ends, colour, 1)?;
    for ((value, (x, y)), inward) in interval.into_iter().zip(ends).zip([-7, 7]) {
        // A flat cap, or an arrowhead where the interval leaves the plot.
        let barb = y + when(!(shown.start..=shown.end).contains(&value), inward);
        canvas.line(&[(x - 4, barb), (x, y), (x + 4, barb)], colour, 1)?;
    }
    Ok(())
}

fn bounds(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.minmax().into_option().unwrap_or((0.0, 1.0))
}

fn titled(axis: Axis, quantity: &Quantity) -> (Axis, String) {
    let title = quantity.title() + if axis.is_log { ", log scale" } else { "" };
    (axis, title)
}

impl Figure for Curves {
    fn legend(&self) -> Vec<Entry> {
        let curves = self.curves.iter().enumerate();
        let entries =
            curves.map(|(i, (name, _))| (name.clone(), SERIES[i % MOST_CURVES], self.mark(i)));
        let late = self.has_late().then(|| (LATE.into(), INK, Mark::Ring));
        chain(entries.filter(|entry| !entry.0.is_empty()), late).collect()
    }

    fn heights(&self, _: i32) -> [i32; 2] {
        let least = LEAST_PLOT_HEIGHT.max(LABEL.width(&self.y_axis().1) - MARGIN);
        [least, PLOT_HEIGHT].map(|height| height + X_AXIS_HEIGHT)
    }

    fn draw<B: DrawingBackend>(&self, canvas: &Canvas<B>, room: Room) -> Drawn<B> {
        let ((x, x_title), (y, y_title)) = (self.x_axis(), self.y_axis());
        let right = room.width - MARGIN - x.widest_label() / 2;
        let mut plot = canvas.plot(Frame {
            top_left: (y_axis_width(&y), room.top),
            bottom_right: (right, room.bottom() - X_AXIS_HEIGHT),
            x_title: Some(x_title),
            y_title: Some(y_title),
            x,
            y,
        })?;
        (0..self.curves.len()).try_for_each(|index| self.draw_curve(canvas, &mut plot, index))
    }

    fn data(&self) -> Vec<Vec<String>> {
        let (x_title, y_title) = (self.x.title(), self.y.title());
        let header = ["series", &x_title, &y_title, "95% low", "95% high"];
        let x = |x: f64| {
            let tick = self.x_ticks.iter().flatten().find(|tick| tick.0 == x);
            tick.map_or_else(|| number(x), |tick| tick.1.clone())
        };
        let has_late = self.has_late();
        let rows = self.curves.iter().flat_map(|(name, readings)| {
            readings.iter().map(move |reading| {
                let ends = reading.interval.map(|ends| ends.map(number));
                let [low, high] = ends.unwrap_or_default();
                let cells = [name.clone(), x(reading.x), number(reading.y), low, high];
                let late = has_late.then(|| reading.is_late.to_string());
                cells.into_iter().chain(late).collect()
            })
        });
        let header = chain(header, has_late.then_some(LATE)).map(String::from);
        chain([header.collect()], rows).collect()
    }
}
