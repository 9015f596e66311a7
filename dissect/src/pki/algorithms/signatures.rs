//! Signature algorithms: their ids in TLS and X.509, and the sizes that their standards prescribe.

use std::borrow::Cow;

use super::{name_or_hex, resolve, same_name};

/// A signature algorithm with one size of key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Signature {
    pub name: &'static str,
    /// The public key, as a certificate's BIT STRING holds it.
    pub key_bytes: u32,
    /// The part of `key_bytes` that is post-quantum.
    pub post_quantum_key_bytes: u32,
    /// A typical signature. Those of ECDSA and Falcon vary in length.
    pub signature_bytes: u32,
    pub min_signature_bytes: u32,
    pub max_signature_bytes: u32,
    pub(crate) family: Family,
    /// The current one first. For ECDSA it is the curve's.
    pub(crate) oids: &'static [&'static str],
    schemes: &'static [u16],
}

/// How a certificate identifies an algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Rsa,
    Ecdsa,
    /// One OID, without parameters, stands for both keys and signatures.
    SingleOid,
}

/// The algorithm of this name: `mldsa65`, `SLH-DSA-SHA2-128f`, `p256`, `rsa2048`.
pub fn signature_named(name: &str) -> Option<&'static Signature> {
    let name = resolve(name, ALIASES);
    SIGNATURES.iter().find(|known| same_name(known.name, name))
}

/// The name of a TLS SignatureScheme.
pub fn signature_scheme_name(scheme: u16) -> Cow<'static, str> {
    let name = classical_scheme_name(scheme).or_else(|| {
        let known = SIGNATURES
            .iter()
            .find(|known| known.schemes.contains(&scheme));
        known.map(|known| known.name)
    });
    name_or_hex(name, scheme)
}

/// The algorithm or curve with this dotted OID.
pub(crate) fn signature_with_oid(oid: &str) -> Option<&'static Signature> {
    SIGNATURES.iter().find(|known| known.oids.contains(&oid))
}

fn classical_scheme_name(scheme: u16) -> Option<&'static str> {
    Some(match scheme {
        0x0201 => "rsa_pkcs1_sha1",
        0x0202 => "dsa_sha1",
        0x0203 => "ecdsa_sha1",
        0x0301 => "rsa_pkcs1_sha224",
        0x0303 => "ecdsa_sha224",
        0x0401 => "rsa_pkcs1_sha256",
        0x0402 => "dsa_sha256",
        0x0403 => "ecdsa_secp256r1_sha256",
        0x0501 => "rsa_pkcs1_sha384",
        0x0503 => "ecdsa_secp384r1_sha384",
        0x0601 => "rsa_pkcs1_sha512",
        0x0603 => "ecdsa_secp521r1_sha512",
        0x0708 => "sm2sig_sm3",
        0x0804 => "rsa_pss_rsae_sha256",
        0x0805 => "rsa_pss_rsae_sha384",
        0x0806 => "rsa_pss_rsae_sha512",
        0x0809 => "rsa_pss_pss_sha256",
        0x080a => "rsa_pss_pss_sha384",
        0x080b => "rsa_pss_pss_sha512",
        0x081a => "ecdsa_brainpoolP256r1tls13_sha256",
        0x081b => "ecdsa_brainpoolP384r1tls13_sha384",
        0x081c => "ecdsa_brainpoolP512r1tls13_sha512",
        _ => return None,
    })
}

impl Signature {
    /// A post-quantum algorithm that is known only by its sizes. None if either is 0, the key is
    /// over 1 MiB, or the signature is more than a CertificateVerify can hold.
    pub fn sized(name: &'static str, key_bytes: u64, signature_bytes: u64) -> Option<Self> {
        let fits = (1..=1 << 20).contains(&key_bytes) && (1..1 << 16).contains(&signature_bytes);
        fits.then(|| post_quantum(key_bytes as u32, signature_bytes as u32).named(name, &[], &[]))
    }

    const fn named(
        mut self,
        name: &'static str,
        schemes: &'static [u16],
        oids: &'static [&'static str],
    ) -> Self {
        (self.name, self.schemes, self.oids) = (name, schemes, oids);
        self
    }

    const fn varying(mut self, min: u32, max: u32) -> Self {
        (self.min_signature_bytes, self.max_signature_bytes) = (min, max);
        self
    }
}

