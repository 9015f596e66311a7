//! The counts, spans and keys of `serve` or `load`.

use std::path::Path;

use tlsprof_dissect::units::{format_count, format_micros};
use tlsprof_reports::Document;
use tlsprof_reports::text::plural;
use tlsprof_workload::endpoint::{Counts, Tally};

use crate::lab::facts::{self, Facts};
use crate::lab::files::Journal;
use crate::lab::record::cut_responses;
use crate::output::{Destination, Format};

/// What one endpoint itself recorded of its connections.
pub(crate) struct Totals {
    pub(crate) counts: Counts,
    keys: Journal,
    spans: Journal,
}

#[derive(serde::Serialize)]
struct Row {
    completed: u64,
    failed: u64,
    elapsed_us: u128,
    cpu_us: u128,
    median_latency_us: Option<f64>,
}

impl Totals {
    /// Starts the files of keys and spans in `folder`.
    pub(crate) fn begin(folder: &Path) -> anyhow::Result<Self> {
        Ok(Self {
            counts: Counts::default(),
            keys: Journal::of_keys(folder)?,
            spans: Journal::of_spans(folder)?,
        })
    }

    /// Appends the spans and keys of `tally`. Its connections are counted even if that fails.
    pub(crate) fn store(&mut self, tally: Tally) -> anyhow::Result<()> {
        self.counts.add(tally.counts.clone());
        self.keys.append(|out| tally.write_keys(out))?;
        self.spans.append(|out| tally.write_spans(out))
    }

    /// Each reason for which connections failed, with their number.
    pub(crate) fn failures(&self) -> impl Iterator<Item = String> {
        let errors = self.counts.errors.iter();
        let failures =
            errors.map(|(why, count)| format!("{} failed: {why}", plural(*count, "connection")));
        failures.chain(cut_responses(self.counts.responses_cut))
    }

    pub(crate) fn facts(&self) -> Facts {
        let row = self.row();
        let median = row.median_latency_us.map(format_micros);
        facts::known([
            ("Completed", Some(format_count(row.completed))),
            ("Failed", Some(format_count(row.failed))),
            ("Duration", Some(format_micros(row.elapsed_us as f64))),
            ("CPU time", Some(format_micros(row.cpu_us as f64))),
            ("Median by the client's clock", median),
        ])
    }

    pub(crate) fn print(&self, mut out: Destination, format: Format) -> anyhow::Result<()> {
        match format {
            Format::Text => out.text(Document::new("Connections").facts(self.facts()))?,
            Format::Json => out.json(&self.row())?,
            Format::Jsonl => out.json_line(&self.row())?,
            Format::Csv => out.csv([self.row()])?,
        }
        out.finish()
    }

    fn row(&self) -> Row {
        let median = self.counts.median_latency;
        Row {
            completed: self.counts.completed,
            failed: self.counts.failed,
            elapsed_us: self.counts.elapsed.as_micros(),
            cpu_us: self.counts.cpu.as_micros(),
            median_latency_us: median.map(|time| time.as_nanos() as f64 / 1e3),
        }
    }
}
