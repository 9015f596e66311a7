//! When connections start.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, mpsc};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tlsprof_dissect::Side;

use super::attempt::Attempt;
use super::{Client, Progress, quic, tcp};
use crate::endpoint::tally::{SharedTally, lock};
use crate::endpoint::trace::Trace;
use crate::endpoint::{Arrivals, Error, Settings, Tally, threads};

/// With this many connections open, an open loop's next connections start late, and record how
/// late.
const MAX_OPEN_CONNECTIONS: usize = 1000;
/// Keeps a closed loop from spinning against a server that is down.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(10);

pub(super) struct Load<'a> {
    client: &'a Client,
    plan: &'a Settings,
    stop: &'a AtomicBool,
    progress: &'a Progress,
    tally: SharedTally,
    started: Instant,
    claimed: AtomicU64,
}

impl<'a> Load<'a> {
    pub(super) fn new(
        client: &'a Client,
        plan: &'a Settings,
        stop: &'a AtomicBool,
        progress: &'a Progress,
    ) -> Self {
        Self {
            client,
            plan,
            stop,
            progress,
            tally: SharedTally::new(Side::Client),
            started: Instant::now(),
            claimed: AtomicU64::new(0),
        }
    }

    pub(super) fn run(self) -> Result<Tally, Error> {
        threads::on_cpus(&self.plan.client_cpus, || match self.plan.arrival_rate {
            Some(rate) => self.open_loop(rate),
            None => self.closed_loop(),
        })??;
        Ok(self.tally.take())
    }

    fn closed_loop(&self) -> Result<(), Error> {
        let planned = self.plan.planned_handshakes().unwrap_or(u64::MAX);
        let client = || {
            while self.claim(self.started.elapsed()) {
                if !self.connect(None) {
                    thread::sleep(PAUSE_AFTER_FAILURE);
                }
            }
        };
        let mut clients = 0..planned.min(self.plan.clients as u64);
        thread::scope(|scope| clients.try_for_each(|_| self.spawn(scope, client)))
    }

    /// Hands each intended start to an idle thread, and starts a thread when none is idle.
    fn open_loop(&self, rate: f64) -> Result<(), Error> {
        let (starts, queue) = mpsc::channel();
        let (queue, unfinished) = (Mutex::new(queue), AtomicUsize::new(0));
        let next = || {
            lock(&queue)
                .recv()
                .ok()
                .filter(|_| !self.stop.load(Ordering::Relaxed))
        };
        let worker = || {
            while let Some(intended) = next() {
                self.connect(Some(intended));
                unfinished.fetch_sub(1, Ordering::Relaxed);
            }
        };
        thread::scope(|scope| {
            // Owned here, so that the workers see the channel close before the scope waits for
            // them.
            let starts = starts;
            let mut workers = 0;
            let schedule = schedule(self.plan.arrivals, rate, self.plan.seed);
            for offset in schedule.take_while(|offset| self.claim(*offset)) {
                let busy = unfinished.fetch_add(1, Ordering::Relaxed);
                if busy >= workers && workers < MAX_OPEN_CONNECTIONS {
                    self.spawn(scope, worker)?;
                    workers += 1;
                }
                let intended = self.started + offset;
                let wait = intended.saturating_duration_since(Instant::now());
                if !threads::sleep(wait, self.stop) || starts.send(intended).is_err() {
                    break;
                }
            }
            Ok(())
        })
    }

    /// Whether one more connection may start, this long into the load.
    fn claim(&self, offset: Duration) -> bool {
        let planned = self.plan.planned_handshakes().unwrap_or(u64::MAX);
        !self.stop.load(Ordering::Relaxed)
            && self.plan.duration.is_none_or(|duration| offset < duration)
            && self.claimed.fetch_add(1, Ordering::Relaxed) < planned
    }

    fn spawn<'s>(
        &'s self,
        scope: &'s Scope<'s, '_>,
        work: impl FnOnce() + Send + 's,
    ) -> Result<(), Error> {
        let spawned = threads::builder(Side::Client).spawn_scoped(scope, || {
            threads::begin(self.plan, None);
            work();
        });
        spawned.map_err(Error::system("start a client's thread"))?;
        Ok(())
    }

    /// Makes one connection, and returns whether the connection succeeded.
    fn connect(&self, intended: Option<Instant>) -> bool {
        let mut trace = Trace::default();
        let ends = self.plan.duration.map(|duration| self.started + duration);
        let mut attempt = Attempt::new(self.client, self.stop, ends);
        let mut result = trace.during(|| match &self.client.quic {
            Some(config) => quic::connect(config, &mut attempt),
            None => tcp::connect(&mut attempt),
        });
        if result.is_err() && attempt.established.is_some() {
            trace.cut_response();
        }
        // A load measures the handshake, and the handshake succeeded.
        if result.is_err() && attempt.response_is_overdue() {
            self.tally.count_cut_response();
            result = Ok(());
        }
        trace.late = intended.map(|intended| attempt.began - intended);
        let start = intended.unwrap_or(attempt.began);
        let latency = attempt.established.map(|end| end - start);
        let succeeded = result.is_ok();
        self.tally.record(trace, result.map(|()| latency));
        let progress = self.progress;
        progress
            .completed
            .fetch_add(succeeded.into(), Ordering::Relaxed);
        progress.finished.fetch_add(1, Ordering::Relaxed);
        succeeded
    }
}

/// The intended starts of an open loop, from its beginning.
fn schedule(arrivals: Arrivals, rate: f64, seed: u64) -> impl Iterator<Item = Duration> {
    let mut random = StdRng::seed_from_u64(seed);
    let periods = std::iter::successors(Some(0.0), move |periods| match arrivals {
        Arrivals::Even => Some(periods + 1.0),
        Arrivals::Poisson => Some(periods + random.sample::<f64, _>(rand_distr::Exp1)),
    });
    periods.map(move |periods| Duration::from_secs_f64(periods / rate))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn poisson_arrivals_keep_the_rate_and_repeat_by_seed() {
        let starts = |seed| Vec::from_iter(schedule(Arrivals::Poisson, 100.0, seed).take(10_001));
        let first = starts(1);
        assert!((97.0..103.0).contains(&first[10_000].as_secs_f64()));
        // Of exponential gaps, 1/e are longer than the mean.
        let long = first.windows(2).filter(|s| (s[1] - s[0]).as_millis() >= 10);
        assert!((3500..3850).contains(&long.count()));
        assert!(first == starts(1) && first != starts(2));
    }
}
