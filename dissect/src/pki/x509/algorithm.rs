//! Which algorithms a certificate names.

use super::der::{Element, INTEGER};
use super::fields::Fields;
use super::merkle::MERKLE_PROOF;
use crate::pki::algorithms::{Signature, kem_key_with_oid, signature_with_oid};

const RSA: &str = "1.2.840.113549.1.1.1";
const RSA_PSS: &str = "1.2.840.113549.1.1.10";
const EC: &str = "1.2.840.10045.2.1";
const DSA: &str = "1.2.840.10040.4.1";

/// The algorithm of a certificate's key.
pub(super) struct KeyAlgorithm {
    /// An unknown one is named by its OID.
    pub(super) name: String,
    pub(super) post_quantum_bytes: Option<u32>,
}

impl KeyAlgorithm {
    pub(super) fn of(fields: &Fields<'_>) -> Option<Self> {
        let mut identifier = fields.key_algorithm()?.children();
        let oid = identifier.next()?.oid()?;
        let key = fields.key().unwrap_or_default();
        let classical = match oid.as_str() {
            RSA | RSA_PSS => modulus_bits(key).map_or("rsa?".into(), |bits| format!("rsa{bits}")),
            EC => match identifier.next().and_then(Element::oid) {
                Some(curve) => known_name(&curve).map_or(format!("ec {curve}"), str::to_owned),
                None => "ec".to_owned(),
            },
            DSA => "dsa".to_owned(),
            _ => return Some(Self::with_oid(oid, key)),
        };
        Some(Self {
            name: classical,
            post_quantum_bytes: Some(0),
        })
    }

    fn with_oid(oid: String, key: &[u8]) -> Self {
        let signing =
            signature_with_oid(&oid).map(|known| (known.name, post_quantum_part(known, key)));
        let known = signing.or_else(|| kem_key_with_oid(&oid));
        Self {
            post_quantum_bytes: known.map(|(_, bytes)| bytes.min(key.len() as u32)),
            name: known.map_or(oid, |(name, _)| name.to_owned()),
        }
    }
}

/// The name of the issuer's signature algorithm, or its OID.
pub(super) fn signature_name(fields: &Fields<'_>) -> Option<String> {
    let oid = fields.signature_algorithm.children().next()?.oid()?;
    let name = match oid.as_str() {
        "1.2.840.113549.1.1.2" => "rsa_pkcs1_md2",
        "1.2.840.113549.1.1.4" => "rsa_pkcs1_md5",
        "1.2.840.113549.1.1.5" | "1.3.14.3.2.29" => "rsa_pkcs1_sha1",
        "1.2.840.113549.1.1.11" => "rsa_pkcs1_sha256",
        "1.2.840.113549.1.1.12" => "rsa_pkcs1_sha384",
        "1.2.840.113549.1.1.13" => "rsa_pkcs1_sha512",
        "1.2.840.113549.1.1.14" => "rsa_pkcs1_sha224",
        RSA_PSS => "rsa_pss",
        "1.2.840.10045.4.1" => "ecdsa_sha1",
        "1.2.840.10045.4.3.1" => "ecdsa_sha224",
        "1.2.840.10045.4.3.2" => "ecdsa_sha256",
        "1.2.840.10045.4.3.3" => "ecdsa_sha384",
        "1.2.840.10045.4.3.4" => "ecdsa_sha512",
        "1.2.840.10040.4.3" => "dsa_sha1",
        "2.16.840.1.101.3.4.3.2" => "dsa_sha256",
        // id-alg-mtcProof, and the OID that stood for it in experiments.
        "1.3.6.1.5.5.7.6.67" | "1.3.6.1.4.1.44363.47.0" => MERKLE_PROOF,
        other => known_name(other).unwrap_or(other),
    };
    Some(name.to_owned())
}

fn known_name(oid: &str) -> Option<&'static str> {
    signature_with_oid(oid).map(|known| known.name)
}

/// Never more than the key has, so that the parts of a malformed key still add up.
fn post_quantum_part(known: &Signature, key: &[u8]) -> u32 {
    match known.post_quantum_key_bytes {
        all if all == known.key_bytes => key.len() as u32,
        part => part.min(key.len() as u32),
    }
}

fn modulus_bits(key: &[u8]) -> Option<usize> {
    let modulus = Element::first(key)?.children().next()?.tagged(INTEGER)?;
    let start = modulus.content.iter().position(|&byte| byte != 0)?;
    let digits = &modulus.content[start..];
    Some(digits.len() * 8 - digits[0].leading_zeros() as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_named_and_split_by_their_oid() {
        for (oid, bytes, name, post_quantum) in [
            ("2.16.840.1.101.3.4.4.2", 1184, "mlkem768", Some(1184)),
            ("1.3.6.1.5.5.7.6.58", 1216, "mlkem768_x25519", Some(1184)),
            ("1.3.6.1.5.5.7.6.66", 1701, "mlkem1024_p521", Some(1568)),
            ("2.16.840.1.101.3.4.3.32", 1312, "hash_mldsa44", Some(1312)),
            (
                "2.16.840.1.101.3.4.3.46",
                64,
                "hash_slhdsa_shake_256f",
                Some(64),
            ),
            ("1.2.3", 10, "1.2.3", None),
        ] {
            let key = KeyAlgorithm::with_oid(oid.into(), &vec![0; bytes]);
            assert_eq!((&*key.name, key.post_quantum_bytes), (name, post_quantum));
        }
    }
}
