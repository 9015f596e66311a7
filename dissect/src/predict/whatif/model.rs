//! A handshake as a row of flights that the sender model can play again.

use std::sync::OnceLock;

use super::Change;
use super::change::Growth;
use super::exposure::{DropCount, Exposure};
use super::openssl::Messages;
use crate::base::byte_time::ByteTime;
use crate::base::time::Nanos;
use crate::model::{Cause, PerSide, Side, Transport};
use crate::sender::{Constraints, FlightModel, Spent, Write};
use crate::transport::rules_of;

/// Slow start is over by then, and the rest of a response only takes the link's time. A judgement.
const LONGEST_RESPONSE: u32 = 4 << 20;

/// What a prediction needs of one handshake.
#[derive(Clone, Debug, PartialEq)]
pub struct Replay {
    pub(crate) transport: Transport,
    pub(crate) legs: Vec<Leg>,
    /// The server's messages, where they give its writes.
    pub(crate) openssl: Option<Messages>,
    /// Where the capture was taken: 0 at the client, 1 at the server.
    pub(crate) position: f64,
    /// To the first request; 0 if none was seen.
    pub(crate) response_bytes: u32,
    pub drops: DropCount,
    /// The size of each side's key share.
    pub(crate) shares: PerSide<u32>,
    /// Of the server's whole chain.
    pub(crate) compression_saving: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Leg {
    pub(crate) from: Side,
    pub(crate) role: Role,
    pub(crate) flight: FlightModel,
    /// What its own drops cost.
    pub(crate) loss: Nanos,
    /// What it adds to the latency as it is, once some change has needed that.
    pub(crate) spent: OnceLock<Spent>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// SYNs, a preamble, or QUIC's Retry.
    Opening,
    /// The first ClientHello and the HelloRetryRequest that refused it.
    Refused,
    Hello,
    ServerFlight,
    ClientFlight,
    /// The last flight of a full handshake below TLS 1.3.
    ServerFinished,
}

impl Replay {
    /// What `change` adds to each cause, from the first packet's passing the capture point to the
    /// last one's.
    pub(super) fn difference(&self, change: &Change, growth: Growth) -> Spent {
        let is_kept = |leg: &Leg| match leg.role {
            Role::Refused => !change.no_hello_retry,
            Role::ServerFinished => !growth.abbreviates,
            _ => true,
        };
        let kept = self.legs.iter().filter(|leg| is_kept(leg)).count();
        let (mut difference, mut number) = (Spent::default(), 0);
        for (old_number, leg) in self.legs.iter().enumerate() {
            let mut spent = Spent::default();
            if is_kept(leg) {
                let (place, changed) = (Place::of(number, kept), self.changed(leg, change, growth));
                number += 1;
                if changed.is_none() && place == Place::of(old_number, self.legs.len()) {
                    continue;
                }
                spent = on_path(
                    changed.as_ref().unwrap_or(&leg.flight),
                    leg.from,
                    self.position,
                    place,
                );
            }
            let place = Place::of(old_number, self.legs.len());
            let before = leg
                .spent
                .get_or_init(|| on_path(&leg.flight, leg.from, self.position, place));
            // A host that kept the first hello waiting, as in a queue, keeps the only one waiting.
            let stays = |cause: Cause| {
                leg.role == Role::Refused
                    && !is_kept(leg)
                    && (cause.side().is_some() || cause == Cause::Unattributed)
            };
            difference += &Spent::from_fn(|cause| match stays(cause) {
                true => Nanos::ZERO,
                false => spent[cause] - before[cause],
            });
        }
        difference
    }

    /// What it adds to `loss` that each flight of another length meets drops afresh, in place of
    /// those that it met. The last flight's pass the capture point unharmed.
    pub(super) fn loss_difference(
        &self,
        change: &Change,
        growth: Growth,
        mut exposure: Exposure,
    ) -> Nanos {
        let exposed = self.legs[..self.legs.len() - 1]
            .iter()
            .filter(|_| self.transport == Transport::Tcp);
        let differences = exposed.filter_map(|leg| {
            let flight = self.changed(leg, change, growth)?;
            let segments = flight.play().segments;
            (segments != leg.flight.play().segments)
                .then(|| flight.cost_of_drops(&exposure.draw(segments)) - leg.loss)
        });
        differences.sum()
    }

