//! What the lab stored beside its captures, so that a run or a sweep can be drawn again.

use std::path::Path;

use anyhow::{bail, ensure};

use super::Args;
use crate::lab::results;
use crate::lab::setting::Setting;
use crate::lab::sweep::stored_sweep;
use crate::output::{self, Claims, Format, RowFormat};

/// How the run was made, if the input is a run's folder.
pub(super) fn setting(args: &Args) -> Setting {
    let report = args.report.report.as_deref();
    folder(args)
        .map(|folder| Setting::stored_or_warn(folder, report))
        .unwrap_or_default()
}

/// Shows the input as a sweep, if it is a sweep's folder.
pub(super) fn show_sweep(args: &Args, claims: &mut Claims) -> anyhow::Result<bool> {
    let Some(folder) = folder(args) else {
        return Ok(false);
    };
    let Some(sweep) = stored_sweep(folder)? else {
        return Ok(false);
    };
    let advice = format!(
        "{} is a sweep; name the folder of one of its points",
        folder.display()
    );
    let wants_rows = args.handshake.is_some()
        || !args.group_by.is_empty()
        || !args.gates.list().is_empty()
        || args.annotate.is_some();
    ensure!(
        !wants_rows,
        "--handshake, --group-by, --annotate and the gates need one run, and {advice}"
    );
    let format = match args.output.format {
        RowFormat::Text => Format::Text,
        RowFormat::Json => Format::Json,
        RowFormat::Jsonl => Format::Jsonl,
        RowFormat::Csv => Format::Csv,
        RowFormat::Parquet => bail!("Parquet needs one run, and {advice}"),
    };
    sweep.missing_runs.iter().for_each(output::warn);
    ensure!(
        !sweep.points.is_empty(),
        "{0} holds no finished run; `tlsprof run --continue {0}` performs them",
        folder.display()
    );
    let report = args.report.open(args.output.force, claims)?;
    let out = args.output.open(claims)?;
    let results = results::read_sweep(folder, &sweep, report.as_ref())?;
    out.show(&results, format, report)?;
    Ok(true)
}

fn folder(args: &Args) -> Option<&Path> {
    match args.inputs.captures.as_slice() {
        [only] if only.is_dir() => Some(only),
        _ => None,
    }
}
