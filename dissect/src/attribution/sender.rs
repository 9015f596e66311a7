//! A small model of a sender in slow start. It replays a flight's observed writes under other
//! conditions, and so answers both what a drop cost and what a change would do.

use super::Spent;
use super::flight::USUAL_WINDOW;
use crate::Cause;
use crate::time::Nanos;

/// BBR starts at 2/ln 2 windows in a round trip, which Linux rounds to this.
const PACING_GAIN: f64 = 2.77;

/// One flight's writes, and what they were sent through.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Model {
    pub(crate) writes: Vec<Write>,
    pub(crate) conditions: Conditions,
}

/// Bytes that the application handed over at once, after a pause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Write {
    pub(crate) bytes: u32,
    pub(crate) pause: Nanos,
    /// Whose pause it was.
    pub(crate) cause: Cause,
    /// The pause began only when all earlier bytes had left, as after a write that blocked.
    pub(crate) blocked: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Conditions {
    pub(crate) segment: u32,
    /// Bytes around each segment on the link, and of a bare ACK.
    pub(crate) header: u32,
    pub(crate) window: u32,
    /// The first allowance is QUIC's amplification limit.
    pub(crate) amplification: bool,
    pub(crate) one_way: Nanos,
    /// Nanoseconds for a byte, with the flight and against it.
    pub(crate) byte_time: f64,
    pub(crate) return_byte_time: f64,
    /// With Nagle's algorithm: how long the receiver delays the ACK that it waits for.
    pub(crate) nagle: Option<Nanos>,
    pub(crate) paced: bool,
    /// How many of the flight's bytes the receiver allows once so many are acknowledged.
    pub(crate) allowance: Vec<(u32, u32)>,
}

/// A moment of the replay, with the critical path that led to it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Moment {
    pub(crate) at: Nanos,
    pub(crate) spent: Spent,
    /// Round trips spent waiting for a window.
    pub(crate) rounds: u32,
}

/// When a flight's last byte left and arrived.
pub(crate) struct Replayed {
    pub(crate) sent: Moment,
    pub(crate) arrived: Moment,
}

impl Conditions {
    /// Segments whose ACKs do not grow the window, because it was not full (RFC 9002 §7.8).
    fn uncounted(&self) -> usize {
        let first = self.allowance.first().filter(|_| self.amplification);
        let allowed = first.map_or(0, |&(_, bytes)| bytes / self.segment);
        if allowed < self.window {
            allowed as usize
        } else {
            0
        }
    }
}

impl Moment {
    fn then(mut self, cause: Cause, time: Nanos) -> Self {
        self.at += time;
        self.spent[cause] += time;
        self
    }

    fn or_later(self, other: Self) -> Self {
        if other.at > self.at { other } else { self }
    }
}

/// A segment that has left: where it ends, and when it had cleared the bottleneck.
struct Cleared {
    end: u32,
    at: Moment,
}

/// The state of one replay.
struct Replay<'a> {
    conditions: &'a Conditions,
    segments: Vec<Cleared>,
    last_sent: Moment,
    last_short: Option<usize>,
}

impl Model {
    pub(crate) fn bytes(&self) -> u32 {
        self.writes.iter().map(|write| write.bytes).sum()
    }

    /// Changes the flight's size in its largest writes, which hold the shares and the chain.
    pub(crate) fn grow(&mut self, mut bytes: i64) {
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

    pub(crate) fn replay(&self) -> Replayed {
        let mut replay = Replay {
            conditions: &self.conditions,
            segments: Vec::new(),
            last_sent: Moment::default(),
            last_short: None,
        };
        for run in self.writes.chunk_by(|_, next| !next.blocked) {
            let (mut ready, mut end) = (replay.last_sent, replay.offset());
            let written = run.iter().map(|write| {
                // Writes in one burst still come one after another.
                (ready, end) = (
                    ready.then(write.cause, write.pause.max(1)),
                    end + write.bytes,
                );
                (ready, end)
            });
            replay.send(&written.collect::<Vec<_>>());
        }
        let cleared = replay
            .segments
            .last()
            .map_or(replay.last_sent, |last| last.at);
        Replayed {
            sent: replay.last_sent,
            arrived: cleared.then(Cause::Propagation, self.conditions.one_way),
        }
    }
}

impl Replay<'_> {
    fn offset(&self) -> u32 {
        self.segments.last().map_or(0, |last| last.end)
    }

