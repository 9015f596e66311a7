//! Why each packet of a flight left when it did, and no sooner.

mod acks;

use super::feedback::{Feedback, InFlight};
use crate::base::limits::NEARBY;
use crate::base::offset::Offset;
use crate::base::thresholds::{
    BURST, FAR_TOLERANCE, SCHEDULING, SOONEST_FEEDBACK, USUAL_COMPUTING,
};
use crate::base::time::{Nanos, Ratio};
use crate::model::{Doubt, Side};
use crate::place::segments::timeout_floor;
use crate::place::{PlacedPacket, Timeline};
use crate::sender::{Hold, UNPACED_SEGMENTS};

/// A pacer's gaps lie between these shares of the round trip, and are longer than a busy host's.
/// Judgements, from BBR's gap of 2/(2.77 × window) round trips.
const PACED_GAP: (Ratio, Ratio) = (Ratio(1, 100), Ratio(1, 2));
const SHORTEST_PACED_GAP: Nanos = Nanos::micros(300);
/// A single shorter gap is a busy host, since pacing spaces the whole flight. A judgement.
const SHORTEST_LONE_GAP: Nanos = Nanos::millis(2);

/// The longest tick of timestamps in common use, and the least step of a capture's clock that such
/// ticks can show. Judgements.
const LONGEST_TICK: Nanos = Nanos::millis(10);
const LEAST_CLOCK_STEP: Nanos = Nanos::millis(250);

/// What a packet waited for after the one before it, or after the flight was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Awaited {
    /// Its sender's application.
    Host,
    Pacing,
    /// The packet at index `ack`, with `in_flight` packets unacknowledged before it.
    Ack {
        ack: usize,
        hold: Hold,
        in_flight: u32,
    },
    /// With the rule that raised the doubt.
    Undecided(Doubt, &'static str),
}

impl Awaited {
    /// How many packets were in flight, if they filled the congestion window.
    pub(super) fn full_window(self) -> Option<u32> {
        match self {
            Self::Ack {
                hold: Hold::CongestionWindow | Hold::Undecided(Doubt::WindowOfOneOrLostSyn),
                in_flight,
                ..
            } => Some(in_flight),
            _ => None,
        }
    }

    /// Whether the transport held it back.
    pub(super) fn is_stall(self) -> bool {
        matches!(self, Self::Ack { .. } | Self::Pacing)
    }
}

/// The wait before one packet.
struct Gap<'a> {
    timeline: &'a Timeline,
    feedback: &'a Feedback<'a>,
    packet: &'a PlacedPacket,
    /// It and the rest of the flight.
    rest: &'a [usize],
    /// The packet before it in the flight.
    before: Option<&'a PlacedPacket>,
    /// When that one left, or the flight was asked for.
    since: Nanos,
    /// The initial window, once a stall has shown it.
    window: Option<u32>,
    flight_start: Offset,
    flight_began: Nanos,
}

/// Explains the first copies of a flight's packets, given in stream order.
pub(super) fn explain(
    timeline: &Timeline,
    feedback: &Feedback,
    asked: Nanos,
    firsts: &[usize],
) -> Vec<(usize, Awaited)> {
    let mut releases = Vec::with_capacity(firsts.len());
    let (mut before, mut window) = (None::<&PlacedPacket>, None);
    for (position, &index) in firsts.iter().enumerate() {
        let packet = &timeline.packets[index];
        let gap = Gap {
            timeline,
            feedback,
            packet,
            rest: &firsts[position..],
            before,
            since: before.map_or(asked, |before| before.sent.max(asked)),
            window,
            flight_start: timeline.packets[firsts[0]].start,
            flight_began: timeline.packets[firsts[0]].sent,
        };
        let release = gap.release();
        (before, window) = (Some(packet), window.or(release.full_window()));
        releases.push((index, release));
    }
    if let Some(position) = lone_paced_gap(timeline, &releases) {
        releases[position].1 = Awaited::Host;
    }
    releases
}

