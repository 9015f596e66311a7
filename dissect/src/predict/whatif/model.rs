//! A handshake as a row of flights that the sender model can play again.

use std::sync::OnceLock;

use super::Change;
use super::change::Growth;
use super::drop_count::DropCount;
use super::openssl::Messages;
use super::padding::raise_limit;
use crate::base::byte_time::ByteTime;
use crate::base::time::Nanos;
use crate::model::{Cause, PerSide, Side, Transport};
use crate::predict::lossy::Trial;
use crate::sender::exchange::{CapturedDrop, Drops, Exchange, Flight, Role};
use crate::sender::{Constraints, FlightModel, Spent, Write};
use crate::transport::rules_of;

/// Slow start is over by then, and the rest of a response only takes the link's time. A judgement.
const LONGEST_RESPONSE: u32 = 4 << 20;
/// A ServerHello without its key share, and without the session id that QUIC forbids.
const BARE_SERVER_HELLO_BYTES: u32 = 58;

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
    /// Its packets that the capture shows to have been dropped.
    pub(crate) drops: Vec<CapturedDrop>,
    /// What it adds to the latency as it is, once some change has needed that.
    pub(crate) spent: OnceLock<Spent>,
}

impl Leg {
    fn is_kept(&self, change: &Change, growth: Growth) -> bool {
        match self.role {
            Role::Refused => !change.no_hello_retry,
            Role::ServerFinished => !growth.abbreviates,
            _ => true,
        }
    }
}

