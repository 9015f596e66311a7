//! `tlsprof whatif`: what the captured handshakes would take after a change.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::bail;

use tlsprof_dissect::algorithms::Group;
use tlsprof_dissect::units::{parse_duration, parse_rate, to_nanosecond};
use tlsprof_dissect::whatif::{
    Change, Exposed, MOST_HELLO_DATAGRAMS, Predictor, guesses_server_chain,
};
use tlsprof_dissect::{Explained, Key, Transport};
use tlsprof_reports::text::{list, plural};
use tlsprof_reports::whatif::{Doubts, Prediction, Remedies};

use super::Verdict;
use super::algorithms::{ReissueArgs, key_exchange};
use super::loss::LossArgs;
use super::predictor::PredictorArgs;
use crate::input::{Inputs, Need, certificates};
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

  The tail on a lossy path, and what ML-DSA-65 would add to it:
    tlsprof whatif server.pcap --keylog keys.log --loss 3% --sig mldsa65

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

    /// The path's round-trip time, such as 35ms
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    rtt: Option<Duration>,

    /// The bottleneck's rate in both directions, such as 10mbit
    #[arg(long, value_name = "RATE", value_parser = parse_rate)]
    bandwidth: Option<u64>,

    #[command(flatten)]
    loss: LossArgs,

    /// No packet is dropped
    #[arg(long, conflicts_with = "any_loss")]
    no_loss: bool,

    /// Both sides set TCP_NODELAY
    #[arg(long)]
    no_nagle: bool,

    /// The first ClientHello has the key share that the server wants
    #[arg(long)]
    no_hello_retry: bool,

    /// A QUIC client pads its ClientHello to this many datagrams, which raises the amplification limit
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_HELLO_DATAGRAMS)))]
    hello_datagrams: Option<u32>,

    /// Another key exchange, such as X25519MLKEM768
    #[arg(long, value_name = "NAME", value_parser = key_exchange)]
    kx: Option<&'static Group>,

    /// The server's current chain, for handshakes in which it is encrypted [default: estimated]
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
        let read = |path| certificates::named_by("--chain", path);
        let chain = self.chain.as_deref().map(read).transpose()?;
        let change = Change {
            initial_window: self.initcwnd,
            rtt: self.rtt,
            bits_per_second: self.bandwidth,
            no_loss: self.no_loss,
            no_nagle: self.no_nagle,
            no_hello_retry: self.no_hello_retry,
            hello_datagrams: self.hello_datagrams,
            key_exchange: self.kx,
            reissue: self.reissue.reissue(),
            chain: chain.map(Into::into),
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
    let loss = args.change.loss.loss();
    let predictor = args.predictor.predictor(&change, loss, &opened)?;
    let mut seen = Vec::new();
    let assumptions = |seen: &[Transport]| {
        let transports = Transport::ALL
            .iter()
            .copied()
            .filter(|own| seen.contains(own));
        predictor.assumptions(&change, &Vec::from_iter(transports))
    };

    let mut parts = change.describe();
    let has_change = !parts.is_empty();
    parts.extend(loss.map(|loss| loss.describe()));
    if parts.is_empty() {
        let mut remedies = Remedies::default();

        remedies.lab_error = lab_error;
        let predict = |explained: Explained| {
            let replay = explained.replay.iter();
            let predicted = replay.flat_map(|replay| replay.remedies(&explained.handshake));
            (Vec::from_iter(predicted), explained.handshake)
        };
        let provenance = opened.map(predict, |(predicted, handshake)| {
            note_transport(&mut seen, handshake.transport);
            remedies.add(&handshake, &predicted);
            Ok(())
        })?;
        remedies.assumptions = assumptions(&seen);
        out.show(&remedies.rank(&provenance), args.output.format, report)?;
        return Ok(Verdict::Done);
    }
    let untimed = predictor.computing.unknown(&change);
    for name in &untimed {
        output::warn(format_args!(
            "the computing time of {name} is unknown, so the latency is a lower bound; give its times with --primitives"
        ));
    }
    let mut prediction = Prediction::new(list(parts), untimed);
    if let Some(loss) = &predictor.loss {
        prediction.draw_under(loss.path, has_change);
    }
    let options = ResultOptions {
        report,
        ..ResultOptions::default()
    };
    let mut results = Results::new(out, args.output.format, prediction, options)?;
    let encoder = results.encoder();
    let mut estimated = 0;
    let prepare = |mut explained: Explained| {
        let predicted = predict(&predictor, &change, &mut explained);
        let is_estimate = (predicted.as_ref()).is_some_and(|(doubts, _)| doubts.guessed.is_some())
            && guesses_server_chain(&explained.handshake, &change);
        let transport = explained.handshake.transport;
        (
            predicted,
            is_estimate,
            transport,
            encoder.row(explained.handshake),
        )
    };
    let provenance = opened.map(prepare, |(predicted, is_estimate, transport, row)| {
        estimated += u64::from(is_estimate);
        note_transport(&mut seen, transport);
        if let Some((doubts, exposed)) = predicted {
            results
                .digest()
                .add_prediction(doubts, exposed.map(|exposed| *exposed));
        }
        results.push(row)
    })?;
    results.digest().assumptions = assumptions(&seen);
    if let Some(path) = args.change.chain.filter(|_| estimated > 0) {
        output::warn(format_args!(
            "{} does not fit the encrypted flight of {}, so an estimated chain is used there. \
             If the server staples OCSP, name the staple's algorithm with --ocsp-sig",
            path.display(),
            plural(estimated, "handshake")
        ));
    }
    results.finish(&provenance)?;
    Ok(Verdict::Done)
}

fn note_transport(seen: &mut Vec<Transport>, transport: Transport) {
    if !seen.contains(&transport) {
        seen.push(transport);
    }
}

/// Fills in the handshake's predicted fields, which on a lossy path are those of one draw. None if it
/// shows too little to predict from.
fn predict(
    predictor: &Predictor,
    change: &Change,
    explained: &mut Explained,
) -> Option<(Doubts, Option<Box<Exposed>>)> {
    let (handshake, replay) = (&mut explained.handshake, explained.replay.as_ref()?);
    let mut causes = predictor.predict(handshake, replay, change)?;
    let doubts = Doubts {
        predicted: to_nanosecond(causes.total()),
        packets: predictor.packets(handshake, replay, change)?,
        guessed: predictor.range(handshake, replay, change),
        if_all_change: predictor.if_all_change(handshake, replay, change),
    };
    let mut last_byte_us = predictor.last_byte(handshake, replay, change, causes.total());
    let mut exposed = None;
    if let Some(loss) = &predictor.loss {
        let own = predictor.expose(handshake, replay, change)?;
        let (draw, drawn_last_byte_us) = own.draw(&loss.path, handshake.first_frame);
        (causes, last_byte_us, exposed) = (draw.causes, drawn_last_byte_us, Some(Box::new(own)));
    }
    let latency_us = to_nanosecond(causes.total());
    let with_loss = |us: f64| to_nanosecond(us + (latency_us - doubts.predicted));
    handshake.predicted_causes_us = Some(causes);
    handshake.predicted_latency_us = Some(latency_us);
    handshake.predicted_last_byte_us = last_byte_us;
    handshake.predicted_range_us = doubts.range().map(|ends| ends.map(with_loss));
    Some((doubts, exposed))
}
