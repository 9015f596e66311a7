//! The pause before a flight's first datagram, which is the host's unless a rule here fits.

use super::recovery::INITIAL_RTT;
use super::{Senders, undecided};
use crate::base::limits::NEARBY;
use crate::base::thresholds::SCHEDULING;
use crate::decode::recognize::LEAST_DATAGRAM_BYTES;
use crate::model::{Doubt, Side};
use crate::place::datagrams::{PROBE_ROUND_TRIPS, PROMPT, shortest_timer};
use crate::sender::{Event, Reason, Release, Transfer, Wait};

impl Senders<'_> {
    pub(super) fn release_of_opening(&self, transfer: &Transfer, index: usize) -> Release {
        // On a slow link, a flight waits behind its sender's padded ACKs.
        if let Some(before) = self.departures_until(index).iter().nth_back(1)
            && self.timeline.byte_time[transfer.from].is_slow()
            && self.timeline.follows_on_link(before.index, index)
        {
            let wait = Wait::new(Reason::SlowLink, &[before.index, index]);
            return Release::new(Event::Departure(before.index), wait);
        }
        let wait = self.held_until_probe(transfer, index);
        let wait = wait.or_else(|| self.may_have_awaited_its_timer(transfer, index));
        let wait = wait.or_else(|| self.may_have_left_before_a_probe(transfer, index));
        let wait = wait.or_else(|| self.may_have_awaited_a_datagram(transfer, index));
        let wait = wait.or_else(|| self.may_have_awaited_the_last_datagram(transfer, index));
        let wait = wait.unwrap_or_else(|| self.reaction(index, transfer.asked, index));
        Release::new(Event::Question, wait)
    }

    /// Rule: a flight that leaves late, with a retransmission of its sender's earlier data, may have been
    /// held by a window that a dropped ACK left full. Evidence against a host that woke up and found its
    /// timer overdue: the retransmission leaves just as the first probe timer fires.
    fn held_until_probe(&self, transfer: &Transfer, index: usize) -> Option<Wait> {
        let (packets, sent) = (&self.timeline.packets, self.sent(index));
        let company = self.departures_until(index).iter().rev().take(NEARBY);
        let (original, copy) = company
            .take_while(|own| sent - own.at <= PROMPT)
            .find_map(|own| Some((packets[own.index].original?, own.index)))
            .filter(|&(original, _)| packets[original].sent < transfer.asked)?;
        if sent - transfer.asked < shortest_timer(self.timeline.rtt()) {
            return None;
        }
        let first_timer = INITIAL_RTT * PROBE_ROUND_TRIPS;
        let is_on_time = (sent - self.sent(original) - first_timer).abs() <= first_timer / 100;
        Some(if is_on_time {
            self.why_retransmitted(original, copy)
        } else {
            let rule = "The flight left late, together with a retransmission";
            undecided(Doubt::HostOrTimer, &[original, index], rule)
        })
    }

    /// Rule: padded ACKs count as in flight, so after a loss they may fill a client's window until its
    /// probe timer fires. Evidence: it sends nothing after a padded datagram, until just that moment.
    fn may_have_awaited_its_timer(&self, transfer: &Transfer, index: usize) -> Option<Wait> {
        let (timeline, sent) = (self.timeline, self.sent(index));
        if transfer.from != Side::Client || sent - transfer.asked < shortest_timer(timeline.rtt()) {
            return None;
        }
        let last = self.departures_until(index).iter().nth_back(1);
        let padded = last.filter(|own| self.payload(own.index) >= LEAST_DATAGRAM_BYTES)?;
        let timer = timeline.rtt() * PROBE_ROUND_TRIPS;
        let has_loss = timeline
            .packets
            .iter()
            .any(|own| own.is_dropped() || own.original.is_some());
        let rule = "After a loss, the flight left just as its sender's probe timer fired";
        (has_loss && (sent - padded.at - timer).abs() <= timer / 20 + PROMPT)
            .then(|| undecided(Doubt::HostOrTimer, &[padded.index, index], rule))
    }

    /// Rule: a flight whose beginning is missing is dated by the next datagram that came. After a pause
    /// as long as a first probe timer, that one may be the timer's, and the first may have left at once.
    fn may_have_left_before_a_probe(&self, transfer: &Transfer, index: usize) -> Option<Wait> {
        let first = &self.timeline.packets[index];
        let timer = shortest_timer(self.timeline.rtt()).max(INITIAL_RTT / 2);
        let starts = transfer
            .firsts
            .iter()
            .map(|&own| self.timeline.packets[own].start);
        let is_missing = first.marks.unseen && first.is_dropped()
            || transfer.from == Side::Server && starts.min() < Some(first.start);
        let rule = "The flight's beginning is missing, and nothing shows when it left";
        (is_missing && first.sent - transfer.asked >= timer)
            .then(|| undecided(Doubt::HostOrTimer, &[index], rule))
    }

    /// Rule: without keys, a far host's pause may be its wait for a datagram that the path delayed.
    /// Evidence: the flight's sender retransmitted something on an ACK during that pause.
    fn may_have_awaited_a_datagram(&self, transfer: &Transfer, index: usize) -> Option<Wait> {
        let (history, one_way) = (
            &self.histories[transfer.from.other()],
            self.timeline.geometry.one_way,
        );
        let pause = transfer.asked..self.sent(index) + one_way;
        let copy = history.departures.iter().find(|own| {
            pause.contains(&own.at)
                && self.timeline.datagrams[own.index].is_unread_copy()
                && !history
                    .arrivals_between(own.at - SCHEDULING, own.at)
                    .is_empty()
        })?;
        let rule =
            "An ACK drew a retransmission during the pause, so a datagram may have been late";
        let fits = !self.is_near(index) && self.sent(index) - transfer.asked > PROMPT;
        fits.then(|| undecided(Doubt::QueueOrHost, &[copy.index, index], rule))
    }
}
