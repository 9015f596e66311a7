//! One sender, replayed over the datagrams that reached it: its state at each event.

use smallvec::smallvec;

use super::AMPLIFICATION_FACTOR;
use super::recovery::{Recovery, Sent};
use crate::base::limits::NEARBY;
use crate::base::thresholds::{EARLIEST_TIMER, FAR_TOLERANCE, SCHEDULING};
use crate::base::time::Nanos;
use crate::model::Side;
use crate::observed::trace::{Ack, Part};
use crate::place::Timeline;
use crate::transport::quic::header::Level;

pub(super) struct History {
    /// Both in order of time.
    pub(super) departures: Vec<Departure>,
    pub(super) arrivals: Vec<Arrival>,
    /// For each of the sender's datagrams, by its index in the timeline, its place in `departures`.
    places: Vec<usize>,
    /// How exactly the sender's times are known.
    pub(super) tolerance: Nanos,
    /// From when a server evidently had no amplification limit.
    unlimited_since: Nanos,
}

/// A datagram of the sender's, and its state once that had left.
#[derive(Clone, Copy)]
pub(super) struct Departure {
    pub(super) index: usize,
    pub(super) at: Nanos,
    pub(super) bytes_in_flight: u32,
    /// All the payload of this attempt so far.
    pub(super) bytes_sent: u32,
    pub(super) has_lost: bool,
    /// It left as the probe timer fired.
    pub(super) is_on_timer: bool,
}

/// A datagram that reached the sender, and what that changed.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub(super) index: usize,
    pub(super) at: Nanos,
    /// It made room in the congestion window.
    pub(super) frees_window: bool,
    /// The payload that a server may now have sent, unless the client's address is validated.
    pub(super) limit: Option<u32>,
}

/// The replay in progress.
struct Sender<'a> {
    timeline: &'a Timeline,
    side: Side,
    recovery: Recovery,
    attempt: u8,
    limit: Option<u32>,
    /// The latest number in each space. Packets that cannot be read are numbered in their order.
    numbers: [u64; 3],
    /// When each of its Handshake packets arrived, with its number.
    delivered: Vec<(Nanos, u64)>,
    history: History,
}

impl History {
    pub(super) fn of(timeline: &Timeline, side: Side) -> Self {
        let is_near = timeline.geometry.captured_at[side];
        // A far sender may have had a datagram a little sooner than it seems.
        let lead = if is_near { Nanos::ZERO } else { FAR_TOLERANCE };
        let event =
            |(index, packet): (usize, &crate::place::PlacedPacket)| match packet.from == side {
                true => Some((packet.sent + lead, true, index)),
                false => Some((packet.arrived()?, false, index)),
            };
        let mut events = Vec::with_capacity(timeline.packets.len());
        events.extend(timeline.packets.iter().enumerate().filter_map(event));
        events.sort_unstable();
        let mut sender = Sender {
            timeline,
            side,
            recovery: Recovery::default(),
            attempt: 0,
            limit: (side == Side::Server).then_some(0),
            numbers: [0; 3],
            delivered: Vec::with_capacity(events.len()),
            history: Self {
                departures: Vec::with_capacity(events.len()),
                arrivals: Vec::with_capacity(events.len()),
                places: vec![0; timeline.packets.len()],
                tolerance: if is_near {
                    SCHEDULING
                } else {
                    lead + timeline.jitter * 2
                },
                unlimited_since: Nanos::MAX,
            },
        };
        for (at, is_own, index) in events {
            if is_own {
                sender.send(index)
            } else {
                sender.receive(index, at)
            }
        }
        sender.history
    }

    /// The place of one of the sender's datagrams among its departures.
    pub(super) fn place_of(&self, index: usize) -> usize {
        self.places[index]
    }

    /// Those after `since` and by `until`, as far as a rule looks.
    pub(super) fn arrivals_between(&self, since: Nanos, until: Nanos) -> &[Arrival] {
        let later = &self.arrivals[self.arrivals.partition_point(|own| own.at <= since)..];
        &later[..later.partition_point(|own| own.at <= until).min(NEARBY)]
    }

    /// The payload that the sender may have sent by then, if it had a limit.
    pub(super) fn limit_at(&self, moment: Nanos) -> Option<u32> {
        let known = &self.arrivals[..self.arrivals.partition_point(|own| own.at <= moment)];
        known
            .last()?
            .limit
            .filter(|_| moment < self.unlimited_since)
    }
}

