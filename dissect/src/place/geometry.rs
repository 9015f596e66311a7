//! The path between the two sides, and where on it the captures were taken.

use crate::base::time::Nanos;
use crate::model::{PerSide, RelaySign, Side, Vantage};

/// A side is at the capture if it answers within such a time, and so many times sooner than the
/// other. The second pair is for a slow or virtual host. Both are judgements.
const NEAR: [(Nanos, i64); 2] = [(Nanos::micros(500), 4), (Nanos::millis(3), 10)];

/// The path, and the captures on it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Geometry {
    pub(crate) vantage: Option<Vantage>,
    /// From the first capture's place to each side.
    pub(crate) distance: PerSide<Nanos>,
    /// Whether a capture was taken at that side, so that its times are measured.
    pub(crate) captured_at: PerSide<bool>,
    /// Whether that side's timestamps tell its send times to a millisecond.
    pub(crate) clocked: PerSide<bool>,
    /// The least delay from either side to the other, which are taken to be equal.
    pub(crate) one_way: Nanos,
    /// How much of that may be the time on a slow link that is only suspected.
    pub(crate) link_doubt: Nanos,
    /// False when no prompt answer sets the path's delay apart from a host's.
    pub(crate) is_timed: bool,
    pub(crate) relay: Option<Relay>,
    /// The side that the second capture stands for, and its clock minus the first's.
    pub(crate) peer_clock: Option<(Side, Nanos)>,
}

impl Geometry {
    /// Within this, an answer's delay is the host's own stack and no path at all. A judgement.
    pub(super) const LOCAL: Nanos = Nanos::micros(100);
    /// Rule: the capture is at a side that answers at once, and far sooner than the other.
    /// If only its application answers, it is also there if just the other's packets were routed.
    pub(super) fn of(turnaround: PerSide<Turnaround>) -> Self {
        let least = PerSide::from_fn(|side| turnaround[side].least.unwrap_or_default());
        let is_near = |side: Side| {
            let (this, other) = (least[side], least[side.other()]);
            let (own, far) = (turnaround[side], turnaround[side.other()]);
            let is_quick = |&(most, sooner): &(Nanos, i64)| this < most && this * sooner < other;
            let is_on_link = !own.is_prompt && own.is_unrouted && far.is_prompt && !far.is_unrouted;
            other > Self::LOCAL && (NEAR.iter().any(is_quick) || is_on_link)
        };
        let sampled = turnaround.client.least.is_some() && turnaround.server.least.is_some();
        let is_unsampled = turnaround.client.least.is_none() && turnaround.server.least.is_none();
        let vantage = match (is_near(Side::Client), is_near(Side::Server)) {
            (true, _) => Vantage::Client,
            (_, true) => Vantage::Server,
            _ if least.client.max(least.server) <= Self::LOCAL && !is_unsampled => Vantage::Local,
            _ => Vantage::Between,
        };
        let distance = PerSide::from_fn(|side| {
            if is_near(side) {
                Nanos::ZERO
            } else {
                least[side] / 2
            }
        });
        Self {
            vantage: sampled.then_some(vantage),
            distance,
            captured_at: PerSide::from_fn(|side| vantage == Vantage::Local || is_near(side)),
            one_way: distance.client + distance.server,
            is_timed: sampled
                && Side::BOTH
                    .into_iter()
                    .all(|side| turnaround[side].is_prompt || is_near(side)),
            ..Self::default()
        }
    }

    /// Whether a relay's answers hide what happens between it and the server.
    pub(crate) fn is_relayed(&self) -> bool {
        self.relay.is_some_and(|relay| relay.crossing.is_some())
    }

    pub(crate) fn rtt(&self) -> Nanos {
        self.one_way * 2
    }

    /// What to add to a time here to read it on that host's own capture clock.
    pub(crate) fn clock_offset(&self, side: Side) -> Nanos {
        let own = self.peer_clock.filter(|&(peer, _)| peer == side);
        own.map_or(Nanos::ZERO, |(_, offset)| offset)
    }
}

/// The least time from a packet passing towards one side until its answer passes back.
#[derive(Clone, Copy, Default)]
pub(super) struct Turnaround {
    pub(super) least: Option<Nanos>,
    /// Some answer came from the transport itself, and so held no application's time.
    pub(super) is_prompt: bool,
    /// Its packets have the TTL with which hosts send, so they passed no router.
    pub(super) is_unrouted: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Relay {
    pub(crate) sign: RelaySign,
    /// The frames of the SYN-ACK, and of the packet that is at odds with it.
    pub(crate) frames: [u64; 2],
    /// Where its answers do not time the way to the server: the client's first data and the reply
    /// to it, which did cross the whole path.
    pub(super) crossing: Option<(usize, usize)>,
}
