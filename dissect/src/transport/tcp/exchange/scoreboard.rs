//! The segments that await their ACK, and which of them RACK takes for lost (RFC 8985 §6).

use std::collections::VecDeque;
use std::ops::Range;

use super::receiver::Feedback;
use crate::base::time::Nanos;

struct Sent {
    bytes: Range<u32>,
    /// When its latest copy left, and that copy's place among all that were sent.
    at: Nanos,
    order: u32,
    was_repeated: bool,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    InFlight,
    /// It awaits its retransmission.
    Lost,
    Delivered,
}

/// What one ACK told.
#[derive(Default)]
pub(super) struct News {
    pub(super) delivered: u32,
    /// By Karn's rule, only from segments that were sent once.
    pub(super) round_trip: Option<Nanos>,
}

#[derive(Default)]
pub(super) struct Scoreboard {
    segments: VecDeque<Sent>,
    copies: u32,
    /// Of the delivered segment that was sent last: its order, and its round trip.
    latest: (u32, Nanos),
}

impl Scoreboard {
    pub(super) fn outstanding(&self) -> u32 {
        self.segments.len() as u32
    }

    pub(super) fn in_flight(&self) -> u32 {
        self.count(State::InFlight)
    }

    pub(super) fn sacked(&self) -> u32 {
        self.count(State::Delivered)
    }

    fn count(&self, state: State) -> u32 {
        self.segments
            .iter()
            .filter(|own| own.state == state)
            .count() as u32
    }

    pub(super) fn oldest_sent(&self) -> Option<Nanos> {
        self.segments.front().map(|oldest| oldest.at)
    }

    pub(super) fn add(&mut self, bytes: Range<u32>, now: Nanos) {
        self.copies += 1;
        self.segments.push_back(Sent {
            bytes,
            at: now,
            order: self.copies,
            was_repeated: false,
            state: State::InFlight,
        });
    }

    pub(super) fn repeat_first_lost(&mut self, now: Nanos) -> Option<Range<u32>> {
        let place = (self.segments.iter()).position(|own| own.state == State::Lost)?;
        self.repeat(place, now)
    }

    pub(super) fn repeat_last(&mut self, now: Nanos) -> Option<Range<u32>> {
        self.repeat(self.segments.len().checked_sub(1)?, now)
    }

    fn repeat(&mut self, place: usize, now: Nanos) -> Option<Range<u32>> {
        let sent = self.segments.get_mut(place)?;
        self.copies += 1;
        (sent.at, sent.order) = (now, self.copies);
        (sent.was_repeated, sent.state) = (true, State::InFlight);
        Some(sent.bytes.clone())
    }

    pub(super) fn acknowledge(&mut self, ack: &Feedback, now: Nanos, least_rtt: Nanos) -> News {
        let (mut news, mut is_ambiguous) = (News::default(), false);
        let highest = (ack.sacks.iter()).fold(ack.acked, |most, block| most.max(block.end));
        let reached = (self.segments.iter_mut()).take_while(|own| own.bytes.end <= highest);
        for sent in reached.filter(|own| own.state != State::Delivered) {
            let is_sacked = |block: &Range<u32>| block.contains(&sent.bytes.start);
            if sent.bytes.end > ack.acked && !ack.sacks.iter().any(is_sacked) {
                continue;
            }
            let round_trip = now - sent.at;
            sent.state = State::Delivered;
            news.delivered += 1;
            news.round_trip = news.round_trip.or(Some(round_trip));
            is_ambiguous |= sent.was_repeated;
            if !sent.was_repeated || round_trip >= least_rtt {
                self.latest = self.latest.max((sent.order, round_trip));
            }
        }
        while (self.segments.front()).is_some_and(|first| first.bytes.end <= ack.acked) {
            self.segments.pop_front();
        }
        news.round_trip = news.round_trip.filter(|_| !is_ambiguous);
        news
    }

    /// Marks what a later segment overtook `patience` ago. Returns whether there was any, and how
    /// long the others have left.
    pub(super) fn detect_losses(&mut self, now: Nanos, patience: Nanos) -> (bool, Option<Nanos>) {
        let (order, round_trip) = self.latest;
        let (mut has_lost, mut wait) = (false, None);
        let overtaken = |own: &&mut Sent| own.state == State::InFlight && own.order < order;
        for sent in self.segments.iter_mut().filter(overtaken) {
            match sent.at + round_trip + patience - now {
                left if left.is_positive() => wait = wait.max(Some(left)),
                _ => (sent.state, has_lost) = (State::Lost, true),
            }
        }
        (has_lost, wait)
    }

    /// After a timeout, the first segment is lost, and so is any whose ACK is overdue.
    pub(super) fn time_out(&mut self, now: Nanos) {
        for (place, sent) in self.segments.iter_mut().enumerate() {
            if sent.state == State::InFlight && (place == 0 || sent.at + self.latest.1 <= now) {
                sent.state = State::Lost;
            }
        }
    }

    /// The timeout was spurious.
    pub(super) fn forgive(&mut self) {
        for sent in self
            .segments
            .iter_mut()
            .filter(|own| own.state == State::Lost)
        {
            sent.state = State::InFlight;
        }
    }
}
