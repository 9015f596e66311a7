//! One end of a QUIC connection, as far as the wire goes: numbers, ACKs and protection.

use std::collections::BTreeSet;
use std::ops::Range;

use etherparse::PacketBuilder;
use ring::{aead, hkdf, hmac};
use tlsprof_dissect::{ClientRandom, SecretLabel, Secrets, Side};

use super::capture::ENDS;
use super::tls::{CLIENT_RANDOM, Script};

pub(crate) const DATAGRAM_BYTES: usize = 1200;
pub(crate) const INITIAL: usize = 0;
pub(crate) const HANDSHAKE: usize = 1;
pub(crate) const ONE_RTT: usize = 2;
pub(crate) const VERSION_1: u32 = 1;
/// A long header, a CRYPTO frame's fields and the tag.
const PACKET_BYTES: u32 = 27 + 7 + 16;
const SALT_1: &[u8] =
    b"\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a";
const SALT_DRAFTS: &[u8] =
    b"\xaf\xbf\xec\x28\x99\x93\xd2\x4c\x9e\x97\x86\xf1\x9c\x61\x11\xe0\x43\x90\xa8\x99";
const IDS: [[u8; 8]; 2] = [[0xc1; 8], [0x5e; 8]];

#[derive(Clone, Debug, Default)]
pub(crate) struct Packet {
    pub(crate) level: usize,
    pub(crate) number: u64,
    /// Of its sender's Initial and Handshake data, end to end.
    pub(crate) crypto: Range<u32>,
    pub(crate) acks: Vec<u64>,
    pub(crate) elicits_ack: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Datagram {
    pub(crate) packets: Vec<Packet>,
    pub(crate) payload: Vec<u8>,
}

pub(crate) struct End {
    pub(crate) side: Side,
    pub(crate) version: u32,
    /// The id that Initial keys derive from, and the token that a Retry gave.
    pub(crate) first_id: [u8; 8],
    pub(crate) token: Vec<u8>,
    stream: Vec<u8>,
    /// Its own hello's length, and the other's.
    hello_bytes: (u32, u32),
    next_number: [u64; 3],
    heard: [BTreeSet<u64>; 3],
    pub(crate) owes_ack: [bool; 3],
    has_byte: Vec<bool>,
    /// The other's stream is whole up to here.
    pub(crate) received: u32,
    /// Handshake packets that came before their keys.
    early: Vec<Packet>,
}

/// The key log of every connection made here.
pub(crate) fn secrets() -> Secrets {
    let mut secrets = Secrets::default();
    for (label, side, level) in [
        (SecretLabel::ClientHandshake, Side::Client, HANDSHAKE),
        (SecretLabel::ServerHandshake, Side::Server, HANDSHAKE),
        (SecretLabel::ClientTraffic, Side::Client, ONE_RTT),
        (SecretLabel::ServerTraffic, Side::Server, ONE_RTT),
    ] {
        secrets.insert(
            label,
            ClientRandom(CLIENT_RANDOM),
            &logged_secret(side, level),
        );
    }
    secrets
}

pub(crate) fn logged_secret(side: Side, level: usize) -> Vec<u8> {
    vec![(2 * level + side as usize) as u8; 32]
}

impl End {
    pub(crate) fn new(side: Side, script: &Script) -> Self {
        let hello =
            |side| 4 + u32::from_be_bytes(script.stream(side)[..4].try_into().unwrap()) % (1 << 24);
        Self {
            side,
            version: VERSION_1,
            first_id: [0x0d; 8],
            token: Vec::new(),
            stream: script.stream(side),
            hello_bytes: (hello(side), hello(side.other())),
            next_number: [0; 3],
            heard: Default::default(),
            owes_ack: [false; 3],
            has_byte: vec![false; script.stream(side.other()).len()],
            received: 0,
            early: Vec::new(),
        }
    }

    pub(crate) fn stream_bytes(&self) -> u32 {
        self.stream.len() as u32
    }

    pub(crate) fn hello_bytes(&self) -> u32 {
        self.hello_bytes.0
    }

    pub(crate) fn has_handshake_keys(&self) -> bool {
        self.received >= self.hello_bytes.1
    }

    pub(crate) fn has_everything(&self) -> bool {
        self.received as usize == self.has_byte.len()
    }

    /// As much from `start` to `end` as fills a datagram.
    pub(crate) fn piece(&self, start: u32, end: u32) -> Range<u32> {
        let (room, hello) = (DATAGRAM_BYTES as u32 - PACKET_BYTES, self.hello_bytes.0);
        let room = if start < hello && hello < start + room {
            (room - PACKET_BYTES).max(hello - start)
        } else {
            room
        };
        start..end.min(start + room)
    }

