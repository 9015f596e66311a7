//! Walks one transfer at a time backwards, from its arrival to the transfer that asked for it.

use super::loss_cost::LossCost;
use super::release::Release;
use super::stall::{PathReasons, Reason, Stall};
use super::transfer::Transfer;
use super::{Attribution, Stretch};
use crate::base::limits::NEARBY;
use crate::base::thresholds::{FAR_TOLERANCE, SCHEDULING, SHORTEST_TIMER};
use crate::base::time::Nanos;
use crate::model::{Cause, Doubt, Reasoning, Side, Vantage};
use crate::place::{BACK_TO_BACK, Basis, PlacedPacket, Timeline};

/// Less queueing than this is the error of the times, and is charged without a word. A judgement.
const LEAST_QUEUE: Nanos = Nanos::micros(250);

pub(super) fn back_through(
    timeline: &Timeline,
    transfers: Vec<Transfer>,
    reasons: PathReasons,
    keeps_reasoning: bool,
) -> Attribution {
    let mut walk = Walk {
        timeline,
        path: Vec::with_capacity(24),
        stalls: Vec::new(),
        window_rounds: 0,
        reasons,
        reasoning: keeps_reasoning.then(Vec::new),
        question: None,
        number: 0,
        sender: Side::Client,
        cursor: timeline.end,
        floor: Nanos::ZERO,
        arrivals: Vec::new(),
    };
    for (number, transfer) in transfers.iter().enumerate().rev() {
        walk.question = number.checked_sub(1).map(|before| &transfers[before]);
        walk.transfer(number, transfer);
    }
    walk.floor = Nanos::ZERO;
    walk.charge(Reason::Undecided(Doubt::Unseen), Nanos::ZERO, &[0]);
    let Walk {
        mut path,
        mut stalls,
        window_rounds,
        reasoning,
        ..
    } = walk;
    path.reverse();
    stalls.reverse();
    let is_in_doubt = stalls
        .iter()
        .any(|stall| stall.may_be_a_window_round(timeline));
    Attribution {
        transfers,
        path,
        stalls,
        reasoning: reasoning.into_iter().flatten().rev().collect(),
        window_rounds: (!is_in_doubt).then_some(window_rounds),
    }
}

struct Walk<'a> {
    timeline: &'a Timeline,
    /// Latest first.
    path: Vec<Stretch>,
    stalls: Vec<Stall>,
    window_rounds: u32,
    reasons: PathReasons<'a>,
    /// Each charge, the latest first, if they are wanted.
    reasoning: Option<Vec<Reasoning>>,
    /// The transfer that the one at hand answers.
    question: Option<&'a Transfer>,
    /// The transfer at hand.
    number: usize,
    sender: Side,
    /// Everything after `cursor` is charged, and the transfer at hand goes back to `floor`.
    cursor: Nanos,
    floor: Nanos,
    /// Behind a slow link, when its packets arrived, in order.
    arrivals: Vec<(Nanos, usize)>,
}

