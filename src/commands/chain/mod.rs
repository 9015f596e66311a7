//! `tlsprof chain`

mod assume;
mod gates;
mod reissue;
mod source;

use std::path::PathBuf;

use anyhow::ensure;
use serde::Serialize;
use tlsprof_dissect::chain::{Assessment, Plan, Survey};
use tlsprof_dissect::{Handshake, SCHEMA_VERSION};
use tlsprof_reports::Document;
use tlsprof_reports::chain::{csv_rows, document, plan_document, plan_rows};
use tlsprof_reports::text::plural;

use super::Verdict;
use crate::input::{Inputs, Need, Opened};
use crate::output::{self, Claims, Destination, Format, OutputArgs, ReportArgs};
use assume::Assumptions;
use gates::Gates;
pub(super) use reissue::ReissueArgs;
pub(super) use source::Source;

const EXAMPLES: &str = "\
Examples:
  tlsprof chain fullchain.pem
  tlsprof chain fullchain.pem --plan
  tlsprof chain fullchain.pem --sig mldsa44 --issuer-sig mldsa65 --sct-sig mldsa44
  tlsprof chain fullchain.pem --initcwnd 20 --kx SecP384r1MLKEM1024
  tlsprof chain fullchain.pem --transport quic --max-extra-round-trips 0
  tlsprof chain traffic.pcap --keylog keys.log --expect fullchain.pem";

/// Each plan compresses its chain at the best settings, and has a chart of its own.
const MOST_PLANS: usize = 32;

/// Verify certificate chains: their sizes, their round trips and what would help
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// PEM, DER or PKCS#7 files, captures or a run's folder; `-` is standard input
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,

    /// TLS key log [default: $SSLKEYLOGFILE]
    #[arg(long, value_name = "FILE")]
    keylog: Vec<PathBuf>,

    /// Only handshakes with this server: a name, an address or address:port
    #[arg(long, value_name = "SERVER")]
    server: Vec<String>,

    /// Compare the ways to make the chain post-quantum, with --sig or else mldsa44
    #[arg(long, conflicts_with_all = ["mtc", "max_chain_bytes", "max_extra_round_trips", "expect"])]
    plan: bool,

    #[command(flatten)]
    reissue: ReissueArgs,

    #[command(flatten)]
    assumptions: Assumptions,

    #[command(flatten)]
    gates: Gates,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    report: ReportArgs,
}

#[derive(Serialize)]
struct Whole<'a> {
    schema_version: u32,
    chains: &'a [Assessment],
    handshakes_without_chain: u64,
    gate_failures: &'a [String],
}

#[derive(Serialize)]
struct Plans<'a> {
    schema_version: u32,
    plans: &'a [Plan],
}

pub(crate) fn run(args: Args) -> anyhow::Result<Verdict> {
    let files = args.captures(args.inputs.clone()).files();
    let mut claims = Claims::reading(files.iter().chain(&args.gates.expect));
    let mut out = args.output.open(&mut claims)?;
    let report = args.report.open(args.output.force, &mut claims)?;
    if args.gates.are_set() {
        out.outlive_reader();
    }
    let survey = args.survey()?;
    let (document, failures) = match args.plan {
        true => (args.write_plans(&survey, &mut out)?, Vec::new()),
        false => args.write_chains(&survey, &mut out)?,
    };
    out.finish()?;
    if let Some(report) = report {
        report.write(&document)?;
    }
    Ok(output::verdict(&failures))
}

impl Args {
    /// Gives the document for a report, and the gates that failed.
    fn write_chains(
        &self,
        survey: &Survey,
        out: &mut Destination,
    ) -> anyhow::Result<(Document, Vec<String>)> {
        let chains = survey.assess(&self.assumptions.options(), &self.reissue.reissue());
        let failures = self.gates.failures(&chains, survey.left_out());
        let document = document(&chains, &self.remarks(survey, &chains, &failures));
        match self.output.format {
            Format::Text => out.text(&document)?,
            Format::Json => out.json(&Whole {
                schema_version: SCHEMA_VERSION,
                chains: &chains,
                handshakes_without_chain: survey.without_chain(),
                gate_failures: &failures,
            })?,
            Format::Jsonl => chains.iter().try_for_each(|chain| out.json_line(chain))?,
            Format::Csv => out.csv(csv_rows(&chains))?,
        }
        Ok((document, failures))
    }

