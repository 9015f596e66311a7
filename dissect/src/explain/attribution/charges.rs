//! The time that the walk has charged for one transfer, and what a loss did to its round trips.

use crate::base::thresholds::SCHEDULING;
use crate::base::time::{Nanos, Ratio};
use crate::model::{Cause, Doubt, Side};
use crate::place::Timeline;
use crate::sender::{Reason, Wait, WithoutLoss};

/// A stall under this share of the latency is not worth a reader's time, within these bounds.
/// Judgements.
const NOTABLE: (Ratio, Nanos, Nanos) = (Ratio(1, 200), Nanos::micros(500), SCHEDULING);

pub(super) fn least_cost(timeline: &Timeline) -> Nanos {
    (timeline.end * NOTABLE.0).clamp(NOTABLE.1, NOTABLE.2)
}

/// One step of the critical path.
pub(super) struct Charge {
    pub(super) wait: Wait,
    pub(super) time: Nanos,
    pub(super) transfer: usize,
    pub(super) sender: Side,
    /// Steps of one wait for the other side have the same number.
    round: u32,
}

/// The latest first.
pub(super) struct Charges {
    all: Vec<Charge>,
    round: u32,
}

impl Default for Charges {
    /// With room for a usual flight.
    fn default() -> Self {
        Self {
            all: Vec::with_capacity(16),
            round: 0,
        }
    }
}

impl Charges {
    pub(super) fn add(&mut self, wait: &Wait, time: Nanos, transfer: usize, sender: Side) {
        // A drop is worth telling of even if it cost nothing.
        if time.is_positive() || wait.reason == Reason::Drop {
            self.all.push(Charge {
                wait: wait.clone(),
                time,
                transfer,
                sender,
                round: self.round,
            });
        }
    }

    pub(super) fn begin_round(&mut self) {
        self.round += 1;
    }

    pub(super) fn drain(&mut self) -> impl Iterator<Item = Charge> + '_ {
        self.all.drain(..)
    }

    pub(super) fn has_window_wait(&self) -> bool {
        let mut reasons = self.all.iter().map(|charge| charge.wait.reason);
        reasons.any(|reason| reason.cause() == Cause::Window)
    }

    /// Takes out the time before the capture saw its first packet, which was that packet's way.
    pub(super) fn leave_out(&mut self, mut time: Nanos) {
        for cause in [Some(Cause::Propagation), Some(Cause::Transmission), None] {
            let fits = |charge: &&mut Charge| cause.is_none_or(|own| own == charge.cause());
            for charge in self.all.iter_mut().rev().filter(fits) {
                let part = charge.time.min(time);
                charge.time -= part;
                time -= part;
            }
        }
    }

    /// The round trips that a window cost.
    ///
    /// Rule: after a loss, the window is charged with those that it would have cost anyway. Any more
    /// are the loss's, and any that the recovery overlapped are taken from it.
    pub(super) fn window_rounds(&mut self, timeline: &Timeline, clean: Option<WithoutLoss>) -> u32 {
        let seen = self.stalled_rounds(timeline);
        let Some(clean) = clean else {
            return seen.len() as u32;
        };
        let unsure = Wait::new(Reason::Undecided(Doubt::WindowOrDrop), &clean.stall.packets);
        let link = Wait::new(Reason::SlowLink, &clean.stall.packets);
        let mut cost = Nanos::ZERO;
        for (count, round) in (1..).zip(&seen).skip(clean.certain_rounds as usize) {
            let is_possible = count <= clean.possible_rounds;
            let wait = if is_possible { &unsure } else { &clean.setback };
            let is_part = |charge: &&mut Charge| charge.round == *round && charge.is_stall();
            for charge in self.all.iter_mut().filter(is_part) {
                let is_cost = cost + charge.time / 2 <= clean.most_cost;
                charge.wait = if is_possible || is_cost { wait } else { &link }.clone();
                cost += charge.time * i64::from(!is_possible);
            }
        }
        self.limit_link_time(timeline, &clean);
        let mut rounds = clean.certain_rounds.min(seen.len() as u32);
        for count in seen.len() as u32 + 1..=clean.possible_rounds {
            let is_certain = count <= clean.certain_rounds;
            let wait = if is_certain { &clean.stall } else { &unsure };
            let taken = self.take_from_recovery(wait, timeline.rtt());
            rounds += u32::from(is_certain && taken >= timeline.geometry.one_way);
        }
        rounds
    }

    /// Rule: a slow link is charged with no more than it would have cost anyway. The rest of its time
    /// went to retransmissions, or would have been hidden by a stall.
    fn limit_link_time(&mut self, timeline: &Timeline, clean: &WithoutLoss) {
        let Some(on_link) = &clean.on_link else {
            return;
        };
        let unsure = Wait::new(Reason::Undecided(Doubt::LinkOrDrop), &clean.stall.packets);
        let mut spent = Nanos::ZERO;
        for charge in self.all.iter_mut().rev() {
            let is_own = |&own: &usize| timeline.packets[own].from == charge.sender;
            if charge.wait.reason == Reason::SlowLink && charge.wait.packets.iter().all(is_own) {
                let middle = spent + charge.time / 2;
                spent += charge.time;
                if middle > *on_link.end() {
                    charge.wait = clean.setback.clone();
                } else if middle > *on_link.start() {
                    charge.wait = unsure.clone();
                }
            }
        }
    }

    /// The earliest first. A wait that is too short for a finding is no round trip to speak of.
    fn stalled_rounds(&self, timeline: &Timeline) -> Vec<u32> {
        let least = timeline.geometry.one_way.max(least_cost(timeline));
        let counts = |round: &&[Charge]| {
            let stalls = round.iter().filter(|charge| charge.is_stall());
            stalls.map(|charge| charge.time).sum::<Nanos>() >= least
        };
        let rounds = self.all.chunk_by(|a, b| a.round == b.round).rev();
        rounds.filter(counts).map(|round| round[0].round).collect()
    }

    /// Gives `wait` up to `most` of the earliest time that loss or reordering was charged with.
    fn take_from_recovery(&mut self, wait: &Wait, most: Nanos) -> Nanos {
        let mut taken = Nanos::ZERO;
        for at in (0..self.all.len()).rev() {
            let charge = &mut self.all[at];
            let is_recovery = matches!(
                charge.wait.reason,
                Reason::Drop | Reason::Reordering | Reason::Undecided(Doubt::DropOrReordering)
            );
            let time = charge.time.min(most - taken);
            if is_recovery && time.is_positive() {
                charge.time -= time;
                taken += time;
                let wait = wait.clone();
                let part = Charge {
                    wait,
                    time,
                    ..*charge
                };
                self.all.insert(at + 1, part);
            }
        }
        taken
    }
}

impl Charge {
    pub(super) fn cause(&self) -> Cause {
        self.wait.reason.cause()
    }

    fn is_stall(&self) -> bool {
        matches!(self.wait.reason, Reason::Held(..)) && self.cause() == Cause::Window
    }
}
