//! Pauses inside a flight that no limit explains: a pacer's, a timer's or the host's.

use super::flight::Gap;
use super::recovery::INITIAL_RTT;
use super::{Senders, may_be_unread_copy, undecided};
use crate::base::limits::NEARBY;
use crate::base::thresholds::{BURST, FAR_TOLERANCE, SCHEDULING};
use crate::base::time::{Nanos, Ratio};
use crate::model::Doubt;
use crate::place::datagrams::{PROMPT, shortest_timer};
use crate::sender::{Event, Reason, Release, Wait};

/// A pacer lets a burst of about the initial window through (RFC 9002 §7.7), and its gaps are
/// longer than a busy host's. Judgements.
const UNPACED_DATAGRAMS: usize = 9;
const SHORTEST_PACED_GAP: Nanos = Nanos::micros(300);
/// A pacer's gaps are even to within this share. A judgement.
const EVEN: Ratio = Ratio(1, 4);
/// A pacer sends 1.25 windows in a round trip (§7.7), and these are the initial windows of §7.2.
const PACING_GAIN: Ratio = Ratio(5, 4);
const INITIAL_WINDOWS: [i64; 2] = [12_000, 14_720];

impl Senders<'_> {
    /// The first rule that fits decides. TLS writes a message whole, so a host has reason to pause only
    /// between two. What fits no event is undecided.
    pub(super) fn release_after_pause(&self, gap: Gap) -> Release {
        let (timeline, next) = (self.timeline, gap.next);
        let before = self.last_eliciting_before(next).unwrap_or(gap.before);
        let (pause, packets) = (self.sent(next) - self.sent(before), [before, next]);
        let timer = shortest_timer(timeline.rtt());
        let follows_loss = || {
            self.drop_between(gap.transfer.asked, self.sent(next))
                .is_some()
        };
        let has_more = timeline.packets[before].has_more();
        let follows_on_link = timeline.follows_on_link(before, next);
        if pause >= timer
            && has_more
            && !follows_on_link
            && (self.departure(next).is_on_timer || follows_loss())
            && let Some(release) = self.release_by_timer(next)
        {
            return release;
        }
        let is_late = self.sent(next) - self.sent(gap.transfer.firsts[0]) > timer;
        let wait = if pause < BURST {
            self.host(&packets)
        } else if follows_on_link {
            Wait::new(Reason::SlowLink, &packets)
        } else if has_more && self.is_paced(gap, pause) {
            Wait::new(Reason::Pacing, &packets)
        } else if has_more && self.may_be_ack_clocked(next, pause) {
            let rule = "The sender stopped inside a message, and went on as an ACK arrived";
            undecided(Doubt::WindowOrHost, &packets, rule)
        } else if pause <= self.history(next).tolerance.max(FAR_TOLERANCE) {
            self.host(&packets)
        } else if timeline.datagrams[next].is_guessed() && is_late {
            may_be_unread_copy(&packets)
        } else if timeline.packets[next].end <= timeline.packets[before].start {
            let rule = "Data from earlier in the flight came late, and may be a retransmission";
            undecided(Doubt::HostOrTimer, &packets, rule)
        } else if !has_more {
            self.reaction(before, self.sent(before), next)
        } else if pause > timeline.rtt() && self.left_with_an_arrival(next) {
            let rule = "The sender stopped inside a message, and went on as a datagram arrived";
            undecided(Doubt::WindowOrHost, &packets, rule)
        } else if pause <= PROMPT || self.is_near(next) && pause > timeline.rtt() {
            self.host(&packets)
        } else if self.is_near(next) {
            undecided(
                Doubt::PacingOrHost,
                &packets,
                "The sender paused inside a message",
            )
        } else {
            undecided(
                Doubt::QueueOrSender,
                &packets,
                "A datagram from inside a message came late",
            )
        };
        Release::new(Event::Departure(before), wait)
    }

    /// Rule: a sender paces. Evidence: with more to send, it pauses for less than a round trip, after a
    /// burst of an initial window or as evenly as before or after.
    fn is_paced(&self, gap: Gap, pause: Nanos) -> bool {
        let firsts = &gap.transfer.firsts;
        let gap_before = |position: usize| {
            Some(self.sent(*firsts.get(position)?) - self.sent(firsts[position.checked_sub(1)?]))
        };
        let is_even =
            |other: Option<Nanos>| other.is_some_and(|other| (other - pause).abs() <= pause * EVEN);
        let round = self.round_before(gap);
        let is_short = (SHORTEST_PACED_GAP..self.timeline.rtt()).contains(&pause);
        is_short && round.len() >= UNPACED_DATAGRAMS
            || pause >= SCHEDULING
                && pause < INITIAL_RTT / 4
                && !self.left_with_an_ack(gap.next)
                && (is_even(gap_before(gap.position - 1)) || is_even(gap_before(gap.position + 1)))
            || self.ends_first_pacing(gap)
    }

    /// Without keys, the bytes in flight are a guess, so a window may be full that does not seem so.
    fn may_be_ack_clocked(&self, index: usize, pause: Nanos) -> bool {
        self.timeline.datagrams[index].is_guessed()
            && (SHORTEST_PACED_GAP..self.timeline.geometry.one_way).contains(&pause)
            && self.is_near(index)
            && self.left_with_an_arrival(index)
    }

    fn left_with_an_arrival(&self, index: usize) -> bool {
        let (history, sent) = (self.history(index), self.sent(index));
        let recent = history.arrivals_between(sent - SCHEDULING, sent + self.lead(index));
        !recent.is_empty()
    }

    /// ACKs that a slow link has spread out release datagrams as evenly as a pacer does.
    fn left_with_an_ack(&self, index: usize) -> bool {
        let (history, sent) = (self.history(index), self.sent(index));
        let recent = history.arrivals_between(sent - SCHEDULING, sent);
        self.is_near(index) && recent.iter().any(|own| own.frees_window)
    }

    /// The first copies since the sender last waited for half a round trip.
    fn round_before<'a>(&self, gap: Gap<'a>) -> &'a [usize] {
        let earlier = &gap.transfer.firsts[..gap.position];
        let stall = self.timeline.geometry.one_way.max(SCHEDULING);
        let is_stall = |pair: &[usize]| self.sent(pair[1]) - self.sent(pair[0]) >= stall;
        &earlier[earlier
            .windows(2)
            .rposition(is_stall)
            .map_or(0, |at| at + 1)..]
    }

    /// Rule: before its first sample, a pacer may charge a burst to the round trip that it assumes.
    /// Evidence: the next datagram leaves just when that debt is paid.
    pub(super) fn ends_first_pacing(&self, gap: Gap) -> bool {
        let pause = self.sent(gap.next) - self.sent(gap.transfer.firsts[0]);
        let bytes = i64::from(self.departure(gap.before).bytes_sent);
        let is_due = |window: i64| {
            let due = INITIAL_RTT * bytes * Ratio(PACING_GAIN.1, PACING_GAIN.0) / window;
            (pause - due).abs() <= FAR_TOLERANCE + due / 40
        };
        if !INITIAL_WINDOWS.into_iter().any(is_due) {
            return false;
        }
        // A sender that has begun on 1-RTT packets has no more of its flight to hold back.
        let mut earlier = self
            .departures_until(gap.next)
            .iter()
            .rev()
            .take(NEARBY)
            .skip(1);
        let has_sent_all = earlier.any(|own| self.timeline.datagrams[own.index].has_sent_all);
        // Without keys, a short datagram with more behind it is a probe, and no part of a paced flight.
        let is_probe = self.timeline.datagrams[gap.next].is_guessed()
            && !self.timeline.packets[gap.next].has_more()
            && gap.position + 1 < gap.transfer.firsts.len();
        !has_sent_all
            && !is_probe
            && !self.left_with_an_arrival(gap.next)
            && self.round_before(gap).len() == gap.position
    }
}