    /// What `change` adds to the time from the handshake's end to the response's last byte. The
    /// response inherits the window that the server's flight has grown.
    pub(super) fn response_difference(&self, change: &Change, growth: Growth) -> Option<Nanos> {
        let leg = self
            .legs
            .iter()
            .find(|leg| leg.role == Role::ServerFlight)
            .filter(|_| self.response_bytes > 0)?;
        let time = |flight: &FlightModel, server_spoke_last: bool| {
            let response = FlightModel {
                writes: vec![Write::prompt(
                    self.response_bytes.min(LONGEST_RESPONSE),
                    Cause::Server,
                )],
                constraints: Constraints {
                    window: flight.window_after(),
                    amplification: None,
                    receive_window: Vec::new(),
                    nagle: None,
                    ..flight.constraints.clone()
                },
            };
            let to_server = if server_spoke_last {
                1.0 + self.position
            } else {
                1.0 - self.position
            };
            let place = Place {
                is_first: false,
                is_last: true,
            };
            let beyond = self.response_bytes.saturating_sub(LONGEST_RESPONSE);
            Nanos((flight.constraints.one_way.0 as f64 * to_server) as i64)
                + on_path(&response, Side::Server, self.position, place).total()
                + flight.constraints.byte_time.of(beyond)
        };
        let server_spoke_last = self.legs.last()?.from == Side::Server;
        let changed = self.changed(leg, change, growth);
        let after = time(
            changed.as_ref().unwrap_or(&leg.flight),
            server_spoke_last && !growth.abbreviates,
        );
        Some(after - time(&leg.flight, server_spoke_last))
    }

    /// None if the change leaves this leg as it is.
    fn changed(&self, leg: &Leg, change: &Change, growth: Growth) -> Option<FlightModel> {
        let bytes = match leg.role {
            Role::Hello => growth.hello,
            Role::ServerFlight => growth.server_hello + growth.chain + growth.proof,
            Role::ClientFlight => growth.client_flight,
            _ => 0,
        };
        let window = change
            .initial_window
            .filter(|_| leg.from == Side::Server && leg.flight.bytes() > 1);
        let amplification = leg
            .flight
            .constraints
            .amplification
            .filter(|_| leg.role == Role::ServerFlight && growth.hello != 0);
        let ends_nagle = change.no_nagle && leg.flight.constraints.nagle.is_some();
        let changes_path = change.rtt.is_some() || change.bits_per_second.is_some();
        if bytes == 0 && window.or(amplification).is_none() && !ends_nagle && !changes_path {
            return None;
        }
        let mut flight = leg.flight.clone();
        flight.grow(bytes);
        if let Some(messages) = self
            .openssl
            .as_ref()
            .filter(|_| leg.role == Role::ServerFlight && bytes != 0)
        {
            flight.rewrite(&messages.grown(growth).writes());
        }
        let (constraints, rules) = (&mut flight.constraints, rules_of(self.transport));
        if let Some(window) = window {
            constraints.window = rules.first_burst(window);
        }
        if let Some((allowed, factor)) = amplification.zip(rules.amplification_factor()) {
            let more = self
                .more_hello_packets(growth.hello)
                .saturating_mul(factor as i32);
            constraints.amplification = Some(allowed.saturating_add_signed(more).max(factor));
        }
        if let Some(rtt) = change.rtt {
            constraints.one_way = Nanos((rtt.as_nanos() / 2) as i64);
        }
        if let Some(rate) = change.bits_per_second {
            (constraints.byte_time, constraints.return_byte_time) =
                (ByteTime::at_rate(rate), ByteTime::at_rate(rate));
        }
        constraints.nagle = constraints.nagle.filter(|_| !change.no_nagle);
        Some(flight)
    }

    fn more_hello_packets(&self, bytes: i64) -> i32 {
        let hello = self.legs.iter().find(|leg| leg.role == Role::Hello);
        hello.map_or(0, |Leg { flight, .. }| {
            let packets = |more: i64| {
                ((i64::from(flight.bytes()) + more).max(1) as u32)
                    .div_ceil(flight.constraints.segment) as i32
            };
            packets(bytes) - packets(0)
        })
    }
}

/// The capture cuts the first flight and the last one short.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Place {
    is_first: bool,
    is_last: bool,
}

impl Place {
    fn of(number: usize, count: usize) -> Self {
        Self {
            is_first: number == 0,
            is_last: number + 1 == count,
        }
    }
}

/// The part of a flight's time that a capture at `position` counts.
fn on_path(flight: &FlightModel, from: Side, position: f64, place: Place) -> Spent {
    let delivery = flight.play();
    let (sent, arrived) = (delivery.sent.spent, delivery.arrived.spent);
    let reach = if from == Side::Client {
        position
    } else {
        1.0 - position
    };
    let part = |time: Nanos, share: f64| Nanos((time.0 as f64 * share) as i64);
    Spent::from_fn(|cause| match cause {
        Cause::Propagation | Cause::Transmission if place.is_first => {
            part(arrived[cause], 1.0 - reach)
        }
        _ if place.is_last => sent[cause] + part(arrived[cause] - sent[cause], reach),
        _ => arrived[cause],
    })
}
