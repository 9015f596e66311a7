//! How the data was captured, and what it could not tell.

use tlsprof_dissect::{Cause, Code, Key, Provenance, Side, Vantage};

use super::few;
use crate::Document;
use crate::stats::{Count, Summary};
use crate::text::{duration, list, percent, plural, time, whole};

pub(crate) fn place(vantage: Vantage) -> &'static str {
    match vantage {
        Vantage::Client => "at the client",
        Vantage::Server => "at the server",
        Vantage::Between => "between the two ends",
        Vantage::Local => "close to both ends",
    }
}

/// The versions, algorithms and place of capture, in one line.
pub(super) fn in_brief(summary: &Summary) -> String {
    let seen = &summary.seen;
    let named = |counts: &[Count], noun: &str| {
        let names = match counts.len() {
            0 => return None,
            1 | 2 => list(&Vec::from_iter(
                counts.iter().map(|count| count.name.clone()),
            )),
            several => format!("{several} {noun}"),
        };
        let known = counts.iter().map(|count| count.handshakes).sum();
        Some(match few::of(known, summary.handshakes) {
            Some(few) => format!("{names} (seen in {few})"),
            None => names,
        })
    };
    let transports = match seen.transports.as_slice() {
        [only] if only.name == "quic" => Some("over QUIC"),
        [_, _] => Some("over TCP and QUIC"),
        _ => None,
    };
    let parts = [
        named(&seen.versions, "TLS versions"),
        transports.map(str::to_owned),
        named(&seen.groups, "key exchanges"),
        named(&seen.signatures, "signature schemes"),
        commonest_place(summary).map(|place| format!("captured {place}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn commonest_place(summary: &Summary) -> Option<String> {
    let vantages = &summary.seen.vantages;
    let mostly = if vantages.len() > 1 { "mostly " } else { "" };
    Some(format!(
        "{mostly}{}",
        place(Vantage::named(&vantages.first()?.name)?)
    ))
}

/// The files that were read, as labels and values.
pub(crate) fn inputs(provenance: &Provenance) -> Vec<(&'static str, String)> {
    let files = |files: &[String]| match files.len() {
        0 => None,
        1..=4 => Some(list(files)),
        count => Some(format!("{} and {} more", files[..3].join(", "), count - 3)),
    };
    let embedded = provenance
        .embedded_secrets
        .then(|| "embedded in the capture".to_owned());
    let keys: Vec<_> = provenance
        .key_logs
        .iter()
        .cloned()
        .chain(embedded)
        .collect();
    let over = provenance
        .duration_us
        .map(|us| format!(" over {}", duration(us / 1e6)))
        .unwrap_or_default();
    let clock = provenance.peer_clock.map(|clock| {
        let drift = clock
            .drift_ppm
            .map(|ppm| format!(", drifting {ppm:.1} ppm"))
            .unwrap_or_default();
        format!("offset {}{drift}", time(clock.offset_us))
    });
    let facts = [
        ("Read from", files(&provenance.captures)),
        (
            "Frames",
            (provenance.frames > 0).then(|| format!("{}{over}", whole(provenance.frames as f64))),
        ),
        ("The other end", files(&provenance.peer_captures)),
        ("Its clock", clock),
        ("Keys", files(&keys)),
        ("Spans", files(&provenance.span_files)),
    ];
    facts
        .into_iter()
        .filter_map(|(label, value)| Some((label, value?)))
        .collect()
}

pub(super) fn add_capture(document: &mut Document, summary: &Summary, facts: &[(String, String)]) {
    let names = |counts: &[Count]| {
        let named = counts
            .iter()
            .take(8)
            .map(|count| format!("{} ({})", count.name, whole(count.handshakes as f64)));
        Some(named.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
    };
    let seen = [
        ("Captured", commonest_place(summary)),
        ("Transports", names(&summary.seen.transports)),
        ("Versions", names(&summary.seen.versions)),
        ("Key exchanges", names(&summary.seen.groups)),
        ("Signatures", names(&summary.seen.signatures)),
    ];
    let seen = seen
        .into_iter()
        .filter_map(|(label, value)| Some((label, value?)));
    document.heading("How the data was captured");
    if !facts.is_empty() {
        document.facts(facts.iter().map(|(label, value)| (label, value)));
    }
    document.facts(inputs(&summary.provenance).into_iter().chain(seen));
    document.heading("What could not be known");
    for sentence in unknowns(summary).iter().chain(&summary.provenance.warnings) {
        document.item(sentence, &[]);
    }
    document.note(
        "Percentiles are by nearest rank, and within 0.1% of the exact value \
         (0.8% for groups and over time). Counts and overall means are exact.",
    );
}

fn unknowns(summary: &Summary) -> Vec<String> {
    let provenance = &summary.provenance;
    let affected = |code| {
        summary
            .findings
            .iter()
            .find(|total| total.code == code)
            .map_or(0, |total| total.handshakes)
    };
    let keyless = affected(Code::KeysMissing) + affected(Code::KeysWrong);
    let mean = summary.mean.unwrap_or_default();
    let mut unknowns = Vec::new();
    let mut tell =
        |applies: bool, sentence: &str| unknowns.extend(applies.then(|| sentence.to_owned()));
    tell(
        provenance.frames > 0 && provenance.peer_captures.is_empty(),
        "There is one capture, so what happened at the far end is inferred from round trips \
         and ACKs. A second capture (--peer) would show it.",
    );
    let count = plural(keyless, "handshake");
    tell(
        keyless > 0,
        &format!("{count} could not be decrypted, so the chain's size there is an estimate."),
    );
    tell(
        !mean.has_spans(),
        "There are no spans, so each host's time is one figure, and the post-quantum calls' share is unknown.",
    );
    for side in Side::BOTH {
        let (is_partial, share) = (
            mean.has_spans() && mean.coverage(side) < 0.9995,
            percent(mean.coverage(side)),
        );
        tell(
            is_partial,
            &format!("The {side} has spans for {share} of the complete handshakes."),
        );
    }
    let undecided = mean.share(Cause::Unattributed);
    let share = percent(undecided);
    tell(
        undecided > 0.0005,
        &format!("{share} of all latency is unattributed: the evidence fits more than one cause."),
    );
    let unfinished = summary.handshakes - summary.complete;
    let count = plural(unfinished, "handshake");
    tell(
        unfinished > 0,
        &format!("The latency figures leave out {count} that did not complete."),
    );
    let count = plural(provenance.evicted_connections, "connection");
    tell(
        provenance.evicted_connections > 0,
        &format!("{count} had to be given up to stay within the memory limits."),
    );
    tell(
        true,
        "What came before the first packet, such as a DNS look-up, is in no latency.",
    );
    unknowns
}
