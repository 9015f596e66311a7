//! The path between the two ends: its links, its delay, and which packets it drops.

use fastrand::Rng;

use super::script::{Cargo, Exchange};
use crate::base::byte_time::ByteTime;
use crate::base::loss::{LossChain, LossState};
use crate::base::time::Nanos;
use crate::model::{PerSide, Side};

/// Which packets a path drops.
#[derive(Clone)]
pub(crate) enum Drops<'a> {
    /// These, and no other.
    Captured(Vec<CapturedDrop>),
    /// Each direction has its own dice, so that a longer flight leaves the other one's luck as it was.
    Drawn {
        chains: &'a PerSide<LossChain>,
        flows: PerSide<(LossState, Rng)>,
        seed: u64,
    },
}

/// A packet that the capture shows to have been dropped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CapturedDrop {
    pub(crate) flight: usize,
    /// Where its middle was, as a share of the flight.
    pub(crate) share: f64,
    /// The original, and the retransmissions that were dropped too.
    pub(crate) copies: u32,
}

impl<'a> Drops<'a> {
    pub(crate) const NONE: Self = Self::Captured(Vec::new());

    pub(crate) fn drawn(chains: &'a PerSide<LossChain>, seed: u64) -> Self {
        let mut dice = Rng::with_seed(seed);
        Self::Drawn {
            chains,
            flows: PerSide::from_fn(|_| (LossState::default(), dice.fork())),
            seed: dice.u64(..),
        }
    }

    /// Whether so many packets from each side all arrive, whatever they carry.
    pub(crate) fn spares(&self, packets: PerSide<u32>) -> bool {
        if let Self::Captured(drops) = self {
            return drops.is_empty();
        }
        let mut trial = self.clone();
        (Side::BOTH.into_iter()).all(|side| (0..packets[side]).all(|_| !trial.takes(side, &[])))
    }

    /// Dice for what else is chance, such as where each host's clock is between two ticks.
    /// Captured drops get none, because their measured cost already holds that chance.
    pub(super) fn other_dice(&self) -> Option<Rng> {
        match self {
            Self::Captured(_) => None,
            Self::Drawn { seed, .. } => Some(Rng::with_seed(*seed)),
        }
    }

    fn takes(&mut self, from: Side, cargo: &[Cargo]) -> bool {
        match self {
            Self::Drawn { chains, flows, .. } => {
                let (state, dice) = &mut flows[from];
                chains[from].drops_next(state, |chance| dice.f64() < chance)
            }
            Self::Captured(drops) => {
                let mut is_taken = false;
                for drop in drops.iter_mut().filter(|drop| drop.copies > 0) {
                    let holds =
                        |own: &Cargo| own.flight == drop.flight && own.shares.contains(&drop.share);
                    if cargo.iter().any(holds) {
                        (drop.copies, is_taken) = (drop.copies - 1, true);
                    }
                }
                is_taken
            }
        }
    }
}

/// In each direction: the drops, a bottleneck with room for any queue, and the delay.
pub(super) struct Path<'a> {
    drops: Drops<'a>,
    links: PerSide<Link>,
    pub(super) packets: PerSide<u32>,
}

struct Link {
    byte_time: ByteTime,
    header: u32,
    one_way: Nanos,
    free_at: Nanos,
}

impl<'a> Path<'a> {
    pub(super) fn new(exchange: &Exchange, drops: Drops<'a>) -> Self {
        let link = |side| {
            let constraints = exchange.constraints(side);
            Link {
                byte_time: constraints.byte_time,
                header: constraints.header,
                one_way: constraints.one_way.or_zero(),
                free_at: Nanos::ZERO,
            }
        };
        Self {
            drops,
            links: PerSide::from_fn(link),
            packets: PerSide::default(),
        }
    }

    /// When a packet with so much payload arrives, if it does.
    pub(super) fn carry(
        &mut self,
        from: Side,
        bytes: u32,
        cargo: &[Cargo],
        now: Nanos,
    ) -> Option<Nanos> {
        self.packets[from] += 1;
        if self.drops.takes(from, cargo) {
            return None;
        }
        let link = &mut self.links[from];
        link.free_at = link.free_at.max(now) + link.byte_time.of(bytes + link.header);
        Some(link.free_at + link.one_way)
    }
}
