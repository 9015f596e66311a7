//! One chain in full: its certificates, its flight, its findings and what would help.

use tlsprof_dissect::chain::{
    Assessment, Basis, Conditions, SplitCertificate, Stack, WindowSource,
};
use tlsprof_dissect::{Key, Side};

use super::{margin, number, round_trips, transport_name};
use crate::text::{percent, plural};
use crate::{Document, Table};

pub(super) fn describe(document: &mut Document, chain: &Assessment) {
    document.heading(chain.name());
    document.facts(origin(chain));
    if let Some(certificates) = &chain.certificates {
        identities(document, certificates);
        document.table(split(certificates));
        proofs(document, certificates);
    }
    if let Some(reissue) = &chain.reissue {
        document.note(reissue.assumptions.join(" "));
    }
    if let Some(conditions) = &chain.conditions {
        document.table(flights(chain)).note(assumptions(conditions));
    }
    if !chain.compression.is_empty() {
        document.table(compression(chain));
    }
    for finding in &chain.findings {
        document.item(
            format!("{}: {}", finding.code.name(), finding.message),
            &[&finding.remedy],
        );
    }
    if !chain.remedies.is_empty() {
        let mut table = Table::new(["what would help", "leaves"]).text_columns([0, 1]);
        for remedy in &chain.remedies {
            table.row([&remedy.change, &round_trips(remedy.extra_round_trips)]);
        }
        document.table(table);
    }
}

fn origin(chain: &Assessment) -> Vec<(&'static str, String)> {
    let mut facts = Vec::new();
    if chain.files.len() > 1 {
        facts.push(("Files", chain.files.join(", ")));
    }
    if chain.handshakes > 0 {
        let addresses: Vec<_> = chain.servers.iter().map(ToString::to_string).collect();
        let label = if chain.side == Side::Server {
            "Sent by"
        } else {
            "Sent to"
        };
        let handshakes = plural(chain.handshakes, "handshake");
        facts.push((label, format!("{} in {handshakes}", addresses.join(", "))));
    }
    if let (Basis::Measured, Some(flight)) = (chain.basis, chain.flight_bytes) {
        let mut text = format!(
            "a {} flight of {} bytes",
            transport_name(chain.transport),
            number(Some(flight))
        );
        if let Some(rounds) = chain.extra_round_trips {
            text += &format!(", {}", round_trips(rounds));
        }
        if chain.handshakes > 1 {
            text += &format!(
                " (the costliest, from frame {}",
                chain.first_frame.unwrap_or(0)
            );
            text += &format!(
                "; {} had an extra round trip)",
                plural(chain.delayed_handshakes, "handshake")
            );
        }
        facts.push(("Measured", text));
    }
    if let Some(used) = &chain.certificate_compression {
        let [from, to] = [used.uncompressed_bytes, used.compressed_bytes]
            .map(Some)
            .map(number);
        facts.push((
            "Compressed",
            format!("with {}, from {from} to {to} bytes", used.algorithm),
        ));
    }
    if let Some(estimate) = chain.chain_estimate {
        let sizes = [
            estimate.estimated_bytes,
            estimate.min_bytes,
            estimate.max_bytes,
        ];
        let [about, min, max] = sizes.map(Some).map(number);
        facts.push((
            "Estimate",
            format!("a chain of about {about} bytes, between {min} and {max}"),
        ));
    }
    facts
}

fn identities(document: &mut Document, certificates: &[SplitCertificate]) {
    let text = |field: &Option<String>| match field.as_deref() {
        None => "(unreadable)".to_owned(),
        Some("") => "(no name)".to_owned(),
        Some(text) => text.to_owned(),
    };
    let lines = certificates.iter().zip(1..).flat_map(|(split, place)| {
        let c = &split.certificate;
        let (key, signature) = (text(&c.key_algorithm), text(&c.signature_algorithm));
        [
            (format!("#{place} subject"), text(&c.subject)),
            (format!("#{place} issuer"), text(&c.issuer)),
            (
                format!("#{place} algorithms"),
                format!("{key} key, {signature} signature"),
            ),
        ]
    });
    document.facts(lines);
}

