//! A stretch of time that one operation had to itself.

use std::sync::{Arc, OnceLock};

use super::Op;

/// Nanoseconds; as a moment, on `CLOCK_REALTIME`, the clock of packet captures.
pub(super) type Nanos = i64;

/// How much of its time off the CPU a thread spent waiting for one. Its clock fills this in later.
pub(super) type Waking = Arc<OnceLock<Nanos>>;

#[derive(Clone, Debug)]
pub(super) struct Piece {
    pub(super) start: Nanos,
    pub(super) end: Nanos,
    pub(super) op: Op,
    pub(super) calls: u32,
    /// Present for time off the CPU.
    pub(super) waking: Option<Waking>,
}

impl Piece {
    pub(super) fn new(op: Op, start: Nanos, end: Nanos, calls: u32) -> Self {
        Self {
            start,
            end,
            op,
            calls,
            waking: None,
        }
    }

    /// The piece, with the wait for a CPU at its end set apart.
    pub(super) fn resolve(&self) -> impl Iterator<Item = Self> {
        let runnable = self.waking.as_ref().and_then(|waking| waking.get());
        let woken = (self.end - runnable.unwrap_or(&0)).max(self.start);
        let own = Self::new(self.op, self.start, woken, self.calls);
        let waiting = (woken < self.end).then(|| Self::new(Op::Runnable, woken, self.end, 1));
        let own = (own.end > own.start || own.calls > 0).then_some(own);
        own.into_iter().chain(waiting)
    }
}
