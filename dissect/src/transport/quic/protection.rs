//! Packet and header protection (RFC 9001 §5, RFC 9369 §3.3).

use std::sync::LazyLock;

use ring::aead::quic;
use ring::hmac;

use super::header::VERSION_2;
use crate::decode::recognize::QUIC_DRAFTS;
use crate::model::Side;
use crate::tls::{Opener, Secret, Suite};

const SALT_1: [u8; 20] =
    *b"\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a";
const SALT_2: [u8; 20] =
    *b"\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9";
const SALT_DRAFTS: [u8; 20] =
    *b"\xaf\xbf\xec\x28\x99\x93\xd2\x4c\x9e\x97\x86\xf1\x9c\x61\x11\xe0\x43\x90\xa8\x99";

/// The keys of one side in one packet number space.
pub(super) struct Keys {
    pub(super) version: u32,
    suite: Suite,
    secret: Secret,
    opener: Opener,
    header: Box<quic::HeaderProtectionKey>,
    /// The key phase bit that `opener` belongs to.
    phase: bool,
    largest: u64,
}

/// The labels of the key, the IV, the header key and the next secret.
fn labels(version: u32) -> [&'static [u8]; 4] {
    match version {
        VERSION_2 => [b"quicv2 key", b"quicv2 iv", b"quicv2 hp", b"quicv2 ku"],
        _ => [b"quic key", b"quic iv", b"quic hp", b"quic ku"],
    }
}

impl Keys {
    pub(super) fn new(version: u32, suite: Suite, secret: &[u8]) -> Option<Self> {
        let (secret, [key, iv, header_label, _]) = (Secret::new(suite, secret), labels(version));
        Some(Self {
            version,
            suite,
            opener: Opener::new(suite, &secret, [key, iv])?,
            header: Box::new(secret.mask_key(suite, header_label)?),
            secret,
            phase: false,
            largest: 0,
        })
    }

    /// Initial keys follow from the connection id that the client first chose, so anyone has them.
    pub(super) fn initial(version: u32, id: &[u8], side: Side) -> Option<Self> {
        static SALTS: LazyLock<[hmac::Key; 3]> = LazyLock::new(|| {
            [SALT_1, SALT_2, SALT_DRAFTS].map(|salt| hmac::Key::new(hmac::HMAC_SHA256, &salt))
        });
        let [version_1, version_2, drafts] = &*SALTS;
        let salt = match version {
            VERSION_2 => version_2,
            _ if QUIC_DRAFTS.contains(&version) => drafts,
            _ => version_1,
        };
        let extracted = hmac::sign(salt, id);
        let label = if side == Side::Client {
            b"client in"
        } else {
            b"server in"
        };
        let mut secret = [0; 32];
        Secret::new(Suite::Aes128Gcm, extracted.as_ref()).expand(label, &mut secret)?;
        Self::new(version, Suite::Aes128Gcm, &secret)
    }

    /// Decrypts a packet into `scratch`. Returns its number and its frames.
    pub(super) fn open<'a>(
        &mut self,
        packet: &[u8],
        number_at: usize,
        scratch: &'a mut Vec<u8>,
    ) -> Option<(u64, &'a [u8])> {
        let mask = self
            .header
            .new_mask(packet.get(number_at + 4..number_at + 20)?)
            .ok()?;
        scratch.clear();
        scratch.extend_from_slice(packet);
        let short = packet[0] & 0x80 == 0;
        scratch[0] ^= mask[0] & if short { 0x1f } else { 0x0f };
        let width = usize::from(scratch[0] & 3) + 1;
        let (header, sealed) = scratch.split_at_mut(number_at + width);
        let mut truncated = 0;
        for (byte, mask) in header[number_at..].iter_mut().zip(&mask[1..]) {
            *byte ^= mask;
            truncated = truncated << 8 | u64::from(*byte);
        }
        let number = full_number(self.largest, truncated, width);
        let length = match short && (header[0] & 4 != 0) != self.phase {
            true => self.open_updated(number, header, sealed)?,
            false => self.opener.open(number, header, sealed)?,
        };
        self.largest = self.largest.max(number);
        Some((number, &sealed[..length]))
    }

    /// RFC 9001 §6: the sender has moved on to its next keys.
    fn open_updated(&mut self, number: u64, header: &[u8], sealed: &mut [u8]) -> Option<usize> {
        let [key, iv, _, update] = labels(self.version);
        let next = &mut [0; 48][..self.suite.hash_bytes() as usize];
        self.secret.expand(update, next)?;
        let secret = Secret::new(self.suite, next);
        let opener = Opener::new(self.suite, &secret, [key, iv])?;
        let length = opener.open(number, header, sealed)?;
        (self.secret, self.opener, self.phase) = (secret, opener, !self.phase);
        Some(length)
    }
}

