//! What other algorithms add to the hosts' time, by measurements of their operations alone.

use super::times::{ComputingTimes, Operation};
use super::{Change, hidden};
use crate::base::units::to_nanosecond;
use crate::model::{Cause, Causes, Certificate, Handshake, PerSide, Side};
use crate::pki::algorithms::signature_named;
use crate::pki::x509::merkle::MERKLE_PROOF;
use crate::predict::certificates::reissue::{MerkleForm, Reissue};

/// A larger key share does not arrive in the first round of a usual window, so the client cannot
/// decapsulate while it waits for the second.
const FIRST_ROUND_BYTES: u32 = 14_000;
const TLS_1_3: u16 = 0x0304;

/// One operation on the critical path, with its algorithm before and after the change. None stands
/// for an operation that is not made, or whose algorithm cannot be read.
struct Work<'a> {
    side: Side,
    operation: Operation,
    old: Option<&'a str>,
    new: Option<&'a str>,
    /// It is done while the server's flight waits for ACKs anyway.
    overlaps_stall: bool,
}

impl ComputingTimes {
    /// Takes the old algorithms' operations out of the `predicted` causes, and puts the new ones'
    /// in. An operation whose time is unknown counts for nothing.
    pub(super) fn charge(&self, handshake: &Handshake, change: &Change, predicted: &mut Causes) {
        let measured_stall = handshake.causes_us.map_or(0.0, |us| us[Cause::Window]);
        let (mut removed, mut added) = (PerSide::<f64>::default(), PerSide::<f64>::default());
        let roles = &change.reissue;
        let mut works = key_exchange(handshake, change);
        works.extend(authentication(handshake, change, roles));
        for work in works.iter().filter(|work| work.old != work.new) {
            let exposed = |algorithm: Option<&str>, stall: f64| {
                let time = algorithm.and_then(|name| self.time(name, work.operation));
                let hidden = if work.overlaps_stall { stall } else { 0.0 };
                time.map_or(0.0, |time| (time.micros - hidden).max(0.0))
            };
            removed[work.side] += exposed(work.old, measured_stall);
            added[work.side] += exposed(work.new, predicted[Cause::Window]);
        }
        for side in Side::BOTH {
            // A host that was faster than the figures cannot save more than it took.
            let own = &mut predicted[Cause::host(side)];
            *own = to_nanosecond((*own - removed[side]).max(0.0) + added[side]);
        }
    }
}

fn key_exchange<'a>(handshake: &'a Handshake, change: &Change) -> Vec<Work<'a>> {
    let Some(group) = change.key_exchange else {
        return Vec::new();
    };
    let work = |side, operation, overlaps_stall| Work {
        side,
        operation,
        old: handshake.group_name.as_deref(),
        new: Some(group.name),
        overlaps_stall,
    };
    let comes_first = group.server.bytes() <= FIRST_ROUND_BYTES;
    vec![
        work(Side::Client, Operation::Keypair, false),
        work(Side::Server, Operation::Encaps, false),
        work(Side::Client, Operation::Decaps, comes_first),
    ]
}

/// Signing the handshake, and verifying that signature and the chain's. Few clients but browsers
/// verify SCTs and a staple, so those are left out.
fn authentication(handshake: &Handshake, change: &Change, roles: &Reissue) -> Vec<Work<'static>> {
    let mut works = Vec::new();
    if handshake.resumed == Some(true) || !change.resume && roles.is_empty() {
        return works;
    }
    for signer in Side::BOTH {
        let Some(sent) = hidden::sent_by(signer, handshake, change) else {
            continue;
        };
        let Some(leaf) = sent.chain.first() else {
            continue;
        };
        let (roles, verifier) = match signer {
            Side::Server => (roles, Side::Client),
            Side::Client => (&roles.for_client(), Side::Server),
        };
        let mut add = |side, operation, old, new: Option<&'static str>, overlaps_stall| {
            works.push(Work {
                side,
                operation,
                old,
                new: new.filter(|_| !change.resume),
                overlaps_stall,
            });
        };
        let old_key = key_algorithm(leaf);
        let new_key = roles.leaf.map(|new| new.name).or(old_key);
        // OpenSSL has written the chain by the time that it signs, and rustls has not. It is the
        // chain that stalls, unless the leaf alone has the large signature.
        let signature_bytes = |height| roles.key_at(height).map(|new| new.signature_bytes);
        let signs_meanwhile = signer == Side::Server
            && hidden::has_record_for_each_message(handshake)
            && signature_bytes(1) >= signature_bytes(0)
            && roles.merkle.is_none();
        add(signer, Operation::Sign, old_key, new_key, signs_meanwhile);
        // In TLS 1.3 the client's Finished ends the handshake, before the server verifies anything.
        if verifier == Side::Server && handshake.version == Some(TLS_1_3) {
            continue;
        }
        add(verifier, Operation::Verify, old_key, new_key, false);
        for (height, old) in issuer_algorithms(&sent.chain).into_iter().enumerate() {
            let keeps_proof = old == Some(MERKLE_PROOF) && roles.issuers.is_empty();
            let reissued = roles.key_at(height + 1).filter(|_| !keeps_proof);
            let new = reissued.map(|new| new.name).or(old);
            let new = new.filter(|_| roles.merkle.is_none());
            add(verifier, Operation::Verify, old, new, false);
        }
        if roles.merkle == Some(MerkleForm::Standalone) {
            for cosigner in roles.cosigners() {
                add(
                    verifier,
                    Operation::Verify,
                    None,
                    Some(cosigner.name),
                    false,
                );
            }
        }
    }
    works
}

fn key_algorithm(certificate: &Certificate) -> Option<&'static str> {
    Some(signature_named(certificate.key_algorithm.as_deref()?)?.name)
}

/// What signed each certificate, but for a root that was sent along, which nobody verifies. RSA and
/// ECDSA signatures do not name their key's size, so an issuer that is not sent is taken to be like
/// the last one that is.
fn issuer_algorithms(chain: &[Certificate]) -> Vec<Option<&'static str>> {
    let is_root = |c: &Certificate| c.subject.is_some() && c.subject == c.issuer;
    let signed = (chain.iter().enumerate()).filter(|(height, c)| *height == 0 || !is_root(c));
    let issuer = |(height, certificate): (usize, &Certificate)| {
        let named = match certificate.signature_algorithm.as_deref() {
            Some(MERKLE_PROOF) => Some(MERKLE_PROOF),
            name => name.and_then(signature_named).map(|known| known.name),
        };
        named.or_else(|| key_algorithm(chain.get(height + 1).unwrap_or(certificate)))
    };
    signed.map(issuer).collect()
}
