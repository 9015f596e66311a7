//! One handshake as the server's turns: a flight arrives, is read, and is answered.

use tlsprof_dissect::ClientRandom;

use super::Nanos;
use super::flight::{Flight, PRELUDE_BYTES, Segment};
use super::sockets::{Counters, Socket};

/// Two ClientHellos and a last flight.
const MAX_TURNS: usize = 3;
const LONGEST_HANDSHAKE: Nanos = 30_000_000_000;
/// While the client is to act, the socket is left alone for this part of the time since it changed.
const PATIENCE: Nanos = 4;

pub(super) struct Handshake {
    pub(super) random: ClientRandom,
    pub(super) turns: Vec<Turn>,
    /// Of the client's segment that began the last turn.
    sequence: u32,
    /// Of the ServerHello.
    server_sequence: Option<u32>,
    has_prelude: bool,
    counters: Counters,
    sampled: Nanos,
    changed: Nanos,
    pub(super) ended: Option<Nanos>,
}

/// A sample shows that something has not happened yet, or has by now.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Turn {
    pub(super) arrived: Nanos,
    pub(super) unaccepted_until: Nanos,
    pub(super) unread_until: Nanos,
    pub(super) read_by: Option<Nanos>,
    /// When the answer's first packet left.
    answered: Option<Nanos>,
    /// An answer may take several writes. These two times are of the last write.
    pub(super) unwritten_until: Nanos,
    pub(super) written_by: Option<Nanos>,
    needs_answer: bool,
    is_last: bool,
    /// The flight has been read once the program has read this many of the connection's bytes.
    read_at_bytes: u64,
}

impl Turn {
    fn new(arrived: Nanos, flight: Flight, bytes_before: u64) -> Self {
        let (bytes, is_last) = match flight {
            Flight::Hello { bytes, .. } => (bytes, false),
            // A library may read one record and compute, while the others stay in the socket.
            _ => (1, true),
        };
        Self {
            arrived,
            unaccepted_until: arrived,
            unread_until: arrived,
            unwritten_until: arrived,
            needs_answer: flight != Flight::Finished,
            is_last,
            read_at_bytes: bytes_before + bytes,
            ..Self::default()
        }
    }

    /// The best estimate of when the server was done. Most servers answer with one write.
    pub(super) fn end(&self) -> Nanos {
        let first = self.answered.filter(|&at| at >= self.unwritten_until);
        let last = self.written_by.map(|by| by.midpoint(self.unwritten_until));
        first.or(last).unwrap_or(self.unread_until)
    }

    fn note_write(&mut self, after: Nanos, by: Nanos) {
        if self.needs_answer {
            let by = by.max(self.arrived);
            (self.unwritten_until, self.written_by) = (after.clamp(self.arrived, by), Some(by));
        }
    }
}

impl Handshake {
    pub(super) fn begin(hello: &Segment) -> Option<Self> {
        let Flight::Hello { random, .. } = hello.flight else {
            return None;
        };
        Some(Self {
            random,
            turns: vec![Turn::new(hello.at, hello.flight, 0)],
            sequence: hello.sequence,
            server_sequence: None,
            has_prelude: false,
            counters: Counters::default(),
            sampled: hello.at,
            changed: hello.at,
            ended: None,
        })
    }

    pub(super) fn client_sent(&mut self, segment: &Segment) {
        let flight = match segment.flight {
            Flight::Prelude => return self.has_prelude = true,
            // In TLS 1.2, a handshake record after the ChangeCipherSpec is the Finished.
            Flight::KeyExchange if self.has_prelude => Flight::Finished,
            flight => flight,
        };
        let is_new = segment.sequence.wrapping_sub(self.sequence) as i32 > 0;
        let (turn, sampled) = (*self.turn(), self.sampled);
        if !is_new || turn.written_by.is_none() || turn.is_last || self.turns.len() == MAX_TURNS {
            return;
        }
        // The client may acknowledge more of the answer than the last sample showed.
        let answer_bytes = (self.server_sequence).map(|at| segment.acknowledged.wrapping_sub(at));
        if answer_bytes.is_some_and(|bytes| u64::from(bytes) > self.counters.written) {
            self.turn().note_write(sampled, segment.at);
        }
        let bytes_before = self.counters.received.max(turn.read_at_bytes);
        self.turns.push(Turn::new(segment.at, flight, bytes_before));
        (self.sequence, self.changed) = (segment.sequence, segment.at);
    }

