//! The proof that stands for a signature in a Merkle Tree Certificate
//! (draft-ietf-plants-merkle-tree-certs, "Certificate Format").

use serde::Serialize;

use super::der::split_vector;
use super::fields::Fields;

/// What a certificate's `signature_algorithm` is called when it holds a proof.
pub(crate) const MERKLE_PROOF: &str = "mtc_proof";
/// The subtree's start and end.
const SUBTREE_BYTES: usize = 2 * 6;
/// Before draft -04 those had eight bytes each, and no extensions before them.
const EARLY_SUBTREE_BYTES: usize = 2 * 8;
/// The length of `signatures` since draft -06, and before it.
const SIGNATURES_LENGTH_BYTES: usize = 3;
const EARLY_SIGNATURES_LENGTH_BYTES: usize = 2;

/// A proof's size, split by purpose. The three sizes add up to the certificate's signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MerkleProof {
    /// The hashes that lead from the certificate to its subtree.
    pub inclusion_proof_bytes: u32,
    /// A landmark-relative certificate has none.
    pub cosignatures: u32,
    pub cosignature_bytes: u32,
    /// The subtree's bounds, the cosigners' ids, extensions and lengths.
    pub framing_bytes: u32,
}

impl MerkleProof {
    /// A proof without extensions, whose cosigners have ids of `id_bytes`.
    pub(crate) fn new(inclusion_proof_bytes: u32, signatures: &[u32], id_bytes: u32) -> Self {
        let cosignatures = signatures.len() as u32;
        Self {
            inclusion_proof_bytes,
            cosignatures,
            cosignature_bytes: signatures.iter().sum(),
            framing_bytes: (2 + SUBTREE_BYTES + 2 + SIGNATURES_LENGTH_BYTES) as u32
                + cosignatures * (1 + id_bytes + 2),
        }
    }

    pub(crate) fn bytes(&self) -> u32 {
        self.inclusion_proof_bytes + self.cosignature_bytes + self.framing_bytes
    }

    /// None unless the certificate's signature is a whole proof. The OID does not tell the drafts
    /// apart, so the encoding is the one whose lengths add up.
    pub(crate) fn in_certificate(der: &[u8]) -> Option<Self> {
        let proof = Fields::of(der)?.signature?;
        let after_extensions =
            split_vector(proof, 2).and_then(|(_, rest)| rest.get(SUBTREE_BYTES..));
        let encodings = [
            (after_extensions, SIGNATURES_LENGTH_BYTES),
            (after_extensions, EARLY_SIGNATURES_LENGTH_BYTES),
            (
                proof.get(EARLY_SUBTREE_BYTES..),
                EARLY_SIGNATURES_LENGTH_BYTES,
            ),
        ];
        encodings
            .into_iter()
            .find_map(|(rest, length_bytes)| Self::after_subtree(rest?, length_bytes, proof))
    }

    fn after_subtree(rest: &[u8], length_bytes: usize, whole: &[u8]) -> Option<Self> {
        let (hashes, rest) = split_vector(rest, 2)?;
        let (mut signatures, []) = split_vector(rest, length_bytes)? else {
            return None;
        };
        let (mut cosignatures, mut cosignature_bytes) = (0, 0);
        while !signatures.is_empty() {
            let (_cosigner, rest) = split_vector(signatures, 1)?;
            let (signature, rest) = split_vector(rest, 2)?;
            cosignatures += 1;
            cosignature_bytes += signature.len() as u32;
            signatures = rest;
        }
        Some(Self {
            inclusion_proof_bytes: hashes.len() as u32,
            cosignatures,
            cosignature_bytes,
            framing_bytes: (whole.len() - hashes.len()) as u32 - cosignature_bytes,
        })
    }
}
