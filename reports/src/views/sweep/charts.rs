//! The charts of a sweep.

use itertools::Itertools;

use super::estimate::Estimate;
use super::results::{PointRow, Results, Timing};
use super::{LATE_MARK, Parameter, label};
use crate::render::chart::{
    Chart, Curves, MOST_BARS, MOST_CURVES, Quantity, Reading, Stacks, Stroke,
};
use crate::render::text::{capitalized, known, when};

/// What one chart plots against a parameter.
struct Plotted {
    name: &'static str,
    title: &'static str,
    unit: &'static str,
    /// From the estimate's unit to `unit`.
    scale: f64,
    figure: fn(&PointRow) -> Option<Estimate>,
}

const MEDIAN: Plotted = Plotted {
    name: "latency",
    title: "Median latency",
    unit: "ms",
    scale: 1e-3,
    figure: |row| row.median(),
};
const TAIL: Plotted = Plotted {
    name: "p95",
    title: "p95 latency",
    figure: |row| row.timing(Timing::Latency, |d| d.p95),
    ..MEDIAN
};
const LAST_BYTE: Plotted = Plotted {
    name: "last-byte",
    title: "Median time to last byte",
    figure: |row| row.timing(Timing::LastByte, |d| d.p50),
    ..MEDIAN
};
const THROUGHPUT: Plotted = Plotted {
    name: "throughput",
    title: "Throughput",
    unit: "handshakes/s",
    scale: 1.0,
    figure: |row| row.measured(|r| r.handshakes_per_second),
};

/// Points that share a name, such as the points of one curve.
type Named<'a> = (String, Vec<&'a PointRow<'a>>);

pub(super) fn latency(results: &Results) -> Vec<Chart> {
    let axis = main_axis(results);
    let against = [MEDIAN, TAIL, THROUGHPUT].map(|plotted| against(results, axis, &plotted));
    Vec::from_iter(against.into_iter().flatten().chain(distributions(results)))
}

pub(super) fn last_byte(results: &Results) -> Vec<Chart> {
    against(results, response_axis(results), &LAST_BYTE)
}

pub(super) fn causes(results: &Results) -> Vec<Chart> {
    let row = |row: &PointRow| (row.point.name() + row.point.mark(), row.mean);
    let rows = known(results.points.iter().map(row));
    let pages = rows.len().div_ceil(MOST_BARS);
    let chunks = rows.chunks(rows.len().div_ceil(pages.max(1)).max(1));
    let charts = chunks.enumerate().flat_map(|(page, rows)| {
        let part = when(pages > 1, format!(" Part {} of {pages}.", page + 1));
        let late = late_key(results);
        let subtitle = format!("The mean of each point's complete handshakes.{part}{late}");
        let name = numbered("latency-by-cause", page, pages);
        Stacks(rows).charts(&name, "Latency by cause at each point", &subtitle)
    });
    charts.collect()
}

pub(super) fn energy(results: &Results) -> Option<Chart> {
    let y = Quantity::new("Energy per handshake", "mJ");
    let mut curves = Curves::new(Quantity::new("Median latency", "ms"), y, Stroke::Points);
    let mut series = gather(&results.points, |_, parameter| parameter.number.is_none());
    if series.len() > MOST_CURVES {
        series = gather(&results.points, |_, _| false);
    }
    for (name, rows) in series {
        let readings = rows.iter().filter_map(|row| {
            let joules = row.measured(|run| run.joules_per_handshake)?;
            Some(reading(row, row.median()?.value / 1e3, joules, 1e3))
        });
        curves.add(&name, readings);
    }
    let (name, title) = ("energy-against-latency", "Energy against latency");
    let subtitle = "Each mark is one point of the sweep.";
    (!curves.is_empty()).then(|| Chart::new(name, title, subtitle, curves))
}

/// The place, among the parameters, of the response's size.
pub(super) fn response_axis(results: &Results) -> Option<usize> {
    Some(axes(results).find(|axis| axis.1 == "response_bytes")?.0)
}

/// The load if it was swept, and otherwise the number that took most values.
fn main_axis(results: &Results) -> Option<usize> {
    let rank = |&(_, name, values): &(usize, &str, usize)| {
        let is_load = matches!(name, "clients" | "arrival_rate");
        (is_load, name != "response_bytes", values)
    };
    axes(results).max_by_key(rank).map(|(index, ..)| index)
}

/// Each parameter that took several numbers: its place, its name, and how many.
fn axes<'a>(results: &'a Results) -> impl Iterator<Item = (usize, &'a str, usize)> {
    let first = results.points.iter().take(1);
    first
        .flat_map(|row| row.point.parameters.iter().enumerate())
        .map(|(index, p)| (index, p.name.as_str(), ticks(&results.points, index).len()))
        .filter(|axis| axis.2 > 1)
}

fn ticks(rows: &[PointRow], axis: usize) -> Vec<(f64, String)> {
    let values = rows.iter().filter_map(|row| row.point.parameters.get(axis));
    let mut ticks = Vec::from_iter(values.filter_map(|p| Some((p.number?, p.text.clone()))));
    ticks.sort_by(|a, b| a.0.total_cmp(&b.0));
    ticks.dedup_by(|a, b| a.0 == b.0);
    ticks
}