impl Walk<'_> {
    fn transfer(&mut self, number: usize, transfer: &Transfer) {
        (self.number, self.sender, self.floor) = (number, transfer.from, transfer.asked);

        // Only a capture whose last flight is missing leaves time after it.
        self.charge(
            Reason::Undecided(Doubt::Unseen),
            transfer.completed,
            &[transfer.completed_by],
        );
        match LossCost::of(self.timeline, transfer) {
            Some(loss_cost) => self.model(transfer, loss_cost),
            None => {
                self.spread_hello(transfer);
                self.follow(transfer);
            }
        }
    }

    /// Rule: at a QUIC server the clock starts when the first datagram has come its way, so the
    /// wait for the rest of the hello is no propagation.
    fn spread_hello(&mut self, transfer: &Transfer) {
        let timeline = self.timeline;
        let is_spread = self.number == 0
            && transfer.asked < Nanos::ZERO
            && transfer.completed > SCHEDULING
            && timeline.geometry.vantage == Some(Vantage::Server)
            && !timeline.rules.kernel_acknowledges();
        if !is_spread {
            return;
        }
        let last = transfer.completed_by;
        let reason = match () {
            () if timeline.packets[last].marks.overtaken => self.reasons.delay(true),
            () if timeline.byte_time.client.is_slow() => Reason::SlowLink,
            () => Reason::Undecided(Doubt::QueueOrHost),
        };
        self.charge(reason, Nanos::ZERO, &[last]);
    }

    /// Charges the time from `start` to the cursor, and adds it to the stall for that reason.
    /// `evidence` ends with the packet that the wait led to; the earliest evidence stands.
    ///
    /// This is the only place that charges, so no time is in two causes or in two findings.
    /// Returns how much of it lies within the handshake as the first capture saw it.
    fn charge(&mut self, reason: Reason, start: Nanos, evidence: &[usize]) -> Nanos {
        self.charge_by(reason.rule(), reason, start, evidence)
    }

    fn charge_by(
        &mut self,
        rule: &'static str,
        reason: Reason,
        start: Nanos,
        evidence: &[usize],
    ) -> Nanos {
        let (start, end) = (
            start.max(self.floor).or_zero().min(self.cursor),
            self.cursor,
        );
        let (cause, cost) = (reason.cause(), end - start);
        self.cursor = start;
        if let Some(reasoning) = self.reasoning.as_mut().filter(|_| cost.is_positive()) {
            let frames = self.timeline.frames(evidence);
            reasoning.push(Reasoning {
                start_us: start.as_micros(),
                end_us: end.as_micros(),
                cause,
                frames,
                rule,
            });
        }
        match self.path.last_mut() {
            _ if !cost.is_positive() => {}
            Some(later) if later.cause == cause => later.start = start,
            _ => {
                let frame = evidence
                    .last()
                    .map_or(0, |&last| self.timeline.packets[last].frame);
                self.path.push(Stretch {
                    cause,
                    start,
                    end,
                    frame,
                });
            }
        }
        let is_worth_noting = match reason {
            Reason::Propagation | Reason::Host(_) => false,
            Reason::Drop => true,
            Reason::Queueing | Reason::Reordering => cost > LEAST_QUEUE,
            _ => cost.is_positive(),
        };
        if is_worth_noting {
            self.note(reason, cost, evidence);
        }
        cost
    }

    fn note(&mut self, reason: Reason, cost: Nanos, evidence: &[usize]) {
        let (transfer, sender) = (self.number, self.sender);
        let is_same = |stall: &&mut Stall| {
            let is_one_matter = match reason {
                Reason::Queueing
                | Reason::Undecided(
                    Doubt::PathOrHosts | Doubt::QueueOrCapture | Doubt::DropOrListenQueue,
                ) => true,
                Reason::Reordering | Reason::Undecided(Doubt::QueueOrHost) => {
                    stall.sender == sender
                }
                _ => stall.transfer == transfer,
            };
            is_one_matter && stall.reason.is_like(reason)
        };
        match self.stalls.iter_mut().find(is_same) {
            Some(stall) => {
                // Of separate delays, the longest is the one to look at.
                if stall.transfer == transfer || cost > stall.cost {
                    evidence.clone_into(&mut stall.packets);
                }
                (stall.reason, stall.cost) = (reason, stall.cost + cost);
            }
            None => self.stalls.push(Stall {
                transfer,
                sender,
                reason,
                cost,
                packets: evidence.to_vec(),
            }),
        }
    }

    /// Charges the sender's own pause since `start`.
    ///
    /// Rule: if the question may have arrived later than assumed, the start of the answer's first
    /// pause is in doubt. Evidence: an ACK that may have been delayed, or jitter on other packets.
    fn host_pause(&mut self, start: Nanos, evidence: &[usize]) {
        let (timeline, sender) = (self.timeline, self.sender);
        let Some(question) = self.question.filter(|question| question.from != sender) else {
            self.charge(Reason::Host(sender), start, evidence);
            return;
        };
        let last = &timeline.packets[question.completed_by];
        let geometry = &timeline.geometry;
        let is_dated = !last.fate.rests_on(Basis::Assumed)
            && (geometry.captured_at[sender] || geometry.clocked[sender]);
        let jitter = if is_dated {
            Nanos::ZERO
        } else {
            timeline.jitter
        };
        let doubt = last.doubt.max(question.acknowledged_late(timeline)) + jitter;
        self.charge(
            Reason::Host(sender),
            start.max(self.floor + doubt),
            evidence,
        );
        (self.number, self.sender) = (self.number - 1, question.from);
        self.charge(
            Reason::Undecided(Doubt::QueueOrHost),
            start,
            &[question.completed_by],
        );
        (self.number, self.sender) = (self.number + 1, sender);
    }

    /// Why a sender went on only `lag` after the ACK that it waited for was due.
    fn late_reaction(&self, lag: Nanos) -> Option<Reason> {
        let is_kernel = self.timeline.rules.kernel_acknowledges();
        if self.timeline.geometry.captured_at[self.sender] {
            return (!is_kernel && lag > SCHEDULING).then_some(Reason::Host(self.sender));
        }
        let reason = if is_kernel {
            self.reasons.delay(false)
        } else {
            Reason::Undecided(Doubt::QueueOrHost)
        };
        (lag > FAR_TOLERANCE).then_some(reason)
    }

    fn model(&mut self, transfer: &Transfer, loss_cost: LossCost) {
        let (mut shares, rounds) = loss_cost.shares(self.timeline, transfer, &self.reasons);
        if transfer.asked < Nanos::ZERO && !self.timeline.rules.kernel_acknowledges() {
            // The clock starts when the first datagram of a hello has come its way.
            shares.sort_by_key(|share| share.reason == Reason::Propagation);
        }
        let (mut start, mut waited_for_window) = (transfer.completed, false);
        for share in shares {
            start -= share.time;
            let cost = self.charge(share.reason, start, &share.packets);
            waited_for_window |= share.reason.cause() == Cause::Window && cost.is_positive();
        }
        self.host_pause(self.floor, &[transfer.packets[0].0]);
        self.window_rounds += if waited_for_window { rounds } else { 0 };
    }

    /// Follows what released each packet.
    fn follow(&mut self, transfer: &Transfer) {
        let timeline = self.timeline;
        self.arrivals.clear();
        if timeline.byte_time[transfer.from].is_slow() {
            let own = timeline
                .sent_by(transfer.from)
                .filter(|(_, packet)| transfer.holds(packet) && !packet.marks.overtaken);
            self.arrivals
                .extend(own.filter_map(|(index, packet)| Some((packet.arrived()?, index))));
            self.arrivals.sort_unstable();
        }
        let last = transfer.completed_by;
        let (mut index, _) =
            self.crossing(transfer, last, self.reasons.crossing(transfer), &[last]);
        // Every step moves to an earlier packet; the bound is for damaged captures.
        for _ in 0..2 * timeline.packets.len() {
            if self.cursor <= self.floor.or_zero() {
                return;
            }
            if let Some(original) = timeline.packets[index].original {
                // A retransmission that overtook its own original saved the flight from a slow path.
                let first = &timeline.packets[original];
                let reason = if first.is_dropped() {
                    self.reasons.loss(original, Reason::Drop)
                } else {
                    self.reasons.delay(true)
                };
                self.charge(reason, first.sent, &[original, index]);
                index = original;
                continue;
            }
            let Some(position) = transfer.position_of(timeline, index) else {
                break;
            };
            let before = position.checked_sub(1).map(|at| transfer.packets[at].0);
            let release = transfer.packets[position].1;
            let reason = Reason::of(release, timeline, transfer, index);
            let since = before.map_or(self.floor, |before| timeline.packets[before].sent);
            let before = before.unwrap_or(index);
            match release {
                Release::Ack { ack, .. } => {
                    index = self.round_trip(transfer, position, reason, [before, ack, index]);
                    continue;
                }
                Release::Host => self.host_pause(since, &[before, index]),
                Release::Pacing => _ = self.charge(reason, since, &[before, index]),
                Release::Undecided(_, rule) => {
                    _ = self.charge_by(rule, reason, since, &[before, index])
                }
            }
            index = before;
        }
        self.charge(
            Reason::Undecided(Doubt::HostOrUnseenAck),
            self.floor,
            &[index],
        );
    }

    /// Charges the wait for an ACK and the ACK's whole round trip to what made it necessary.
    /// `evidence` is the packet before the stall, the ACK, and the packet that it released, which
    /// is at `position` of the transfer. Returns the packet at whose departure the cursor stands.
    fn round_trip(
        &mut self,
        transfer: &Transfer,
        position: usize,
        reason: Reason,
        evidence: [usize; 3],
    ) -> usize {
        let (timeline, [before, ack, released]) = (self.timeline, evidence);
        let arrived = timeline.packets[ack].arrived().unwrap_or(self.cursor);
        if let Some(reason) = self.late_reaction(self.cursor - arrived) {
            self.charge(reason, arrived, &[ack, released]);
        }
        let mut cost = self.charge(reason, arrived, &evidence);
        cost += self.crossing(transfer, ack, reason, &evidence).1;

        let named = (timeline.packets[ack].answers)
            .filter(|&at| at != released && transfer.holds(&timeline.packets[at]));
        let had_arrived = |&index: &usize| {
            timeline.packets[index]
                .arrived()
                .is_some_and(|at| at <= self.cursor + SCHEDULING)
        };
        let earlier = transfer.packets[..position].iter().rev().take(NEARBY);
        let asked = named
            .or_else(|| earlier.map(|&(index, _)| index).find(had_arrived))
            .unwrap_or(before);
        self.overdue_ack(asked, ack);
        cost += self.charge(
            reason,
            timeline.packets[asked].arrived().unwrap_or(self.floor),
            &evidence,
        );
        let (asked, crossing) = self.crossing(transfer, asked, reason, &evidence);
        // A wait that is too short for a finding is no round trip to speak of either.
        let counts = cost + crossing >= timeline.geometry.one_way.max(Stall::least_cost(timeline));
        self.window_rounds += u32::from(counts && reason.cause() == Cause::Window);
        asked
    }

    /// Rule: an application acknowledges a handshake's packets at once (RFC 9000 §13.2.1), so a long
    /// wait for that is not the window's: the host was busy, or an earlier ACK was dropped.
    fn overdue_ack(&mut self, asked: usize, ack: usize) {
        let (timeline, from) = (self.timeline, self.timeline.packets[ack].from);
        let Some(due) = timeline.packets[asked].arrived() else {
            return;
        };
        let patience = timeline.geometry.one_way.max(SHORTEST_TIMER);
        if timeline.rules.kernel_acknowledges() || self.cursor - due <= patience {
            return;
        }
        let is_lost_ack = |packet: &PlacedPacket| {
            packet.is_dropped() && (due - SCHEDULING..self.cursor).contains(&packet.sent)
        };
        match timeline
            .sent_by(from)
            .find(|(_, packet)| is_lost_ack(packet))
        {
            Some((lost, packet)) => self.charge(Reason::Drop, packet.sent, &[lost, ack]),
            None => self.charge(Reason::Undecided(Doubt::HostOrTimer), due, &[asked, ack]),
        };
    }

    /// Charges a packet from its arrival back to its departure, with the path's least delay going
    /// to `reason`. On a busy link the path runs through the packets ahead of it. Returns the
    /// packet at whose departure the cursor stands, and what was charged to `reason`.
    fn crossing(
        &mut self,
        transfer: &Transfer,
        last: usize,
        reason: Reason,
        evidence: &[usize],
    ) -> (usize, Nanos) {
        let (timeline, one_way) = (self.timeline, self.timeline.geometry.one_way);
        let cleared =
            |packet: &PlacedPacket| packet.arrived().map_or(packet.sent, |at| at - one_way);
        // The least delay is charged first, so that a capture at the sender cuts it off.
        let cost = self.charge(reason, cleared(&timeline.packets[last]), evidence);
        let mut index = last;
        loop {
            let (packet, ahead) = (
                &timeline.packets[index],
                self.ahead_on_link(transfer, index),
            );
            let entered = ahead.map_or(packet.sent, |at| cleared(&timeline.packets[at]));
            let own = timeline.byte_time[packet.from].of(packet.size);
            // What the estimate of the rate misses is still the link's.
            let start = if self.cursor - entered <= own * BACK_TO_BACK {
                entered
            } else {
                self.cursor - own
            };
            self.charge(
                Reason::SlowLink,
                start.max(cleared(packet) - own * BACK_TO_BACK),
                &[index, last],
            );
            self.charge(
                self.reasons.delay(packet.marks.overtaken),
                entered,
                &[index],
            );
            match ahead {
                Some(ahead) => index = ahead,
                None => return (index, cost),
            }
        }
    }

    /// The packet of the transfer that still held the bottleneck when this one got there.
    fn ahead_on_link(&self, transfer: &Transfer, index: usize) -> Option<usize> {
        let packet = &self.timeline.packets[index];
        let arrived = packet
            .arrived()
            .filter(|_| packet.from == transfer.from && !packet.marks.overtaken)?;
        let earlier = &self.arrivals[..self.arrivals.partition_point(|&(at, _)| at < arrived)];
        let &(cleared, ahead) = earlier.last()?;
        (cleared > packet.sent + self.timeline.geometry.one_way).then_some(ahead)
    }
}
