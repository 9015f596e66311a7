//! Collects the distinct chains of files and handshakes.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::net::SocketAddr;

use super::assessment::{Assessment, UnderLoss};
use super::sighting::Sighting;
use super::{Options, Path, Plan, Reissue, Tail, expect};
use crate::model::{Certificate, Certificates, Code, Handshake, Outcome, Side, Stage, Transport};
use crate::pki::message::Effort;
use crate::predict::whatif::Replay;
use crate::tls::message::*;

/// With these findings, even the right keys may leave a message unread.
const HIDE_MESSAGES: [Code; 5] = [
    Code::CaptureTruncated,
    Code::CaptureOneWay,
    Code::CaptureGap,
    Code::LimitReached,
    Code::Malformed,
];

/// The distinct chains seen so far, in the order of their first appearance.
#[derive(Debug, Default)]
pub struct Survey {
    places: HashMap<Identity, usize, foldhash::fast::RandomState>,
    sightings: Vec<Sighting>,
    expected: Vec<(String, Vec<Certificate>)>,
    without_chain: u64,
    left_out: u64,
    /// Where chains also get their latency under loss.
    pub path: Option<Path>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Identity {
    Readable(Side, Encodings),
    /// Chains that cannot be read can only be told apart by who sent them.
    Unreadable(Side, SocketAddr, Transport, Option<String>),
}

#[derive(Debug)]
struct Encodings(Certificates);

impl Survey {
    /// Handshakes with a further chain are counted by [`Self::left_out`].
    pub const MOST_CHAINS: usize = 10_000;
    /// The best compression and a tail under loss take tens of milliseconds a chain. Only this many
    /// chains get a tail, and with more of them none gets that compression.
    pub const FEW_CHAINS: usize = 32;

    /// Adds a chain that a server may send.
    pub fn add_file(&mut self, name: &str, chain: Vec<Certificate>) {
        if let Some(sighting) =
            self.sighting(Identity::Readable(Side::Server, Encodings(chain.into())))
        {
            sighting.files.push(name.to_owned());
        }
    }

    /// Adds a chain that servers should send. With several, any one will do.
    pub fn expect(&mut self, name: &str, chain: Vec<Certificate>) {
        self.expected.push((name.to_owned(), chain));
    }

    /// Adds the chains of both sides. Where the handshake has a replay, predictions start from it.
    pub fn add_handshake(&mut self, handshake: &Handshake, replay: Option<&Replay>) {
        let identity = |side, chain: &Option<Certificates>| match chain {
            Some(chain) if chain.is_empty() => None,
            Some(chain) => Some(Identity::Readable(side, Encodings(chain.clone()))),
            None => may_hide_a_chain(handshake, side).then(|| {
                let Handshake {
                    server,
                    transport,
                    sni,
                    ..
                } = handshake;
                Identity::Unreadable(side, *server, *transport, sni.clone())
            }),
        };
        let server = identity(Side::Server, &handshake.server_certificates);
        let client = identity(Side::Client, &handshake.client_certificates);
        self.without_chain += u64::from(server.is_none());
        for identity in server.into_iter().chain(client) {
            if let Some(sighting) = self.sighting(identity) {
                sighting.add(handshake, replay);
            }
        }
    }

    /// Handshakes in which the server sent no chain: resumed ones, and those that ended early.
    pub fn without_chain(&self) -> u64 {
        self.without_chain
    }

    /// Sightings of chains beyond [`Self::MOST_CHAINS`].
    pub fn left_out(&self) -> u64 {
        self.left_out
    }

    /// Judges each chain as it would be after `reissue`, whose default changes nothing.
    pub fn assess(&self, options: &Options, reissue: &Reissue) -> Vec<Assessment> {
        let effort = if self.sightings.len() <= Self::FEW_CHAINS {
            Effort::Best
        } else {
            Effort::Quick
        };
        let assess = |sighting: &Sighting| {
            let mut assessment = Assessment::of(sighting, options, reissue, effort);
            if let (Side::Server, Some(chain)) = (sighting.side, &sighting.chain) {
                assessment
                    .findings
                    .splice(..0, expect::check(chain, &self.expected));
            }
            assessment
        };
        let mut all = Vec::from_iter(self.sightings.iter().map(assess));
        let servers =
            (all.iter_mut().zip(&self.sightings)).filter(|(_, own)| own.side == Side::Server);
        for (assessment, sighting) in servers.take(Self::FEW_CHAINS) {
            let tail = |transport| self.tail_of(sighting, options, reissue, transport);
            let over_dtls = (assessment.transport == Transport::Dtls).then_some(Transport::Dtls);
            assessment.under_loss = self.path.map(|_| UnderLoss {
                tcp: tail(Transport::Tcp),
                quic: tail(Transport::Quic),
                dtls: over_dtls.and_then(tail),
            });
        }
        all
    }

