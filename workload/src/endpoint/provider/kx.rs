//! Key exchange: ECDH, a liboqs KEM, or the two concatenated.

use std::sync::LazyLock;

use aws_lc_rs::agreement::{self, EphemeralPrivateKey, UnparsedPublicKey};
use aws_lc_rs::rand::SystemRandom;
use oqs::kem::{Kem, SecretKey};
use rustls::crypto::{ActiveKeyExchange, CompletedKeyExchange, SharedSecret, SupportedKxGroup};
use rustls::{Error, NamedGroup, PeerMisbehaved, ProtocolVersion};

use super::failure;
use crate::endpoint::KeyExchange;
use crate::endpoint::algorithm::Curve;
use crate::endpoint::trace::{Op, timed};

const INVALID_SHARE: Error = Error::PeerMisbehaved(PeerMisbehaved::InvalidKeyShare);

pub(crate) fn group(kx: KeyExchange) -> &'static dyn SupportedKxGroup {
    Group::of(kx)
}

#[derive(derive_more::Debug)]
#[debug("{kx}")]
struct Group {
    kx: KeyExchange,
    kem: Option<Kem>,
}

impl Group {
    fn of(kx: KeyExchange) -> &'static Self {
        static GROUPS: LazyLock<Vec<Group>> = LazyLock::new(|| {
            let kem = |kem| Kem::new(kem).expect("Cargo.toml enables every KEM in the table");
            let group = |&kx: &KeyExchange| Group {
                kx,
                kem: kx.kem.map(kem),
            };
            KeyExchange::ALL.iter().map(group).collect()
        });
        let group = GROUPS.iter().find(|group| group.kx.code == kx.code);
        group.expect("every KeyExchange comes from the table")
    }

    /// X25519MLKEM768 alone puts the KEM first, in shares and in the secret.
    fn kem_first(&self) -> bool {
        self.kx.curve == Some(Curve::X25519)
    }

    fn join(&self, classical: &[u8], post_quantum: &[u8]) -> Vec<u8> {
        match self.kem_first() {
            true => [post_quantum, classical].concat(),
            false => [classical, post_quantum].concat(),
        }
    }

    /// The classical and the post-quantum half.
    fn split<'a>(&self, share: &'a [u8], kem_bytes: usize) -> Result<(&'a [u8], &'a [u8]), Error> {
        let point_bytes = self.kx.curve.map_or(0, |curve| parameters(curve).1);
        if share.len() != point_bytes + kem_bytes {
            return Err(INVALID_SHARE);
        }
        Ok(match self.kem_first() {
            true => (&share[kem_bytes..], &share[..kem_bytes]),
            false => share.split_at(point_bytes),
        })
    }
}

impl SupportedKxGroup for Group {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let (ecdh, point) = generate(self.kx.curve)?;
        let kem = self.kem.as_ref();
        let pair = kem.map(|kem| timed(Op::Keypair, || kem.keypair()));
        let (public, secret) = pair.transpose().map_err(failure)?.unzip();
        Ok(Box::new(Started {
            group: Self::of(self.kx),
            share: self.join(&point, public.as_ref().map_or(&[], AsRef::as_ref)),
            ecdh,
            secret,
        }))
    }

    fn start_and_complete(&self, share: &[u8]) -> Result<CompletedKeyExchange, Error> {
        let key_bytes = self.kem.as_ref().map_or(0, Kem::length_public_key);
        let (peer_point, key) = self.split(share, key_bytes)?;
        let (ecdh, point) = generate(self.kx.curve)?;
        let agreed = agree(ecdh, peer_point)?;
        let (ciphertext, secret) = match &self.kem {
            Some(kem) => {
                let key = kem.public_key_from_bytes(key).ok_or(INVALID_SHARE)?;
                let result = timed(Op::Encaps, || kem.encapsulate(key));
                let (ciphertext, secret) = result.map_err(|_| INVALID_SHARE)?;
                (ciphertext.into_vec(), secret.into_vec())
            }
            None => Default::default(),
        };
        Ok(CompletedKeyExchange {
            group: self.name(),
            pub_key: self.join(&point, &ciphertext),
            secret: self.join(&agreed, &secret).into(),
        })
    }

    fn name(&self) -> NamedGroup {
        self.kx.code.into()
    }

    fn usable_for_version(&self, version: ProtocolVersion) -> bool {
        self.kem.is_none() || version == ProtocolVersion::TLSv1_3
    }
}

struct Started {
    group: &'static Group,
    share: Vec<u8>,
    ecdh: Option<EphemeralPrivateKey>,
    secret: Option<SecretKey>,
}

impl ActiveKeyExchange for Started {
    fn complete(self: Box<Self>, share: &[u8]) -> Result<SharedSecret, Error> {
        let kem = self.group.kem.as_ref();
        let ciphertext_bytes = kem.map_or(0, Kem::length_ciphertext);
        let (peer_point, ciphertext) = self.group.split(share, ciphertext_bytes)?;
        let agreed = agree(self.ecdh, peer_point)?;
        let secret = match kem.zip(self.secret.as_ref()) {
            Some((kem, key)) => {
                let ciphertext = kem.ciphertext_from_bytes(ciphertext).ok_or(INVALID_SHARE)?;
                let secret = timed(Op::Decaps, || kem.decapsulate(key, ciphertext));
                secret.map_err(|_| INVALID_SHARE)?.into_vec()
            }
            None => Vec::new(),
        };
        Ok(self.group.join(&agreed, &secret).into())
    }

    fn pub_key(&self) -> &[u8] {
        &self.share
    }

    fn group(&self) -> NamedGroup {
        self.group.name()
    }
}

/// The algorithm, and the size of an uncompressed point.
fn parameters(curve: Curve) -> (&'static agreement::Algorithm, usize) {
    match curve {
        Curve::X25519 => (&agreement::X25519, 32),
        Curve::P256 => (&agreement::ECDH_P256, 65),
        Curve::P384 => (&agreement::ECDH_P384, 97),
        Curve::P521 => (&agreement::ECDH_P521, 133),
    }
}

fn generate(curve: Option<Curve>) -> Result<(Option<EphemeralPrivateKey>, Vec<u8>), Error> {
    let Some(curve) = curve else {
        return Ok((None, Vec::new()));
    };
    timed(Op::EcdhKeypair, || {
        let key = EphemeralPrivateKey::generate(parameters(curve).0, &SystemRandom::new());
        let key = key.map_err(failure)?;
        let point = key.compute_public_key().map_err(failure)?;
        Ok((Some(key), point.as_ref().to_vec()))
    })
}

fn agree(key: Option<EphemeralPrivateKey>, point: &[u8]) -> Result<Vec<u8>, Error> {
    let Some(key) = key else {
        return Ok(Vec::new());
    };
    let peer = UnparsedPublicKey::new(key.algorithm(), point);
    timed(Op::EcdhAgree, || {
        agreement::agree_ephemeral(key, peer, INVALID_SHARE, |secret| Ok(secret.to_vec()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_sides_reach_one_secret_and_refuse_a_short_share() {
        for &kx in KeyExchange::ALL {
            let client = group(kx).start().unwrap();
            assert!(
                group(kx)
                    .start_and_complete(&client.pub_key()[1..])
                    .is_err()
            );
            let server = group(kx).start_and_complete(client.pub_key()).unwrap();
            let secret = client.complete(&server.pub_key).unwrap();
            assert_eq!(secret.secret_bytes(), server.secret.secret_bytes(), "{kx}");
        }
    }
}
