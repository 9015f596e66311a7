//! `tlsprof run` with several points: starts a sweep, or resumes an interrupted sweep.

use std::path::Path;
use std::sync::atomic::Ordering;

use anyhow::{Context, ensure};
use tlsprof_workload::endpoint::Credentials;
use tlsprof_workload::scenario::{Point, Scenario};

use super::Shared;
use crate::lab::files::{self, SCENARIO_FILE};
use crate::lab::folder::{Folder, Plan};
use crate::lab::progress::{Progress, run_bar};
use crate::lab::record::Record;
use crate::lab::results::{draw_again, report_run, report_sweep};
use crate::lab::runs::{Run, describe, run_names, shuffled};
use crate::lab::setting::Setting;
use crate::lab::stored_runs::{self, StoredRun};
use crate::lab::sweep::stored_sweep;
use crate::lab::{files_read, perform};
use crate::output::draft::Access;
use crate::output::{self, Claims, StoredReport};

/// A folder for the sweep. If the folder already holds this same sweep, the sweep is resumed.
pub(super) fn claim(
    named: Option<&Path>,
    force: bool,
    scenario: &Scenario,
    claims: &mut Claims,
) -> anyhow::Result<Folder> {
    let points = scenario.points()?;
    let plan = Plan {
        runs: run_names(&points),
        ..Plan::default()
    };
    let is_same = |path: &&Path| {
        let stored = Scenario::read(&path.join(SCENARIO_FILE));
        stored.is_ok_and(|stored| stored.points().is_ok_and(|stored| stored == points))
    };
    if let Some(path) = named.filter(|_| !force).filter(is_same) {
        return Folder::resume(path, &plan, claims);
    }
    let folder = Folder::claim(named, force, &plan, claims)?;
    let file = folder.work().join(SCENARIO_FILE);
    files::write(&file, scenario.to_toml().as_bytes(), Access::Usual)?;
    Ok(folder)
}

pub(super) fn run(
    points: &[Point],
    credentials: &[Credentials],
    mut folder: Folder,
    lab: Shared,
) -> anyhow::Result<()> {
    let order = shuffled(points);
    folder.keep_records();
    let performed = perform_all(&order, credentials, &folder, &lab);
    let stored = stored_runs::find(folder.work(), &order).into_iter();
    let records: Vec<_> = stored.flatten().map(|run| run.record).collect();
    let (finished, all) = (records.len(), order.len());
    if finished == 0 && folder.replaces_results() {
        let shown = folder.path().display();
        output::note(format_args!("{shown} keeps its earlier results"));
        return performed;
    }
    if finished < all {
        folder.keep_earlier_results()?;
        output::warn(format_args!(
            "{finished} of {all} runs are finished; `tlsprof run --continue {}` does the rest",
            folder.path().display()
        ));
    }
    let sweep = stored_sweep(folder.work())?.filter(|_| finished > 0 && performed.is_ok());
    let Some(sweep) = sweep else {
        return performed.and(folder.commit().map(drop));
    };
    report_sweep(folder.work(), &sweep, lab.out.0, lab.out.1)?;
    let folder = folder.commit()?;
    let page = folder.join("report.html");
    output::note(format_args!("Report: {}", page.display()));
    if let Some(report) = &lab.report {
        draw_again(&folder, report)?;
    }
    ensure!(
        records.iter().any(|record| record.handshakes.completed > 0),
        "no handshake was completed; the warnings above say why the connections failed"
    );
    Ok(())
}

/// Performs the runs that are not finished yet, until one fails or the user interrupts.
fn perform_all(
    order: &[Run],
    credentials: &[Credentials],
    folder: &Folder,
    lab: &Shared,
) -> anyhow::Result<()> {
    let (mut done, mut to_do) = (Vec::new(), Vec::new());
    for (run, found) in order.iter().zip(stored_runs::find(folder.work(), order)) {
        match found {
            Ok(stored) => done.push(stored),
            Err(_) => to_do.push(run),
        }
    }
    if !done.is_empty() {
        let (done, all, shown) = (done.len(), order.len(), folder.path().display());
        output::note(format_args!(
            "{done} of the {all} runs in {shown} are finished already."
        ));
    }
    for run in &done {
        if let Err(error) = restore_report(run, folder) {
            output::warn(format_args!(
                "the report of {} was not made again: {error:#}",
                run.name
            ));
        }
    }
    for (number, run) in (done.len() + 1..).zip(to_do) {
        if lab.interrupted.load(Ordering::Relaxed) {
            break;
        }
        ensure!(
            done.iter().all(|stored| stored.name != run.name()),
            "the folder {} holds another run of this sweep; rename the folder",
            run.name()
        );
        let name = format!("Run {number} of {} ({})", order.len(), describe(run.point));
        let prefix = format!("{number}/{} ", order.len());
        let progress = Progress::new(run_bar(prefix), &run.point.setup.endpoints, lab.interrupted);
        let record = perform_one(run, &credentials[run.index], folder, progress);
        for warning in &record.with_context(|| format!("{name} failed"))?.warnings {
            output::warn(format_args!("{name}: {warning}"));
        }
    }
    Ok(())
}

fn perform_one(
    run: &Run<'_>,
    credentials: &Credentials,
    sweep: &Folder,
    progress: Progress<'_>,
) -> anyhow::Result<Record> {
    let setup = run.setup();
    let path = sweep.work().join(run.name());
    let claims = &mut Claims::reading(files_read(run.point));
    let mut folder = Folder::claim(Some(&path), true, &Plan::serving(&setup.endpoints), claims)?;
    let record = perform::perform(&setup, credentials, &mut folder, progress)?;
    if setup.capture {
        report_point(folder.work(), &sweep.path().join(run.name()), &record)?;
    }
    folder.commit()?;
    Ok(record)
}

/// Analyzes a run's captures again, if its handshakes or its page are missing or cut short.
fn restore_report(run: &StoredRun, sweep: &Folder) -> anyhow::Result<()> {
    let folder = sweep.work().join(&run.name);
    let has_page = StoredReport::find(&folder)?.is_whole;
    if run.record.capture.is_none() || has_page && folder.join("handshakes.jsonl").exists() {
        return Ok(());
    }
    report_point(&folder, &sweep.path().join(&run.name), &run.record)
}

fn report_point(folder: &Path, name: &Path, record: &Record) -> anyhow::Result<()> {
    let setting = Setting {
        sweep_page: Some("../report.html".into()),
        ..Setting::of(record)
    };
    report_run(folder, name, setting, None)
}
