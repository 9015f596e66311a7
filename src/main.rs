//! The `tlsprof` command line.

mod commands;
mod input;
mod output;
mod stored;

use std::process::ExitCode;

use clap::Parser;

use commands::{Cli, Verdict};

fn main() -> ExitCode {
    match Cli::parse().run() {
        Ok(Verdict::Done) => ExitCode::SUCCESS,
        Ok(Verdict::GateFailed) => ExitCode::from(1),
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::error(format_args!("{error:#}"));
            ExitCode::from(2)
        }
    }
}
