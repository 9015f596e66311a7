//! A sweep for the terminal and the page.

use std::io;
use std::path::PathBuf;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;
use tlsprof_dissect::{SCHEMA_VERSION, Side};

use super::effects::parts;
use super::estimate::Estimate;
use super::results::Timing::{Intended, LastByte, Latency};
use super::results::{Figure, PointRow, Results, Timing};
use super::{LATE_MARK, Repeat, charts, published};
use crate::export;
use crate::render::document::{Document, Table};
use crate::render::palette::short_name;
use crate::render::text::{out_of, percent, plural, time, when, whole};
use crate::stats::ratio;
use crate::views::common::View;

/// A column's header, and its cell for a point, if that was measured.
type Column = (&'static str, fn(&PointRow) -> Option<String>);

const LARGEST_PART: &str = "Largest part";

const LATENCY: [Column; 4] = [
    ("p50", |row| timing(row, Latency, |d| d.p50)),
    ("p95", |row| timing(row, Latency, |d| d.p95)),
    ("p99", |row| timing(row, Latency, |d| d.p99)),
    ("Per second", |row| {
        Some(
            row.measured(|run| run.handshakes_per_second)?
                .show(three_figures),
        )
    }),
];

const CAUSES: [Column; 3] = [
    ("PQ calls", |row| row.oqs_share().map(percent)),
    (LARGEST_PART, |row| {
        let mean = row.mean?;
        let parts = parts(&mean, short_name).into_iter();
        let (name, us) = parts.max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(format!("{name} {}", percent(ratio(us, mean.latency_us))))
    }),
    ("Complete", |row| {
        (row.handshakes > 0).then(|| out_of(row.complete, row.handshakes))
    }),
];

const LAST_BYTE: [Column; 3] = [
    ("p50", |row| timing(row, LastByte, |d| d.p50)),
    ("p75", |row| timing(row, LastByte, |d| d.p75)),
    ("p90", |row| timing(row, LastByte, |d| d.p90)),
];

const OWN_CLOCK: [Column; 1] = [("p50", |row| {
    Some(row.measured(|run| run.own_median_latency_us)?.show(time))
})];

const INTENDED: [Column; 2] = [
    ("p50", |row| timing(row, Intended, |d| d.p50)),
    ("p99", |row| timing(row, Intended, |d| d.p99)),
];

const COSTS: [Column; 5] = [
    ("Client CPU", |row| Some(row.cpu(Side::Client)?.show(time))),
    ("Server CPU", |row| Some(row.cpu(Side::Server)?.show(time))),
    ("Client memory", |row| row.memory(Side::Client).map(mib)),
    ("Server memory", |row| row.memory(Side::Server).map(mib)),
    ("Energy", |row| {
        let joules = row.measured(|run| run.joules_per_handshake)?;
        Some(joules.show(|joules| three_figures(joules * 1e3) + " mJ"))
    }),
];

impl Serialize for Results<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("schema_version", &SCHEMA_VERSION)?;
        object.serialize_entry("title", &self.sweep.title)?;
        object.serialize_entry("explanation", &self.explanation())?;
        object.serialize_entry("points", &self.points)?;
        object.serialize_entry("missing_runs", &self.sweep.missing_runs)?;
        object.serialize_entry("source", &self.sweep.source)?;
        object.serialize_entry("published", &published::comparisons(&self.points))?;
        object.end()
    }
}

impl View for Results<'_> {
    fn text(&self) -> Document {
        self.document(false)
    }

    fn report(&self) -> Document {
        let mut document = self.document(true);
        document.heading("How the data was captured");
        document.facts(self.sweep.facts.iter().cloned()).note(
            "Each point was performed, captured and analyzed on its own. \
             Its report says what could not be known.",
        );
        // A row links to its point's first repeat only.
        if self.has_repeats() {
            document.heading("Each repeat's report");
            for row in &self.points {
                for (number, repeat) in (1..).zip(&row.point.repeats) {
                    let (name, mark) = (row.point.name(), when(repeat.ran_late, LATE_MARK));
                    if let Some(page) = self.page_of(row, repeat) {
                        document.link(format!("{name}, repeat {number}{mark}"), page);
                    }
                }
            }
        }
        document
    }

    fn rows(&self) -> impl Iterator<Item: Serialize> {
        self.points.iter()
    }

    /// The `csv` crate takes no header from a map.
    fn csv(&self) -> io::Result<Vec<u8>> {
        let rows = self.points.iter().map(|row| row.fields().into_iter());
        let header = rows
            .clone()
            .next()
            .map(|fields| export::csv_line(fields.map(|(name, _)| name)));
        let cell = |(_, value)| match value {
            Value::Null => String::new(),
            Value::String(text) => text,
            number => number.to_string(),
        };
        let rows = rows.map(|fields| export::csv_line(fields.map(cell)));
        Ok(header.into_iter().chain(rows).flatten().collect())
    }
}