    fn write_plans(&self, survey: &Survey, out: &mut Destination) -> anyhow::Result<Document> {
        let (options, wanted) = (self.assumptions.options(), self.reissue.reissue());
        let mut all = survey.plans(&options, &wanted);
        let plans: Vec<_> = all.by_ref().take(MOST_PLANS).collect();
        ensure!(
            !plans.is_empty(),
            "--plan needs a server's chain whose algorithms are known; name its certificate file, \
             or pass --keylog with a capture"
        );
        if all.next().is_some() {
            output::warn(format_args!(
                "only the first {MOST_PLANS} chains were planned; pick others with --server"
            ));
        }
        let document = plan_document(&plans);
        match self.output.format {
            Format::Text => out.text(&document)?,
            Format::Json => out.json(&Plans {
                schema_version: SCHEMA_VERSION,
                plans: &plans,
            })?,
            Format::Jsonl => plan_rows(&plans).try_for_each(|row| out.json_line(&row))?,
            Format::Csv => out.csv(plan_rows(&plans))?,
        }
        Ok(document)
    }

    fn survey(&self) -> anyhow::Result<Survey> {
        let mut survey = Survey::default();
        for path in &self.gates.expect {
            let (name, chain) = Source::certificates(path, "--expect")?;
            survey.expect(&name, chain);
        }
        let (mut captures, mut looked_at) = (Vec::new(), Vec::new());
        for path in &self.inputs {
            match Source::open(path)? {
                Source::Certificates { name, chain } => survey.add_file(&name, chain),
                Source::Capture(input) => {
                    captures.push(path.clone());
                    looked_at.extend(input);
                }
            }
        }
        if !captures.is_empty() {
            self.add_captures(self.captures(captures).open_with(looked_at)?, &mut survey)?;
        }
        if survey.left_out() > 0 {
            output::warn(format_args!(
                "only the first {} distinct chains were checked; narrow the capture with --server",
                Survey::MOST_CHAINS
            ));
        }
        Ok(survey)
    }

    fn captures(&self, captures: Vec<PathBuf>) -> Inputs {
        Inputs {
            captures,
            keylog: self.keylog.clone(),
            need: Need::Packets,
            ..Inputs::default()
        }
    }

    fn add_captures(&self, inputs: Opened, survey: &mut Survey) -> anyhow::Result<()> {
        let mut matched = false;
        inputs.for_each(|handshake| {
            if self.server.is_empty()
                || self
                    .server
                    .iter()
                    .any(|name| is_served_by(&handshake, name))
            {
                matched = true;
                survey.add_handshake(&handshake);
            }
            Ok(())
        })?;
        if !matched && !self.server.is_empty() {
            output::warn(format_args!(
                "no handshake is with {}",
                self.server.join(" or ")
            ));
        }
        Ok(())
    }

    fn remarks(&self, survey: &Survey, chains: &[Assessment], failures: &[String]) -> Vec<String> {
        let mut remarks = Vec::new();
        if let count @ 1.. = survey.without_chain() {
            let handshakes = plural(count, "handshake");
            remarks.push(format!(
                "{handshakes} had no chain: resumed, or ended before one was sent."
            ));
        }
        if self.gates.are_set() && failures.is_empty() {
            let checked = plural(chains.len() as u64, "chain");
            remarks.push(format!("{checked} checked: every gate passed."));
        }
        remarks
    }
}

fn is_served_by(handshake: &Handshake, server: &str) -> bool {
    handshake
        .sni
        .as_ref()
        .is_some_and(|name| name.eq_ignore_ascii_case(server))
        || server.parse() == Ok(handshake.server)
        || server.parse() == Ok(handshake.server.ip())
}
