//! Attempts to connect that get no answer, and the connection with which a client falls back.
//!
//! The attempts, and the DNS answers that tie their addresses to one server, are flows of their own.
//! The decoder sees them all in order, so it passes the wait on with the next connection's first packet.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use simple_dns::rdata::RData;
use smallvec::SmallVec;

use super::lookups::DNS_PORT;
use super::packet::{Fallback, Packet};
use super::recognize::LEAST_DATAGRAM_BYTES;
use crate::base::endpoint::Endpoint;
use crate::base::limits::{ATTEMPTS, NAMES_OF_ADDRESS, OPENINGS, RESOLVED_ADDRESSES};
use crate::base::recent::Recent;
use crate::base::thresholds::{EARLIEST_TIMER, FIRST_TIMEOUT};
use crate::base::time::{Nanos, Ratio, Timestamp};
use crate::model::Transport;

/// A client goes on within this of an error, and no retransmission comes sooner. A judgement.
const AT_ONCE: Nanos = Nanos::millis(100);
/// Each timeout is about as long as all before it, and the first one more (RFC 6298 §5.5). This
/// leaves a margin. A judgement.
const NEXT_TIMEOUT: Ratio = Ratio(5, 4);

/// The latest SYNs, against which the first QUIC attempt of a capture may be racing.
const RACING_SYNS: usize = 4;

/// A client and a server.
type Ends = (Endpoint, Endpoint);
type Resolutions = SmallVec<[Resolution; 1]>;

#[derive(Default)]
pub(super) struct Attempts {
    /// In the order of their first packets.
    unanswered: VecDeque<Attempt>,
    /// QUIC connections whose Initial packets no longer open anything.
    answered: Recent<Ends, (), OPENINGS>,
    has_quic: bool,
    /// By host.
    resolved: Recent<Endpoint, Resolutions, RESOLVED_ADDRESSES>,
}

/// DNS gave an address for a name.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Resolution {
    name_hash: u64,
    asker: Endpoint,
}

struct Attempt {
    ends: Ends,
    transport: Transport,
    /// Of the server's address, when the attempt began.
    resolutions: Resolutions,
    began: Timestamp,
    last_sent: Timestamp,
    /// The first packet of the wait, which may have begun with an earlier attempt.
    waiting_since: (Timestamp, u64),
    refused: Option<Timestamp>,
    /// The client has another attempt under way, and so does not wait for this one alone.
    is_raced: bool,
}

impl Attempts {
    /// Takes any packet. For the first of a connection, returns what its client waited for in vain.
    #[inline]
    pub(super) fn note(&mut self, packet: &Packet, frame: &[u8]) -> Option<Box<Fallback>> {
        let forward = (packet.source, packet.destination);
        let back = (packet.destination, packet.source);
        match &packet.tcp {
            Some(_) if packet.icmp.is_some() => self.refuse(forward, Transport::Tcp, packet.at),
            Some(tcp) if tcp.rst => self.refuse(back, Transport::Tcp, packet.at),
            Some(_) if packet.opens_connection() => return self.open(packet, Transport::Tcp),
            Some(tcp) if tcp.syn => self.answer(back, Transport::Tcp),
            Some(_) => {}
            None if packet.icmp.is_some() => self.refuse(forward, Transport::Quic, packet.at),
            None if packet.source.port() == DNS_PORT => self.resolve(packet, packet.payload(frame)),
            None if matches!(packet.payload(frame), [0xc0..=0xff, ..]) => {
                return self.long_header(packet);
            }
            None => {}
        }
        None
    }

    /// A server's ServerHello comes in a full datagram (RFC 9000 §14.1), and a shorter one only
    /// acknowledges or refuses.
    fn long_header(&mut self, packet: &Packet) -> Option<Box<Fallback>> {
        let forward = (packet.source, packet.destination);
        let back = (packet.destination, packet.source);
        if packet.payload_bytes < LEAST_DATAGRAM_BYTES {
            self.refuse(back, Transport::Quic, packet.at);
        } else if self.place(back, Transport::Quic).is_some() {
            self.answer(back, Transport::Quic);
            self.answered.insert(back, ());
        } else if [back, forward]
            .iter()
            .all(|ends| self.answered.get(ends).is_none())
        {
            return self.open(packet, Transport::Quic);
        }
        None
    }

