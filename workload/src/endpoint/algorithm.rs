//! The algorithms that the endpoints can use, by name.

use std::str::FromStr;

use oqs::kem::Algorithm as Kem;
use oqs::sig::Algorithm as Sig;
use pkcs8::ObjectIdentifier;

use crate::choice::choose;

/// A TLS key exchange group: classical, post-quantum, or a hybrid of the two.
#[derive(Clone, Copy, Debug, PartialEq, derive_more::Display)]
#[display("{name}")]
pub struct KeyExchange {
    name: &'static str,
    pub(super) code: u16,
    pub(super) curve: Option<Curve>,
    pub(super) kem: Option<Kem>,
}

/// A signature algorithm for certificates and CertificateVerify.
#[derive(Clone, Copy, Debug, PartialEq, derive_more::Display)]
#[display("{name}")]
pub struct SignatureAlgorithm {
    name: &'static str,
    pub(super) code: u16,
    /// The identifier of the signature algorithm. Post-quantum keys have the same identifier.
    oid: &'static str,
    pub(super) family: Family,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Curve {
    X25519,
    P256,
    P384,
    P521,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Family {
    Ecdsa(Curve),
    Rsa {
        bits: usize,
    },
    Oqs(Sig),
    /// ECDSA, then a liboqs signature, in oqs-provider's encoding.
    Hybrid(Curve, Sig),
    SlhDsa,
}

impl KeyExchange {
    /// Every group. HQC is liboqs's version from before the standard, under the private code
    /// points of oqs-provider 0.9.
    #[rustfmt::skip]
    pub const ALL: &[Self] = &[
        Self::new("X25519MLKEM768", 0x11ec, Some(Curve::X25519), Some(Kem::MlKem768)),
        Self::new("SecP256r1MLKEM768", 0x11eb, Some(Curve::P256), Some(Kem::MlKem768)),
        Self::new("SecP384r1MLKEM1024", 0x11ed, Some(Curve::P384), Some(Kem::MlKem1024)),
        Self::new("p256_mlkem512", 0x2f4b, Some(Curve::P256), Some(Kem::MlKem512)),
        Self::new("p384_mlkem768", 0x2f4c, Some(Curve::P384), Some(Kem::MlKem768)),
        Self::new("p521_mlkem1024", 0x2f4d, Some(Curve::P521), Some(Kem::MlKem1024)),
        Self::new("x25519", 0x001d, Some(Curve::X25519), None),
        Self::new("p256", 0x0017, Some(Curve::P256), None),
        Self::new("p384", 0x0018, Some(Curve::P384), None),
        Self::new("p521", 0x0019, Some(Curve::P521), None),
        Self::new("mlkem512", 0x0200, None, Some(Kem::MlKem512)),
        Self::new("mlkem768", 0x0201, None, Some(Kem::MlKem768)),
        Self::new("mlkem1024", 0x0202, None, Some(Kem::MlKem1024)),
        Self::new("hqc128", 0xfe18, None, Some(Kem::Hqc128)),
        Self::new("hqc192", 0xfe1b, None, Some(Kem::Hqc192)),
        Self::new("hqc256", 0xfe1e, None, Some(Kem::Hqc256)),
        Self::new("p256_hqc128", 0xfe19, Some(Curve::P256), Some(Kem::Hqc128)),
        Self::new("p384_hqc192", 0xfe1c, Some(Curve::P384), Some(Kem::Hqc192)),
        Self::new("p521_hqc256", 0xfe1f, Some(Curve::P521), Some(Kem::Hqc256)),
    ];

    /// The groups that have no post-quantum half.
    pub(super) fn classical() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|kx| kx.kem.is_none())
    }

    const fn new(name: &'static str, code: u16, curve: Option<Curve>, kem: Option<Kem>) -> Self {
        Self {
            name,
            code,
            curve,
            kem,
        }
    }
}

