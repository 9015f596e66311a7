//! Loads private keys, and signs with them.

use std::sync::Arc;

use aws_lc_rs::encoding::AsRawBytes;
use aws_lc_rs::signature::{self, EcdsaKeyPair, PqdsaKeyPair};
use oqs::sig::{Algorithm, SecretKey, Sig};
use pkcs8::PrivateKeyInfoRef;
use pkcs8::der::Decode;
use pkcs8::der::asn1::{AnyRef, OctetStringRef};
use rustls::pki_types::{PrivateKeyDer, SubjectPublicKeyInfoDer};
use rustls::sign::{Signer, SigningKey};
use rustls::{Error, SignatureScheme};

use super::slh_dsa::SlhDsa;
use super::{DEFAULT_PROVIDER, failure, hybrid};
use crate::endpoint::SignatureAlgorithm;
use crate::endpoint::algorithm::{Curve, Family};
use crate::endpoint::trace::{Op, forward, timed};

/// Loads the DER of a key in PKCS#8, or of a classical one in SEC1 or PKCS#1.
pub(crate) fn load_key(der: &[u8]) -> Result<Arc<dyn SigningKey>, Error> {
    let post_quantum = PrivateKeyInfoRef::from_der(der).ok().and_then(|info| {
        let mut algorithms = SignatureAlgorithm::post_quantum();
        let algorithm = algorithms.find(|a| a.oid() == info.algorithm.oid)?;
        Some((algorithm, info.private_key.as_bytes()))
    });
    let Some((algorithm, encoded)) = post_quantum else {
        let key = PrivateKeyDer::try_from(der).map_err(failure)?.clone_key();
        let key = DEFAULT_PROVIDER.key_provider.load_private_key(key)?;
        return Ok(Arc::new(Classical(key)));
    };
    let secret = Secret::decode(algorithm, encoded);
    Ok(Arc::new(PostQuantum {
        algorithm,
        secret: Arc::new(secret.ok_or_else(|| failure(format!("a malformed {algorithm} key")))?),
    }))
}

/// One of aws-lc's keys or signers, timed.
#[derive(Debug)]
struct Classical<T>(T);

impl SigningKey for Classical<Arc<dyn SigningKey>> {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        Some(Box::new(Classical(self.0.choose_scheme(offered)?)))
    }

    forward! {
        fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>>;
        fn algorithm(&self) -> rustls::SignatureAlgorithm;
    }
}

impl Signer for Classical<Box<dyn Signer>> {
    forward! {
        fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> => timed(Op::ClassicalSign);
        fn scheme(&self) -> SignatureScheme;
    }
}

#[derive(Clone, derive_more::Debug)]
#[debug("{algorithm} key")]
struct PostQuantum {
    algorithm: SignatureAlgorithm,
    secret: Arc<Secret>,
}

impl SigningKey for PostQuantum {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        let known = offered.contains(&self.scheme());
        known.then(|| Box::new(self.clone()) as _)
    }

    fn algorithm(&self) -> rustls::SignatureAlgorithm {
        // This value selects TLS 1.2 cipher suites only, and none may match.
        rustls::SignatureAlgorithm::Unknown(0)
    }
}

impl Signer for PostQuantum {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        match &*self.secret {
            Secret::Oqs(key) => key.sign(message),
            Secret::Hybrid(curve, ecdsa, key) => {
                let classical = hybrid::sign(*curve, ecdsa, message).map_err(failure)?;
                Ok(hybrid::join(&classical, &key.sign(message)?))
            }
            Secret::SlhDsa(set, key) => timed(Op::SlhDsaSign, || (set.sign)(key, message))
                .ok_or_else(|| failure("a malformed SLH-DSA key")),
        }
    }

    fn scheme(&self) -> SignatureScheme {
        self.algorithm.code.into()
    }
}

enum Secret {
    Oqs(OqsKey),
    Hybrid(Curve, EcdsaKeyPair, OqsKey),
    SlhDsa(SlhDsa, Vec<u8>),
}

impl Secret {
    fn decode(algorithm: SignatureAlgorithm, encoded: &[u8]) -> Option<Self> {
        match algorithm.family {
            Family::Oqs(sig) => Some(Self::Oqs(OqsKey::new(sig, &expanded(sig, encoded)?)?)),
            Family::Hybrid(curve, sig) => {
                let (scalar, secret) = hybrid::split(octets(encoded)?)?;
                let ecdsa = EcdsaKeyPair::from_private_key_der(hybrid::ecdsa(curve), scalar);
                Some(Self::Hybrid(curve, ecdsa.ok()?, OqsKey::new(sig, secret)?))
            }
            Family::SlhDsa => Some(Self::SlhDsa(SlhDsa::of(algorithm)?, encoded.to_vec())),
            Family::Ecdsa(_) | Family::Rsa { .. } => None,
        }
    }
}

struct OqsKey(Sig, SecretKey);

impl OqsKey {
    /// The public key may follow `secret`, as oqs-provider has it.
    fn new(algorithm: Algorithm, secret: &[u8]) -> Option<Self> {
        let sig = Sig::new(algorithm).ok()?;
        let secret = sig.secret_key_from_bytes(secret.get(..sig.length_secret_key())?)?;
        let secret = secret.to_owned();
        Some(Self(sig, secret))
    }

    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        let signature = timed(Op::Sign, || self.0.sign(message, &self.1));
        Ok(signature.map_err(failure)?.into_vec())
    }
}

/// An ML-DSA key is stored as its seed, as the expanded key, or as both (RFC 9881).
fn expanded(algorithm: Algorithm, encoded: &[u8]) -> Option<Vec<u8>> {
    match encoded {
        [0x80, 32, seed @ ..] => {
            // liboqs signs with expanded keys only, and cannot expand one.
            let algorithm = match algorithm {
                Algorithm::MlDsa44 => &signature::ML_DSA_44_SIGNING,
                Algorithm::MlDsa65 => &signature::ML_DSA_65_SIGNING,
                _ => &signature::ML_DSA_87_SIGNING,
            };
            let key = PqdsaKeyPair::from_seed(algorithm, seed).ok()?;
            Some(key.private_key().as_raw_bytes().ok()?.as_ref().to_vec())
        }
        [0x30, ..] => {
            let both = AnyRef::from_der(encoded).ok()?.value();
            Some(octets(both.strip_prefix(&[0x04, 32])?.get(32..)?)?.to_vec())
        }
        _ => Some(octets(encoded)?.to_vec()),
    }
}

fn octets(der: &[u8]) -> Option<&[u8]> {
    Some(<&OctetStringRef>::from_der(der).ok()?.as_bytes())
}
