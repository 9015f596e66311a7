//! Why each TCP segment left when it did.

mod feedback;
mod fit;
mod flight;
mod loss_cost;
mod waits;

use flight::Flight;
use loss_cost::LossCost;
use waits::Awaited;

use crate::base::limits::NEARBY;
use crate::base::offset::Offset;
use crate::base::thresholds::{FAR_TOLERANCE, SCHEDULING};
use crate::base::time::Nanos;
use crate::model::{Doubt, Evidence, Repair};
use crate::place::segments::timeout_floor;
use crate::place::{PlacedPacket, Timeline};
use crate::sender::{
    Course, Event, FlightModel, InitialWindow, PathReasons, Reason, Release, SenderReplay,
    Transfer, Wait,
};

/// Timers fire on a tick, and so up to this much early. A judgement.
const TIMER_TICK: Nanos = Nanos::millis(10);
/// A tail probe waits two smoothed round trips and, for a lone segment, a delayed ACK's 200 ms
/// (RFC 8985 §7.2). These are generous bounds on the two, by judgement.
const LATEST_PROBE: (i64, Nanos) = (4, Nanos::millis(300));

pub(super) struct Senders<'a> {
    timeline: &'a Timeline,
    reasons: PathReasons<'a>,
    flights: Vec<Flight>,
    transfers: Vec<Transfer>,
}

impl<'a> Senders<'a> {
    pub(super) fn new(
        timeline: &'a Timeline,
        reasons: PathReasons<'a>,
        server_window: Option<InitialWindow>,
    ) -> Self {
        let flights = Flight::all(timeline, server_window);
        Self {
            timeline,
            reasons,
            transfers: flights.iter().map(Flight::transfer).collect(),
            flights,
        }
    }

    /// A retransmission that overtook its own original saved the flight from a slow path.
    fn release_of_copy(&self, original: usize, copy: usize) -> Release {
        let reason = if self.timeline.packets[original].is_dropped() {
            self.reasons.loss(original, Reason::Drop)
        } else {
            self.reasons.delay(true)
        };
        let wait = Wait::new(reason, &[original, copy]);
        Release::new(Event::Departure(original), wait)
    }

    fn release_of_data(&self, flight: &Flight, position: usize) -> Release {
        let (index, awaited) = flight.packets[position];
        let before = position.checked_sub(1).map(|at| flight.packets[at].0);
        let reason = awaited.reason(self.timeline, flight, index);
        let after = before.map_or(Event::Question, Event::Departure);
        let before = before.unwrap_or(index);
        let wait = Wait::new(reason, &[before, index]);
        match awaited {
            Awaited::Ack { ack, .. } => Release {
                after: Event::Arrival {
                    packet: ack,
                    journey: Some(Wait::new(reason, &[before, ack, index])),
                },
                wait: self.late_ack(ack, index),
            },
            Awaited::Undecided(_, rule) => Release::new(after, wait.by(rule)),
            Awaited::Host | Awaited::Pacing => Release::new(after, wait),
        }
    }

    /// Rule: a kernel goes on as the ACK arrives, so a far one that went on later got it later.
    fn late_ack(&self, ack: usize, released: usize) -> Option<Wait> {
        let packet = &self.timeline.packets[released];
        let lag = packet.sent - self.timeline.packets[ack].arrived()?;
        (lag > FAR_TOLERANCE && !self.timeline.geometry.captured_at[packet.from])
            .then(|| Wait::new(self.reasons.delay(false), &[ack, released]))
    }

    /// The segment that drew an ACK for which the flight waited.
    fn drawn_by(&self, flight: &Flight, ack: usize) -> Option<usize> {
        let packets = &self.timeline.packets;
        let awaits = |&(_, awaited): &(usize, Awaited)| matches!(awaited, Awaited::Ack { ack: own, .. } if own == ack);
        let position = flight.packets.iter().position(awaits)?;
        let released = flight.packets[position].0;
        let named =
            (packets[ack].answers).filter(|&at| at != released && flight.holds(&packets[at]));
        let had_arrived = |&index: &usize| {
            let arrived = packets[index].arrived();
            arrived.is_some_and(|at| at <= packets[ack].sent + SCHEDULING)
        };
        let earlier = flight.packets[..position].iter().rev().take(NEARBY);
        let mut earlier = earlier.map(|&(index, _)| index);
        let before = earlier.clone().next().unwrap_or(released);
        Some(
            named
                .or_else(|| earlier.find(had_arrived))
                .unwrap_or(before),
        )
    }
}

