//! One end of a DTLS handshake on a path that drops datagrams. A flight is sent again whole on a timer
//! that doubles, or when the peer repeats the flight that it answered (RFC 6347 §4.2.4).

use crate::base::thresholds::FIRST_TIMEOUT;
use crate::base::time::Nanos;
use crate::model::Side;
use crate::sender::exchange::{self, Cargo, Endpoint, Exchange, Role};

pub(super) const ASSUMPTION: &str = "DTLS sends a whole flight again on a timer that doubles, and keeps the fragments that arrived. The timer starts at what the capture shows, or else at one second. DTLS 1.3's ACKs are left out.";

/// RFC 6347 §4.2.4.1.
const LONGEST_TIMEOUT: Nanos = Nanos::seconds(60);

type Context<'a, 'b> = exchange::Context<'a, 'b, Datagram>;

pub(super) struct Datagram {
    flight: usize,
    /// Which sending of the flight it belongs to.
    copy: u32,
    number: usize,
}

/// The last flight that a host wrote.
#[derive(Clone, Copy)]
struct Outgoing {
    flight: usize,
    copies: u32,
    timeout: Nanos,
    due: Option<Nanos>,
}

pub(super) struct Host<'a> {
    exchange: &'a Exchange,
    written: u32,
    outgoing: Option<Outgoing>,
    /// The peer's latest flight, the latest copy of it, and which of its datagrams have arrived.
    incoming: Option<(usize, u32, Vec<bool>)>,
}

impl<'a> Endpoint<'a> for Host<'a> {
    type Packet = Datagram;
    const ENDS_WITH_COPY_THAT_ARRIVED: bool = true;

    fn new(exchange: &'a Exchange, _: Side, _: Option<&mut fastrand::Rng>) -> Self {
        Self {
            exchange,
            written: 0,
            outgoing: None,
            incoming: None,
        }
    }

    fn write(&mut self, flight: usize, bytes: u32, context: &mut Context) {
        let model = &self.exchange.flights[flight].model;
        self.written += bytes;
        if self.written >= model.bytes() {
            self.written = 0;
            let outgoing = Outgoing {
                flight,
                copies: 0,
                timeout: model.constraints.flight_timer.unwrap_or(FIRST_TIMEOUT),
                due: None,
            };
            self.send(outgoing, context);
        }
    }

    fn receive(&mut self, datagram: Datagram, context: &mut Context) {
        let Datagram {
            flight,
            copy,
            number,
        } = datagram;
        self.incoming.take_if(|(own, ..)| *own < flight);
        let nothing = vec![false; self.datagrams(flight)];
        let (latest, latest_copy, arrived) = self.incoming.get_or_insert((flight, copy, nothing));
        if *latest != flight {
            return;
        }
        let is_new_copy = std::mem::replace(latest_copy, copy) < copy;
        arrived[number] = true;
        match &mut self.outgoing {
            Some(answer) if answer.flight > flight => {
                let answer = *answer;
                if is_new_copy {
                    self.send(answer, context);
                }
            }
            question if !arrived.contains(&false) => {
                *question = None;
                context.deliver(flight);
            }
            _ => {}
        }
    }

    fn act(&mut self, context: &mut Context) {
        let is_due = |own: &Outgoing| own.due.is_some_and(|due| due <= context.now);
        if let Some(mut outgoing) = self.outgoing.filter(is_due) {
            outgoing.timeout = (outgoing.timeout * 2).min(LONGEST_TIMEOUT);
            self.send(outgoing, context);
        }
    }

    fn timer(&self) -> Option<Nanos> {
        self.outgoing?.due
    }

    fn is_drained(&self) -> bool {
        true
    }
}

impl Host<'_> {
    fn datagrams(&self, flight: usize) -> usize {
        let model = &self.exchange.flights[flight].model;
        model
            .bytes()
            .max(1)
            .div_ceil(model.constraints.segment.max(1)) as usize
    }

    fn send(&mut self, mut outgoing: Outgoing, context: &mut Context) {
        let Outgoing { flight, copies, .. } = outgoing;
        let own = &self.exchange.flights[flight];
        let (all, full) = (
            own.model.bytes().max(1),
            own.model.constraints.segment.max(1),
        );
        for (number, start) in (0..all).step_by(full as usize).enumerate() {
            let end = all.min(start + full);
            let shares = f64::from(start) / f64::from(all)..f64::from(end) / f64::from(all);
            let datagram = Datagram {
                flight,
                copy: copies,
                number,
            };
            context.send(datagram, end - start, &[Cargo { flight, shares }]);
        }
        // A server keeps no state for its cookie, and expects no answer to its Finished.
        let has_timer = own.from == Side::Client
            || !matches!(
                own.role,
                Role::Opening | Role::Refused | Role::ServerFinished
            );
        outgoing.due = has_timer.then_some(context.now + outgoing.timeout);
        outgoing.copies += 1;
        self.outgoing = Some(outgoing);
    }
}
