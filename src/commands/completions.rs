//! `tlsprof completions`

use std::io::Write;

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Verdict};
use crate::output::Destination;

const EXAMPLES: &str = "\
Examples:
  tlsprof completions bash > ~/.local/share/bash-completion/completions/tlsprof
  tlsprof completions zsh > ~/.zfunc/_tlsprof
  tlsprof completions fish > ~/.config/fish/completions/tlsprof.fish";

/// Print a shell's completion script
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The shell to complete in
    shell: Shell,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Verdict> {
    // clap_complete panics if a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "tlsprof", &mut script);
    let mut out = Destination::stdout();
    out.write_all(&script)?;
    out.finish()?;
    Ok(Verdict::Done)
}
