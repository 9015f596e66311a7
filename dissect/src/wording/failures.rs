//! The findings of a diagnosis, in words.

use std::net::SocketAddr;

use super::{count, stage};
use crate::base::units::format_micros;
use crate::model::{Culprit, Forgery, Ignored, LookupKind, Side, Stage};
use crate::pki::algorithms::group_name;

/// A shorter wait before the end is not worth telling of.
const NOTABLE_WAIT_US: f64 = 1e6;

pub(super) fn ended(
    by: Option<Side>,
    reached: Stage,
    reason: &str,
    alert: Option<u8>,
    waited_us: f64,
) -> String {
    let who = by.map_or("something on the path".to_owned(), |side| {
        format!("the {side}")
    });
    let wait = (waited_us >= NOTABLE_WAIT_US)
        .then(|| format!(" and a wait of {}", format_micros(waited_us)));
    let meaning = alert.and_then(meaning).map(|words| format!(" ({words})"));
    let when = stage(reached);
    format!(
        "{who} ended the handshake after {when}{}: {reason}{}",
        wait.unwrap_or_default(),
        meaning.unwrap_or_default()
    )
}

/// After RFC 8446 §6.2.
fn meaning(alert: u8) -> Option<&'static str> {
    Some(match alert {
        0 => "the sender chose to close",
        10 => "a message came in the wrong order",
        20 => "a record did not decrypt",
        22 => "a record was too long",
        40 => {
            "client and server have no group, cipher suite or signature algorithm in common, or a certificate is missing"
        }
        42 | 46 => "the peer's certificate was not accepted",
        43 => "the type of the certificate is not supported",
        44 => "the certificate is revoked",
        45 => "the certificate has expired, or is not valid yet",
        47 => "a field, such as a key share, is not valid",
        48 => "the certificate's issuer is not trusted",
        49 => "the certificate is valid, but access control refused it",
        50 => "a message could not be parsed",
        51 => "a signature or Finished did not verify",
        70 => "client and server have no TLS version in common",
        71 => "the server requires stronger algorithms",
        80 => "the sender had an internal error",
        86 => "the client fell back to an older version without need",
        109 => "a required extension is missing",
        110 => "the server sent an extension that the client had not offered",
        112 => "the server does not serve the name in the SNI extension",
        116 => "the server requires a client certificate",
        120 => "client and server have no ALPN protocol in common",
        _ => return None,
    })
}

pub(super) fn hung(reached: Stage, hung_us: f64) -> String {
    let awaited = match reached {
        Stage::ClientHello => "a ServerHello",
        Stage::HelloRetry => "the second ClientHello or the ServerHello",
        Stage::ServerHello => "the rest of the server's flight",
        Stage::ServerFlight => "the client's Finished",
        Stage::ClientFlight | Stage::Finished => "the server's Finished",
    };
    let time =
        (hung_us >= NOTABLE_WAIT_US).then(|| format!(" for at least {}", format_micros(hung_us)));
    format!(
        "the handshake hung{}, and {awaited} never came",
        time.unwrap_or_default()
    )
}

pub(super) fn split_hello(segments: u32, may_be_listen_queue: bool) -> String {
    let doubt = if may_be_listen_queue {
        ". Either the ClientHello was read only in part, or the server's listen queue was full"
    } else {
        ""
    };
    format!(
        "the ClientHello took {segments} packets, and the connection was closed before any ServerHello{doubt}"
    )
}

pub(super) fn large_packets(
    sender: Side,
    bytes: u32,
    copies: Option<u32>,
    culprit: Culprit,
) -> String {
    let size = count(bytes);
    let what = match copies {
        Some(copies) => format!(
            "the {sender} sent a packet of {size} bytes {copies} times and it never arrived, although shorter packets did"
        ),
        _ => format!(
            "the {sender}'s full-size packets, of {size} bytes, never arrived, although the short packet after them did"
        ),
    };
    format!("{what}. {}", why_dropped(culprit))
}

