//! Transfers whose sender was set back. What that cost is a counterfactual: the sender model says
//! how long the transfer would have taken otherwise, and the rest is the loss_cost's.

use super::release::{Hold, Release};
use super::stall::{PathReasons, Reason};
use super::transfer::Transfer;
use crate::base::thresholds::{SCHEDULING, SOONEST_FEEDBACK};
use crate::base::time::Nanos;
use crate::explain::history::InitialWindow;
use crate::model::{Cause, Doubt};
use crate::place::{PlacedPacket, Timeline};

#[derive(Clone, Copy)]
pub(super) enum LossCost {
    /// The packet at this index was dropped.
    Drop(usize),
    /// A drop before the transfer had left a smaller window.
    SmallWindow,
    /// The retransmission at this index, which only reordering called for, shrank the window.
    FalseAlarm(usize),
}

/// A part of a transfer's time, with the packets that show it.
pub(super) struct Share {
    pub(super) reason: Reason,
    pub(super) time: Nanos,
    pub(super) packets: Vec<usize>,
}

impl LossCost {
    pub(super) fn of(timeline: &Timeline, transfer: &Transfer) -> Option<Self> {
        (felt_drop(timeline, transfer).map(Self::Drop))
            .or_else(|| transfer.began_shrunk(timeline).then_some(Self::SmallWindow))
            .or_else(|| false_alarm(timeline, transfer).map(Self::FalseAlarm))
    }

