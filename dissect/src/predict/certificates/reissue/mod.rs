//! A chain as it would be if it were issued again with other algorithms.

mod resize;
mod timestamps;
mod words;

use resize::{Parts, Seal};
pub(crate) use timestamps::{Timestamps, USUAL_SCTS};

use super::order::Links;
use crate::model::{Certificate, Handshake, named_enum};
use crate::pki::algorithms::{Signature, signature_named};
use crate::pki::message::plain_bytes;
use crate::pki::x509::merkle::{MERKLE_PROOF, MerkleProof};

/// No chain has more certificates than this, and no Certificate message more bytes.
const MOST_CERTIFICATES: usize = 500;
const MOST_MESSAGE_BYTES: u32 = 1 << 24;
/// Hashes of SHA-256 in each form of proof, from the draft's "Size Estimates".
const STANDALONE_PROOF_BYTES: u32 = 12 * 32;
const LANDMARK_PROOF_BYTES: u32 = 23 * 32;
/// As in the draft's example, `32473.1`.
const COSIGNER_ID_BYTES: u32 = 4;

/// An algorithm for each role. The default changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reissue {
    /// For the leaf's key, and so for the handshake's signature.
    pub leaf: Option<&'static Signature>,
    /// For the issuers' keys, towards the root. The last fills the rest, and None keeps a key.
    /// Without any, all follow `leaf`.
    pub issuers: Vec<Option<&'static Signature>>,
    /// For the logs' signatures in signed certificate timestamps.
    pub scts: Option<&'static Signature>,
    /// How many SCTs the leaf embeds, if not as many as now.
    pub sct_count: Option<u32>,
    /// For the signature of a stapled OCSP response.
    pub staple: Option<&'static Signature>,
    /// One Merkle Tree Certificate takes the place of the chain and its SCTs.
    pub merkle: Option<MerkleForm>,
}

named_enum! {
    /// The forms of Merkle Tree Certificate.
    MerkleForm {
        /// A short proof, with the signatures of the CA and one more cosigner.
        Standalone = "standalone",
        /// A longer proof and no signature, for clients that hold a recent landmark.
        Landmark = "landmark",
    }
}

/// What a server sends beside its certificates.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stapled {
    pub(crate) ocsp_bytes: u32,
    pub(crate) sct_bytes: u32,
}

/// A chain after a [`Reissue`].
pub(crate) struct Reissued {
    /// With their new sizes. Each `der` is still that of the certificate that it replaces.
    pub(crate) certificates: Vec<Certificate>,
    pub(crate) stapled: Stapled,
}

impl Stapled {
    pub(crate) fn of(handshake: &Handshake) -> Self {
        Self {
            ocsp_bytes: handshake.ocsp_staple_bytes.unwrap_or(0),
            sct_bytes: handshake.sct_bytes.unwrap_or(0),
        }
    }

    pub(crate) fn bytes(self) -> u32 {
        self.ocsp_bytes + self.sct_bytes
    }
}

impl Reissued {
    /// The Certificate message, with what is stapled.
    pub(crate) fn message_bytes(&self) -> u32 {
        plain_bytes(&self.certificates) + self.stapled.bytes()
    }
}

impl Reissue {
    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The part that bears on a client's chain, which no log or responder signs.
    pub(crate) fn for_client(&self) -> Self {
        Self {
            leaf: self.leaf,
            issuers: self.issuers.clone(),
            ..Self::default()
        }
    }

    /// The same, where logs and the OCSP responder follow the issuers unless they have an algorithm
    /// of their own. None if the leaf's issuer keeps its key.
    pub(crate) fn with_all_following(&self) -> Option<Self> {
        let issuer = self.key_at(1)?;
        Some(Self {
            scts: self.scts.or(Some(issuer)),
            staple: self.staple.or(Some(issuer)),
            ..self.clone()
        })
    }

