//! A flight that loses some segments, and recovers as Linux's TCP would (RFC 8985, RFC 6937).

use super::{FlightModel, Sender};
use crate::base::thresholds::LINUX_RTO_MIN;
use crate::base::time::{Nanos, Ratio};
use crate::model::Cause;

/// So many later segments, or one and this share of a round trip, show a hole (RFC 8985 §6.2).
const REORDERING: (usize, Ratio) = (3, Ratio(1, 4));

/// Timers fire on a tick, and so this much late on average. A judgement.
const TIMER_LATENESS: Nanos = Nanos::millis(6);
/// What CUBIC keeps of its window after a drop, in tenths (RFC 9438 §4.6).
const KEPT_TENTHS: u32 = 7;

impl FlightModel {
    /// How much later it is whole if the segments with these numbers, in order, are dropped once.
    pub(crate) fn cost_of_drops(&self, dropped: &[u32]) -> Nanos {
        let Some(&first) = dropped.first() else {
            return Nanos::ZERO;
        };
        if let Some(timer) = self.constraints.flight_timer {
            return timer;
        }
        let sender = self.send(Some(first));
        let retransmissions = dropped
            .iter()
            .filter_map(|&number| sender.retransmission_of(number as usize, dropped));
        let last_sent = sender.segments.last().map(|last| last.cleared.at);
        let whole =
            retransmissions.chain(last_sent).max().unwrap_or_default() + self.constraints.one_way;
        (whole - self.play().arrived.at).or_zero()
    }
}

impl Sender<'_> {
    /// After a drop, one window of ACKs shrinks the window, and later ones keep it.
    pub(super) fn segments_allowed(&self) -> u32 {
        let acked = self.acks_awaited as u32;
        match self.first_drop.filter(|&drop| drop < acked) {
            Some(drop) => {
                let (allowed, since) = (self.constraints.segments_allowed(drop), acked - drop - 1);
                let in_recovery = since.min(allowed - drop);
                allowed + in_recovery * KEPT_TENTHS / 10 + (since - in_recovery)
            }
            None => self.constraints.segments_allowed(acked),
        }
    }

    /// When a dropped segment leaves again.
    fn retransmission_of(&self, number: usize, dropped: &[u32]) -> Option<Nanos> {
        let (segment, rtt) = (self.segments.get(number)?, self.constraints.one_way * 2);
        let arrives = |other: &usize| !dropped.contains(&(*other as u32));
        let acked = |other| self.ack_of(other, Cause::Loss).at;
        let mut later = (number + 1..self.segments.len()).filter(arrives).map(acked);
        if let Some(next) = later.next() {
            let enough = later.nth(REORDERING.0 - 2).unwrap_or(Nanos::MAX);
            return Some(enough.min(next + rtt * REORDERING.1));
        }
        // The last ACK sets the timer afresh.
        let armed = (0..number)
            .rfind(arrives)
            .map(acked)
            .unwrap_or_default()
            .max(segment.cleared.at);
        let (probe, timeout) = (rtt * 2 + LINUX_RTO_MIN, rtt + LINUX_RTO_MIN.max(rtt * 2));
        Some(armed + probe.min(timeout) + TIMER_LATENESS)
    }
}
