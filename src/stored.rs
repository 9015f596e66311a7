//! Stored results as an input, wherever a capture may stand.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use tlsprof_dissect::{Handshake, Provenance};
use tlsprof_reports::{Analysis, Digest, export};

use crate::input::Inputs;
use crate::output;

/// Sums up all handshakes of the input.
pub(crate) fn analyze(inputs: &Inputs) -> anyhow::Result<(Analysis, Provenance)> {
    let (mut analysis, mut number) = (Analysis::default(), 0);
    let provenance = map(inputs, std::convert::identity, |handshake| {
        number += 1;
        analysis.add(number, &handshake);
        Ok(())
    })?;
    Ok((analysis, provenance))
}

/// As [`Inputs::map`], but the input may also be what `--format json` or `jsonl` wrote.
pub(crate) fn map<T: Send>(
    inputs: &Inputs,
    prepare: impl Fn(Handshake) -> T + Sync,
    mut each: impl FnMut(T) -> anyhow::Result<()>,
) -> anyhow::Result<Provenance> {
    let stored: Vec<_> = inputs
        .captures
        .iter()
        .filter_map(|path| results_in(path))
        .collect();
    if stored.is_empty() {
        return inputs.map(prepare, each);
    }
    let has_companions =
        !(inputs.keylog.is_empty() && inputs.peer.is_empty() && inputs.spans.is_empty());
    if has_companions || stored.len() < inputs.captures.len() {
        let name = stored[0].display();
        bail!(
            "{name} holds finished results, which cannot be combined with captures, keys or spans"
        );
    }
    let mut provenance = Provenance::default();
    let mut warnings = Vec::new();
    for path in &stored {
        provenance = read(path, |handshake| each(prepare(handshake)))?;
        warnings.append(&mut provenance.warnings);
    }
    if stored.len() > 1 || provenance.captures.is_empty() {
        provenance = Provenance::default();
        provenance.captures = stored
            .iter()
            .map(|path| path.display().to_string())
            .collect();
    }
    warnings.iter().for_each(output::warn);
    provenance.warnings = warnings;
    Ok(provenance)
}

/// `path` if it holds results, or the results of a run whose captures were deleted.
pub(crate) fn results_in(path: &Path) -> Option<PathBuf> {
    let path = match path.is_dir() && !path.join("client.pcapng").exists() {
        true => path.join("handshakes.jsonl"),
        false => path.to_owned(),
    };
    // Looking into a pipe would use its bytes up.
    let mut file = path.is_file().then(|| File::open(&path))?.ok()?;
    let mut opening = [0; 64];
    let length = file.read(&mut opening).ok()?;
    export::is_stored(&opening[..length]).then_some(path)
}

fn read(
    path: &Path,
    mut each: impl FnMut(Handshake) -> anyhow::Result<()>,
) -> anyhow::Result<Provenance> {
    let cannot_read = || format!("cannot read {}", path.display());
    let reader = BufReader::with_capacity(1 << 16, File::open(path).with_context(cannot_read)?);
    let mut outcome = Ok(());
    let provenance = export::read_stored(reader, &mut |handshake| {
        outcome = each(handshake);
        outcome.is_ok()
    });
    outcome.and(provenance.with_context(cannot_read))
}
