//! The size of a chain that cannot be read, from the encrypted flight around it.

use std::ops::Range;

use super::Dialogue;
use super::keys::Suite;
use super::padding::{JAVA_PADDING, padding_block};
use super::record::FULL_BYTES;
use crate::model::ChainEstimate;

/// The Certificate message's own lengths, around two certificates and around one more or less.
const FRAMING: u32 = 18;
const FRAMING_EACH: u32 = 5;
/// CertificateVerify around an Ed25519 signature, and around ML-DSA-87 with P-521.
const PROOF: Range<u32> = 72..4_779;
/// EncryptedExtensions when empty, and with a CertificateRequest, a staple and SCTs besides.
const REST: Range<u32> = 6..2_500;

impl Dialogue {
    /// `pieces` are the plain-text sizes of the server's encrypted records. The estimate is of
    /// the chain as sent, so of its compressed size if it was compressed.
    pub(crate) fn estimate_chain(&self, pieces: &[u32]) -> Option<ChainEstimate> {
        if self.is_resumed() || self.chains.server.is_some() {
            return None;
        }
        let finished = 4 + Suite::of(self)?.hash_bytes();
        let total = pieces.iter().sum::<u32>().checked_sub(finished + FRAMING)?;
        let most = (total + FRAMING_EACH).checked_sub(REST.start + PROOF.start)?;
        let Some((message, padding)) = certificate_message(pieces, finished) else {
            return Some(packed(total, most));
        };
        let upper = message.saturating_sub(FRAMING).min(most);
        Some(ChainEstimate {
            estimated_bytes: upper.saturating_sub(padding / 2),
            min_bytes: upper.saturating_sub(padding + REST.end),
            max_bytes: (upper + FRAMING_EACH).min(most),
        })
    }

    pub(super) fn is_resumed(&self) -> bool {
        self.server_hello
            .as_ref()
            .is_some_and(|hello| hello.pre_shared_key)
    }
}

/// Where each message has records of its own: the size of Certificate, and the most of that which
/// may be padding.
fn certificate_message(pieces: &[u32], finished: u32) -> Option<(u32, u32)> {
    let [certificate, _, last] = separate_messages(pieces)?;
    match last.checked_sub(finished)? {
        0 => Some((certificate, 0)),
        JAVA_PADDING => Some((certificate.saturating_sub(JAVA_PADDING), 0)),
        _ => Some((certificate, padding_block(pieces)? - 1)),
    }
}

/// The size of CertificateVerify among the plain-text sizes of a flight's records.
pub(super) fn proof_bytes(pieces: &[u32]) -> Option<u32> {
    /// With SHA-384.
    const LONGEST_FINISHED_BYTES: u32 = 52;
    let [_, proof, finished] = separate_messages(pieces)?;
    (finished <= LONGEST_FINISHED_BYTES + JAVA_PADDING).then_some(proof)
}

/// Certificate, CertificateVerify and Finished, where each message has records of its own.
pub(crate) fn separate_messages(pieces: &[u32]) -> Option<[u32; 3]> {
    let messages: Vec<u32> = (pieces.split_inclusive(|&piece| piece < FULL_BYTES))
        .map(|records| records.iter().sum())
        .collect();
    match messages[..] {
        [_, certificate, verify, last] | [_, _, certificate, verify, last] => {
            Some([certificate, verify, last])
        }
        _ => None,
    }
}

/// Two ML-DSA certificates leave 22% of the flight to CertificateVerify. No algorithm leaves
/// it more than half, since a certificate holds a signature too.
fn packed(total: u32, max_bytes: u32) -> ChainEstimate {
    const CLASSICAL_FLIGHT: u32 = 7_000;
    const CLASSICAL_PROOF: u32 = 190;
    /// The smallest SLH-DSA signature, twice.
    const HASH_BASED_FLIGHT: u32 = 15_712;
    let typical = if total > CLASSICAL_FLIGHT {
        total / 100 * 22
    } else {
        CLASSICAL_PROOF
    };
    let largest = if total > HASH_BASED_FLIGHT {
        total / 2
    } else {
        PROOF.end.min(total / 2)
    };
    ChainEstimate {
        estimated_bytes: total.saturating_sub(typical).min(max_bytes),
        min_bytes: total.saturating_sub(largest + REST.end),
        max_bytes,
    }
}

/// The server's first flight, as far as it is known.
#[derive(Debug, Default)]
pub(crate) struct FlightSize {
    pub(crate) bytes: Option<u32>,
    pub(crate) encrypted_bytes: Option<u32>,
    pub(crate) chain_estimate: Option<ChainEstimate>,
    /// An unread CertificateVerify, where it has a record of its own that is not padded to a block.
    pub(crate) proof_bytes: Option<u32>,
}
