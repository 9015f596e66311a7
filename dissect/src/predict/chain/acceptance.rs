//! What makes a client refuse a chain, or wait for it, other than its own size against the window.

use super::Forecast;
use crate::model::{Certificate, Evidence, Finding, Handshake, IssuerSign, Side};
use crate::pki::message::{JAVA_MESSAGE_BYTES, is_long_ca_list, plain_bytes};
use crate::pki::x509::leaf::{absent_issuer, has_ca_issuers};
use crate::tls::message::{CERTIFICATE, CERTIFICATE_REQUEST, HEADER_BYTES};

/// Rule: without a handshake, only the address of its issuer shows that a leaf needs one. A root's
/// own leaf has none.
pub(super) fn leaf_only(chain: &[Certificate]) -> Option<Finding> {
    let issuer = absent_issuer(chain)
        .filter(|_| has_ca_issuers(&chain[0]))?
        .to_owned();
    let sign = IssuerSign::CaIssuers;
    Some(Finding::of(Evidence::LeafOnly { issuer, sign }, Vec::new()))
}

/// The messages that Java would refuse. Java does not take a compressed chain.
pub(super) fn too_large(
    chain: &[Certificate],
    sender: Side,
    seen: Option<&Handshake>,
) -> impl Iterator<Item = Finding> + use<> {
    let request = seen
        .filter(|_| sender == Side::Server)
        .and_then(request_bytes);
    let messages = [
        (CERTIFICATE, plain_bytes(chain)),
        (CERTIFICATE_REQUEST, request.unwrap_or(0)),
    ];
    messages
        .into_iter()
        .filter_map(move |(message_type, whole)| {
            let bytes = whole.saturating_sub(HEADER_BYTES as u32);
            let evidence = Evidence::MessageTooLarge {
                sender,
                message_type,
                bytes,
                is_estimate: false,
            };
            (bytes > JAVA_MESSAGE_BYTES).then(|| Finding::of(evidence, Vec::new()))
        })
}

pub(super) fn long_ca_list(forecast: &Forecast, seen: &Handshake) -> Option<Finding> {
    let (bytes, flight_bytes) = (request_bytes(seen)?, forecast.flight_bytes);
    let over = flight_bytes - forecast.first_round_bytes;
    (over > 0 && is_long_ca_list(bytes, flight_bytes, over)).then(|| {
        Finding::of(
            Evidence::LongCaList {
                bytes,
                flight_bytes,
            },
            Vec::new(),
        )
    })
}

fn request_bytes(handshake: &Handshake) -> Option<u32> {
    let mut messages = handshake.messages.iter();
    let request = messages
        .find(|message| (message.from, message.kind) == (Side::Server, CERTIFICATE_REQUEST));
    request.map(|message| message.bytes)
}
