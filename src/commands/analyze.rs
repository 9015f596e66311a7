//! `tlsprof analyze`

use std::io::Write;

use tlsprof_reports::export;

use super::Verdict;
use crate::input::Inputs;
use crate::output::{OutputArgs, RowFormat};

/// Decompose every handshake in a capture
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    inputs: Inputs,

    #[command(flatten)]
    output: OutputArgs<RowFormat>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Verdict> {
    let mut out = args.output.open()?;
    args.inputs.map(
        |handshake| export::json_line(&handshake),
        |row| Ok(out.write_all(&row?)?),
    )?;
    out.finish()?;
    Ok(Verdict::Done)
}
