//! Why each QUIC datagram left when it did. Each sender is replayed by RFC 9002 over the datagrams
//! that reached it, and what stacks choose for themselves is learnt from the capture.

mod answers;
mod flight;
mod history;
mod model;
mod opening;
mod pauses;
pub(super) mod recovery;
mod retransmissions;
mod without_loss;

use std::cell::OnceCell;

use history::{Departure, History};

use crate::base::time::Nanos;
use crate::model::{Doubt, Evidence, PerSide, Repair};
use crate::place::Timeline;
use crate::sender::{
    Course, Event, FlightModel, InitialWindow, PathReasons, Reason, Release, SenderReplay,
    Transfer, Wait, datagram_transfers,
};

/// A server may send so many times what it has received from an address that is not validated
/// (RFC 9000 §8.1).
pub(super) const AMPLIFICATION_FACTOR: u32 = 3;
/// A server with less credit than this cannot send a useful datagram. A judgement.
pub(super) const USELESS_CREDIT: u32 = 100;
/// ACKs reveal a loss within so many round trips, with the time threshold. A judgement.
const ROUND_TRIPS_BY_ACKS: i64 = 2;

pub(super) struct Senders<'a> {
    timeline: &'a Timeline,
    reasons: PathReasons<'a>,
    transfers: Vec<Transfer>,
    histories: PerSide<History>,
    /// The datagrams with a part of the ServerHello.
    hellos: OnceCell<Vec<usize>>,
}

impl<'a> Senders<'a> {
    pub(super) fn new(timeline: &'a Timeline, reasons: PathReasons<'a>) -> Self {
        Self {
            timeline,
            reasons,
            transfers: datagram_transfers(timeline),
            histories: PerSide::from_fn(|side| History::of(timeline, side)),
            hellos: OnceCell::new(),
        }
    }

    /// The other side's transfer that asked for this one.
    fn question_of(&self, transfer: &Transfer) -> Option<&Transfer> {
        let mut others = self.transfers.iter();
        others.find(|own| own.from != transfer.from && own.completed == transfer.asked)
    }

    fn history(&self, index: usize) -> &History {
        &self.histories[self.timeline.packets[index].from]
    }

    /// The departures of a datagram's sender, up to and with its own.
    fn departures_until(&self, index: usize) -> &[Departure] {
        let history = self.history(index);
        &history.departures[..=history.place_of(index)]
    }

    fn departure(&self, index: usize) -> Departure {
        let departures = self.departures_until(index);
        departures[departures.len() - 1]
    }

    fn sent(&self, index: usize) -> Nanos {
        self.timeline.packets[index].sent
    }

    fn is_near(&self, index: usize) -> bool {
        self.timeline.geometry.captured_at[self.timeline.packets[index].from]
    }

    fn payload(&self, index: usize) -> u32 {
        self.timeline.packets[index]
            .size
            .saturating_sub(self.timeline.header_bytes)
    }

    fn host(&self, packets: &[usize]) -> Wait {
        let own = packets[packets.len() - 1];
        Wait::new(Reason::Host(self.timeline.packets[own].from), packets)
    }
}

fn undecided(doubt: Doubt, packets: &[usize], rule: &'static str) -> Wait {
    Wait::new(Reason::Undecided(doubt), packets).by(rule)
}

fn may_be_unread_copy(packets: &[usize]) -> Wait {
    let rule = "Without keys, a retransmission looks like new data";
    undecided(Doubt::HostOrTimer, packets, rule)
}

impl SenderReplay for Senders<'_> {
    fn transfers(&self) -> &[Transfer] {
        &self.transfers
    }

    fn course(&self, transfer: usize) -> Course {
        let transfer = Some(&self.transfers[transfer]).filter(|_| self.timeline.geometry.is_timed);
        Course::Followed(transfer.and_then(|transfer| self.without_loss(transfer)))
    }

    fn release(&self, transfer: usize, index: usize) -> Release {
        let (transfer, packet) = (&self.transfers[transfer], &self.timeline.packets[index]);
        let is_lost = |original: usize| self.timeline.datagrams[original].has_lost_data();
        let first = transfer.firsts.iter().position(|&first| first == index);
        let known = match first.filter(|_| !packet.original.is_some_and(is_lost)) {
            Some(position) => Some(self.release_of_first(transfer, position)),
            None if packet.from == transfer.from
                && (packet.has_data() || self.timeline.datagrams[index].restart.is_some()) =>
            {
                Some(self.release_of_copy(transfer, index))
            }
            None => self.release_of_answer(index),
        };
        let mut release = known.unwrap_or_else(|| {
            let rule = "No event that its sender saw explains the datagram";
            Release::new(
                Event::Question,
                undecided(Doubt::HostOrTimer, &[index], rule),
            )
        });
        // A round trip that was never measured may be mostly a host's time.
        if let Event::Arrival { journey, .. } = &mut release.after
            && !self.timeline.geometry.is_timed
        {
            *journey = None;
        }
        release
    }

    fn recovery(&self, dropped: usize, retransmission: usize) -> Evidence {
        let (timeline, lost) = (self.timeline, &self.timeline.packets[dropped]);
        let copies = || {
            timeline
                .sent_by(lost.from)
                .filter(|(_, own)| own.original == Some(dropped))
        };
        let arrived = copies().find(|(_, copy)| !copy.is_dropped());
        let again = arrived.map_or(retransmission, |(index, _)| index);
        let wait = self.sent(again) - lost.sent;
        let is_by_acks = lost.has_data()
            && wait < timeline.rtt() * ROUND_TRIPS_BY_ACKS + self.history(dropped).tolerance
            && self.revealing_ack(dropped, again).is_some();
        let lost_copies =
            copies().filter(|(_, copy)| copy.is_dropped() && copy.sent < self.sent(again));
        Evidence::Drop {
            sender: lost.from,
            repair: if is_by_acks {
                Repair::Acks
            } else {
                Repair::ProbeTimer
            },
            wait_us: wait.as_micros(),
            lost_retransmissions: lost_copies.count() as u32,
            may_be_listen_queue: false,
        }
    }

    fn model(&self, transfer: usize) -> FlightModel {
        let transfer = &self.transfers[transfer];
        self.model_within(transfer, self.window_bounds(transfer))
    }

    fn window(&self, transfer: usize, has_stalled: bool) -> Option<InitialWindow> {
        let window = self.window_of(&self.transfers[transfer]);
        Some(if has_stalled {
            window
        } else {
            InitialWindow::AtLeast(window.segments())
        })
    }
}
