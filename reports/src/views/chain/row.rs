//! A chain as one flat row.

use itertools::Itertools;
use serde::Serialize;
use tlsprof_dissect::chain::{Assessment, Basis};
use tlsprof_dissect::{Side, Transport};

use super::detail::PARTS;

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
    under_loss_p50_us: Option<f64>,
    under_loss_p95_us: Option<f64>,
    under_loss_p99_us: Option<f64>,
}

/// The chain's certificates are summed up, part by part.
pub(super) fn row(chain: &Assessment) -> impl Serialize {
    let certificates = chain.certificates.as_deref();
    let first = certificates.and_then(|all| Some(&all.first()?.certificate));
    let [classical, post_quantum, signatures, names, scts, other, _] =
        PARTS.map(|(_, part)| certificates?.iter().map(part).sum());
    let compressed = |name| {
        let size = chain.compression.iter().find(|size| size.algorithm == name);
        size.map(|size| size.message_bytes)
    };
    let tail = chain.tail(chain.transport).map(|tail| tail.latency_us);
    Row {
        name: chain.name(),
        side: chain.side,
        handshakes: chain.handshakes,
        subject: first.and_then(|c| c.subject.as_deref()),
        key_algorithm: first.and_then(|c| c.key_algorithm.as_deref()),
        certificates: certificates.map(<[_]>::len),
        chain_bytes: chain.chain_bytes,
        classical_key_bytes: classical,
        post_quantum_key_bytes: post_quantum,
        signature_bytes: signatures,
        name_bytes: names,
        sct_bytes: scts,
        other_bytes: other,
        estimated_chain_bytes: chain.chain_estimate.map(|e| e.estimated_bytes),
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
        findings: chain.findings.iter().map(|finding| finding.code).join(" "),
        usual_path_extra_round_trips: chain.usual_path_extra_round_trips,
        extra_round_trips_if_all_change: super::if_all_change(chain),
        under_loss_p50_us: tail.map(|us| us.p50),
        under_loss_p95_us: tail.map(|us| us.p95),
        under_loss_p99_us: tail.map(|us| us.p99),
    }
}
