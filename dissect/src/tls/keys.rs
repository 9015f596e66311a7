//! From a logged secret to the keys that open TLS 1.3 records (RFC 8446 §5.2 and §7.3).

use aes::Aes128;
use ccm::aead::{AeadInPlace, KeyInit};
use ccm::consts::{U8, U12, U16};
use ring::aead::quic;
use ring::{aead, hkdf};

use super::Dialogue;
use super::hello::draft;
use crate::base::secrets::{SecretLabel, Secrets};
use crate::model::{KeyProblem, Side};

/// The five cipher suites of TLS 1.3.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Suite {
    Aes128Gcm,
    Aes256Gcm,
    ChaCha20,
    Aes128Ccm,
    Aes128Ccm8,
}

impl Suite {
    pub(super) const ALL: [Self; 5] = [
        Self::Aes128Gcm,
        Self::Aes256Gcm,
        Self::ChaCha20,
        Self::Aes128Ccm,
        Self::Aes128Ccm8,
    ];

    pub(crate) fn of(dialogue: &Dialogue) -> Option<Self> {
        let code = dialogue.server_hello.as_ref()?.cipher_suite;
        Self::ALL
            .get(usize::from(code.checked_sub(0x1301)?))
            .copied()
    }

    pub(crate) fn hash_bytes(self) -> u32 {
        if self == Self::Aes256Gcm { 48 } else { 32 }
    }

    pub(crate) fn key_bytes(self) -> usize {
        if matches!(self, Self::Aes256Gcm | Self::ChaCha20) {
            32
        } else {
            16
        }
    }

    pub(crate) fn tag_bytes(self) -> u32 {
        if self == Self::Aes128Ccm8 { 8 } else { 16 }
    }
}

/// A traffic secret, ready to be expanded.
pub(crate) struct Secret {
    key: hkdf::Prk,
    label_prefix: &'static [u8],
}

impl Secret {
    pub(crate) fn new(suite: Suite, secret: &[u8]) -> Self {
        let hash = match suite {
            Suite::Aes256Gcm => hkdf::HKDF_SHA384,
            _ => hkdf::HKDF_SHA256,
        };
        Self {
            key: hkdf::Prk::new_less_safe(hash, secret),
            label_prefix: b"tls13 ",
        }
    }

    /// DTLS 1.3 has labels of its own (RFC 9147 §5.9).
    pub(crate) fn for_dtls(self) -> Self {
        Self {
            label_prefix: b"dtls13",
            ..self
        }
    }

    /// QUIC and DTLS 1.3 mask their packet numbers alike, with a block that this key makes of a sample.
    pub(crate) fn mask_key(&self, suite: Suite, label: &[u8]) -> Option<quic::HeaderProtectionKey> {
        let key = &mut [0; 32][..suite.key_bytes()];
        self.expand(label, key)?;
        let algorithm = match suite {
            Suite::Aes256Gcm => &quic::AES_256,
            Suite::ChaCha20 => &quic::CHACHA20,
            _ => &quic::AES_128,
        };
        quic::HeaderProtectionKey::new(algorithm, key).ok()
    }

    /// HKDF-Expand-Label with an empty context.
    pub(crate) fn expand(&self, label: &[u8], out: &mut [u8]) -> Option<()> {
        struct Length(usize);
        impl hkdf::KeyType for Length {
            fn len(&self) -> usize {
                self.0
            }
        }
        let lengths = [
            0,
            out.len() as u8,
            (self.label_prefix.len() + label.len()) as u8,
        ];
        let info = [&lengths, self.label_prefix, label, &[0]];
        self.key
            .expand(&info, Length(out.len()))
            .ok()?
            .fill(out)
            .ok()
    }
}

/// An AEAD key with its IV.
pub(crate) struct Opener {
    cipher: Cipher,
    iv: [u8; 12],
}

enum Cipher {
    Ring(Box<aead::LessSafeKey>),
    Ccm(Box<ccm::Ccm<Aes128, U16, U12>>),
    Ccm8(Box<ccm::Ccm<Aes128, U8, U12>>),
}

impl Opener {
    /// `labels` are those of the key and the IV.
    pub(crate) fn new(suite: Suite, secret: &Secret, labels: [&[u8]; 2]) -> Option<Self> {
        let (mut key, mut iv) = ([0; 32], [0; 12]);
        let key = &mut key[..suite.key_bytes()];
        secret.expand(labels[0], key)?;
        secret.expand(labels[1], &mut iv)?;
        let ring = |algorithm| {
            let key = aead::UnboundKey::new(algorithm, key).ok()?;
            Some(Cipher::Ring(Box::new(aead::LessSafeKey::new(key))))
        };
        let cipher = match suite {
            Suite::Aes128Gcm => ring(&aead::AES_128_GCM)?,
            Suite::Aes256Gcm => ring(&aead::AES_256_GCM)?,
            Suite::ChaCha20 => ring(&aead::CHACHA20_POLY1305)?,
            Suite::Aes128Ccm => Cipher::Ccm(Box::new(KeyInit::new_from_slice(key).ok()?)),
            Suite::Aes128Ccm8 => Cipher::Ccm8(Box::new(KeyInit::new_from_slice(key).ok()?)),
        };
        Some(Self { cipher, iv })
    }

