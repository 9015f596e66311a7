//! What a client offered and a server did not take, in words.

use super::{count, list};
use crate::model::{Difference, Dimension, EarlyDataObstacle};

/// So many of a client's offers are named.
const SHOWN_OFFERS: usize = 4;

pub(super) fn refused(differences: &[Difference], signature_is_unread: bool) -> String {
    let mut text = "the server refused the ClientHello".to_owned();
    if differences.len() > 1 {
        let nouns: Vec<_> = differences
            .iter()
            .map(|own| format!("the {}", noun(own.dimension)))
            .collect();
        text += &format!(
            ". The capture does not show which of these is the reason: {}",
            list(&nouns)
        );
    }
    for difference in differences {
        text += &format!(". {}", differs(difference));
    }
    if signature_is_unread {
        text += ". Without keys the server's signature scheme is unknown, and that may be the reason instead";
    }
    text
}

fn noun(dimension: Dimension) -> &'static str {
    match dimension {
        Dimension::Version => "version",
        Dimension::Group => "group",
        Dimension::SignatureScheme => "signature scheme",
        Dimension::CipherSuite => "cipher suite",
        Dimension::Alpn => "ALPN protocol",
        Dimension::Name | Dimension::NoName => "server name",
    }
}

fn differs(difference: &Difference) -> String {
    let mut shown: Vec<_> = difference
        .offered
        .iter()
        .take(SHOWN_OFFERS)
        .cloned()
        .collect();
    let more = difference.offered.len() - shown.len();
    shown.extend((more > 0).then(|| format!("{more} more")));
    let offered = if shown.is_empty() {
        "none".to_owned()
    } else {
        list(&shown)
    };
    match (difference.dimension, noun(difference.dimension)) {
        (Dimension::NoName, _) => {
            "The client sent no server name, and every hello that the server is seen to serve has one"
                .into()
        }
        (Dimension::Name, _) => format!(
            "The client asked for {offered}, and the server is seen to serve only other names"
        ),
        (_, noun) if difference.chosen.is_empty() => {
            format!("Its alert says that no {noun} is shared, and the client offers {offered}")
        }
        (_, noun) => format!(
            "In other handshakes the server's {noun} is only {}, and this client offers {offered}",
            difference.chosen.join(" or ")
        ),
    }
}

pub(super) fn name_blocked(name: &str, stopped: u32, passed: u32) -> String {
    format!(
        "no ClientHello for {name} gets an answer ({} tried), although the same server answers this client's hellos of that size for other names ({} answered)",
        count(stopped),
        count(passed)
    )
}

pub(super) fn early_data_refused(obstacle: EarlyDataObstacle) -> String {
    let why = match obstacle {
        EarlyDataObstacle::Ticket => "refused the session ticket, and so the data",
        EarlyDataObstacle::HelloRetry => "sent a HelloRetryRequest, which rules that out",
        EarlyDataObstacle::Declined => "resumed the session, but declined the data",
    };
    format!(
        "the client offered 0-RTT data, and the server {why}. The request had to wait for the handshake"
    )
}