const fn classical(family: Family, key_bytes: u32, signature_bytes: u32) -> Signature {
    Signature {
        name: "",
        key_bytes,
        post_quantum_key_bytes: 0,
        signature_bytes,
        min_signature_bytes: signature_bytes,
        max_signature_bytes: signature_bytes,
        family,
        oids: &[],
        schemes: &[],
    }
}

const fn post_quantum(key_bytes: u32, signature_bytes: u32) -> Signature {
    Signature {
        post_quantum_key_bytes: key_bytes,
        ..classical(Family::SingleOid, key_bytes, signature_bytes)
    }
}

/// oqs-provider puts the length of the classical half, in four bytes, before the two halves.
const fn hybrid(classical: Signature, post_quantum: Signature) -> Signature {
    joined(4, classical, post_quantum)
}

const fn composite(classical: Signature, post_quantum: Signature) -> Signature {
    joined(0, classical, post_quantum)
}

const fn joined(prefix: u32, a: Signature, b: Signature) -> Signature {
    Signature {
        key_bytes: prefix + a.key_bytes + b.key_bytes,
        signature_bytes: prefix + a.signature_bytes + b.signature_bytes,
        min_signature_bytes: prefix + a.min_signature_bytes + b.min_signature_bytes,
        max_signature_bytes: prefix + a.max_signature_bytes + b.max_signature_bytes,
        ..b
    }
}

// With the usual exponent, 65537.
const RSA1024: Signature = classical(Family::Rsa, 140, 128);
const RSA2048: Signature = classical(Family::Rsa, 270, 256);
const RSA3072: Signature = classical(Family::Rsa, 398, 384);
const RSA4096: Signature = classical(Family::Rsa, 526, 512);
// DER drops leading zeros, so there is no true minimum. Under one signature in 2^40 is shorter.
const P256: Signature = classical(Family::Ecdsa, 65, 71).varying(64, 72);
const P384: Signature = classical(Family::Ecdsa, 97, 103).varying(96, 104);
const P521: Signature = classical(Family::Ecdsa, 133, 139).varying(130, 139);
const ED25519: Signature = classical(Family::SingleOid, 32, 64);
const ED448: Signature = classical(Family::SingleOid, 57, 114);
const MLDSA44: Signature = post_quantum(1312, 2420);
const MLDSA65: Signature = post_quantum(1952, 3309);
const MLDSA87: Signature = post_quantum(2592, 4627);
const DILITHIUM3: Signature = post_quantum(1952, 3293);
const DILITHIUM5: Signature = post_quantum(2592, 4595);
const SLHDSA128S: Signature = post_quantum(32, 7856);
const SLHDSA128F: Signature = post_quantum(32, 17088);
const SLHDSA192S: Signature = post_quantum(48, 16224);
const SLHDSA192F: Signature = post_quantum(48, 35664);
const SLHDSA256S: Signature = post_quantum(64, 29792);
const SLHDSA256F: Signature = post_quantum(64, 49856);
// The shortest has a header, a 40-byte nonce and nine bits for each coefficient.
const FALCON512: Signature = post_quantum(897, 655).varying(617, 752);
const FALCON1024: Signature = post_quantum(1793, 1271).varying(1193, 1462);
const FALCONPADDED512: Signature = post_quantum(897, 666);
const FALCONPADDED1024: Signature = post_quantum(1793, 1280);

const ALIASES: &[(&str, &str)] = &[
    ("ecdsa", "p256"),
    ("secp256r1", "p256"),
    ("prime256v1", "p256"),
    ("secp384r1", "p384"),
    ("secp521r1", "p521"),
    ("rsa", "rsa2048"),
];

