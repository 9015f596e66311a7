//! DNS queries and other connections that a host began, and so may be waiting for.
//!
//! They belong to other flows, which other analyzers follow. The decoder sees all of them in
//! order, so it passes them on with the packets that may end such a wait.

use foldhash::HashMap;

use crate::base::endpoint::Endpoint;
use crate::base::limits::{LOOKUP_HOSTS, LOOKUPS_EACH};
use crate::base::time::Nanos;
use crate::decode::packet::{Lookup, Packet, is_tls_port};
use crate::model::LookupKind;

pub(super) const DNS_PORT: u16 = 53;
/// A shorter wait is not worth naming, and a longer one has been given up. Judgements.
const WAIT: std::ops::Range<Nanos> = Nanos::millis(10)..Nanos::seconds(60);
/// A host that was waiting goes on within this of the answer. A judgement.
const REACTION: Nanos = Nanos::millis(10);

/// Each host's latest ones.
#[derive(Default)]
pub(crate) struct Lookups(HashMap<Endpoint, Vec<Lookup>>);

impl Lookups {
    /// Takes any packet. For one with data, returns those that its sender has just had the answer
    /// to, or still lacks it for.
    #[inline]
    pub(crate) fn note(&mut self, packet: &Packet, frame: &[u8]) -> Option<Box<[Lookup]>> {
        let is_query = packet.tcp.is_none() && packet.destination.port() == DNS_PORT;
        if packet.icmp.is_some() {
            None
        } else if is_query || packet.opens_connection() && !is_tls_port(packet.destination.port()) {
            self.begin(
                packet,
                if is_query {
                    query_kind(packet.payload(frame))
                } else {
                    LookupKind::Connection
                },
            );
            None
        } else if self.0.is_empty() {
            None
        } else {
            self.follow(packet)
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn begin(&mut self, packet: &Packet, kind: LookupKind) {
        if self.0.len() >= LOOKUP_HOSTS {
            self.0.clear();
        }
        let (own, port, peer) = (
            self.0.entry(packet.source.host()).or_default(),
            packet.source.port(),
            packet.destination,
        );
        if own
            .iter()
            .any(|known| (known.port, known.peer, known.answered) == (port, peer, None))
        {
            return;
        } else if own.len() == LOOKUPS_EACH {
            own.remove(0);
        }
        own.push(Lookup {
            kind,
            peer,
            port,
            began: packet.at,
            frame: packet.frame,
            answered: None,
        });
    }

    fn follow(&mut self, packet: &Packet) -> Option<Box<[Lookup]>> {
        for lookup in self
            .0
            .get_mut(&packet.destination.host())
            .into_iter()
            .flatten()
        {
            if (lookup.peer, lookup.port) == (packet.source, packet.destination.port()) {
                lookup.answered = Some(packet.at);
            }
        }
        let own = self
            .0
            .get(&packet.source.host())
            .filter(|_| packet.payload_bytes > 0)?;
        let awaited = own.iter().copied().filter(|lookup| {
            // On loopback, a server shares its address with the clients that connect to it.
            lookup.peer != packet.source
                && lookup.peer.port() != packet.destination.port()
                && WAIT.contains(&packet.at.since(lookup.began))
                && lookup
                    .answered
                    .is_none_or(|at| packet.at.since(at) <= REACTION)
        });
        Some(awaited.collect::<Box<_>>()).filter(|awaited| !awaited.is_empty())
    }
}

/// RFC 1035 §4.1.2: the type follows the name, which ends with an empty label.
fn query_kind(message: &[u8]) -> LookupKind {
    const PTR: [u8; 2] = [0, 12];
    let question = message.get(12..).unwrap_or_default();
    match question.iter().position(|&byte| byte == 0) {
        Some(end) if question[end + 1..].starts_with(&PTR) => LookupKind::ReverseDns,
        _ => LookupKind::Dns,
    }
}
