//! The results that go into a run's or a sweep's own folder.

use std::io::Write;
use std::path::Path;

use tlsprof_reports::sweep::{self, Sweep};
use tlsprof_reports::{Analysis, Digest, Summary, export};

use super::{Destination, Format, ReportDir, ResultOptions, Results};
use crate::input::Inputs;

/// Analyzes a run's folder, and writes `handshakes.jsonl`, `report.html` and `charts/` into it.
/// With `shown`, it also prints the result and the report's path.
pub(crate) fn report_run(
    folder: &Path,
    facts: Vec<(String, String)>,
    shown: Option<(Destination, Format)>,
) -> anyhow::Result<Summary> {
    let is_shown = shown.is_some();
    let (out, format) = shown.unwrap_or_else(|| (Destination::nowhere(), Format::Text));
    let options = ResultOptions {
        wants_digest: true,
        ..ResultOptions::default()
    };
    let mut results = Results::new(out, format, Analysis::default().with_facts(facts), options)?;
    let mut stored = Destination::file(&folder.join("handshakes.jsonl"), true)?;
    let encoder = results.encoder();
    let provenance = Inputs::of(folder).map(
        |handshake| (export::json_line(&handshake), encoder.row(handshake)),
        |(line, row)| {
            stored.write_all(&line?)?;
            results.push(row)
        },
    )?;
    stored.finish()?;
    let analysis = results.finish(&provenance)?;
    let (report, document) = (ReportDir::open(folder, true)?, analysis.report(&provenance));
    match is_shown {
        true => report.write(&document)?,
        false => drop(report.write_quietly(&document)?),
    }
    Ok(analysis.summary(&provenance))
}

/// Writes `sweep.json`, `report.html` and `charts/` into a sweep's folder, and prints its table.
pub(crate) fn report_sweep(
    folder: &Path,
    sweep: &Sweep,
    out: Destination,
    format: Format,
) -> anyhow::Result<()> {
    let results = sweep::Results::read(folder, sweep)?.with_links();
    let mut stored = Destination::file(&folder.join("sweep.json"), true)?;
    stored.json(&results)?;
    stored.finish()?;
    show_sweep(&results, out, format, Some(ReportDir::open(folder, true)?))
}

pub(crate) fn show_sweep(
    results: &sweep::Results,
    mut out: Destination,
    format: Format,
    report: Option<ReportDir>,
) -> anyhow::Result<()> {
    out.outlive_reader();
    match format {
        Format::Text => out.text(&results.text())?,
        Format::Json => out.json(results)?,
        Format::Jsonl => results
            .rows()
            .iter()
            .try_for_each(|row| out.json_line(row))?,
        Format::Csv => out.write_all(&results.csv())?,
    }
    out.finish()?;
    report.map_or(Ok(()), |report| report.write(&results.report()))
}
