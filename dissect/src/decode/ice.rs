//! ICE (RFC 8445) may move a DTLS handshake to another pair of addresses. Its connectivity checks name
//! both agents, so the decoder gives all of one handshake's datagrams the addresses of its first.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::packet::{Checks, Packet};
use super::recognize::{dtls_client_random, may_be_dtls};
use super::stun::{self, Message};
use crate::base::endpoint::Endpoint;
use crate::base::limits::CALLS;
use crate::base::recent::Recent;
use crate::base::time::{Nanos, Timestamp};

/// Two agents, in the order of their username fragments.
type Agents<T> = [T; 2];

#[derive(Default)]
pub(super) struct Ice {
    /// By the hash of their flow.
    pairs: Recent<u64, Pair, CALLS>,
    /// By the hash of both username fragments.
    calls: Recent<u64, Call, CALLS>,
}

/// A candidate pair.
#[derive(Clone, Copy)]
struct Pair {
    call: u64,
    ends: Agents<Endpoint>,
    /// The addresses under which its DTLS is followed.
    home: Option<Agents<Endpoint>>,
    /// Each agent's latest check: the hash of its transaction, and its time.
    asked: Agents<Option<(u64, Timestamp)>>,
    /// How soon each agent has answered a check.
    turnaround: Agents<Option<Nanos>>,
}

#[derive(Clone, Copy, Default)]
struct Call {
    /// The latest handshake: the hash of its random, and where it began. Without BUNDLE, each
    /// component of a call has one.
    handshake: Option<(u64, Agents<Endpoint>)>,
    has_path: Agents<bool>,
}

fn hash(bytes: impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(bytes)
}

impl Ice {
    pub(super) fn follow(&mut self, packet: &mut Packet, frame: &[u8]) -> Option<()> {
        let payload = packet.payload(frame);
        if let Some(message) = Message::parse(payload) {
            return match message.kind {
                stun::BINDING_REQUEST => self.note_check(packet, message),
                stun::BINDING_SUCCESS => self.note_success(packet, message),
                _ => None,
            };
        } else if !may_be_dtls(payload) {
            return None;
        }
        let mut pair = *self.pairs.get(&packet.flow_hash())?;
        let mut call = self.calls.get(&pair.call).copied().unwrap_or_default();
        let random = dtls_client_random(payload).map(hash);
        let home = match (pair.home, call.handshake, random) {
            (Some(home), ..) => home,
            (None, Some((known, home)), _) if random.is_none_or(|own| own == known) => home,
            _ => pair.ends,
        };
        pair.home = Some(home);
        self.pairs.insert(packet.flow_hash(), pair);
        if let Some(random) = random {
            call.handshake = Some((random, home));
            self.calls.insert(pair.call, call);
        }
        let sender = usize::from(packet.source == pair.ends[1]);
        (packet.source, packet.destination) = (home[sender], home[1 - sender]);
        packet.checks = Some(Box::new(Checks {
            paths: call.has_path.into_iter().map(u8::from).sum(),
            turnaround: [pair.turnaround[sender], pair.turnaround[1 - sender]],
        }));
        Some(())
    }

    /// A check's USERNAME is its receiver's fragment, a colon, and its sender's (§7.2.2).
    fn note_check(&mut self, packet: &Packet, message: Message) -> Option<()> {
        let username = message.attribute(stun::USERNAME)?;
        let (theirs, own) = username.split_at(username.iter().position(|&byte| byte == b':')?);
        let (own, key) = (&own[1..], packet.flow_hash());
        let sender = usize::from(own > theirs);
        let call = hash((own.min(theirs), own.max(theirs)));
        let mut ends = [packet.source, packet.destination];
        ends.rotate_left(sender);
        let known = self.pairs.get(&key).filter(|known| known.call == call);
        let mut pair = known.copied().unwrap_or(Pair {
            call,
            ends,
            home: None,
            asked: [None; 2],
            turnaround: [None; 2],
        });
        // A retransmitted check has the same transaction, and its answer times neither copy.
        let transaction = hash(message.transaction());
        let is_repeated = pair.asked[sender].is_some_and(|(known, _)| known == transaction);
        pair.asked[sender] = (!is_repeated).then_some((transaction, packet.at));
        self.pairs.insert(key, pair);
        Some(())
    }

    fn note_success(&mut self, packet: &Packet, message: Message) -> Option<()> {
        let mut pair = *self.pairs.get(&packet.flow_hash())?;
        let sender = usize::from(packet.source == pair.ends[1]);
        let asked = pair.asked[1 - sender].filter(|&(own, _)| own == hash(message.transaction()));
        if let Some((_, at)) = asked {
            let time = packet.at.since(at).or_zero();
            pair.turnaround[sender] =
                Some(pair.turnaround[sender].map_or(time, |own| own.min(time)));
            self.pairs.insert(packet.flow_hash(), pair);
        }
        let mut call = self.calls.get(&pair.call).copied().unwrap_or_default();
        call.has_path[1 - sender] = true;
        self.calls.insert(pair.call, call);
        Some(())
    }
}
