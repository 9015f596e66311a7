//! One flight in slow start, on a path that drops nothing.

use crate::base::byte_time::ByteTime;
use crate::base::time::Nanos;
use crate::model::{Breakdown, Cause, Key, Side};

/// BBR starts at 2/ln 2 windows in a round trip, which Linux rounds to this.
const PACING_GAIN: f64 = 2.77;
/// Linux paces nothing of a connection's first ten segments, and the rest in pairs.
pub(crate) const UNPACED_SEGMENTS: usize = 10;

/// Time by cause.
pub(crate) type Spent = Breakdown<Cause, Nanos, { Cause::ALL.len() }>;

/// One flight's writes, and what they are sent through.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FlightModel {
    pub(crate) writes: Vec<Write>,
    pub(crate) constraints: Constraints,
}

/// Bytes that the application hands over at once, after a pause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Write {
    pub(crate) bytes: u32,
    pub(crate) pause: Nanos,
    /// Whose pause it is.
    pub(crate) cause: Cause,
    /// The pause begins only when all earlier bytes have left, as after a write that blocked.
    pub(crate) blocked: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Constraints {
    pub(crate) segment: u32,
    /// Bytes around each segment on the link, and of a pure ACK.
    pub(crate) header: u32,
    /// Bytes of each segment that hold no TLS, where the writes count them.
    pub(crate) framing: u32,
    /// The segments that the congestion window lets leave at first.
    pub(crate) window: u32,
    /// The segments that may leave before the first ACK validates the receiver's address.
    pub(crate) amplification: Option<u32>,
    /// How many more bytes the receiver allows once so many are acknowledged, in order.
    pub(crate) receive_window: Vec<(u32, u32)>,
    pub(crate) one_way: Nanos,
    /// With the flight, and against it.
    pub(crate) byte_time: ByteTime,
    pub(crate) return_byte_time: ByteTime,
    /// With Nagle's algorithm: how long the receiver delays the ACK that it waits for.
    pub(crate) nagle: Option<Nanos>,
    pub(crate) paced: bool,
    /// After this long without an answer, the whole flight is sent again.
    pub(crate) flight_timer: Option<Nanos>,
}

/// A moment of the flight, with the critical path that led to it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Moment {
    pub(crate) at: Nanos,
    pub(crate) spent: Spent,
    /// Round trips spent waiting for a window.
    pub(crate) rounds: u32,
}

/// How a flight went.
pub(crate) struct Delivery {
    /// When its last byte left, and arrived.
    pub(crate) sent: Moment,
    pub(crate) arrived: Moment,
    pub(crate) segments: u32,
    /// What left before the sender first had to wait for a window.
    pub(crate) first_round_bytes: u32,
}

impl Write {
    /// A write that follows the one before at once.
    pub(crate) fn prompt(bytes: u32, cause: Cause) -> Self {
        Self {
            bytes,
            pause: Nanos::ZERO,
            cause,
            blocked: false,
        }
    }
}

impl FlightModel {
    /// A flight that is written at once.
    pub(crate) fn prompt(bytes: u32, from: Side, constraints: Constraints) -> Self {
        Self {
            writes: vec![Write::prompt(bytes, Cause::host(from))],
            constraints,
        }
    }

    pub(crate) fn bytes(&self) -> u32 {
        self.writes.iter().map(|write| write.bytes).sum()
    }

    /// Changes the flight's size in its largest writes, which hold the shares and the chain.
    pub(crate) fn grow(&mut self, bytes: i64) {
        let Constraints {
            segment, framing, ..
        } = self.constraints;
        let mut bytes =
            bytes * i64::from(segment) / i64::from(segment.saturating_sub(framing).max(1));
        while bytes != 0 {
            let Some(largest) = self.writes.iter_mut().max_by_key(|write| write.bytes) else {
                return;
            };
            let size = (i64::from(largest.bytes) + bytes).clamp(1, 1 << 24);
            if size == i64::from(largest.bytes) {
                return;
            }
            (bytes, largest.bytes) = (bytes - (size - i64::from(largest.bytes)), size as u32);
        }
    }

