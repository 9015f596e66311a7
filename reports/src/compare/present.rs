//! Before against after as tables and charts, for `compare` and `whatif`.

use tlsprof_dissect::{Cause, Key};

use super::changes::{Change, Changes, Measure, Scope};
use crate::analysis::tables::LEAST_US;
use crate::chart::palette::Styled;
use crate::chart::{Bars, Curves, Quantity, Stacks};
use crate::stats::{Latencies, Outline, ratio};
use crate::text::{percent, signed_time, time, whole};
use crate::{Chart, Document, Table};

/// Two sets of handshakes, and what the tables call them.
pub(crate) struct Pair<'a> {
    pub(crate) names: [&'static str; 2],
    pub(crate) latencies: [&'a Latencies; 2],
    pub(crate) outlines: [&'a Outline; 2],
    pub(crate) changes: &'a Changes,
}

impl Pair<'_> {
    pub(crate) fn add_to(&self, document: &mut Document) {
        let is_single = self
            .outlines
            .iter()
            .all(|outline| outline.latency_us.count == 1);
        if !is_single {
            let scopes = Scope::PERCENTILES
                .into_iter()
                .chain([Scope::Mean])
                .zip(["p50", "p95", "p99", "mean"]);
            let rows = scopes.map(|(scope, name)| (name, self.changes.latency(scope), false));
            document
                .heading("Latency")
                .table(self.table("", rows.collect()));
            document.chart(self.distributions());
        }
        let bands = match is_single {
            true => vec![(Scope::Typical, "By cause")],
            false => vec![
                (Scope::Typical, "By cause, at the median (the middle tenth)"),
                (Scope::Slowest, "By cause, in the tail (the slowest 5%)"),
            ],
        };
        for &(scope, heading) in &bands {
            document
                .heading(heading)
                .table(self.table("Cause", self.cause_rows(scope)));
        }
        self.add_hosts(document);
        document
            .charts(self.stacks(is_single))
            .chart(self.movers(bands.len()));
        let purposes = self
            .changes
            .of(Scope::Mean)
            .filter_map(|change| match change.measure {
                Measure::Purpose(purpose) if change.change.abs() >= 0.5 => {
                    Some((purpose.label(), change, false))
                }
                _ => None,
            });
        let wire = self
            .changes
            .of(Scope::Mean)
            .filter(|change| change.measure == Measure::WireBytes);
        let rows: Vec<_> = purposes
            .chain(wire.map(|change| ("on the wire", change, true)))
            .collect();
        if !rows.is_empty() {
            document
                .heading("Mean bytes, where they changed")
                .table(self.table("Purpose", rows));
        }
    }

    fn add_hosts(&self, document: &mut Document) {
        let least = self.outlines[0]
            .mean
            .latency_us
            .min(self.outlines[1].mean.latency_us)
            * 0.002;
        let moved = self
            .changes
            .hosts()
            .filter(|(.., change)| change.change.abs() >= least.max(LEAST_US));
        let moved: Vec<_> = moved
            .map(|(side, cause, change)| (format!("{side}: {}", cause.label()), change))
            .collect();
        if !moved.is_empty() {
            let rows = moved
                .iter()
                .map(|(label, change)| (label.as_str(), *change, false));
            document
                .heading("Inside the hosts, where the mean changed")
                .table(self.table("Cause", rows.collect()));
        }
    }

    fn cause_rows(&self, scope: Scope) -> Vec<(&'static str, &Change, bool)> {
        let causes = self
            .changes
            .of(scope)
            .filter_map(|change| match change.measure {
                Measure::Cause(cause) if change.before.max(change.after) >= LEAST_US => {
                    Some((cause.name(), change, false))
                }
                _ => None,
            });
        let bytes = self
            .changes
            .of(scope)
            .filter(|change| change.measure == Measure::WireBytes);
        let total = ("total", self.changes.latency(scope), true);
        causes
            .chain([total])
            .chain(bytes.map(|change| ("bytes", change, false)))
            .collect()
    }

    /// Each row is a label, a change, and whether it is a total.
    fn table(&self, first: &str, rows: Vec<(&str, &Change, bool)>) -> Table {
        let has_intervals = rows
            .iter()
            .any(|(_, change, _)| change.interval().is_some());
        let headers = [first, self.names[0], self.names[1], "Change", ""];
        let mut table = Table::new(
            headers
                .into_iter()
                .chain(has_intervals.then_some("95% interval")),
        );
        for (label, change, is_total) in rows {
            let is_time = !matches!(change.measure, Measure::WireBytes | Measure::Purpose(_));
            let plain = |value: f64| if is_time { time(value) } else { whole(value) };
            let signed = |value: f64| match is_time {
                true => signed_time(value),
                false => format!("{}{}", if value >= 0.5 { "+" } else { "" }, whole(value)),
            };
            let interval = change
                .interval()
                .map(|(low, high)| format!("{} to {}", signed(low), signed(high)));
            let cells = [
                label.into(),
                plain(change.before),
                plain(change.after),
                signed(change.change),
                relative(change),
                interval.unwrap_or_default(),
            ];
            if is_total {
                table.total(cells)
            } else {
                table.row(cells)
            };
        }
        table
    }

    fn stacks(&self, is_single: bool) -> Vec<Chart> {
        let sides = || self.names.into_iter().zip(self.outlines);
        let rows: Vec<_> = match is_single {
            true => sides()
                .map(|(name, outline)| (name.to_owned(), outline.mean))
                .collect(),
            false => {
                let typical = sides().map(|(name, outline)| {
                    (format!("Typical, {}", name.to_lowercase()), outline.typical)
                });
                typical
                    .chain(sides().map(|(name, outline)| {
                        (
                            format!("Slowest 5%, {}", name.to_lowercase()),
                            outline.slowest,
                        )
                    }))
                    .collect()
            }
        };
        let title = format!(
            "Latency by cause: {}",
            self.names.join(" against ").to_lowercase()
        );
        let subtitle = if is_single {
            ""
        } else {
            "Typical is the mean of the middle tenth of handshakes by latency."
        };
        Stacks(&rows).charts("before-after", &title, subtitle)
    }

    fn movers(&self, bands: usize) -> Chart {
        let mut bars = Bars::of(Quantity::new("Change in latency", "ms"), Cause::ALL);
        let labels = if bands == 1 {
            ["Change", ""]
        } else {
            ["Typical", "Slowest 5%"]
        };
        for (scope, label) in [Scope::Typical, Scope::Slowest]
            .into_iter()
            .zip(labels)
            .take(bands)
        {
            let causes = self
                .changes
                .of(scope)
                .filter(|change| matches!(change.measure, Measure::Cause(_)));
            let note = format!("{} in all", signed_time(self.changes.latency(scope).change));
            bars.row(label, causes.map(|change| change.change / 1e3), &note)
                .rule = Some(0.0);
        }
        Chart::new(
            "change-by-cause",
            "The change in latency, by cause",
            "Time saved lies left of zero, and time added lies right.",
            bars,
        )
    }

    fn distributions(&self) -> Chart {
        let curves = self
            .names
            .into_iter()
            .zip(self.latencies.map(|side| side.histogram.cumulative()));
        let [before, after] = self
            .outlines
            .map(|outline| whole(outline.latency_us.count as f64));
        let subtitle = format!("{before} and {after} complete handshakes.");
        Chart::new(
            "latency-cdf",
            "Distribution of handshake latency",
            &subtitle,
            Curves::cumulative("Latency", curves),
        )
    }
}

/// The change as a share of what was there, where that says anything.
fn relative(change: &Change) -> String {
    match ratio(change.change, change.before) {
        share if share.abs() < 0.0005 || share >= 100.0 => String::new(),
        share => format!(
            "{}{}",
            if share > 0.0 { "+" } else { "-" },
            percent(share.abs())
        ),
    }
}