/// Gathers the points that agree in the parameters that `matters` picks.
pub(super) fn gather<'a>(
    rows: impl IntoIterator<Item = &'a PointRow<'a>>,
    matters: impl Fn(usize, &Parameter) -> bool,
) -> Vec<Named<'a>> {
    let mut gathered = Vec::<Named>::new();
    for row in rows {
        let parameters = row.point.parameters.iter().enumerate();
        let picked = parameters.filter(|&(index, p)| matters(index, p));
        let name = label(picked.map(|(_, parameter)| parameter));
        match gathered.iter_mut().find(|(known, _)| *known == name) {
            Some((_, rows)) => rows.push(row),
            None => gathered.push((name, vec![row])),
        }
    }
    gathered
}

/// Splits the curves over as many charts as they need. Where one chart cannot hold them, each
/// combination of the other numbers gets its own, so that algorithms stay side by side.
fn panels<'a>(results: &'a Results, axis: Option<usize>) -> Vec<(String, Vec<Named<'a>>)> {
    let is_other = |index| Some(index) != axis;
    let together = gather(&results.points, |index, _| is_other(index));
    if together.len() <= MOST_CURVES {
        return vec![(String::new(), together)];
    }
    let has_names = gather(&results.points, |_, p| p.number.is_none()).len() > 1;
    let splits = |index, p: &Parameter| has_names && is_other(index) && p.number.is_some();
    let mut panels = Vec::new();
    for (panel, rows) in gather(&results.points, splits) {
        let curves = gather(rows, |index, p| is_other(index) && !splits(index, p));
        let chunks = curves.chunks(MOST_CURVES);
        panels.extend(chunks.map(|curves| (panel.clone(), curves.to_vec())));
    }
    panels
}

fn against(results: &Results, axis: Option<usize>, plotted: &Plotted) -> Vec<Chart> {
    let Some(axis) = axis else { return Vec::new() };
    let key = &results.points[0].point.parameters[axis].name;
    let x_name = match key.as_str() {
        "response_bytes" => "response size".into(),
        _ => key.replace('_', " ").replace("rtt", "RTT"),
    };
    let name = format!("{}-against-{}", plotted.name, key.replace('_', "-"));
    let title = format!("{} against {x_name}", plotted.title);
    let repeats = "The mean of the repeats, with its 95% confidence interval.";
    let subtitle = when(results.has_repeats(), repeats);
    let read = |row: &&PointRow| {
        let x = row.point.parameters.get(axis)?.number?;
        Some(reading(row, x, (plotted.figure)(row)?, plotted.scale))
    };
    panel_charts(results, Some(axis), [&name, &title, subtitle], |series| {
        let x = Quantity::new(capitalized(&x_name), "");
        let y = Quantity::new(plotted.title, plotted.unit);
        let mut curves = Curves::new(x, y, Stroke::MarkedLine);
        curves.x_ticks = Some(ticks(&results.points, axis));
        for (name, rows) in series {
            let readings = rows.iter().filter_map(read);
            curves.add(name, readings.sorted_by(|a, b| a.x.total_cmp(&b.x)));
        }
        curves
    })
}

fn distributions(results: &Results) -> impl Iterator<Item = Chart> {
    /// More would bury the rest of the page. Each point's own report has its distribution.
    const MOST_CHARTS: usize = 8;
    let subtitle = format!("All repeats together.{}", late_key(results));
    let labels = ["latency-cdf", "Distribution of latency", &subtitle];
    let curve = |(name, rows): &Named| {
        (
            name.clone() + rows[0].point.mark(),
            rows[0].cumulative.clone(),
        )
    };
    let draw = |series: &[Named]| Curves::cumulative("Latency", series.iter().map(curve));
    (panel_charts(results, None, labels, draw).into_iter()).take(MOST_CHARTS)
}

/// A chart for each panel that has any curve.
fn panel_charts(
    results: &Results,
    axis: Option<usize>,
    [name, title, subtitle]: [&str; 3],
    draw: impl Fn(&[Named]) -> Curves,
) -> Vec<Chart> {
    let panels = panels(results, axis);
    let charts = (0..).zip(&panels).filter_map(|(page, (panel, series))| {
        let (name, curves) = (numbered(name, page, panels.len()), draw(series));
        let title = format!("{title}{}{panel}", when(!panel.is_empty(), ": "));
        (!curves.is_empty()).then(|| Chart::new(&name, &title, subtitle, curves))
    });
    charts.collect()
}

fn late_key(results: &Results) -> String {
    let is_any_late = results.points.iter().any(|row| row.late() > 0);
    when(is_any_late, format!("{LATE_MARK} The emulator ran late."))
}

fn reading(row: &PointRow, x: f64, estimate: Estimate, scale: f64) -> Reading {
    Reading {
        x,
        y: estimate.value * scale,
        is_late: row.late() > 0,
        interval: estimate.interval().map(|ends| ends.map(|end| end * scale)),
    }
}

fn numbered(name: &str, page: usize, pages: usize) -> String {
    format!("{name}{}", when(pages > 1, format!("-{}", page + 1)))
}
