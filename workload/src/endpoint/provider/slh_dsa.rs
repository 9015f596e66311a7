//! SLH-DSA (FIPS 205). The SPHINCS+ of liboqs predates the standard, so this is `slh-dsa`'s.

use slh_dsa::signature::{Signer, Verifier};
use slh_dsa::{ParameterSet, Signature, SigningKey, VerifyingKey};

use crate::endpoint::SignatureAlgorithm;

type Verify = fn(public: &[u8], message: &[u8], signature: &[u8]) -> Option<()>;

/// One parameter set's operations, on raw keys.
pub(super) struct SlhDsa {
    /// The public and the secret key.
    pub(super) generate: fn() -> (Vec<u8>, Vec<u8>),
    pub(super) sign: fn(secret: &[u8], message: &[u8]) -> Option<Vec<u8>>,
    pub(super) verify: Verify,
}

impl SlhDsa {
    pub(super) fn of(algorithm: SignatureAlgorithm) -> Option<Self> {
        Some(match algorithm.code {
            0x0911 => Self::with::<slh_dsa::Sha2_128s>(),
            0x0912 => Self::with::<slh_dsa::Sha2_128f>(),
            0x0913 => Self::with::<slh_dsa::Sha2_192s>(),
            0x0914 => Self::with::<slh_dsa::Sha2_192f>(),
            0x0915 => Self::with::<slh_dsa::Sha2_256s>(),
            0x0916 => Self::with::<slh_dsa::Sha2_256f>(),
            0x0917 => Self::with::<slh_dsa::Shake128s>(),
            0x0918 => Self::with::<slh_dsa::Shake128f>(),
            0x0919 => Self::with::<slh_dsa::Shake192s>(),
            0x091a => Self::with::<slh_dsa::Shake192f>(),
            0x091b => Self::with::<slh_dsa::Shake256s>(),
            0x091c => Self::with::<slh_dsa::Shake256f>(),
            _ => return None,
        })
    }

    fn with<P: ParameterSet>() -> Self {
        Self {
            generate: || {
                let key = SigningKey::<P>::new(&mut rand::rng());
                (key.as_ref().to_vec(), key.to_vec())
            },
            sign: |secret, message| {
                let key = SigningKey::<P>::try_from(secret).ok()?;
                Some(key.try_sign(message).ok()?.to_vec())
            },
            verify: |public, message, signature| {
                let signature = Signature::<P>::try_from(signature).ok()?;
                let key = VerifyingKey::<P>::try_from(public).ok()?;
                key.verify(message, &signature).ok()
            },
        }
    }
}
