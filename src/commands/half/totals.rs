//! A half's counts, spans and keys.

use std::collections::BTreeMap;
use std::path::Path;

use tlsprof_dissect::units::{format_count, format_micros};
use tlsprof_reports::Document;
use tlsprof_reports::text::plural;
use tlsprof_workload::endpoint::Tally;

use crate::lab::journal::Journal;
use crate::lab::record::cut_responses;
use crate::output::{Destination, Format};

/// A half's own account of its connections.
#[derive(serde::Serialize)]
pub(crate) struct Totals {
    pub(crate) completed: u64,
    pub(crate) failed: u64,
    elapsed_us: u128,
    cpu_us: u128,
    median_latency_us: Option<f64>,
    #[serde(skip)]
    errors: BTreeMap<String, u64>,
    #[serde(skip)]
    responses_cut: u64,
    #[serde(skip)]
    keys: Journal,
    #[serde(skip)]
    spans: Journal,
}

impl Totals {
    /// Starts the files of keys and spans in `folder`.
    pub(crate) fn begin(folder: &Path) -> anyhow::Result<Self> {
        Ok(Self {
            completed: 0,
            failed: 0,
            elapsed_us: 0,
            cpu_us: 0,
            median_latency_us: None,
            errors: BTreeMap::new(),
            responses_cut: 0,
            keys: Journal::of_keys(folder)?,
            spans: Journal::of_spans(folder)?,
        })
    }

    /// Appends the spans and keys of `tally`, which is counted even if that fails.
    pub(crate) fn store(&mut self, tally: Tally) -> anyhow::Result<()> {
        let keys = self.keys.append(|out| tally.write_keys(out));
        let stored = keys.and_then(|()| self.spans.append(|out| tally.write_spans(out)));
        self.responses_cut += tally.responses_cut;
        self.completed += tally.completed;
        self.failed += tally.failed;
        self.elapsed_us += tally.elapsed.as_micros();
        self.cpu_us += tally.cpu.as_micros();
        self.median_latency_us = tally
            .median_latency
            .map(|time| time.as_nanos() as f64 / 1e3);
        for (reason, count) in tally.errors {
            if self.errors.len() < Tally::MAX_REASONS || self.errors.contains_key(&reason) {
                *self.errors.entry(reason).or_default() += count;
            }
        }
        stored
    }

    /// Each reason for which connections failed, with their number.
    pub(crate) fn failures(&self) -> impl Iterator<Item = String> {
        let errors = self.errors.iter();
        let failures =
            errors.map(|(why, count)| format!("{} failed: {why}", plural(*count, "connection")));
        failures.chain(cut_responses(self.responses_cut))
    }

    pub(crate) fn facts(&self) -> Vec<(String, String)> {
        let time = |us: u128| format_micros(us as f64);
        let facts = [
            ("Completed", Some(format_count(self.completed))),
            ("Failed", Some(format_count(self.failed))),
            ("Duration", Some(time(self.elapsed_us))),
            ("CPU time", Some(time(self.cpu_us))),
            (
                "Median by the client's clock",
                self.median_latency_us.map(format_micros),
            ),
        ];
        let known = facts
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?)));
        known.collect()
    }

    pub(crate) fn print(&self, mut out: Destination, format: Format) -> anyhow::Result<()> {
        match format {
            Format::Text => out.text(Document::new("Connections").facts(self.facts()))?,
            Format::Json => out.json(self)?,
            Format::Jsonl => out.json_line(self)?,
            Format::Csv => out.csv([self])?,
        }
        out.finish()
    }
}
