//! One handshake in words.

use std::net::SocketAddr;

use tlsprof_dissect::units::format_rate;
use tlsprof_dissect::{Cause, Code, Finding, Handshake, Transport};

use super::frame_range;
use crate::analysis::answer::remedy_line;
use crate::analysis::{milestone, place};
use crate::stats::{Makeup, server_name};
use crate::text::{WIDTH, elide, list, percent, plural, printable, time, whole};

/// A handshake in at most 80 columns, for output that follows live traffic.
pub fn one_line(number: u64, handshake: &Handshake) -> String {
    let result = match (largest_cause(handshake), &handshake.failure) {
        (Some((cause, share)), _) => format!(
            "{:>8}  {cause} {}",
            time(handshake.latency_us),
            percent(share)
        ),
        (_, Some(failure)) => format!("{}: {}", handshake.outcome, failure.reason),
        _ => handshake.outcome.to_string(),
    };
    let finding = handshake
        .findings
        .first()
        .filter(|finding| finding.cost_us.is_some());
    let finding = finding
        .map(|finding| format!(", {}", finding.code))
        .unwrap_or_default();
    let name = elide(&printable(&server_name(handshake)), 24);
    elide(
        &format!("{number:>5}  {name:<24}  {}{finding}", printable(&result)),
        WIDTH,
    )
}

/// The cause that took most, and its share.
pub(crate) fn largest_cause(handshake: &Handshake) -> Option<(Cause, f64)> {
    let makeup = Makeup::of(handshake)?;
    let cause = makeup.largest_cause();
    Some((cause, makeup.share(cause)))
}

/// A finding's heading, what happened, and the remedy.
pub(crate) fn describe(finding: &Finding, handshake: &Handshake) -> [String; 3] {
    let cost = finding
        .cost_us
        .map(|us| format!(": {}", time(us)))
        .unwrap_or_default();
    let remedy = remedy_line(finding, Makeup::of(handshake).as_ref());
    [
        format!("{}{cost}", finding.code),
        what_happened(finding),
        remedy,
    ]
}

/// A finding's message, without the cost that stands above it, and with its frames.
pub(crate) fn what_happened(finding: &Finding) -> String {
    const MOST_FRAMES: usize = 6;
    let message = tlsprof_dissect::what_happened(finding);
    let shown: Vec<_> = finding
        .frames
        .iter()
        .take(MOST_FRAMES)
        .map(u64::to_string)
        .collect();
    match finding.frames.len() {
        0 => message,
        1 => format!("{message} See frame {}.", shown[0]),
        2..=MOST_FRAMES => format!("{message} See frames {}.", list(&shown)),
        count => format!(
            "{message} See frames {} and {} more.",
            shown.join(", "),
            count - MOST_FRAMES
        ),
    }
}

/// The version, group, signature scheme and cipher suite, where each is known.
pub(crate) fn algorithm_names(h: &Handshake) -> [Option<&str>; 4] {
    let names = [
        &h.version_name,
        &h.group_name,
        &h.signature_scheme_name,
        &h.cipher_suite_name,
    ];
    names.map(Option::as_deref)
}

/// What is known of the connection, as labels and values.
pub(crate) fn facts(handshake: &Handshake) -> Vec<(&'static str, String)> {
    let h = handshake;
    let joined = |parts: Vec<Option<String>>| {
        Some(parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
            .filter(|text| !text.is_empty())
    };
    let flag = |is_set: bool, text: &str| is_set.then(|| text.to_owned());
    let features = [
        flag(h.resumed == Some(true), "resumed"),
        flag(h.early_data, "0-RTT"),
        flag(h.hello_retry, "HelloRetryRequest"),
    ];
    let negotiated = algorithm_names(h)
        .map(|name| name.map(str::to_owned))
        .into_iter()
        .chain(features);
    let repeats = u64::from(h.retransmissions.client) + u64::from(h.retransmissions.server);
    let path = vec![
        h.rtt_us.map(|us| format!("RTT {}", time(us))),
        h.path
            .estimated_bits_per_second
            .map(|rate| format!("about {}", format_rate(rate))),
        h.path
            .initial_window
            .map(|segments| format!("initial window {segments}")),
        Some(plural(repeats, "retransmission")),
        h.extra_round_trips
            .map(|count| plural(count.into(), "extra round trip")),
        h.vantage
            .map(|vantage| format!("captured {}", place(vantage))),
    ];
    let phase = |name: &str, us: Option<f64>| us.map(|us| format!("{name} {}", time(us)));
    let phases = vec![
        phase("TCP", h.phases_us.tcp),
        h.preamble
            .as_ref()
            .map(|p| format!("of which {} {}", p.protocol, time(p.duration_us))),
        phase("TLS", h.phases_us.tls),
        phase("first byte at", h.phases_us.first_byte),
        phase("last byte at", h.phases_us.last_byte),
        phase("from the intended start", h.intended_latency_us),
    ];
    let radio = h.wifi.iter().flat_map(|wifi| {
        [
            wifi.mean_signal_dbm.map(|dbm| format!("{dbm:.0} dBm")),
            wifi.mean_rate_mbps.map(|rate| format_rate(rate * 1e6)),
            Some(plural(wifi.retries.into(), "repeated frame")),
        ]
    });
    let facts = [
        (
            "Connection",
            Some(format!("{} to {} ({})", h.client, h.server, h.transport)),
        ),
        ("Server name", h.sni.as_ref().map(|name| elide(name, 255))),
        ("Negotiated", joined(negotiated.collect())),
        (
            "Ended",
            h.failure
                .as_ref()
                .map(|f| format!("{}, after {}", f.reason, milestone(h.reached))),
        ),
        ("Path", joined(path)),
        ("Wi-Fi", joined(radio.collect())),
        ("Phases", joined(phases)),
        (
            "Frames",
            Some(format!(
                "{}, {} B on the wire",
                frame_range(h.first_frame, h.last_frame),
                whole(h.wire_bytes as f64)
            )),
        ),
    ];
    facts
        .into_iter()
        .filter_map(|(label, value)| Some((label, value?)))
        .collect()
}

/// A display filter for this handshake's packets. Ports are reused, so where the frame numbers are
/// those of one file, they narrow it further.
pub(crate) fn wireshark_filter(handshake: &Handshake, one_file: bool) -> String {
    let transport = if handshake.transport == Transport::Quic {
        "udp"
    } else {
        "tcp"
    };
    let end = |end: SocketAddr| {
        let ip = if end.is_ipv4() { "ip" } else { "ipv6" };
        format!(
            "{ip}.addr == {} && {transport}.port == {}",
            end.ip(),
            end.port()
        )
    };
    let ends = format!("{} && {}", end(handshake.client), end(handshake.server));
    match one_file {
        true => format!(
            "{ends} && frame.number >= {} && frame.number <= {}",
            handshake.first_frame, handshake.last_frame
        ),
        false => ends,
    }
}

/// Offload changes a figure only where segments were counted or timed one by one.
pub(crate) fn is_an_aside(code: Code, mut all: impl Iterator<Item = Code>) -> bool {
    use Code::*;
    code == CaptureOffload
        && !all.any(|other| matches!(other, WindowStall | AmplificationStall | Pacing | SlowLink))
}
