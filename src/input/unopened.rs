//! The warnings about connections that were meant for TLS and began no handshake.

use tlsprof_dissect::Unopened;
use tlsprof_reports::text::plural;

pub(super) fn warnings(unopened: &Unopened) -> Vec<String> {
    let connections = |count: u64| (count > 0).then(|| plural(count, "connection"));
    let syns = [
        (unopened.unanswered, "went unanswered"),
        (unopened.refused, "was refused"),
    ];
    let syns = syns.into_iter().filter_map(|(count, fate)| {
        Some(format!(
            "the SYN of {} to a TLS port {fate}. Those connections are not counted as handshakes.",
            connections(count)?
        ))
    });
    let empty = connections(unopened.empty).map(|connections| {
        format!("{connections} to a TLS port opened and closed without a byte, as a balancer's health checks do. A server may log those as failed handshakes, but they are not counted here.")
    });
    let plain = connections(unopened.plain_http).map(|connections| {
        format!("the client sent plain HTTP on {connections} to a TLS port. Check that its URL begins with https.")
    });
    let refused = unopened.connect_refused.iter().filter_map(|(&status, &count)| {
        Some(format!("a proxy answered CONNECT with status {status} on {}, so no handshake began there. {}", connections(count)?, advice(status)))
    });
    let unanswered = connections(unopened.connect_unanswered).map(|connections| {
        format!("a proxy never answered CONNECT on {connections}, so no handshake began there. Check that the proxy can resolve and reach the server.")
    });
    syns.chain(empty)
        .chain(plain)
        .chain(refused)
        .chain(unanswered)
        .collect()
}

/// After RFC 9110 §15.
fn advice(status: u16) -> &'static str {
    match status {
        407 => "The proxy wants credentials.",
        403 | 405 => "The proxy's rules forbid this server or this port.",
        502..=504 => "The proxy cannot resolve or reach the server.",
        _ => "Read the proxy's log.",
    }
}
