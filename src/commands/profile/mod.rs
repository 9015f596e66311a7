//! `tlsprof profile`: an unmodified program's own time, joined to its packets.

mod account;
mod child;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use anyhow::Context;
use tlsprof_capture::{LiveCapture, LiveOptions, Recorder};
use tlsprof_dissect::Side;
use tlsprof_reports::draft;
use tlsprof_reports::text::plural;
use tlsprof_workload::profile::{Collector, Installation, obstacle};

use super::Verdict;
use crate::lab::folder::{Folder, Plan};
use crate::lab::journal::Journal;
use crate::lab::record::{CaptureCounts, Profiled, Record};
use crate::lab::results;
use crate::lab::setting::Setting;
use crate::output::{self, Claims, OutputArgs};
use crate::signals;
use child::{Child, Signals};

const EXAMPLES: &str = "\
The program must be dynamically linked to OpenSSL 3 or later, and stay in the
foreground. Signals reach it, and its exit status is tlsprof's.

Examples:
  tlsprof profile -- curl -so /dev/null https://example.com
  sudo tlsprof profile -i eth0 --filter 'port 443' -- nginx -g 'daemon off;'
  tlsprof profile --out edge -- haproxy -db -f haproxy.cfg";

/// How often the program's batches are taken, which no writer waits for.
const COLLECT_EVERY: Duration = Duration::from_millis(20);
/// By then a program that will use OpenSSL has usually begun to.
const PATIENCE: Duration = Duration::from_secs(2);

/// Run an unmodified OpenSSL program, and split its time in each handshake
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The program and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,

    /// The folder for spans, keys and reports [default: a new tlsprof-run-N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Capture on this interface too, for the whole breakdown
    #[arg(long, short, value_name = "NAME")]
    interface: Option<String>,

    /// Capture only these packets, as in 'port 443'
    #[arg(long, value_name = "FILTER", requires = "interface")]
    filter: Option<String>,

    /// Log the secrets that open application data too
    #[arg(long)]
    all_secrets: bool,

    #[command(flatten)]
    output: OutputArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Verdict> {
    let held = Signals::hold()?;
    // Its arguments may hold passwords, so no result names more than the program.
    let program = Path::new(&args.command[0])
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let files: Vec<_> = args
        .command
        .iter()
        .map(PathBuf::from)
        .filter(|path| path.is_file())
        .collect();
    let claims = &mut Claims::reading(&files);
    let mut folder = Folder::claim(
        args.out.as_deref(),
        args.output.force,
        &Plan::default(),
        claims,
    )?;
    let out = args.output.open(claims)?;
    let installation =
        Installation::new(args.all_secrets).context("cannot prepare the preloaded library")?;
    let journals = (
        Journal::of_spans(folder.work())?,
        Journal::of_keys(folder.work())?,
    );
    let recorder = args
        .interface
        .as_ref()
        .map(|name| start_capture(name, &args, folder.work()))
        .transpose()?;
    let mut record = Record::new();

    let obstacle = obstacle(&args.command[0]);
    if let Some(why) = obstacle {
        record.warn(format!(
            "{program} {why}. Only its CPU time and its wait for a CPU are measured."
        ));
    }
    let mut child = Child::start(
        &args.command,
        obstacle.is_none().then_some(&installation),
        held,
    )?;
    folder.keep_records();
    let is_over = AtomicBool::new(false);
    let (ended, (collector, written)) = thread::scope(|scope| {
        let collecting = scope.spawn(|| collect(&installation, &journals, &is_over));
        let mut is_told = obstacle.is_some();
        let ended = child.wait(|running| {
            if !is_told && running > PATIENCE && !installation.has_entered() {
                is_told = true;
                output::note(format_args!("{program} has not used OpenSSL 3 so far."));
            }
        });
        is_over.store(true, Ordering::Release);
        (
            ended,
            collecting
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        )
    });
    let ended = ended?;
    if obstacle.is_none() && !installation.has_entered() {
        record.warn(format!("{program} never used a dynamically linked OpenSSL 3. Only its CPU time and its wait for a CPU were measured."));
    }
    if let lost @ 1.. = installation.dropped() {
        record.warn(format!("{} of timings were dropped so as not to hold {program} up, so some handshakes lack spans or keys. Put --out on a faster disk.", plural(lost, "set")));
    }
    if ended.left_processes {
        record.warn(format!("{program} left processes behind, which were not followed further. Keep a server in the foreground: nginx -g 'daemon off;', or haproxy -db."));
    }
    drop(installation);
    child.release_signals()?;
    signals::watch()?;
    if let Err(error) = &written {
        record.warn(format!("{error:#}; the spans and keys end early."));
    }

    record.add_profile(Profiled {
        program,
        elapsed_us: ended.elapsed.as_micros() as f64,
        cpu_us: ended.cpu.as_micros() as f64,
        run_queue_us: ended.run_queue.map(|wait| wait.as_micros() as f64),
        sides: collector.splits,
    });
    if written.is_err() || record.handshakes.completed + record.handshakes.failed == 0 {
        folder.spare_earlier_results()?;
    }
    // An empty one would draw advice about SSLKEYLOGFILE.
    let keys = folder.work().join("keys.log");
    if keys.metadata()?.len() == 0 {
        fs::remove_file(keys)?;
    }
    let is_captured = recorder.is_some();
    if let Some(recorder) = recorder {
        finish_capture(recorder, &mut record, folder.work())?;
    }
    record.write(folder.work())?;
    match is_captured {
        true => results::report_run(
            folder.work(),
            folder.path(),
            Setting::of(&record),
            Some((out, args.output.format)),
        )?,
        false => account::report(&record, folder.work(), out, args.output.format)?,
    }
    output::note(format_args!(
        "Report: {}",
        folder.commit()?.join("report.html").display()
    ));
    Ok(ended.verdict())
}

