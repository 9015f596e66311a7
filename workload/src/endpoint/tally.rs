//! What one side recorded.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use nix::time::ClockId;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use tlsprof_dissect::Side;

use super::trace::Trace;

/// A peer chooses the text of some errors, so only this many reasons are counted separately.
const MAX_REASONS: usize = 32;

/// One side's counts, spans and secrets.
#[derive(Debug, Default)]
pub struct Tally {
    pub counts: Counts,
    traces: Vec<(Side, Trace)>,
}

/// How one side's connections ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    /// For a client, connections that were answered to their end or until the time was up. For a
    /// server, handshakes.
    pub completed: u64,
    /// The client's connections whose response was still arriving when the time was up.
    pub responses_cut: u64,
    pub failed: u64,
    /// The failures by reason.
    pub errors: BTreeMap<String, u64>,
    pub elapsed: Duration,
    /// Of the whole process, meanwhile.
    pub cpu: Duration,
    /// By the client's own clock: from the intended start until its Finished is sent.
    pub median_latency: Option<Duration>,
}

impl Counts {
    /// Adds the counts of a later period, whose median replaces the earlier one.
    pub fn add(&mut self, later: Self) {
        self.completed += later.completed;
        self.responses_cut += later.responses_cut;
        self.elapsed += later.elapsed;
        self.cpu += later.cpu;
        self.median_latency = later.median_latency;
        for (reason, count) in later.errors {
            self.add_failures(reason, count);
        }
    }

    fn add_failures(&mut self, mut reason: String, count: u64) {
        if self.errors.len() >= MAX_REASONS && !self.errors.contains_key(&reason) {
            reason = "other reasons".to_owned();
        }
        self.failed += count;
        *self.errors.entry(reason).or_default() += count;
    }
}

impl Tally {
    /// Writes a line for each connection. Both sides' lines may share a file.
    pub fn write_spans(&self, out: &mut impl Write) -> io::Result<()> {
        let mut traces = self.traces.iter();
        traces.try_for_each(|(side, trace)| trace.write_spans(*side, out))
    }

    /// Writes the key log (RFC 9850).
    pub fn write_keys(&self, out: &mut impl Write) -> io::Result<()> {
        let mut traces = self.traces.iter();
        traces.try_for_each(|(_, trace)| trace.write_keys(out))
    }
}

/// The tally that a side's threads share while they run.
pub(super) struct SharedTally {
    side: Side,
    period: Mutex<Period>,
}

#[derive(SmartDefault)]
struct Period {
    tally: Tally,
    latencies: Vec<Duration>,
    #[default(Instant::now())]
    started: Instant,
    #[default(process_cpu())]
    cpu_before: Duration,
}

impl SharedTally {
    pub(super) fn new(side: Side) -> Self {
        Self {
            side,
            period: Mutex::default(),
        }
    }

    /// Counts a connection. An interrupted connection keeps its trace, but is neither completed nor
    /// failed.
    pub(super) fn record(&self, trace: Trace, outcome: io::Result<Option<Duration>>) {
        let trace = trace.finish();
        let period = &mut *lock(&self.period);
        let tally = &mut period.tally;
        tally.traces.extend(trace.map(|trace| (self.side, trace)));
        match outcome {
            Ok(latency) => {
                tally.counts.completed += 1;
                period.latencies.extend(latency);
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => tally.counts.add_failures(error.to_string(), 1),
        }
    }

    pub(super) fn count_cut_response(&self) {
        lock(&self.period).tally.counts.responses_cut += 1;
    }

    /// All since the last call.
    pub(super) fn take(&self) -> Tally {
        let mut period = std::mem::take(&mut *lock(&self.period));
        let counts = &mut period.tally.counts;
        counts.elapsed = period.started.elapsed();
        counts.cpu = process_cpu().saturating_sub(period.cpu_before);
        period.latencies.sort_unstable();
        counts.median_latency = period.latencies.get(period.latencies.len() / 2).copied();
        period.tally
    }
}

fn process_cpu() -> Duration {
    let time = ClockId::CLOCK_PROCESS_CPUTIME_ID.now();
    time.map(Duration::from).unwrap_or_default()
}

/// A panic in one connection need not stop the others, because no data behind these locks can be
/// left inconsistent.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
