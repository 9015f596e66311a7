//! `tlsprof analyze`

mod annotate;
mod gates;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod lab;

use std::path::PathBuf;

use annotate::Annotation;
use anyhow::Context;
use tlsprof_dissect::{Explained, Provenance};
use tlsprof_reports::text::plural;
use tlsprof_reports::{Analysis, Digest, GroupBy, handshake};

use super::Verdict;
use crate::input::{Inputs, Need, Opened, Replay};
use crate::output::{
    self, Claims, Destination, Liveness, OutputArgs, ReportArgs, ReportDir, ResultOptions, Results,
    Row, RowFormat,
};

const EXAMPLES: &str = "\
A CAPTURE may also be a sweep's folder, or what --format json or jsonl wrote.

Examples:
  tlsprof analyze traffic.pcap --keylog keys.log
  tlsprof analyze traffic.pcap --handshake 7
  tlsprof analyze client.pcap --peer server.pcap --report report/
  tlsprof analyze traffic.pcap --annotate commented.pcapng
  tlsprof analyze traffic.pcap --group-by name,signature
  tlsprof analyze traffic.pcap --format jsonl --output handshakes.jsonl
  tlsprof analyze traffic.pcap --max-latency p95=200ms --fail-on window-stall
  tcpdump -U -w - port 443 | tlsprof analyze -";

/// Say where each handshake's time and bytes went
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    inputs: Inputs,

    /// Show only the Nth handshake, counted from 1, with its waterfall
    #[arg(long, value_name = "N", conflicts_with = "group_by")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    handshake: Option<u64>,

    /// With --handshake, list each step of the critical path with the rule that chose its cause
    #[arg(long, requires = "handshake", conflicts_with = "format")]
    reasoning: bool,

    /// Give figures for each value of these keys; `name` is the server name, and `group` the key exchange
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    group_by: Vec<GroupBy>,

    #[command(flatten)]
    output: OutputArgs<RowFormat>,

    #[command(flatten)]
    report: ReportArgs,

    /// Also write the capture as pcapng, with the findings as packet comments
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    annotate: Option<PathBuf>,

    #[command(flatten)]
    gates: gates::Gates,
}

pub(crate) fn run(mut args: Args) -> anyhow::Result<Verdict> {
    let mut claims = Claims::reading(args.inputs.files());
    #[cfg(all(feature = "lab", target_os = "linux"))]
    if lab::show_sweep(&args, &mut claims)? {
        return Ok(Verdict::Done);
    }
    let report = args.report.open(args.output.force, &mut claims)?;
    let out = args.output.open(&mut claims)?;
    let create = |path| Annotation::create(path, args.output.force, &mut claims);
    let mut annotation = args.annotate.as_deref().map(create).transpose()?;
    if args.reasoning {
        args.inputs.need = Need::Reasoning;
    } else if annotation.is_some() {
        args.inputs.need = Need::Packets;
    }
    let opened = args.inputs.open()?;
    let replay_for = |annotation: &Annotation| Replay::of(&opened.sources, &annotation.folder());
    let mut replay = annotation.as_ref().map(replay_for).transpose()?;
    let copy = (replay.as_mut(), annotation.as_mut());
    let gates = args.gates.list();
    let (analysis, provenance) = match args.handshake {
        Some(number) => one_handshake(&args, opened, copy, number, out, report)?,
        None => all_handshakes(&args, opened, copy, out, report)?,
    };
    if let Some((replay, annotation)) = replay.zip(annotation) {
        annotation.write(replay, &provenance)?;
    }
    let breaches = gates.iter().filter_map(|gate| gate.breach(&analysis));
    Ok(output::verdict(breaches))
}

fn all_handshakes(
    args: &Args,
    mut opened: Opened,
    (replay, mut annotation): (Option<&mut Replay>, Option<&mut Annotation>),
    out: Destination,
    report: Option<ReportDir>,
) -> anyhow::Result<(Analysis, Provenance)> {
    let options = ResultOptions {
        live: opened.is_live().then_some(Liveness::Pipe),
        report,
        wants_digest: annotation.is_some() || !args.gates.list().is_empty(),
    };
    let analysis = Analysis::new(&args.group_by);
    #[cfg(all(feature = "lab", target_os = "linux"))]
    let analysis = lab::setting(args).apply(analysis);
    let mut results = Results::new(out, args.output.format, analysis, options)?;
    let encoder = results.encoder();
    if !encoder.reads_savings() {
        opened.skip_savings();
    }
    let mut number = 0;
    let each = |(hello_frame, row): (u64, Row)| {
        number += 1;
        if let Some((annotation, handshake)) = annotation.as_mut().zip(row.handshake()) {
            annotation.add(number, handshake, hello_frame)?;
        }
        results.push(row)
    };
    let prepare = |explained: Explained| (explained.hello_frame, encoder.row(explained.handshake));
    let provenance = opened.map_for_replay(replay, prepare, each)?;
    Ok((results.finish(&provenance)?, provenance))
}

fn one_handshake(
    args: &Args,
    opened: Opened,
    (replay, annotation): (Option<&mut Replay>, Option<&mut Annotation>),
    wanted: u64,
    mut out: Destination,
    report: Option<ReportDir>,
) -> anyhow::Result<(Analysis, Provenance)> {
    let (mut count, mut found) = (0, None);
    let each = |explained: Explained| {
        count += 1;
        if count == wanted {
            found = Some(explained);
        }
        Ok(())
    };
    let provenance = opened.map_for_replay(replay, |explained| explained, each)?;
    let holds = plural(count, "handshake");
    let Explained {
        handshake,
        hello_frame,
        reasoning,
        ..
    } = found
        .with_context(|| format!("there is no handshake {wanted}: the input holds {holds}"))?;
    if let Some(annotation) = annotation {
        annotation.add(wanted, &handshake, hello_frame)?;
    }
    let document = handshake::document(wanted, &handshake, &reasoning, &provenance);
    let mut analysis = Analysis::default();
    analysis.add(wanted, &handshake);
    out.outlive_reader();
    if args.output.format == RowFormat::Text {
        out.text(&document)?;
        out.finish()?;
    } else {
        let options = ResultOptions::default();
        let mut results = Results::new(out, args.output.format, Analysis::default(), options)?;
        results.push_as(wanted, results.encoder().row(handshake))?;
        results.finish(&provenance)?;
    }
    report.map_or(Ok(()), |report| report.write(&document))?;
    Ok((analysis, provenance))
}
