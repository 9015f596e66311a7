//! The subcommands, one module each.

mod algorithms;
mod analyze;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod capture;
mod chain;
mod compare;
mod completions;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod flags;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod load;
mod loss;
mod man;
mod predictor;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod primitives;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod probe;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod profile;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod run;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod serve;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod standalone;
mod whatif;

use clap::Parser;
use clap::error::{ContextValue, ErrorKind};
use tlsprof_reports::text::printable;

use crate::output::Verdict;

const EXAMPLES: &str = "\
Examples:
  Perform hybrid post-quantum handshakes here, and see where their time goes:
    tlsprof run

  The same for a capture of your own:
    tlsprof analyze tls.pcap --keylog keys.log

  Whether a chain fits the first round trip, and what ML-DSA would cost:
    tlsprof chain fullchain.pem
    tlsprof whatif tls.pcap --keylog keys.log --sig mldsa65";

/// A profiler for TLS handshakes: where every byte and microsecond went
#[derive(Debug, clap::Parser)]
#[command(name = "tlsprof", version, max_term_width = 80, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Analyze(Box<analyze::Args>),
    #[cfg(all(feature = "lab", target_os = "linux"))]
    Run(Box<run::Args>),
    Chain(Box<chain::Args>),
    Whatif(Box<whatif::Args>),
    Compare(Box<compare::Args>),
    #[cfg(all(feature = "lab", target_os = "linux"))]
    Capture(Box<capture::Args>),
    #[cfg(all(feature = "lab", target_os = "linux"))]
    Profile(Box<profile::Args>),
    #[cfg(all(feature = "lab", target_os = "linux"))]
    Serve(Box<serve::Args>),
    #[cfg(all(feature = "lab", target_os = "linux"))]
    Load(Box<load::Args>),
    #[cfg(all(feature = "lab", target_os = "linux"))]
    Primitives(Box<primitives::Args>),
    #[cfg(all(feature = "lab", target_os = "linux"))]
    Probe(Box<probe::Args>),
    Completions(Box<completions::Args>),
    Man(Box<man::Args>),
}

impl Cli {
    /// Parses the command line, or ends the program with help or an error.
    pub(crate) fn from_arguments() -> Self {
        Self::try_parse().unwrap_or_else(|error| exit_with(error))
    }

    pub(crate) fn run(self) -> anyhow::Result<Verdict> {
        if !self.command.begins_with_one_thread() {
            crate::signals::watch()?;
        }
        match self.command {
            Command::Analyze(args) => analyze::run(*args),
            #[cfg(all(feature = "lab", target_os = "linux"))]
            Command::Run(args) => run::run(*args),
            Command::Chain(args) => chain::run(*args),
            Command::Whatif(args) => whatif::run(*args),
            Command::Compare(args) => compare::run(*args),
            #[cfg(all(feature = "lab", target_os = "linux"))]
            Command::Capture(args) => capture::run(*args),
            #[cfg(all(feature = "lab", target_os = "linux"))]
            Command::Profile(args) => profile::run(*args),
            #[cfg(all(feature = "lab", target_os = "linux"))]
            Command::Serve(args) => serve::run(*args),
            #[cfg(all(feature = "lab", target_os = "linux"))]
            Command::Load(args) => load::run(*args),
            #[cfg(all(feature = "lab", target_os = "linux"))]
            Command::Primitives(args) => primitives::run(*args),
            #[cfg(all(feature = "lab", target_os = "linux"))]
            Command::Probe(args) => probe::run(*args),
            Command::Completions(args) => completions::run(*args),
            Command::Man(args) => man::run(*args),
        }
    }
}

impl Command {
    /// Such a command starts watching for signals itself, when it may have threads.
    fn begins_with_one_thread(&self) -> bool {
        match self {
            #[cfg(all(feature = "lab", target_os = "linux"))]
            Self::Run(_)
            | Self::Profile(_)
            | Self::Capture(_)
            | Self::Primitives(_)
            | Self::Probe(_) => true,
            _ => false,
        }
    }
}

/// clap quotes arguments as they were typed, and a script may have taken them from anywhere.
fn exit_with(mut error: clap::Error) -> ! {
    let arguments = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let is_plain = { arguments }.all(|word| printable(&word) == word);
    if is_plain
        || matches!(
            error.kind(),
            ErrorKind::DisplayHelp | ErrorKind::DisplayVersion
        )
    {
        error.exit();
    }
    // Rendering would drop a part of each escape sequence, so those in values are spelled out first.
    let quoted = error.context().filter_map(|(kind, value)| match value {
        ContextValue::String(text) => Some((kind, printable(text).into_owned())),
        _ => None,
    });
    for (kind, text) in quoted.collect::<Vec<_>>() {
        error.insert(kind, ContextValue::String(text));
    }
    crate::output::note(error.render());
    std::process::exit(error.exit_code())
}
