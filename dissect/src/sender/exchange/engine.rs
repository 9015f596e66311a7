//! The clock that drives both ends of a connection.

use std::collections::VecDeque;

use fastrand::Rng;

use super::path::{Drops, Path};
use super::progress::{Outcome, Progress};
use super::script::{Cargo, Exchange};
use crate::base::time::Nanos;
use crate::model::{PerSide, Side};

/// Bounds the work on an exchange from a damaged capture. A real one takes a few steps for each packet.
const MOST_STEPS: u32 = 100_000;

/// One end of a connection, as its transport behaves.
pub(crate) trait Endpoint<'a> {
    type Packet;

    /// Whether a capture at the sender of the last Finished ends the handshake with the copy that
    /// arrived, and not with the first one. The prediction must time what `place` times.
    const ENDS_WITH_COPY_THAT_ARRIVED: bool;

    fn new(exchange: &'a Exchange, side: Side, dice: Option<&mut Rng>) -> Self;

    /// The application hands over more bytes of the flight at this place.
    fn write(&mut self, flight: usize, bytes: u32, context: &mut Context<'_, '_, Self::Packet>);

    fn receive(&mut self, packet: Self::Packet, context: &mut Context<'_, '_, Self::Packet>);

    /// Runs the timers that are due, and sends what may leave. It follows the packets and the writes
    /// of each moment.
    fn act(&mut self, context: &mut Context<'_, '_, Self::Packet>);

    /// When it must act although nothing arrives.
    fn timer(&self) -> Option<Nanos>;

    /// Whether all that was written has left.
    fn is_drained(&self) -> bool;
}

/// What an endpoint can do at one moment.
pub(crate) struct Context<'a, 'b, Packet> {
    pub(crate) now: Nanos,
    side: Side,
    path: &'a mut Path<'b>,
    progress: &'a mut Progress<'b>,
    /// Its packets that will arrive, in order.
    on_the_way: &'a mut VecDeque<Travelling<Packet>>,
    /// When the packet that is being received was sent.
    received_was_sent: Nanos,
    /// When the next packet that is on its way will arrive.
    pub(crate) next_arrival: Option<Nanos>,
}

struct Travelling<Packet> {
    sent: Nanos,
    arrives: Nanos,
    packet: Packet,
}

impl<Packet> Context<'_, '_, Packet> {
    /// Sends a packet of so much payload, which holds these parts of flights.
    pub(crate) fn send(&mut self, packet: Packet, bytes: u32, cargo: &[Cargo]) {
        for last in cargo.iter().filter(|part| part.ends_flight()) {
            self.progress.note_left(last.flight, self.now);
        }
        if let Some(arrives) = self.path.carry(self.side, bytes, cargo, self.now) {
            self.on_the_way.push_back(Travelling {
                sent: self.now,
                arrives,
                packet,
            });
        }
    }

    /// The peer's flight at this place is whole. Saying so again changes nothing.
    pub(crate) fn deliver(&mut self, flight: usize) {
        self.progress
            .note_arrived(flight, self.received_was_sent, self.now);
    }

    /// Whether the application is working on an answer.
    pub(crate) fn is_computing(&self) -> bool {
        self.progress.is_computing(self.side)
    }
}

/// Plays an exchange until its last flight has arrived, or until `deadline`.
pub(crate) fn play<'a, E: Endpoint<'a>>(
    exchange: &'a Exchange,
    drops: Drops<'a>,
    deadline: Nanos,
) -> Outcome {
    let mut dice = drops.other_dice();
    let mut ends = PerSide::from_fn(|side| E::new(exchange, side, dice.as_mut()));
    let (mut path, mut progress) = (Path::new(exchange, drops), Progress::new(exchange));
    let (mut to_server, mut to_client) = (VecDeque::new(), VecDeque::new());
    let mut now = Nanos::ZERO;
    for _ in 0..MOST_STEPS {
        let mut next = Nanos::MAX;
        for side in Side::BOTH {
            let (incoming, on_the_way) = match side {
                Side::Client => (&mut to_client, &mut to_server),
                Side::Server => (&mut to_server, &mut to_client),
            };
            let mut context = Context {
                now,
                side,
                path: &mut path,
                progress: &mut progress,
                on_the_way,
                received_was_sent: now,
                next_arrival: None,
            };
            take_turn(&mut ends[side], incoming, &mut context);
            next = next.min(ends[side].timer().unwrap_or(Nanos::MAX));
        }
        for first in to_server.front().into_iter().chain(to_client.front()) {
            next = next.min(first.arrives);
        }
        now = now.max(next.min(progress.next_due()));
        if progress.is_done() || now > deadline {
            break;
        }
    }
    progress.outcome(path.packets, E::ENDS_WITH_COPY_THAT_ARRIVED)
}

fn take_turn<'a, E: Endpoint<'a>>(
    end: &mut E,
    incoming: &mut VecDeque<Travelling<E::Packet>>,
    context: &mut Context<'_, '_, E::Packet>,
) {
    let (now, side) = (context.now, context.side);
    let mut has_news = end.timer().is_some_and(|timer| timer <= now);
    while incoming.front().is_some_and(|first| first.arrives <= now)
        && let Some(Travelling { sent, packet, .. }) = incoming.pop_front()
    {
        context.received_was_sent = sent;
        if side == Side::Server {
            context.progress.noticed = context.progress.noticed.min(now);
        }
        end.receive(packet, context);
        has_news = true;
    }
    while let Some((flight, bytes)) = context.progress.take_write(side, now) {
        end.write(flight, bytes, context);
        has_news = true;
    }
    if has_news {
        context.next_arrival = incoming.front().map(|next| next.arrives);
        end.act(context);
        if end.is_drained() {
            context.progress.unblock(side, now);
        }
    }
}
