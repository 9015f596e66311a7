//! Connections that share a ClientHello, as the two legs of a TCP relay do.
//!
//! The legs go to different analyzers. The decoder sees both, and marks their packets, so that
//! only those handshakes have to wait to be compared.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::opening::RANDOM;
use super::packet::Packet;
use super::recognize::{find_client_hello, is_proxy_header};
use crate::base::endpoint::Endpoint;
use crate::base::limits::RELAYED_HANDSHAKES;
use crate::base::recent::Recent;

/// A PROXY protocol header with its usual extensions is shorter. A judgement.
const HEADER_BYTES: usize = 256;

/// A client and a server.
type Ends = (Endpoint, Endpoint);

#[derive(Default)]
pub(super) struct Relays {
    /// By a hash of the random.
    hellos: Recent<u64, Ends, RELAYED_HANDSHAKES>,
    legs: Recent<Ends, (), { 2 * RELAYED_HANDSHAKES }>,
}

impl Relays {
    /// Takes any packet, and says whether its connection is known to share its hello.
    #[inline]
    pub(super) fn note(&mut self, packet: &Packet, frame: &[u8]) -> bool {
        if packet.tcp.is_none() || packet.icmp.is_some() {
            return false;
        }
        let (source, destination) = (packet.source, packet.destination);
        if let Some(random) = hello_random(packet.payload(frame)) {
            self.note_hello(random, (source, destination));
        }
        let is_leg = |ends| self.legs.get(&ends).is_some();
        !self.legs.is_empty() && (is_leg((source, destination)) || is_leg((destination, source)))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.legs.is_empty()
    }

    fn note_hello(&mut self, random: &[u8], ends: Ends) {
        let name = FixedState::default().hash_one(random);
        match self.hellos.get(&name) {
            Some(&first) if first.0 != ends.0 && first.1 != ends.1 => {
                self.legs.insert(first, ());
                self.legs.insert(ends, ());
            }
            _ => self.hellos.insert(name, ends),
        }
    }
}

#[inline]
pub(super) fn hello_random(payload: &[u8]) -> Option<&[u8]> {
    let start = match payload {
        [22, 3, _, _, _, 1, ..] => 0,
        _ if is_proxy_header(payload) => {
            find_client_hello(&payload[..payload.len().min(HEADER_BYTES)], 0)?
        }
        _ => return None,
    };
    payload[start..].get(RANDOM)
}