/// `sent` is the size of a datagram, and how often its data was sent.
pub(super) fn datagrams(sender: Side, sent: Option<(u32, u32)>, culprit: Culprit) -> String {
    let what = match (sender, sent) {
        (Side::Server, Some((bytes, copies))) if culprit == Culprit::Either => {
            return format!(
                "the server sent its ServerHello {copies} times in datagrams of {} bytes, and the client received nothing. Either the path MTU is smaller, or a firewall blocks the return path",
                count(bytes)
            );
        }
        (Side::Server, Some((bytes, copies))) => format!(
            "the server sent its ServerHello {copies} times in datagrams of {} bytes, and the client received only shorter datagrams",
            count(bytes)
        ),
        (Side::Client, Some((bytes, copies))) => format!(
            "the client sent a part of its ClientHello {copies} times in datagrams of {} bytes, and only the other parts were acknowledged",
            count(bytes)
        ),
        (Side::Server, None) => {
            "the server's short datagrams arrived, and the full-size ones between them never did"
                .into()
        }
        (Side::Client, None) => {
            "the end of the ClientHello arrived, and the datagram with its start never did".into()
        }
    };
    format!("{what}. {}", why_dropped(culprit))
}

pub(super) fn udp_blocked(sender: Side, copies: u32) -> String {
    match sender {
        Side::Client => format!(
            "the client sent its ClientHello {copies} times and no datagram came back, although the same hosts completed a handshake over TCP. Either UDP is blocked, or the server does not listen for QUIC"
        ),
        Side::Server => format!(
            "the server answered with short and full-size datagrams, and the client still sent its ClientHello {copies} times as if it had received none. UDP is blocked on the way to the client"
        ),
    }
}

pub(super) fn no_shared_version(version: u32, server_versions: &[u32]) -> String {
    let listed: Vec<_> = server_versions
        .iter()
        .map(|own| format!("{own:#010x}"))
        .collect();
    let listed = if listed.is_empty() {
        "no other".into()
    } else {
        listed.join(", ")
    };
    format!(
        "the server does not support QUIC version {version:#010x}, and lists {listed}. The client did not start again"
    )
}

fn why_dropped(culprit: Culprit) -> &'static str {
    match culprit {
        Culprit::Mtu => "The path MTU is smaller, and the capture has no ICMP message that says so",
        Culprit::Middlebox => {
            "Other packets of that size do arrive, so a middlebox drops a ClientHello that spans several packets"
        }
        Culprit::Either => {
            "Either the path MTU is smaller, or a middlebox drops a ClientHello that spans several packets"
        }
    }
}

pub(super) fn forged(name: Side, sign: Forgery) -> String {
    let why = match sign {
        Forgery::Ttl { ttl, usual } => format!("its TTL is {ttl}, and the {name}'s is {usual}"),
        Forgery::TooSoon { after_us } => format!(
            "it came after {}, sooner than the {name} could answer",
            format_micros(after_us)
        ),
        Forgery::NotInPeer => format!("it is not in the capture that was taken at the {name}"),
        Forgery::CarriesOn => format!("the {name} went on sending after it"),
    };
    format!("the reset did not come from the {name}: {why}")
}

pub(super) fn listen_queue(ignored: Ignored) -> String {
    let what = match ignored {
        Ignored::Syn => "the SYN and ignored it",
        Ignored::Hello => "the ClientHello and ignored it",
        Ignored::UnderCookie => {
            "the ClientHello, ignored its first segment and reset at the second"
        }
    };
    format!("the server's host received {what}, as it does when its listen queue is full")
}

pub(super) fn side_lookup(
    side: Side,
    lookup: LookupKind,
    peer: SocketAddr,
    answered: bool,
    waited_us: f64,
) -> String {
    let what = match lookup {
        LookupKind::Dns => "a DNS query",
        LookupKind::ReverseDns => "a reverse DNS query",
        LookupKind::Connection => "a connection",
    };
    let end = if answered {
        "and continued when the answer came"
    } else {
        "which was never answered"
    };
    format!(
        "the {side} waited {} on {what} to {peer}, {end}",
        format_micros(waited_us)
    )
}

pub(super) fn no_shared_group(server_groups: &[u16]) -> String {
    let names: Vec<_> = server_groups
        .iter()
        .map(|&group| group_name(group, None))
        .collect();
    format!(
        "the server rejected the ClientHello. In other handshakes it chose only {}, which this client does not offer",
        names.join(" or ")
    )
}
