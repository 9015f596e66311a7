//! What the two ends have to say, and in which order.

use std::ops::Range;

use crate::model::Side;
use crate::sender::flight::{Constraints, FlightModel};

/// The flights of one connection. Each begins once the one before it has arrived whole, or has been
/// written if the same side sends both.
#[derive(Clone, Debug)]
pub(crate) struct Exchange {
    pub(crate) flights: Vec<Flight>,
    /// The part of the server's flight that QUIC sends in Initial packets.
    pub(crate) server_hello_bytes: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Flight {
    pub(crate) from: Side,
    pub(crate) role: Role,
    pub(crate) model: FlightModel,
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
    Request,
    Response,
}

/// Where a flight, or a part of one, lies in a stream of its sender's.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub(crate) bytes: Range<u32>,
    pub(crate) cargo: Cargo,
}

/// A part of a flight, in shares of that flight's length.
#[derive(Clone, Debug)]
pub(crate) struct Cargo {
    pub(crate) flight: usize,
    pub(crate) shares: Range<f64>,
}

impl Exchange {
    /// Those of a side's first flight of TLS, which show the most of its link and its window.
    pub(crate) fn constraints(&self, side: Side) -> &Constraints {
        let rank = |flight: &&Flight| {
            let is_first = matches!(flight.role, Role::Hello | Role::ServerFlight);
            (flight.from == side, is_first)
        };
        let flight = self.flights.iter().max_by_key(rank);
        &flight.expect("an exchange has flights").model.constraints
    }

    /// A side's flights, each with its place.
    pub(crate) fn flights_of(&self, side: Side) -> impl Iterator<Item = (usize, &Flight)> {
        let all = self.flights.iter().enumerate();
        all.filter(move |(_, flight)| flight.from == side)
    }

    /// Adds a request of one packet, and a response that is written at once.
    pub(crate) fn add_response(&mut self, bytes: u32) {
        const REQUEST_BYTES: u32 = 200;
        for (from, role, bytes) in [
            (Side::Client, Role::Request, REQUEST_BYTES),
            (Side::Server, Role::Response, bytes.max(1)),
        ] {
            let constraints = Constraints {
                receive_window: Vec::new(),
                nagle: None,
                ..self.constraints(from).clone()
            };
            let model = FlightModel::prompt(bytes, from, constraints);
            self.flights.push(Flight { from, role, model });
        }
    }

    /// About how many packets carry the flights.
    pub(crate) fn packets(&self) -> u32 {
        let packets = |Flight { model, .. }: &Flight| {
            model.bytes() / model.constraints.segment.max(1) + model.writes.len() as u32
        };
        (self.flights.iter().map(packets)).fold(0, u32::saturating_add)
    }
}

impl Cargo {
    pub(crate) fn whole(flight: usize) -> Self {
        Self {
            flight,
            shares: 0.0..1.0,
        }
    }

    pub(crate) fn ends_flight(&self) -> bool {
        self.shares.end >= 1.0
    }
}

impl Span {
    /// What these bytes of the stream hold of the flight.
    pub(crate) fn cargo_in(&self, bytes: &Range<u32>) -> Option<Cargo> {
        let (own, shares) = (&self.bytes, &self.cargo.shares);
        let (start, end) = (bytes.start.max(own.start), bytes.end.min(own.end));
        let share = |offset: u32| {
            let left = f64::from(own.end - offset) / f64::from(own.end - own.start);
            shares.end - left * (shares.end - shares.start)
        };
        (start < end).then(|| Cargo {
            flight: self.cargo.flight,
            shares: share(start)..share(end),
        })
    }
}
