//! `tlsprof profile`: an unmodified program's own time, joined to its packets.

mod account;
mod child;
mod records;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::Context;
use tlsprof_capture::LiveOptions;
use tlsprof_dissect::Side;
use tlsprof_reports::text::plural;
use tlsprof_workload::profile::{Installation, obstacle, privileged};

use super::Verdict;
use crate::lab::folder::{Folder, Plan};
use crate::lab::record::{Profiled, Record};
use crate::lab::results;
use crate::lab::setting::Setting;
use crate::output::{self, Claims, OutputArgs};
use crate::signals;
use child::{Child, Signals};
use records::Records;

const EXAMPLES: &str = "\
The program must be dynamically linked to OpenSSL 3 or 4, and stay in the
foreground. tlsprof passes signals on, and exits with the program's status.

Examples:
  tlsprof profile -- curl -so /dev/null https://example.com
  sudo tlsprof profile -i eth0 --filter 'port 443' -- nginx -g 'daemon off;'
  tlsprof profile --out edge -- haproxy -db -f haproxy.cfg";

const ONLY_CPU: &str = "The program's handshakes cannot be seen, so only its CPU time and its wait \
    for a CPU are measured.";
/// A program that uses OpenSSL has usually made its first call within this time.
const TLS_START_TIME: Duration = Duration::from_secs(2);

/// Run an unmodified OpenSSL program, and show where its time goes in each handshake
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The program and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,

    /// The folder for spans, keys and reports [default: a new tlsprof-run-N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Also capture packets on this interface, to add the network and the peer to the breakdown
    #[arg(long, short, value_name = "NAME")]
    interface: Option<String>,

    /// Capture only these packets, as in 'port 443'
    #[arg(long, value_name = "FILTER", requires = "interface")]
    filter: Option<String>,

    /// Also log the secrets that decrypt application data
    #[arg(long)]
    all_secrets: bool,

    #[command(flatten)]
    output: OutputArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Verdict> {
    let held = Signals::hold()?;
    // The arguments may hold passwords, so the results name only the program.
    let file_name = Path::new(&args.command[0]).file_name().unwrap_or_default();
    let program = file_name.display().to_string();
    let paths = args.command.iter().map(Path::new);
    let claims = &mut Claims::reading(paths.filter(|path| path.is_file()));
    let named = args.out.as_deref();
    let mut folder = Folder::claim(named, args.output.force, &Plan::default(), claims)?;
    let out = args.output.open(claims)?;
    let installation =
        Installation::new(args.all_secrets).context("cannot prepare the preloaded library")?;
    let capture = args.interface.as_ref().map(|name| {
        let mut options = LiveOptions::new(name);
        options.filter.clone_from(&args.filter);
        options
    });
    let mut records = Records::start(folder.work(), capture)?;
    let mut record = Record::new();

    let obstacle = obstacle(&args.command[0]);
    if let Some(why) = &obstacle {
        record.warn(format!("{why}. {ONLY_CPU}"));
    }
    let preload = obstacle.is_none().then_some(&installation);
    let mut child = Child::start(&args.command, preload, held)?;
    let why_unseen = || why_unseen(&program, &args.command);
    folder.keep_records();
    let is_over = AtomicBool::new(false);
    let (ended, collector) = thread::scope(|scope| {
        let collecting = scope.spawn(|| records.collect(&installation, &is_over));
        let (mut reported_no_tls, mut reported_drops) = (obstacle.is_some(), false);
        let ended = child.wait(|running| {
            if !reported_no_tls && running > TLS_START_TIME && !installation.uses_openssl() {
                reported_no_tls = true;
                output::note(format_args!("So far, {}.", why_unseen()));
            }
            if !reported_drops && installation.dropped() > 0 {
                reported_drops = true;
                output::warn(format_args!(
                    "tlsprof has fallen behind {program}, and is losing timings."
                ));
            }
        });
        is_over.store(true, Ordering::Release);
        (ended, collecting.join())
    });
    let collector = collector.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    let ended = ended?;
    if obstacle.is_none() && !installation.uses_openssl() {
        record.warn(format!("{}. {ONLY_CPU}", why_unseen()));
    }
    if let lost @ 1.. = installation.dropped() {
        record.warn(format!(
            "{} of timings were dropped to avoid slowing {program} down, so some handshakes lack \
             spans or keys. Put --out on a faster disk.",
            plural(lost, "set")
        ));
    }
    if ended.left_processes {
        record.warn(format!(
            "{program} left processes behind, and tlsprof stopped profiling them. Keep a server \
             in the foreground: nginx -g 'daemon off;', or haproxy -db."
        ));
    }
    drop(installation);
    child.release_signals()?;
    signals::watch()?;

    // The capture is named after the side that the program took in most handshakes.
    let side = std::cmp::max_by_key(Side::Client, Side::Server, |&side| {
        collector.splits[side].complete + collector.splits[side].failed
    });
    record.add_profile(Profiled {
        program,
        elapsed_us: ended.elapsed.as_micros() as f64,
        cpu_us: ended.cpu.as_micros() as f64,
        run_queue_us: ended.run_queue.map(|wait| wait.as_micros() as f64),
        sides: collector.splits,
    });
    let recorded = records.finish(&mut record, side, folder.work());
    let is_whole = recorded.is_ok() && record.handshakes.completed + record.handshakes.failed > 0;
    let mut spared = Ok(());
    if !is_whole {
        spared = folder.keep_earlier_results();
    }
    // If a write fails, the summary is still printed before the error ends the command.
    let written = record.write(folder.work());
    let format = args.output.format;
    let reported = if args.interface.is_some() && recorded.is_ok() {
        let setting = Setting::of(&record);
        results::report_run(folder.work(), folder.path(), setting, Some((out, format)))
    } else {
        account::report(&record, folder.work(), out, format)
    };
    let reported = written.and(reported);
    if is_whole && reported.is_err() {
        spared = folder.keep_earlier_results();
    }
    let committed = spared.and_then(|()| folder.commit());
    let report = recorded.and(reported).and(committed)?.join("report.html");
    output::note(format_args!("Report: {}", report.display()));
    Ok(ended.verdict())
}

/// The program may have made calls that tlsprof did not see. For example, `env` or `taskset` may
/// have started a privileged program, into which the loader preloads nothing.
fn why_unseen(program: &str, command: &[OsString]) -> String {
    let unseen = format!("tlsprof saw no call to a dynamically linked OpenSSL 3 or 4 in {program}");
    match command.iter().find_map(|word| privileged(word)) {
        Some(why) => format!("{unseen}: {why}"),
        None => format!(
            "{unseen}. tlsprof cannot profile a process that gains privileges or is started \
             without LD_PRELOAD"
        ),
    }
}
