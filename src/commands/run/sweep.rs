//! `tlsprof run` with several points: begins a sweep, or takes one up where it stopped.

use std::path::Path;
use std::sync::atomic::Ordering;

use crate::output::draft::Access;
use anyhow::{Context, ensure};
use tlsprof_workload::endpoint::Credentials;
use tlsprof_workload::scenario::{Point, Scenario};

use super::Shared;
use crate::lab::folder::{self, Folder, Plan, SCENARIO_FILE};
use crate::lab::progress::Progress;
use crate::lab::results::{draw_again, report_sweep};
use crate::lab::stored_runs;
use crate::lab::sweep::{Run, describe, run_names, shuffled, stored_sweep};
use crate::output::{self, Claims};

/// A folder for the sweep. One that holds this very sweep is taken up where it stopped.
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
        return Folder::take_up(path, &plan, claims);
    }
    let folder = Folder::claim(named, force, &plan, claims)?;
    let file = folder.work().join(SCENARIO_FILE);
    folder::write(&file, scenario.to_toml().as_bytes(), Access::Usual)?;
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
        output::note(format_args!(
            "{} keeps its earlier results",
            folder.path().display()
        ));
        return performed;
    }
    if finished < all {
        folder.spare_earlier_results()?;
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
    output::note(format_args!(
        "Report: {}",
        folder.join("report.html").display()
    ));
    if let Some(report) = &lab.report {
        draw_again(&folder, report)?;
    }
    ensure!(
        records.iter().any(|record| record.handshakes.completed > 0),
        "no handshake was completed; the warnings above say how they ended"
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
        if let Err(error) = run.restore_report(folder) {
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
            "the folder {} holds another run of this sweep; rename it",
            run.name()
        );
        let name = format!("Run {number} of {} ({})", order.len(), describe(run.point));
        let prefix = format!("{number}/{} ", order.len());
        let progress = Progress::new(prefix, &run.point.setup.endpoints, lab.interrupted);
        let record = run.perform(&credentials[run.index], folder, progress);
        for warning in &record.with_context(|| format!("{name} failed"))?.warnings {
            output::warn(format_args!("{name}: {warning}"));
        }
    }
    Ok(())
}