    /// Returns the packets that it could open.
    pub(crate) fn receive(&mut self, datagram: &Datagram) -> Vec<Packet> {
        let (mut waiting, mut opened) = (
            [&datagram.packets[..], &std::mem::take(&mut self.early)].concat(),
            Vec::new(),
        );
        waiting.sort_by_key(|packet| packet.level);
        for packet in waiting {
            if packet.level > INITIAL && !self.has_handshake_keys() {
                self.early.push(packet);
                continue;
            }
            self.heard[packet.level].insert(packet.number);
            self.owes_ack[packet.level] |= packet.elicits_ack;
            self.has_byte[packet.crypto.start as usize..packet.crypto.end as usize].fill(true);
            self.received += self.has_byte[self.received as usize..]
                .iter()
                .take_while(|&&has| has)
                .count() as u32;
            opened.push(packet);
        }
        opened
    }

    /// A datagram with this data, the ACKs that are owed, and `extra` frames at some level.
    pub(crate) fn send(&mut self, data: Range<u32>, extra: Option<(usize, &[u8])>) -> Datagram {
        let hello = self.hello_bytes.0;
        let parts = [
            data.start.min(hello)..data.end.min(hello),
            data.start.max(hello)..data.end.max(hello),
            0..0,
        ];
        let (mut packets, mut contents) = (Vec::new(), Vec::new());
        for (level, crypto) in parts.into_iter().enumerate() {
            let extra = extra
                .filter(|&(own, _)| own == level)
                .map_or(&[][..], |(_, frames)| frames);
            let acks: Vec<_> = self.heard[level]
                .iter()
                .rev()
                .copied()
                .filter(|_| self.owes_ack[level])
                .collect();
            let mut frames = [&ack_frame(&acks), extra].concat();
            if !crypto.is_empty() {
                let offset = crypto.start - if level == INITIAL { 0 } else { hello };
                frames.extend(crypto_frame(
                    offset,
                    &self.stream[crypto.start as usize..crypto.end as usize],
                ));
            }
            if !frames.is_empty() {
                let elicits_ack = !crypto.is_empty() || !extra.is_empty();
                let crypto = if crypto.is_empty() { 0..0 } else { crypto };
                packets.push(Packet {
                    level,
                    number: self.next_number[level],
                    crypto,
                    acks,
                    elicits_ack,
                });
                contents.push((level, frames));
            }
        }
        self.owes_ack = [false; 3];
        let is_padded = packets.first().is_some_and(|first| {
            first.level == INITIAL && (first.elicits_ack || self.side == Side::Client)
        });
        if is_padded {
            let size: usize = contents
                .iter()
                .map(|(level, frames)| self.header(*level, 0).len() + frames.len().max(2) + 16)
                .sum();
            contents[0]
                .1
                .extend(vec![0; DATAGRAM_BYTES.saturating_sub(size)]);
        }
        Datagram {
            packets,
            payload: contents
                .into_iter()
                .flat_map(|(level, frames)| self.seal(level, frames))
                .collect(),
        }
    }

    /// The next packet of a level (RFC 9001 §5).
    pub(crate) fn seal(&mut self, level: usize, mut frames: Vec<u8>) -> Vec<u8> {
        frames.resize(frames.len().max(2), 0);
        let (mut header, number) = (
            self.header(level, frames.len() + 18),
            self.next_number[level],
        );
        self.next_number[level] += 1;
        let secret = self.secret(level);
        let key = aead::LessSafeKey::new(
            aead::UnboundKey::new(&aead::AES_128_GCM, &expand(&secret, "quic key", 16)).unwrap(),
        );
        let mut nonce = expand(&secret, "quic iv", 12);
        nonce
            .iter_mut()
            .rev()
            .zip(number.to_le_bytes())
            .for_each(|(byte, own)| *byte ^= own);
        let nonce = aead::Nonce::try_assume_unique_for_key(&nonce).unwrap();
        key.seal_in_place_append_tag(nonce, aead::Aad::from(&header), &mut frames)
            .unwrap();
        let hiding = aead::quic::HeaderProtectionKey::new(
            &aead::quic::AES_128,
            &expand(&secret, "quic hp", 16),
        )
        .unwrap();
        let mask = hiding.new_mask(&frames[2..18]).unwrap();
        header[0] ^= mask[0] & if level == ONE_RTT { 0x1f } else { 0x0f };
        let number_at = header.len() - 2;
        header[number_at..]
            .iter_mut()
            .zip(&mask[1..])
            .for_each(|(byte, mask)| *byte ^= mask);
        [header, frames].concat()
    }

