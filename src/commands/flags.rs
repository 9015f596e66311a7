//! Command-line flags made from the workload's tables of parameters.

use clap::{Arg, ArgMatches};
use tlsprof_workload::endpoint::Parameter;

/// A flag that takes the parameter's value as text. A switch alone means `on`.
pub(super) fn flag<S: Default>(parameter: &Parameter<S>) -> Arg {
    let default = (parameter.get)(&S::default());
    let help = match default.filter(|value| !["off", "0s", "0%"].contains(&value.as_str())) {
        Some(value) => format!("{} [default: {value}]", parameter.help),
        None => parameter.help.to_owned(),
    };
    let flag = Arg::new(parameter.name)
        .long(parameter.name)
        .value_name(parameter.value_name)
        .help(help);
    match parameter.switch {
        true => flag.num_args(0..=1).default_missing_value("on"),
        false => flag,
    }
}

/// Those of `names` that were given, with their values, in the order that they were typed.
pub(super) fn given(
    matches: &ArgMatches,
    names: impl IntoIterator<Item = &'static str>,
) -> Vec<(&'static str, String)> {
    let value = |name| Some((name, matches.get_one::<String>(name)?.clone()));
    let mut given: Vec<_> = names.into_iter().filter_map(value).collect();
    given.sort_by_key(|(name, _)| matches.index_of(name));
    given
}
