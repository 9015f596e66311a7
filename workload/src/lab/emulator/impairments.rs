//! What the emulated link is to do to packets.

use std::time::Duration;

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use smart_default::SmartDefault;
use tlsprof_dissect::{Loss, PerSide, Side};

use super::{Fault, Middlebox};
use crate::choice::choices;

/// The link's behaviour. Only its loss can differ between the directions.
#[derive(Clone, Debug, PartialEq, SmartDefault)]
pub struct Impairments {
    pub rtt: Duration,
    /// The standard deviation of the round trip.
    pub jitter: Duration,
    #[default(Distribution::Normal)]
    pub distribution: Distribution,
    /// Whether jitter may let a packet overtake an earlier one.
    pub reorder: bool,
    pub bits_per_second: Option<u64>,
    /// Packets that may wait for the bottleneck, the one being sent included.
    #[default = 1000]
    pub queue: usize,
    /// Whether all connections share one bottleneck, or each has its own.
    #[default = true]
    pub is_shared: bool,
    pub loss: Loss,
    /// Replaces `loss` for the packets that one side sends.
    pub loss_from: PerSide<Option<Loss>>,
    pub drop: Vec<Fault>,
    pub hold: Vec<Fault>,
    pub duplicate: Vec<Fault>,
    /// Larger IP packets vanish, with no ICMP.
    pub black_hole: Option<u32>,
    pub middlebox: Option<Middlebox>,
    /// The scripted faults, the black hole and the middlebox apply to one connection in this many,
    /// starting with the first.
    #[default = 1]
    pub fault_every: u64,
}

impl Impairments {
    /// What befalls the packets that each side sends.
    pub fn losses(&self) -> PerSide<Loss> {
        PerSide::from_fn(|side| self.loss_from[side].unwrap_or(self.loss))
    }
    /// Whether a plain veth pair does all that is asked.
    pub(crate) fn is_none(&self) -> bool {
        let timed = !self.rtt.is_zero() || !self.jitter.is_zero() || self.bits_per_second.is_some();
        let scripted = [&self.drop, &self.hold, &self.duplicate];
        let has_obstacle = self.black_hole.is_some() || self.middlebox.is_some();
        !timed
            && !has_obstacle
            && Side::BOTH.iter().all(|&side| self.losses()[side].is_none())
            && scripted.iter().all(|faults| faults.is_empty())
    }
}

choices! {
    /// The shape of the jitter.
    Distribution {
        Normal,
        /// Most packets are a little early, and a few are very late.
        ParetoNormal,
    }
}

impl Distribution {
    /// A value with a mean near 0 and a standard deviation near 1.
    pub(super) fn sample(self, random: &mut impl Rng) -> f64 {
        match self {
            Self::Normal => random.sample(StandardNormal),
            // As netem's table is made: at each quantile, a quarter of the normal value and three
            // quarters of a centred Pareto value of shape 3, which is cut off at 4.
            Self::ParetoNormal => {
                let below: f64 = random.random();
                let above = 1.0 - below;
                // Tukey's lambda distribution at 0.14 stands in for the normal's inverse.
                let normal = 4.91 * (below.powf(0.14) - above.powf(0.14));
                let pareto = (above.cbrt().recip() - 1.5) * 4.0 / 3.0;
                0.25 * normal + 0.75 * pareto.min(4.0)
            }
        }
    }
}
