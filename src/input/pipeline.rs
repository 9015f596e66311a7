//! Several workers, and a merge that puts their results in the capture's order.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, PoisonError, RwLock};
use std::thread::{Builder, Scope, ScopedJoinHandle};

use tlsprof_dissect::{Analyzer, Observation, SHARDS, Secrets, Timestamp, Unopened};

use super::batches::Batches;
use super::dealer::{Dealer, Reading};
use super::prefetch;
use super::reader::Reader;
use super::work::Work;
use crate::output;

/// A file's results go to the merge after this many frames, so that its thread is seldom woken.
const FRAMES_IN_CHUNK: usize = 2048;
/// A worker's chunks that may wait for the merge.
const WAITING_CHUNKS: usize = 4;
/// With this variable set, the time of the steps that cannot be shared out goes to standard error.
const TIMES_VARIABLE: &str = "TLSPROF_SERIAL_TIME";

/// When a result came about: the batch, the frame in it, and the handshake's own first frame.
/// It depends on the capture alone, so the order is the same for any number of workers.
type Order = (u64, u32, u64);

/// Some of one worker's results. None of its later ones comes before `horizon`.
struct Chunk<T> {
    results: VecDeque<(Order, T)>,
    horizon: Order,
    /// For live traffic, the capture's time after these results.
    now: Option<Timestamp>,
}

/// What comes out of a pipeline.
pub(super) enum Event<T> {
    Result(T),
    /// Live traffic has reached this time.
    Tick(Timestamp),
}

impl<T> Event<T> {
    pub(super) fn into_result(self) -> Option<T> {
        match self {
            Self::Result(result) => Some(result),
            Self::Tick(_) => None,
        }
    }
}

/// Connections that are counted, since they have no row.
#[derive(Default)]
pub(super) struct Rowless {
    pub(super) evicted: u64,
    pub(super) unopened: Unopened,
}

/// The results of analyzing one capture, as they come.
pub(super) struct Pipeline<'scope, 'env, T> {
    lanes: Vec<(Chunk<T>, Receiver<Chunk<T>>)>,
    batches: Arc<Batches<'env>>,
    live_reader: Option<ScopedJoinHandle<'scope, ()>>,
    workers: Vec<ScopedJoinHandle<'scope, [Rowless; SHARDS]>>,
}

impl<'scope, 'env, T: Send + 'scope> Pipeline<'scope, 'env, T> {
    /// Starts the threads. The workers put each observation through `prepare`.
    pub(super) fn start(
        scope: &'scope Scope<'scope, 'env>,
        mut reader: Reader<'env>,
        secrets: &'env RwLock<Secrets>,
        jobs: usize,
        show_progress: bool,
        prepare: &'env (impl Fn(Observation) -> T + Sync),
    ) -> std::io::Result<Self> {
        let thread = |name: &str| Builder::new().name(name.into());
        if show_progress {
            reader.show_progress();
        }
        let jobs = jobs.clamp(1, SHARDS);
        let batches = Arc::new(Batches::new(reader, Dealer::new(secrets, jobs), jobs));
        let starting = Member::of(&batches);
        let (mut lanes, mut workers) = (Vec::new(), Vec::new());
        for number in 0..jobs {
            let (outbox, chunks) = mpsc::sync_channel(WAITING_CHUNKS);
            let worker = Worker {
                number,
                secrets,
                prepare,
                outbox,
                shards: Default::default(),
            };
            let member = Member::of(&batches);
            let run = move || worker.run(member);
            workers.push(thread("worker").spawn_scoped(scope, run)?);
            let (results, horizon, now) = Default::default();
            lanes.push((
                Chunk {
                    results,
                    horizon,
                    now,
                },
                chunks,
            ));
        }
        let start_reader = || {
            let member = Member::of(&batches);
            thread("reader").spawn_scoped(scope, move || {
                member.batches.read_live();
                member.finish();
            })
        };
        let live_reader = batches.is_live.then(start_reader).transpose()?;
        starting.finish();
        Ok(Self {
            lanes,
            batches,
            live_reader,
            workers,
        })
    }

    /// Ends the threads. Returns what was read, and what has no row.
    pub(super) fn finish(self) -> anyhow::Result<(Reading, Rowless)> {
        fn join<R>(thread: ScopedJoinHandle<R>) -> R {
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        }
        drop(self.lanes);
        let mut rowless = Rowless::default();
        for shard in self.workers.into_iter().flat_map(join) {
            rowless.evicted += shard.evicted;
            rowless.unopened += shard.unopened;
        }
        self.live_reader.map(join);
        let (reading, serial_time) = self.batches.conclude()?;
        if std::env::var_os(TIMES_VARIABLE).is_some() {
            let seconds = serial_time.as_secs_f64();
            output::note(format_args!("Splitting and dealing took {seconds:.6} s"));
        }
        Ok((reading, rowless))
    }
}

impl<T> Iterator for Pipeline<'_, '_, T> {
    type Item = Event<T>;

    fn next(&mut self) -> Option<Event<T>> {
        loop {
            let next = |chunk: &Chunk<T>| chunk.results.front().map_or(chunk.horizon, |r| r.0);
            let earliest = (0..self.lanes.len()).min_by_key(|&lane| next(&self.lanes[lane].0))?;
            let (chunk, chunks) = &mut self.lanes[earliest];
            if let Some((_, result)) = chunk.results.pop_front() {
                return Some(Event::Result(result));
            } else if let Some(now) = chunk.now.take() {
                return Some(Event::Tick(now));
            }
            match chunks.recv() {
                Ok(later) => *chunk = later,
                Err(_) => drop(self.lanes.swap_remove(earliest)),
            }
        }
    }
}

