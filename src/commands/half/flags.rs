//! The workload's flags, for one half.

use std::marker::PhantomData;

use anyhow::anyhow;
use clap::{ArgMatches, Command};
use tlsprof_dissect::Side;
use tlsprof_workload::endpoint::{PARAMETERS, Parameter, Settings};

use crate::commands::flags::{flag, given};

/// Which half a command is.
pub(crate) trait Half {
    const SIDE: Side;
    /// The parameters whose defaults are not the lab's: name, help, and value if there is one.
    const DEFAULTS: &[(&str, &str, Option<&str>)];
}

const SHARED_DEFAULTS: [(&str, &str, Option<&str>); 2] = [
    (
        "congestion",
        "Congestion control, such as cubic, reno or bbr [default: the system's]",
        None,
    ),
    (
        "timeout",
        "Give up on a peer that takes this long over a handshake, or is silent this long after it [default: 10s]",
        Some("10s"),
    ),
];

/// The workload's flags that apply to one half.
#[derive(Debug)]
pub(crate) struct Flags<H>(Vec<(&'static str, String)>, PhantomData<H>);

impl<H: Half> Flags<H> {
    pub(crate) fn settings(&self) -> anyhow::Result<Settings> {
        let mut settings = Settings::default();
        for parameter in Self::parameters() {
            let name = parameter.name;
            let default = Self::default_of(name).and_then(|(_, value)| value);
            if let Some(text) = self.value(name).or(default) {
                (parameter.set)(&mut settings, text).map_err(|why| anyhow!("--{name}: {why}"))?;
            }
        }
        settings.other_groups = self.value("kx").is_none();
        settings.congestion_by_socket = self.value("congestion").is_some();
        settings
            .check()
            .map_err(|conflict| anyhow!("--{conflict}"))?;
        Ok(settings)
    }

    fn value(&self, name: &str) -> Option<&str> {
        let found = self.0.iter().find(|(given, _)| *given == name);
        found.map(|(_, value)| value.as_str())
    }

    fn parameters() -> impl Iterator<Item = &'static Parameter> {
        PARAMETERS.iter().filter(|p| p.sides.contains(&H::SIDE))
    }

    fn default_of(name: &str) -> Option<(&'static str, Option<&'static str>)> {
        let mut defaults = H::DEFAULTS.iter().copied().chain(SHARED_DEFAULTS);
        defaults
            .find(|default| default.0 == name)
            .map(|(_, help, value)| (help, value))
    }
}

impl<H: Half> clap::FromArgMatches for Flags<H> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let names = Self::parameters().map(|parameter| parameter.name);
        Ok(Self(given(matches, names), PhantomData))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

impl<H: Half> clap::Args for Flags<H> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::parameters().map(|parameter| {
            // In `load --resume HOST`, the switch must not take the host for its value.
            let is_bare = (parameter.get)(&Settings::default()).as_deref() == Some("off");
            let flag = flag(parameter)
                .require_equals(is_bare)
                .help_heading("Workload");
            match Self::default_of(parameter.name) {
                Some((help, _)) => flag.help(help),
                None => flag,
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