    /// None for a chain that is empty, or that TLS could not carry afterwards.
    pub(crate) fn apply(&self, chain: &[Certificate], stapled: Stapled) -> Option<Reissued> {
        if chain.len() > MOST_CERTIFICATES {
            return None;
        }
        let links = Links::of(chain);
        let leaf = links.leaf()?;
        let certificates = match self.merkle_proof() {
            Some(proof) => vec![resize::resized(leaf, self.merkle_parts(proof))],
            None => {
                let mut certificates = chain.to_vec();
                for (height, index) in links.right_order().enumerate() {
                    let old = &chain[index];
                    certificates[index] = resize::resized(old, self.parts(old, height));
                }
                certificates
            }
        };
        let reissued = Reissued {
            certificates,
            stapled: self.restapled(stapled, leaf),
        };
        (reissued.message_bytes() < MOST_MESSAGE_BYTES).then_some(reissued)
    }

    /// The new key of the certificate this far above the leaf.
    pub(crate) fn key_at(&self, height: usize) -> Option<&'static Signature> {
        let named = height
            .checked_sub(1)
            .and_then(|above| self.issuers.get(above).or(self.issuers.last()));
        named.copied().unwrap_or(self.leaf)
    }

    fn parts(&self, old: &Certificate, height: usize) -> Parts {
        let is_root = height > 0 && old.subject.is_some() && old.subject == old.issuer;
        let keeps_proof =
            self.issuers.is_empty() && old.signature_algorithm.as_deref() == Some(MERKLE_PROOF);
        let signer = self.key_at(if is_root { height } else { height + 1 });
        let changes_scts = height == 0 && (self.scts.is_some() || self.sct_count.is_some());
        Parts {
            key: self.key_at(height),
            seal: signer.filter(|_| !keeps_proof).map(Seal::Signature),
            scts: changes_scts.then(|| Timestamps::embedded(old).with(self.sct_count, self.scts)),
        }
    }

    fn merkle_parts(&self, proof: MerkleProof) -> Parts {
        Parts {
            key: self.leaf,
            seal: Some(Seal::Proof(proof)),
            scts: Some(Timestamps::default()),
        }
    }

    pub(in crate::predict) fn merkle_proof(&self) -> Option<MerkleProof> {
        Some(match self.merkle? {
            MerkleForm::Landmark => MerkleProof::new(LANDMARK_PROOF_BYTES, &[], 0),
            MerkleForm::Standalone => {
                let signatures = self.cosigners().map(|cosigner| cosigner.signature_bytes);
                MerkleProof::new(STANDALONE_PROOF_BYTES, &signatures, COSIGNER_ID_BYTES)
            }
        })
    }

    /// The CA, and one that does a log's job.
    pub(crate) fn cosigners(&self) -> [&'static Signature; 2] {
        let authority = self.key_at(1).unwrap_or_else(usual_algorithm);
        [authority, self.scts.unwrap_or(authority)]
    }

    /// A response is taken to be signed by the leaf's issuer, and so as the leaf is.
    fn restapled(&self, old: Stapled, leaf: &Certificate) -> Stapled {
        let ocsp_bytes = match self.staple.filter(|_| old.ocsp_bytes > 0) {
            Some(new) => {
                let old_signature = leaf.signature_bytes.unwrap_or(0);
                old.ocsp_bytes.saturating_sub(old_signature) + new.signature_bytes
            }
            None => old.ocsp_bytes,
        };
        let sct_bytes = match (self.merkle, self.scts) {
            (Some(_), _) => 0,
            (None, None) => old.sct_bytes,
            (None, new) => Timestamps::sized(old.sct_bytes).with(None, new).bytes(),
        };
        Stapled {
            ocsp_bytes,
            sct_bytes,
        }
    }
}

/// The smallest ML-DSA, which the drafts for the public web assume.
pub(in crate::predict) fn usual_algorithm() -> &'static Signature {
    signature_named("mldsa44").expect("it is in the table")
}
