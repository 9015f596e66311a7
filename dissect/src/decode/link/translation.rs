//! Connections that a capture shows both before and after address translation, as `any` does on a
//! container's host.
//!
//! The two forms would go to different analyzers, so the decoder gives the later one the addresses
//! of the earlier, and marks its packets as copies.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use crate::base::endpoint::Endpoint;
use crate::base::limits::{OPENINGS, TRANSLATIONS};
use crate::base::recent::Recent;
use crate::base::time::{Nanos, Timestamp};
use crate::decode::packet::Packet;
use crate::decode::recognize::LEAST_DATAGRAM_BYTES;

/// A host forwards a packet within this time, even if it must first ask for a neighbour's address,
/// and through at most so many of its own routers. Judgements.
const FORWARDING: (Nanos, u8) = (Nanos::seconds(1), 3);

/// A source and a destination.
type Ends = (Endpoint, Endpoint);

#[derive(Default)]
pub(super) struct Translations {
    /// By what translation leaves alone in them.
    openings: Recent<u64, Sighting, OPENINGS>,
    /// From the client's packets after translation to the same before it.
    originals: Recent<Ends, Ends, TRANSLATIONS>,
}

/// A packet that may be the first of its connection.
#[derive(Clone, Copy)]
struct Sighting {
    ends: Ends,
    at: Timestamp,
    ttl: u8,
    ip_id: Option<u16>,
    is_outgoing: bool,
}

impl Translations {
    /// Takes any packet. `is_outgoing` says that a cooked header has it leaving the host.
    #[inline]
    pub(super) fn undo(&mut self, packet: &mut Packet, frame: &[u8], is_outgoing: bool) {
        if let Some(mark) = opening_mark(packet, packet.payload(frame)) {
            self.note_opening(mark, packet, is_outgoing);
        }
        if self.originals.is_empty() {
            return;
        }
        let (source, destination) = (packet.source, packet.destination);
        if let Some(&original) = self.originals.get(&(source, destination)) {
            (packet.source, packet.destination) = original;
        } else if let Some(&original) = self.originals.get(&(destination, source)) {
            (packet.destination, packet.source) = original;
        } else {
            return;
        }
        packet.is_copy = true;
    }

    pub(super) fn is_empty(&self) -> bool {
        self.originals.is_empty()
    }

    fn note_opening(&mut self, mark: u64, packet: &Packet, is_outgoing: bool) {
        let (source, destination) = (packet.source, packet.destination);
        let ends = (source, destination);
        // A QUIC server's Initial looks like an opening, and is translated the other way.
        if packet.tcp.is_none() && self.originals.get(&(destination, source)).is_some() {
            return;
        }
        let sighting = Sighting {
            ends,
            at: packet.at,
            ttl: packet.ttl,
            ip_id: packet.ip_id,
            is_outgoing,
        };
        match self.openings.get(&mark) {
            Some(first) if first.was_forwarded_as(&sighting) => {
                if first.ends != ends {
                    self.originals.insert(ends, first.ends);
                }
            }
            _ => {
                self.openings.insert(mark, sighting);
                if packet.tcp.is_none_or(|tcp| tcp.syn) {
                    self.originals.remove(&ends);
                }
            }
        }
    }
}

impl Sighting {
    /// Rule: a router lowers the TTL, and a bridge sends out what came in. Without either, equal
    /// numbers are those of replayed traffic. A proxy's packets have numbers of their own.
    fn was_forwarded_as(&self, later: &Self) -> bool {
        let is_routed = (1..=FORWARDING.1).contains(&self.ttl.wrapping_sub(later.ttl));
        let is_bridged = self.ttl == later.ttl && !self.is_outgoing && later.is_outgoing;
        (is_routed || is_bridged)
            && self.ip_id.zip(later.ip_id).is_none_or(|(a, b)| a == b)
            && later.at.since(self.at).abs() <= FORWARDING.0
    }
}

/// What names a SYN, a ClientHello's first segment or a full QUIC datagram with a long header.
#[inline]
pub(super) fn opening_mark(packet: &Packet, payload: &[u8]) -> Option<u64> {
    /// Past the longest connection ids.
    const SAMPLE_BYTES: usize = 64;
    let hasher = FixedState::default();
    match (&packet.tcp, payload) {
        _ if packet.icmp.is_some() => None,
        (Some(tcp), _) if packet.opens_connection() => {
            Some(hasher.hash_one((tcp.seq, tcp.timestamps)))
        }
        (Some(tcp), [22, 3, _, _, _, 1, ..]) => Some(hasher.hash_one((tcp.seq, tcp.ack))),
        (None, [0xc0..=0xff, ..]) if packet.payload_bytes >= LEAST_DATAGRAM_BYTES => {
            Some(hasher.hash_one(&payload[..payload.len().min(SAMPLE_BYTES)]))
        }
        _ => None,
    }
}