impl Sender<'_> {
    fn send(&mut self, index: usize) {
        let (packet, contents) = (
            &self.timeline.packets[index],
            &self.timeline.datagrams[index],
        );
        let payload = packet.size.saturating_sub(self.timeline.header_bytes);
        let before = self
            .history
            .departures
            .last()
            .filter(|before| self.timeline.datagrams[before.index].attempt == contents.attempt);
        let bytes_before = before.map_or(0, |before| before.bytes_sent);
        let quiet_since = before.map_or(Nanos::ZERO, |before| before.at);
        self.note_limit_passed(index, bytes_before);
        self.begin(contents.attempt);

        self.recovery.detect_losses(packet.sent);
        let is_due = |due: Nanos| packet.sent - quiet_since >= (due - quiet_since) * EARLIEST_TIMER;
        let is_on_timer = contents.elicits_ack() && self.recovery.probe_due().is_some_and(is_due);
        if is_on_timer {
            self.recovery.on_probe_timeout();
        }
        if self.side == Side::Client && contents.part(Level::Handshake as u8).is_some() {
            self.recovery.discard(Level::Initial as u8);
        }
        // The datagram's bytes stay in flight with its last packet of the handshake.
        let mut bytes = payload;
        for part in contents
            .parts
            .iter()
            .rev()
            .filter(|part| part.space < Level::Application as u8)
        {
            let number = self.number_of(part, packet.marks.unseen);
            if part.space == Level::Handshake as u8 {
                self.delivered
                    .extend(packet.arrived().map(|at| (at, number)));
            }
            if part.elicits_ack {
                self.recovery.on_sent(Sent {
                    space: part.space,
                    number,
                    bytes: std::mem::take(&mut bytes),
                    at: packet.sent,
                });
            }
        }
        self.history.places[index] = self.history.departures.len();
        self.history.departures.push(Departure {
            index,
            at: packet.sent,
            bytes_in_flight: self.recovery.bytes_in_flight(),
            bytes_sent: bytes_before.saturating_add(payload),
            has_lost: self.recovery.has_lost,
            is_on_timer,
        });
    }

    /// A packet that no capture holds shares the number before it, and so leaves the window with that.
    fn number_of(&mut self, part: &Part, is_unseen: bool) -> u64 {
        let latest = &mut self.numbers[usize::from(part.space)];
        if !is_unseen {
            *latest = part.number().unwrap_or(*latest + 1);
        }
        *latest
    }

    /// Rule: a server that sends on when its credit is used up has no limit, as after a token from an
    /// earlier connection. If it does so in its first round, it never had one. Some let a whole
    /// datagram through while any credit is left.
    fn note_limit_passed(&mut self, index: usize, bytes_before: u32) {
        let (packet, history) = (&self.timeline.packets[index], &mut self.history);
        let unseen = history
            .departures
            .iter()
            .take(NEARBY)
            .map(|own| &self.timeline.packets[own.index]);
        let is_beyond = self
            .limit
            .is_some_and(|limit| limit > 0 && bytes_before >= limit);
        if is_beyond && !packet.marks.unseen && unseen.clone().all(|own| !own.marks.unseen) {
            let first = unseen
                .filter(|own| own.has_data())
                .map(|own| own.sent)
                .next();
            let is_first_round =
                first.is_none_or(|first| packet.sent - first <= self.timeline.geometry.one_way);
            history.unlimited_since = if is_first_round {
                Nanos::MIN
            } else {
                packet.sent
            };
            self.limit = None;
        }
    }

    fn receive(&mut self, index: usize, at: Nanos) {
        let (packet, contents) = (
            &self.timeline.packets[index],
            &self.timeline.datagrams[index],
        );
        self.begin(contents.attempt);
        let before = self.recovery.bytes_in_flight();
        for part in contents.parts.iter().filter(|part| !part.is_lost) {
            let is_handshake = part.space == Level::Handshake as u8;
            if is_handshake && self.side == Side::Server {
                self.recovery.discard(Level::Initial as u8);
            }
            let guess =
                (is_handshake && part.numbers.is_none()).then(|| self.guess_ack(packet.sent));
            if let Some(ack) = part.ack.as_ref().or(guess.flatten().as_ref()) {
                self.recovery.on_ack(part.space, ack, at);
            }
        }
        let credit = packet.size.saturating_sub(self.timeline.header_bytes) * AMPLIFICATION_FACTOR;
        let limit = self.limit.filter(|_| !contents.validates_address);
        self.limit = limit.map(|limit| limit.saturating_add(credit));
        self.history.arrivals.push(Arrival {
            index,
            at,
            frees_window: self.recovery.bytes_in_flight() < before,
            limit: self.limit,
        });
    }

    /// Rule: a Handshake packet that cannot be read acknowledges all that had reached its sender.
    fn guess_ack(&self, sent: Nanos) -> Option<Ack> {
        let mut delivered = self.delivered.iter().rev().take(NEARBY);
        let &(_, largest) = delivered.find(|&&(at, _)| at <= sent + FAR_TOLERANCE)?;
        Some(Ack {
            ranges: smallvec![0..largest + 1],
            delay: Nanos::ZERO,
        })
    }

    /// After a Retry, nothing is in flight, and the server has no state (RFC 9002 §6.3).
    fn begin(&mut self, attempt: u8) {
        if attempt > self.attempt {
            self.attempt = attempt;
            self.recovery = Recovery::default();
            self.limit = (self.side == Side::Server).then_some(0);
        }
    }
}
