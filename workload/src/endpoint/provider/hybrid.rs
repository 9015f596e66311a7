//! oqs-provider's hybrid signatures: ECDSA and a post-quantum signature over the same message.

use aws_lc_rs::digest::{self, Digest};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::signature::{self, EcdsaKeyPair, EcdsaSigningAlgorithm, UnparsedPublicKey};

use crate::endpoint::algorithm::Curve;
use crate::endpoint::trace::{Op, timed};

/// Keys and signatures alike: the classical half's length in four bytes, then the two halves.
pub(super) fn join(classical: &[u8], post_quantum: &[u8]) -> Vec<u8> {
    let length = (classical.len() as u32).to_be_bytes();
    [&length, classical, post_quantum].concat()
}

pub(super) fn split(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, halves) = bytes.split_first_chunk()?;
    halves.split_at_checked(u32::from_be_bytes(*length) as usize)
}

pub(super) fn ecdsa(curve: Curve) -> &'static EcdsaSigningAlgorithm {
    match curve {
        Curve::P384 => &signature::ECDSA_P384_SHA384_ASN1_SIGNING,
        Curve::P521 => &signature::ECDSA_P521_SHA512_ASN1_SIGNING,
        Curve::P256 | Curve::X25519 => &signature::ECDSA_P256_SHA256_ASN1_SIGNING,
    }
}

/// The hash follows the post-quantum half's level, so P-256 goes with SHA-384.
pub(super) fn sign(
    curve: Curve,
    key: &EcdsaKeyPair,
    message: &[u8],
) -> Result<Vec<u8>, Unspecified> {
    timed(Op::ClassicalSign, || {
        let digest = match curve {
            Curve::P384 => digest::digest(&digest::SHA384, message),
            Curve::P521 => digest::digest(&digest::SHA512, message),
            // aws-lc cannot sign with that pair. But ECDSA uses only as many leading bits of the
            // hash as the curve has (FIPS 186-5 §6.4.1), and those can pass for a SHA-256 hash.
            Curve::P256 | Curve::X25519 => {
                let long = digest::digest(&digest::SHA384, message);
                Digest::import_less_safe(&long.as_ref()[..32], &digest::SHA256)?
            }
        };
        Ok(key.sign_digest(&digest)?.as_ref().to_vec())
    })
}

pub(super) fn verify(curve: Curve, point: &[u8], message: &[u8], signature: &[u8]) -> Option<()> {
    let algorithm = match curve {
        Curve::P384 => &signature::ECDSA_P384_SHA384_ASN1,
        Curve::P521 => &signature::ECDSA_P521_SHA512_ASN1,
        Curve::P256 | Curve::X25519 => &signature::ECDSA_P256_SHA384_ASN1,
    };
    let key = UnparsedPublicKey::new(algorithm, point);
    timed(Op::ClassicalVerify, || key.verify(message, signature).ok())
}