/// The number that ends in `truncated` and is nearest to the next one expected (RFC 9000 §A.3).
fn full_number(largest: u64, truncated: u64, width: usize) -> u64 {
    let window = 1_u64 << (8 * width);
    let lowest = (largest + 2).saturating_sub(window / 2);
    lowest + (truncated.wrapping_sub(lowest) & (window - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn derived(keys: &Keys) -> [String; 3] {
        let lengths = [16, 12, 16];
        std::array::from_fn(|at| {
            let mut out = vec![0; lengths[at]];
            keys.secret
                .expand(labels(keys.version)[at], &mut out)
                .unwrap();
            hex::encode(out)
        })
    }

    /// RFC 9001 §A.1 and RFC 9369 §A.1.
    #[test]
    fn initial_keys_are_the_published_ones() {
        let id = hex::decode("8394c8f03e515708").unwrap();
        let cases = [
            (
                1,
                Side::Client,
                [
                    "1f369613dd76d5467730efcbe3b1a22d",
                    "fa044b2f42a3fd3b46fb255c",
                    "9f50449e04a0e810283a1e9933adedd2",
                ],
            ),
            (
                1,
                Side::Server,
                [
                    "cf3a5331653c364c88f0f379b6067e37",
                    "0ac1493ca1905853b0bba03e",
                    "c206b8d9b9f0f37644430b490eeaa314",
                ],
            ),
            (
                VERSION_2,
                Side::Client,
                [
                    "8b1a0bc121284290a29e0971b5cd045d",
                    "91f73e2351d8fa91660e909f",
                    "45b95e15235d6f45a6b19cbcb0294ba9",
                ],
            ),
            (
                VERSION_2,
                Side::Server,
                [
                    "82db637861d55e1d011f19ea71d5d2a7",
                    "dd13c276499c0249d3310652",
                    "edf6d05c83121201b436e16877593c3a",
                ],
            ),
        ];
        for (version, side, expected) in cases {
            assert_eq!(
                derived(&Keys::initial(version, &id, side).unwrap()),
                expected
            );
        }
    }

    /// RFC 9001 §A.5 and RFC 9369 §A.5.
    #[test]
    fn opens_the_published_chacha20_packets() {
        let secret =
            hex::decode("9ac312a7f877468ebe69422748ad00a15443f18203a07d6060f688f30f21632b")
                .unwrap();
        let packets = [
            (1, "4cfe4189655e5cd55c41f69080575d7999c25a5bfb"),
            (VERSION_2, "5558b1c60ae7b6b932bc27d786f4bc2bb20f2162ba"),
        ];
        for (version, packet) in packets {
            let mut keys = Keys::new(version, Suite::ChaCha20, &secret).unwrap();
            keys.largest = 654_360_563;
            let mut scratch = Vec::new();
            let opened = keys.open(&hex::decode(packet).unwrap(), 1, &mut scratch);
            assert_eq!(opened, Some((654_360_564, &[1][..])));
        }
    }

    #[test]
    fn packet_numbers_are_recovered() {
        assert_eq!(full_number(0xa82f_30ea, 0x9b32, 2), 0xa82f_9b32);
        assert_eq!(full_number(255, 1, 1), 257);
        assert_eq!(full_number(257, 254, 1), 254);
    }
}
