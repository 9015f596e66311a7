//! aws-lc's cipher suites, with hashing, key derivation and record protection timed.

use std::sync::LazyLock;

use rustls::crypto::cipher::{
    AeadKey, InboundOpaqueMessage, InboundPlainMessage, Iv, KeyBlockShape, MessageDecrypter,
    MessageEncrypter, OutboundOpaqueMessage, OutboundPlainMessage, Tls12AeadAlgorithm,
    Tls13AeadAlgorithm, UnsupportedOperationError,
};
use rustls::crypto::hash::{Context, Hash, HashAlgorithm, Output};
use rustls::crypto::tls12::Prf;
use rustls::crypto::tls13::{Hkdf, HkdfExpander, OkmBlock, OutputLengthError};
use rustls::crypto::{ActiveKeyExchange, CipherSuiteCommon, hmac};
use rustls::quic::{self, HeaderProtectionKey, PacketKey, Tag};
use rustls::{
    CipherSuite, ConnectionTrafficSecrets, Error, SupportedCipherSuite, Tls12CipherSuite,
    Tls13CipherSuite,
};

use super::{STOCK, forever};
use crate::endpoint::trace::{Op, timed};

pub(super) static SUITES: LazyLock<Vec<SupportedCipherSuite>> = LazyLock::new(|| {
    let suites = STOCK.cipher_suites.iter();
    let timed = suites.map(|suite| match suite {
        SupportedCipherSuite::Tls13(suite) => timed_suite(suite),
        SupportedCipherSuite::Tls12(suite) => timed_tls12_suite(suite),
    });
    let mut suites: Vec<_> = timed.collect();
    // Most of the web negotiates this one, and SHA-256 has hardware where SHA-384 has none.
    suites.sort_by_key(|suite| suite.suite() != CipherSuite::TLS13_AES_128_GCM_SHA256);
    suites
});

fn timed_suite(suite: &'static Tls13CipherSuite) -> SupportedCipherSuite {
    SupportedCipherSuite::Tls13(forever(Tls13CipherSuite {
        common: CipherSuiteCommon {
            hash_provider: forever(Timed(suite.common.hash_provider)),
            ..suite.common
        },
        hkdf_provider: forever(Timed(suite.hkdf_provider)),
        aead_alg: forever(Timed(suite.aead_alg)),
        quic: suite.quic.map(|quic| forever(Timed(quic)) as _),
    }))
}

fn timed_tls12_suite(suite: &'static Tls12CipherSuite) -> SupportedCipherSuite {
    SupportedCipherSuite::Tls12(forever(Tls12CipherSuite {
        common: CipherSuiteCommon {
            hash_provider: forever(Timed(suite.common.hash_provider)),
            ..suite.common
        },
        prf_provider: forever(Timed(suite.prf_provider)),
        aead_alg: forever(Timed(suite.aead_alg)),
        ..*suite
    }))
}

struct Timed<T>(T);

/// Times the making of an object, and then its use.
fn wrap<T>(op: Op, make: impl FnOnce() -> T) -> Box<Timed<T>> {
    Box::new(Timed(timed(op, make)))
}

impl Hash for Timed<&dyn Hash> {
    fn start(&self) -> Box<dyn Context> {
        Box::new(Timed(self.0.start()))
    }

    fn hash(&self, data: &[u8]) -> Output {
        timed(Op::Hash, || self.0.hash(data))
    }

    fn output_len(&self) -> usize {
        self.0.output_len()
    }

    fn algorithm(&self) -> HashAlgorithm {
        self.0.algorithm()
    }
}

impl Context for Timed<Box<dyn Context>> {
    fn fork_finish(&self) -> Output {
        timed(Op::Hash, || self.0.fork_finish())
    }

    fn fork(&self) -> Box<dyn Context> {
        Box::new(Timed(self.0.fork()))
    }

    fn finish(self: Box<Self>) -> Output {
        timed(Op::Hash, || self.0.finish())
    }

    fn update(&mut self, data: &[u8]) {
        timed(Op::Hash, || self.0.update(data));
    }
}

impl Hkdf for Timed<&dyn Hkdf> {
    fn extract_from_zero_ikm(&self, salt: Option<&[u8]>) -> Box<dyn HkdfExpander> {
        wrap(Op::Hkdf, || self.0.extract_from_zero_ikm(salt))
    }

    fn extract_from_secret(&self, salt: Option<&[u8]>, secret: &[u8]) -> Box<dyn HkdfExpander> {
        wrap(Op::Hkdf, || self.0.extract_from_secret(salt, secret))
    }

    fn expander_for_okm(&self, okm: &OkmBlock) -> Box<dyn HkdfExpander> {
        wrap(Op::Hkdf, || self.0.expander_for_okm(okm))
    }

    fn hmac_sign(&self, key: &OkmBlock, message: &[u8]) -> hmac::Tag {
        timed(Op::Hkdf, || self.0.hmac_sign(key, message))
    }
}