#[rustfmt::skip]
pub(crate) static SIGNATURES: &[Signature] = &[
    // Classical. TLS names these schemes with their hash, so `classical_scheme_name` has them.
    RSA1024.named("rsa1024", &[], &[]),
    RSA2048.named("rsa2048", &[], &[]),
    RSA3072.named("rsa3072", &[], &[]),
    RSA4096.named("rsa4096", &[], &[]),
    P256.named("p256", &[], &["1.2.840.10045.3.1.7"]),
    P384.named("p384", &[], &["1.3.132.0.34"]),
    P521.named("p521", &[], &["1.3.132.0.35"]),
    P256.named("brainpoolP256r1", &[], &["1.3.36.3.3.2.8.1.1.7"]),
    P384.named("brainpoolP384r1", &[], &["1.3.36.3.3.2.8.1.1.11"]),
    ED25519.named("ed25519", &[0x0807], &["1.3.101.112"]),
    ED448.named("ed448", &[0x0808], &["1.3.101.113"]),
    // FIPS 204, and oqs-provider's hybrids. A second id is that of oqs-provider 0.6 and 0.7.
    MLDSA44.named("mldsa44", &[0x0904, 0xfed0], &["2.16.840.1.101.3.4.3.17", "1.3.6.1.4.1.2.267.12.4.4"]),
    MLDSA65.named("mldsa65", &[0x0905, 0xfed1], &["2.16.840.1.101.3.4.3.18", "1.3.6.1.4.1.2.267.12.6.5"]),
    MLDSA87.named("mldsa87", &[0x0906, 0xfed2], &["2.16.840.1.101.3.4.3.19", "1.3.6.1.4.1.2.267.12.8.7"]),
    hybrid(P256, MLDSA44).named("p256_mldsa44", &[0xff06, 0xfed3], &["1.3.9999.7.5", "1.3.9999.7.1"]),
    hybrid(RSA3072, MLDSA44).named("rsa3072_mldsa44", &[0xff07, 0xfed4], &["1.3.9999.7.6", "1.3.9999.7.2"]),
    hybrid(P384, MLDSA65).named("p384_mldsa65", &[0xff08, 0xfed5], &["1.3.9999.7.7", "1.3.9999.7.3"]),
    hybrid(P521, MLDSA87).named("p521_mldsa87", &[0xff09, 0xfed6], &["1.3.9999.7.8", "1.3.9999.7.4"]),
    // FIPS 205.
    SLHDSA128S.named("slhdsa_sha2_128s", &[0x0911], &["2.16.840.1.101.3.4.3.20"]),
    SLHDSA128F.named("slhdsa_sha2_128f", &[0x0912], &["2.16.840.1.101.3.4.3.21"]),
    SLHDSA192S.named("slhdsa_sha2_192s", &[0x0913], &["2.16.840.1.101.3.4.3.22"]),
    SLHDSA192F.named("slhdsa_sha2_192f", &[0x0914], &["2.16.840.1.101.3.4.3.23"]),
    SLHDSA256S.named("slhdsa_sha2_256s", &[0x0915], &["2.16.840.1.101.3.4.3.24"]),
    SLHDSA256F.named("slhdsa_sha2_256f", &[0x0916], &["2.16.840.1.101.3.4.3.25"]),
    SLHDSA128S.named("slhdsa_shake_128s", &[0x0917], &["2.16.840.1.101.3.4.3.26"]),
    SLHDSA128F.named("slhdsa_shake_128f", &[0x0918], &["2.16.840.1.101.3.4.3.27"]),
    SLHDSA192S.named("slhdsa_shake_192s", &[0x0919], &["2.16.840.1.101.3.4.3.28"]),
    SLHDSA192F.named("slhdsa_shake_192f", &[0x091a], &["2.16.840.1.101.3.4.3.29"]),
    SLHDSA256S.named("slhdsa_shake_256s", &[0x091b], &["2.16.840.1.101.3.4.3.30"]),
    SLHDSA256F.named("slhdsa_shake_256f", &[0x091c], &["2.16.840.1.101.3.4.3.31"]),
    // The pre-hashed forms of both (NIST's register of objects), which TLS does not use.
    MLDSA44.named("hash_mldsa44", &[], &["2.16.840.1.101.3.4.3.32"]),
    MLDSA65.named("hash_mldsa65", &[], &["2.16.840.1.101.3.4.3.33"]),
    MLDSA87.named("hash_mldsa87", &[], &["2.16.840.1.101.3.4.3.34"]),
    SLHDSA128S.named("hash_slhdsa_sha2_128s", &[], &["2.16.840.1.101.3.4.3.35"]),
    SLHDSA128F.named("hash_slhdsa_sha2_128f", &[], &["2.16.840.1.101.3.4.3.36"]),
    SLHDSA192S.named("hash_slhdsa_sha2_192s", &[], &["2.16.840.1.101.3.4.3.37"]),
    SLHDSA192F.named("hash_slhdsa_sha2_192f", &[], &["2.16.840.1.101.3.4.3.38"]),
    SLHDSA256S.named("hash_slhdsa_sha2_256s", &[], &["2.16.840.1.101.3.4.3.39"]),
    SLHDSA256F.named("hash_slhdsa_sha2_256f", &[], &["2.16.840.1.101.3.4.3.40"]),
    SLHDSA128S.named("hash_slhdsa_shake_128s", &[], &["2.16.840.1.101.3.4.3.41"]),
    SLHDSA128F.named("hash_slhdsa_shake_128f", &[], &["2.16.840.1.101.3.4.3.42"]),
    SLHDSA192S.named("hash_slhdsa_shake_192s", &[], &["2.16.840.1.101.3.4.3.43"]),
    SLHDSA192F.named("hash_slhdsa_shake_192f", &[], &["2.16.840.1.101.3.4.3.44"]),
    SLHDSA256S.named("hash_slhdsa_shake_256s", &[], &["2.16.840.1.101.3.4.3.45"]),
    SLHDSA256F.named("hash_slhdsa_shake_256f", &[], &["2.16.840.1.101.3.4.3.46"]),
    // Falcon, under oqs-provider's ids. A second id is that of oqs-provider 0.5.
    FALCON512.named("falcon512", &[0xfed7, 0xfeae], &["1.3.9999.3.11", "1.3.9999.3.6"]),
    hybrid(P256, FALCON512).named("p256_falcon512", &[0xfed8, 0xfeaf], &["1.3.9999.3.12", "1.3.9999.3.7"]),
    hybrid(RSA3072, FALCON512).named("rsa3072_falcon512", &[0xfed9, 0xfeb0], &["1.3.9999.3.13", "1.3.9999.3.8"]),
    FALCON1024.named("falcon1024", &[0xfeda, 0xfeb1], &["1.3.9999.3.14", "1.3.9999.3.9"]),
    hybrid(P521, FALCON1024).named("p521_falcon1024", &[0xfedb, 0xfeb2], &["1.3.9999.3.15", "1.3.9999.3.10"]),
    FALCONPADDED512.named("falconpadded512", &[0xfedc], &["1.3.9999.3.16"]),
    hybrid(P256, FALCONPADDED512).named("p256_falconpadded512", &[0xfedd], &["1.3.9999.3.17"]),
    hybrid(RSA3072, FALCONPADDED512).named("rsa3072_falconpadded512", &[0xfede], &["1.3.9999.3.18"]),
    FALCONPADDED1024.named("falconpadded1024", &[0xfedf], &["1.3.9999.3.19"]),
    hybrid(P521, FALCONPADDED1024).named("p521_falconpadded1024", &[0xfee0], &["1.3.9999.3.20"]),
    // Dilithium and SPHINCS+, as they were before their standards.
    MLDSA44.named("dilithium2", &[0xfea0], &["1.3.6.1.4.1.2.267.7.4.4"]),
    DILITHIUM3.named("dilithium3", &[0xfea3], &["1.3.6.1.4.1.2.267.7.6.5"]),
    DILITHIUM5.named("dilithium5", &[0xfea5], &["1.3.6.1.4.1.2.267.7.8.7"]),
    hybrid(P256, MLDSA44).named("p256_dilithium2", &[0xfea1], &["1.3.9999.2.7.1"]),
    hybrid(RSA3072, MLDSA44).named("rsa3072_dilithium2", &[0xfea2], &["1.3.9999.2.7.2"]),
    hybrid(P384, DILITHIUM3).named("p384_dilithium3", &[0xfea4], &["1.3.9999.2.7.3"]),
    hybrid(P521, DILITHIUM5).named("p521_dilithium5", &[0xfea6], &["1.3.9999.2.7.4"]),
    SLHDSA128F.named("sphincssha2128fsimple", &[0xfeb3], &["1.3.9999.6.4.13"]),
    SLHDSA128S.named("sphincssha2128ssimple", &[0xfeb6], &["1.3.9999.6.4.16"]),
    SLHDSA192F.named("sphincssha2192fsimple", &[0xfeb9], &["1.3.9999.6.5.10"]),
    SLHDSA128F.named("sphincsshake128fsimple", &[0xfec2], &["1.3.9999.6.7.13"]),
    // The IETF's composite ML-DSA, which has no TLS code points yet.
    composite(RSA2048, MLDSA44).named("mldsa44_pss2048", &[], &["1.3.6.1.5.5.7.6.37"]),
    composite(RSA2048, MLDSA44).named("mldsa44_rsa2048", &[], &["1.3.6.1.5.5.7.6.38"]),
    composite(ED25519, MLDSA44).named("mldsa44_ed25519", &[], &["1.3.6.1.5.5.7.6.39"]),
    composite(P256, MLDSA44).named("mldsa44_p256", &[], &["1.3.6.1.5.5.7.6.40"]),
    composite(RSA3072, MLDSA65).named("mldsa65_pss3072", &[], &["1.3.6.1.5.5.7.6.41"]),
    composite(RSA3072, MLDSA65).named("mldsa65_rsa3072", &[], &["1.3.6.1.5.5.7.6.42"]),
    composite(RSA4096, MLDSA65).named("mldsa65_pss4096", &[], &["1.3.6.1.5.5.7.6.43"]),
    composite(RSA4096, MLDSA65).named("mldsa65_rsa4096", &[], &["1.3.6.1.5.5.7.6.44"]),
    composite(P256, MLDSA65).named("mldsa65_p256", &[], &["1.3.6.1.5.5.7.6.45"]),
    composite(P384, MLDSA65).named("mldsa65_p384", &[], &["1.3.6.1.5.5.7.6.46"]),
    composite(P256, MLDSA65).named("mldsa65_bp256", &[], &["1.3.6.1.5.5.7.6.47"]),
    composite(ED25519, MLDSA65).named("mldsa65_ed25519", &[], &["1.3.6.1.5.5.7.6.48"]),
    composite(P384, MLDSA87).named("mldsa87_p384", &[], &["1.3.6.1.5.5.7.6.49"]),
    composite(P384, MLDSA87).named("mldsa87_bp384", &[], &["1.3.6.1.5.5.7.6.50"]),
    composite(ED448, MLDSA87).named("mldsa87_ed448", &[], &["1.3.6.1.5.5.7.6.51"]),
    composite(RSA3072, MLDSA87).named("mldsa87_pss3072", &[], &["1.3.6.1.5.5.7.6.52"]),
    composite(RSA4096, MLDSA87).named("mldsa87_pss4096", &[], &["1.3.6.1.5.5.7.6.53"]),
    composite(P521, MLDSA87).named("mldsa87_p521", &[], &["1.3.6.1.5.5.7.6.54"]),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_have_the_published_sizes() {
        for (name, key, longest) in [
            ("p256_mldsa44", 1381, 2496),
            ("P384-ML-DSA-65", 2053, 3417),
            ("p521_mldsa87", 2729, 4770),
            ("rsa3072_mldsa44", 1714, 2808),
            ("mldsa44_p256", 1377, 2492),
            ("mldsa87_p521", 2725, 4766),
        ] {
            let known = signature_named(name).unwrap();
            let sizes = (known.key_bytes, known.max_signature_bytes);
            assert_eq!(sizes, (key, longest), "{name}");
        }
    }

    #[test]
    fn no_id_or_name_has_two_meanings() {
        for known in SIGNATURES {
            assert_eq!(signature_named(known.name), Some(known));
            for oid in known.oids {
                assert_eq!(signature_with_oid(oid), Some(known));
            }
            for scheme in known.schemes {
                assert_eq!(signature_scheme_name(*scheme), known.name);
            }
        }
    }
}
