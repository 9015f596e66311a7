//! A sweep for the terminal and the page.

use std::path::PathBuf;

use tlsprof_dissect::{Key, Side};

use super::effects::parts;
use super::estimate::Estimate;
use super::results::{PointRow, Results, Timing};
use super::{Repeat, charts, label};
use crate::analysis::tables::out_of;
use crate::stats::ratio;
use crate::text::{percent, plural, time, whole};
use crate::{Document, Table};

/// Follows the name of a point at which the emulator ran late.
pub(super) const LATE_MARK: &str = " †";

/// A column's header, and its cell for a point.
type Column = (&'static str, fn(&PointRow) -> String);

const LARGEST_PART: &str = "Largest part";

const LATENCY: [Column; 4] = [
    ("p50", |row| Estimate::show(row.median(), time)),
    ("p95", |row| {
        Estimate::show(row.timing(Timing::Latency, |d| d.p95), time)
    }),
    ("p99", |row| {
        Estimate::show(row.timing(Timing::Latency, |d| d.p99), time)
    }),
    ("Per second", |row| {
        Estimate::show(row.measured(|r| r.handshakes_per_second), three_figures)
    }),
];

const CAUSES: [Column; 3] = [
    ("PQ calls", |row| {
        row.oqs_share().map_or("–".into(), percent)
    }),
    (LARGEST_PART, |row| {
        row.mean.map_or("–".into(), |mean| {
            let parts = parts(&mean, Key::name).into_iter();
            let (name, us) = parts.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
            format!("{name} {}", percent(ratio(us, mean.latency_us)))
        })
    }),
    ("Complete", |row| {
        if row.handshakes == 0 {
            "–".into()
        } else {
            out_of(row.complete, row.handshakes)
        }
    }),
];

const LAST_BYTE: [Column; 3] = [
    ("p50", |row| {
        Estimate::show(row.timing(Timing::LastByte, |d| d.p50), time)
    }),
    ("p75", |row| {
        Estimate::show(row.timing(Timing::LastByte, |d| d.p75), time)
    }),
    ("p90", |row| {
        Estimate::show(row.timing(Timing::LastByte, |d| d.p90), time)
    }),
];

const OWN_CLOCK: [Column; 1] = [("p50", |row| {
    Estimate::show(row.measured(|r| r.own_median_latency_us), time)
})];

const INTENDED: [Column; 2] = [
    ("p50", |row| {
        Estimate::show(row.timing(Timing::Intended, |d| d.p50), time)
    }),
    ("p99", |row| {
        Estimate::show(row.timing(Timing::Intended, |d| d.p99), time)
    }),
];

const COSTS: [Column; 5] = [
    ("Client CPU", |row| cpu(row, Side::Client)),
    ("Server CPU", |row| cpu(row, Side::Server)),
    ("Client memory", |row| memory(row, Side::Client)),
    ("Server memory", |row| memory(row, Side::Server)),
    ("Energy", |row| {
        Estimate::show(row.measured(|r| r.joules_per_handshake), |j| {
            format!("{} mJ", three_figures(j * 1e3))
        })
    }),
];

impl Results<'_> {
    /// The tables, for the terminal.
    pub fn text(&self) -> Document {
        self.document(false)
    }

    /// The tables and charts, for the page.
    pub fn report(&self) -> Document {
        let mut document = self.document(true);
        document
            .heading("How the data was captured")
            .facts(self.sweep.facts.iter().map(|(label, value)| (label, value)));
        document.note(
            "Each point was performed, captured and analyzed on its own. \
             Its report says what could not be known.",
        );
        // A row links to its point's first repeat only.
        if self.links.is_some() && self.points.iter().any(|row| row.point.repeats.len() > 1) {
            document.heading("Each repeat's report");
            for row in &self.points {
                for (number, repeat) in (1..).zip(&row.point.repeats) {
                    let mark = if row.late.contains(&repeat.folder) {
                        LATE_MARK
                    } else {
                        ""
                    };
                    if let Some(page) = self.page_of(row, repeat) {
                        document.link(
                            &format!("{}, repeat {number}{mark}", plain_label(row)),
                            page,
                        );
                    }
                }
            }
        }
        document
    }

    fn page_of(&self, row: &PointRow, repeat: &Repeat) -> Option<PathBuf> {
        let sweep = self
            .links
            .as_ref()
            .filter(|_| row.handshakes > 0 && !repeat.lacks_page)?;
        Some(sweep.join(&repeat.folder).join("report.html"))
    }

    fn lateness(&self) -> Option<String> {
        let late = self
            .points
            .iter()
            .filter(|row| !row.late.is_empty())
            .count() as u64;
        (late > 0).then(|| {
            format!(
                "The link emulator could not keep time at {late} of {}, marked{LATE_MARK}. That is the \
                 lab's error, and it shows as time on the network. Lower the load, or leave the \
                 emulator a free CPU.",
                plural(self.points.len() as u64, "point")
            )
        })
    }

    fn document(&self, in_full: bool) -> Document {
        let mut document = Document::new(&self.sweep.title);
        document.answer(self.explanation());
        if let Some(warning) = self.lateness() {
            document.trouble(warning);
        }
        if let [first, others @ ..] = &self.sweep.missing_runs[..] {
            document.trouble(match others.len() as u64 {
                0 => first.clone(),
                more => format!("{first} This also lacks {}.", plural(more, "other run")),
            });
        }
        self.add_table(&mut document, "Latency and throughput", &LATENCY);
        if self
            .sweep
            .points
            .iter()
            .any(|point| point.repeats.len() > 1)
        {
            document.note("Each figure is the mean of the repeats, ± its 95% confidence interval.");
        } else if !self.points.is_empty() {
            document.note("Each point ran once. Repeats would give confidence intervals.");
        }
        if self.points.iter().any(|row| row.handshakes == 0) {
            self.add_table(
                &mut document,
                "Latency by the client's own clock",
                &OWN_CLOCK,
            );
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
            self.add_table(
                &mut document,
                "CPU and energy for a handshake, and peak memory",
                &COSTS,
            );
            document.charts(charts::energy(self));
        }
        document
    }

    /// Leaves out the columns, or the whole table, that nothing was measured for.
    fn add_table(&self, document: &mut Document, heading: &str, columns: &[Column]) {
        let columns: Vec<_> = columns
            .iter()
            .filter(|(_, cell)| self.points.iter().any(|row| cell(row) != "–"))
            .collect();
        if columns.is_empty() {
            return;
        }
        let mut table = Table::new(
            ["Point"]
                .into_iter()
                .chain(columns.iter().map(|column| column.0)),
        );
        let is_text = |&index: &usize| index == 0 || columns[index - 1].0 == LARGEST_PART;
        table = table.text_columns((0..=columns.len()).filter(is_text));
        for row in &self.points {
            let cells = columns.iter().map(|(_, cell)| cell(row));
            let page = row
                .point
                .repeats
                .first()
                .and_then(|first| self.page_of(row, first));
            table
                .row([point_label(row)].into_iter().chain(cells))
                .link(page);
        }
        document.heading(heading).table(table);
    }
}

pub(super) fn point_label(row: &PointRow) -> String {
    plain_label(row) + row.mark()
}

fn plain_label(row: &PointRow) -> String {
    Some(label(&row.point.parameters))
        .filter(|label| !label.is_empty())
        .unwrap_or("all".into())
}

fn cpu(row: &PointRow, side: Side) -> String {
    Estimate::show(
        row.measured(|repeat| repeat.cpu_us_per_handshake[side]),
        time,
    )
}

fn memory(row: &PointRow, side: Side) -> String {
    let bytes = row.measured(|repeat| Some(repeat.peak_memory_bytes[side]? as f64));
    Estimate::show(bytes, |bytes| {
        format!("{} MiB", three_figures(bytes / 1_048_576.0))
    })
}

fn three_figures(number: f64) -> String {
    match number {
        ..9.995 => format!("{number:.2}"),
        ..99.95 => format!("{number:.1}"),
        _ => whole(number),
    }
}
