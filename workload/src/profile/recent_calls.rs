//! When a process worked for which connection. A thread that sleeps on a lock can have been waiting
//! for another connection only while there was one.

use std::collections::VecDeque;

use super::record::Nanos;

/// Enough for the calls that other threads end during one call of this thread's.
const MAX_MOMENTS: usize = 32;

/// The ends of the latest calls, each with its connection's address unless that is free again.
#[derive(Default)]
pub(super) struct RecentCalls(VecDeque<(Nanos, Option<u64>)>);

impl RecentCalls {
    pub(super) fn add(&mut self, at: Nanos, ssl: Option<u64>) {
        if self.0.len() == MAX_MOMENTS {
            self.0.pop_front();
        }
        self.0.push_back((at, ssl));
    }

    /// The last work by `limit` for any connection but `own`, or 0 if there was none.
    pub(super) fn latest(&self, limit: Nanos, own: Option<u64>) -> Nanos {
        let is_other = |(_, ssl): &&(Nanos, Option<u64>)| own.is_none() || *ssl != own;
        let moments = self.0.iter().filter(is_other).map(|&(at, _)| at);
        let is_full = self.0.len() == MAX_MOMENTS;
        match moments.clone().filter(|&at| at <= limit).max() {
            Some(latest) => latest,
            // Later calls have evicted the answer. A process that is this busy was working the
            // whole time.
            None if is_full && moments.count() > 0 => limit,
            None => 0,
        }
    }

    pub(super) fn last_active(&self) -> Nanos {
        self.0.back().map_or(0, |&(at, _)| at)
    }
}
