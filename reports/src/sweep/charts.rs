//! The charts of a sweep.

use super::document::{LATE_MARK, point_label};
use super::estimate::Estimate;
use super::results::{PointRow, Results, Timing};
use super::{Parameter, label};
use crate::Chart;
use crate::chart::{Curves, MOST_BARS, MOST_CURVES, Quantity, Reading, Stacks, Stroke};
use crate::text::capitalized;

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
    let axis = main_axis(results).into_iter();
    let against = axis.flat_map(|axis| {
        [MEDIAN, TAIL, THROUGHPUT]
            .into_iter()
            .flat_map(move |plotted| against(results, axis, &plotted))
    });
    against.chain(distributions(results)).collect()
}

pub(super) fn last_byte(results: &Results) -> Vec<Chart> {
    response_axis(results)
        .map(|axis| against(results, axis, &LAST_BYTE))
        .unwrap_or_default()
}

pub(super) fn causes(results: &Results) -> Vec<Chart> {
    let rows: Vec<_> = results
        .points
        .iter()
        .filter_map(|row| Some((point_label(row), row.mean?)))
        .collect();
    let pages = rows.len().div_ceil(MOST_BARS);
    let charts = rows
        .chunks(rows.len().div_ceil(pages.max(1)).max(1))
        .enumerate()
        .flat_map(|(page, rows)| {
            let part = if pages > 1 {
                format!(" Part {} of {pages}.", page + 1)
            } else {
                String::new()
            };
            let subtitle = format!(
                "The mean of each point's complete handshakes.{part}{}",
                late_key(results)
            );
            Stacks(rows).charts(
                &numbered("latency-by-cause", page, pages),
                "Latency by cause at each point",
                &subtitle,
            )
        });
    charts.collect()
}

pub(super) fn energy(results: &Results) -> Option<Chart> {
    let y = Quantity::new("Energy for a handshake", "mJ");
    let mut curves = Curves::new(Quantity::new("Median latency", "ms"), y, Stroke::Points);
    let mut series = gather(&results.points, |_, parameter| parameter.number.is_none());
    if series.len() > MOST_CURVES {
        series = gather(&results.points, |_, _| false);
    }
    for (name, rows) in series {
        let readings = rows.iter().filter_map(|row| {
            Some(reading(
                row,
                row.median()?.value / 1e3,
                row.measured(|r| r.joules_per_handshake)?,
                1e3,
            ))
        });
        curves.add(&name, readings);
    }
    (!curves.is_empty()).then(|| {
        Chart::new(
            "energy-against-latency",
            "Energy against latency",
            "Each mark is one point of the sweep.",
            curves,
        )
    })
}

/// The place, among the parameters, of the response's size.
pub(super) fn response_axis(results: &Results) -> Option<usize> {
    axes(results)
        .find(|&(_, name, _)| name == "response_bytes")
        .map(|(index, ..)| index)
}

/// The load if it was swept, and otherwise the number that took most values.
fn main_axis(results: &Results) -> Option<usize> {
    let rank = |&(_, name, values): &(usize, &str, usize)| {
        (
            matches!(name, "clients" | "arrival_rate"),
            name != "response_bytes",
            values,
        )
    };
    axes(results).max_by_key(rank).map(|(index, ..)| index)
}

/// Each parameter that took several numbers: its place, its name, and how many.
fn axes<'a>(results: &'a Results) -> impl Iterator<Item = (usize, &'a str, usize)> {
    let parameters = results
        .points
        .first()
        .into_iter()
        .flat_map(|row| row.point.parameters.iter().enumerate());
    parameters
        .map(|(index, p)| (index, p.name.as_str(), ticks(&results.points, index).len()))
        .filter(|axis| axis.2 > 1)
}