impl HkdfExpander for Timed<Box<dyn HkdfExpander>> {
    fn expand_slice(&self, info: &[&[u8]], output: &mut [u8]) -> Result<(), OutputLengthError> {
        timed(Op::Hkdf, || self.0.expand_slice(info, output))
    }

    fn expand_block(&self, info: &[&[u8]]) -> OkmBlock {
        timed(Op::Hkdf, || self.0.expand_block(info))
    }

    fn hash_len(&self) -> usize {
        self.0.hash_len()
    }
}

impl Tls13AeadAlgorithm for Timed<&dyn Tls13AeadAlgorithm> {
    fn encrypter(&self, key: AeadKey, iv: Iv) -> Box<dyn MessageEncrypter> {
        wrap(Op::AeadKey, || self.0.encrypter(key, iv))
    }

    fn decrypter(&self, key: AeadKey, iv: Iv) -> Box<dyn MessageDecrypter> {
        wrap(Op::AeadKey, || self.0.decrypter(key, iv))
    }

    fn key_len(&self) -> usize {
        self.0.key_len()
    }

    fn extract_keys(
        &self,
        key: AeadKey,
        iv: Iv,
    ) -> Result<ConnectionTrafficSecrets, UnsupportedOperationError> {
        self.0.extract_keys(key, iv)
    }
}

impl Prf for Timed<&dyn Prf> {
    /// The key agreement within it is timed apart.
    fn for_key_exchange(
        &self,
        output: &mut [u8; 48],
        exchange: Box<dyn ActiveKeyExchange>,
        peer_key: &[u8],
        label: &[u8],
        seed: &[u8],
    ) -> Result<(), Error> {
        timed(Op::Prf, || {
            self.0
                .for_key_exchange(output, exchange, peer_key, label, seed)
        })
    }

    fn for_secret(&self, output: &mut [u8], secret: &[u8], label: &[u8], seed: &[u8]) {
        timed(Op::Prf, || self.0.for_secret(output, secret, label, seed));
    }
}

impl Tls12AeadAlgorithm for Timed<&'static dyn Tls12AeadAlgorithm> {
    fn encrypter(&self, key: AeadKey, iv: &[u8], extra: &[u8]) -> Box<dyn MessageEncrypter> {
        wrap(Op::AeadKey, || self.0.encrypter(key, iv, extra))
    }

    fn decrypter(&self, key: AeadKey, iv: &[u8]) -> Box<dyn MessageDecrypter> {
        wrap(Op::AeadKey, || self.0.decrypter(key, iv))
    }

    fn key_block_shape(&self) -> KeyBlockShape {
        self.0.key_block_shape()
    }

    fn extract_keys(
        &self,
        key: AeadKey,
        iv: &[u8],
        explicit: &[u8],
    ) -> Result<ConnectionTrafficSecrets, UnsupportedOperationError> {
        self.0.extract_keys(key, iv, explicit)
    }
}

impl MessageEncrypter for Timed<Box<dyn MessageEncrypter>> {
    fn encrypt(
        &mut self,
        message: OutboundPlainMessage<'_>,
        sequence: u64,
    ) -> Result<OutboundOpaqueMessage, Error> {
        timed(Op::Encrypt, || self.0.encrypt(message, sequence))
    }

    fn encrypted_payload_len(&self, payload_len: usize) -> usize {
        self.0.encrypted_payload_len(payload_len)
    }
}

impl MessageDecrypter for Timed<Box<dyn MessageDecrypter>> {
    fn decrypt<'a>(
        &mut self,
        message: InboundOpaqueMessage<'a>,
        sequence: u64,
    ) -> Result<InboundPlainMessage<'a>, Error> {
        timed(Op::Decrypt, || self.0.decrypt(message, sequence))
    }
}

impl quic::Algorithm for Timed<&dyn quic::Algorithm> {
    fn packet_key(&self, key: AeadKey, iv: Iv) -> Box<dyn PacketKey> {
        wrap(Op::AeadKey, || self.0.packet_key(key, iv))
    }

    /// Masking a header is one block of AES, which takes less time than reading the clock.
    fn header_protection_key(&self, key: AeadKey) -> Box<dyn HeaderProtectionKey> {
        timed(Op::AeadKey, || self.0.header_protection_key(key))
    }

    fn aead_key_len(&self) -> usize {
        self.0.aead_key_len()
    }
}

impl PacketKey for Timed<Box<dyn PacketKey>> {
    fn encrypt_in_place(&self, number: u64, header: &[u8], body: &mut [u8]) -> Result<Tag, Error> {
        timed(Op::Encrypt, || {
            self.0.encrypt_in_place(number, header, body)
        })
    }

    fn decrypt_in_place<'a>(
        &self,
        number: u64,
        header: &[u8],
        body: &'a mut [u8],
    ) -> Result<&'a [u8], Error> {
        timed(Op::Decrypt, || {
            self.0.decrypt_in_place(number, header, body)
        })
    }

    fn tag_len(&self) -> usize {
        self.0.tag_len()
    }

    fn confidentiality_limit(&self) -> u64 {
        self.0.confidentiality_limit()
    }

    fn integrity_limit(&self) -> u64 {
        self.0.integrity_limit()
    }
}
