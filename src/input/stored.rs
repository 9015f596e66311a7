//! Stored results as an input, wherever a capture may stand.

use anyhow::{Context, ensure};
use tlsprof_capture::{Input, text};
use tlsprof_dissect::{Handshake, Provenance};
use tlsprof_reports::export;

use super::{Inputs, Need};
use crate::output;

pub(super) fn read(
    inputs: &Inputs,
    sources: Vec<Input>,
    mut each: impl FnMut(Handshake) -> anyhow::Result<()>,
) -> anyhow::Result<Provenance> {
    check(inputs, &sources)?;
    let mut whole = Provenance::default();
    for source in sources {
        let name = source.name();
        let mut outcome = Ok(());
        let read = export::read_stored(text::reader(source.into_bytes()?), &mut |handshake| {
            outcome = each(handshake);
            outcome.is_ok()
        });
        let mut provenance = outcome.and(read.with_context(|| format!("cannot read {name}")))?;
        if provenance.captures.is_empty() {
            provenance.captures.push(name);
        }
        whole.merge(provenance);
    }
    if !inputs.is_quiet {
        whole.warnings.iter().for_each(output::warn);
    }
    Ok(whole)
}

fn check(inputs: &Inputs, sources: &[Input]) -> anyhow::Result<()> {
    let results = sources.iter().find(|source| source.is_stored_results());
    let name = results.map(Input::name).unwrap_or_default();
    ensure!(
        matches!(inputs.need, Need::Rows | Need::RowsSharingKeys),
        "{name} holds stored results, and this command needs the packets; name the capture"
    );
    let has_own_keys = !inputs.keylog.is_empty() && inputs.need == Need::Rows;
    let has_companions = has_own_keys || !inputs.peer.is_empty() || !inputs.spans.is_empty();
    ensure!(
        !has_companions && sources.iter().all(Input::is_stored_results),
        "{name} holds stored results, which cannot be combined with captures, keys or spans"
    );
    Ok(())
}
