//! `tlsprof probe`

mod lab;
mod ml_dsa;
mod rows;
mod sweep;
mod targets;
mod wording;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{bail, ensure};
use tlsprof_dissect::units::parse_duration;
use tlsprof_reports::probe::{Endpoint, Fleet, Single};
use tlsprof_reports::text::plural;
use tlsprof_workload::endpoint::KeyExchange;
use tlsprof_workload::endpoint::probe::{Outcome, Prober};
use tlsprof_workload::lab::Network;

use super::Verdict;
use crate::output::{self, Claims, OutputArgs, ReportArgs};
use crate::signals;
use lab::Lab;
use sweep::Sweep;
use targets::{ConnectArgs, Entry};

const EXAMPLES: &str = "\
The probe tries every address of each target, with one handshake at a time for
each address. It sends no request and accepts any certificate. The exit status
is 2 if no handshake with any endpoint succeeds.

Examples:
  tlsprof probe staging.example.com
  tlsprof probe 192.0.2.10:8443 --server-name example.com --require post-quantum
  tlsprof probe --targets hosts.txt --report ready
  tlsprof probe smtp://mail.example.com db.example.com:5432
  tlsprof probe example.com --transport quic
  tlsprof probe --lab black-hole=1400";

const STANDARD_INPUT: &str = "-";
const MAX_TIMEOUT: Duration = Duration::from_secs(600);

/// Test whether servers, and the network paths to them, are ready for ML-KEM
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// HOST[:PORT], [IPV6]:PORT or a URL; the port is 443 unless given
    #[arg(value_name = "TARGET")]
    target: Vec<String>,

    /// A file with a target on each line, and `#` before comments; `-` is standard input
    #[arg(long, value_name = "FILE")]
    targets: Vec<PathBuf>,

    /// The post-quantum key exchange to offer
    #[arg(long, value_name = "NAME", default_value = "X25519MLKEM768")]
    kx: KeyExchange,

    /// The timeout of each handshake
    #[arg(long, value_name = "TIME", default_value = "3s", value_parser = parse_timeout)]
    timeout: Duration,

    /// How many addresses to probe at once
    #[arg(long, short, value_name = "N", default_value_t = 64)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=512))]
    jobs: u16,

    /// Exit with status 1 unless every endpoint reaches this verdict or a better one
    #[arg(long, value_enum, value_name = "VERDICT")]
    require: Option<Requirement>,

    /// Probe the lab's own server, with these settings of `run`
    #[arg(long, value_name = "KEY=VALUE,...", value_delimiter = ',', value_parser = lab::parse_setting)]
    #[arg(conflicts_with_all = ["target", "targets"])]
    lab: Vec<(String, String)>,

    #[command(flatten)]
    connect: ConnectArgs,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    report: ReportArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Requirement {
    /// Post-quantum clients can connect
    Ready,
    /// Post-quantum clients can connect, and the server chooses the post-quantum group
    PostQuantum,
}

pub(crate) fn run(mut args: Args) -> anyhow::Result<Verdict> {
    let lab = (!args.lab.is_empty()).then(|| Lab::enter(&args.lab, args.connect.transport));
    let lab = lab.transpose()?;
    signals::watch()?;
    if let Some(lab) = &lab {
        args.target = vec![Network::SERVER.to_string()];
        args.connect.transport = Some(lab.transport());
    }
    if args.target.iter().any(|text| text == STANDARD_INPUT) {
        args.target.retain(|text| text != STANDARD_INPUT);
        args.targets.push(STANDARD_INPUT.into());
    }
    args.connect.check()?;
    let claims = &mut Claims::reading(lab.iter().flat_map(Lab::files_read).chain(&args.targets));
    let out = args.output.open(claims)?;
    let report = args.report.open(args.output.force, claims)?;
    let mut sweep = Sweep {
        connect: &args.connect,
        prober: Prober::new(args.kx, args.timeout)?,
        jobs: args.jobs.into(),
        stop: Arc::default(),
    };

    let is_fleet = args.target.len() > 1 || !args.targets.is_empty();
    let places = sweep.resolve(&args.entries()?);
    for (_, why) in places
        .iter()
        .filter_map(|place| place.target.as_ref().err())
    {
        ensure!(is_fleet, "{why}");
        output::warn(why);
    }
    // With one endpoint, an interruption leaves nothing to keep.
    if places.len() > 1 {
        sweep.stop = signals::stop_request()?;
    }
    let outcomes = match lab {
        Some(lab) => lab.on_client(|| sweep.probe(&places))??,
        None => sweep.probe(&places)?,
    };
    if sweep.stop.load(Relaxed) && outcomes.iter().all(Option::is_none) {
        bail!("interrupted before the probe of any endpoint was finished");
    }

    let endpoints = rows::endpoints(&places, &outcomes, args.kx, args.connect.transport());
    let unfinished = places.len() - endpoints.len();
    let format = args.output.format;
    match endpoints.split_first().filter(|_| !is_fleet) {
        Some((first, others)) => out.show(&Single::new(first, others), format, report)?,
        None => out.show(
            &Fleet::new(&endpoints, unfinished, wording::kem(args.kx)),
            format,
            report,
        )?,
    }
    let left_out = (unfinished > 0).then(|| {
        format!(
            "the interruption left out {}",
            plural(unfinished, "endpoint")
        )
    });
    left_out.iter().for_each(output::warn);
    if !outcomes.iter().flatten().any(Outcome::has_success) {
        match &endpoints[..] {
            [Endpoint { facts, .. }, ..] if !is_fleet => bail!(
                "no handshake with {} completed. {}",
                facts.name(),
                facts.remedy.unwrap_or_default()
            ),
            _ => {
                bail!("no handshake with any endpoint completed; the result has each one's remedy")
            }
        }
    }
    let Some(wanted) = args.require else {
        return Ok(Verdict::Done);
    };
    let breaches = endpoints
        .iter()
        .filter_map(|endpoint| wanted.breach(endpoint));
    Ok(output::verdict(breaches.chain(left_out)))
}

impl Args {
    fn entries(&self) -> anyhow::Result<Vec<Entry>> {
        let mut entries = Vec::from_iter(self.target.iter().map(|text| self.connect.entry(text)));
        for path in &self.targets {
            entries.extend(self.connect.read_list(path)?);
        }
        ensure!(
            !entries.is_empty(),
            "name a target as HOST[:PORT] or a URL, or name a list of targets with --targets"
        );
        Ok(entries)
    }
}

impl Requirement {
    fn breach(self, endpoint: &Endpoint) -> Option<String> {
        let breach = match self {
            _ if endpoint.facts.ready != Some(true) => {
                "the probe did not show that the server and the path are ready"
            }
            Self::PostQuantum if !endpoint.words.is_post_quantum => {
                "the server chose a classical group"
            }
            _ => return None,
        };
        Some(format!("{}: {breach}", endpoint.facts.name()))
    }
}

fn parse_timeout(text: &str) -> Result<Duration, String> {
    let timeout = parse_duration(text).map_err(|error| error.to_string())?;
    if timeout.is_zero() || timeout > MAX_TIMEOUT {
        return Err(format!(
            "the timeout must be above zero, and at most {MAX_TIMEOUT:?}"
        ));
    }
    Ok(timeout)
}
