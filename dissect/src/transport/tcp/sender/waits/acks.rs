//! Packets that waited for an ACK: each had a reason to, and left as that ACK arrived.

use super::{Awaited, Gap};
use crate::base::limits::NEARBY;
use crate::base::thresholds::{BURST, USUAL_COMPUTING};
use crate::base::thresholds::{
    KERNEL_REACTION, SCHEDULING, SOONEST_FEEDBACK, TELLING_RTT, USUAL_INITCWND,
};
use crate::base::time::{Nanos, Ratio};
use crate::model::{Doubt, Side};
use crate::place::PlacedPacket;
use crate::sender::Hold;
use crate::transport::tcp::sender::feedback::{InFlight, Received};

/// Seen from afar, an ACK may be held up by this share of the round trip. A judgement.
const HELD_ACK: Ratio = Ratio(1, 4);
/// RFC 3390's initial window, which some systems still have.
const OLD_INITCWND: u32 = 4;
/// Slow start doubles a window, and BBR's gain is 2.89.
const FASTEST_GROWTH: u32 = 3;

/// A reason to wait, and the ACK that ended it.
type Blocked = (Hold, Received);

impl Gap<'_> {
    pub(super) fn awaited_ack(&self, in_flight: &InFlight) -> Option<Awaited> {
        let fits = |&(hold, ack): &Blocked| self.left_with(ack, hold, in_flight);
        let (hold, ack) = if self.packet.end > in_flight.edge {
            let has_room = |ack: &PlacedPacket| ack.ack + ack.window >= self.packet.end;
            Some((Hold::ReceiveWindow, self.first_ack(has_room)?)).filter(fits)
        } else {
            match self.nagle(in_flight) {
                Some(nagle) if fits(&nagle) => Some(nagle),
                // Below the usual window, only Nagle's algorithm can have held a short segment.
                Some(_) if !self.may_fill_window(in_flight) => None,
                _ => self.congestion_window(in_flight).filter(fits),
            }
        }?;
        Some(Awaited::Ack {
            ack: ack.index,
            hold,
            in_flight: in_flight.packets,
        })
    }

    /// Whether so many segments in flight may be an initial window that no stall has shown yet.
    fn may_fill_window(&self, in_flight: &InFlight) -> bool {
        self.window.is_none()
            && (in_flight.packets == OLD_INITCWND || in_flight.packets > USUAL_INITCWND)
    }

    /// Rule: Nagle's algorithm holds a short segment until an earlier short one is acknowledged.
    /// Evidence: exactly one short segment is in flight, and the window has room.
    fn nagle(&self, in_flight: &InFlight) -> Option<Blocked> {
        let may_wait = !self.packet.full && !self.is_window_full(in_flight);
        let short = in_flight
            .only_short
            .filter(|_| may_wait && !self.has_nodelay())?;
        let covering = self.first_ack(|ack| ack.ack >= short)?;
        // A full window would have let it go with the first ACK; Nagle waits for this one.
        let first = self.first_ack(|ack| advances(ack, in_flight));
        let waited_longer =
            self.is_near() && first.is_some_and(|first| first.index != covering.index);
        let hold = if self.may_fill_window(in_flight) && !waited_longer {
            Hold::Undecided(Doubt::NagleOrWindow)
        } else if self.before.is_none_or(|before| before.sent < self.since)
            && self.length() < USUAL_COMPUTING
        {
            // The host had to compute this answer first, and may have finished just then.
            Hold::Undecided(Doubt::NagleOrHost)
        } else {
            Hold::Nagle
        };
        Some((hold, covering))
    }

    /// Rule: a sender has set `TCP_NODELAY` if its next short segment did not wait for this one's ACK.
    /// A FIN is never held.
    fn has_nodelay(&self) -> bool {
        let later = self.timeline.packets[self.rest[0] + 1..]
            .iter()
            .take(NEARBY);
        let mut own = later.filter(|next| next.from == self.sender() && next.has_data());
        own.next().is_some_and(|next| {
            let acked = self
                .feedback
                .in_flight(next.sent + self.tolerance(), next.start)
                .acked;
            next.start == self.packet.end
                && !next.full
                && next.closes.is_none()
                && acked < self.packet.end
        })
    }

    /// Rule: the congestion window was full. Evidence: the sender stopped where a window can have
    /// stopped it, and went on with an ACK that made room.
    fn congestion_window(&self, in_flight: &InFlight) -> Option<Blocked> {
        let before = self
            .before
            .filter(|before| self.can_be_a_window(before, in_flight))?;
        let earliest = self.first_ack(|ack| advances(ack, in_flight))?;
        let ack = if self.packet.sent - earliest.at <= self.tolerance() {
            earliest
        } else {
            let mut acks = self.feedback.between(self.since + BURST, self.packet.sent);
            acks.rfind(|(_, ack)| advances(ack, in_flight))?.0
        };
        let doubt = self.looks_like_a_window(before, in_flight, ack);
        Some((doubt.map_or(Hold::CongestionWindow, Hold::Undecided), ack))
    }

    /// Whether a congestion window can have stopped the sender behind the packet `before`.
    fn can_be_a_window(&self, before: &PlacedPacket, in_flight: &InFlight) -> bool {
        let (rtt, count) = (self.timeline.rtt(), in_flight.packets);
        let is_full = self.is_window_full(in_flight);
        if count == 0 || !is_full && (rtt < SCHEDULING || self.outgrows(count)) {
            return false;
        }
        // After a short segment, the timing of the ACK is the only evidence.
        is_full || before.full || count > 1 && rtt >= TELLING_RTT
    }

    /// What else would stop a sender just there.
    fn looks_like_a_window(
        &self,
        before: &PlacedPacket,
        in_flight: &InFlight,
        ack: Received,
    ) -> Option<Doubt> {
        if before.full {
            let may_follow_lost_syn = in_flight.packets == 1 && self.syn_may_have_been_lost();
            return may_follow_lost_syn.then_some(Doubt::WindowOfOneOrLostSyn);
        }
        self.may_be_own_pause(before, in_flight, ack)
            .then_some(Doubt::WindowOrHost)
    }

    /// Rule: where a write ended with a record, the host may have paused for just a round trip.
    /// Evidence against that: an earlier stall has shown this window to be full, or the window is
    /// of a usual size and the packet left in the very instant of the ACK, as a kernel sends it.
    fn may_be_own_pause(&self, before: &PlacedPacket, in_flight: &InFlight, ack: Received) -> bool {
        let is_known_full = self.window.is_some() && self.is_window_full(in_flight);
        let left_at_once = in_flight.packets >= USUAL_INITCWND
            && (self.packet.sent - ack.at).abs() <= KERNEL_REACTION;
        before.ends_record() && !is_known_full && !left_at_once
    }

    /// Rule: in one round trip no window grows beyond [`FASTEST_GROWTH`] times its size, so a larger
    /// burst was not held by one.
    fn outgrows(&self, window: u32) -> bool {
        let round = self.packet.sent + self.timeline.rtt() * SOONEST_FEEDBACK;
        let too_many = self.rest.get((window * FASTEST_GROWTH) as usize + 1);
        too_many.is_some_and(|&index| self.timeline.packets[index].sent <= round)
    }

    /// A SYN that was dropped out of sight leaves a window of one (RFC 5681 §3.1).
    fn syn_may_have_been_lost(&self) -> bool {
        self.sender() == Side::Client && !self.is_near() && self.window.is_none()
    }

    /// Slow start adds a segment to the window for each one acknowledged. Until a stall shows the
    /// window, any multiple of the usual one may be it.
    fn is_window_full(&self, in_flight: &InFlight) -> bool {
        let count = |offset| self.feedback.packets_until(offset);
        let acked =
            count(in_flight.acked.min(self.packet.start)).saturating_sub(count(self.flight_start));
        match self.window {
            Some(window) => in_flight.packets >= window + acked,
            None => in_flight.packets > 0 && in_flight.packets.is_multiple_of(USUAL_INITCWND),
        }
    }

    /// Rule: an ACK released the packet only if that left as the ACK arrived.
    fn left_with(&self, ack: Received, hold: Hold, in_flight: &InFlight) -> bool {
        let (rtt, lag) = (self.timeline.rtt(), self.packet.sent - ack.at);
        if hold == Hold::Nagle {
            // On a quick path a loaded host often wakes at the same tick as the delayed-ACK timer.
            // The kernel lets a held segment go as it handles the ACK, so a later one was written later.
            return match self.is_near() {
                true if rtt < SCHEDULING => lag <= BURST,
                true => (Nanos::ZERO..=KERNEL_REACTION).contains(&lag),
                false => lag <= self.tolerance(),
            };
        }
        let surely_waiting = self.is_window_full(in_flight) || self.has_more();
        let may_be_held = !self.is_near() && surely_waiting && ack.at - self.since > rtt * HELD_ACK;
        lag <= self.tolerance() || may_be_held && lag <= rtt * HELD_ACK
    }

    /// The first such packet that reached the sender during the gap.
    fn first_ack(&self, is_wanted: impl Fn(&PlacedPacket) -> bool) -> Option<Received> {
        // At the sender, a capture may have missed the very ACK, and have the next one.
        let overrun = match self.is_near() {
            true if self.timeline.rtt() > TELLING_RTT => KERNEL_REACTION,
            true => Nanos::ZERO,
            false => self.tolerance(),
        };
        let mut acks = self
            .feedback
            .between(self.since + BURST, self.packet.sent + overrun);
        acks.find(|(_, ack)| is_wanted(ack))
            .map(|(received, _)| received)
    }
}

fn advances(ack: &PlacedPacket, in_flight: &InFlight) -> bool {
    ack.ack > in_flight.acked || ack.sack.is_some()
}
