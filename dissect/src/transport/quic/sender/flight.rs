//! What held a flight's next datagram back: the amplification limit, or the congestion window.

use super::answers::USUAL_JITTER;
use super::history::Arrival;
use super::{Senders, USELESS_CREDIT, may_be_unread_copy, undecided};
use crate::base::limits::NEARBY;
use crate::base::thresholds::{BURST, SCHEDULING, SOONEST_FEEDBACK, TELLING_RTT};
use crate::base::time::Nanos;
use crate::decode::recognize::LEAST_DATAGRAM_BYTES;
use crate::model::{Doubt, Side};
use crate::place::datagrams::{PROMPT, shortest_timer};
use crate::sender::{Backlog, Event, Hold, Reason, Release, Transfer, Wait};

/// RFC 9002 §7.2's initial window of 12,000 to 14,720 bytes holds no less than this, and its
/// least window no less than the second.
pub(super) const LEAST_INITIAL_WINDOW: u32 = 8 * LEAST_DATAGRAM_BYTES;
const LEAST_WINDOW: u32 = LEAST_DATAGRAM_BYTES;

/// The wait between two first copies of a flight.
#[derive(Clone, Copy)]
pub(super) struct Gap<'a> {
    pub(super) transfer: &'a Transfer,
    pub(super) position: usize,
    pub(super) before: usize,
    pub(super) next: usize,
}

/// Why a sender could not go on, and the arrivals from the first that let it.
pub(super) struct Blocked<'a> {
    pub(super) hold: Hold,
    enabling: &'a [Arrival],
}

impl<'a> Gap<'a> {
    pub(super) fn all(transfer: &'a Transfer) -> impl Iterator<Item = Self> {
        (1..transfer.firsts.len()).map(|position| Self::at(transfer, position))
    }

    pub(super) fn at(transfer: &'a Transfer, position: usize) -> Self {
        Self {
            transfer,
            position,
            before: transfer.firsts[position - 1],
            next: transfer.firsts[position],
        }
    }
}

