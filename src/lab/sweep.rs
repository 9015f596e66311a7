//! Reads a sweep's folder into the form that the reports take.

use std::path::Path;

use tlsprof_dissect::PerSide;
use tlsprof_dissect::units::{parse_bytes, parse_duration, parse_rate, parse_share};
use tlsprof_reports::sweep::{self as report, Sweep};
use tlsprof_workload::scenario::Scenario;

use super::files::SCENARIO_FILE;
use super::runs::all_runs;
use super::stored_runs::{self, StoredRun};
use super::{facts, published};

/// The sweep in `folder` with the runs that are finished, if it is a sweep's folder.
pub(crate) fn stored_sweep(folder: &Path) -> anyhow::Result<Option<Sweep>> {
    let file = folder.join(SCENARIO_FILE);
    if !file.exists() {
        return Ok(None);
    }
    let scenario = Scenario::read(&file)?;
    let points = scenario.points()?;
    let runs = all_runs(&points);
    let mut reported: Vec<_> = (points.iter())
        .map(|point| report::Point {
            parameters: point.labels.iter().map(parameter).collect(),
            ..report::Point::default()
        })
        .collect();
    let (mut finished, mut missing_runs) = (Vec::new(), Vec::new());
    for (run, found) in runs.iter().zip(stored_runs::find(folder, &runs)) {
        match found {
            Ok(stored) => {
                reported[run.index].repeats.push(repeat(folder, &stored));
                finished.push(stored);
            }
            Err(why) => missing_runs.push(why),
        }
    }
    for (own, point) in reported.iter_mut().zip(&points) {
        if let Some(run) = own.repeats.first().map(|first| folder.join(&first.folder)) {
            let figures = scenario.published(point);
            own.published = published::beside_prediction(&figures, &point.setup, &run);
        }
    }
    reported.retain(|point| !point.repeats.is_empty());
    Ok(Some(Sweep {
        title: scenario.title().unwrap_or("Sweep").to_owned(),
        source: scenario.source().map(str::to_owned),
        facts: shared_facts(&finished),
        points: reported,
        missing_runs,
    }))
}

fn shared_facts(runs: &[StoredRun]) -> facts::Facts {
    let records: Vec<_> = runs.iter().map(|run| &run.record).collect();
    let mut facts = vec![("Scenario".to_owned(), facts::scenario(&records))];
    if let Some(first) = records.first() {
        facts.push(("Host".to_owned(), facts::host(&first.host)));
    }
    let mut warned = runs
        .iter()
        .filter_map(|run| Some((&run.name, run.record.warnings.first()?)));
    if let Some((name, warning)) = warned.next() {
        let count = 1 + warned.count();
        let text = format!("in {count} of {} runs. In {name}, {warning}", runs.len());
        facts.push(("Warning".to_owned(), text));
    }
    facts
}

fn parameter((key, text): &(&str, String)) -> report::Parameter {
    let number = (text.parse().ok())
        .or_else(|| parse_duration(text).ok().map(|time| time.as_secs_f64()))
        .filter(|_| !key.ends_with("-bytes"))
        .or_else(|| parse_bytes(text).ok().map(|bytes| bytes as f64))
        .or_else(|| parse_rate(text).ok().map(|bits| bits as f64))
        .or_else(|| parse_share(text).ok());
    report::Parameter {
        name: key.replace('-', "_"),
        text: text.clone(),
        number: number.filter(|_| *key != "case"),
    }
}

fn repeat(sweep: &Path, StoredRun { name, record }: &StoredRun) -> report::Repeat {
    let usage = |side| record.resources[side].as_ref();
    report::Repeat {
        folder: name.into(),
        lacks_page: !sweep.join(name).join("report.html").exists(),
        ran_late: record.link.as_ref().is_some_and(|link| !link.kept_time),
        handshakes_per_second: record.handshakes.per_second,
        own_median_latency_us: record.handshakes.median_latency_us,
        cpu_us_per_handshake: PerSide::from_fn(|side| usage(side)?.cpu_us_per_handshake),
        peak_memory_bytes: PerSide::from_fn(|side| Some(usage(side)?.peak_memory_bytes)),
        joules_per_handshake: record.energy.as_ref().and_then(|e| e.joules_per_handshake),
    }
}