fn split(certificates: &[SplitCertificate]) -> Table {
    let parts = |split: &SplitCertificate| {
        let c = &split.certificate;
        // The key of an unknown algorithm is in neither half, and still in the total.
        [
            split.classical_key_bytes,
            c.post_quantum_key_bytes,
            c.signature_bytes,
            c.name_bytes,
            c.sct_bytes,
            Some(split.other_bytes),
            Some(c.der_bytes),
        ]
    };
    let mut table = Table::new([
        "bytes",
        "classical key",
        "PQ key",
        "signature",
        "names",
        "SCTs",
        "rest",
        "DER",
    ]);
    let mut totals = [Some(0); 7];
    for (certificate, place) in certificates.iter().zip(1..) {
        let parts = parts(certificate);
        table.row([format!("#{place}")].into_iter().chain(parts.map(number)));
        for (total, part) in totals.iter_mut().zip(parts) {
            *total = total.zip(part).map(|(total, part)| total + part);
        }
    }
    if certificates.len() > 1 {
        table.total(["chain".to_owned()].into_iter().chain(totals.map(number)));
    }
    table.text_columns([0])
}

fn proofs(document: &mut Document, certificates: &[SplitCertificate]) {
    for (split, place) in certificates.iter().zip(1..) {
        let Some(proof) = split.merkle_proof else {
            continue;
        };
        document.note(format!(
            "The signature of #{place} is a Merkle tree proof: {} bytes of hashes, {} in {}, and {} of framing.",
            number(Some(proof.inclusion_proof_bytes)),
            number(Some(proof.cosignature_bytes)),
            plural(proof.cosignatures.into(), "cosignature"),
            number(Some(proof.framing_bytes)),
        ));
    }
}

fn flights(chain: &Assessment) -> Table {
    let mut table = Table::new([
        "predicted",
        "flight",
        "packets",
        "first round",
        "extra RTTs",
        "margin",
        "3x limit",
    ]);
    for (name, forecast) in [("TCP", chain.tcp), ("QUIC", chain.quic)] {
        let Some(f) = forecast else { continue };
        let cells = [
            f.flight_bytes,
            f.segments,
            f.first_round_bytes,
            f.extra_round_trips,
        ];
        let cells = cells.map(Some).map(number);
        let limits = [margin(&f), number(f.amplification_limit_bytes)];
        table.row([name.to_owned()].into_iter().chain(cells).chain(limits));
    }
    table.text_columns([0])
}

pub(super) fn assumptions(conditions: &Conditions) -> String {
    let window = conditions.initial_window;
    let window = match conditions.initial_window_source {
        WindowSource::Given => format!("an initial window of {window}"),
        WindowSource::Assumed => format!("an assumed initial window of {window}"),
        WindowSource::Observed => format!("the observed initial window of {window}"),
        WindowSource::AtLeast => {
            format!("an initial window of {window} (the least that explains the capture)")
        }
    };
    let writes = match conditions.stack {
        Stack::Openssl => "OpenSSL's writes",
        Stack::Rustls => "a single write",
    };
    let staple = match conditions.staple_bytes {
        0 => "no staple".to_owned(),
        bytes => format!("{} stapled bytes", number(Some(bytes))),
    };
    format!(
        "With {}, {window}, TCP segments of {} bytes, {writes}, {staple} and a fast link.",
        conditions.group_name.unwrap_or("the captured key exchange"),
        number(Some(conditions.segment_bytes)),
    )
}

fn compression(chain: &Assessment) -> Table {
    let mut table = Table::new(["compression", "message", "saves", "extra RTTs"]);
    let plain = chain.message_bytes.unwrap_or(0);
    table.row(["none".to_owned(), number(Some(plain))]);
    for size in &chain.compression {
        let saved = match plain.checked_sub(size.message_bytes) {
            Some(saved @ 1..) => format!(
                "{} ({})",
                number(Some(saved)),
                percent(f64::from(saved) / f64::from(plain))
            ),
            _ => "nothing".to_owned(),
        };
        table.row([
            size.algorithm.to_string(),
            number(Some(size.message_bytes)),
            saved,
            number(size.extra_round_trips),
        ]);
    }
    table.text_columns([0])
}