    fn open(&mut self, packet: &Packet, transport: Transport) -> Option<Box<Fallback>> {
        let (ends, now) = ((packet.source, packet.destination), packet.at);
        while self
            .unanswered
            .front()
            .is_some_and(|oldest| !oldest.is_alive(now))
        {
            self.unanswered.pop_front();
        }
        if let Some(place) = self.place(ends, transport) {
            let known = &mut self.unanswered[place];
            if known.is_alive(now) {
                (known.last_sent, known.refused) = (now, None);
                return None;
            }
            self.unanswered.remove(place);
        }
        let mut attempt = Attempt {
            ends,
            transport,
            resolutions: self
                .resolved
                .get(&ends.1.host())
                .cloned()
                .unwrap_or_default(),
            began: now,
            last_sent: now,
            waiting_since: (now, packet.frame),
            refused: None,
            is_raced: false,
        };
        let fallback = self.fall_back_to(&mut attempt);
        // Until the capture has QUIC or DNS, no attempt is another's alternative, and a short list is quicker.
        self.has_quic |= transport == Transport::Quic;
        let most = if self.has_quic || !self.resolved.is_empty() {
            ATTEMPTS
        } else {
            RACING_SYNS
        };
        if self.unanswered.len() >= most {
            self.unanswered.pop_front();
        }
        self.unanswered.push_back(attempt);
        fallback.map(Box::new)
    }

    /// Rule: a client waited for an attempt at the same server, if that was unanswered and its only
    /// one for a timeout or more. Happy Eyeballs starts the next after 250 ms (RFC 8305 §5).
    fn fall_back_to(&mut self, next: &mut Attempt) -> Option<Fallback> {
        let now = next.began;
        let mut fallback = None;
        for earlier in &mut self.unanswered {
            if !earlier.is_alternative_to(next) || !earlier.is_awaited(now) {
                continue;
            }
            next.is_raced |= now.since(earlier.began) < AT_ONCE && earlier.refused.is_none();
            if std::mem::replace(&mut earlier.is_raced, true) || fallback.is_some() {
                continue;
            }
            next.waiting_since = earlier.waiting_since;
            let (began, frame) = earlier.waiting_since;
            // Any other protocol over UDP may look like a long header, but does not back off.
            let is_sure = earlier.transport == Transport::Tcp
                || earlier.last_sent.since(earlier.began) >= AT_ONCE;
            fallback = (is_sure && now.since(began) >= FIRST_TIMEOUT * EARLIEST_TIMER).then_some(
                Fallback {
                    peer: earlier.ends.1,
                    transport: earlier.transport,
                    began,
                    frame,
                },
            );
        }
        fallback
    }

    fn place(&self, ends: Ends, transport: Transport) -> Option<usize> {
        self.unanswered
            .iter()
            .rposition(|attempt| attempt.ends == ends && attempt.transport == transport)
    }

    fn answer(&mut self, ends: Ends, transport: Transport) {
        if let Some(place) = self.place(ends, transport) {
            self.unanswered.remove(place);
        }
    }

    fn refuse(&mut self, ends: Ends, transport: Transport, at: Timestamp) {
        if let Some(place) = self.place(ends, transport) {
            self.unanswered[place].refused = Some(at);
        }
    }

    fn resolve(&mut self, packet: &Packet, message: &[u8]) {
        let Ok(reply) = simple_dns::Packet::parse(message) else {
            return;
        };
        let Some(question) = reply.questions.first() else {
            return;
        };
        let resolution = Resolution {
            name_hash: FixedState::default()
                .hash_one(question.qname.to_string().to_ascii_lowercase()),
            asker: packet.destination.host(),
        };
        for answer in &reply.answers {
            let host = match &answer.rdata {
                RData::A(record) => Endpoint::from(record.address.to_be_bytes()),
                RData::AAAA(record) => Endpoint::from(record.address.to_be_bytes()),
                _ => continue,
            };
            let mut known = self.resolved.get(&host).cloned().unwrap_or_default();
            known.retain(|other| *other != resolution);
            known.truncate(NAMES_OF_ADDRESS - 1);
            known.insert(0, resolution);
            self.resolved.insert(host, known);
        }
    }
}

impl Attempt {
    /// Whether its next retransmission is not yet overdue.
    fn is_alive(&self, now: Timestamp) -> bool {
        now.since(self.last_sent)
            <= (self.last_sent.since(self.began) + FIRST_TIMEOUT) * NEXT_TIMEOUT
    }

    fn is_awaited(&self, now: Timestamp) -> bool {
        self.is_alive(now) && self.refused.is_none_or(|at| now.since(at) <= AT_ONCE)
    }

    /// Whether both are one client's ways to one server. A client has an address in each family,
    /// and only its DNS query ties the two together.
    fn is_alternative_to(&self, next: &Self) -> bool {
        let ((client, server), (next_client, next_server)) = (self.ends, next.ends);
        if server.port() != next_server.port() {
            return false;
        }
        let clients = [client.host(), next_client.host()];
        let is_same_client = clients[0] == clients[1];
        if server == next_server {
            return is_same_client && self.transport != next.transport;
        }
        let ties_both = |resolution: &Resolution| {
            let is_asker =
                clients.contains(&resolution.asker) || resolution.asker.ip().is_loopback();
            next.resolutions.contains(resolution)
                && (is_same_client || is_asker && client.is_ipv6() != next_client.is_ipv6())
        };
        self.resolutions.iter().any(ties_both)
    }
}
