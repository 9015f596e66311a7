//! A sweep's runs: each point as often as it asks, in shuffled order, each into its own folder.

use std::path::Path;

use crate::output::StoredReport;
use tlsprof_dissect::PerSide;
use tlsprof_dissect::units::{parse_bytes, parse_duration, parse_rate, parse_share};
use tlsprof_reports::sweep::{self as report, Sweep};
use tlsprof_workload::endpoint::Credentials;
use tlsprof_workload::scenario::{Point, Scenario, Setup};

use super::folder::{Folder, Plan, SCENARIO_FILE};
use super::progress::Progress;
use super::record::Record;
use super::setting::Setting;
use super::stored_runs::{self, StoredRun};
use super::{facts, files_read, perform, results};
use crate::output::Claims;

/// One repeat of one point.
pub(crate) struct Run<'a> {
    pub(crate) index: usize,
    pub(crate) point: &'a Point,
    repeat: u64,
}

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
            repeats: Vec::new(),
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
    reported.retain(|point| !point.repeats.is_empty());
    Ok(Some(Sweep {
        title: scenario.title().unwrap_or("Sweep").to_owned(),
        facts: shared_facts(&finished),
        points: reported,
        missing_runs,
    }))
}

/// The names of the folders of a sweep's runs.
pub(crate) fn run_names(points: &[Point]) -> Vec<String> {
    shuffled(points).iter().map(Run::name).collect()
}

/// `sig mldsa65, rtt 60ms`
pub(crate) fn describe(point: &Point) -> String {
    let labels = point
        .labels
        .iter()
        .map(|(key, value)| format!("{key} {value}"));
    let text = labels.collect::<Vec<_>>().join(", ");
    if text.is_empty() {
        "the only point".to_owned()
    } else {
        text
    }
}

fn all_runs(points: &[Point]) -> Vec<Run<'_>> {
    let runs = points.iter().enumerate().flat_map(|(index, point)| {
        (0..point.setup.repeats).map(move |repeat| Run {
            index,
            point,
            repeat,
        })
    });
    runs.collect()
}

/// Every point once, then every point again, each round in an order of its own. A machine that
/// warms up or gets busy then widens the intervals, and favours no point.
pub(crate) fn shuffled(points: &[Point]) -> Vec<Run<'_>> {
    let mut runs = all_runs(points);
    let seed = points.first().map_or(0, |point| point.setup.endpoints.seed);
    fastrand::Rng::with_seed(seed).shuffle(&mut runs);
    runs.sort_by_key(|run| run.repeat);
    runs
}

impl Run<'_> {
    /// `03-sig-mldsa65-rtt-60ms`, and `.2` for the second of several repeats.
    pub(crate) fn name(&self) -> String {
        let mut name = format!("{:02}", self.index + 1);
        for (key, value) in &self.point.labels {
            let value = value.replace(
                |c: char| !c.is_ascii_alphanumeric() && !"._".contains(c),
                "-",
            );
            let key = if *key == "case" {
                String::new()
            } else {
                format!("{key}-")
            };
            name += &format!("-{key}{}", value.trim_matches('-'));
        }
        name.truncate(120);
        match self.point.setup.repeats {
            1 => name,
            _ => format!("{name}.{}", self.repeat + 1),
        }
    }

    fn setup(&self) -> Setup {
        let mut setup = self.point.setup.clone();
        setup.endpoints.seed = setup.endpoints.seed.wrapping_add(self.repeat);
        setup.repeats = 1;
        setup
    }

    /// What its record says of the scenario.
    pub(super) fn settings(&self) -> stored_runs::Settings {
        self.setup().values().collect()
    }

    pub(crate) fn perform(
        &self,
        credentials: &Credentials,
        sweep: &Folder,
        progress: Progress<'_>,
    ) -> anyhow::Result<Record> {
        let setup = self.setup();
        let (path, plan) = (
            sweep.work().join(self.name()),
            Plan::serving(&setup.endpoints),
        );
        let claims = &mut Claims::reading(files_read(self.point));
        let mut folder = Folder::claim(Some(&path), true, &plan, claims)?;
        let record = perform::perform(&setup, credentials, folder.work(), progress)?;
        folder.keep_records();
        if setup.capture {
            report_point(folder.work(), &sweep.path().join(self.name()), &record)?;
        }
        folder.commit()?;
        Ok(record)
    }
}

impl StoredRun {
    /// Analyzes its captures again, if its handshakes or its page are gone or cut short.
    pub(crate) fn restore_report(&self, sweep: &Folder) -> anyhow::Result<()> {
        let folder = sweep.work().join(&self.name);
        let has_page = StoredReport::find(&folder)?.is_whole;
        if self.record.capture.is_none() || has_page && folder.join("handshakes.jsonl").exists() {
            return Ok(());
        }
        report_point(&folder, &sweep.path().join(&self.name), &self.record)
    }
}

fn report_point(folder: &Path, name: &Path, record: &Record) -> anyhow::Result<()> {
    let setting = Setting {
        sweep_page: Some("../report.html".into()),
        ..Setting::of(record)
    };
    results::report_run(folder, name, setting, None)
}

fn shared_facts(runs: &[StoredRun]) -> facts::Facts {
    let records: Vec<_> = runs.iter().map(|run| &run.record).collect();
    let mut facts = vec![("Scenario".to_owned(), facts::scenario(&records))];
    facts.extend(
        records
            .first()
            .map(|r| ("Host".to_owned(), facts::host(&r.host))),
    );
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
