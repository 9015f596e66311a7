//! Walks one flight at a time backwards, from its arrival to the flight that asked for it.

use super::flight::Flight;
use super::release::{Hold, Release};
use super::sender::Model;
use super::stall::{Kind, Stall};
use super::{Attribution, Stretch};
use crate::Cause;
use crate::time::Nanos;
use crate::timeline::{Evidence, NOISE, Passage, Timeline};

pub(super) struct Walk<'a> {
    timeline: &'a Timeline,
    /// Latest first.
    path: Vec<Stretch>,
    stalls: Vec<Stall>,
    window_rounds: u32,
    flawed: bool,
    /// The flight at hand.
    number: usize,
    /// Everything after `cursor` is charged, and the flight at hand goes back to `floor`.
    cursor: Nanos,
    floor: Nanos,
    /// The stretch of the later flight's first pause, which a doubtful arrival takes back.
    opening: Option<usize>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(timeline: &'a Timeline) -> Self {
        Self {
            timeline,
            path: Vec::with_capacity(24),
            stalls: Vec::new(),
            window_rounds: 0,
            flawed: timeline.is_flawed(),
            number: 0,
            cursor: timeline.end,
            floor: 0,
            opening: None,
        }
    }

    pub(super) fn flight(&mut self, number: usize, flight: &Flight) {
        (self.number, self.floor) = (number, flight.asked);
        self.doubt_opening(flight);
        // Only a capture whose last flight is missing leaves time after it.
        self.charge(Cause::Unattributed, flight.completed, flight.completed_by);
        let drop = flight.first_drop(self.timeline);
        if drop.is_some() || flight.began_shrunk(self.timeline) {
            self.replay(flight, drop, Cause::Loss);
        } else if let Some(repeat) = flight.false_alarm(self.timeline) {
            self.replay(flight, Some(repeat), Cause::NetworkQueue);
        } else {
            self.follow(flight);
        }
        let host = Cause::host(flight.from);
        self.opening = self
            .path
            .len()
            .checked_sub(1)
            .filter(|&at| self.path[at].cause == host);
    }

    pub(super) fn finish(mut self, flights: Vec<Flight>) -> Attribution {
        self.floor = 0;
        self.charge(Cause::Unattributed, 0, 0);
        self.path.reverse();
        self.stalls.reverse();
        Attribution {
            flights,
            path: self.path,
            stalls: self.stalls,
            window_rounds: self.window_rounds,
        }
    }

    /// Charges the time from `start` to the cursor, which led to `passage`. Returns how much of
    /// it lies within the handshake as the first capture saw it.
    fn charge(&mut self, cause: Cause, start: Nanos, passage: usize) -> Nanos {
        let cause = match cause {
            Cause::Propagation if !self.timeline.delay_known => Cause::Unattributed,
            Cause::NetworkQueue if self.flawed => Cause::Unattributed,
            cause => cause,
        };
        let (start, end) = (start.max(self.floor).max(0), self.cursor);
        if start >= end {
            return 0;
        }
        self.cursor = start;
        match self.path.last_mut() {
            Some(later) if later.cause == cause => later.start = start,
            _ => {
                let frame = self.timeline.passages[passage].frame;
                self.path.push(Stretch {
                    cause,
                    start,
                    end,
                    frame,
                });
            }
        }
        end - start
    }

    /// Adds to the flight's stall of this kind. The earliest evidence, which comes last, stands.
    fn note(&mut self, kind: Kind, cost: Nanos, passages: &[usize]) {
        let kind = if self.flawed && kind.cause() == Cause::NetworkQueue {
            Kind::QueueOrCapture
        } else {
            kind
        };
        let (flight, passages) = (self.number, passages.to_vec());
        let same = |stall: &&mut Stall| stall.flight == flight && stall.kind.is_like(&kind);
        match self.stalls.iter_mut().find(same) {
            Some(stall) => {
                *stall = Stall {
                    flight,
                    kind,
                    passages,
                    cost: stall.cost + cost,
                }
            }
            None => self.stalls.push(Stall {
                flight,
                kind,
                passages,
                cost,
            }),
        }
    }

    /// If the flight may have arrived later than assumed, so much of the answer's pause is in doubt.
    fn doubt_opening(&mut self, flight: &Flight) {
        let completing = &self.timeline.passages[flight.completed_by];
        let receiver = flight.from.other();
        let undated = completing.arrival == Evidence::Assumed
            || !(self.timeline.witnessed[receiver] || self.timeline.clocked[receiver]);
        let doubt = completing.doubt + if undated { self.timeline.jitter } else { 0 };
        let Some(opening) = self.opening.filter(|_| doubt > 0).map(|at| self.path[at]) else {
            return;
        };
        self.path.pop();
        self.cursor = opening.end;
        let certain = opening.start + doubt;
        if certain < opening.end {
            self.path.push(Stretch {
                start: certain,
                ..opening
            });
            self.cursor = certain;
        }
        let cost = self.charge(Cause::Unattributed, opening.start, flight.completed_by);
        self.note(Kind::QueueOrHost, cost, &[flight.completed_by]);
    }

    /// Follows what released each packet, for a flight that lost none.
    fn follow(&mut self, flight: &Flight) {
        let timeline = self.timeline;
        let mut index = self
            .transit(flight, flight.completed_by, Cause::Propagation)
            .0;
        // Every step moves to an earlier packet; the bound is for damaged captures.
        for _ in 0..2 * timeline.passages.len() {
            if self.cursor <= self.floor.max(0) {
                return;
            }
            if let Some(original) = timeline.passages[index].repeats {
                index = self.repeat(index, original);
                continue;
            }
            let Some(position) = flight.packets.iter().position(|&(at, _)| at == index) else {
                break;
            };
            let before = position.checked_sub(1).map(|at| flight.packets[at].0);
            let since = before.map_or(self.floor, |before| timeline.passages[before].sent);
            let (cause, kind) = match flight.packets[position].1 {
                Release::Ack {
                    ack,
                    hold,
                    in_flight,
                } => {
                    index = self.round_trip(
                        flight,
                        [before.unwrap_or(index), ack, index],
                        hold,
                        in_flight,
                    );
                    continue;
                }
                Release::Host => (Cause::host(flight.from), None),
                Release::Pacing => (Cause::Window, Some(Kind::Pacing)),
                Release::HostOrTimer => (Cause::Unattributed, Some(Kind::HostOrTimer)),
                Release::Unexplained => (Cause::Unattributed, Some(Kind::Unexplained)),
            };
            let cost = self.charge(cause, since, index);
            if let Some(kind) = kind {
                self.note(kind, cost, &[before.unwrap_or(index), index]);
            }
            index = before.unwrap_or(index);
        }
        let cost = self.charge(Cause::Unattributed, self.floor, index);
        self.note(Kind::Unexplained, cost, &[index]);
    }

    /// A repeat that overtook its own original saved the flight from a slow path, not from a drop.
    fn repeat(&mut self, repeat: usize, original: usize) -> usize {
        let first = &self.timeline.passages[original];
        let (cause, kind) = match first.arrived {
            Some(_) => (Cause::NetworkQueue, Kind::Reordering),
            None => (Cause::Loss, Kind::Drop),
        };
        let cost = self.charge(cause, first.sent, repeat);
        self.note(kind, cost, &[original, repeat]);
        original
    }

    /// Charges the wait for an ACK and the ACK's whole round trip to what made it necessary.
    /// `evidence` is the packet before the stall, the ACK, and the packet that it released.
    fn round_trip(
        &mut self,
        flight: &Flight,
        evidence: [usize; 3],
        hold: Hold,
        in_flight: u32,
    ) -> usize {
        let (timeline, [before, ack, released]) = (self.timeline, evidence);
        let kind = Kind::Held {
            hold,
            in_flight,
            over: flight.end.saturating_sub(timeline.passages[released].start),
        };
        let cause = kind.cause();
        let arrived = timeline.passages[ack].arrived.unwrap_or(self.cursor);
        if !timeline.witnessed[flight.from] && self.cursor - arrived > 2 * NOISE {
            let cost = self.charge(Cause::NetworkQueue, arrived, released);
            self.note(Kind::Queueing, cost, &[ack, released]);
        }
        let mut cost = self.charge(cause, arrived, released);
        cost += self.transit(flight, ack, cause).1;

        let reached = |index: &usize| {
            timeline.passages[*index]
                .arrived
                .is_some_and(|at| at <= self.cursor + NOISE)
        };
        let asked = (timeline.passages[ack]
            .trigger
            .filter(|&at| at != released && flight.holds(&timeline.passages[at])))
        .or_else(|| {
            flight
                .packets
                .iter()
                .map(|&(at, _)| at)
                .take_while(|&at| at != released)
                .filter(reached)
                .last()
        })
        .unwrap_or(before);
        cost += self.charge(
            cause,
            timeline.passages[asked].arrived.unwrap_or(self.floor),
            ack,
        );
        let (asked, transit) = self.transit(flight, asked, cause);
        cost += transit;
        if cost > 0 {
            // A wait that is too short for a finding is no round trip to speak of either.
            let counts = cost >= timeline.one_way && cost >= Stall::least_cost(timeline);
            self.window_rounds += u32::from(cause == Cause::Window && counts);
            self.note(kind, cost, &evidence);
        }
        asked
    }

    /// Charges a passage from its arrival back to its departure, with the path's least delay going
    /// to `cause`. On a busy link the path runs through the packets ahead of it. Returns the
    /// passage at whose departure the cursor stands, and what was charged to `cause`.
    fn transit(&mut self, flight: &Flight, mut index: usize, cause: Cause) -> (usize, Nanos) {
        let timeline = self.timeline;
        let arrival =
            |passage: &Passage| passage.arrived.unwrap_or(passage.sent + timeline.one_way);
        let (last, mut passage) = (index, &timeline.passages[index]);
        // The least delay is charged first, so that a capture at the sender cuts it off.
        let cost = self.charge(cause, arrival(passage) - timeline.one_way, last);
        loop {
            let ahead = self.ahead_on_link(flight, index);
            let entered = ahead.map_or(passage.sent, |at| {
                arrival(&timeline.passages[at]) - timeline.one_way
            });
            let own = timeline.transmission(passage.from, passage.size);
            // What the estimate of the rate misses is still the link's.
            let start = if self.cursor - entered <= own * 5 / 4 {
                entered
            } else {
                self.cursor - own
            };
            let cleared = arrival(passage) - timeline.one_way;
            let link = self.charge(Cause::Transmission, start.max(cleared - own * 5 / 4), last);
            let queue = self.charge(Cause::NetworkQueue, entered, last);
            if link > 0 {
                self.note(Kind::SlowLink, link, &[index, last]);
            }
            if queue > NOISE / 4 {
                let kind = if passage.overtaken {
                    Kind::Reordering
                } else {
                    Kind::Queueing
                };
                self.note(kind, queue, &[index]);
            }
            let Some(ahead) = ahead else {
                return (index, cost);
            };
            (index, passage) = (ahead, &timeline.passages[ahead]);
        }
    }

    /// The packet of the flight that still held the bottleneck when this one got there.
    fn ahead_on_link(&self, flight: &Flight, index: usize) -> Option<usize> {
        let timeline = self.timeline;
        let passage = &timeline.passages[index];
        if passage.from != flight.from
            || timeline.byte_time[flight.from] == 0.0
            || passage.overtaken
        {
            return None;
        }
        let members = timeline
            .sent_by(flight.from)
            .filter(|(_, passage)| flight.holds(passage));
        let earlier = members.filter_map(|(at, passage)| Some((passage.arrived?, at)));
        let (cleared, ahead) = earlier
            .filter(|&(arrived, _)| Some(arrived) < passage.arrived)
            .max()?;
        (cleared > passage.sent + timeline.one_way).then_some(ahead)
    }

    /// A flight whose sender was set back, by the passage `culprit` or before it began, costs what
    /// the sender model says it would have otherwise. The rest goes to `setback`.
    fn replay(&mut self, flight: &Flight, culprit: Option<usize>, setback: Cause) {
        let timeline = self.timeline;
        let model = Model::of(timeline, flight).replay().arrived;
        let completing = &timeline.passages[flight.completed_by];
        let mut spent = model.spent;
        let busy = timeline.byte_time[flight.from] > 0.0;
        let late = flight.completed - completing.sent - timeline.one_way;
        spent[Cause::NetworkQueue] = if late > NOISE && !busy { late } else { 0 };
        let mut rest = flight.completed - flight.asked - spent.total();
        if rest < NOISE && spent[Cause::Window] > 0 {
            spent[Cause::Window] = (spent[Cause::Window] + std::mem::take(&mut rest)).max(0);
        }
        spent[setback] += rest.max(0);

        // Only unseen packets exceed the window that is assumed, and a larger one fits as well.
        let guessed = spent[Cause::Window] > 0 && flight.may_have_fitted(timeline);
        if guessed {
            spent[Cause::Unattributed] += std::mem::take(&mut spent[Cause::Window]);
        }

        let host = Cause::host(flight.from);
        let latest_first = [
            Cause::Propagation,
            Cause::Transmission,
            Cause::NetworkQueue,
            Cause::Loss,
            Cause::Nagle,
            Cause::Window,
            Cause::Unattributed,
        ];
        let mut start = flight.completed;
        for cause in latest_first {
            start -= spent[cause];
            spent[cause] = self.charge(cause, start, flight.completed_by);
        }
        self.charge(host, self.floor, flight.packets[0].0);
        self.window_rounds += if spent[Cause::Window] > 0 {
            model.rounds
        } else {
            0
        };
        if let (Cause::NetworkQueue, Some(repeat)) = (setback, culprit) {
            let original = timeline.passages[repeat].repeats.unwrap_or(repeat);
            self.note(
                Kind::Reordering,
                std::mem::take(&mut spent[setback]),
                &[original, repeat],
            );
        }
        if guessed {
            let cost = std::mem::take(&mut spent[Cause::Unattributed]);
            self.note(Kind::WindowOrDrop, cost, &[flight.completed_by]);
        }
        let drop = culprit.filter(|_| setback == Cause::Loss);
        for stall in Stall::of_replay(timeline, flight, drop, &spent, flight.asked + model.at) {
            self.note(stall.0, stall.1, &stall.2);
        }
    }
}
