//! One handshake in words.

use std::net::SocketAddr;

use itertools::chain;
use tlsprof_dissect::units::format_rate;
use tlsprof_dissect::{Finding, Handshake, Provenance, Transport};

use crate::render::palette::short_name;
use crate::render::text::{
    WIDTH, elide, joined, known, percent, plural, printable, time, when, whole,
};
use crate::render::waterfall::frame_range;
use crate::stats::{Makeup, has_remedy, server_name};
use crate::views::common::phrases::{message_with_frames, milestone, place, remedy_line};

/// A handshake in at most 80 columns, for output that follows live traffic.
pub fn one_line(number: u64, handshake: &Handshake) -> String {
    let mut result = match Makeup::of(handshake) {
        Some(makeup) => format!("{:>8}  {}", time(makeup.latency_us), largest_cause(&makeup)),
        None => format!("{}{}", handshake.outcome, why_not(handshake)),
    };
    let costliest = handshake.findings.first().filter(|f| f.cost_us.is_some());
    result.extend(costliest.map(|finding| format!(", {}", finding.code)));
    let name = elide(&printable(&server_name(handshake)), 24);
    let line = format!("{number:>5}  {name:<24}  {}", printable(&result));
    elide(&line, WIDTH)
}

/// `window 44%`
pub(crate) fn largest_cause(makeup: &Makeup) -> String {
    let cause = makeup.largest_cause();
    format!("{} {}", short_name(cause), percent(makeup.share(cause)))
}

/// The reason that a handshake did not complete, after a colon.
pub(crate) fn why_not(handshake: &Handshake) -> String {
    let failure = handshake.failure.as_ref();
    failure.map_or_else(String::new, |failure| format!(": {}", failure.reason))
}

/// A finding's heading, what happened, and the remedy, which is empty if another finding has it.
pub(crate) fn finding(finding: &Finding, handshake: &Handshake) -> [String; 3] {
    let mut head = finding.code.to_string();
    head.extend(finding.cost_us.map(|us| format!(": {}", time(us))));
    let remedy = remedy_line(finding, Makeup::of(handshake).as_ref());
    [
        head,
        message_with_frames(finding),
        when(has_remedy(finding, handshake), remedy),
    ]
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
pub(crate) fn facts(h: &Handshake) -> Vec<(&'static str, String)> {
    let features = [
        (h.resumed == Some(true)).then_some("resumed"),
        h.early_data.then_some("0-RTT"),
        h.hello_retry.then_some("HelloRetryRequest"),
    ];
    let negotiated = joined(chain(algorithm_names(h), features), ", ");
    let timed = |name: &str, us: Option<f64>| us.map(|us| format!("{name} {}", time(us)));
    let retransmissions = u64::from(h.retransmissions.client) + u64::from(h.retransmissions.server);
    let path = [
        timed("RTT", h.rtt_us),
        (h.path.estimated_bits_per_second).map(|rate| format!("about {}", format_rate(rate))),
        (h.path.initial_window).map(|segments| format!("initial window {segments}")),
        Some(plural(retransmissions, "retransmission")),
        h.extra_round_trips.map(|n| plural(n, "extra round trip")),
        h.vantage.map(|at| format!("captured {}", place(at))),
    ];
    let phases = [
        timed("waited beforehand", h.waited_before_us),
        timed("TCP", h.phases_us.tcp),
        (h.preamble.as_ref()).map(|p| format!("of which {} {}", p.protocol, time(p.duration_us))),
        timed("TLS", h.phases_us.tls),
        timed("first byte at", h.phases_us.first_byte),
        timed("last byte at", h.phases_us.last_byte),
        timed("from the intended start", h.intended_latency_us),
    ];
    let radio = h.wifi.iter().flat_map(|wifi| {
        [
            wifi.mean_signal_dbm.map(|dbm| format!("{dbm:.0} dBm")),
            wifi.mean_rate_mbps.map(|rate| format_rate(rate * 1e6)),
            Some(plural(wifi.retries, "retransmitted frame")),
        ]
    });
    let connection = format!("{} to {} ({})", h.client, h.server, h.transport);
    let ended =
        (h.failure.as_ref()).map(|f| format!("{}, after {}", f.reason, milestone(h.reached)));
    let frames = frame_range(h.first_frame, h.last_frame);
    let frames = format!("{frames}, {} B on the wire", whole(h.wire_bytes));
    known([
        ("Connection", Some(connection)),
        ("Server name", h.sni.as_ref().map(|name| elide(name, 255))),
        ("Negotiated", negotiated),
        ("Ended", ended),
        ("Path", joined(path, ", ")),
        ("Wi-Fi", joined(radio, ", ")),
        ("Phases", joined(phases, ", ")),
        ("Frames", Some(frames)),
    ])
}

/// A display filter for this handshake's packets. Ports are reused, so the filter also names the
/// frames, if their numbers are those of one file.
pub(crate) fn wireshark_filter(handshake: &Handshake, provenance: &Provenance) -> String {
    let is_tcp = handshake.transport == Transport::Tcp;
    let transport = if is_tcp { "tcp" } else { "udp" };
    let [client, server] = [handshake.client, handshake.server].map(|end: SocketAddr| {
        let (v6, address, port) = (when(end.is_ipv6(), "v6"), end.ip(), end.port());
        format!("ip{v6}.addr == {address} && {transport}.port == {port}")
    });
    let (first, last) = (handshake.first_frame, handshake.last_frame);
    let frames = format!(" && frame.number >= {first} && frame.number <= {last}");
    format!("{client} && {server}") + &when(provenance.captures.len() == 1, frames)
}
