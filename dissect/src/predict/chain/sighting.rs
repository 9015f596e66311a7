//! Where one chain was seen, and who sent it.

use std::net::SocketAddr;

use super::Options;
use super::subject::{Subject, window_shown};
use crate::model::{Certificate, Certificates, Code, Finding, Handshake, Side};
use crate::predict::whatif::Replay;

/// The addresses and names that are kept for each chain.
const MOST_EXAMPLES: usize = 8;

/// Where one chain was seen.
#[derive(Debug)]
pub(super) struct Sighting {
    pub(super) side: Side,
    pub(super) chain: Option<Certificates>,
    pub(super) files: Vec<String>,
    pub(super) servers: Vec<SocketAddr>,
    pub(super) server_names: Vec<String>,
    pub(super) handshakes: u64,
    pub(super) delayed_handshakes: u64,
    /// The one with the most extra round trips and, among those, the largest flight.
    pub(super) worst: Option<Box<Sample>>,
    senders: Vec<Sender>,
    /// From the first handshake that showed the leaf to need its issuer.
    pub(super) leaf_only: Option<Finding>,
}

/// A handshake that is kept, with the replay that `whatif` would use.
#[derive(Debug)]
pub(super) struct Sample {
    pub(super) handshake: Handshake,
    replay: Option<Replay>,
}

impl Sample {
    fn of(handshake: &Handshake, replay: Option<&Replay>) -> Box<Self> {
        Box::new(Self {
            handshake: handshake.clone(),
            replay: replay.cloned(),
        })
    }
}

/// One server's handshakes over one transport, either with a HelloRetryRequest or without.
#[derive(Debug)]
struct Sender {
    /// None stands for all that are beyond [`MOST_EXAMPLES`], whose windows are then not known.
    server: Option<SocketAddr>,
    /// The one with the largest flight.
    largest: Box<Sample>,
    shown_window: u32,
}

impl Sighting {
    pub(super) fn new(side: Side, chain: Option<Certificates>) -> Self {
        Self {
            side,
            chain,
            files: Vec::new(),
            servers: Vec::new(),
            server_names: Vec::new(),
            handshakes: 0,
            delayed_handshakes: 0,
            worst: None,
            senders: Vec::new(),
            leaf_only: None,
        }
    }

    /// The chain as `sample` sent it, with what the other handshakes show of that server.
    pub(super) fn subject<'a>(
        &self,
        chain: &'a [Certificate],
        sample: Option<&'a Sample>,
        options: &'a Options,
    ) -> Subject<'a> {
        let seen = sample.map(|sample| &sample.handshake);
        let replay = sample.and_then(|sample| sample.replay.as_ref());
        let shown_window = seen.and_then(|handshake| {
            let own = self.senders.iter().filter(|sender| {
                sender.server == Some(handshake.server)
                    && sender.largest.handshake.transport == handshake.transport
            });
            let windows = own.map(|sender| sender.shown_window);
            windows.chain(window_shown(handshake, replay)).max()
        });
        Subject {
            chain,
            seen,
            replay,
            shown_window: shown_window.unwrap_or(0),
            options,
        }
    }

    /// A handshake for each way in which servers sent the chain.
    pub(super) fn largest_flights(&self) -> impl Iterator<Item = &Sample> {
        self.senders.iter().map(|sender| &*sender.largest)
    }

    pub(super) fn add(&mut self, handshake: &Handshake, replay: Option<&Replay>) {
        self.handshakes += 1;
        self.delayed_handshakes += u64::from(handshake.extra_round_trips > Some(0));
        remember(&mut self.servers, Some(&handshake.server));
        remember(&mut self.server_names, handshake.sni.as_ref());
        if self.leaf_only.is_none() {
            self.leaf_only = handshake
                .findings
                .iter()
                .find(|finding| finding.code == Code::LeafOnly)
                .cloned();
        }
        let cost = |h: &Handshake| (h.extra_round_trips, h.server_flight_bytes);
        if self
            .worst
            .as_deref()
            .is_none_or(|worst| cost(handshake) > cost(&worst.handshake))
        {
            self.worst = Some(Sample::of(handshake, replay));
        }
        if self.side == Side::Server && self.chain.is_some() {
            self.add_to_sender(handshake, replay);
        }
    }

    fn add_to_sender(&mut self, handshake: &Handshake, replay: Option<&Replay>) {
        let server = Some(handshake.server).filter(|server| self.servers.contains(server));
        let shown_window = window_shown(handshake, replay).unwrap_or(0);
        let known = self.senders.iter_mut().find(|sender| {
            sender.server == server
                && sender.largest.handshake.transport == handshake.transport
                && sender.largest.handshake.hello_retry == handshake.hello_retry
        });
        let Some(sender) = known else {
            self.senders.push(Sender {
                server,
                largest: Sample::of(handshake, replay),
                shown_window,
            });
            return;
        };
        sender.shown_window = sender.shown_window.max(shown_window);
        if handshake.server_flight_bytes > sender.largest.handshake.server_flight_bytes {
            sender.largest = Sample::of(handshake, replay);
        }
    }
}

pub(super) fn remember<T: Clone + PartialEq>(examples: &mut Vec<T>, new: Option<&T>) {
    let new = new.filter(|new| examples.len() < MOST_EXAMPLES && !examples.contains(new));
    examples.extend(new.cloned());
}