    /// The first chain's tail on [`Self::path`], without the rest of its assessment.
    pub fn tail(&self, options: &Options) -> Option<Tail> {
        let (sighting, transport) = (self.sightings.first()?, options.transport_for(None));
        self.tail_of(sighting, options, &Reissue::default(), transport)
    }

    fn tail_of(
        &self,
        sighting: &Sighting,
        options: &Options,
        reissue: &Reissue,
        transport: Transport,
    ) -> Option<Tail> {
        let subject = sighting.subject(
            sighting.chain.as_deref()?,
            sighting.worst.as_deref(),
            options,
        );
        self.path?.tail(&subject.flight_after(reissue, transport)?)
    }

    /// The options for each readable server chain in turn, with the algorithms that `wanted` names.
    pub fn plans<'a>(
        &'a self,
        options: &'a Options,
        wanted: &'a Reissue,
    ) -> impl Iterator<Item = Plan> + 'a {
        let servers = self.sightings.iter().filter(|s| s.side == Side::Server);
        servers.filter_map(move |sighting| {
            let (chain, seen) = (sighting.chain.as_deref()?, sighting.worst.as_deref());
            let subject = sighting.subject(chain, seen, options);
            let name = Assessment::as_seen(sighting, options, wanted).name();
            Plan::of(name, &subject, wanted, self.path.as_ref())
        })
    }

    fn sighting(&mut self, identity: Identity) -> Option<&mut Sighting> {
        if let Some(&place) = self.places.get(&identity) {
            return self.sightings.get_mut(place);
        }
        if self.sightings.len() == Self::MOST_CHAINS {
            self.left_out += 1;
            return None;
        }
        self.sightings.push(match &identity {
            Identity::Readable(side, chain) => Sighting::new(*side, Some(chain.0.clone())),
            Identity::Unreadable(side, ..) => Sighting::new(*side, None),
        });
        self.places.insert(identity, self.sightings.len() - 1);
        self.sightings.last_mut()
    }
}

/// Whether a side may have sent a chain that the analysis could not read.
fn may_hide_a_chain(handshake: &Handshake, side: Side) -> bool {
    let sent = |from, kinds: &[u8]| {
        let mut messages = handshake.messages.iter();
        messages.any(|message| message.from == from && kinds.contains(&message.kind))
    };
    if sent(side, &[CERTIFICATE, COMPRESSED_CERTIFICATE]) {
        return true;
    } else if side == Side::Client {
        let was_asked = sent(Side::Server, &[CERTIFICATE_REQUEST]);
        let was_read = sent(side, &[CLIENT_KEY_EXCHANGE, FINISHED]);
        return was_asked && !was_read && handshake.outcome == Outcome::Complete;
    }
    let is_partial = handshake
        .findings
        .iter()
        .any(|finding| HIDE_MESSAGES.contains(&finding.code));
    // A flight that was read to its end, with a hole in it, may have had its chain in the hole.
    let was_read = sent(side, &[SERVER_HELLO_DONE, FINISHED]) && !is_partial;
    let was_answered = handshake.reached >= Stage::ServerHello || is_partial;
    was_answered && !was_read && handshake.resumed != Some(true)
}

impl Hash for Encodings {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0
            .iter()
            .for_each(|certificate| certificate.der.hash(state));
    }
}

impl PartialEq for Encodings {
    fn eq(&self, other: &Self) -> bool {
        self.0
            .iter()
            .map(|c| &c.der)
            .eq(other.0.iter().map(|c| &c.der))
    }
}

impl Eq for Encodings {}
