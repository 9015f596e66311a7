//! `tlsprof run`: handshakes in the lab network, captured and then analyzed like any capture.
//!
//! The client and the server are child processes, so that each has its own CPU time and memory.
//! This process holds the network, the captures and the meters.

mod args;
mod facts;
pub(super) mod folder;
mod host;
mod perform;
pub(super) mod progress;
mod record;
mod side;
mod sweep;

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, bail};
use tlsprof_workload::endpoint::Credentials;
use tlsprof_workload::lab::{self, Network, Path};
use tlsprof_workload::meter::EnergyMeter;
use tlsprof_workload::scenario::{Point, Setup};

pub(crate) use args::Args;
pub(crate) use facts::stored_facts;
pub(crate) use sweep::stored_sweep;

use super::Verdict;
use super::analyze::lab::draw_again;
use super::interrupt::interrupt_flag;
use crate::output::{self, Destination, Format, ReportDir};
use folder::Folder;
use progress::Progress;
use record::Record;

pub(crate) fn run(args: Args) -> anyhow::Result<Verdict> {
    if args.lab_side {
        side::obey_parent();
    }
    let scenario = args.scenario()?;
    let points = scenario.points()?;
    let credentials = points.iter().map(prepare).collect::<Result<Vec<_>, _>>()?;
    let mut out = args.output.open()?;
    if args.dry_run {
        out.write_all(scenario.to_toml().as_bytes())?;
        out.finish()?;
        return Ok(Verdict::Done);
    }

    let report = args.report.open(args.output.force)?;
    lab::gain_privileges()?;
    let lab = Lab {
        interrupted: &*interrupt_flag()?,
        out: (out, args.output.format),
        report,
    };
    match &points[..] {
        [Point { setup, .. }] if setup.repeats == 1 => {
            let folder = Folder::claim(args.folder(), args.output.force)?;
            run_once(setup, &credentials[0], &folder, lab)?;
        }
        _ => {
            check_congestion_controls(&points)?;
            let folder = Folder::claim_for_sweep(args.folder(), args.output.force, &scenario)?;
            sweep::run(&points, &credentials, &folder, lab)?;
        }
    }
    Ok(Verdict::Done)
}

/// What a run and a sweep both need beside their settings.
struct Lab<'a> {
    interrupted: &'a AtomicBool,
    out: (Destination, Format),
    /// Where a second copy of the report is wanted.
    report: Option<ReportDir>,
}

/// Makes a point's certificates, and finds out now what would stop it later.
fn prepare(point: &Point) -> anyhow::Result<Credentials> {
    EnergyMeter::open(&point.setup.energy).context("--energy")?;
    let settings = &point.setup.endpoints;
    let mut pinned = settings.server_cpus.iter().chain(&settings.client_cpus);
    if let Some(cpu) = pinned.find(|&&cpu| host::lacks_cpu(cpu)) {
        bail!("this host has no CPU {cpu}; they count from 0 in server-cpus and client-cpus");
    }
    let credentials = Credentials::prepare(settings);
    match &point.labels[..] {
        [] => Ok(credentials?),
        _ => credentials.with_context(|| sweep::describe(point)),
    }
}

/// Only the kernel knows which it has, and it may have to load a module to say.
fn check_congestion_controls(points: &[Point]) -> anyhow::Result<()> {
    let names = points.iter().map(|p| perform::tcp_congestion(&p.setup));
    for name in names.collect::<BTreeSet<_>>() {
        Network::build(&Path::default(), name, 0)?;
    }
    Ok(())
}

fn run_once(
    setup: &Setup,
    credentials: &Credentials,
    folder: &Folder,
    lab: Lab,
) -> anyhow::Result<()> {
    let progress = Progress::new(String::new(), &setup.endpoints, lab.interrupted);
    let record = perform::perform(setup, credentials, folder.path(), progress)?;
    record.warnings.iter().for_each(output::warn);
    if setup.capture {
        output::report_run(folder.path(), facts::of(&record), Some(lab.out))?;
    } else {
        print_without_capture(&record, lab.out)?;
        let path = folder.path().join(record::FILE);
        output::note(format_args!("Results: {}", path.display()));
    }
    match &lab.report {
        Some(report) if setup.capture => draw_again(folder.path(), report)?,
        Some(report) => report.write(&facts::without_capture(&record))?,
        None => {}
    }
    if record.handshakes.completed == 0 && !record.interrupted {
        bail!("no handshake was completed; the warnings above say how they ended");
    }
    Ok(())
}

fn print_without_capture(
    record: &Record,
    (mut out, format): (Destination, Format),
) -> anyhow::Result<()> {
    match format {
        Format::Text => out.text(&facts::without_capture(record))?,
        Format::Json => out.json(record)?,
        Format::Jsonl => out.json_line(record)?,
        Format::Csv => out.csv([&record.handshakes])?,
    }
    out.finish()
}
