//! How the data was captured, and what it could not tell.

use tlsprof_dissect::{Cause, Code, Side};

use super::sections::commonest_place;
use crate::render::document::Document;
use crate::render::text::{joined, known, percent, plural, whole};
use crate::stats::{Count, Summary};
use crate::views::common::sources::inputs;

pub(super) fn sections(document: &mut Document, summary: &Summary, facts: &[(String, String)]) {
    let named = |count: &Count| Some(format!("{} ({})", count.name, whole(count.handshakes)));
    let names = |counts: &[Count]| joined(counts.iter().take(8).map(named), ", ");
    let seen = known([
        ("Captured", commonest_place(summary)),
        ("Transports", names(&summary.seen.transports)),
        ("Versions", names(&summary.seen.versions)),
        ("Key exchanges", names(&summary.seen.groups)),
        ("Signatures", names(&summary.seen.signatures)),
    ]);
    document.heading("How the data was captured");
    if !facts.is_empty() {
        document.facts(facts.iter().cloned());
    }
    document.facts([inputs(&summary.provenance), seen].concat());
    document.heading("What could not be known");
    document.items(unknowns(summary));
    document.items(&summary.provenance.warnings).note(
        "Percentiles are by nearest rank, and within 0.1% of the exact value \
         (0.8% for groups and over time). Counts and overall means are exact.",
    );
}

fn unknowns(summary: &Summary) -> Vec<String> {
    let provenance = &summary.provenance;
    let mean = summary.mean.unwrap_or_default();
    let mut all = Vec::new();
    if provenance.frames > 0 && provenance.peer_captures.is_empty() {
        all.push(
            "There is one capture, so what happened at the far end is inferred from round trips \
             and ACKs. A second capture (--peer) would show the far end."
                .into(),
        );
    }
    let affected = |code| summary.finding(code).map_or(0, |total| total.handshakes);
    if let keyless @ 1.. = affected(Code::KeysMissing) + affected(Code::KeysWrong) {
        all.push(
            plural(keyless, "handshake")
                + " could not be decrypted, so the chain's size there is an estimate.",
        );
    }
    if !mean.has_spans() {
        all.push("There are no spans, so each host's time is one figure, and the post-quantum calls' share is unknown.".into());
    }
    for side in Side::BOTH {
        if mean.has_spans() && mean.coverage(side) < 0.9995 {
            let share = percent(mean.coverage(side));
            all.push(format!(
                "The {side} has spans for {share} of the complete handshakes."
            ));
        }
    }
    if mean.share(Cause::Unattributed) > 0.0005 {
        let share = percent(mean.share(Cause::Unattributed));
        all.push(share + " of all latency is unattributed: the evidence fits more than one cause.");
    }
    if let unfinished @ 1.. = summary.handshakes - summary.complete {
        let count = plural(unfinished, "handshake");
        all.push(format!(
            "The latency figures leave out {count} that did not complete."
        ));
    }
    if let evicted @ 1.. = provenance.evicted_connections {
        all.push(
            plural(evicted, "connection") + " had to be evicted to stay within the memory limits.",
        );
    }
    all.push("Latency leaves out what came before the first packet, such as a DNS lookup.".into());
    all
}