    /// Decrypts in place, and returns the plain text's length if the tag is right.
    pub(crate) fn open(&self, number: u64, header: &[u8], sealed: &mut [u8]) -> Option<usize> {
        let mut nonce = self.iv;
        for (byte, mask) in nonce[4..].iter_mut().zip(number.to_be_bytes()) {
            *byte ^= mask;
        }
        match &self.cipher {
            Cipher::Ring(key) => {
                // A fuzzer cannot forge a tag, so half of all tags pass. Sealing undoes a stream cipher.
                #[cfg(fuzzing)]
                if let Some((text, [.., 0..128])) = sealed.split_last_chunk_mut::<16>() {
                    let nonce = aead::Nonce::assume_unique_for_key(nonce);
                    let tag = key.seal_in_place_separate_tag(nonce, aead::Aad::empty(), text);
                    return tag.ok().map(|_| text.len());
                }
                let nonce = aead::Nonce::assume_unique_for_key(nonce);
                Some(
                    key.open_in_place(nonce, aead::Aad::from(header), sealed)
                        .ok()?
                        .len(),
                )
            }
            Cipher::Ccm(key) => {
                let (text, tag) = sealed.split_last_chunk_mut::<16>()?;
                key.decrypt_in_place_detached(&nonce.into(), header, text, &(*tag).into())
                    .ok()?;
                Some(text.len())
            }
            Cipher::Ccm8(key) => {
                let (text, tag) = sealed.split_last_chunk_mut::<8>()?;
                key.decrypt_in_place_detached(&nonce.into(), header, text, &(*tag).into())
                    .ok()?;
                Some(text.len())
            }
        }
    }
}

/// The key of one direction's records, and how many it has protected.
pub(super) struct RecordKey {
    opener: Opener,
    /// Drafts before 25 did not authenticate the record header.
    covers_header: bool,
    pub(super) sequence: u64,
}

/// What a decrypted record holds.
pub(super) struct Opened {
    pub(super) content_type: u8,
    pub(super) length: usize,
    pub(super) padding: u32,
}

impl RecordKey {
    pub(super) fn new(dialogue: &Dialogue, label: SecretLabel, secrets: &Secrets) -> Option<Self> {
        Self::of_secret(dialogue, &secrets.secret(label, dialogue.logged_random()?)?)
    }

    pub(super) fn of_secret(dialogue: &Dialogue, secret: &[u8]) -> Option<Self> {
        let suite = Suite::of(dialogue)?;
        let draft = draft(dialogue.server_hello.as_ref()?.version).unwrap_or(u8::MAX);
        let mut secret = Secret::new(suite, secret);
        if draft < 20 {
            secret.label_prefix = b"TLS 1.3, ";
        }
        Some(Self {
            opener: Opener::new(suite, &secret, [b"key", b"iv"])?,
            covers_header: draft >= 25,
            sequence: 0,
        })
    }

    /// Decrypts in place: the content then follows the header, and after a failure the record is
    /// garbled. After records that the capture lost, `skipped` bounds how many sequence numbers may
    /// have gone by.
    pub(super) fn open(&mut self, record: &mut [u8], skipped: u64) -> Option<Opened> {
        let (header, sealed) = record.split_at_mut(5);
        let header = if self.covers_header { &*header } else { &[] };
        let original = if skipped > 0 {
            sealed.to_vec()
        } else {
            Vec::new()
        };
        for sequence in self.sequence..=self.sequence + skipped {
            if sequence > self.sequence {
                sealed.copy_from_slice(&original);
            }
            let plain = self.opener.open(sequence, header, sealed).unwrap_or(0);
            if let Some(length) = sealed[..plain].iter().rposition(|&byte| byte != 0) {
                self.sequence = sequence + 1;
                return Some(Opened {
                    content_type: sealed[length],
                    length,
                    padding: (plain - length - 1) as u32,
                });
            }
        }
        None
    }

    /// As [`Self::open`], but a failure leaves the record for another key.
    pub(super) fn try_open(&mut self, record: &mut [u8]) -> Option<Opened> {
        let mut copy = record.to_vec();
        let opened = self.open(&mut copy, 0)?;
        record.copy_from_slice(&copy);
        Some(opened)
    }
}

pub(crate) fn handshake_label(side: Side) -> SecretLabel {
    match side {
        Side::Client => SecretLabel::ClientHandshake,
        Side::Server => SecretLabel::ServerHandshake,
    }
}

/// Why no key could be made. Where the hellos were unreadable, the key log is not at fault.
pub(crate) fn why_no_key(dialogue: &Dialogue, secrets: &Secrets) -> Option<KeyProblem> {
    let (random, _) = dialogue.logged_random().zip(Suite::of(dialogue))?;
    Some(match secrets.of(random) {
        None if secrets.is_empty() => KeyProblem::NoKeyLog,
        None => KeyProblem::NoEntry,
        Some(entry) if entry.has_master => KeyProblem::OnlyMaster,
        Some(_) => KeyProblem::NoLabel,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// RFC 8448 §3, the server's handshake traffic keys.
    #[test]
    fn expands_the_published_secret() {
        let secret = "b67b7d690cc16c4e75e54213cb2d37b4e9c912bcded9105d42befd59d391ad38";
        let secret = Secret::new(Suite::Aes128Gcm, &hex::decode(secret).unwrap());
        let (mut key, mut iv) = ([0; 16], [0; 12]);
        secret.expand(b"key", &mut key).unwrap();
        secret.expand(b"iv", &mut iv).unwrap();
        assert_eq!(hex::encode(key), "3fce516009c21727d0f2e4e86ee403bc");
        assert_eq!(hex::encode(iv), "5d313eb2671276ee13000b30");
    }
}
