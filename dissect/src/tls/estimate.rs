//! The size of a chain that cannot be read, from the encrypted flight around it.

use std::ops::Range;

use super::Dialogue;
use super::keys::Suite;
use super::record::FULL_BYTES;
use crate::ChainEstimate;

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
        if self.server_hello.as_ref()?.pre_shared_key || self.chains.server.is_some() {
            return None;
        }
        let finished = 4 + Suite::of(self)?.hash_bytes();
        let total = pieces.iter().sum::<u32>().checked_sub(finished + FRAMING)?;
        let most = (total + FRAMING_EACH).checked_sub(REST.start + PROOF.start)?;
        Some(match around_certificate(pieces, finished) {
            Some(others) => {
                let estimated_bytes = total.saturating_sub(others).min(most);
                ChainEstimate {
                    estimated_bytes,
                    min_bytes: estimated_bytes.saturating_sub(REST.end),
                    max_bytes: (estimated_bytes + FRAMING_EACH).min(most),
                }
            }
            None => packed(total, most),
        })
    }
}

/// Where each message has records of its own: the size of those before and after Certificate.
fn around_certificate(pieces: &[u32], finished: u32) -> Option<u32> {
    let messages: Vec<u32> = (pieces.split_inclusive(|&piece| piece < FULL_BYTES))
        .map(|records| records.iter().sum())
        .collect();
    match messages[..] {
        [extensions, _, proof, last] if last == finished => Some(extensions + proof),
        [extensions, request, _, proof, last] if last == finished => {
            Some(extensions + request + proof)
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