impl SignatureAlgorithm {
    /// Every algorithm. Falcon is liboqs's version from before the standard, under
    /// oqs-provider's private identifiers.
    #[rustfmt::skip]
    pub const ALL: &[Self] = &[
        Self::new("mldsa44", 0x0904, "2.16.840.1.101.3.4.3.17", Family::Oqs(Sig::MlDsa44)),
        Self::new("mldsa65", 0x0905, "2.16.840.1.101.3.4.3.18", Family::Oqs(Sig::MlDsa65)),
        Self::new("mldsa87", 0x0906, "2.16.840.1.101.3.4.3.19", Family::Oqs(Sig::MlDsa87)),
        Self::new("p256_mldsa44", 0xff06, "1.3.9999.7.5", Family::Hybrid(Curve::P256, Sig::MlDsa44)),
        Self::new("p384_mldsa65", 0xff08, "1.3.9999.7.7", Family::Hybrid(Curve::P384, Sig::MlDsa65)),
        Self::new("p521_mldsa87", 0xff09, "1.3.9999.7.8", Family::Hybrid(Curve::P521, Sig::MlDsa87)),
        Self::new("p256", 0x0403, "1.2.840.10045.4.3.2", Family::Ecdsa(Curve::P256)),
        Self::new("p384", 0x0503, "1.2.840.10045.4.3.3", Family::Ecdsa(Curve::P384)),
        Self::new("p521", 0x0603, "1.2.840.10045.4.3.4", Family::Ecdsa(Curve::P521)),
        Self::new("rsa2048", 0x0804, "1.2.840.113549.1.1.11", Family::Rsa { bits: 2048 }),
        Self::new("rsa3072", 0x0804, "1.2.840.113549.1.1.11", Family::Rsa { bits: 3072 }),
        Self::new("rsa4096", 0x0804, "1.2.840.113549.1.1.11", Family::Rsa { bits: 4096 }),
        Self::new("falcon512", 0xfed7, "1.3.9999.3.11", Family::Oqs(Sig::Falcon512)),
        Self::new("falcon1024", 0xfeda, "1.3.9999.3.14", Family::Oqs(Sig::Falcon1024)),
        Self::new("slhdsa_sha2_128s", 0x0911, "2.16.840.1.101.3.4.3.20", Family::SlhDsa),
        Self::new("slhdsa_sha2_128f", 0x0912, "2.16.840.1.101.3.4.3.21", Family::SlhDsa),
        Self::new("slhdsa_sha2_192s", 0x0913, "2.16.840.1.101.3.4.3.22", Family::SlhDsa),
        Self::new("slhdsa_sha2_192f", 0x0914, "2.16.840.1.101.3.4.3.23", Family::SlhDsa),
        Self::new("slhdsa_sha2_256s", 0x0915, "2.16.840.1.101.3.4.3.24", Family::SlhDsa),
        Self::new("slhdsa_sha2_256f", 0x0916, "2.16.840.1.101.3.4.3.25", Family::SlhDsa),
        Self::new("slhdsa_shake_128s", 0x0917, "2.16.840.1.101.3.4.3.26", Family::SlhDsa),
        Self::new("slhdsa_shake_128f", 0x0918, "2.16.840.1.101.3.4.3.27", Family::SlhDsa),
        Self::new("slhdsa_shake_192s", 0x0919, "2.16.840.1.101.3.4.3.28", Family::SlhDsa),
        Self::new("slhdsa_shake_192f", 0x091a, "2.16.840.1.101.3.4.3.29", Family::SlhDsa),
        Self::new("slhdsa_shake_256s", 0x091b, "2.16.840.1.101.3.4.3.30", Family::SlhDsa),
        Self::new("slhdsa_shake_256f", 0x091c, "2.16.840.1.101.3.4.3.31", Family::SlhDsa),
    ];

    /// The algorithms that are post-quantum, alone or in a hybrid.
    pub(super) fn post_quantum() -> impl Iterator<Item = Self> {
        let all = Self::ALL.iter().copied();
        all.filter(|a| !matches!(a.family, Family::Ecdsa(_) | Family::Rsa { .. }))
    }

    pub(super) fn oid(self) -> ObjectIdentifier {
        ObjectIdentifier::new_unwrap(self.oid)
    }

    const fn new(name: &'static str, code: u16, oid: &'static str, family: Family) -> Self {
        Self {
            name,
            code,
            oid,
            family,
        }
    }
}

impl FromStr for KeyExchange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        choose(text, "key exchange", Self::ALL)
    }
}

impl FromStr for SignatureAlgorithm {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        choose(text, "signature algorithm", Self::ALL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_ignore_case_and_separators() {
        assert_eq!("x25519-ML-KEM-768".parse(), Ok(KeyExchange::ALL[0]));
        let slh: SignatureAlgorithm = "SLH-DSA-SHA2-128s".parse().unwrap();
        assert_eq!(slh.code, 0x0911);
        let refusal = "kyber".parse::<KeyExchange>().unwrap_err();
        assert!(refusal.contains("mlkem768"), "{refusal}");
    }
}
