//! `tlsprof profile`: an unmodified program's own time, joined to its packets.

mod account;
mod child;
mod launched;
mod records;
mod running;
mod watch;

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tlsprof_capture::LiveOptions;
use tlsprof_dissect::Side;
use tlsprof_dissect::units::parse_duration;

use super::Verdict;
use crate::lab::folder::{Folder, Plan};
use crate::lab::record::Record;
use crate::lab::results;
use crate::lab::setting::Setting;
use crate::output::{self, Claims, OutputArgs};
use launched::Launched;
use running::Running;

const EXAMPLES: &str = "\
A program that is dynamically linked to OpenSSL 3 or 4 is timed from inside.
Any other server, and any server named with --pid, is watched from outside,
which needs the right to capture. A command must stay in the foreground.
tlsprof passes signals on to it, and exits with its status.

Examples:
  tlsprof profile -- curl -so /dev/null https://example.com
  sudo tlsprof profile -i eth0 --filter 'port 443' -- nginx -g 'daemon off;'
  sudo tlsprof profile -i eth0 --pid 4242 --duration 30s
  tlsprof profile --out edge -- haproxy -db -f haproxy.cfg";

/// Show where an unmodified program's time goes in each handshake
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The program and its arguments
    #[arg(
        value_name = "COMMAND",
        required_unless_present = "pid",
        trailing_var_arg = true
    )]
    command: Vec<OsString>,

    /// Watch this running server and its workers instead, without stopping or signalling them
    #[arg(long, conflicts_with_all = ["command", "all_secrets"])]
    pid: Option<NonZeroU32>,

    /// With --pid, stop after this long [default: at Ctrl-C, or when the server ends]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, conflicts_with = "command")]
    duration: Option<Duration>,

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

enum Target<'a> {
    Launched(Launched<'a>),
    Running(Running),
}

pub(crate) fn run(args: Args) -> anyhow::Result<Verdict> {
    let target = match args.pid {
        Some(pid) => Target::Running(Running::find(pid.get(), args.duration)?),
        None => Target::Launched(Launched::prepare(&args.command, args.all_secrets)?),
    };
    let paths = args.command.iter().map(Path::new);
    let claims = &mut Claims::reading(paths.filter(|path| path.is_file()));
    let named = args.out.as_deref();
    let mut folder = Folder::claim(named, args.output.force, &Plan::default(), claims)?;
    let out = args.output.open(claims)?;
    let capture = args.interface.as_ref().map(|name| {
        let mut options = LiveOptions::new(name);
        options.filter.clone_from(&args.filter);
        options
    });
    let mut record = Record::new();
    let (records, profiled, verdict) = match target {
        Target::Launched(program) => program.profile(capture, &mut folder, &mut record)?,
        Target::Running(server) => server.profile(capture, &mut folder, &mut record)?,
    };

    // The capture is named after the side that the program took in most handshakes.
    let side = std::cmp::max_by_key(Side::Client, Side::Server, |&side| {
        profiled.sides[side].complete + profiled.sides[side].failed
    });
    record.add_profile(profiled);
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
    Ok(verdict)
}