impl Results<'_> {
    pub(super) fn has_repeats(&self) -> bool {
        self.points.iter().any(|row| row.point.repeats.len() > 1)
    }

    fn page_of(&self, row: &PointRow, repeat: &Repeat) -> Option<PathBuf> {
        let page = self.links.join(&repeat.folder).join(export::PAGE);
        (row.handshakes > 0 && !repeat.lacks_page).then_some(page)
    }

    fn document(&self, in_full: bool) -> Document {
        let mut document = Document::new(&self.sweep.title);
        document.answer(self.explanation());
        if let late @ 1.. = self.points.iter().filter(|row| row.late() > 0).count() {
            document.trouble(format!(
                "The link emulator could not keep time at {late} of {}, marked{LATE_MARK}. That is the \
                 lab's error, and it shows as time on the network. Lower the load, or leave the \
                 emulator a free CPU.",
                plural(self.points.len(), "point")
            ));
        }
        if let [first, others @ ..] = &self.sweep.missing_runs[..] {
            let more = format!(
                " The sweep also lacks {}.",
                plural(others.len(), "other run")
            );
            document.trouble(first.clone() + &when(!others.is_empty(), more));
        }
        let comparisons = published::comparisons(&self.points);
        published::add_to(&mut document, &comparisons, self.sweep.source.as_deref());
        self.add_table(&mut document, "Latency and throughput", &LATENCY);
        if self.has_repeats() {
            document.note("Each figure is the mean of the repeats, ± its 95% confidence interval.");
        } else if !self.points.is_empty() {
            document.note("Each point ran once. Repeats would give confidence intervals.");
        }
        if self.points.iter().any(|row| row.handshakes == 0) {
            let heading = "Latency by the client's own clock";
            self.add_table(&mut document, heading, &OWN_CLOCK);
        }
        document.charts(charts::latency(self));
        self.add_table(&mut document, "Where the time went", &CAUSES);
        document.charts(charts::causes(self));
        self.add_table(&mut document, "Latency from the intended start", &INTENDED);
        if in_full || charts::response_axis(self).is_some() {
            self.add_table(&mut document, "Time to last byte", &LAST_BYTE);
            document.charts(charts::last_byte(self));
        }
        if in_full {
            let heading = "CPU and energy per handshake, and peak memory";
            self.add_table(&mut document, heading, &COSTS);
            document.charts(charts::energy(self));
        }
        document
    }

    /// Leaves out the columns, or the whole table, that nothing was measured for.
    fn add_table(&self, document: &mut Document, heading: &str, columns: &[Column]) {
        let mut columns = columns.to_vec();
        columns.retain(|(_, cell)| self.points.iter().any(|row| cell(row).is_some()));
        if columns.is_empty() {
            return;
        }
        let first_page = |row: &PointRow| self.page_of(row, row.point.repeats.first()?);
        let mut table = Table::of(&self.points)
            .text("Point", |row| row.point.name() + row.point.mark())
            .each(|line, row| line.link = first_page(row));
        for (header, cell) in columns {
            table = table.column(header, header == LARGEST_PART, |row| {
                cell(row).unwrap_or("–".into())
            });
        }
        document.heading(heading).table(table);
    }
}

fn timing(row: &PointRow, timing: Timing, figure: Figure) -> Option<String> {
    Some(row.timing(timing, figure)?.show(time))
}

fn mib(bytes: Estimate) -> String {
    bytes.show(|bytes| three_figures(bytes / 1_048_576.0) + " MiB")
}

fn three_figures(number: f64) -> String {
    match number {
        ..9.995 => format!("{number:.2}"),
        ..99.95 => format!("{number:.1}"),
        _ => whole(number),
    }
}