    /// Sends a run of writes, each given by when it was ready and where it ends.
    fn send(&mut self, written: &[(Moment, u32)]) {
        let segment = self.conditions.segment;
        while let Some(&(ready, _)) = written.iter().find(|&&(_, end)| end > self.offset()) {
            let offset = self.offset();
            let available = |by: Moment| {
                let ready = written.iter().take_while(|(ready, _)| ready.at <= by.at);
                ready
                    .last()
                    .map_or(0, |&(_, end)| end.saturating_sub(offset))
                    .min(segment)
            };
            let mut sent = self.last_sent.or_later(ready).or_later(self.window_opens());
            sent = sent.or_later(self.receiver_allows(offset + available(sent)));
            if let (Some(delay), Some(short), true) = (
                self.conditions.nagle,
                self.last_short,
                available(sent) < segment,
            ) {
                let acked = self
                    .acknowledged(short, Cause::Nagle)
                    .then(Cause::Nagle, delay);
                let filled = written.iter().find(|&&(_, end)| end >= offset + segment);
                sent = sent.or_later(
                    filled
                        .map(|&(ready, _)| ready)
                        .filter(|r| r.at < acked.at)
                        .unwrap_or(acked),
                );
            }
            let bytes = available(sent);
            if bytes < segment {
                self.last_short = Some(self.segments.len());
            }
            let link_free = self
                .segments
                .last()
                .map_or(sent, |last| last.at.or_later(sent));
            let time = self.conditions.byte_time * f64::from(bytes + self.conditions.header);
            let at = link_free.then(Cause::Transmission, time as Nanos);
            self.segments.push(Cleared {
                end: offset + bytes,
                at,
            });
            self.last_sent = sent;
        }
    }

    /// Each ACK makes room for two segments: the one that it acknowledges, and one more.
    fn window_opens(&self) -> Moment {
        let Conditions {
            window,
            paced,
            one_way,
            ..
        } = *self.conditions;
        let number = self.segments.len();
        let mut opens = Moment::default();
        if let Some(beyond) = number.checked_sub(window as usize) {
            let uncounted = beyond.min(self.conditions.uncounted());
            opens = self.acknowledged(uncounted + (beyond - uncounted) / 2, Cause::Window);
        }
        // Linux paces in pairs, from the eleventh segment.
        if paced && number > USUAL_WINDOW as usize && number.is_multiple_of(2) {
            let pair = 4.0 * one_way as f64 / (PACING_GAIN * f64::from(window));
            opens = opens.or_later(self.last_sent.then(Cause::Window, pair as Nanos));
        }
        opens
    }

    /// When the receiver has room up to `end`.
    fn receiver_allows(&self, end: u32) -> Moment {
        let allowance = &self.conditions.allowance;
        let allows = |acked: u32| {
            let known = allowance.iter().rfind(|&&(at, _)| at <= acked);
            known.is_none_or(|&(_, room)| acked.saturating_add(room) >= end)
        };
        if allows(0) || self.segments.is_empty() {
            return Moment::default();
        }
        let enough = self.segments.iter().position(|segment| allows(segment.end));
        self.acknowledged(enough.unwrap_or(self.segments.len() - 1), Cause::Window)
    }

    /// When the ACK of a segment is back, with the round trip charged to `cause`.
    fn acknowledged(&self, number: usize, cause: Cause) -> Moment {
        let Conditions {
            one_way,
            return_byte_time,
            header,
            ..
        } = *self.conditions;
        let ack_time = (return_byte_time * f64::from(header)) as Nanos;
        let mut moment = self.segments[number].at.then(cause, 2 * one_way);
        moment.rounds += u32::from(cause == Cause::Window);
        moment.then(Cause::Transmission, ack_time)
    }
}
