//! How far the applications at the two ends have come, and what each end would measure.

use super::script::{Exchange, Role};
use crate::base::time::Nanos;
use crate::model::{PerSide, Side};

/// How a connection went. What never happened has the time [`Nanos::MAX`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outcome {
    /// As a capture at each end would have it.
    pub(crate) seen_by: PerSide<Times>,
    /// When the ClientHello first left.
    pub(crate) hello: Nanos,
    pub(crate) packets: PerSide<u32>,
}

/// From the first packet that one end sent or received.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Times {
    pub(crate) handshake: Nanos,
    /// The same as `handshake` in an exchange without a response.
    pub(crate) last_byte: Nanos,
}

#[derive(Clone, Copy)]
struct Marks {
    begun: Nanos,
    /// When its last byte first left, and when the packet left that made it whole.
    left: Nanos,
    completion_left: Nanos,
    arrived: Nanos,
}

/// The write that comes next.
#[derive(Clone, Copy)]
struct Next {
    flight: usize,
    write: usize,
    /// None while the write before it blocks.
    due: Option<Nanos>,
}

pub(super) struct Progress<'a> {
    exchange: &'a Exchange,
    marks: Vec<Marks>,
    next: Option<Next>,
    /// When the server first heard of the connection.
    pub(super) noticed: Nanos,
}

impl<'a> Progress<'a> {
    pub(super) fn new(exchange: &'a Exchange) -> Self {
        let never = Marks {
            begun: Nanos::MAX,
            left: Nanos::MAX,
            completion_left: Nanos::MAX,
            arrived: Nanos::MAX,
        };
        Self {
            exchange,
            marks: vec![never; exchange.flights.len()],
            next: Some(Next {
                flight: 0,
                write: 0,
                due: Some(Nanos::ZERO),
            }),
            noticed: Nanos::MAX,
        }
    }

    pub(super) fn next_due(&self) -> Nanos {
        self.next.and_then(|next| next.due).unwrap_or(Nanos::MAX)
    }

    fn next_of(&self, side: Side) -> Option<Next> {
        (self.next).filter(|next| self.exchange.flights[next.flight].from == side)
    }

    /// Whether this side is working on a flight of which it has written nothing yet.
    pub(super) fn is_computing(&self, side: Side) -> bool {
        self.next_of(side).is_some_and(|next| next.write == 0)
    }

    /// The flight and the size of a write that this side makes now.
    pub(super) fn take_write(&mut self, side: Side, now: Nanos) -> Option<(usize, u32)> {
        let Next { flight, write, .. } = self.next_of(side).filter(|_| self.next_due() <= now)?;
        let flights = &self.exchange.flights;
        let writes = &flights[flight].model.writes;
        let begun = &mut self.marks[flight].begun;
        *begun = now.min(*begun);
        self.next = writes.get(write + 1).map(|following| Next {
            flight,
            write: write + 1,
            due: (!following.blocked).then_some(now + following.pause),
        });
        if self.next.is_none() && flights.get(flight + 1).is_some_and(|own| own.from == side) {
            self.begin(flight + 1, now);
        }
        Some((flight, writes.get(write).map_or(0, |write| write.bytes)))
    }

    /// All that this side has written has left, which ends a write that blocked.
    pub(super) fn unblock(&mut self, side: Side, now: Nanos) {
        if let Some(next) = self.next_of(side).filter(|next| next.due.is_none()) {
            let pause = self.exchange.flights[next.flight].model.writes[next.write].pause;
            let due = Some(now + pause);
            self.next = Some(Next { due, ..next });
        }
    }

    pub(super) fn note_left(&mut self, flight: usize, now: Nanos) {
        let left = &mut self.marks[flight].left;
        *left = now.min(*left);
    }

    pub(super) fn note_arrived(&mut self, flight: usize, sent: Nanos, now: Nanos) {
        if self.marks[flight].arrived == Nanos::MAX {
            self.marks[flight].arrived = now;
            self.marks[flight].completion_left = sent;
            let flights = &self.exchange.flights;
            if (flights.get(flight + 1)).is_some_and(|next| next.from != flights[flight].from) {
                self.begin(flight + 1, now);
            }
        }
    }

    fn begin(&mut self, flight: usize, now: Nanos) {
        let first = self.exchange.flights[flight].model.writes.first();
        self.next = Some(Next {
            flight,
            write: 0,
            due: Some(now + first.map_or(Nanos::ZERO, |write| write.pause)),
        });
    }

    pub(super) fn is_done(&self) -> bool {
        (self.marks.last()).is_none_or(|last| last.arrived < Nanos::MAX)
    }

    pub(super) fn outcome(&self, packets: PerSide<u32>, counts_copies: bool) -> Outcome {
        let flights = &self.exchange.flights;
        let is_handshake = |role| !matches!(role, Role::Request | Role::Response);
        let finished = flights.iter().rposition(|own| is_handshake(own.role));
        let seen_by = |side| {
            let start = match side {
                Side::Client => Nanos::ZERO,
                Side::Server => self.noticed,
            };
            let passed = |flight: usize| {
                let marks = self.marks[flight];
                let at = match flights[flight].from == side {
                    true if counts_copies => marks.completion_left,
                    true => marks.left,
                    false => marks.arrived,
                };
                match at {
                    Nanos::MAX => Nanos::MAX,
                    at => at - start,
                }
            };
            Times {
                handshake: passed(finished.unwrap_or(0)),
                last_byte: passed(flights.len() - 1),
            }
        };
        let is_hello = |role| matches!(role, Role::Refused | Role::Hello);
        let hello = flights.iter().position(|own| is_hello(own.role));
        Outcome {
            seen_by: PerSide::from_fn(seen_by),
            hello: self.marks[hello.unwrap_or(0)].begun,
            packets,
        }
    }
}