    /// The transfer's time but for its sender's own, the latest part first, and the round trips
    /// that a window would have cost in any case.
    pub(super) fn shares(
        self,
        timeline: &Timeline,
        transfer: &Transfer,
        reasons: &PathReasons,
    ) -> (Vec<Share>, u32) {
        let unhindered = transfer.model(timeline).play().arrived;
        let mut spent = unhindered.spent;
        let last_sent = timeline.packets[transfer.completed_by].sent;
        let late = transfer.completed - last_sent - timeline.geometry.one_way;
        if late > SCHEDULING && !timeline.byte_time[transfer.from].is_slow() {
            spent[Cause::NetworkQueue] = late;
        }
        let mut rest = transfer.completed - transfer.asked - spent.total();
        // So little is the model's own error in the rounds of the window.
        if rest < SCHEDULING && spent[Cause::Window].is_positive() {
            spent[Cause::Window] = (spent[Cause::Window] + std::mem::take(&mut rest)).or_zero();
        }

        let unsure = unseen_window(timeline, transfer, spent[Cause::Window]);
        spent[Cause::Window] -= unsure;
        let modelled = |cause, usual| as_observed(timeline, transfer, cause, usual, spent[cause]);
        let window = match may_have_fitted(timeline, transfer) {
            true => Share {
                reason: Reason::Undecided(Doubt::WindowOrDrop),
                time: spent[Cause::Window],
                packets: vec![transfer.completed_by],
            },
            false => modelled(Cause::Window, Reason::Held(Hold::CongestionWindow, None)),
        };
        let waits_for_window = window.reason.cause() == Cause::Window && window.time.is_positive();
        let mut shares = vec![
            modelled(Cause::Propagation, reasons.crossing(transfer)),
            modelled(Cause::Transmission, Reason::SlowLink),
            modelled(Cause::NetworkQueue, reasons.delay(false)),
        ];
        shares.extend(self.split(
            timeline,
            transfer,
            reasons,
            rest.or_zero(),
            transfer.asked + unhindered.at,
        ));
        shares.extend([
            modelled(Cause::Nagle, Reason::Held(Hold::Nagle, None)),
            Share {
                reason: Reason::Undecided(Doubt::WindowOrDrop),
                time: unsure,
                packets: vec![transfer.completed_by],
            },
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

    /// Splits what the loss_cost `cost` a transfer that was `due` then.
    fn split(
        self,
        timeline: &Timeline,
        transfer: &Transfer,
        reasons: &PathReasons,
        cost: Nanos,
        due: Nanos,
    ) -> Vec<Share> {
        let share = |reason, time, packets| Share {
            reason,
            time,
            packets,
        };
        let shrunk = reasons.loss(transfer.packets[0].0, Reason::ShrunkWindow);
        match self {
            Self::SmallWindow => vec![share(shrunk, cost, whole(transfer))],
            Self::FalseAlarm(copy) => {
                let original = timeline.packets[copy].original.unwrap_or(copy);
                vec![share(reasons.delay(true), cost, vec![original, copy])]
            }
            Self::Drop(drop) => {
                let retransmissions = || {
                    let own = timeline.sent_by(transfer.from);
                    own.filter(|(_, p)| !p.is_first_copy() && !p.is_dropped() && transfer.holds(p))
                };
                // Of several drops, the one that was retransmitted last is what the flight waited for.
                let in_time =
                    retransmissions().filter(|(_, p)| p.arrived() <= Some(transfer.completed));
                let retransmission =
                    in_time.max_by_key(|&(at, p)| (p.arrived(), std::cmp::Reverse(at)));
                let recovered =
                    retransmission.and_then(|(_, retransmission)| retransmission.arrived());
                let is_repaired = |&index: &usize| {
                    let first = &timeline.packets[index];
                    first.is_dropped()
                        && retransmission.is_some_and(|(_, p)| p.overlaps(first.offsets()))
                };
                let mut firsts = transfer.packets.iter().map(|&(index, _)| index);
                let drop = firsts.find(is_repaired).unwrap_or(drop);
                let recovery_cost = match recovered {
                    Some(at) if stalled_after(at, timeline, transfer) => {
                        (at - due).clamp(Nanos::ZERO, cost)
                    }
                    _ => cost,
                };
                vec![
                    share(shrunk, cost - recovery_cost, whole(transfer)),
                    share(
                        reasons.loss(drop, Reason::Drop),
                        recovery_cost,
                        vec![
                            drop,
                            retransmission.map_or(transfer.completed_by, |(at, _)| at),
                        ],
                    ),
                ]
            }
        }
    }
}

/// Rule: a drop set the sender back if it was early enough for the sender to have reacted.
fn felt_drop(timeline: &Timeline, transfer: &Transfer) -> Option<usize> {
    let felt_by = timeline.packets[transfer.completed_by].sent - timeline.rtt() * SOONEST_FEEDBACK;
    let mut firsts = transfer.packets.iter().map(|&(index, _)| index);
    firsts.find(|&index| {
        timeline.packets[index].is_dropped() && timeline.packets[index].sent < felt_by
    })
}

/// Rule: a spurious retransmission shrinks the window as a drop does. Evidence: its original arrived, and
/// the sender waited for an ACK well after it.
fn false_alarm(timeline: &Timeline, transfer: &Transfer) -> Option<usize> {
    let mut stalls = transfer.packets.iter();
    let last_stall = stalls.rfind(|(_, release)| matches!(release, Release::Ack { .. }))?;
    let felt_by = timeline.packets[last_stall.0].sent - timeline.geometry.one_way;
    let is_needless = |copy: &PlacedPacket| {
        copy.original
            .is_some_and(|first| !timeline.packets[first].is_dropped())
    };
    let mut repeats = (timeline.sent_by(transfer.from))
        .filter(|(_, p)| !p.is_syn() && transfer.offsets.contains(&p.start));
    repeats
        .find(|(_, copy)| is_needless(copy) && copy.sent < felt_by)
        .map(|(index, _)| index)
}

/// Rule: behind an amplification limit, a loss_cost comes before the congestion window has shown its
/// size. Returns the part of the `modelled` wait that a larger window would have saved.
fn unseen_window(timeline: &Timeline, transfer: &Transfer, modelled: Nanos) -> Nanos {
    if transfer.amplification_bytes.is_none() {
        return Nanos::ZERO;
    }
    let mut model = transfer.model(timeline);
    let limit = model.constraints.amplification;
    if transfer
        .window(timeline)
        .is_some_and(|seen| Some(seen) < limit)
    {
        return Nanos::ZERO;
    }
    model.constraints.window = u32::MAX;
    (modelled - model.play().arrived.spent[Cause::Window]).or_zero()
}

/// Rule: a larger window than the one that is assumed fits as well if only unseen packets exceed
/// it, or if the window had shrunk before it could show and no other handshake stalled on it.
fn may_have_fitted(timeline: &Timeline, transfer: &Transfer) -> bool {
    if transfer.began_shrunk(timeline) {
        return !matches!(transfer.window_elsewhere, Some(InitialWindow::Exactly(_)));
    }
    !transfer
        .packets
        .iter()
        .any(|(_, release)| release.is_stall())
        && transfer
            .firsts(timeline)
            .last()
            .is_some_and(|last| last.marks.unseen)
}

/// Rule: a transfer that is whole only well after its last retransmission was held by a shrunken window,
/// unless the link was busy with it anyway.
fn stalled_after(recovered: Nanos, timeline: &Timeline, transfer: &Transfer) -> bool {
    let is_busy = timeline.byte_time[transfer.from].of(transfer.bytes()) > timeline.rtt();
    transfer.completed - recovered > timeline.geometry.one_way && !is_busy
}

/// Modelled time, with the first wait of that cause which the packets show, or else with `usual`.
fn as_observed(
    timeline: &Timeline,
    transfer: &Transfer,
    cause: Cause,
    usual: Reason,
    time: Nanos,
) -> Share {
    let observed = transfer.packets.windows(2).find_map(|pair| {
        let [(before, _), (index, release)] = [pair[0], pair[1]];
        let ack = if let Release::Ack { ack, .. } = release {
            ack
        } else {
            index
        };
        let reason = Reason::of(release, timeline, transfer, index);
        (reason.cause() == cause).then(|| (reason, vec![before, ack, index]))
    });
    // A window that had shrunk shows nothing of the one that the model assumes.
    let observed = observed.filter(|_| !transfer.began_shrunk(timeline));
    let (reason, packets) = observed.unwrap_or_else(|| (usual, whole(transfer)));
    Share {
        reason,
        time,
        packets,
    }
}

fn whole(transfer: &Transfer) -> Vec<usize> {
    vec![transfer.packets[0].0, transfer.completed_by]
}
