//! Flights whose sender was set back. What that cost is a counterfactual: the sender model says
//! how long the flight would have taken otherwise, and the rest is the loss's.

use super::flight::Flight;
use super::waits::Awaited;
use crate::base::thresholds::{SCHEDULING, SOONEST_FEEDBACK};
use crate::base::time::Nanos;
use crate::model::{Cause, Doubt};
use crate::place::{PlacedPacket, Timeline};
use crate::sender::Hold;
use crate::sender::InitialWindow;
use crate::sender::{PathReasons, Reason};

#[derive(Clone, Copy)]
pub(super) enum LossCost {
    /// The packet at this index was dropped.
    Drop(usize),
    /// A drop before the flight had left a smaller window.
    SmallWindow,
    /// The retransmission at this index, which only reordering called for, shrank the window.
    FalseAlarm(usize),
}

/// A part of a flight's time, with the packets that show it.
pub(super) struct Share {
    pub(super) reason: Reason,
    pub(super) time: Nanos,
    pub(super) packets: Vec<usize>,
}

impl LossCost {
    pub(super) fn of(timeline: &Timeline, flight: &Flight) -> Option<Self> {
        (felt_drop(timeline, flight).map(Self::Drop))
            .or_else(|| flight.began_shrunk(timeline).then_some(Self::SmallWindow))
            .or_else(|| false_alarm(timeline, flight).map(Self::FalseAlarm))
    }

    /// The flight's time but for its sender's own, the latest part first, and the round trips
    /// that a window would have cost in any case.
    pub(super) fn shares(
        self,
        timeline: &Timeline,
        flight: &Flight,
        reasons: &PathReasons,
        crossing: Reason,
    ) -> (Vec<Share>, u32) {
        let unhindered = flight.model(timeline).play().arrived;
        let mut spent = unhindered.spent;
        let last_sent = timeline.packets[flight.completed_by].sent;
        let late = flight.completed - last_sent - timeline.geometry.one_way;
        if late > SCHEDULING && !timeline.byte_time[flight.from].is_slow() {
            spent[Cause::NetworkQueue] = late;
        }
        let mut rest = flight.completed - flight.asked - spent.total();
        // So little is the model's own error in the rounds of the window.
        if rest < SCHEDULING && spent[Cause::Window].is_positive() {
            spent[Cause::Window] = (spent[Cause::Window] + std::mem::take(&mut rest)).or_zero();
        }

        let modelled = |cause, usual| as_observed(timeline, flight, cause, usual, spent[cause]);
        let window = match may_have_fitted(timeline, flight) {
            true => Share {
                reason: Reason::Undecided(Doubt::WindowOrDrop),
                time: spent[Cause::Window],
                packets: vec![flight.completed_by],
            },
            false => modelled(Cause::Window, Reason::Held(Hold::CongestionWindow, None)),
        };
        let waits_for_window = window.reason.cause() == Cause::Window && window.time.is_positive();
        let mut shares = vec![
            modelled(Cause::Propagation, crossing),
            modelled(Cause::Transmission, Reason::SlowLink),
            modelled(Cause::NetworkQueue, reasons.delay(false)),
        ];
        shares.extend(self.split(
            timeline,
            flight,
            reasons,
            rest.or_zero(),
            flight.asked + unhindered.at,
        ));
        shares.extend([
            modelled(Cause::Nagle, Reason::Held(Hold::Nagle, None)),
            window,
            modelled(Cause::Unattributed, Reason::Undecided(Doubt::HostOrTimer)),
        ]);
        (
            shares,
            if waits_for_window {
                unhindered.rounds
            } else {
                0
            },
        )
    }