fn ticks<'a>(rows: impl IntoIterator<Item = &'a PointRow<'a>>, axis: usize) -> Vec<(f64, String)> {
    let values = rows
        .into_iter()
        .filter_map(|row| row.point.parameters.get(axis));
    let mut ticks: Vec<_> = values
        .filter_map(|parameter| Some((parameter.number?, parameter.text.clone())))
        .collect();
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
        let picked = row
            .point
            .parameters
            .iter()
            .enumerate()
            .filter(|&(index, p)| matters(index, p));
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
    let panels = gather(&results.points, splits)
        .into_iter()
        .flat_map(|(panel, rows)| {
            let curves = gather(rows, |index, p| is_other(index) && !splits(index, p));
            curves
                .chunks(MOST_CURVES)
                .map(|curves| (panel.clone(), curves.to_vec()))
                .collect::<Vec<_>>()
        });
    panels.collect()
}

fn against(results: &Results, axis: usize, plotted: &Plotted) -> Vec<Chart> {
    let key = &results.points[0].point.parameters[axis].name;
    let x_name = if key == "response_bytes" {
        "response size".into()
    } else {
        key.replace('_', " ").replace("rtt", "RTT")
    };
    let x = Quantity::new(capitalized(&x_name), "");
    let repeated = results.points.iter().any(|row| row.point.repeats.len() > 1);
    let subtitle = if repeated {
        "The mean of the repeats, with its 95% confidence interval."
    } else {
        ""
    };
    let panels = panels(results, Some(axis));
    let charts = panels
        .iter()
        .enumerate()
        .filter_map(|(page, (panel, series))| {
            let y = Quantity::new(plotted.title, plotted.unit);
            let mut curves = Curves::new(x.clone(), y, Stroke::MarkedLine)
                .with_x_ticks(ticks(&results.points, axis));
            for (name, rows) in series {
                let readings = rows.iter().filter_map(|row| {
                    Some(reading(
                        row,
                        row.point.parameters.get(axis)?.number?,
                        (plotted.figure)(row)?,
                        plotted.scale,
                    ))
                });
                let mut readings: Vec<_> = readings.collect();
                readings.sort_by(|a, b| a.x.total_cmp(&b.x));
                curves.add(name, readings);
            }
            let name = numbered(
                &format!("{}-against-{}", plotted.name, key.replace('_', "-")),
                page,
                panels.len(),
            );
            let title = titled(&format!("{} against {x_name}", plotted.title), panel);
            (!curves.is_empty()).then(|| Chart::new(&name, &title, subtitle, curves))
        });
    charts.collect()
}

fn distributions(results: &Results) -> Vec<Chart> {
    /// More would bury the rest of the page. Each point's own report has its distribution.
    const MOST_CHARTS: usize = 8;
    let panels = panels(results, None);
    let charts = panels
        .iter()
        .enumerate()
        .filter_map(|(page, (panel, series))| {
            let curves = Curves::cumulative(
                "Latency",
                series.iter().map(|(name, rows)| {
                    (name.clone() + rows[0].mark(), rows[0].cumulative.clone())
                }),
            );
            let (name, title) = (
                numbered("latency-cdf", page, panels.len()),
                titled("Distribution of latency", panel),
            );
            let subtitle = format!("All repeats together.{}", late_key(results));
            (!curves.is_empty()).then(|| Chart::new(&name, &title, &subtitle, curves))
        });
    charts.take(MOST_CHARTS).collect()
}

fn late_key(results: &Results) -> String {
    match results.points.iter().all(|row| row.late.is_empty()) {
        true => String::new(),
        false => format!("{LATE_MARK} The emulator ran late."),
    }
}

fn reading(row: &PointRow, x: f64, estimate: Estimate, scale: f64) -> Reading {
    Reading {
        x,
        y: estimate.value * scale,
        is_late: !row.late.is_empty(),
        interval: estimate.interval().map(|ends| ends.map(|end| end * scale)),
    }
}

fn numbered(name: &str, page: usize, pages: usize) -> String {
    if pages > 1 {
        format!("{name}-{}", page + 1)
    } else {
        name.to_owned()
    }
}

fn titled(title: &str, panel: &str) -> String {
    if panel.is_empty() {
        title.to_owned()
    } else {
        format!("{title}: {panel}")
    }
}
