//! `tlsprof whatif`: what the captured handshakes would take after a change.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::bail;
use tlsprof_dissect::Explained;
use tlsprof_dissect::algorithms::{Group, group_named};
use tlsprof_dissect::units::{parse_duration, parse_rate};
use tlsprof_dissect::whatif::{Change, guesses_server_chain};
use tlsprof_reports::text::plural;
use tlsprof_reports::whatif::{Doubts, Prediction, Remedies};

use super::Verdict;
use super::chain::{ReissueArgs, Source};
use super::predictor::PredictorArgs;
use crate::input::{Inputs, Need};
use crate::output::{self, Claims, OutputArgs, ReportArgs, ResultOptions, Results};

const EXAMPLES: &str = "\
Examples:
  Rank the remedies by the time that each would save:
    tlsprof whatif server.pcap --keylog keys.log

  What ML-DSA-65 would do to today's traffic, and with a larger window:
    tlsprof whatif server.pcap --keylog keys.log --sig mldsa65
    tlsprof whatif server.pcap --keylog keys.log --sig mldsa65 --initcwnd 20

  The same without keys, from the server's certificate file:
    tlsprof whatif server.pcap --chain fullchain.pem --sig mldsa65 --sct-sig mldsa44

  A run in the lab, as it would go over a slow and distant link:
    tlsprof whatif tlsprof-run --rtt 200ms --bandwidth 1mbit";

/// Predict latency after a change, or rank the remedies
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    predictor: PredictorArgs,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Changes")]
struct ChangeArgs {
    /// The server's initial congestion window, in segments
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    initcwnd: Option<u32>,

    /// The path's round trip, such as 35ms
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    rtt: Option<Duration>,

    /// The bottleneck in both directions, such as 10mbit
    #[arg(long, value_name = "RATE", value_parser = parse_rate)]
    bandwidth: Option<u64>,

    /// No packet is dropped
    #[arg(long)]
    no_loss: bool,

    /// Both sides set TCP_NODELAY
    #[arg(long)]
    no_nagle: bool,

    /// The first ClientHello has the key share that the server wants
    #[arg(long)]
    no_hello_retry: bool,

    /// Another key exchange, such as X25519MLKEM768
    #[arg(long, value_name = "NAME", value_parser = key_exchange)]
    kx: Option<&'static Group>,

    /// The server's chain today, for handshakes that hide it [default: estimated]
    #[arg(long, value_name = "FILE")]
    chain: Option<PathBuf>,

    /// The server leaves out the last certificate of its chain; clients that lack it will fail
    #[arg(long)]
    drop_intermediate: bool,

    /// The server compresses its chain
    #[arg(long)]
    compress: bool,

    /// Every handshake resumes a session
    #[arg(long)]
    resume: bool,

    #[command(flatten)]
    reissue: ReissueArgs,
}

impl ChangeArgs {
    fn change(&self) -> anyhow::Result<Change> {
        let read = |path| Source::certificates(path, "--chain");
        let chain = self.chain.as_deref().map(read).transpose()?;
        let change = Change {
            initial_window: self.initcwnd,
            rtt: self.rtt,
            bits_per_second: self.bandwidth,
            no_loss: self.no_loss,
            no_nagle: self.no_nagle,
            no_hello_retry: self.no_hello_retry,
            key_exchange: self.kx,
            reissue: self.reissue.reissue(),
            chain: chain.map(|(_, certificates)| certificates.into()),
            drop_intermediate: self.drop_intermediate,
            compress: self.compress,
            resume: self.resume,
            ..Change::default()
        };
        match change.beyond_model() {
            Some(why) => bail!("{why}"),
            None => Ok(change),
        }
    }
}

fn key_exchange(name: &str) -> Result<&'static Group, &'static str> {
    group_named(name)
        .ok_or("no such key exchange; try X25519MLKEM768, mlkem1024, p384_mlkem768 or x25519")
}

