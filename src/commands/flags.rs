//! The command-line flags that are made from the workload's table of parameters.

use clap::{Arg, ArgMatches, Command};
use tlsprof_dissect::Side;
use tlsprof_workload::scenario::{PARAMETERS, Parameter, Setup};

/// The parameters that were given, with their values, in the order that they were typed.
///
/// A command declares the flags themselves with [`of_run`] or [`of_side`].
#[derive(Debug)]
pub(super) struct Flags(pub(super) Vec<(&'static str, String)>);

pub(super) fn of_run() -> impl Iterator<Item = Arg> {
    PARAMETERS.iter().map(flag)
}

/// The flags of `serve` or `load`. On a real host, two defaults differ from the lab's.
pub(super) fn of_side(side: Side) -> impl Iterator<Item = Arg> {
    let parameters = PARAMETERS.iter().filter(move |p| p.sides.contains(&side));
    parameters.map(|parameter| {
        // In `load --resume HOST`, the switch must not take the host for its value.
        let is_bare = (parameter.get)(&Setup::default()).as_deref() == Some("off");
        let flag = flag(parameter).require_equals(is_bare);
        match parameter.name {
            "congestion" => flag.help(format!("{} [default: the system's]", parameter.help)),
            "timeout" => flag.help(parameter.help).default_value("10s"),
            _ => flag,
        }
    })
}

/// A flag that takes the parameter's value as text. A switch alone means `on`.
fn flag(parameter: &Parameter) -> Arg {
    let default = (parameter.get)(&Setup::default());
    let help = match default.filter(|value| !["off", "0s", "0%"].contains(&value.as_str())) {
        Some(value) => format!("{} [default: {value}]", parameter.help),
        None => parameter.help.to_owned(),
    };
    let is_of_lab = parameter.sides.is_empty();
    let flag = Arg::new(parameter.name)
        .long(parameter.name)
        .value_name(parameter.value_name)
        .help(help)
        .help_heading(if is_of_lab { "Lab" } else { "Workload" });
    match parameter.is_switch() {
        true => flag.num_args(0..=1).default_missing_value("on"),
        false => flag,
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        // A command's own flag of the same name, such as the `--duration` of `serve`, is not text.
        let value = |name| Some((name, matches.try_get_one::<String>(name).ok()??.clone()));
        let mut given = Vec::from_iter(PARAMETERS.iter().filter_map(|p| value(p.name)));
        given.sort_by_key(|(name, _)| matches.index_of(name));
        Ok(Self(given))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
