//! Each server's time against its load, from packets alone: is it work, or a queue?

mod estimate;
mod opening;
mod server;
mod trend;

use std::net::SocketAddr;

pub(crate) use estimate::{Obstacle, Point, ServerLoad, Verdict};
use itertools::Itertools;
use server::Server;
use tlsprof_dissect::{Cause, Handshake, Step, Timestamp, Vantage};

use super::capped::Capped;

/// Handshakes come about in the order of their ends. Up to this many waits are held, and then the
/// earlier half is taken in the order of their starts.
const MOST_PENDING: usize = 1 << 16;
/// The servers that a summary lists.
const MOST_LISTED: usize = 10;
/// Steps of the server that are no further apart are one wait. A judgement.
const SAME_WAIT_US: f64 = 200.0;

#[derive(Default)]
pub(super) struct Loads {
    places: Capped<SocketAddr, usize>,
    servers: Vec<Server>,
    pending: Vec<Wait>,
    origin: Option<Timestamp>,
}

/// A handshake's longest wait for its server, in microseconds from the first handshake's start.
#[derive(Clone, Copy, Debug)]
struct Wait {
    /// When its connection began.
    opened_us: f64,
    from_us: f64,
    until_us: f64,
    server: usize,
    is_resumed: bool,
}

impl Wait {
    /// Never zero, so that it has a logarithm.
    fn us(&self) -> f64 {
        (self.until_us - self.from_us).max(1.0)
    }
}

impl Loads {
    pub(super) fn add(&mut self, handshake: &Handshake) {
        let Some(causes) = &handshake.causes_us else {
            return;
        };
        let Some((from_us, until_us)) = longest_wait(&handshake.critical_path) else {
            return;
        };
        let next = self.servers.len();
        let Some(&mut place) = self.places.entry(&handshake.server, || next) else {
            return;
        };
        if place == next {
            self.servers.push(Server::default());
        }
        let server = &mut self.servers[place];
        server.server_us += causes[Cause::Server];
        server.is_seen_from_afar |=
            !matches!(handshake.vantage, Some(Vantage::Server | Vantage::Local));
        let origin = self.origin.get_or_insert(handshake.start_time);
        let start_us = handshake.start_time.nanos().saturating_sub(origin.nanos()) as f64 / 1e3;
        self.pending.push(Wait {
            opened_us: start_us,
            from_us: start_us + from_us,
            until_us: start_us + until_us,
            server: place,
            is_resumed: handshake.resumed == Some(true),
        });
        if self.pending.len() == MOST_PENDING {
            settle(&mut self.pending, MOST_PENDING / 2, &mut self.servers);
        }
    }

    /// The servers that took most time, the most first.
    pub(super) fn estimates(&self) -> Vec<ServerLoad> {
        let (mut servers, mut pending) = (self.servers.clone(), self.pending.clone());
        settle(&mut pending, self.pending.len(), &mut servers);
        let placed = self.places.iter().sorted_by_key(|(_, place)| **place);
        let servers = placed.map(|(&address, _)| address).zip(servers);
        let ranked = servers.sorted_by(|a, b| b.1.server_us.total_cmp(&a.1.server_us));
        ranked
            .take(MOST_LISTED)
            .map(|(address, server)| ServerLoad::of(address, server))
            .collect()
    }
}

/// Hands the `count` earliest waits to their servers.
fn settle(pending: &mut Vec<Wait>, count: usize, servers: &mut [Server]) {
    pending.sort_by(|a, b| a.from_us.total_cmp(&b.from_us));
    for wait in pending.drain(..count) {
        servers[wait.server].arrive(&wait);
    }
}

fn longest_wait(path: &[Step]) -> Option<(f64, f64)> {
    let (mut longest, mut current) = (None::<(f64, f64)>, None);
    for step in path.iter().filter(|step| step.cause == Cause::Server) {
        let from_us = match current {
            Some((from_us, until_us)) if step.start_us - until_us <= SAME_WAIT_US => from_us,
            _ => step.start_us,
        };
        current = Some((from_us, step.end_us));
        if longest.is_none_or(|(from, until)| step.end_us - from_us > until - from) {
            longest = current;
        }
    }
    longest
}

#[cfg(test)]
mod tests;