impl Replay {
    /// What `change` adds to each cause, from the first packet's passing the capture point to the
    /// last one's.
    pub(super) fn difference(&self, change: &Change, growth: Growth) -> Spent {
        let is_kept = |leg: &Leg| leg.is_kept(change, growth);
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

    /// The handshake after `change`, to be played over a path that drops packets.
    pub(super) fn exchange(&self, change: &Change, growth: Growth) -> Exchange {
        let flight = |leg: &Leg| {
            let changed = self.changed(leg, change, growth);
            let mut model = changed.unwrap_or_else(|| leg.flight.clone());
            // A limit that padding lifts above the window comes back when datagrams are lost.
            model.constraints.amplification = leg.flight.constraints.amplification;
            Flight {
                from: leg.from,
                role: leg.role,
                model,
            }
        };
        let kept = self.legs.iter().filter(|leg| leg.is_kept(change, growth));
        let share = i64::from(self.shares.server) + growth.server_hello;
        Exchange {
            flights: kept.map(flight).collect(),
            server_hello_bytes: share.max(0) as u32 + BARE_SERVER_HELLO_BYTES,
        }
    }

    /// What `change` adds to the cost of the drops that the capture shows: the same packets are
    /// dropped again. None where they cannot be played.
    pub(super) fn loss_difference(&self, change: &Change, growth: Growth) -> Option<Nanos> {
        let cost = |change: &Change, growth| {
            let kept = self.legs.iter().filter(|leg| leg.is_kept(change, growth));
            let drops = kept.enumerate().flat_map(|(flight, leg)| {
                (leg.drops.iter()).map(move |&drop| CapturedDrop { flight, ..drop })
            });
            let trial = Trial::new(self.transport, self.exchange(change, growth))?;
            let cost = trial.cost(Drops::Captured(drops.collect()));
            Some(cost.seen_by[self.observer()].handshake)
        };
        Some(cost(change, growth)? - cost(&Change::default(), Growth::default())?)
    }

    /// The end that the capture was taken nearer to.
    pub(super) fn observer(&self) -> Side {
        if self.position > 0.5 {
            Side::Server
        } else {
            Side::Client
        }
    }

    /// The packets that carry the flights, before and after `change`.
    pub(super) fn packet_counts(&self, change: &Change, growth: Growth) -> [u32; 2] {
        let (mut before, mut after) = (0, 0);
        for leg in &self.legs {
            let (own, changed) = (
                leg.flight.play().segments,
                self.changed(leg, change, growth),
            );
            before += own;
            after += changed.map_or(own, |flight| flight.play().segments);
        }
        [before, after]
    }

    /// What `change` adds to the time from the handshake's end to the response's last byte. The
    /// response inherits the window that the server's flight has grown.
    pub(super) fn response_difference(&self, change: &Change, growth: Growth) -> Option<Nanos> {
        let leg = self
            .leg(Role::ServerFlight)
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
        let rules = rules_of(self.transport);
        let padding = change
            .hello_datagrams
            .filter(|_| leg.role == Role::Hello && rules.amplification_factor().is_some());
        let changes_credit = growth.hello != 0 || change.hello_datagrams.is_some();
        let amplification = leg
            .flight
            .constraints
            .amplification
            .filter(|_| leg.role == Role::ServerFlight && changes_credit);
        let ends_nagle = change.no_nagle && leg.flight.constraints.nagle.is_some();
        let changes_path = change.rtt.is_some() || change.bits_per_second.is_some();
        if bytes == 0
            && window.or(amplification).or(padding).is_none()
            && !ends_nagle
            && !changes_path
        {
            return None;
        }
        let mut flight = leg.flight.clone();
        flight.grow(bytes);
        if let Some(datagrams) = padding {
            let segment = flight.constraints.segment;
            let filler = datagrams.saturating_sub(flight.bytes().div_ceil(segment)) * segment;
            // A hello is often too short to show its link's rate, which is then taken to be the
            // other direction's.
            let Constraints {
                byte_time,
                return_byte_time,
                ..
            } = flight.constraints;
            let is_unknown = !byte_time.is_slow() && change.bits_per_second.is_none();
            flight.writes.extend((filler > 0).then(|| Write {
                pause: return_byte_time.of(if is_unknown { filler } else { 0 }),
                ..Write::prompt(filler, Cause::Transmission)
            }));
        }
        if let Some(messages) = self
            .openssl
            .as_ref()
            .filter(|_| leg.role == Role::ServerFlight && bytes != 0)
        {
            flight.rewrite(&messages.grown(growth).writes());
        }
        let constraints = &mut flight.constraints;
        if let Some(window) = window {
            constraints.window = rules.first_burst(window);
        }
        if let Some((allowed, factor)) = amplification.zip(rules.amplification_factor()) {
            let segment = constraints.segment;
            let limit = |padding: Option<u32>| {
                let credit = self.more_hello_bytes(growth.hello, padding) * i64::from(factor);
                let more = (credit as f64 / f64::from(segment)).round() as i32;
                allowed.saturating_add_signed(more).max(factor)
            };
            constraints.amplification = Some(limit(None));
            raise_limit(constraints, limit(change.hello_datagrams));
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

    /// What the client sends more, in its full datagrams, for a ClientHello that is `bytes` longer.
    fn more_hello_bytes(&self, bytes: i64, padding: Option<u32>) -> i64 {
        self.leg(Role::Hello).map_or(0, |Leg { flight, .. }| {
            let (segment, mut grown) = (flight.constraints.segment, flight.clone());
            grown.grow(bytes);
            let after = grown.bytes().div_ceil(segment).max(padding.unwrap_or(0));
            (i64::from(after) - i64::from(flight.bytes().div_ceil(segment))) * i64::from(segment)
        })
    }

    /// The segments that the server's congestion window lets leave at first.
    pub(crate) fn server_window(&self) -> Option<u32> {
        Some(self.leg(Role::ServerFlight)?.flight.constraints.window)
    }

    fn leg(&self, role: Role) -> Option<&Leg> {
        self.legs.iter().find(|leg| leg.role == role)
    }

    /// The server's first flight after `change`, as `chain` judges it: written without a pause, to
    /// a fast link and a receiver that has room.
    pub(crate) fn unhindered_flight(&self, change: &Change, growth: Growth) -> Option<FlightModel> {
        let leg = self.leg(Role::ServerFlight)?;
        let changed = self.changed(leg, change, growth);
        let FlightModel {
            writes,
            constraints,
        } = changed.as_ref().unwrap_or(&leg.flight);
        Some(FlightModel {
            writes: writes
                .iter()
                .map(|write| Write::prompt(write.bytes, Cause::Server))
                .collect(),
            constraints: Constraints {
                segment: constraints.segment,
                window: constraints.window,
                amplification: constraints.amplification,
                one_way: constraints.one_way,
                ..Constraints::default()
            },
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
