//! The findings about certificates and the messages around them, in words.

use std::ops::RangeInclusive;

use super::{count, list};
use crate::base::time::Timestamp;
use crate::model::{IssuerSign, Side};
use crate::pki::algorithms::message_name;
use crate::pki::message::JAVA_MESSAGE_BYTES;
use crate::pki::x509::leaf::date;

pub(super) fn message_too_large(
    sender: Side,
    message_type: u8,
    bytes: u32,
    is_estimate: bool,
) -> String {
    format!(
        "the {sender}'s {} message has {}{} bytes, and Java refuses a message over {}",
        message_name(message_type),
        if is_estimate { "an estimated " } else { "" },
        count(bytes),
        count(JAVA_MESSAGE_BYTES)
    )
}

pub(super) fn long_ca_list(bytes: u32, flight_bytes: u32) -> String {
    format!(
        "the CertificateRequest, with its list of acceptable CAs, takes {} of the {} bytes in the server's flight, and so costs a round trip or more",
        count(bytes),
        count(flight_bytes)
    )
}

pub(super) fn leaf_only(issuer: &str, sign: IssuerSign) -> String {
    let why = match sign {
        IssuerSign::Intermediate => {
            "Another chain in the capture shows that this issuer is an intermediate"
        }
        IssuerSign::Rejected => {
            "A client rejected the chain, as it does if it lacks an intermediate or the root"
        }
        IssuerSign::CaIssuers => "The leaf says where to fetch it, but many clients do not fetch",
    };
    format!("the server's chain lacks the leaf's issuer ({issuer}). {why}")
}

pub(super) fn name_mismatch(name: &str, names: &[String]) -> String {
    let covered = match names {
        [] => "It names no host".to_owned(),
        _ => format!("Its names include {}", list(names)),
    };
    format!("the client asked for {name}, which the server's certificate does not cover. {covered}")
}

pub(super) fn not_valid(
    sender: Side,
    validity: RangeInclusive<Timestamp>,
    time: Timestamp,
) -> String {
    let fault = if time < *validity.start() {
        format!("is not valid before {}", date(*validity.start()))
    } else {
        format!("expired on {}", date(*validity.end()))
    };
    format!(
        "the {sender}'s certificate {fault}, and the capture's time is {}",
        date(time)
    )
}
