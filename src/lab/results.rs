//! The results that go into a run's or a sweep's own folder.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::Context;
use tlsprof_capture::text;
use tlsprof_dissect::Explained;
use tlsprof_reports::sweep::{self, Sweep};
use tlsprof_reports::{Analysis, Digest, View, export};

use super::record::Record;
use super::setting::{Setting, path_between};
use super::sweep::stored_sweep;
use crate::input::Inputs;
use crate::output::{Destination, Format, ReportDir, ResultOptions, Results};

/// Analyzes a run's folder, and writes `handshakes.jsonl`, `report.html` and `charts/` into it.
/// Those files refer to the folder as `name`, its final path. With `shown`, the result is also
/// printed.
pub(crate) fn report_run(
    folder: &Path,
    name: &Path,
    setting: Setting,
    shown: Option<(Destination, Format)>,
) -> anyhow::Result<()> {
    let (out, format) = shown.unwrap_or_else(|| (Destination::nowhere(), Format::Text));
    let options = ResultOptions {
        wants_digest: true,
        ..ResultOptions::default()
    };
    let mut results = Results::new(out, format, setting.apply(Analysis::default()), options)?;
    // On a full disk the result must still be printed, so a write error is returned only after
    // that.
    let mut stored = Destination::file(&folder.join("handshakes.jsonl"), true);
    let encoder = results.encoder();
    let mut provenance = Inputs::of(folder).open()?.map(
        |Explained { handshake, .. }| (export::json_line(&handshake), encoder.row(handshake)),
        |(line, row)| {
            if let Ok(file) = &mut stored
                && let Err(error) = file.write_all(&line?)
            {
                stored = Err(error.into());
            }
            results.push(row)
        },
    )?;
    let stored = stored.and_then(Destination::finish);
    let files = [
        &mut provenance.captures,
        &mut provenance.peer_captures,
        &mut provenance.key_logs,
        &mut provenance.span_files,
    ];
    for file in files.into_iter().flatten() {
        if let Ok(own_name) = Path::new(file).strip_prefix(folder) {
            *file = name.join(own_name).display().to_string();
        }
    }
    let analysis = results.finish(&provenance)?;
    stored?;
    ReportDir::own(folder).write_quietly(&analysis.report(&provenance))?;
    Ok(())
}

/// The figures of a sweep. A run whose stored handshakes are gone is analyzed from its captures.
/// `report` is where the page goes, if not into the sweep's own folder.
pub(crate) fn read_sweep<'a>(
    folder: &Path,
    sweep: &'a Sweep,
    report: Option<&ReportDir>,
) -> anyhow::Result<sweep::Results<'a>> {
    let mut results = sweep::Results::read(sweep, |repeat, each| {
        let run = folder.join(&repeat.folder);
        let stored = run.join("handshakes.jsonl");
        if stored.exists() {
            let cannot_read = || format!("cannot read {}", stored.display());
            let file = text::reader(File::open(&stored).with_context(cannot_read)?);
            let read = export::read_stored(file, &mut |handshake| {
                each(handshake);
                true
            });
            read.with_context(cannot_read)?;
        } else if Record::read(&run)?.is_some_and(|record| record.capture.is_some()) {
            Inputs::of(&run).open()?.for_each(|handshake| {
                each(handshake);
                Ok(())
            })?;
        }
        anyhow::Ok(())
    })?;
    if let Some(report) = report {
        results.links = path_between(&report.path, folder);
    }
    Ok(results)
}

/// Writes `sweep.json`, `report.html` and `charts/` into a sweep's folder, and prints its table.
pub(crate) fn report_sweep(
    folder: &Path,
    sweep: &Sweep,
    out: Destination,
    format: Format,
) -> anyhow::Result<()> {
    let results = read_sweep(folder, sweep, None)?;
    let mut stored = Destination::file(&folder.join("sweep.json"), true)?;
    stored.json(&results)?;
    stored.finish()?;
    ReportDir::own(folder).write_quietly(&results.report())?;
    out.show(&results, format, None)
}

/// Writes the report of a finished run or sweep into another folder.
pub(crate) fn draw_again(folder: &Path, report: &ReportDir) -> anyhow::Result<()> {
    if let Some(sweep) = stored_sweep(folder)? {
        return report.write(&read_sweep(folder, &sweep, Some(report))?.report());
    }
    let (analysis, provenance) = Inputs::of(folder).analyze()?;
    let setting = Setting::stored(folder, Some(&report.path))?;
    report.write(&setting.apply(analysis).report(&provenance))
}
