//! The connections that carried one ClientHello through relays.

use std::net::SocketAddr;
use std::ops::Range;

use crate::base::limits::{RELAY_LEGS, RELAYED_HANDSHAKES};
use crate::base::recent::Recent;
use crate::base::secrets::ClientRandom;
use crate::base::time::Timestamp;
use crate::model::{Cause, Side};

/// One connection of a relayed handshake.
#[derive(Clone, Debug)]
pub(crate) struct Leg {
    pub(crate) random: ClientRandom,
    pub(crate) client: SocketAddr,
    pub(crate) server: SocketAddr,
    /// The sequence number of its SYN.
    pub(crate) opening: Option<u32>,
    pub(crate) hello_frame: u64,
    pub(crate) hello_time: Timestamp,
    /// When the server's first TLS record passed.
    pub(crate) answered: Option<Timestamp>,
    /// The longest steps of its critical path.
    pub(crate) steps: Vec<(Cause, Range<Timestamp>)>,
    pub(crate) failure: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Legs(Recent<ClientRandom, Vec<Leg>, RELAYED_HANDSHAKES>);

impl Legs {
    pub(super) fn add(&mut self, leg: Leg) {
        let random = leg.random;
        let mut legs = self.0.get(&random).cloned().unwrap_or_default();
        if legs.len() < RELAY_LEGS {
            legs.push(leg);
            self.0.insert(random, legs);
        }
    }

    /// The next leg on that side of this one. Of a balancer's several tries, it is the one that was
    /// answered.
    pub(crate) fn beyond(&self, own: &Leg, side: Side) -> Option<&Leg> {
        let is_beyond = |other: &&Leg| match side {
            Side::Server => own.is_passed_on_as(other),
            Side::Client => other.is_passed_on_as(own),
        };
        let others = self.0.get(&own.random)?.iter().filter(is_beyond);
        others.min_by_key(|other| {
            (
                other.answered.is_none(),
                other.hello_time.since(own.hello_time).abs(),
            )
        })
    }
}

impl Leg {
    /// Rule: a relay opens a connection of its own, sends the hello on after it came, and answers
    /// only once it has the answer. Address translation keeps the sequence numbers, and a replay
    /// does not wait.
    fn is_passed_on_as(&self, far: &Self) -> bool {
        let waited = match (self.answered, far.answered) {
            (Some(near), Some(far)) => far <= near,
            (Some(near), None) => far.hello_time <= near,
            (None, _) => true,
        };
        self.client != far.client
            && self.server != far.server
            && (self.opening.is_none() || self.opening != far.opening)
            && self.hello_frame < far.hello_frame
            && self.hello_time <= far.hello_time
            && waited
    }
}
