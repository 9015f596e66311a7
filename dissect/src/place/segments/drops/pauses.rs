//! A dropped last packet leaves no hole. From afar it shows only as a pause before its retransmission.

use super::Case;
use crate::base::offset::Offset;
use crate::base::thresholds::{
    EARLIEST_TIMER, FAR_TOLERANCE, LINUX_RTO_MIN, SCHEDULING, SHORTEST_TIMER,
};
use crate::base::time::{Nanos, Ratio};
use crate::place::segments::packet::EstimatedPacket;
use crate::place::segments::timeout_floor;

/// A tail loss probe waits so many smoothed round trips (RFC 8985 §7.2).
const PROBE_ROUND_TRIPS: i64 = 2;
/// After one sample, a timeout is three round trips (RFC 6298 §2.2).
const FIRST_TIMEOUT_ROUND_TRIPS: i64 = 3;
/// A timer is set on one tick and fires on a later one: on average, so much late at 250 Hz.
const HALF_TICK: Nanos = Nanos::millis(2);
/// Linux's timer wheel fires up to an eighth late, and then on a tick.
const TIMER_SLACK: (Ratio, Nanos) = (Ratio(9, 8), Nanos::millis(8));

/// Packets within this share of a round trip left together. A judgement.
const BURST: Ratio = Ratio(1, 4);

/// What a pause is, where it may be more than the sender's own time.
pub(super) enum Pause {
    Timer {
        first_sent: Nanos,
    },
    /// Too long for timers alone, so the first copy left late or was dropped more often.
    HostThenTimer {
        first_sent: Nanos,
    },
    HostOrTimer,
}

impl Case<'_> {
    /// Rule: new data retransmits an unseen drop if it follows a timer's pause, alone, and its sender
    /// shows to have sent something meanwhile. Evidence: a number skipped in its counter, or a
    /// pause after a segment that it did not push, and so had data behind.
    ///
    /// `before` is the sender's last data, `hole` counts the packets known to be missing since,
    /// and `end` is where its handshake ends.
    pub(super) fn pause_before(
        &self,
        index: usize,
        before: Option<usize>,
        hole: u32,
        end: Offset,
    ) -> Option<Pause> {
        let (packet, rtt) = (&self.packets[index], self.geometry.rtt());
        let before = before.map(|before| &self.packets[before]);
        let soonest_probe = (rtt * PROBE_ROUND_TRIPS * EARLIEST_TIMER).max(SHORTEST_TIMER);
        if before.is_some_and(|before| packet.left_by - before.left_by < soonest_probe) {
            return None;
        }
        let asked = self.asked_at(index);
        let continues = |before: &EstimatedPacket| before.has_more() && before.end == packet.start;
        let before = before.filter(|before| continues(before) || Some(before.left_by) >= asked);
        let since = before.map(|before| before.left_by).or(asked)?;
        let mid_write = before.is_some_and(|before| before.has_more());
        let had_more_queued = mid_write && before.is_some_and(|before| !before.pushed);

        // With other packets in flight, the timer does without its floor.
        let had_others_in_flight = hole > 0 || mid_write && packet.skipped > Some(0);
        let shortest = if had_others_in_flight {
            soonest_probe
        } else {
            rtt * EARLIEST_TIMER + timeout_floor(packet)
        };
        let pause = packet.left_by - since;
        if pause < shortest.min(soonest_probe)
            || self.was_just_prompted(index)
            || !self.left_alone(index, end)
        {
            return None;
        } else if pause < shortest {
            return self.timer_without_floor(index, pause);
        }
        let drops = match packet.skipped {
            Some(skipped) => skipped.checked_sub(hole).filter(|&drops| drops > 0)?,
            None if had_more_queued => 1,
            None => return Some(Pause::HostOrTimer),
        };
        // The ACK of the packet before set the timer afresh.

        let rearmed = if before.is_some() { rtt } else { Nanos::ZERO };
        Some(
            match mid_write || pause <= rearmed + longest_timers(rtt, drops) {
                true => Pause::Timer { first_sent: since },
                false => Pause::HostThenTimer {
                    first_sent: packet.left_by - shortest,
                },
            },
        )
    }

    /// Rule: a sender's least timeout can be set far below the usual one, which leaves RFC 6298's
    /// three round trips. Evidence: one number is skipped in its counter, and that was not the ACK
    /// for what it answers, since the capture holds that.
    fn timer_without_floor(&self, index: usize, pause: Nanos) -> Option<Pause> {
        let packet = &self.packets[index];
        let timeout = self.geometry.rtt() * FIRST_TIMEOUT_ROUND_TRIPS;
        let has_acknowledged = self
            .around(index, packet.from)
            .any(|ack| ack.passed < packet.passed && ack.ack == packet.ack);
        if packet.skipped != Some(1) || !has_acknowledged || pause < timeout * EARLIEST_TIMER {
            return None;
        }
        let first_sent = packet.left_by - pause.min(timeout + HALF_TICK);
        Some(match pause <= with_slack(timeout) {
            true => Pause::Timer { first_sent },
            false => Pause::HostThenTimer { first_sent },
        })
    }

    /// The other side's packets that had reached the sender when this one left, each with when.
    fn received_before(&self, index: usize) -> impl Iterator<Item = (&EstimatedPacket, Nanos)> {
        let packet = &self.packets[index];
        (self.around(index, packet.from.other()))
            .filter_map(|other| Some((other, other.fate.arrived()?)))
            .filter(|&(_, arrived)| arrived <= packet.left_by + SCHEDULING)
    }

    /// When the sender last got new data. A delayed ACK would date that too late.
    fn asked_at(&self, index: usize) -> Option<Nanos> {
        let distance = self.geometry.distance[self.packets[index].from];
        let data = self.received_before(index).map(|(other, _)| other);
        let new = data.filter(|other| !other.is_empty() && other.original.is_none());
        new.map(|other| other.passed + distance).max()
    }

    fn was_just_prompted(&self, index: usize) -> bool {
        let since = self.packets[index].left_by - FAR_TOLERANCE;
        self.received_before(index)
            .any(|(_, arrived)| arrived >= since)
    }

    /// A timer sends one segment; a host that wakes sends its whole flight.
    fn left_alone(&self, index: usize, end: Offset) -> bool {
        let packet = &self.packets[index];
        let burst = packet.left_by..=packet.left_by + self.geometry.rtt() * BURST + SCHEDULING;
        !self.around(index, packet.from).any(|other| {
            (packet.start + 1..end).contains(&other.start)
                && !other.is_empty()
                && burst.contains(&other.left_by)
        })
    }
}

/// The most that timers take over this many drops in a row, each waiting twice as long as the last.
fn longest_timers(rtt: Nanos, drops: u32) -> Nanos {
    let first = (rtt + LINUX_RTO_MIN).max(rtt * FIRST_TIMEOUT_ROUND_TRIPS);
    with_slack(first) * ((1 << drops.min(8)) - 1)
}

fn with_slack(timer: Nanos) -> Nanos {
    timer * TIMER_SLACK.0 + TIMER_SLACK.1
}