    fn header(&self, level: usize, length: usize) -> Vec<u8> {
        let has_met = self.side == Side::Server || !self.heard[INITIAL].is_empty();
        let destination = if has_met {
            IDS[self.side.other() as usize]
        } else {
            self.first_id
        };
        let number = (self.next_number[level] as u16).to_be_bytes();
        if level == ONE_RTT {
            return [&[0x41][..], &destination, &number].concat();
        }
        let token = if level == INITIAL {
            [&[self.token.len() as u8], &self.token[..]].concat()
        } else {
            Vec::new()
        };
        let start = long_header(
            0xc1 | (level as u8) << 5,
            self.version,
            destination,
            IDS[self.side as usize],
        );
        [
            &start[..],
            &token,
            &(0x4000 | length as u16).to_be_bytes(),
            &number,
        ]
        .concat()
    }

    fn secret(&self, level: usize) -> Vec<u8> {
        if level != INITIAL {
            return logged_secret(self.side, level);
        }
        let salt = if self.version == VERSION_1 {
            SALT_1
        } else {
            SALT_DRAFTS
        };
        let extracted = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, salt), &self.first_id);
        expand(extracted.as_ref(), &format!("{} in", self.side), 32)
    }
}

impl Datagram {
    /// Its tag is not real; only a client would check it.
    pub(crate) fn retry(id: [u8; 8], token: &[u8]) -> Self {
        Self {
            packets: Vec::new(),
            payload: [&long_header(0xf0, VERSION_1, IDS[0], id), token, &[0; 16]].concat(),
        }
    }

    pub(crate) fn version_negotiation(id: [u8; 8]) -> Self {
        Self {
            packets: Vec::new(),
            payload: [
                &long_header(0xc0, 0, IDS[0], id)[..],
                &VERSION_1.to_be_bytes(),
            ]
            .concat(),
        }
    }

    pub(crate) fn has_data(&self) -> bool {
        self.packets.iter().any(|packet| !packet.crypto.is_empty())
    }
}

pub(crate) fn frame(from: Side, payload: &[u8]) -> Vec<u8> {
    let ((source, port), (destination, to_port)) =
        (ENDS[from as usize], ENDS[from.other() as usize]);
    let mut bytes = Vec::new();
    PacketBuilder::ipv4(source, destination, 64)
        .udp(port, to_port)
        .write(&mut bytes, payload)
        .unwrap();
    bytes
}

pub(crate) fn crypto_frame(offset: u32, data: &[u8]) -> Vec<u8> {
    [
        &[6][..],
        &(0x8000_0000 | offset).to_be_bytes(),
        &(0x4000 | data.len() as u16).to_be_bytes(),
        data,
    ]
    .concat()
}

/// `numbers` are in falling order.
fn ack_frame(numbers: &[u64]) -> Vec<u8> {
    let varint = |value: u64| {
        if value < 64 {
            vec![value as u8]
        } else {
            (0x4000 | value as u16).to_be_bytes().to_vec()
        }
    };
    let ranges: Vec<_> = numbers
        .chunk_by(|high, low| high - low == 1)
        .map(|run| (run[0], run[run.len() - 1]))
        .collect();
    let Some(&(largest, lowest)) = ranges.first() else {
        return Vec::new();
    };
    let later = ranges
        .windows(2)
        .flat_map(|pair| [pair[0].1 - pair[1].0 - 2, pair[1].0 - pair[1].1]);
    [2, largest, 0, ranges.len() as u64 - 1, largest - lowest]
        .into_iter()
        .chain(later)
        .flat_map(varint)
        .collect()
}

fn long_header(first: u8, version: u32, destination: [u8; 8], source: [u8; 8]) -> Vec<u8> {
    [
        &[first][..],
        &version.to_be_bytes(),
        &[8],
        &destination,
        &[8],
        &source,
    ]
    .concat()
}

/// HKDF-Expand-Label (RFC 8446 §7.1).
fn expand(secret: &[u8], label: &str, length: usize) -> Vec<u8> {
    struct Length(usize);
    impl hkdf::KeyType for Length {
        fn len(&self) -> usize {
            self.0
        }
    }
    let (info, mut out) = (
        [
            &[0, length as u8, 6 + label.len() as u8],
            b"tls13 ".as_slice(),
            label.as_bytes(),
            &[0],
        ],
        vec![0; length],
    );
    let key = hkdf::Prk::new_less_safe(hkdf::HKDF_SHA256, secret);
    key.expand(&info, Length(length))
        .unwrap()
        .fill(&mut out)
        .unwrap();
    out
}
