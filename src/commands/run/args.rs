//! The arguments of `run`, and the scenario that they amount to.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::builder::PossibleValuesParser;
use tlsprof_workload::scenario::{Parameter, STUDIES, Scenario};

use crate::commands::flags::{self, Flags};
use crate::lab::files::SCENARIO_FILE;
use crate::output::{self, OutputArgs, ReportArgs};

const EXAMPLES: &str = "\
Every flag under Workload and Lab is also a key of a scenario file, and a list
of values makes a sweep, with one run for each value.

Examples:
  tlsprof run
  tlsprof run --kx p256_mlkem512 --sig p256_mldsa44 --clients 5 --out level1
  tlsprof run --sig mldsa65 --rtt 60ms --initcwnd 10,20 --handshakes 20
  tlsprof run --rtt 35ms --drop server:3 --handshakes 10
  tlsprof run --study concurrent-clients
  tlsprof run --study server-designs --dry-run > mine.toml
  tlsprof run mine.toml --repeats 5";

/// Perform handshakes in a private network, capture them and explain them
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, args = flags::of_run())]
pub(crate) struct Args {
    /// A scenario file; flags override its keys
    #[arg(value_name = "SCENARIO.toml")]
    scenario: Option<PathBuf>,

    /// The folder for captures and reports [default: a new tlsprof-run-N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Run a built-in scenario, in its quick form
    #[arg(long, value_name = "NAME", value_parser = studies(), conflicts_with = "scenario")]
    study: Option<String>,

    /// Run the full form of the study or scenario
    #[arg(long)]
    full: bool,

    /// Finish the interrupted sweep in this folder
    #[arg(long = "continue", value_name = "DIR")]
    #[arg(conflicts_with_all = ["scenario", "study", "full", "out", "force"])]
    continued: Option<PathBuf>,

    /// Check the scenario and print it in TOML, but run nothing
    #[arg(long)]
    pub(super) dry_run: bool,

    /// Run as the client or the server process of a parent `run`
    #[arg(long, hide = true, exclusive = true)]
    pub(super) lab_side: bool,

    #[command(flatten)]
    pub(super) output: OutputArgs,

    #[command(flatten)]
    pub(super) report: ReportArgs,

    #[command(flatten)]
    keys: Flags,
}

impl Args {
    pub(super) fn folder(&self) -> Option<&Path> {
        self.out.as_deref().or(self.continued.as_deref())
    }

    /// The scenario, and the file that it was read from.
    pub(super) fn scenario(&self) -> anyhow::Result<(Scenario, Option<PathBuf>)> {
        let mut flags: Vec<_> = self.keys.0.iter().map(|(k, v)| (*k, v.as_str())).collect();
        let file = match &self.continued {
            Some(folder) => Some(stored_scenario(folder, flags.is_empty())?),
            None => self.scenario.clone().or_else(|| swallowed_file(&mut flags)),
        };
        let name = self.study.as_deref();
        let study = STUDIES.iter().find(|study| Some(study.name) == name);
        let mut scenario = match (&file, study) {
            (Some(file), _) => Scenario::read(file)?,
            (None, Some(study)) => study.scenario()?,
            (None, None) => Scenario::default(),
        };
        ensure!(
            !self.full || scenario.use_full_form(),
            "--full needs a study, or a scenario with a [full] table"
        );
        if file.is_none() && study.is_none() && flags.is_empty() {
            flags.extend(Scenario::DEFAULT);
            output::note("No scenario was given, so the default scenario runs.");
        }
        scenario.apply_flags(flags)?;
        Ok((scenario, file))
    }
}

fn stored_scenario(folder: &Path, unchanged: bool) -> anyhow::Result<PathBuf> {
    ensure!(
        unchanged,
        "--continue uses the settings that the sweep was started with; leave out the other flags"
    );
    let file = Some(folder.join(SCENARIO_FILE)).filter(|file| file.exists());
    file.with_context(|| format!("{} holds no sweep to continue", folder.display()))
}

/// In `run --mtls my.toml`, the switch took the file for its value.
fn swallowed_file(flags: &mut [(&str, &str)]) -> Option<PathBuf> {
    let is_switch = |name: &str| Parameter::named(name).is_some_and(Parameter::is_switch);
    let (_, value) = flags
        .iter_mut()
        .find(|(name, value)| is_switch(name) && value.ends_with(".toml"))?;
    Some(std::mem::replace(value, "on").into())
}

fn studies() -> PossibleValuesParser {
    PossibleValuesParser::new(STUDIES.iter().map(|study| study.name))
}