impl SenderReplay for Senders<'_> {
    fn transfers(&self) -> &[Transfer] {
        &self.transfers
    }

    fn course(&self, transfer: usize) -> Course {
        let flight = &self.flights[transfer];
        let Some(cost) = LossCost::of(self.timeline, flight) else {
            return Course::Followed(None);
        };
        let crossing = self.reasons.crossing(self.transfers[transfer].asked);
        let (shares, rounds) = cost.shares(self.timeline, flight, &self.reasons, crossing);
        let charged =
            |share: loss_cost::Share| (Wait::new(share.reason, &share.packets), share.time);
        Course::Modelled(shares.into_iter().map(charged).collect(), rounds)
    }

    fn release(&self, transfer: usize, index: usize) -> Release {
        let (flight, packet) = (&self.flights[transfer], &self.timeline.packets[index]);
        let known = if packet.from != flight.from {
            self.drawn_by(flight, index).map(|packet| Release {
                after: Event::Arrival {
                    packet,
                    journey: None,
                },
                wait: None,
            })
        } else if let Some(original) = packet.original {
            Some(self.release_of_copy(original, index))
        } else {
            let position = flight.position_of(self.timeline, index);
            position.map(|position| self.release_of_data(flight, position))
        };
        known.unwrap_or_else(|| {
            let unknown = Reason::Undecided(Doubt::HostOrUnseenAck);
            Release::new(Event::Question, Wait::new(unknown, &[index]))
        })
    }

    /// Rule: what set off a retransmission shows in how long that took, and in whether later data
    /// arrived meanwhile, whose ACKs could tell the sender of the hole. Where a retransmission was
    /// lost too, the one that arrived is what counts.
    fn recovery(&self, dropped: usize, retransmission: usize) -> Evidence {
        let (timeline, dropped) = (self.timeline, &self.timeline.packets[dropped]);
        let own = || timeline.sent_by(dropped.from).map(|(_, packet)| packet);
        let copies =
            || own().filter(|copy| copy.overlaps(dropped.offsets()) && copy.sent > dropped.sent);
        let arrived = copies().filter(|copy| !copy.is_dropped());
        let again = arrived.min_by_key(|copy| copy.sent);
        let again = again.unwrap_or(&timeline.packets[retransmission]).sent;
        let followed = own().any(|later| {
            let is_later_data =
                later.start >= dropped.end && !later.is_empty() && later.is_first_copy();
            is_later_data && later.arrived().is_some_and(|at| at < again)
        });
        let repair = match timeline.geometry.peer_clock {
            _ if dropped.is_syn_ack() => Repair::SynAck,
            Some(_) if dropped.is_syn() => Repair::Syn,
            None if dropped.is_syn() => Repair::SynOrAnswer,
            _ => trigger(dropped, again - dropped.sent, timeline.rtt(), followed),
        };
        let lost_copies = copies().filter(|copy| copy.is_dropped() && copy.sent < again);
        Evidence::Drop {
            sender: dropped.from,
            repair,
            wait_us: (again - dropped.sent).as_micros(),
            lost_retransmissions: lost_copies.count() as u32,
            may_be_listen_queue: dropped.marks.may_be_ignored,
        }
    }

    fn model(&self, transfer: usize) -> FlightModel {
        self.flights[transfer].model(self.timeline)
    }

    fn window(&self, transfer: usize, has_stalled: bool) -> Option<InitialWindow> {
        let flight =
            Some(&self.flights[transfer]).filter(|own| !own.began_shrunk(self.timeline))?;
        Some(match flight.window(self.timeline).filter(|_| has_stalled) {
            Some(segments) => InitialWindow::Exactly(segments),
            None => InitialWindow::AtLeast(flight.first_burst(self.timeline)),
        })
    }

    fn unhindered_ends(&self, transfer: usize) -> Vec<Offset> {
        let packets = self.flights[transfer].packets.iter();
        let unhindered = packets.take_while(|(_, awaited)| !awaited.is_stall());
        let ends = unhindered.map(|&(index, _)| self.timeline.packets[index].end);
        ends.collect()
    }
}

/// What set off a retransmission after `wait`. `followed` says that later data arrived meanwhile.
fn trigger(dropped: &PlacedPacket, wait: Nanos, rtt: Nanos, followed: bool) -> Repair {
    // ACKs show a hole after one round trip, and the sender then allows for reordering
    // (RFC 8985 §6.2). Two round trips and a little is a generous bound, by judgement.
    let before_any_timer = (timeout_floor(dropped) - TIMER_TICK).max(rtt * 2 + FAR_TOLERANCE);
    match followed {
        true if wait < before_any_timer => Repair::Acks,
        false if wait < rtt * LATEST_PROBE.0 + LATEST_PROBE.1 => Repair::TailProbe,
        _ => Repair::Timeout,
    }
}