/// Rule: one short gap in a flight is a busy host, and no pacing.
fn lone_paced_gap(timeline: &Timeline, releases: &[(usize, Awaited)]) -> Option<usize> {
    let mut paced = (1..releases.len()).filter(|&position| releases[position].1 == Awaited::Pacing);
    let only = paced.next().filter(|_| paced.next().is_none())?;
    let sent = |position: usize| timeline.packets[releases[position].0].sent;
    (sent(only) - sent(only - 1) < SHORTEST_LONE_GAP).then_some(only)
}

impl Gap<'_> {
    /// The first rule that fits decides. A pause is the host's own only if the transport had nothing
    /// to wait for, and neither a drop nor a delay on the path explains it.
    fn release(&self) -> Awaited {
        if self.length() < BURST || !self.packet.has_data() {
            return Awaited::Host;
        } else if self.packet.marks.may_be_retransmission {
            return Awaited::Undecided(
                Doubt::HostOrTimer,
                "A lone packet followed a pause as long as a retransmission timer",
            );
        } else if self.outlasts_both_clocks() {
            return Awaited::Undecided(
                Doubt::HostOrClock,
                "Neither host's TCP timestamps show the pause",
            );
        } else if let Some(release) = self.behind_relay() {
            return release;
        }
        // On a quick path, ACKs come within the burst. What they acknowledge holds nothing back.
        let is_quick = self.timeline.rtt() < SCHEDULING;
        let settled = self.since + if is_quick { BURST } else { Nanos::ZERO };
        let in_flight = self.feedback.in_flight(settled, self.packet.start);
        (self.awaited_ack(&in_flight))
            .or_else(|| self.paced())
            .or_else(|| self.stopped_mid_write(&in_flight))
            .or_else(|| self.awaited_missed_packet())
            .or_else(|| self.awaited_filtered_ack(&in_flight))
            .or_else(|| self.may_have_been_delayed())
            .unwrap_or(Awaited::Host)
    }

    /// Rule: a pause that neither host lived through is the capture's. Evidence: across it, the
    /// timestamps of this packet and of the one that echoes it have both moved far too little.
    fn outlasts_both_clocks(&self) -> bool {
        let Some((value, _)) = self
            .packet
            .timestamps
            .filter(|_| self.length() >= LEAST_CLOCK_STEP)
        else {
            return false;
        };
        let (before, after) = self.timeline.packets.split_at(self.rest[0]);
        let stood_still = |packet: &PlacedPacket| {
            let mut earlier = before.iter().rev().take(NEARBY);
            let last = earlier.find(|last| last.from == packet.from && last.sent <= self.since);
            let stamps = last.and_then(|last| last.timestamps.zip(packet.timestamps));
            stamps.is_some_and(|((then, _), (now, _))| {
                LONGEST_TICK * i64::from(now.wrapping_sub(then)) < self.length() / 2
            })
        };
        let mut answers = after
            .iter()
            .take(NEARBY)
            .filter(|answer| answer.from != self.sender());
        let echo = answers.find(|answer| answer.timestamps.is_some_and(|(_, echo)| echo == value));
        stood_still(self.packet) && echo.is_some_and(stood_still)
    }

    /// Rule: what a server behind a relay waited for inside its flight cannot be seen.
    fn behind_relay(&self) -> Option<Awaited> {
        let is_stall = self.before.is_some() && self.length() > self.timeline.geometry.one_way;
        let release = if is_stall {
            Awaited::Undecided(
                Doubt::HostOrUnseenAck,
                "A relay hides the ACKs that the server waited for",
            )
        } else {
            Awaited::Host
        };
        (self.timeline.geometry.is_relayed() && self.sender() == Side::Server).then_some(release)
    }

    /// Rule: a sender paces. Evidence: it has more to send, is past its first ten segments, and
    /// leaves a gap that is a part of the round trip.
    fn paced(&self) -> Option<Awaited> {
        let rtt = self.timeline.rtt();
        let gaps = (rtt * PACED_GAP.0).max(SHORTEST_PACED_GAP)..=rtt * PACED_GAP.1;
        let is_past_start =
            self.feedback.packets_until(self.packet.start) as usize >= UNPACED_SEGMENTS;
        (self.has_more() && is_past_start && gaps.contains(&self.length()))
            .then_some(Awaited::Pacing)
    }

    /// Rule: an application does not pause inside a write, so such a pause is not simply the
    /// host's. The exception is a short tail that Nagle's algorithm keeps while the host works on.
    fn stopped_mid_write(&self, in_flight: &InFlight) -> Option<Awaited> {
        let fits = self.has_more()
            && self.length() > self.tolerance()
            && (self.timeline.rtt() > SCHEDULING || !self.is_near())
            && in_flight.only_short.is_none();
        fits.then_some(Awaited::Undecided(
            Doubt::HostOrUnseenAck,
            "The sender paused in the middle of a write",
        ))
    }

    /// Rule: a packet may have awaited one that the capture missed. Evidence: it echoes a
    /// timestamp that no captured packet has.
    fn awaited_missed_packet(&self) -> Option<Awaited> {
        let (_, echo) = self.packet.timestamps.filter(|&(_, echo)| echo != 0)?;
        let is_long = self.length() > self.timeline.geometry.one_way.max(self.tolerance());
        let fits = self.before.is_some() && is_long && !self.feedback.has_timestamp(echo);
        fits.then_some(Awaited::Undecided(
            Doubt::HostOrUnseenAck,
            "The packet echoes a timestamp that the capture lacks",
        ))
    }

    /// Rule: a packet may have awaited an ACK that a capture filter left out. Evidence: data was in
    /// flight for long enough to be acknowledged, and the capture has no pure ACK from its receiver.
    fn awaited_filtered_ack(&self, in_flight: &InFlight) -> Option<Awaited> {
        let fits = self.before.is_some()
            && in_flight.packets > 0
            && self.length() > self.tolerance()
            && self.packet.sent - self.flight_began >= self.timeline.rtt() * SOONEST_FEEDBACK
            && !self.feedback.has_pure_acks();
        fits.then_some(Awaited::Undecided(
            Doubt::HostOrUnseenAck,
            "Data was in flight, and the capture has no pure ACKs",
        ))
    }

    /// Rule: without a timestamp, a far sender's late packet may have been delayed by the network.
    /// Evidence against that: more of the sender's packets come right behind it, or a packet that
    /// was delayed for so long would have been retransmitted.
    fn may_have_been_delayed(&self) -> Option<Awaited> {
        let (timeline, packet) = (self.timeline, self.packet);
        let timeout = timeline.rtt() + timeout_floor(packet);
        let is_company = |other: &PlacedPacket| {
            other.from == packet.from && (other.sent - packet.sent).abs() <= FAR_TOLERANCE
        };
        let later = || timeline.packets[self.rest[0] + 1..].iter().take(NEARBY);
        let fits = !self.is_near()
            && packet.timestamps.is_none()
            && !packet.marks.unseen
            && (USUAL_COMPUTING..timeout).contains(&self.length())
            && !later().any(is_company);
        fits.then_some(Awaited::Undecided(
            Doubt::QueueOrSender,
            "A lone packet without a TCP timestamp came late",
        ))
    }

    fn length(&self) -> Nanos {
        self.packet.sent - self.since
    }

    fn sender(&self) -> Side {
        self.packet.from
    }

    /// Whether a capture was taken at the sender.
    fn is_near(&self) -> bool {
        self.timeline.geometry.captured_at[self.sender()]
    }

    /// Whether the transport had more to send when the gap began.
    fn has_more(&self) -> bool {
        self.before
            .is_some_and(|before| before.has_more() && before.sent == self.since)
    }

    /// How exactly the sender's times are known. Jitter counts on the way there and back.
    fn tolerance(&self) -> Nanos {
        if self.is_near() {
            SCHEDULING
        } else {
            FAR_TOLERANCE + self.timeline.jitter * 2
        }
    }
}
