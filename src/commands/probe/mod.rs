//! `tlsprof probe`

mod lab;
mod report;
mod wording;

use std::time::Duration;

use anyhow::ensure;

use tlsprof_dissect::units::parse_duration;
use tlsprof_workload::endpoint::KeyExchange;
use tlsprof_workload::endpoint::probe::{self, Attempt, Prober, Step, next_step};
use tlsprof_workload::lab::Network;

use super::Verdict;
use super::standalone::resolve;
use crate::lab::progress;
use crate::output::{self, Claims, OutputArgs};
use crate::signals;
use lab::Lab;
use report::Report;

const EXAMPLES: &str = "\
The probe makes at most 12 handshakes, one at a time. It sends no request and
accepts any certificate. The exit status is 2 if no handshake completes.

Examples:
  tlsprof probe staging.example.com
  tlsprof probe 192.0.2.10:8443 --server-name example.com --require post-quantum
  tlsprof probe --lab black-hole=1400";

const DEFAULT_PORT: u16 = 443;
const MAX_TIMEOUT: Duration = Duration::from_secs(600);

/// Test whether a server, and the network path to the server, are ready for ML-KEM
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The server; the port is 443 unless given
    #[arg(value_name = "HOST[:PORT]", required_unless_present = "lab")]
    server: Option<String>,

    /// The server name to send (SNI) [default: HOST]
    #[arg(long, value_name = "NAME")]
    server_name: Option<String>,

    /// The post-quantum key exchange to offer
    #[arg(long, value_name = "NAME", default_value = "X25519MLKEM768")]
    kx: KeyExchange,

    /// The timeout of each handshake
    #[arg(long, value_name = "TIME", default_value = "3s", value_parser = parse_timeout)]
    timeout: Duration,

    /// Exit with status 1 unless the probe reaches this verdict or a better one
    #[arg(long, value_enum, value_name = "VERDICT")]
    require: Option<Requirement>,

    /// Probe the lab's own server, with these settings of `run`
    #[arg(long, value_name = "KEY=VALUE,...", value_delimiter = ',', value_parser = lab::parse_setting)]
    #[arg(conflicts_with = "server")]
    lab: Vec<(String, String)>,

    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Requirement {
    /// Post-quantum clients can connect
    Ready,
    /// Post-quantum clients can connect, and the server chooses the post-quantum group
    PostQuantum,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Verdict> {
    let lab = args.server.is_none().then(|| Lab::enter(&args.lab));
    let lab = lab.transpose()?;
    signals::watch()?;
    let claims = &mut Claims::reading(lab.iter().flat_map(Lab::files_read));
    let mut out = args.output.open(claims)?;
    out.outlive_reader();

    let target = args.server.unwrap_or_else(|| Network::SERVER.to_string());
    let (host, address) = resolve(&target, DEFAULT_PORT)?;
    let name = args.server_name.as_deref().unwrap_or(host);
    let prober = Prober::new(address, name, args.kx, args.timeout)?;
    let (verdict, attempts) = match lab {
        Some(lab) => lab.on_client(|| investigate(&prober))??,
        None => investigate(&prober)?,
    };

    Report::new(address, args.kx, verdict, &attempts).write(&mut out, args.output.format)?;
    out.finish()?;
    ensure!(
        attempts.iter().any(Attempt::is_complete),
        "no handshake with {address} completed. {}",
        wording::remedy(verdict, &attempts).unwrap_or_default()
    );
    let breach = args.require.and_then(|wanted| wanted.breach(verdict));
    Ok(output::verdict(breach))
}

fn investigate(prober: &Prober) -> anyhow::Result<(probe::Verdict, Vec<Attempt>)> {
    let bar = progress::bar("{wide_msg}");
    let mut attempts = Vec::new();
    loop {
        match next_step(&attempts) {
            Step::Conclude(verdict) => return Ok((verdict, attempts)),
            Step::Try(shape) => {
                let number = attempts.len() + 1;
                bar.set_message(format!("Handshake {number}: {}", wording::shape(shape)));
                attempts.push(prober.attempt(shape)?);
            }
        }
    }
}

impl Requirement {
    fn breach(self, verdict: probe::Verdict) -> Option<&'static str> {
        match (self, verdict) {
            _ if verdict.is_ready() != Some(true) => {
                Some("the probe did not show that the server and the path are ready")
            }
            (Self::PostQuantum, probe::Verdict::ReadyButClassical) => {
                Some("the server chose a classical group")
            }
            _ => None,
        }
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
