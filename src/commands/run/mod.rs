//! `tlsprof run`: handshakes in the lab network, captured and then analyzed like any capture.

mod args;
mod sweep;

use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use anyhow::bail;
pub(crate) use args::Args;
use tlsprof_reports::ChartStyle;
use tlsprof_reports::text::printable_source;
use tlsprof_workload::endpoint::Credentials;
use tlsprof_workload::lab;
use tlsprof_workload::scenario::{Point, Setup};

use super::Verdict;
use crate::lab::folder::{Folder, Plan};
use crate::lab::progress::{Progress, run_bar};
use crate::lab::record::{self, Record};
use crate::lab::results::{draw_again, report_run};
use crate::lab::setting::Setting;
use crate::lab::{check_congestion_controls, facts, files_read, perform, prepare, side};
use crate::output::draft::resolve;
use crate::output::{self, Claims, Destination, Format, ReportDir};
use crate::signals;

pub(crate) fn run(args: Args) -> anyhow::Result<Verdict> {
    if args.lab_side {
        side::run_as_child();
    }
    let (scenario, file) = args.scenario()?;
    let points = scenario.points()?;
    let credentials = points.iter().map(prepare).collect::<Result<Vec<_>, _>>()?;
    let mut claims = Claims::reading(points.iter().flat_map(files_read).chain(&file));
    if args.dry_run {
        signals::watch()?;
        let mut out = args.output.open(&mut claims)?;
        out.write_all(printable_source(&scenario.to_toml()).as_bytes())?;
        out.finish()?;
        return Ok(Verdict::Done);
    }

    lab::gain_privileges()?;
    let interrupted = signals::stop_request()?;
    check_congestion_controls(&points)?;
    let (named, force) = (args.folder(), args.output.force);
    let only = match &points[..] {
        [Point { setup, .. }] if setup.repeats == 1 => Some(setup),
        _ => None,
    };
    let folder = match only {
        Some(setup) => Folder::claim(named, force, &Plan::serving(&setup.endpoints), &mut claims)?,
        None => sweep::claim(named, force, &scenario, &mut claims)?,
    };
    // The run's own folder gets a report in any case.
    let is_elsewhere = |report: &PathBuf| resolve(report) != resolve(folder.path());
    let report = if args.report.report.as_ref().is_some_and(is_elsewhere) {
        args.report.open(force, &mut claims)?
    } else {
        let own = args.report.unclaimed();
        own.filter(|report| report.style != ChartStyle::default())
    };
    let lab = Shared {
        interrupted: &interrupted,
        out: (args.output.open(&mut claims)?, args.output.format),
        report,
    };
    match only {
        Some(setup) => run_once(setup, &credentials[0], folder, lab)?,
        None => sweep::run(&points, &credentials, folder, lab)?,
    }
    Ok(Verdict::Done)
}

/// What a run and a sweep both need beside their settings.
struct Shared<'a> {
    interrupted: &'a AtomicBool,
    out: (Destination, Format),
    /// Where a second copy of the report is wanted.
    report: Option<ReportDir>,
}

fn run_once(
    setup: &Setup,
    credentials: &Credentials,
    mut folder: Folder,
    lab: Shared,
) -> anyhow::Result<()> {
    let progress = Progress::new(run_bar(String::new()), &setup.endpoints, lab.interrupted);
    let record = perform::perform(setup, credentials, &mut folder, progress)?;
    record.warnings.iter().for_each(output::warn);
    if record.interrupted {
        folder.keep_earlier_results()?;
    }
    let (label, file) = if setup.capture {
        let setting = Setting::of(&record);
        report_run(folder.work(), folder.path(), setting, Some(lab.out))?;
        ("Report", "report.html")
    } else {
        print_without_capture(&record, lab.out)?;
        ("Results", record::FILE)
    };
    let folder = folder.commit()?;
    output::note(format_args!("{label}: {}", folder.join(file).display()));
    match &lab.report {
        Some(report) if setup.capture => draw_again(&folder, report)?,
        Some(report) => report.write(&facts::without_capture(&record))?,
        None => {}
    }
    if record.handshakes.completed == 0 && !record.interrupted {
        bail!("no handshake was completed; the warnings above say why the connections failed");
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