pub(crate) fn run(mut args: Args) -> anyhow::Result<Verdict> {
    let change = args.change.change()?;
    let more = args.change.chain.iter().chain(&args.predictor.primitives);
    let mut claims = Claims::reading(args.inputs.files().iter().chain(more));
    let out = args.output.open(&mut claims)?;
    let report = args.report.open(args.output.force, &mut claims)?;
    args.inputs.need = Need::Prediction;
    #[cfg(all(feature = "lab", target_os = "linux"))]
    let lab_error = (args.inputs.captures.iter())
        .find_map(|path| crate::lab::setting::Setting::stored_or_warn(path, None).lab_error);
    #[cfg(not(all(feature = "lab", target_os = "linux")))]
    let lab_error = None;
    let opened = args.inputs.open()?;
    let predictor = args.predictor.predictor(&change, &opened)?;

    let parts = change.describe();
    let Some((last, others)) = parts.split_last() else {
        let mut remedies = Remedies::new(predictor.assumptions(&change)).with_lab_error(lab_error);
        let provenance = opened.map(
            |Explained {
                 handshake, replay, ..
             }| {
                let predicted = replay.iter().flat_map(|replay| replay.remedies(&handshake));
                (Vec::from_iter(predicted), handshake)
            },
            |(predicted, handshake)| {
                remedies.add_listed(&handshake, &predicted);
                Ok(())
            },
        )?;
        output::show_ranking(&remedies.rank(&provenance), out, args.output.format, report)?;
        return Ok(Verdict::Done);
    };
    let words = if others.is_empty() {
        last.clone()
    } else {
        format!("{} and {last}", others.join(", "))
    };
    let untimed = predictor.computing.unknown(&change);
    for name in &untimed {
        output::warn(format_args!(
            "the computing time of {name} is unknown, so the latency is a lower bound; give its times with --primitives"
        ));
    }
    let prediction =
        Prediction::new(words, predictor.assumptions(&change)).without_times_of(untimed);
    let options = ResultOptions {
        report,
        ..ResultOptions::default()
    };
    let mut results = Results::new(out, args.output.format, prediction, options)?;
    let encoder = results.encoder();
    let mut estimated = 0;
    let provenance = opened.map(
        |Explained {
             mut handshake,
             replay,
             ..
         }| {
            let Some(replay) = replay else {
                return (None, false, encoder.row(handshake));
            };
            handshake.predicted_causes_us = predictor.predict(&handshake, &replay, &change);
            let total = handshake.predicted_causes_us.map(|causes| causes.total());
            handshake.predicted_latency_us = total.map(|us| (us * 1e3).round() / 1e3);
            handshake.predicted_last_byte_us =
                total.and_then(|us| predictor.last_byte(&handshake, &replay, &change, us));
            let guessed = predictor.range(&handshake, &replay, &change);
            let if_all_change = predictor.if_all_change(&handshake, &replay, &change);
            let doubts = (handshake.predicted_latency_us).map(|predicted| Doubts {
                predicted,
                guessed,
                if_all_change,
            });
            handshake.predicted_range_us = doubts.and_then(Doubts::range);
            let is_estimate = guessed.is_some() && guesses_server_chain(&handshake, &change);
            (doubts, is_estimate, encoder.row(handshake))
        },
        |(doubts, is_estimate, row)| {
            estimated += u64::from(is_estimate);
            if let Some(doubts) = doubts {
                results.digest().add_doubts(doubts);
            }
            results.push(row)
        },
    )?;
    if let Some(path) = args.change.chain.filter(|_| estimated > 0) {
        output::warn(format_args!(
            "{} does not fit the encrypted flight of {}, so an estimate stands for it there. \
             If the server staples OCSP, name the staple's algorithm with --ocsp-sig",
            path.display(),
            plural(estimated, "handshake")
        ));
    }
    results.finish(&provenance)?;
    Ok(Verdict::Done)
}
