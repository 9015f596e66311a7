//! What each thread did in each step between two samples.
//!
//! The kernel's counters are exact but late. Time on a CPU is added at a scheduler tick or a
//! switch, and a wait for a CPU, or a cgroup's throttling, only when it ends. What a sample finds
//! is therefore laid out backwards, over as many steps as it needs.

use std::collections::VecDeque;

use super::Nanos;

/// The slowest scheduler tick, with `CONFIG_HZ=100`.
const MAX_TICK: Nanos = 10_000_000;
/// Of steps, and of the threads' entries in them, together.
const MAX_ENTRIES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Activity {
    steps: VecDeque<Step>,
    entries: usize,
}

pub(super) struct Step {
    pub(super) start: Nanos,
    pub(super) end: Nanos,
    /// A thread that has no entry was asleep throughout.
    pub(super) threads: Vec<Awake>,
    /// The threads that this step's sample was the first to see.
    pub(super) started: Vec<u32>,
    /// Whether a CPU limit was holding the program.
    pub(super) is_throttled: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Awake {
    pub(super) thread: u32,
    pub(super) running: Nanos,
    pub(super) waiting: Nanos,
    /// The thread ended before its counters showed this time.
    pub(super) unknown: Nanos,
}

impl Awake {
    pub(super) fn total(&self) -> Nanos {
        self.running + self.waiting + self.unknown
    }
}

impl Step {
    pub(super) fn length(&self) -> Nanos {
        self.end - self.start
    }

    pub(super) fn of(&self, thread: u32) -> Awake {
        let found = self.threads.iter().find(|awake| awake.thread == thread);
        found.copied().unwrap_or_default()
    }

    /// All threads' time on a CPU.
    pub(super) fn running(&self) -> Nanos {
        self.threads.iter().map(|awake| awake.running).sum()
    }
}

impl Activity {
    /// Adds the step that ends `now`.
    pub(super) fn advance(&mut self, now: Nanos) {
        let start = self.steps.back().map_or(now, |last| last.end);
        if start > now {
            // The clock was set back.
            *self = Self::default();
        }
        self.entries += 1;
        self.steps.push_back(Step {
            start: start.min(now),
            end: now,
            threads: Vec::new(),
            started: Vec::new(),
            is_throttled: false,
        });
    }

    /// What a thread's counters gained in the newest step.
    pub(super) fn add(&mut self, thread: u32, running: Nanos, waiting: Nanos) {
        let newest = self.steps.back().map_or(0, |step| step.start);
        let since = newest.saturating_sub(MAX_TICK);
        self.lay_out(thread, running, since, |awake| &mut awake.running);
        let since = newest.saturating_sub(waiting);
        self.lay_out(thread, waiting, since, |awake| &mut awake.waiting);
    }

    pub(super) fn add_start(&mut self, thread: u32) {
        if let Some(newest) = self.steps.back_mut() {
            newest.started.push(thread);
            self.entries += 1;
        }
    }

    pub(super) fn add_unknown(&mut self, thread: u32, since: Nanos) {
        self.lay_out(thread, Nanos::MAX, since, |awake| &mut awake.unknown);
    }

    /// The counter adds up the CPUs, so it is only a bound. The throttling began when the program
    /// last ran, and the newest step may hold the first run after it.
    pub(super) fn add_throttling(&mut self, mut at_most: Nanos) {
        let mut has_stood_still = false;
        for step in self.steps.iter_mut().rev() {
            if at_most == 0 {
                break;
            }
            step.is_throttled = true;
            let stood_still = step.length().saturating_sub(step.running());
            if has_stood_still && stood_still < step.length() / 2 {
                break;
            }
            has_stood_still |= stood_still >= step.length() / 2;
            at_most = at_most.saturating_sub(step.length());
        }
    }

    pub(super) fn forget_before(&mut self, time: Nanos) {
        while let Some(oldest) = self.steps.front()
            && (oldest.end < time || self.entries > MAX_ENTRIES)
        {
            self.entries -= 1 + oldest.threads.len() + oldest.started.len();
            self.steps.pop_front();
        }
    }

    /// The steps that overlap this time, and `margin` more on each side.
    pub(super) fn during(
        &self,
        from: Nanos,
        to: Nanos,
        margin: usize,
    ) -> impl Iterator<Item = &Step> + Clone {
        let first = self.steps.partition_point(|step| step.end <= from);
        let last = self
            .steps
            .partition_point(|step| step.start < to)
            .max(first);
        let last = (last + margin).min(self.steps.len());
        self.steps.range(first.saturating_sub(margin)..last)
    }

    fn lay_out(
        &mut self,
        thread: u32,
        mut time: Nanos,
        since: Nanos,
        part: fn(&mut Awake) -> &mut Nanos,
    ) {
        for step in self.steps.iter_mut().rev() {
            if time == 0 || step.end <= since {
                break;
            }
            let length = step.length();
            let place = step.threads.iter().position(|awake| awake.thread == thread);
            let place = place.unwrap_or_else(|| {
                self.entries += 1;
                step.threads.push(Awake {
                    thread,
                    ..Awake::default()
                });
                step.threads.len() - 1
            });
            let awake = &mut step.threads[place];
            let fits = time.min(length - awake.total());
            *part(awake) += fits;
            time -= fits;
        }
    }
}
