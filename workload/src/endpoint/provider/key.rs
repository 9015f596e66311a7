//! Makes signing keys, in the encodings that OpenSSL and oqs-provider read.

use std::error::Error;

use aws_lc_rs::encoding::{AsDer, EcPrivateKeyRfc5915Der};
use aws_lc_rs::rsa::{self, KeySize};
use aws_lc_rs::signature::{EcdsaKeyPair, KeyPair as _};
use oqs::sig::{Algorithm, Sig};
use pkcs8::der::Encode;
use pkcs8::der::asn1::{BitStringRef, OctetStringRef};
use pkcs8::{AlgorithmIdentifierRef, PrivateKeyInfoRef, SubjectPublicKeyInfoRef};

use super::slh_dsa::SlhDsa;
use super::{failure, hybrid};
use crate::endpoint::SignatureAlgorithm;
use crate::endpoint::algorithm::Family;

pub(crate) struct KeyPair {
    pub(crate) algorithm: SignatureAlgorithm,
    pub(crate) pkcs8: Vec<u8>,
    /// The DER of the SubjectPublicKeyInfo.
    pub(crate) public: Vec<u8>,
}

type Fallible<T> = Result<T, Box<dyn Error>>;

impl KeyPair {
    pub(crate) fn generate(algorithm: SignatureAlgorithm) -> Result<Self, rustls::Error> {
        Self::try_generate(algorithm).map_err(failure)
    }

    fn try_generate(algorithm: SignatureAlgorithm) -> Fallible<Self> {
        let wrapped = |secret: &[u8]| OctetStringRef::new(secret)?.to_der();
        match algorithm.family {
            Family::Ecdsa(curve) => {
                let key = EcdsaKeyPair::generate(hybrid::ecdsa(curve))?;
                let public = key.public_key().as_der()?;
                Ok(Self::new(
                    algorithm,
                    public.as_ref(),
                    key.to_pkcs8v1()?.as_ref(),
                ))
            }
            Family::Rsa { bits } => {
                let size = match bits {
                    ..=2048 => KeySize::Rsa2048,
                    2049..=3072 => KeySize::Rsa3072,
                    3073.. => KeySize::Rsa4096,
                };
                let key = rsa::KeyPair::generate(size)?;
                let public = key.public_key().as_der()?;
                Ok(Self::new(
                    algorithm,
                    public.as_ref(),
                    key.as_der()?.as_ref(),
                ))
            }
            Family::Oqs(sig) => {
                let (public, secret) = Sig::new(sig)?.keypair()?;
                // RFC 9881 gives ML-DSA a form of its own. The others are oqs-provider's, which
                // wants the post-quantum public key behind the private one.
                let secret = match sig {
                    Algorithm::MlDsa44 | Algorithm::MlDsa65 | Algorithm::MlDsa87 => {
                        secret.into_vec()
                    }
                    _ => [secret.as_ref(), public.as_ref()].concat(),
                };
                Self::post_quantum(algorithm, public.as_ref(), &wrapped(&secret)?)
            }
            Family::Hybrid(curve, sig) => {
                let ecdsa = EcdsaKeyPair::generate(hybrid::ecdsa(curve))?;
                let scalar: EcPrivateKeyRfc5915Der<'_> = ecdsa.private_key().as_der()?;
                let (public, secret) = Sig::new(sig)?.keypair()?;
                let secret = [secret.as_ref(), public.as_ref()].concat();
                let secret = hybrid::join(scalar.as_ref(), &secret);
                let public = hybrid::join(ecdsa.public_key().as_ref(), public.as_ref());
                Self::post_quantum(algorithm, &public, &wrapped(&secret)?)
            }
            Family::SlhDsa => {
                let set = SlhDsa::of(algorithm).ok_or("no such parameter set")?;
                let (public, secret) = (set.generate)();
                Self::post_quantum(algorithm, &public, &secret)
            }
        }
    }

    fn new(algorithm: SignatureAlgorithm, public: &[u8], pkcs8: &[u8]) -> Self {
        Self {
            algorithm,
            pkcs8: pkcs8.to_vec(),
            public: public.to_vec(),
        }
    }

    fn post_quantum(algorithm: SignatureAlgorithm, public: &[u8], secret: &[u8]) -> Fallible<Self> {
        let identifier = AlgorithmIdentifierRef {
            oid: algorithm.oid(),
            parameters: None,
        };
        let public = SubjectPublicKeyInfoRef {
            algorithm: identifier,
            subject_public_key: BitStringRef::from_bytes(public)?,
        };
        let pkcs8 = PrivateKeyInfoRef::new(identifier, OctetStringRef::new(secret)?);
        Ok(Self::new(algorithm, &public.to_der()?, &pkcs8.to_der()?))
    }
}
