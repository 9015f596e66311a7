//! A probe's result, in each format.

use std::io;
use std::net::SocketAddr;

use serde::Serialize;
use tlsprof_dissect::SCHEMA_VERSION;
use tlsprof_dissect::algorithms::alert_name;
use tlsprof_dissect::units::{format_count, format_micros};
use tlsprof_reports::{Document, Table};
use tlsprof_workload::endpoint::KeyExchange;
use tlsprof_workload::endpoint::probe::{Attempt, Ending, Shape, Stage, Verdict};

use super::wording;
use crate::output::{Destination, Format};

#[derive(Serialize)]
pub(super) struct Report {
    schema_version: u32,
    server: SocketAddr,
    verdict: Verdict,
    ready: Option<bool>,
    explanation: String,
    remedy: Option<&'static str>,
    attempts: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    shape: Shape,
    hello_bytes: usize,
    reached: Stage,
    ending: &'static str,
    detail: Option<String>,
    group_name: Option<String>,
    time_us: f64,
    /// The verdict of the whole probe, repeated for the formats that have only rows.
    verdict: Verdict,
}

impl Report {
    pub(super) fn new(
        server: SocketAddr,
        kx: KeyExchange,
        verdict: Verdict,
        attempts: &[Attempt],
    ) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            server,
            verdict,
            ready: verdict.is_ready(),
            explanation: wording::explanation(verdict, kx, attempts),
            remedy: wording::remedy(verdict, attempts),
            attempts: attempts.iter().map(|a| Row::new(a, verdict)).collect(),
        }
    }

    pub(super) fn write(&self, out: &mut Destination, format: Format) -> io::Result<()> {
        match format {
            Format::Text => out.text(&self.document()),
            Format::Json => out.json(self),
            Format::Jsonl => self.attempts.iter().try_for_each(|row| out.json_line(row)),
            Format::Csv => out.csv(&self.attempts),
        }
    }

    fn document(&self) -> Document {
        let headers = ["Shape", "Bytes", "Last step", "Result", "Time"];
        let mut table = Table::new(headers).text_columns([0, 2, 3]);
        for row in &self.attempts {
            table.row([
                wording::shape(row.shape),
                &format_count(row.hello_bytes as u64),
                wording::stage(row.reached),
                &row.ending_in_words(),
                &format_micros(row.time_us),
            ]);
        }
        let mut document = Document::new("Probe");
        document.answer(&self.explanation);
        if let Some(remedy) = self.remedy {
            document.paragraph(format!("Remedy: {remedy}"));
        }
        document
            .heading(format!("Handshakes with {}", self.server))
            .table(table);
        if self.attempts.iter().any(|a| a.shape != Shape::Classical) {
            document.note(wording::legend());
        }
        document
    }
}

impl Row {
    fn ending_in_words(&self) -> String {
        match (self.ending, &self.group_name) {
            ("complete", Some(group)) => format!("ok, {group}"),
            ("complete", None) => "ok".to_owned(),
            ("not-tls", _) => "not TLS".to_owned(),
            (ending, _) => self.detail.clone().unwrap_or(ending.replace('-', " ")),
        }
    }

    fn new(attempt: &Attempt, verdict: Verdict) -> Self {
        let (ending, detail) = match &attempt.ending {
            Ending::Complete => ("complete", None),
            Ending::TimedOut => ("timed-out", None),
            Ending::Refused => ("refused", None),
            Ending::Unreachable => ("unreachable", None),
            Ending::Reset => ("reset", None),
            Ending::Closed => ("closed", None),
            Ending::Alert(alert) => ("alert", Some(alert_name(*alert).into_owned())),
            Ending::NotTls => ("not-tls", None),
            Ending::Error(message) => ("error", Some(message.clone())),
        };
        Self {
            shape: attempt.shape,
            hello_bytes: attempt.hello_bytes,
            reached: attempt.stage,
            ending,
            detail,
            group_name: attempt.group.map(|group| group.to_string()),
            time_us: attempt.time.as_micros() as f64,
            verdict,
        }
    }
}
