//! The findings about proxies and balancers, in words.

use std::net::SocketAddr;

use super::list;
use crate::base::units::format_micros;
use crate::model::{Cause, Causes, RelaySign, Side};

/// A cause with a smaller share of the wait is not named.
const NOTABLE_SHARE: f64 = 0.02;

pub(super) fn relay(sign: RelaySign, hides_path: bool) -> String {
    let why = match sign {
        RelaySign::QuickAck => "ACKs come far sooner than the SYN-ACK and the data".to_owned(),
        RelaySign::Ttl { syn_ack, data } => {
            format!("the SYN-ACK's TTL is {syn_ack}, and the data's {data}")
        }
        RelaySign::IpId => {
            "the SYN-ACK came far sooner than the data, and its IP ID is from another sequence"
                .to_owned()
        }
    };
    let effect = match hides_path {
        true => {
            "Only the SYN measures the round trip, and all that happens beyond the proxy counts as the server's time"
        }
        false => "The time that the NAT or proxy takes counts as the server's",
    };
    format!("a NAT or proxy answers in the server's name: {why}. {effect}")
}

pub(super) fn other_leg(
    side: Side,
    (client, server): (SocketAddr, SocketAddr),
    causes: Option<&Causes>,
    failure: Option<&str>,
) -> String {
    let mut text = match side {
        Side::Server => format!(
            "the server is a relay, which passed this ClientHello on from {client} to {server}"
        ),
        Side::Client => {
            format!("the client is a relay, which took this ClientHello from {client} at {server}")
        }
    };
    if let Some(reason) = failure {
        text += &format!(". That leg did not complete: {reason}");
    }
    if let Some(causes) = causes {
        let mut parts: Vec<_> = causes
            .iter()
            .filter(|&(_, us)| us > causes.total() * NOTABLE_SHARE)
            .collect();
        parts.sort_by(|a, b| b.1.total_cmp(&a.1));
        let part = |(cause, us): (Cause, f64)| format!("{} of {cause}", format_micros(us));
        let parts: Vec<_> = parts.into_iter().map(part).collect();
        text += &format!(". The relay waited for that leg: {}", list(&parts));
    }
    text
}
