//! A study's published figures, beside what the lab measured and what the model predicts.

use itertools::Itertools;
use serde::Serialize;

use super::estimate::Estimate;
use super::results::{Figure, PointRow, Timing};
use super::{Measure, Published};
use crate::render::chart::{Bars, Chart, Quantity};
use crate::render::document::{Document, Table};
use crate::render::palette::SERIES;
use crate::render::text::{time, when};

/// Each has three bars.
const POINTS_IN_A_CHART: usize = 8;

/// One figure at one point: an entry of `published` in `sweep.json`.
#[derive(Serialize)]
pub(super) struct Comparison {
    point: String,
    figure: String,
    published_us: f64,
    measured_us: Option<f64>,
    measured_us_low: Option<f64>,
    measured_us_high: Option<f64>,
    predicted_us: Option<f64>,
    #[serde(skip)]
    measured: Option<Estimate>,
    #[serde(skip)]
    mark: &'static str,
}

/// By figure, and then in the points' order.
pub(super) fn comparisons(points: &[PointRow]) -> Vec<Comparison> {
    let all = (points.iter()).flat_map(|row| row.point.published.iter().map(move |own| (row, own)));
    let sorted = all.sorted_by_key(|(_, own)| (own.measure, own.percentile));
    sorted.map(|(row, own)| Comparison::of(row, own)).collect()
}

impl Comparison {
    fn of(row: &PointRow, published: &Published) -> Self {
        let (timing, name) = match published.measure {
            Measure::Latency => (Timing::Latency, "latency"),
            Measure::Tls => (Timing::Tls, "TLS time"),
            Measure::LastByte => (Timing::LastByte, "last byte"),
        };
        let figure: Option<Figure> = match published.percentile {
            50 => Some(|d| d.p50),
            75 => Some(|d| d.p75),
            90 => Some(|d| d.p90),
            95 => Some(|d| d.p95),
            99 => Some(|d| d.p99),
            _ => None,
        };
        let measured = figure.and_then(|figure| row.timing(timing, figure));
        let interval = measured.and_then(Estimate::interval);
        Self {
            point: row.point.name(),
            figure: format!("{name} p{}", published.percentile),
            published_us: published.published_us,
            measured_us: measured.map(|estimate| estimate.value),
            measured_us_low: interval.map(|ends| ends[0]),
            measured_us_high: interval.map(|ends| ends[1]),
            predicted_us: published.predicted_us,
            measured,
            mark: row.point.mark(),
        }
    }

    /// How far the lab is from the published figure.
    fn difference(&self) -> Option<f64> {
        Some(self.measured_us? / self.published_us - 1.0)
    }
}

/// How well the lab agrees with the study.
fn agreement(comparisons: &[Comparison]) -> Option<String> {
    let is_close = |own: &&Comparison| own.difference().is_some_and(|share| share.abs() <= 0.1);
    let (close, all) = (
        comparisons.iter().filter(is_close).count(),
        comparisons.len(),
    );
    (all > 0).then(|| format!("The lab is within 10% of {close} of the {all} published figures."))
}

pub(super) fn add_to(document: &mut Document, comparisons: &[Comparison], source: Option<&str>) {
    let or_dash = |cell: Option<String>| cell.unwrap_or("–".into());
    for group in comparisons.chunk_by(|a, b| a.figure == b.figure) {
        let table = Table::of(group)
            .text("Point", |own| own.point.clone() + own.mark)
            .number("Published", |own| time(own.published_us))
            .number("Lab", |own| or_dash(own.measured.map(|us| us.show(time))))
            .number("", |own| {
                or_dash(
                    own.difference()
                        .map(|share| format!("{:+.0}%", share * 100.0)),
                )
            })
            .number("Predicted", |own| or_dash(own.predicted_us.map(time)));
        let figure = &group[0].figure;
        document.heading(format!("Published, measured and predicted: {figure}"));
        document.table(table).charts(charts(group, source));
    }
    if let Some(agreement) = agreement(comparisons) {
        let source = source.map(|source| format!(" They are from {source}."));
        document.note(format!(
            "{agreement}{} The prediction is that of `tlsprof chain --loss`, from the point's certificates and \
             link alone, for hosts that compute in no time. A point with a setting that the model lacks has none.",
            source.unwrap_or_default()
        ));
    }
}

fn charts(group: &[Comparison], source: Option<&str>) -> Vec<Chart> {
    const NAMES: [&str; 3] = ["published", "lab", "predicted"];
    let pages = group.len().div_ceil(POINTS_IN_A_CHART);
    let chart = |(page, points): (usize, &[Comparison])| {
        let mut bars = Bars::new(Quantity::new("Time", "ms"), NAMES.into_iter().zip(SERIES));
        for own in points {
            let times = [Some(own.published_us), own.measured_us, own.predicted_us];
            for (place, us) in times.into_iter().enumerate().filter(|(_, us)| us.is_some()) {
                let values =
                    (0..NAMES.len()).map(|series| when(series == place, us).unwrap_or(0.0) / 1e3);
                bars.row(
                    &format!("{}: {}", own.point, NAMES[place]),
                    values,
                    &time(us),
                );
            }
        }
        let figure = &points[0].figure;
        let number = when(pages > 1, format!("-{}", page + 1));
        let name = format!(
            "published-{}{number}",
            figure.to_lowercase().replace(' ', "-")
        );
        let title = format!("Published, measured and predicted: {figure}");
        let subtitle = source.map(|source| format!("The published figures are from {source}."));
        Chart::new(&name, &title, &subtitle.unwrap_or_default(), bars)
    };
    group
        .chunks(group.len().div_ceil(pages))
        .enumerate()
        .map(chart)
        .collect()
}
