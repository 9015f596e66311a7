//! Names a connection by its first packets, alike in every capture that holds them.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use crate::base::time::Timestamp;
use crate::decode::packet::Packet;
use crate::decode::recognize::LEAST_DATAGRAM_BYTES;

/// The record and message headers and the version, which come before a ClientHello's random.
pub(super) const RANDOM: std::ops::Range<usize> = 11..43;
/// Of a QUIC Initial packet, so many bytes include its connection ids and some cipher text.
const INITIAL_SAMPLE_BYTES: usize = 96;

impl Packet {
    /// A name for the connection that this packet opens, if it is a SYN, the start of a ClientHello
    /// or a QUIC packet with a long header. The last two survive address translation.
    pub fn opening_name(&self, frame: &[u8]) -> Option<u64> {
        let (hasher, payload) = (FixedState::default(), self.payload(frame));
        match (&self.tcp, payload) {
            _ if self.icmp.is_some() || self.is_copy => None,
            (Some(tcp), _) if self.opens_connection() => {
                let ports = (self.source.port(), self.destination.port());
                Some(hasher.hash_one((tcp.seq, ports, tcp.timestamps)))
            }
            (Some(_), [22, 3, _, _, _, 1, ..]) => Some(hasher.hash_one(payload.get(RANDOM)?)),
            (None, [0xc0..=0xff, ..]) if self.payload_bytes >= LEAST_DATAGRAM_BYTES => {
                Some(hasher.hash_one(payload.get(..INITIAL_SAMPLE_BYTES)?))
            }
            _ => None,
        }
    }

    /// When it passed the capture point.
    pub fn time(&self) -> Timestamp {
        self.at
    }
}