    /// Splits what the loss `cost` a flight that was `due` then.
    fn split(
        self,
        timeline: &Timeline,
        flight: &Flight,
        reasons: &PathReasons,
        cost: Nanos,
        due: Nanos,
    ) -> Vec<Share> {
        let share = |reason, time, packets| Share {
            reason,
            time,
            packets,
        };
        let shrunk = reasons.loss(flight.packets[0].0, Reason::ShrunkWindow);
        match self {
            Self::SmallWindow => vec![share(shrunk, cost, whole(flight))],
            Self::FalseAlarm(copy) => {
                let original = timeline.packets[copy].original.unwrap_or(copy);
                vec![share(reasons.delay(true), cost, vec![original, copy])]
            }
            Self::Drop(drop) => {
                let retransmissions = || {
                    let own = timeline.sent_by(flight.from);
                    own.filter(|(_, p)| !p.is_first_copy() && !p.is_dropped() && flight.holds(p))
                };
                // Of several drops, the one that was retransmitted last is what the flight waited for.
                let in_time =
                    retransmissions().filter(|(_, p)| p.arrived() <= Some(flight.completed));
                let retransmission =
                    in_time.max_by_key(|&(at, p)| (p.arrived(), std::cmp::Reverse(at)));
                let recovered =
                    retransmission.and_then(|(_, retransmission)| retransmission.arrived());
                let is_repaired = |&index: &usize| {
                    let first = &timeline.packets[index];
                    first.is_dropped()
                        && retransmission.is_some_and(|(_, p)| p.overlaps(first.offsets()))
                };
                let mut firsts = flight.packets.iter().map(|&(index, _)| index);
                let drop = firsts.find(is_repaired).unwrap_or(drop);
                let recovery_cost = match recovered {
                    Some(at) if stalled_after(at, timeline, flight) => {
                        (at - due).clamp(Nanos::ZERO, cost)
                    }
                    _ => cost,
                };
                vec![
                    share(shrunk, cost - recovery_cost, whole(flight)),
                    share(
                        reasons.loss(drop, Reason::Drop),
                        recovery_cost,
                        vec![
                            drop,
                            retransmission.map_or(flight.completed_by, |(at, _)| at),
                        ],
                    ),
                ]
            }
        }
    }
}

/// Rule: a drop set the sender back if it was early enough for the sender to have reacted.
fn felt_drop(timeline: &Timeline, flight: &Flight) -> Option<usize> {
    let felt_by = timeline.packets[flight.completed_by].sent - timeline.rtt() * SOONEST_FEEDBACK;
    let mut firsts = flight.packets.iter().map(|&(index, _)| index);
    firsts.find(|&index| {
        timeline.packets[index].is_dropped() && timeline.packets[index].sent < felt_by
    })
}

/// Rule: a spurious retransmission shrinks the window as a drop does. Evidence: its original arrived, and
/// the sender waited for an ACK well after it.
fn false_alarm(timeline: &Timeline, flight: &Flight) -> Option<usize> {
    let mut stalls = flight.packets.iter();
    let last_stall = stalls.rfind(|(_, release)| matches!(release, Awaited::Ack { .. }))?;
    let felt_by = timeline.packets[last_stall.0].sent - timeline.geometry.one_way;
    let is_needless = |copy: &PlacedPacket| {
        copy.original
            .is_some_and(|first| !timeline.packets[first].is_dropped())
    };
    let mut repeats = (timeline.sent_by(flight.from))
        .filter(|(_, p)| !p.is_syn() && flight.offsets.contains(&p.start));
    repeats
        .find(|(_, copy)| is_needless(copy) && copy.sent < felt_by)
        .map(|(index, _)| index)
}

/// Rule: a larger window than the one that is assumed fits as well if only unseen packets exceed
/// it, or if the window had shrunk before it could show and no other handshake stalled on it.
fn may_have_fitted(timeline: &Timeline, flight: &Flight) -> bool {
    if flight.began_shrunk(timeline) {
        return !matches!(flight.window_elsewhere, Some(InitialWindow::Exactly(_)));
    }
    !flight.packets.iter().any(|(_, release)| release.is_stall())
        && flight
            .firsts(timeline)
            .last()
            .is_some_and(|last| last.marks.unseen)
}

/// Rule: a flight that is whole only well after its last retransmission was held by a shrunken window,
/// unless the link was busy with it anyway.
fn stalled_after(recovered: Nanos, timeline: &Timeline, flight: &Flight) -> bool {
    let is_busy = timeline.byte_time[flight.from].of(flight.bytes()) > timeline.rtt();
    flight.completed - recovered > timeline.geometry.one_way && !is_busy
}

/// Modelled time, with the first wait of that cause which the packets show, or else with `usual`.
fn as_observed(
    timeline: &Timeline,
    flight: &Flight,
    cause: Cause,
    usual: Reason,
    time: Nanos,
) -> Share {
    let observed = flight.packets.windows(2).find_map(|pair| {
        let [(before, _), (index, release)] = [pair[0], pair[1]];
        let ack = if let Awaited::Ack { ack, .. } = release {
            ack
        } else {
            index
        };
        let reason = release.reason(timeline, flight, index);
        (reason.cause() == cause).then(|| (reason, vec![before, ack, index]))
    });
    // A window that had shrunk shows nothing of the one that the model assumes.
    let observed = observed.filter(|_| !flight.began_shrunk(timeline));
    let (reason, packets) = observed.unwrap_or_else(|| (usual, whole(flight)));
    Share {
        reason,
        time,
        packets,
    }
}

fn whole(flight: &Flight) -> Vec<usize> {
    vec![flight.packets[0].0, flight.completed_by]
}