/// Which side it is shows only later, so the file begins as the server's.
fn start_capture(interface: &str, args: &Args, folder: &Path) -> anyhow::Result<Recorder> {
    let mut options = LiveOptions::new(interface);
    options.filter.clone_from(&args.filter);
    Ok(Recorder::start(
        LiveCapture::open(&options)?,
        &folder.join("server.pcapng"),
    )?)
}

fn finish_capture(recorder: Recorder, record: &mut Record, folder: &Path) -> anyhow::Result<()> {
    let (counts, side) = (recorder.finish(None)?, record.profiled_side());
    if side == Side::Client {
        draft::without_interruption(|| {
            fs::rename(folder.join("server.pcapng"), folder.join("client.pcapng"))
        })?;
    }
    let earlier = record.warnings.len();
    record.add_capture(
        side,
        CaptureCounts {
            packets: counts.frames,
            dropped: counts.dropped,
        },
    );
    record.warnings[earlier..].iter().for_each(output::warn);
    Ok(())
}

/// After a failure to write it goes on counting, so that the program never notices.
fn collect(
    installation: &Installation,
    (spans, keys): &(Journal, Journal),
    is_over: &AtomicBool,
) -> (Collector, anyhow::Result<()>) {
    /// So much is written at once, which bounds memory however fast batches come.
    const ENOUGH_BYTES: usize = 1 << 20;
    let (mut collector, mut reader, mut written) =
        (Collector::default(), installation.reader(), Ok(()));
    let mut store = |collector: &mut Collector| {
        let lines = std::mem::take(&mut collector.lines);
        if written.is_ok() && !(lines.spans.is_empty() && lines.keys.is_empty()) {
            written = keys
                .append(|out| out.write_all(&lines.keys))
                .and_then(|()| spans.append(|out| out.write_all(&lines.spans)));
        }
    };
    loop {
        let is_last = is_over.load(Ordering::Acquire);
        while let Some(batch) = reader.next(is_last) {
            collector.add(batch);
            if collector.lines.spans.len() > ENOUGH_BYTES {
                store(&mut collector);
            }
        }
        if is_last {
            collector.finish();
            store(&mut collector);
            return (collector, written);
        }
        store(&mut collector);
        thread::sleep(COLLECT_EVERY);
    }
}
