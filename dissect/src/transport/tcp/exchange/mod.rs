//! One end of a Linux TCP connection on a path that drops packets: its SYNs here, and its stream in
//! `recovery` and `receiver`.

mod receiver;
mod recovery;
mod scoreboard;
mod timers;

use std::ops::Range;

use receiver::{Feedback, Receiver};
use recovery::Sender;
use smallvec::SmallVec;
use timers::Wheel;

use crate::base::thresholds::FIRST_TIMEOUT;
use crate::base::time::Nanos;
use crate::model::{PerSide, Side};
use crate::sender::exchange::{self, Cargo, Endpoint, Exchange, Flight, Role, Span};

pub(super) const ASSUMPTION: &str = "TCP recovers as Linux 6.5 and later does with CUBIC, SACK and timestamps. A lost SYN or SYN-ACK costs one second.";

/// `net.ipv4.tcp_syn_linear_timeouts`: so many of a SYN's timeouts pass before they begin to double.
const LINEAR_TIMEOUTS: u32 = 4;

type Context<'a, 'b> = exchange::Context<'a, 'b, Segment>;

pub(super) struct Segment {
    is_syn: bool,
    bytes: Range<u32>,
    stamp: Nanos,
    feedback: Feedback,
}

/// A SYN or a SYN-ACK that awaits its answer.
#[derive(Clone, Copy)]
struct Opening {
    flight: usize,
    first_sent: Nanos,
    due: Nanos,
    timeouts: u32,
    retransmissions: u32,
}

pub(super) struct Host<'a> {
    exchange: &'a Exchange,
    side: Side,
    wheel: Wheel,
    /// The flights in each side's stream.
    spans: PerSide<Vec<Span>>,
    opening: Option<Opening>,
    written: u32,
    /// The end of the last short segment, for Nagle's algorithm.
    short_end: u32,
    sender: Sender,
    receiver: Receiver,
}

/// How many of the first flights are SYNs. A capture may have begun after them.
fn syns(exchange: &Exchange) -> usize {
    let is_syn = |flight: &&Flight| flight.role == Role::Opening && flight.model.bytes() == 1;
    match exchange.flights.iter().take(2).filter(is_syn).count() {
        2 => 2,
        _ => 0,
    }
}

fn spans(exchange: &Exchange, side: Side) -> Vec<Span> {
    let (syns, mut end) = (syns(exchange), 0);
    let span = |(place, flight): (usize, &Flight)| {
        let start = end;
        end += flight.model.bytes();
        Span {
            bytes: start..end,
            cargo: Cargo::whole(place),
        }
    };
    let in_stream = exchange
        .flights_of(side)
        .filter(|(place, _)| *place >= syns);
    in_stream.map(span).collect()
}

impl<'a> Endpoint<'a> for Host<'a> {
    type Packet = Segment;
    const ENDS_WITH_COPY_THAT_ARRIVED: bool = false;

    fn new(exchange: &'a Exchange, side: Side, dice: Option<&mut fastrand::Rng>) -> Self {
        let (wheel, constraints) = (Wheel::new(dice), exchange.constraints(side));
        let mut sender = Sender::new(constraints.window, wheel);
        if syns(exchange) == 0 {
            sender.add_round_trip(constraints.one_way * 2);
        }
        Self {
            exchange,
            side,
            wheel,
            spans: PerSide::from_fn(|side| spans(exchange, side)),
            opening: None,
            written: 0,
            short_end: 0,
            sender,
            receiver: Receiver::default(),
        }
    }

    fn write(&mut self, flight: usize, bytes: u32, context: &mut Context) {
        if flight < syns(self.exchange) {
            let opening = Opening {
                flight,
                first_sent: context.now,
                due: context.now,
                timeouts: 0,
                retransmissions: 0,
            };
            return self.send_syn(opening, context);
        }
        self.written += bytes;
        self.transmit(context);
    }

    fn receive(&mut self, segment: Segment, context: &mut Context) {
        let now = context.now;
        if segment.is_syn && self.side == Side::Server {
            return self.receive_syn(segment.stamp, context);
        }
        if let Some(opening) = self.opening.take() {
            self.establish(opening, &segment, context);
        }
        if segment.is_syn {
            return self.send(self.sender.sent..self.sender.sent, context);
        }
        self.sender.on_ack(&segment.feedback, now);
        (self.receiver).receive(segment.bytes, segment.stamp, now, self.wheel);
        for span in &self.spans[self.side.other()] {
            if span.bytes.end <= self.receiver.whole {
                context.deliver(span.cargo.flight);
            }
        }
        self.transmit(context);
    }

    fn act(&mut self, context: &mut Context) {
        if let Some(mut opening) = self.opening.filter(|own| own.due <= context.now) {
            opening.timeouts += 1;
            opening.retransmissions += 1;
            self.send_syn(opening, context);
        }
        if let Some(probe) = self.sender.on_timer(self.fresh(), context.now) {
            self.send(probe, context);
        }
        self.transmit(context);
    }

    fn timer(&self) -> Option<Nanos> {
        let opening = self.opening.map(|opening| opening.due);
        let timers = [opening, self.sender.timer(), self.receiver.ack_due];
        timers.into_iter().flatten().min()
    }

    fn is_drained(&self) -> bool {
        self.sender.sent == self.written
    }
}

