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

use super::{DEFAULT_PROVIDER, leak};
use crate::endpoint::trace::{Op, forward, timed};

pub(super) static SUITES: LazyLock<Vec<SupportedCipherSuite>> = LazyLock::new(|| {
    let suites = DEFAULT_PROVIDER.cipher_suites.iter();
    let timed = suites.map(|suite| match suite {
        SupportedCipherSuite::Tls13(suite) => timed_suite(suite),
        SupportedCipherSuite::Tls12(suite) => timed_tls12_suite(suite),
    });
    let mut suites: Vec<_> = timed.collect();
    // Most of the web negotiates this suite, and CPUs accelerate SHA-256 but not SHA-384.
    suites.sort_by_key(|suite| suite.suite() != CipherSuite::TLS13_AES_128_GCM_SHA256);
    suites
});

fn timed_suite(suite: &'static Tls13CipherSuite) -> SupportedCipherSuite {
    SupportedCipherSuite::Tls13(leak(Tls13CipherSuite {
        common: CipherSuiteCommon {
            hash_provider: leak(Timed(suite.common.hash_provider)),
            ..suite.common
        },
        hkdf_provider: leak(Timed(suite.hkdf_provider)),
        aead_alg: leak(Timed(suite.aead_alg)),
        quic: suite.quic.map(|quic| leak(Timed(quic)) as _),
    }))
}

fn timed_tls12_suite(suite: &'static Tls12CipherSuite) -> SupportedCipherSuite {
    SupportedCipherSuite::Tls12(leak(Tls12CipherSuite {
        common: CipherSuiteCommon {
            hash_provider: leak(Timed(suite.common.hash_provider)),
            ..suite.common
        },
        prf_provider: leak(Timed(suite.prf_provider)),
        aead_alg: leak(Timed(suite.aead_alg)),
        ..*suite
    }))
}

struct Timed<T>(T);

/// Times the making of an object, and then its use.
fn wrap<T>(op: Op, make: impl FnOnce() -> T) -> Box<Timed<T>> {
    Box::new(Timed(timed(op, make)))
}

type Secrets = Result<ConnectionTrafficSecrets, UnsupportedOperationError>;

impl Hash for Timed<&dyn Hash> {
    fn start(&self) -> Box<dyn Context> {
        Box::new(Timed(self.0.start()))
    }

    forward! {
        fn hash(&self, data: &[u8]) -> Output => timed(Op::Hash);
        fn output_len(&self) -> usize;
        fn algorithm(&self) -> HashAlgorithm;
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
    forward! {
        fn extract_from_zero_ikm(&self, salt: Option<&[u8]>) -> Box<dyn HkdfExpander>
            => wrap(Op::Hkdf);
        fn extract_from_secret(&self, salt: Option<&[u8]>, secret: &[u8]) -> Box<dyn HkdfExpander>
            => wrap(Op::Hkdf);
        fn expander_for_okm(&self, okm: &OkmBlock) -> Box<dyn HkdfExpander> => wrap(Op::Hkdf);
        fn hmac_sign(&self, key: &OkmBlock, message: &[u8]) -> hmac::Tag => timed(Op::Hkdf);
    }
}

impl HkdfExpander for Timed<Box<dyn HkdfExpander>> {
    forward! {
        fn expand_slice(&self, info: &[&[u8]], output: &mut [u8]) -> Result<(), OutputLengthError>
            => timed(Op::Hkdf);
        fn expand_block(&self, info: &[&[u8]]) -> OkmBlock => timed(Op::Hkdf);
        fn hash_len(&self) -> usize;
    }
}

impl Tls13AeadAlgorithm for Timed<&dyn Tls13AeadAlgorithm> {
    forward! {
        fn encrypter(&self, key: AeadKey, iv: Iv) -> Box<dyn MessageEncrypter> => wrap(Op::AeadKey);
        fn decrypter(&self, key: AeadKey, iv: Iv) -> Box<dyn MessageDecrypter> => wrap(Op::AeadKey);
        fn key_len(&self) -> usize;
        fn extract_keys(&self, key: AeadKey, iv: Iv) -> Secrets;
    }
}

impl Prf for Timed<&dyn Prf> {
    forward! {
        // The key agreement inside this call is timed separately.
        fn for_key_exchange(
            &self, output: &mut [u8; 48], exchange: Box<dyn ActiveKeyExchange>, peer_key: &[u8],
            label: &[u8], seed: &[u8]
        ) -> Result<(), Error> => timed(Op::Prf);
        fn for_secret(&self, output: &mut [u8], secret: &[u8], label: &[u8], seed: &[u8])
            => timed(Op::Prf);
    }
}

impl Tls12AeadAlgorithm for Timed<&'static dyn Tls12AeadAlgorithm> {
    forward! {
        fn encrypter(&self, key: AeadKey, iv: &[u8], extra: &[u8]) -> Box<dyn MessageEncrypter>
            => wrap(Op::AeadKey);
        fn decrypter(&self, key: AeadKey, iv: &[u8]) -> Box<dyn MessageDecrypter>
            => wrap(Op::AeadKey);
        fn key_block_shape(&self) -> KeyBlockShape;
        fn extract_keys(&self, key: AeadKey, iv: &[u8], explicit: &[u8]) -> Secrets;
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
    forward! {
        fn packet_key(&self, key: AeadKey, iv: Iv) -> Box<dyn PacketKey> => wrap(Op::AeadKey);
        // Masking a header is one block of AES, which takes less time than reading the clock.
        fn header_protection_key(&self, key: AeadKey) -> Box<dyn HeaderProtectionKey>
            => timed(Op::AeadKey);
        fn aead_key_len(&self) -> usize;
    }
}

impl PacketKey for Timed<Box<dyn PacketKey>> {
    forward! {
        fn encrypt_in_place(&self, number: u64, header: &[u8], body: &mut [u8])
            -> Result<Tag, Error> => timed(Op::Encrypt);
        fn decrypt_in_place<'a>(&self, number: u64, header: &[u8], body: &'a mut [u8])
            -> Result<&'a [u8], Error> => timed(Op::Decrypt);
        fn tag_len(&self) -> usize;
        fn confidentiality_limit(&self) -> u64;
        fn integrity_limit(&self) -> u64;
    }
}
