//! The two ends of a DTLS 1.3 handshake, as far as the wire goes: fragments, records and protection.

use std::ops::Range;

use ring::{aead, hkdf};
use tlsprof_dissect::{PerSide, Side};

use super::quic::{HANDSHAKE, ONE_RTT, logged_secret};
use super::tls::{CLIENT_RANDOM, extension, finished, message, prefixed, server_messages};

const CONNECTION_ID: [u8; 5] = [0x1d; 5];
const HYBRID_GROUP: [u8; 2] = [0x11, 0xec];

pub(crate) struct Ends {
    pub(crate) messages: PerSide<Vec<Vec<u8>>>,
    has_ids: bool,
    /// The next record's number in each epoch.
    numbers: PerSide<[u16; 4]>,
}

impl Ends {
    pub(crate) fn new(chain_bytes: usize, has_ids: bool) -> Self {
        let id = has_ids.then(|| extension(54, &prefixed(1, &CONNECTION_ID)));
        let share = |bytes| [HYBRID_GROUP.to_vec(), prefixed(2, &vec![7; bytes])].concat();
        let hello = |kind, fields: &[u8], versions: &[u8], share: &[u8]| {
            let extensions = [
                extension(43, versions),
                extension(51, share),
                id.clone().unwrap_or_default(),
            ];
            let body = [
                &[0xfe, 0xfd][..],
                &CLIENT_RANDOM,
                fields,
                &prefixed(2, &extensions.concat()),
            ];
            message(kind, &body.concat())
        };
        let client = hello(
            1,
            &[0, 0, 0, 2, 0x13, 1, 1, 0],
            &[2, 0xfe, 0xfc],
            &prefixed(2, &share(1216)),
        );
        let server = hello(2, &[0, 0x13, 1, 0], &[0xfe, 0xfc], &share(1120));
        Self {
            messages: PerSide {
                client: vec![client, finished()],
                server: [vec![server], server_messages(chain_bytes).to_vec()].concat(),
            },
            has_ids,
            numbers: PerSide::default(),
        }
    }

    pub(crate) fn body_bytes(&self, from: Side, sequence: usize) -> usize {
        self.messages[from][sequence].len() - 4
    }

    /// A record with this part of a message's body.
    pub(crate) fn fragment(&mut self, from: Side, sequence: usize, part: Range<usize>) -> Vec<u8> {
        let (header, body) = self.messages[from][sequence].split_at(4);
        let place = [
            &(sequence as u16).to_be_bytes()[..],
            &(part.start as u32).to_be_bytes()[1..],
        ];
        let content = [header, &place.concat(), &prefixed(3, &body[part])].concat();
        self.record(from, if sequence == 0 { 0 } else { 2 }, 22, content)
    }

    /// The records of these messages, none with more than `most` bytes of a body.
    pub(crate) fn flight(
        &mut self,
        from: Side,
        sequences: Range<usize>,
        most: usize,
    ) -> Vec<Vec<u8>> {
        let parts = sequences.flat_map(|sequence| {
            let length = self.body_bytes(from, sequence);
            (0..length)
                .step_by(most)
                .map(move |start| (sequence, start..length.min(start + most)))
        });
        let parts = Vec::from_iter(parts).into_iter();
        parts
            .map(|(sequence, part)| self.fragment(from, sequence, part))
            .collect()
    }

    /// Acknowledges these records of the handshake's epoch.
    pub(crate) fn ack(&mut self, from: Side, epoch: u8, numbers: &[u64]) -> Vec<u8> {
        let listed = numbers
            .iter()
            .flat_map(|number| [2_u64.to_be_bytes(), number.to_be_bytes()]);
        self.record(
            from,
            epoch,
            26,
            prefixed(2, &Vec::from_iter(listed).concat()),
        )
    }

    /// RFC 9147 §4.
    pub(crate) fn record(
        &mut self,
        from: Side,
        epoch: u8,
        kind: u8,
        mut content: Vec<u8>,
    ) -> Vec<u8> {
        let next = &mut self.numbers[from][usize::from(epoch)];
        let number = std::mem::replace(next, *next + 1).to_be_bytes();
        if epoch == 0 {
            return [
                &[kind, 0xfe, 0xfd, 0, 0, 0, 0, 0, 0][..],
                &number,
                &prefixed(2, &content),
            ]
            .concat();
        }
        content.push(kind);
        let id = &CONNECTION_ID[..if self.has_ids { CONNECTION_ID.len() } else { 0 }];
        let flags = 0x2c | u8::from(self.has_ids) << 4 | epoch;
        let mut header = [
            &[flags],
            id,
            &number,
            &(content.len() as u16 + 16).to_be_bytes(),
        ]
        .concat();
        let secret = logged_secret(from, if epoch == 2 { HANDSHAKE } else { ONE_RTT });
        let mut nonce: [u8; 12] = expand(&secret, "iv")[..12].try_into().unwrap();
        (nonce[10], nonce[11]) = (nonce[10] ^ number[0], nonce[11] ^ number[1]);
        let key = aead::UnboundKey::new(&aead::AES_128_GCM, &expand(&secret, "key")).unwrap();
        let nonce = aead::Nonce::assume_unique_for_key(nonce);
        let key = aead::LessSafeKey::new(key);
        key.seal_in_place_append_tag(nonce, aead::Aad::from(&header), &mut content)
            .unwrap();
        let masking =
            aead::quic::HeaderProtectionKey::new(&aead::quic::AES_128, &expand(&secret, "sn"));
        let mask = masking.unwrap().new_mask(&content[..16]).unwrap();
        header[1 + id.len()] ^= mask[0];
        header[2 + id.len()] ^= mask[1];
        [header, content].concat()
    }
}

/// HKDF-Expand-Label with DTLS's prefix (RFC 9147 §5.9).
fn expand(secret: &[u8], label: &str) -> Vec<u8> {
    struct Length(usize);
    impl hkdf::KeyType for Length {
        fn len(&self) -> usize {
            self.0
        }
    }
    let mut out = vec![0; if label == "iv" { 12 } else { 16 }];
    let lengths = [0, out.len() as u8, 6 + label.len() as u8];
    let info = [&lengths[..], b"dtls13", label.as_bytes(), &[0]];
    let key = hkdf::Prk::new_less_safe(hkdf::HKDF_SHA256, secret);
    key.expand(&info, Length(out.len()))
        .unwrap()
        .fill(&mut out)
        .unwrap();
    out
}
