//! A chain as one flat row.

use serde::Serialize;
use tlsprof_dissect::chain::{Assessment, Basis, SplitCertificate};
use tlsprof_dissect::{Key, Side, Transport};

#[derive(Serialize)]
struct Row<'a> {
    name: String,
    side: Side,
    handshakes: u64,
    subject: Option<&'a str>,
    key_algorithm: Option<&'a str>,
    certificates: Option<usize>,
    chain_bytes: Option<u32>,
    classical_key_bytes: Option<u32>,
    post_quantum_key_bytes: Option<u32>,
    signature_bytes: Option<u32>,
    name_bytes: Option<u32>,
    sct_bytes: Option<u32>,
    other_bytes: Option<u32>,
    estimated_chain_bytes: Option<u32>,
    basis: Basis,
    transport: Transport,
    flight_bytes: Option<u32>,
    extra_round_trips: Option<u32>,
    headroom_bytes: Option<u32>,
    tcp_segments: Option<u32>,
    quic_extra_round_trips: Option<u32>,
    amplification_limit_bytes: Option<u32>,
    message_bytes: Option<u32>,
    zlib_bytes: Option<u32>,
    brotli_bytes: Option<u32>,
    zstd_bytes: Option<u32>,
    findings: String,
    usual_path_extra_round_trips: Option<u32>,
    extra_round_trips_if_all_change: Option<u32>,
}

/// A row for each chain, with its certificates' parts summed.
pub fn csv_rows(chains: &[Assessment]) -> impl Iterator<Item = impl Serialize> {
    chains.iter().map(row)
}

fn row(chain: &Assessment) -> Row<'_> {
    let certificates = chain.certificates.as_deref();
    let first = certificates
        .and_then(<[_]>::first)
        .map(|split| &split.certificate);
    let sum = |part: fn(&SplitCertificate) -> Option<u32>| certificates?.iter().map(part).sum();
    let compressed = |name| {
        Some(
            chain
                .compression
                .iter()
                .find(|size| size.algorithm == name)?
                .message_bytes,
        )
    };
    let codes: Vec<_> = chain
        .findings
        .iter()
        .map(|finding| finding.code.name())
        .collect();
    Row {
        name: chain.name(),
        side: chain.side,
        handshakes: chain.handshakes,
        subject: first.and_then(|c| c.subject.as_deref()),
        key_algorithm: first.and_then(|c| c.key_algorithm.as_deref()),
        certificates: certificates.map(<[_]>::len),
        chain_bytes: chain.chain_bytes,
        classical_key_bytes: sum(|split| split.classical_key_bytes),
        post_quantum_key_bytes: sum(|split| split.certificate.post_quantum_key_bytes),
        signature_bytes: sum(|split| split.certificate.signature_bytes),
        name_bytes: sum(|split| split.certificate.name_bytes),
        sct_bytes: sum(|split| split.certificate.sct_bytes),
        other_bytes: sum(|split| Some(split.other_bytes)),
        estimated_chain_bytes: chain
            .chain_estimate
            .map(|estimate| estimate.estimated_bytes),
        basis: chain.basis,
        transport: chain.transport,
        flight_bytes: chain.flight_bytes,
        extra_round_trips: chain.extra_round_trips,
        headroom_bytes: chain.headroom_bytes,
        tcp_segments: chain.tcp.map(|tcp| tcp.segments),
        quic_extra_round_trips: chain.quic.map(|quic| quic.extra_round_trips),
        amplification_limit_bytes: chain.quic.and_then(|quic| quic.amplification_limit_bytes),
        message_bytes: chain.message_bytes,
        zlib_bytes: compressed("zlib"),
        brotli_bytes: compressed("brotli"),
        zstd_bytes: compressed("zstd"),
        findings: codes.join(" "),
        usual_path_extra_round_trips: chain.usual_path_extra_round_trips,
        extra_round_trips_if_all_change: (chain.reissue.as_ref())
            .and_then(|new| new.extra_round_trips_if_all_change),
    }
}
