//! Where one chain was seen, and who sent it.

use std::net::SocketAddr;

use super::Options;
use super::subject::{Subject, window_shown};
use crate::model::{Certificate, Certificates, Code, Finding, Handshake, Side};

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
    pub(super) worst: Option<Box<Handshake>>,
    senders: Vec<Sender>,
    /// From the first handshake that showed the leaf to need its issuer.
    pub(super) leaf_only: Option<Finding>,
}

/// One server's handshakes over one transport, either with a HelloRetryRequest or without.
#[derive(Debug)]
struct Sender {
    /// None stands for all that are beyond [`MOST_EXAMPLES`], whose windows are then not known.
    server: Option<SocketAddr>,
    /// The one with the largest flight.
    largest: Box<Handshake>,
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

    /// The chain as `seen` sent it, with what the other handshakes show of that server.
    pub(super) fn subject<'a>(
        &self,
        chain: &'a [Certificate],
        seen: Option<&'a Handshake>,
        options: &'a Options,
    ) -> Subject<'a> {
        let shown_window = seen.and_then(|handshake| {
            let own = self.senders.iter().filter(|sender| {
                sender.server == Some(handshake.server)
                    && sender.largest.transport == handshake.transport
            });
            let windows = own.map(|sender| sender.shown_window);
            windows.chain(window_shown(handshake)).max()
        });
        Subject {
            chain,
            seen,
            shown_window: shown_window.unwrap_or(0),
            options,
        }
    }

    /// A handshake for each way in which servers sent the chain.
    pub(super) fn largest_flights(&self) -> impl Iterator<Item = &Handshake> {
        self.senders.iter().map(|sender| &*sender.largest)
    }

    pub(super) fn add(&mut self, handshake: &Handshake) {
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
            .is_none_or(|worst| cost(handshake) > cost(worst))
        {
            self.worst = Some(Box::new(handshake.clone()));
        }
        if self.side == Side::Server && self.chain.is_some() {
            self.add_to_sender(handshake);
        }
    }

    fn add_to_sender(&mut self, handshake: &Handshake) {
        let server = Some(handshake.server).filter(|server| self.servers.contains(server));
        let shown_window = window_shown(handshake).unwrap_or(0);
        let known = self.senders.iter_mut().find(|sender| {
            sender.server == server
                && sender.largest.transport == handshake.transport
                && sender.largest.hello_retry == handshake.hello_retry
        });
        let Some(sender) = known else {
            self.senders.push(Sender {
                server,
                largest: Box::new(handshake.clone()),
                shown_window,
            });
            return;
        };
        sender.shown_window = sender.shown_window.max(shown_window);
        if handshake.server_flight_bytes > sender.largest.server_flight_bytes {
            *sender.largest = handshake.clone();
        }
    }
}

pub(super) fn remember<T: Clone + PartialEq>(examples: &mut Vec<T>, new: Option<&T>) {
    let new = new.filter(|new| examples.len() < MOST_EXAMPLES && !examples.contains(new));
    examples.extend(new.cloned());
}
