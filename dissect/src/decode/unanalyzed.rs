//! Relatives of TLS that are named and counted, but not analyzed.

use std::collections::BTreeMap;

use foldhash::HashSet;

use crate::base::limits::UNANALYZED_FLOWS;
use crate::base::reader::Reader;
use crate::decode::packet::Packet;
use crate::decode::recognize::{QUIC_DRAFTS, find_client_hello};

const OPENVPN_PORT: u16 = 1194;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Protocol {
    OpenVpn,
    DraftQuic,
    GoogleQuic,
}

/// For each protocol, its first frame and the hashes of its flows.
#[derive(Default)]
pub(crate) struct Unanalyzed(BTreeMap<Protocol, (u64, HashSet<u64>)>);

impl Unanalyzed {
    #[inline]
    pub(crate) fn note(&mut self, packet: &Packet, frame: &[u8]) {
        let Some(protocol) = Protocol::of(packet, packet.payload(frame)) else {
            return;
        };
        let first = || (packet.frame, HashSet::default());
        let (_, flows) = self.0.entry(protocol).or_insert_with(first);
        if flows.len() < UNANALYZED_FLOWS {
            flows.insert(packet.flow_hash());
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(protocol, (first, flows))| {
            let (count, name) = (flows.len(), protocol.name());
            let more = if count < UNANALYZED_FLOWS {
                ""
            } else {
                " or more"
            };
            format!(
                "skipped {count}{more} connection(s), first frame {first}: {name} is not analyzed"
            )
        })
    }
}

impl Protocol {
    #[inline]
    fn of(packet: &Packet, payload: &[u8]) -> Option<Self> {
        if packet.icmp.is_some() {
            None
        } else if packet.tcp.is_some() {
            is_openvpn_segment(packet, payload).then_some(Self::OpenVpn)
        } else if is_openvpn(packet, payload, packet.payload_bytes as usize) {
            Some(Self::OpenVpn)
        } else {
            Self::of_quic(payload, packet.payload_bytes)
        }
    }

    fn of_quic(payload: &[u8], length: u32) -> Option<Self> {
        let is_full = length >= crate::decode::recognize::LEAST_DATAGRAM_BYTES;
        match *payload {
            [0x80..=0xff, b'Q' | b'T', b'0', b'0'..=b'9', b'0'..=b'9', ..] => {
                Some(Self::GoogleQuic)
            }
            // Until Q043: flags, a connection id of eight bytes, and the version.
            [
                0x09 | 0x0d,
                _,
                _,
                _,
                _,
                _,
                _,
                _,
                _,
                b'Q',
                b'0',
                b'0'..=b'4',
                b'0'..=b'9',
                ..,
            ] => Some(Self::GoogleQuic),
            [0x80..=0xff, 0xff, 0, 0, draft, ..] if is_full => {
                let version = u32::from_be_bytes([0xff, 0, 0, draft]);
                (!QUIC_DRAFTS.contains(&version)).then_some(Self::DraftQuic)
            }
            // Meta's numbers for the drafts.
            [0x80..=0xff, 0xfa, 0xce, 0xb0, ..] if is_full => Some(Self::DraftQuic),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::OpenVpn => "OpenVPN",
            Self::DraftQuic => "draft QUIC",
            Self::GoogleQuic => "Google QUIC",
        }
    }
}

/// Over TCP, each of OpenVPN's packets follows its length.
#[inline]
pub(crate) fn is_openvpn_segment(packet: &Packet, payload: &[u8]) -> bool {
    let mut reader = Reader(payload);
    reader.u16().is_some_and(|length| {
        u32::from(length) + 2 == packet.payload_bytes && is_openvpn(packet, reader.0, length.into())
    })
}

/// A client's reset or its hello on any port, or any of OpenVPN's packets on its own port. Each
/// starts with five bits of opcode, three of key id, and a session id of eight bytes.
fn is_openvpn(packet: &Packet, bytes: &[u8], length: usize) -> bool {
    const CONTROL: u8 = 4 << 3;
    const RESET: u8 = 7 << 3;
    const RESET_WITH_KEY: u8 = 10 << 3;
    /// Bare, and with `tls-auth`'s replay counter and an HMAC of MD5, SHA-1 or SHA-2.
    const RESET_BYTES: [usize; 7] = [14, 38, 42, 50, 54, 70, 86];
    /// The longest HMAC and eight acknowledgments come before a hello.
    const HELLO_WITHIN: usize = 140;
    let Some((&[first, ..], rest)) = bytes.split_first_chunk::<9>() else {
        return false;
    };
    let is_own_port = [packet.source.port(), packet.destination.port()].contains(&OPENVPN_PORT);
    match (first, rest) {
        // `tls-crypt` leaves only the replay counter readable.
        (RESET, [0, 0, 0, 1..=16, ..]) if length == 54 => true,
        (RESET_WITH_KEY, [0 | 0x0f, 0, 0, 1..=16, ..]) if length > 54 => true,
        // No acknowledgments, and message 0.
        (RESET, [.., 0, 0, 0, 0, 0]) if RESET_BYTES.contains(&length) => true,
        (CONTROL, _) if find_client_hello(&rest[..rest.len().min(HELLO_WITHIN)], 5).is_some() => {
            true
        }
        // Opcodes from 8 on would pass for QUIC's short header, and so count only over TCP.
        _ => is_own_port && matches!((first >> 3, packet.tcp), (3..=7, _) | (8..=11, Some(_))),
    }
}
