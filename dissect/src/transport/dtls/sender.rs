//! Why each DTLS datagram left when it did. A flight leaves whole once the one before has come, and
//! again whole on a timer, or when the peer repeats its own (RFC 6347 §4.2.4, RFC 9147 §5.8).

use super::record::FRAMING_BYTES;
use crate::base::thresholds::FIRST_TIMEOUT;
use crate::base::time::Nanos;
use crate::model::{Cause, Doubt, Evidence, Repair};
use crate::place::Timeline;
use crate::place::datagrams::PROMPT;
use crate::sender::{
    Constraints, Course, Event, FlightModel, InitialWindow, Reason, Release, SenderReplay,
    Transfer, Wait, Write, datagram_transfers,
};

/// WebRTC's stacks start their timer at twice ICE's round trip, and at no less than this.
pub(super) const SHORTEST_FLIGHT_TIMER: Nanos = Nanos::millis(50);
/// There is no congestion window, so this stands for any number of datagrams.
pub(super) const WHOLE_FLIGHT: u32 = 1 << 20;

pub(super) struct Senders<'a> {
    timeline: &'a Timeline,
    transfers: Vec<Transfer>,
}

impl<'a> Senders<'a> {
    pub(super) fn new(timeline: &'a Timeline) -> Self {
        Self {
            timeline,
            transfers: datagram_transfers(timeline),
        }
    }

    fn sent(&self, index: usize) -> Nanos {
        self.timeline.packets[index].sent
    }

    /// Rule: the time until a flight's first datagram is its sender's, unless ICE had no path for the
    /// ClientHello yet, or the datagram may be the retransmission of one that no capture holds.
    fn wait_of_first(&self, number: usize, index: usize) -> Wait {
        let (timeline, transfer) = (self.timeline, &self.transfers[number]);
        let question = number
            .checked_sub(1)
            .map(|before| self.transfers[before].completed_by);
        let is_late = self.sent(index) - transfer.asked > PROMPT;
        match question.filter(|&asked| is_late && timeline.datagrams[asked].had_no_path) {
            Some(asked) => Wait::new(Reason::NoPath, &[asked, index]),
            None if timeline.packets[index].marks.may_be_retransmission => timer_or_host(&[index]),
            None => Wait::new(Reason::Host(transfer.from), &[index]),
        }
    }

    /// Rule: a pause inside a flight is its sender's if it falls between two messages, or is seen at the
    /// sender. Without keys, a datagram a timer later may be a retransmission.
    fn wait_between(&self, before: usize, index: usize) -> Wait {
        let (timeline, packets) = (self.timeline, [before, index]);
        let (packet, pause) = (
            &timeline.packets[index],
            self.sent(index) - self.sent(before),
        );
        let on_link = timeline.byte_time[packet.from].of(timeline.packets[before].size);
        let is_near = timeline.geometry.captured_at[packet.from];
        let is_unsure = packet.marks.may_be_retransmission
            || timeline.datagrams[index].is_of_retransmitted_flight
            || !is_near && timeline.datagrams[index].is_guessed();
        if on_link.is_positive() && timeline.follows_on_link(before, index) {
            Wait::new(Reason::SlowLink, &packets)
        } else if is_unsure && pause >= SHORTEST_FLIGHT_TIMER {
            timer_or_host(&packets)
        } else if !is_near && pause > PROMPT && timeline.packets[before].has_more() {
            Wait::new(Reason::Undecided(Doubt::QueueOrSender), &packets)
                .by("A datagram from inside a message came late")
        } else {
            Wait::new(Reason::Host(packet.from), &packets)
        }
    }

    /// Rule: a flight that was needed again had lost a datagram, and all the time since is that loss's.
    fn release_of_copy(&self, transfer: &Transfer, copy: usize) -> Release {
        let (timeline, last) = (self.timeline, transfer.firsts[transfer.firsts.len() - 1]);
        let mut firsts = transfer.firsts.iter().copied();
        let wait = match firsts.find(|&own| timeline.packets[own].is_dropped()) {
            _ if timeline.datagrams[last].had_no_path => Wait::new(Reason::NoPath, &[last, copy]),
            Some(dropped) => Wait::new(Reason::Drop, &[dropped, copy]),
            None => timer_or_host(&[last, copy]),
        };
        Release::new(Event::Departure(last), wait)
    }

    /// The wait until a side first sent a flight again, which is its timer or its peer's.
    fn flight_timer(&self) -> Nanos {
        let packets = &self.timeline.packets;
        let waits = packets
            .iter()
            .filter_map(|copy| Some(copy.sent - packets[copy.original?].sent));
        let shown = waits.filter(|&wait| wait >= SHORTEST_FLIGHT_TIMER).min();
        shown.unwrap_or(FIRST_TIMEOUT)
    }
}

fn timer_or_host(packets: &[usize]) -> Wait {
    Wait::new(Reason::Undecided(Doubt::HostOrTimer), packets)
        .by("The pause fits both a host and a retransmission timer")
}

impl SenderReplay for Senders<'_> {
    fn transfers(&self) -> &[Transfer] {
        &self.transfers
    }

    fn course(&self, _: usize) -> Course {
        Course::Followed(None)
    }

    fn release(&self, number: usize, index: usize) -> Release {
        let transfer = &self.transfers[number];
        match transfer.firsts.iter().position(|&first| first == index) {
            Some(0) => Release::new(Event::Question, self.wait_of_first(number, index)),
            Some(position) => {
                let before = transfer.firsts[position - 1];
                Release::new(Event::Departure(before), self.wait_between(before, index))
            }
            None => self.release_of_copy(transfer, index),
        }
    }

    fn recovery(&self, dropped: usize, retransmission: usize) -> Evidence {
        let (sender, until) = (
            self.timeline.packets[dropped].from,
            self.sent(retransmission),
        );
        let lost_copies = self.timeline.sent_by(sender).filter(|(_, copy)| {
            copy.original == Some(dropped) && copy.is_dropped() && copy.sent < until
        });
        Evidence::Drop {
            sender,
            repair: Repair::Timeout,
            wait_us: (until - self.sent(dropped)).as_micros(),
            lost_retransmissions: lost_copies.count() as u32,
            may_be_listen_queue: false,
        }
    }

    /// Its writes count the messages, and each datagram's framing goes with its headers.
    fn model(&self, number: usize) -> FlightModel {
        let (timeline, transfer) = (self.timeline, &self.transfers[number]);
        let (from, last) = (transfer.from, transfer.firsts[transfer.firsts.len() - 1]);
        let is_paced = timeline.byte_time[from].is_slow() && !timeline.geometry.captured_at[from];
        let written = self.sent(if is_paced { transfer.firsts[0] } else { last });
        let pause = (written - transfer.asked).or_zero();
        let cause = match self.wait_of_first(number, transfer.firsts[0]).reason {
            Reason::Host(side) => Cause::host(side),
            _ => Cause::Unattributed,
        };
        FlightModel {
            writes: vec![Write {
                pause,
                ..Write::prompt(transfer.bytes().max(1), cause)
            }],
            constraints: Constraints {
                segment: timeline.segment[from],
                header: timeline.header_bytes + FRAMING_BYTES,
                window: WHOLE_FLIGHT,
                one_way: timeline.geometry.one_way,
                byte_time: timeline.byte_time[from],
                return_byte_time: timeline.byte_time[from.other()],
                flight_timer: Some(self.flight_timer()),
                ..Constraints::default()
            },
        }
    }

    fn window(&self, _: usize, _: bool) -> Option<InitialWindow> {
        None
    }
}