/// A thread's part in the batches. If it ends early, the others are not left waiting for it.
struct Member<'a> {
    batches: Arc<Batches<'a>>,
    has_finished: bool,
}

impl<'a> Member<'a> {
    fn of(batches: &Arc<Batches<'a>>) -> Self {
        Self {
            batches: batches.clone(),
            has_finished: false,
        }
    }

    fn finish(mut self) {
        self.has_finished = true;
    }
}

impl Drop for Member<'_> {
    fn drop(&mut self) {
        if !self.has_finished {
            self.batches.abandon();
        }
    }
}

struct Worker<'a, F, T> {
    number: usize,
    secrets: &'a RwLock<Secrets>,
    prepare: &'a F,
    outbox: SyncSender<Chunk<T>>,
    /// Only those that are dealt to this worker are used.
    shards: [Analyzer; SHARDS],
}

impl<F: Fn(Observation) -> T, T> Worker<'_, F, T> {
    fn run(mut self, member: Member) -> [Rowless; SHARDS] {
        let batches = &member.batches;
        let (mut batch, mut reached, mut ended) = (0, Timestamp::default(), Vec::new());
        let mut frames = 0;
        while let Some(work) = batches.take(batch) {
            self.analyze(batch, &work, &mut ended);
            reached = work.reached().unwrap_or(reached);
            let now = work.now;
            frames += work.batch.len();
            batches.release(batch, work);
            batch += 1;
            if batches.is_live || frames >= FRAMES_IN_CHUNK {
                frames = 0;
                if !self.send(ended.drain(..), (batch, 0, 0), now) {
                    return Default::default();
                }
            }
        }
        member.finish();
        self.send(ended.drain(..), (batch, 0, 0), None);
        self.flush(batch, reached);
        self.shards.each_ref().map(|shard| Rowless {
            evicted: shard.evicted(),
            unopened: shard.unopened(),
        })
    }

    /// Returns false if the merge is gone. Explaining many handshakes together keeps that code,
    /// and the packets' code, in the CPU's caches.
    fn send(
        &self,
        ended: impl Iterator<Item = (Order, Observation)>,
        horizon: Order,
        now: Option<Timestamp>,
    ) -> bool {
        let prepare = |(order, observation)| (order, (self.prepare)(observation));
        let chunk = Chunk {
            results: ended.map(prepare).collect(),
            horizon,
            now,
        };
        self.outbox.send(chunk).is_ok()
    }

    fn analyze(&mut self, batch: u64, work: &Work, ended: &mut Vec<(Order, Observation)>) {
        let secrets = self.secrets.read().unwrap_or_else(PoisonError::into_inner);
        let collect = |shard: &mut Analyzer, index, ended: &mut Vec<_>| {
            while let Some(observation) = shard.poll() {
                ended.push(((batch, index, u64::MAX), observation));
            }
        };
        let own = &work.dealt[self.number];
        let frame = |index: u32| work.batch.frame(index as usize).bytes;
        let packet = |index: u32| &work.headers[index as usize].packet;
        let mut gaps = work.gaps.iter().peekable();
        // The last turn has no packet, and takes the gaps that follow this worker's last one.
        for (place, dealt) in own.iter().map(Some).chain([None]).enumerate() {
            let is_due = |gap: &&(u32, _)| dealt.is_none_or(|dealt| gap.0 <= dealt.index);
            while let Some(&(index, stopped)) = gaps.next_if(is_due) {
                let cut_off = self.finish_all(|shard| shard.finish_before_gap(stopped, &secrets));
                ended.extend(cut_off.map(|cut| ((batch, index, cut.first_frame()), *cut)));
            }
            let Some(dealt) = dealt else { break };
            if let Some(later) = own.get(place + prefetch::AHEAD) {
                prefetch::packet(packet(later.index), frame(later.index));
            }
            let shard = &mut self.shards[usize::from(dealt.shard)];
            shard.push(packet(dealt.index), frame(dealt.index), &secrets);
            collect(shard, dealt.index, ended);
        }
        if let Some(now) = work.now {
            for shard in &mut self.shards {
                shard.expire(now, &secrets);
                collect(shard, u32::MAX, ended);
            }
        }
    }

    /// Calls `finish` on each shard, and returns the connections that this ends, in the order in which they began.
    fn finish_all(
        &mut self,
        finish: impl Fn(&mut Analyzer),
    ) -> std::vec::IntoIter<Box<Observation>> {
        let mut ended = Vec::new();
        for shard in &mut self.shards {
            finish(shard);
            ended.extend(std::iter::from_fn(|| shard.poll()).map(Box::new));
        }
        ended.sort_by_key(|observation| observation.first_frame());
        ended.into_iter()
    }

    /// Sends the connections that were still open at the end.
    fn flush(&mut self, batch: u64, reached: Timestamp) {
        let secrets = self.secrets.read().unwrap_or_else(PoisonError::into_inner);
        let open = self.finish_all(|shard| {
            shard.watch_until(reached);
            shard.finish(&secrets);
        });
        drop(secrets);
        let mut open = open.map(|open| ((batch, 0, open.first_frame()), *open));
        loop {
            let some = Vec::from_iter(open.by_ref().take(64));
            let Some(&(horizon, _)) = some.last() else {
                return;
            };
            if !self.send(some.into_iter(), horizon, None) {
                return;
            }
        }
    }
}
