//! Send times from TCP timestamps, which tell a late sender from a packet that queued.

use super::reach::Reach;
use super::{Passage, Timeline};
use crate::time::{MICRO, MILLI, Nanos};
use crate::{PerSide, Side};

/// The tick lengths in use, the commonest first. RFC 7323 §5.4 leaves the choice to the sender.
const TICKS: [Nanos; 5] = [MILLI, MICRO, 4 * MILLI, 10 * MILLI, 100 * MILLI];

/// A sender's clock, set against the capture's by the packet that queued least.
#[derive(Clone, Copy)]
struct Clock {
    tick: Nanos,
    first: u32,
    least_lag: Nanos,
    covers_syn: bool,
}

impl Clock {
    fn fit<'a>(tick: Nanos, passages: impl Iterator<Item = &'a Passage> + Clone) -> Option<Self> {
        let (first, _) = passages.clone().find_map(|passage| passage.stamps)?;
        let clock = Self {
            tick,
            first,
            least_lag: 0,
            covers_syn: true,
        };
        let least_lag = passages.filter_map(|passage| clock.lag(passage)).min()?;
        Some(Self { least_lag, ..clock })
    }

    /// How much longer than the quickest packet this one took to the capture, to within a tick.
    fn lag(&self, passage: &Passage) -> Option<Nanos> {
        let ticks = passage.stamps?.0.wrapping_sub(self.first) as i32;
        Some((passage.passed - Nanos::from(ticks) * self.tick).saturating_sub(self.least_lag))
    }

    /// The lag, where it is more than the tick can explain.
    fn queued(&self, passage: &Passage) -> Nanos {
        let lag = self.lag(passage).unwrap_or(0);
        if lag > (self.tick * 3 / 2).max(MILLI) {
            lag - self.tick / 2
        } else {
            0
        }
    }
}

impl Timeline {
    /// Moves each send time back by the queueing that its timestamp reveals.
    /// Returns whether any moved.
    pub(super) fn read_clocks(&mut self, reach: PerSide<Reach>) -> bool {
        if self.rtt() < MILLI / 2 || self.passages.last().is_some_and(|last| last.epoch > 0) {
            return false;
        }
        let mut moved = false;
        for side in Side::BOTH {
            let Some(clock) = self.find_clock(side, reach[side].least.unwrap_or(0)) else {
                continue;
            };
            self.clocked[side] = clock.tick <= MILLI;
            let queued = self
                .sent_by(side)
                .filter(|(_, p)| clock.queued(p) > 0)
                .count();
            // At the sender, one late packet was a preempted thread; several are its own uplink.
            if queued < if self.witnessed[side] { 3 } else { 1 } {
                continue;
            }
            moved = true;
            let mut before: Option<Passage> = None;
            for passage in self
                .passages
                .iter_mut()
                .filter(|passage| passage.from == side)
            {
                if !passage.is_syn() || clock.covers_syn {
                    passage.sent -= clock.queued(passage);
                }
                // Rounding must not change the order of packets that kept theirs.
                if let Some(before) = before.filter(|before| in_order(before, passage)) {
                    passage.sent = passage.sent.max(before.sent);
                }
                before = Some(*passage);
            }
        }
        moved
    }

    /// The first tick length under which no packet was sent before what it answers had come.
    /// A SYN cookie or a proxy may stamp the SYN by another clock, so it is tried without too.
    fn find_clock(&self, side: Side, reach: Nanos) -> Option<Clock> {
        let mut candidates = TICKS
            .into_iter()
            .flat_map(|tick| [(tick, true), (tick, false)]);
        candidates.find_map(|(tick, covers_syn)| {
            let passages = (self.sent_by(side).map(|(_, passage)| passage))
                .filter(|passage| covers_syn || !passage.is_syn());
            let clock = Clock {
                covers_syn,
                ..Clock::fit(tick, passages.clone())?
            };
            let possible = |passage: &Passage| {
                let slack = passage
                    .trigger
                    .map(|asked| passage.passed - self.passages[asked].passed);
                let limit = slack.map_or(self.end, |slack| slack - reach / 2) + 2 * tick.max(MILLI);
                clock.lag(passage).is_none_or(|lag| lag <= limit)
            };
            passages.clone().all(possible).then_some(clock)
        })
    }
}

fn in_order(before: &Passage, after: &Passage) -> bool {
    let older = |((first, _), (second, _)): ((u32, u32), (u32, u32))| {
        (second.wrapping_sub(first) as i32) < 0
    };
    after.resent != Some(false) && !before.stamps.zip(after.stamps).is_some_and(older)
}
