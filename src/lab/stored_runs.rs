//! Finds a sweep's runs in its folder by what their records say, since folders get renamed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use tlsprof_workload::scenario::Setup;

use super::record::{self, Record};
use super::runs::Run;

/// A run that was not interrupted.
pub(crate) struct StoredRun {
    /// Its folder's name, which may no longer be the one that the sweep gave it.
    pub(crate) name: String,
    pub(crate) record: Record,
}

/// For each of `runs`, where the run is stored, or a sentence that says why the run is missing.
pub(crate) fn find(sweep: &Path, runs: &[Run<'_>]) -> Vec<Result<StoredRun, String>> {
    let entries = fs::read_dir(sweep).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut finished: BTreeMap<_, _> = names
        .filter(|name| !name.starts_with('.'))
        .filter_map(|name| Some((Record::read(&sweep.join(&name)).ok()??, name)))
        .filter(|(record, _)| !record.interrupted)
        .map(|(record, name)| (name, record))
        .collect();
    let settings: Vec<_> = runs.iter().map(Run::setup).collect();
    // A record of another release may spell a value differently, and then fits no run.
    let is_in_place = |place: usize, record: &Record| {
        fits(record, &settings[place]) || !settings.iter().any(|other| fits(record, other))
    };
    let in_place: BTreeSet<_> = (runs.iter().map(Run::name).enumerate())
        .filter(|(place, name)| finished.get(name).is_some_and(|r| is_in_place(*place, r)))
        .map(|(_, name)| name)
        .collect();
    let mut take = |run: &Run<'_>, settings: &Setup| {
        let mut moved = finished
            .iter()
            .filter(|(name, _)| !in_place.contains(*name));
        let moved = || Some(moved.find(|(_, record)| fits(record, settings))?.0);
        let name = in_place.get(&run.name()).or_else(moved)?.clone();
        let record = finished.remove(&name)?;
        Some(StoredRun { name, record })
    };
    runs.iter()
        .zip(&settings)
        .map(|(run, settings)| take(run, settings).ok_or_else(|| why_missing(sweep, &run.name())))
        .collect()
}

/// A key that did not exist in the record's release is ignored.
fn fits(record: &Record, setup: &Setup) -> bool {
    let agrees = |(key, value)| record.scenario.get(key).is_none_or(|own| *own == value);
    !record.scenario.is_empty() && setup.values().all(agrees)
}

fn why_missing(sweep: &Path, name: &str) -> String {
    let folder = sweep.join(name);
    let reason = match Record::read(&folder) {
        Err(error) => format!("{error:#}"),
        Ok(Some(record)) if record.interrupted => "the run was interrupted".to_owned(),
        Ok(Some(_)) => "the folder of that name holds another run".to_owned(),
        Ok(None) if folder.exists() => {
            format!(
                "its folder has no {}, so the run may not have finished",
                record::FILE
            )
        }
        Ok(None) => "no folder holds this run".to_owned(),
    };
    format!("The run {name} is left out: {reason}.")
}
