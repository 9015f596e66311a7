//! `tlsprof chain`

mod assume;
mod gates;
mod path;

use std::path::PathBuf;

use anyhow::ensure;
use assume::Assumptions;
use gates::Gates;
use path::PathArgs;
use tlsprof_capture::Input;
use tlsprof_dissect::chain::{Assessment, Survey};
use tlsprof_dissect::{Handshake, SCHEMA_VERSION, Side};
use tlsprof_reports::chain::{Chains, Plans};

use super::Verdict;
use super::algorithms::ReissueArgs;
use crate::input::{Inputs, Need, Opened, certificates};
use crate::output::{self, Claims, OutputArgs, ReportArgs};

const EXAMPLES: &str = "\
Examples:
  tlsprof chain fullchain.pem
  tlsprof chain fullchain.pem --plan
  tlsprof chain fullchain.pem --plan --loss 3% --rtt 80ms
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
    path: PathArgs,

    #[command(flatten)]
    gates: Gates,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    report: ReportArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Verdict> {
    let files = args.captures(args.inputs.clone()).files();
    let mut claims = Claims::reading(files.iter().chain(&args.gates.expect));
    let out = args.output.open(&mut claims)?;
    let report = args.report.open(args.output.force, &mut claims)?;
    let survey = args.survey()?;
    if args.plan {
        out.show(&args.plans(&survey)?, args.output.format, report)?;
        return Ok(Verdict::Done);
    }
    let chains = survey.assess(&args.assumptions.options(), &args.reissue.reissue());
    let lacks_tail = |own: &Assessment| own.side == Side::Server && own.under_loss.is_none();
    if survey.path.is_some() && chains.iter().any(lacks_tail) {
        output::warn(format_args!(
            "only the first {} chains were played under loss; pick others with --server",
            Survey::FEW_CHAINS
        ));
    }
    let result = Chains {
        lossy_path: survey.path,
        schema_version: SCHEMA_VERSION,
        gate_failures: args.gates.failures(&chains, survey.left_out()),
        chains,
        handshakes_without_chain: survey.without_chain(),
        has_gates: args.gates.are_set(),
    };
    out.show(&result, args.output.format, report)?;
    Ok(output::verdict(&result.gate_failures))
}

impl Args {
    fn plans(&self, survey: &Survey) -> anyhow::Result<Plans> {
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
        Ok(Plans {
            schema_version: SCHEMA_VERSION,
            plans,
            lossy_path: survey.path,
        })
    }

    fn survey(&self) -> anyhow::Result<Survey> {
        let mut survey = Survey::default();
        survey.path = self.path.path()?;
        for path in &self.gates.expect {
            let chain = certificates::named_by("--expect", path)?;
            survey.expect(&path.display().to_string(), chain);
        }
        let (mut captures, mut looked_at) = (Vec::new(), Vec::new());
        for path in &self.inputs {
            match (!path.is_dir()).then(|| Input::open(path)).transpose()? {
                Some(file) if certificates::holds_certificates(&file) => {
                    survey.add_file(&file.name(), certificates::read(file)?)
                }
                capture => {
                    captures.push(path.clone());
                    looked_at.extend(capture);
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
            need: Need::Prediction,
            ..Inputs::default()
        }
    }

    fn add_captures(&self, inputs: Opened, survey: &mut Survey) -> anyhow::Result<()> {
        let mut matched = false;
        inputs.map(std::convert::identity, |explained| {
            let handshake = &explained.handshake;
            if self.server.is_empty() || self.server.iter().any(|s| is_served_by(handshake, s)) {
                matched = true;
                survey.add_handshake(handshake, explained.replay.as_deref());
            }
            Ok(())
        })?;
        if !matched && !self.server.is_empty() {
            let servers = self.server.join(" or ");
            output::warn(format_args!("no handshake is with {servers}"));
        }
        Ok(())
    }
}

fn is_served_by(handshake: &Handshake, server: &str) -> bool {
    (handshake.sni.as_ref()).is_some_and(|name| name.eq_ignore_ascii_case(server))
        || server.parse() == Ok(handshake.server)
        || server.parse() == Ok(handshake.server.ip())
}