impl Senders<'_> {
    pub(super) fn release_of_first(&self, transfer: &Transfer, position: usize) -> Release {
        let index = transfer.firsts[position];
        if self.timeline.packets[index].marks.may_be_retransmission {
            let after = position
                .checked_sub(1)
                .map_or(Event::Question, |at| Event::Departure(transfer.firsts[at]));
            let rule = "Only a timer's pause dates the datagram that was dropped";
            return Release::new(after, undecided(Doubt::HostOrTimer, &[index], rule));
        }
        if position == 0 {
            return self.release_of_opening(transfer, index);
        }
        let gap = Gap::at(transfer, position);
        let release = self
            .blocked(gap)
            .and_then(|blocked| self.release_of_blocked(gap, &blocked));
        release
            .or_else(|| self.left_behind_by_retry(gap))
            .unwrap_or_else(|| self.release_after_pause(gap))
    }

    pub(super) fn blocked(&self, gap: Gap) -> Option<Blocked<'_>> {
        let (since, sent) = (self.sent(gap.before), self.sent(gap.next));
        let ahead = || self.last_eliciting_before(gap.next).unwrap_or(gap.before);
        if sent - since < BURST || self.timeline.follows_on_link(ahead(), gap.next) {
            return None;
        }
        let arrivals = self
            .history(gap.next)
            .arrivals_between(since, sent + self.lead(gap.next));
        self.at_amplification_limit(gap, arrivals)
            .or_else(|| self.at_congestion_window(gap, arrivals))
    }

    /// Rule: a server waits if the next datagram would take it past three times what it has received
    /// from an address that is not validated (RFC 9000 §8.1). Some send a whole one on any credit.
    fn at_amplification_limit<'a>(&self, gap: Gap, arrivals: &'a [Arrival]) -> Option<Blocked<'a>> {
        let (timeline, before) = (self.timeline, &self.timeline.packets[gap.before]);
        let allowed = self.history(gap.next).limit_at(before.sent)?;
        let used = self.departure(gap.before).bytes_sent;
        // Datagrams that no capture holds may have left on either side of the wait.
        let rest = gap.transfer.firsts[gap.position..].iter();
        let unseen = rest
            .clone()
            .take_while(|&&own| timeline.packets[own].marks.unseen)
            .count();
        let wanted: u32 = rest.take(unseen + 1).map(|&own| self.payload(own)).sum();
        let is_waiting = before.has_more() || used + USELESS_CREDIT > allowed;
        if used + wanted <= allowed || !is_waiting {
            return None;
        }
        let first = |needed: u32| {
            arrivals
                .iter()
                .position(|own| own.limit.is_none_or(|limit| limit >= needed))
        };
        let first = first(used + self.payload(gap.next)).or_else(|| first(used + 1))?;
        Some(Blocked {
            hold: Hold::Amplification { allowed },
            enabling: &arrivals[first..],
        })
    }

    /// Rule: the congestion window was full. Evidence: the sender stopped with more to send, and an ACK
    /// made room before it went on. A window below the initial one needs a long pause to show it.
    fn at_congestion_window<'a>(&self, gap: Gap, arrivals: &'a [Arrival]) -> Option<Blocked<'a>> {
        let (rtt, before, state) = (
            self.timeline.rtt(),
            &self.timeline.packets[gap.before],
            self.departure(gap.before),
        );
        let enabling = &arrivals[arrivals
            .iter()
            .position(|own| own.frees_window && own.at > before.sent + BURST)?..];
        let (awaited, lag) = (
            enabling[0].at - self.waiting_since(gap),
            self.sent(gap.next) - enabling[0].at,
        );
        let is_prompt = enabling.iter().any(|own| self.is_prompt(own, gap.next));
        let is_usual = state.bytes_in_flight >= LEAST_INITIAL_WINDOW || state.has_lost;
        let is_long = awaited >= rtt / 2 && rtt >= SCHEDULING;
        let fits = before.has_more()
            && state.bytes_in_flight >= LEAST_WINDOW
            && (is_usual && (is_prompt || is_long)
                || is_long && rtt >= TELLING_RTT && (is_prompt || lag < awaited));
        if !fits || self.is_after_retry(gap) {
            return None;
        }
        // Without keys, only its size shows that a window has shrunk after a loss.
        let largest = gap.transfer.firsts[..gap.position]
            .iter()
            .map(|&own| self.departure(own).bytes_in_flight)
            .max();
        let has_shrunk =
            largest.is_some_and(|largest| state.bytes_in_flight + 2 * LEAST_WINDOW < largest);
        let is_doubtful = self.timeline.datagrams[gap.next].is_guessed()
            && (has_shrunk || self.has_not_grown(gap) || !is_usual || self.may_be_hello_late());
        let hold = if is_doubtful {
            Hold::Undecided(Doubt::WindowOrRepair)
        } else if !is_usual && self.may_be_jitter(gap) {
            Hold::Undecided(Doubt::WindowOrQueue)
        } else {
            Hold::CongestionWindow
        };
        Some(Blocked { hold, enabling })
    }

    /// Behind a slow link, a burst seems to leave one by one. It may all have left at once, though not
    /// before the last ACK that made room.
    fn waiting_since(&self, gap: Gap) -> Nanos {
        let pairs = gap.transfer.firsts[..gap.position]
            .windows(2)
            .rev()
            .take(NEARBY);
        let run = pairs.take_while(|pair| self.timeline.follows_on_link(pair[0], pair[1]));
        let last = self.sent(gap.before);
        let start = run.last().map_or(last, |pair| self.sent(pair[0]));
        let acks = self.history(gap.next).arrivals_between(start, last);
        acks.iter()
            .rfind(|own| own.frees_window)
            .map_or(start, |own| own.at)
    }

    /// From afar, a flight's last datagram may have been delayed on its own.
    fn may_be_jitter(&self, gap: Gap) -> bool {
        let on_link = self.timeline.byte_time[gap.transfer.from].of(self.payload(gap.before));
        !self.is_near(gap.next)
            && gap.position + 1 == gap.transfer.firsts.len()
            && self.sent(gap.next) - self.sent(gap.before) - on_link <= USUAL_JITTER
    }

    /// Slow start doubles a full window in a round trip, unless a packet is lost (RFC 9002 §7.3.1).
    fn has_not_grown(&self, gap: Gap) -> bool {
        let state = self.departure(gap.before);
        let earlier = gap.transfer.firsts[..gap.position].iter().rev();
        let mut earlier = earlier.take(2 * NEARBY).map(|&own| self.departure(own));
        let before =
            earlier.find(|own| state.at - own.at >= self.timeline.rtt() * SOONEST_FEEDBACK);
        before.is_some_and(|before| {
            before.bytes_in_flight >= LEAST_INITIAL_WINDOW
                && state.bytes_in_flight < before.bytes_in_flight * 7 / 4
        })
    }

    fn is_prompt(&self, arrival: &Arrival, index: usize) -> bool {
        self.sent(index) - arrival.at <= self.history(index).tolerance.max(PROMPT / 2)
    }

    /// None if the sender had sent something else since it could go on, and no arrival released this.
    fn release_of_blocked(&self, gap: Gap, blocked: &Blocked) -> Option<Release> {
        let (timeline, Gap { before, next, .. }) = (self.timeline, gap);
        let first = blocked.enabling[0];
        let prompt = blocked
            .enabling
            .iter()
            .find(|own| self.is_prompt(own, next));
        // From afar, the first may have been dropped, and then only a timer sent another.
        let is_doubtful = |later: &&Arrival| {
            matches!(blocked.hold, Hold::Amplification { .. })
                && !self.is_near(next)
                && later.at - first.at >= shortest_timer(timeline.rtt())
        };
        let has_sent_since = self
            .last_eliciting_before(next)
            .is_some_and(|own| own != before && self.sent(own) >= first.at - self.lead(next));
        // An ACK may make too little room, and only a probe passes a full window (RFC 9002 §7.5).
        let is_probe = self.departure(next).is_on_timer
            && self
                .drop_between(gap.transfer.asked, self.sent(next))
                .is_some();
        let ack = match prompt {
            None if is_probe && !has_sent_since => return self.release_by_timer(next),
            Some(later) if is_doubtful(&later) && !has_sent_since => first,
            Some(prompt) => *prompt,
            None if has_sent_since => return None,
            None => first,
        };
        let segment = timeline.segment[gap.transfer.from];
        let backlog = Backlog {
            in_flight: (self.departure(before).bytes_in_flight + segment / 2)
                / self.full_payload(gap.transfer),
            bytes_unsent: gap.transfer.offsets.end - timeline.packets[before].end,
        };
        // A limit costs nothing while a slow link is still busy with what it let through.
        let is_covered = self.sent(before) + timeline.packets[before].doubt >= self.sent(next);
        let hold = if is_covered {
            Hold::Undecided(Doubt::WindowOrLink)
        } else {
            blocked.hold
        };
        let journey = Wait::new(
            Reason::Held(hold, Some(backlog)),
            &[before, ack.index, next],
        );
        let is_drawn = self
            .origin(ack.index)
            .is_some_and(|origin| self.sent(origin) >= gap.transfer.asked - self.lead(next));
        if !is_drawn {
            // The peer's own timer sent it, and beyond a round trip that means that something was lost.
            let is_overdue = ack.at - self.sent(before) > timeline.rtt() + PROMPT;
            let by_timer = is_overdue.then(|| self.release_by_timer(next)).flatten();
            return Some(by_timer.unwrap_or(Release::new(Event::Departure(before), journey)));
        }
        let packets = [ack.index, next];
        let wait = if self.is_prompt(&ack, next) {
            self.host(&packets)
        } else if self.ends_first_pacing(gap) {
            Wait::new(Reason::Pacing, &packets)
                .by("The pacer assumed a round trip of 333 ms for the first burst")
        } else if timeline.datagrams[next].is_guessed() && self.sent(next) - ack.at > PROMPT {
            may_be_unread_copy(&packets)
        } else if self.is_near(next) {
            self.host(&packets)
        } else if prompt.is_some() {
            undecided(
                Doubt::HostOrTimer,
                &packets,
                "The sender went on only when a later datagram had come",
            )
        } else {
            Wait::new(Reason::Undecided(Doubt::QueueOrHost), &packets)
        };
        let after = Event::Arrival {
            packet: ack.index,
            journey: Some(journey),
        };
        Some(Release::new(after, wait))
    }

    fn is_after_retry(&self, gap: Gap) -> bool {
        let contents = &self.timeline.datagrams[gap.next];
        gap.transfer.from == Side::Client
            && contents.attempt > 0
            && contents.has_received == crate::base::offset::Offset::ZERO
    }

    /// Rule: after a Retry, OpenSSL 3.5 sends the rest of its ClientHello only when an ACK shows it to
    /// be missing. That round trip is the Retry's.
    fn left_behind_by_retry(&self, gap: Gap) -> Option<Release> {
        let since = self.sent(gap.before) + self.timeline.geometry.one_way.max(BURST);
        let arrivals = self
            .history(gap.next)
            .arrivals_between(since, self.sent(gap.next) + self.lead(gap.next));
        let ack = arrivals.first().filter(|ack| {
            self.is_after_retry(gap)
                && self.sent(gap.next) - ack.at < self.timeline.rtt() / 4 + Nanos::millis(2)
        })?;
        let journey = Wait::new(Reason::Propagation, &[gap.before, ack.index, gap.next]).by(
            "After the Retry, the client sent the rest of its ClientHello only when an ACK came",
        );
        let after = Event::Arrival {
            packet: ack.index,
            journey: Some(journey),
        };
        Some(Release::new(after, self.host(&[ack.index, gap.next])))
    }

    /// The sender's last datagram before this one that elicits an ACK and has data or is a probe.
    pub(super) fn last_eliciting_before(&self, index: usize) -> Option<usize> {
        let earlier = self.departures_until(index).iter().rev().skip(1);
        let mut earlier = earlier.take(NEARBY).map(|own| own.index);
        earlier.find(|&own| self.timeline.packets[own].has_data())
    }
}
