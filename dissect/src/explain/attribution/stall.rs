//! The waits that a finding tells of.

use super::charges::{Charge, least_cost};
use crate::base::time::Nanos;
use crate::model::{Cause, Doubt, Side};
use crate::place::Timeline;
use crate::sender::Reason;

/// Less queueing than this is the error of the times, and is charged without a word. A judgement.
const LEAST_QUEUE: Nanos = Nanos::micros(250);

/// All the waits for one reason: in one transfer, or in all where the reason is the path's.
#[derive(Debug)]
pub(super) struct Stall {
    pub(super) transfer: usize,
    pub(super) sender: Side,
    pub(super) reason: Reason,
    pub(super) cost: Nanos,
    pub(super) packets: Vec<usize>,
}

impl Stall {
    /// Sums up the charges, which come the latest first. The earliest evidence stands.
    pub(super) fn all(charges: &[Charge]) -> Vec<Self> {
        let mut stalls = Vec::<Self>::new();
        for charge in charges.iter().filter(|charge| is_worth_noting(charge)) {
            let (reason, packets) = (charge.wait.reason, &charge.wait.packets[..]);
            let Some(stall) = stalls.iter_mut().find(|stall| stall.includes(charge)) else {
                stalls.push(Self {
                    transfer: charge.transfer,
                    sender: charge.sender,
                    reason,
                    cost: charge.time,
                    packets: packets.to_vec(),
                });
                continue;
            };
            // Of separate delays, the longest is the one to look at.
            if stall.transfer == charge.transfer || charge.time > stall.cost {
                packets.clone_into(&mut stall.packets);
            }
            stall.reason = reason;
            stall.cost += charge.time;
        }
        stalls.reverse();
        stalls
    }

    fn includes(&self, charge: &Charge) -> bool {
        let is_one_matter = match charge.wait.reason {
            Reason::Queueing
            | Reason::Undecided(
                Doubt::PathOrHosts
                | Doubt::PathOrLink
                | Doubt::QueueOrCapture
                | Doubt::DropOrListenQueue,
            ) => true,
            Reason::Reordering | Reason::Undecided(Doubt::QueueOrHost) => {
                self.sender == charge.sender
            }
            _ => self.transfer == charge.transfer,
        };
        is_one_matter && self.reason.is_like(charge.wait.reason)
    }
    pub(super) fn lasts_a_round_trip(&self, timeline: &Timeline) -> bool {
        self.cost >= timeline.geometry.one_way.max(least_cost(timeline))
    }

    pub(super) fn may_be_a_window_round(&self, timeline: &Timeline) -> bool {
        let may_be_window = |doubt: Doubt| doubt.candidates(self.sender).contains(&Cause::Window);
        self.reason.doubt().is_some_and(may_be_window) && self.lasts_a_round_trip(timeline)
    }
}

fn is_worth_noting(charge: &Charge) -> bool {
    match charge.wait.reason {
        Reason::Propagation | Reason::Host(_) => false,
        Reason::Drop => true,
        Reason::Queueing | Reason::Reordering => charge.time > LEAST_QUEUE,
        _ => charge.time.is_positive(),
    }
}