impl Host<'_> {
    fn send_syn(&mut self, opening: Opening, context: &mut Context) {
        let doublings = match self.side {
            Side::Client => opening.timeouts.saturating_sub(LINEAR_TIMEOUTS),
            Side::Server => opening.timeouts,
        };
        let timeout = FIRST_TIMEOUT * (1_i64 << doublings.min(16));
        let due = self.wheel.fires(context.now, timeout);
        self.opening = Some(Opening { due, ..opening });
        let syn = Segment {
            is_syn: true,
            bytes: 0..0,
            stamp: context.now,
            feedback: self.receiver.feedback(false, context.now),
        };
        context.send(syn, 0, &[Cargo::whole(opening.flight)]);
    }

    /// A repeated SYN draws the SYN-ACK again, which still echoes the first SYN's timestamp.
    fn receive_syn(&mut self, stamp: Nanos, context: &mut Context) {
        match self.opening {
            Some(mut opening) => {
                opening.retransmissions += 1;
                self.send_syn(opening, context);
            }
            None if self.written == 0 && !context.is_computing() => {
                self.receiver.echo = stamp;
                context.deliver(0);
            }
            None => {}
        }
    }

    /// Linux starts with a window of one after two retransmissions, unless the answer shows that the
    /// original arrived (RFC 6928 §2).
    fn establish(&mut self, opening: Opening, answer: &Segment, context: &mut Context) {
        let echo = answer.feedback.echo;
        self.sender.add_round_trip(context.now - echo);
        if opening.timeouts > 0 && opening.retransmissions > 1 && echo > opening.first_sent {
            self.sender.cubic.window = 1.0;
        }
        if self.side == Side::Client {
            self.receiver.echo = answer.stamp;
            context.deliver(opening.flight + 1);
        }
    }

    /// The size of the next new segment, unless the receive window or Nagle's algorithm holds it.
    fn fresh(&self) -> Option<u32> {
        let Sender { acked, sent, .. } = self.sender;
        let span = (self.spans[self.side].iter()).find(|span| span.bytes.contains(&sent))?;
        let constraints = &self.exchange.flights[span.cargo.flight].model.constraints;
        let (start, full) = (span.bytes.start, constraints.segment.max(1));
        let length = full.min(self.written - sent);
        let is_held = constraints.nagle.is_some() && length < full && self.short_end > acked;
        let has_room = acked == sent
            || constraints.receiver_allows(acked.saturating_sub(start), sent + length - start);
        (length > 0 && !is_held && has_room).then_some(length)
    }

    fn transmit(&mut self, context: &mut Context) {
        while let Some(bytes) = self.sender.next_segment(self.fresh(), context.now) {
            self.send(bytes, context);
        }
        if self.receiver.ack_due.is_some_and(|due| due <= context.now) {
            self.send(self.sender.sent..self.sender.sent, context);
        }
    }

    fn send(&mut self, bytes: Range<u32>, context: &mut Context) {
        let length = bytes.end - bytes.start;
        if length > 0 && length < self.exchange.constraints(self.side).segment {
            self.short_end = self.short_end.max(bytes.end);
        }
        let spans = self.spans[self.side].iter();
        let cargo: SmallVec<[Cargo; 2]> = spans.filter_map(|span| span.cargo_in(&bytes)).collect();
        let segment = Segment {
            is_syn: false,
            bytes,
            stamp: context.now,
            feedback: self.receiver.feedback(length > 0, context.now),
        };
        context.send(segment, length, &cargo);
    }
}
