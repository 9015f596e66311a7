//! `tlsprof compare`

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use tlsprof_dissect::units::parse_share;
use tlsprof_reports::{Comparison, Gate};

use super::Verdict;
use crate::input::{Inputs, Need};
use crate::output::{self, Claims, OutputArgs, ReportArgs};

const EXAMPLES: &str = "\
Examples:
  tlsprof compare run-ecdsa/ run-mldsa/ --report report/
  tlsprof compare old.pcap new.pcap --keylog old.keys --keylog new.keys
  tlsprof compare baseline.jsonl today.pcap --max-regression 10%";

/// Compare two captures or runs, cause by cause
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A capture, a run's folder, or results stored as JSON or JSON Lines
    before: PathBuf,

    /// The same, after the change
    after: PathBuf,

    /// TLS key log for either side; may be repeated [default: $SSLKEYLOGFILE]
    #[arg(long, value_name = "FILE")]
    keylog: Vec<PathBuf>,

    /// BEFORE's traffic, captured at the other end
    #[arg(long, value_name = "CAPTURE")]
    before_peer: Vec<PathBuf>,

    /// AFTER's traffic, captured at the other end
    #[arg(long, value_name = "CAPTURE")]
    after_peer: Vec<PathBuf>,

    /// Exit 1 if the median or p95 latency rose by more than this, such as 10%
    #[arg(long, value_name = "PERCENT", value_parser = parse_share)]
    max_regression: Option<f64>,

    /// Exit 1 if less than this share of AFTER's handshakes completed
    #[arg(long, value_name = "PERCENT", value_parser = parse_share)]
    min_complete: Option<f64>,

    /// Exit 1 if less than this share of AFTER's key exchanges is post-quantum
    #[arg(long, value_name = "PERCENT", value_parser = parse_share)]
    min_post_quantum: Option<f64>,

    /// Threads to analyze with [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    report: ReportArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Verdict> {
    ensure!(
        [&args.before, &args.after] != [Path::new("-"); 2],
        "standard input can be only one of the two sides"
    );
    let before = args.inputs(&args.before, &args.before_peer);
    let after = args.inputs(&args.after, &args.after_peer);
    let mut claims = Claims::reading([before.files(), after.files()].concat());
    let report = args.report.open(args.output.force, &mut claims)?;
    let out = args.output.open(&mut claims)?;
    let (before, after) = (before.analyze()?, after.analyze()?);
    #[cfg(all(feature = "lab", target_os = "linux"))]
    let [before, after] =
        [(before, &args.before), (after, &args.after)].map(|((analysis, provenance), path)| {
            let setting = crate::lab::setting::Setting::stored_or_warn(path, None);
            (setting.apply(analysis), provenance)
        });
    let comparison = match Comparison::new([&before, &after]) {
        Err(nothing) if args.max_regression.is_some() || args.floors().next().is_some() => {
            return Ok(output::verdict([nothing]));
        }
        comparison => comparison.map_err(anyhow::Error::msg)?,
    };
    out.show(&comparison, args.output.format, report)?;
    let regressions = (args.max_regression.iter()).flat_map(|&limit| comparison.regressions(limit));
    let breaches = args.floors().filter_map(|gate| gate.breach(&after.0));
    Ok(output::verdict(regressions.chain(breaches)))
}

impl Args {
    /// The gates that judge AFTER alone.
    fn floors(&self) -> impl Iterator<Item = Gate> {
        let complete = self.min_complete.map(Gate::Complete);
        let post_quantum = self.min_post_quantum.map(Gate::PostQuantum);
        complete.into_iter().chain(post_quantum)
    }

    fn inputs(&self, path: &Path, peer: &[PathBuf]) -> Inputs {
        Inputs {
            keylog: self.keylog.clone(),
            peer: peer.to_vec(),
            jobs: self.jobs,
            need: Need::RowsSharingKeys,
            ..Inputs::of(path)
        }
    }
}
