//! Before against after as tables and charts, for `compare` and `whatif`.

use itertools::{Itertools, chain};
use tlsprof_dissect::{Cause, Key};

use super::changes::{Change, Changes, Measure, Scope};
use crate::render::chart::{Bars, Chart, Curves, Quantity, Stacks};
use crate::render::document::{Document, Table};
use crate::render::palette::{Styled, short_name};
use crate::render::text::{LEAST_US, percent, signed_time, time, when, whole};
use crate::stats::{Latencies, Outline, ratio};

/// Two sets of handshakes, and what the tables call them.
pub(crate) struct Pair<'a> {
    pub(crate) names: [&'static str; 2],
    pub(crate) latencies: [&'a Latencies; 2],
    pub(crate) outlines: [&'a Outline; 2],
    pub(crate) changes: &'a Changes,
}

/// The rows that are sums, and stand out.
const TOTALS: [&str; 2] = ["total", "on the wire"];

impl Pair<'_> {
    pub(crate) fn add_to(&self, document: &mut Document) {
        if self.is_single() {
            self.add_causes(document, "By cause", Scope::Typical);
        } else {
            let scopes =
                chain(Scope::PERCENTILES, [Scope::Mean]).zip(["p50", "p95", "p99", "mean"]);
            let rows = scopes.map(|(scope, name)| (name.into(), self.changes.latency(scope)));
            self.add_table(document, "Latency", "", rows);
            document.charts([self.distributions()]);
            let median = "By cause, at the median (the middle tenth)";
            self.add_causes(document, median, Scope::Typical);
            let tail = "By cause, in the tail (the slowest 5%)";
            self.add_causes(document, tail, Scope::Slowest);
        }
        self.add_hosts(document);
        document.charts(self.stacks()).charts([self.movers()]);
        self.add_bytes(document);
    }

    fn is_single(&self) -> bool {
        self.outlines.iter().all(|side| side.latency_us.count == 1)
    }

    fn add_causes(&self, document: &mut Document, heading: &str, scope: Scope) {
        let causes = self.changes.causes(scope);
        let causes = causes.filter(|(_, change)| change.before.max(change.after) >= LEAST_US);
        let bytes = self.changes.find(scope, Measure::WireBytes);
        let rows = chain!(
            causes.map(|(cause, change)| (short_name(cause).into(), change)),
            [(TOTALS[0].into(), self.changes.latency(scope))],
            bytes.map(|change| ("bytes".into(), change))
        );
        self.add_table(document, heading, "Cause", rows);
    }

    fn add_hosts(&self, document: &mut Document) {
        let [before, after] = self.outlines.map(|side| side.mean.latency_us);
        let least = (before.min(after) * 0.002).max(LEAST_US);
        let moved = (self.changes.hosts()).filter(|(.., change)| change.change.abs() >= least);
        let rows = moved.map(|(side, cause, c)| (format!("{side}: {}", cause.label()), c));
        let heading = "Inside the hosts, where the mean changed";
        self.add_table(document, heading, "Cause", rows);
    }

    fn add_bytes(&self, document: &mut Document) {
        let purposes = self.changes.0.iter().filter_map(|c| match c.measure {
            Measure::Purpose(purpose) if c.change.abs() >= 0.5 => Some((purpose.label().into(), c)),
            _ => None,
        });
        let wire = self.changes.find(Scope::Mean, Measure::WireBytes);
        let rows = chain(purposes, wire.map(|change| (TOTALS[1].into(), change)));
        self.add_table(document, "Mean bytes, where they changed", "Purpose", rows);
    }

    /// `first` is the header of the rows' labels.
    fn add_table<'a>(
        &self,
        document: &mut Document,
        heading: &str,
        first: &str,
        rows: impl Iterator<Item = (String, &'a Change)>,
    ) {
        let rows = rows.collect_vec();
        let mut table = Table::of(&rows)
            .text(first, |(label, _)| label)
            .number(self.names[0], |(_, c)| c.show(c.before))
            .number(self.names[1], |(_, c)| c.show(c.after))
            .number("Change", |(_, c)| c.show_signed(c.change))
            .number("", |(_, c)| c.show_relative())
            .each(|row, (label, _)| row.is_total = TOTALS.contains(&label.as_str()));
        if rows.iter().any(|(_, change)| change.interval().is_some()) {
            table = table.number("95% interval", |(_, c)| {
                let ends = c.interval().into_iter().flatten();
                ends.map(|end| c.show_signed(end)).join(" to ")
            });
        }
        if !rows.is_empty() {
            document.heading(heading).table(table);
        }
    }

    fn stacks(&self) -> Vec<Chart> {
        let ([before, after], [was, is]) = (self.names.map(str::to_lowercase), self.outlines);
        let title = format!("Latency by cause: {before} against {after}");
        if self.is_single() {
            let rows = [0, 1].map(|side| (self.names[side].into(), self.outlines[side].mean));
            return Stacks(&rows).charts("before-after", &title, "");
        }
        let rows = [
            (format!("Typical, {before}"), was.typical),
            (format!("Typical, {after}"), is.typical),
            (format!("Slowest 5%, {before}"), was.slowest),
            (format!("Slowest 5%, {after}"), is.slowest),
        ];
        let subtitle = "Typical is the mean of the middle tenth of handshakes by latency.";
        Stacks(&rows).charts("before-after", &title, subtitle)
    }

    fn movers(&self) -> Chart {
        let mut bars = Bars::of(Quantity::new("Change in latency", "ms"), Cause::ALL);
        let mut add = |scope, label| {
            let causes = self.changes.causes(scope).map(|(_, c)| c.change / 1e3);
            let note = format!("{} in all", signed_time(self.changes.latency(scope).change));
            bars.row(label, causes, &note).rule = Some(0.0);
        };
        if self.is_single() {
            add(Scope::Typical, "Change");
        } else {
            add(Scope::Typical, "Typical");
            add(Scope::Slowest, "Slowest 5%");
        }
        let title = "The change in latency, by cause";
        let subtitle = "Time saved lies left of zero, and time added lies right.";
        Chart::new("change-by-cause", title, subtitle, bars)
    }

    fn distributions(&self) -> Chart {
        let curves = self.latencies.map(|side| side.histogram.cumulative());
        let curves = Curves::cumulative("Latency", self.names.into_iter().zip(curves));
        let [before, after] = self.outlines.map(|side| whole(side.latency_us.count));
        let title = "Distribution of handshake latency";
        let subtitle = format!("{before} and {after} complete handshakes.");
        Chart::new("latency-cdf", title, &subtitle, curves)
    }
}

impl Change {
    fn is_time(&self) -> bool {
        !matches!(self.measure, Measure::WireBytes | Measure::Purpose(_))
    }

    fn show(&self, value: f64) -> String {
        if self.is_time() {
            time(value)
        } else {
            whole(value)
        }
    }

    fn show_signed(&self, value: f64) -> String {
        let least = if self.is_time() { LEAST_US } else { 0.5 };
        when(value >= least, "+").to_owned() + &self.show(value)
    }

    /// The change as a share of the value before, where that says anything.
    fn show_relative(&self) -> String {
        let share = ratio(self.change, self.before);
        let sign = if share > 0.0 { "+" } else { "-" };
        let text = format!("{sign}{}", percent(share.abs()));
        when(share.abs() >= 0.0005 && share < 100.0, text)
    }
}