    /// Cuts the flight into writes of these sizes. Each pause stays about where it was.
    pub(crate) fn rewrite(&mut self, sizes: &[u32]) {
        let (mut old, mut old_start, mut end) = (
            std::mem::take(&mut self.writes).into_iter().peekable(),
            0,
            0,
        );
        for (number, &bytes) in sizes.iter().enumerate() {
            let mut write = Write::prompt(bytes, Cause::Server);
            end = if number + 1 == sizes.len() {
                u32::MAX
            } else {
                end + bytes
            };
            while let Some(begun) = old.next_if(|_| old_start < end) {
                old_start += begun.bytes;
                write.cause = if begun.pause > write.pause {
                    begun.cause
                } else {
                    write.cause
                };
                write.pause += begun.pause;
                write.blocked |= begun.blocked;
            }
            self.writes.push(write);
        }
    }

    fn send(&self) -> Sender<'_> {
        let expected = self.bytes() / self.constraints.segment + self.writes.len() as u32;
        let mut sender = Sender::new(&self.constraints, expected as usize);
        for run in self.writes.chunk_by(|_, next| !next.blocked) {
            let (mut ready, mut end) = (sender.last_sent, sender.sent_bytes());
            let written = run.iter().map(|write| {
                // Writes in one burst still come one after another.
                ready = ready.then(write.cause, write.pause.max(Nanos(1)));
                end += write.bytes;
                (ready, end)
            });
            sender.send(&written.collect::<Vec<_>>());
        }
        sender
    }

    /// The congestion window that it leaves to the next flight. A window grows only while at least
    /// half of it is in use (RFC 7661, as Linux has it), and in quinn not behind the amplification limit.
    pub(crate) fn window_after(&self) -> u32 {
        if self.constraints.amplification.is_some() {
            return self.constraints.window;
        }
        let (window, sent) = (self.constraints.window, self.play().segments);
        let (mut largest_round, mut round, mut left) = (0, window.max(1), sent);
        while left > 0 {
            let now = round.min(left);
            (largest_round, round, left) =
                (largest_round.max(now), round.saturating_mul(2), left - now);
        }
        window
            .saturating_add(sent)
            .min(2 * largest_round)
            .max(window)
    }

    pub(crate) fn play(&self) -> Delivery {
        let sender = self.send();
        let cleared = sender
            .segments
            .last()
            .map_or(sender.last_sent, |last| last.cleared);
        Delivery {
            sent: sender.last_sent,
            arrived: cleared.then(Cause::Propagation, self.constraints.one_way),
            segments: sender.segments.len() as u32,
            first_round_bytes: sender.first_round_bytes,
        }
    }
}

impl Constraints {
    /// How many segments may have left once so many are acknowledged. Each ACK makes room for the
    /// one that it acknowledges, and grows the window by one more.
    fn segments_allowed(&self, acked: u32) -> u32 {
        let Some(limit) = self.amplification else {
            return self.window.saturating_add(2 * acked);
        };
        // A window that the limit kept from filling does not grow (RFC 9002 §7.8). A smaller one
        // gets no credit for overtaking it, although in quinn it does.
        let first_round = limit.min(self.window);
        let early_growth = acked.min(first_round).min(limit - first_round);
        match acked {
            0 => first_round,
            _ => self
                .window
                .saturating_add(acked + early_growth + acked.saturating_sub(first_round)),
        }
    }

    pub(crate) fn receiver_allows(&self, acked_bytes: u32, end: u32) -> bool {
        let known = (self.receive_window).partition_point(|&(acked, _)| acked <= acked_bytes);
        let room = self.receive_window[..known].last().map(|&(_, room)| room);
        room.is_none_or(|room| acked_bytes.saturating_add(room) >= end)
    }
}

impl Moment {
    fn then(mut self, cause: Cause, time: Nanos) -> Self {
        self.at += time;
        self.spent[cause] += time;
        self
    }

    fn wait_for(&mut self, other: &Self) {
        if other.at > self.at {
            *self = *other;
        }
    }
}

/// A segment that has left: where it ends, and when it had cleared the bottleneck.
struct Segment {
    end: u32,
    cleared: Moment,
}

struct Sender<'a> {
    constraints: &'a Constraints,
    segments: Vec<Segment>,
    last_sent: Moment,
    last_short: Option<usize>,
    /// How many ACKs the sender has had to wait for.
    acks_awaited: usize,
    /// When the last of those was back.
    last_ack: Moment,
    first_round_bytes: u32,
}

impl<'a> Sender<'a> {
    fn new(constraints: &'a Constraints, expected_segments: usize) -> Self {
        Self {
            constraints,
            segments: Vec::with_capacity(expected_segments),
            last_sent: Moment::default(),
            last_short: None,
            acks_awaited: 0,
            last_ack: Moment::default(),
            first_round_bytes: 0,
        }
    }

