//! Verifies the signatures in certificates and in CertificateVerify.

use std::sync::LazyLock;

use oqs::sig::{Algorithm, Sig};
use pkcs8::der::Encode;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm};

use super::slh_dsa::SlhDsa;
use super::{DEFAULT_PROVIDER, hybrid, leak};
use crate::endpoint::SignatureAlgorithm;
use crate::endpoint::algorithm::Family;
use crate::endpoint::trace::{Op, forward, timed};

type Verifier = &'static dyn SignatureVerificationAlgorithm;

/// Every algorithm that a peer may sign with.
pub(crate) static ALGORITHMS: LazyLock<WebPkiSupportedAlgorithms> = LazyLock::new(|| {
    let (mut all, mut mapping) = (Vec::new(), Vec::new());
    for algorithm in SignatureAlgorithm::post_quantum() {
        let oid = algorithm.oid().to_der().expect("an OID encodes");
        let id = AlgorithmIdentifier::from_slice(oid.leak());
        let verifier: Verifier = leak(PostQuantum { algorithm, id });
        all.push(verifier);
        mapping.push((algorithm.code.into(), leak([verifier]).as_slice()));
    }
    let taken: Vec<_> = all.iter().map(|v| v.signature_alg_id()).collect();
    let classical = |stock: &[Verifier]| -> Vec<Verifier> {
        let is_classical = |v: &&Verifier| !taken.contains(&v.signature_alg_id());
        let rest = stock.iter().filter(is_classical);
        rest.map(|v| leak(Classical(*v)) as _).collect()
    };
    let stock = DEFAULT_PROVIDER.signature_verification_algorithms;
    all.extend(classical(stock.all));
    for (scheme, verifiers) in stock.mapping {
        mapping.push((*scheme, classical(verifiers).leak()));
    }
    mapping.retain(|(_, verifiers)| !verifiers.is_empty());
    WebPkiSupportedAlgorithms {
        all: all.leak(),
        mapping: mapping.leak(),
    }
});

#[derive(Debug)]
struct Classical(Verifier);

impl SignatureVerificationAlgorithm for Classical {
    forward! {
        fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8])
            -> Result<(), InvalidSignature> => timed(Op::ClassicalVerify);
        fn public_key_alg_id(&self) -> AlgorithmIdentifier;
        fn signature_alg_id(&self) -> AlgorithmIdentifier;
    }
}

#[derive(Debug)]
struct PostQuantum {
    algorithm: SignatureAlgorithm,
    id: AlgorithmIdentifier,
}

impl PostQuantum {
    fn verify(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Option<()> {
        match self.algorithm.family {
            Family::Oqs(sig) => verify_oqs(sig, key, message, signature),
            Family::Hybrid(curve, sig) => {
                let (keys, signatures) = (hybrid::split(key)?, hybrid::split(signature)?);
                hybrid::verify(curve, keys.0, message, signatures.0)?;
                verify_oqs(sig, keys.1, message, signatures.1)
            }
            Family::SlhDsa => {
                let set = SlhDsa::of(self.algorithm)?;
                timed(Op::SlhDsaVerify, || (set.verify)(key, message, signature))
            }
            Family::Ecdsa(_) | Family::Rsa { .. } => None,
        }
    }
}

impl SignatureVerificationAlgorithm for PostQuantum {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        self.verify(key, message, signature).ok_or(InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.id
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.id
    }
}

fn verify_oqs(algorithm: Algorithm, key: &[u8], message: &[u8], signature: &[u8]) -> Option<()> {
    let sig = Sig::new(algorithm).ok()?;
    let key = sig.public_key_from_bytes(key)?;
    let signature = sig.signature_from_bytes(signature)?;
    timed(Op::Verify, || sig.verify(message, signature, key).ok())
}
