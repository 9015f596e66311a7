//! How many bytes a change adds to each flight, or takes from it.

use super::change::Growth;
use super::hidden::{self, Credentials, message_bytes};
use super::{Change, Replay};
use crate::model::{Handshake, Side};
use crate::pki::algorithms::signature_named;
use crate::pki::message::{compression_saving, plain_bytes};
use crate::predict::certificates::reissue::Reissue;
use crate::tls::message::{
    CERTIFICATE, CERTIFICATE_REQUEST, CERTIFICATE_VERIFY, COMPRESSED_CERTIFICATE,
};

/// A ticket with its binder in a ClientHello.
const TICKET_BYTES: i64 = 200;

/// EncryptedExtensions and Finished in their records, which is all that resumption encrypts.
const RESUMED_FLIGHT_BYTES: i64 = 100;

/// None where the change needs a size that is unknown.
pub(super) fn growth(handshake: &Handshake, model: &Replay, change: &Change) -> Option<Growth> {
    let mut growth = Growth::default();
    if let Some(group) = change.key_exchange {
        handshake.version?;
        growth.hello = i64::from(group.client.bytes()) - i64::from(model.shares.client);
        growth.server_hello = i64::from(group.server.bytes()) - i64::from(model.shares.server);
    }
    if !(change.needs_chain() || change.resume) || handshake.resumed? {
        return Some(growth);
    }
    if change.resume {
        let estimate = || Some(i64::from(handshake.encrypted_flight_bytes?) - RESUMED_FLIGHT_BYTES);
        let read = handshake
            .server_certificates
            .as_ref()
            .map(|_| authentication(handshake, Side::Server));
        growth.chain -= read.or_else(estimate)?;
        growth.client_flight -= authentication(handshake, Side::Client);
        return Some(Growth {
            hello: growth.hello + TICKET_BYTES,
            abbreviates: true,
            ..growth
        });
    }

    let sent = hidden::sent_by(Side::Server, handshake, change)?;
    let mut chain = &sent.chain[..];
    if let (true, [kept @ .., _]) = (change.drop_intermediate && chain.len() > 1, chain) {
        growth.chain -= i64::from(plain_bytes(chain) - plain_bytes(kept));
        chain = kept;
    }
    let roles = &change.reissue;
    if !roles.is_empty() {
        let kept = Credentials {
            chain: chain.into(),
            ..sent
        };
        let (certificates, proof) = reissued(&kept, roles)?;
        (growth.chain, growth.proof) = (growth.chain + certificates, proof);
        if let Some(own) = hidden::sent_by(Side::Client, handshake, change) {
            let (certificates, proof) = reissued(&own, &roles.for_client())?;
            growth.client_flight += certificates + proof;
        }
    }
    // Keys and signatures do not compress, so the saving is the same under any algorithm.
    if change.compress && handshake.certificate_compression.is_none() {
        if roles.merkle.is_some() {
            chain = chain.get(..1)?;
        }
        let read = handshake.server_certificates.as_ref();
        let is_whole = read.is_some_and(|whole| whole.len() == chain.len());
        growth.chain -= i64::from(if is_whole {
            model.compression_saving
        } else {
            compression_saving(chain)
        });
    }
    Some(growth)
}

/// The messages that resumption does without.
fn authentication(handshake: &Handshake, side: Side) -> i64 {
    message_bytes(
        handshake,
        side,
        &[
            CERTIFICATE,
            COMPRESSED_CERTIFICATE,
            CERTIFICATE_REQUEST,
            CERTIFICATE_VERIFY,
        ],
    )
}

/// The growth of a chain and of the signature that proves it.
fn reissued(sent: &Credentials<'_>, roles: &Reissue) -> Option<(i64, i64)> {
    let Some(leaf) = sent.chain.first() else {
        return Some((0, 0));
    };
    let before = plain_bytes(sent.chain.iter()) + sent.stapled.bytes();
    let after = roles.apply(&sent.chain, sent.stapled)?.message_bytes();
    // Below TLS 1.3 the server's signature is inside its ServerKeyExchange.
    let usual = || Some(signature_named(leaf.key_algorithm.as_deref()?)?.signature_bytes);
    let old = sent.signature_bytes.or_else(usual).unwrap_or(0);
    let new = roles.leaf.map_or(old, |new| new.signature_bytes);
    Some((
        i64::from(after) - i64::from(before),
        i64::from(new) - i64::from(old),
    ))
}