    pub(super) fn server_sent(&mut self, segment: &Segment) {
        let is_new = (self.server_sequence).is_none_or(|first| first != segment.sequence);
        self.server_sequence.get_or_insert(segment.sequence);
        let (sampled, turn) = (self.sampled, self.turn());
        if is_new && turn.needs_answer && turn.written_by.is_none() {
            turn.answered = Some(segment.at);
            turn.note_write(sampled, segment.at);
        }
    }

    pub(super) fn is_due(&self, now: Nanos) -> bool {
        let is_answered = self.turns.last().is_some_and(|t| t.written_by.is_some());
        let is_client_s_turn = is_answered || self.counters.received == 0;
        let quiet = self.sampled.saturating_sub(self.changed);
        self.ended.is_none() && (!is_client_s_turn || now >= self.sampled + quiet / PATIENCE)
    }

    /// The kernel looked at the socket at some time from `before` to `after`.
    pub(super) fn sample(&mut self, socket: Socket, before: Nanos, after: Nanos) {
        let previous = std::mem::replace(&mut self.sampled, after);
        let is_unborn = self.counters.received == 0 && self.turns[0].written_by.is_none();
        let is_over = match socket {
            Socket::Open(counters) => self.sample_open(counters, previous, before, after),
            // Until the socket exists, the hello is in no queue.
            Socket::Absent if is_unborn => {
                let turn = self.turn();
                turn.arrived = turn.arrived.max(before);
                (turn.unaccepted_until, turn.unread_until) = (turn.arrived, turn.arrived);
                false
            }
            Socket::Absent | Socket::Closed => true,
        };
        if is_over || after.abs_diff(self.changed) > LONGEST_HANDSHAKE {
            self.ended = Some(after);
        }
    }

    /// Whether the server sent its ServerHello, and owes nothing. The socket may have closed before
    /// a sample showed the client's Finished, so that is not required.
    pub(super) fn is_answered(&self) -> bool {
        let is_done = |turn: &Turn| !turn.needs_answer || turn.answered.is_some();
        self.turns.iter().all(is_done)
    }

    /// Whether the client's last flight came, and the server answered all that it had to.
    fn is_complete(&self) -> bool {
        let is_final = |turn: &Turn| turn.is_last && turn.needs_answer == turn.written_by.is_some();
        self.turns.last().is_some_and(is_final)
    }

    /// Returns whether the handshake is over.
    fn sample_open(&mut self, now: Counters, previous: Nanos, before: Nanos, after: Nanos) -> bool {
        let earlier = std::mem::replace(&mut self.counters, now);
        if now != earlier {
            self.changed = after;
        }
        let turn = *self.turn();
        // No packet shows a Finished that does not share its segment with a ChangeCipherSpec.
        let has_more = now.received > earlier.received.max(turn.read_at_bytes) + PRELUDE_BYTES;
        if has_more && turn.written_by.is_some() && !turn.is_last {
            (self.turns).push(Turn::new(before, Flight::Finished, earlier.received));
        }
        // What was written before the hello is a greeting, as with STARTTLS.
        let is_answer = turn.written_by.is_some() || self.turns.len() == 1 && earlier.received > 0;
        if now.written > earlier.written && is_answer {
            self.turn().note_write(previous, after);
        }
        let turn = self.turn();
        if now.read < turn.read_at_bytes.min(now.received) && turn.written_by.is_none() {
            (turn.unread_until, turn.read_by) = (before.max(turn.arrived), None);
            if !now.is_accepted {
                turn.unaccepted_until = turn.unread_until;
            }
        } else if now.read >= turn.read_at_bytes || turn.written_by.is_some() {
            turn.read_by.get_or_insert(after);
        }
        turn.read_by.is_some() && self.is_complete()
    }

    fn turn(&mut self) -> &mut Turn {
        self.turns.last_mut().expect("a hello began the handshake")
    }
}