    fn sent_bytes(&self) -> u32 {
        self.segments.last().map_or(0, |last| last.end)
    }

    /// Sends a run of writes, each given by when it is ready and where it ends. Those that are
    /// ready by the time that a segment leaves merge into it.
    fn send(&mut self, written: &[(Moment, u32)]) {
        let segment = self.constraints.segment;
        let ready_up_to = |end: u32| {
            let write = written.get(written.partition_point(|&(_, own)| own < end));
            write.map(|(ready, _)| ready)
        };
        while let Some(ready) = ready_up_to(self.sent_bytes() + 1) {
            let start = self.sent_bytes();
            let available = |by: Nanos| {
                let ready = &written[..written.partition_point(|(ready, _)| ready.at <= by)];
                ready
                    .last()
                    .map_or(0, |&(_, end)| end.saturating_sub(start))
                    .min(segment)
            };
            let mut sent = self.last_sent;
            sent.wait_for(ready);
            self.await_congestion_window();
            sent.wait_for(&self.last_ack);
            if let Some(paced) = self.paced() {
                sent.wait_for(&paced);
            }
            self.await_receive_window(start + available(sent.at));
            sent.wait_for(&self.last_ack);
            if let (Some(delay), Some(short)) = (self.constraints.nagle, self.last_short)
                && available(sent.at) < segment
            {
                let acked = self.ack_of(short, Cause::Nagle).then(Cause::Nagle, delay);
                let filled = ready_up_to(start + segment).filter(|filled| filled.at < acked.at);
                sent.wait_for(filled.unwrap_or(&acked));
            }
            self.emit(sent, available(sent.at));
        }
    }

    fn emit(&mut self, sent: Moment, bytes: u32) {
        let Constraints {
            segment,
            header,
            byte_time,
            ..
        } = *self.constraints;
        if bytes < segment {
            self.last_short = Some(self.segments.len());
        }
        if self.acks_awaited == 0 {
            self.first_round_bytes += bytes;
        }
        let link_free = self.segments.last().map(|last| &last.cleared);
        let link_free = *link_free.filter(|free| free.at >= sent.at).unwrap_or(&sent);
        self.segments.push(Segment {
            end: self.sent_bytes() + bytes,
            cleared: link_free.then(Cause::Transmission, byte_time.of(bytes + header)),
        });
        self.last_sent = sent;
    }

    /// The amplification limit counts as a window here.
    fn await_congestion_window(&mut self) {
        let (number, constraints) = (self.segments.len(), self.constraints);
        let allowed = |acks: usize| constraints.segments_allowed(acks as u32) as usize;
        while self.acks_awaited < number && allowed(self.acks_awaited) <= number {
            self.await_ack();
        }
    }

    /// When pacing lets the next segment go.
    fn paced(&self) -> Option<Moment> {
        let (
            Constraints {
                window,
                paced,
                one_way,
                ..
            },
            number,
        ) = (self.constraints, self.segments.len());
        let pair =
            || Nanos((2.0 * (*one_way * 2).0 as f64 / (PACING_GAIN * f64::from(*window))) as i64);
        (*paced && number > UNPACED_SEGMENTS && number.is_multiple_of(2))
            .then(|| self.last_sent.then(Cause::Window, pair()))
    }

    fn await_receive_window(&mut self, end: u32) {
        while self.acks_awaited < self.segments.len() {
            let acked = self.segments[..self.acks_awaited]
                .last()
                .map_or(0, |last| last.end);
            if self.constraints.receiver_allows(acked, end) {
                break;
            }
            self.await_ack();
        }
    }

    fn await_ack(&mut self) {
        self.last_ack = self.ack_of(self.acks_awaited, Cause::Window);
        self.acks_awaited += 1;
    }

    /// When the ACK of a segment is back, with the round trip charged to `cause`.
    fn ack_of(&self, number: usize, cause: Cause) -> Moment {
        let Constraints {
            one_way,
            return_byte_time,
            header,
            ..
        } = *self.constraints;
        let mut moment = self.segments[number].cleared.then(cause, one_way * 2);
        moment.rounds += u32::from(cause == Cause::Window);
        moment.then(Cause::Transmission, return_byte_time.of(header))
    }
}
