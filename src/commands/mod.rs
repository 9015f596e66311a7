//! The subcommands, one module each.

mod analyze;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod capture;
mod chain;
mod compare;
mod completions;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod flags;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod half;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod interrupt;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod load;
mod man;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod primitives;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod run;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod serve;
mod whatif;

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
    Serve(Box<serve::Args>),
    #[cfg(all(feature = "lab", target_os = "linux"))]
    Load(Box<load::Args>),
    #[cfg(all(feature = "lab", target_os = "linux"))]
    Primitives(Box<primitives::Args>),
    Completions(Box<completions::Args>),
    Man(Box<man::Args>),
}

/// How a command that ran to its end came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Done,
    GateFailed,
}

impl Cli {
    pub(crate) fn run(self) -> anyhow::Result<Verdict> {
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
            Command::Serve(args) => serve::run(*args),
            #[cfg(all(feature = "lab", target_os = "linux"))]
            Command::Load(args) => load::run(*args),
            #[cfg(all(feature = "lab", target_os = "linux"))]
            Command::Primitives(args) => primitives::run(*args),
            Command::Completions(args) => completions::run(*args),
            Command::Man(args) => man::run(*args),
        }
    }
}
