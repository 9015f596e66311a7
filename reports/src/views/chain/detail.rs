//! One chain in full: its certificates, its flight, its findings and what would help.

use itertools::{Itertools, chain};
use tlsprof_dissect::chain::{
    Assessment, Basis, Conditions, SplitCertificate, Stack, WindowSource,
};
use tlsprof_dissect::{Key, Side};

use super::{margin, number, round_trips};
use crate::render::document::{Document, Table};
use crate::render::text::{known, percent, plural, whole};
use crate::stats::ratio;

pub(super) fn describe(document: &mut Document, chain: &Assessment) {
    document.heading(chain.name()).facts(origin(chain));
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
            format!("{}: {}", finding.code, finding.message),
            &[&finding.remedy],
        );
    }
    if !chain.remedies.is_empty() {
        let table = Table::of(&chain.remedies)
            .text("what would help", |remedy| &remedy.change)
            .text("cost after", |remedy| round_trips(remedy.extra_round_trips));
        document.table(table);
    }
}

fn origin(chain: &Assessment) -> Vec<(&'static str, String)> {
    let files = (chain.files.len() > 1).then(|| chain.files.join(", "));
    let is_servers = chain.side == Side::Server;
    let handshakes = plural(chain.handshakes, "handshake");
    let servers = format!("{} in {handshakes}", chain.servers.iter().join(", "));
    let compressed = chain.certificate_compression.as_ref().map(|used| {
        let [from, to] = [used.uncompressed_bytes, used.compressed_bytes].map(whole);
        format!("with {}, from {from} to {to} bytes", used.algorithm)
    });
    let estimate = chain.chain_estimate.map(|e| {
        let [about, min, max] = [e.estimated_bytes, e.min_bytes, e.max_bytes].map(whole);
        format!("a chain of about {about} bytes, between {min} and {max}")
    });
    let sent = if is_servers { "Sent by" } else { "Sent to" };
    known([
        ("Files", files),
        (sent, (chain.handshakes > 0).then_some(servers)),
        ("Measured", measured(chain)),
        ("Compressed", compressed),
        ("Estimate", estimate),
    ])
}

fn measured(chain: &Assessment) -> Option<String> {
    let flight = (chain.flight_bytes).filter(|_| chain.basis == Basis::Measured)?;
    let transport = chain.transport.name().to_uppercase();
    let mut text = format!("a {transport} flight of {} bytes", whole(flight));
    text.extend((chain.extra_round_trips).map(|rounds| format!(", {}", round_trips(rounds))));
    if chain.handshakes > 1 {
        let frame = chain.first_frame.unwrap_or(0);
        let delayed = plural(chain.delayed_handshakes, "handshake");
        text += &format!(" (the costliest, from frame {frame}; {delayed} had an extra round trip)");
    }
    Some(text)
}

fn identities(document: &mut Document, certificates: &[SplitCertificate]) {
    let text = |field: &Option<String>| match field.as_deref() {
        None => "(unreadable)".to_owned(),
        Some("") => "(no name)".to_owned(),
        Some(text) => text.to_owned(),
    };
    document.facts(certificates.iter().zip(1..).flat_map(|(split, place)| {
        let c = &split.certificate;
        let (key, signature) = (text(&c.key_algorithm), text(&c.signature_algorithm));
        let algorithms = format!("{key} key, {signature} signature");
        [
            (format!("#{place} subject"), text(&c.subject)),
            (format!("#{place} issuer"), text(&c.issuer)),
            (format!("#{place} algorithms"), algorithms),
        ]
    }));
}

/// Reads the bytes of one part of a certificate.
pub(super) type Part = fn(&SplitCertificate) -> Option<u32>;

/// The key of an unknown algorithm is neither classical nor post-quantum, and still in the total.
pub(super) const PARTS: [(&str, Part); 7] = [
    ("classical key", |split| split.classical_key_bytes),
    ("PQ key", |split| split.certificate.post_quantum_key_bytes),
    ("signature", |split| split.certificate.signature_bytes),
    ("names", |split| split.certificate.name_bytes),
    ("SCTs", |split| split.certificate.sct_bytes),
    ("rest", |split| Some(split.other_bytes)),
    ("DER", |split| Some(split.certificate.der_bytes)),
];

fn split(certificates: &[SplitCertificate]) -> Table {
    let mut table = Table::new(chain(["bytes"], PARTS.map(|(name, _)| name)));
    for (certificate, place) in certificates.iter().zip(1..) {
        let parts = PARTS.map(|(_, part)| number(part(certificate)));
        table.row(chain([format!("#{place}")], parts));
    }
    if certificates.len() > 1 {
        let totals = PARTS.map(|(_, part)| number(certificates.iter().map(part).sum()));
        table.total(chain(["chain".to_owned()], totals));
    }
    table
}

fn proofs(document: &mut Document, certificates: &[SplitCertificate]) {
    for (place, proof) in known((1..).zip(certificates.iter().map(|split| split.merkle_proof))) {
        document.note(format!(
            "The signature of #{place} is a Merkle tree proof: {} bytes of hashes, {} in {}, and {} of framing.",
            whole(proof.inclusion_proof_bytes),
            whole(proof.cosignature_bytes),
            plural(proof.cosignatures, "cosignature"),
            whole(proof.framing_bytes),
        ));
    }
}

fn flights(chain: &Assessment) -> Table {
    Table::of(known([("TCP", chain.tcp), ("QUIC", chain.quic)]))
        .text("predicted", |(transport, _)| transport)
        .number("flight", |(_, f)| whole(f.flight_bytes))
        .number("packets", |(_, f)| whole(f.segments))
        .number("first round", |(_, f)| whole(f.first_round_bytes))
        .number("extra RTTs", |(_, f)| whole(f.extra_round_trips))
        .number("margin", |(_, f)| margin(&f))
        .number("3x limit", |(_, f)| number(f.amplification_limit_bytes))
        .table
}

pub(super) fn assumptions(conditions: &Conditions) -> String {
    let window = format!("initial window of {}", conditions.initial_window);
    let window = match conditions.initial_window_source {
        WindowSource::Given => format!("an {window}"),
        WindowSource::Assumed => format!("an assumed {window}"),
        WindowSource::Observed => format!("the observed {window}"),
        WindowSource::AtLeast => format!("an {window} (the least that explains the capture)"),
    };
    let writes = match conditions.stack {
        Stack::Openssl => "OpenSSL's writes",
        Stack::Rustls => "a single write",
    };
    let staple = match conditions.staple_bytes {
        0 => "no staple".to_owned(),
        bytes => format!("{} stapled bytes", whole(bytes)),
    };
    format!(
        "With {}, {window}, TCP segments of {} bytes, {writes}, {staple} and a fast link.",
        conditions.group_name.unwrap_or("the captured key exchange"),
        whole(conditions.segment_bytes),
    )
}

fn compression(chain: &Assessment) -> Table {
    let mut table = Table::new(["compression", "message", "saves", "extra RTTs"]);
    let plain = chain.message_bytes.unwrap_or(0);
    table.row(["none".to_owned(), whole(plain)]);
    for size in &chain.compression {
        let saved = match plain.saturating_sub(size.message_bytes) {
            0 => "nothing".to_owned(),
            saved => format!("{} ({})", whole(saved), percent(ratio(saved, plain))),
        };
        let (bytes, rounds) = (whole(size.message_bytes), number(size.extra_round_trips));
        table.row([size.algorithm.to_string(), bytes, saved, rounds]);
    }
    table
}
