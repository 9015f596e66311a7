//! One reader, several workers, and a merge that puts their results in the capture's order.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{PoisonError, RwLock};
use std::thread::{Builder, Scope, ScopedJoinHandle};

use tlsprof_dissect::{Analyzer, Observation, SHARDS, Secrets, Timestamp, Unopened};

use super::prefetch;
use super::reader::{Message, QUEUE, Reader, Reading, Work};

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
pub(super) struct Pipeline<'scope, T> {
    lanes: Vec<(Chunk<T>, Receiver<Chunk<T>>)>,
    reader: ScopedJoinHandle<'scope, anyhow::Result<Reading>>,
    workers: Vec<ScopedJoinHandle<'scope, [Rowless; SHARDS]>>,
}

impl<'scope, T: Send + 'scope> Pipeline<'scope, T> {
    /// Starts the threads. The workers put each observation through `prepare`.
    pub(super) fn start<'env>(
        scope: &'scope Scope<'scope, 'env>,
        reader: Reader<'env>,
        secrets: &'env RwLock<Secrets>,
        jobs: usize,
        show_progress: bool,
        prepare: &'env (impl Fn(Observation) -> T + Sync),
    ) -> std::io::Result<Self> {
        let thread = |name: &str| Builder::new().name(name.into());
        let (mut inboxes, mut lanes, mut workers) = (Vec::new(), Vec::new(), Vec::new());
        for number in 0..jobs.clamp(1, SHARDS) {
            let (inbox, messages) = mpsc::sync_channel(QUEUE);
            let (outbox, chunks) = mpsc::sync_channel(2 * QUEUE);
            let worker = Worker {
                number,
                secrets,
                prepare,
                outbox,
                shards: Default::default(),
            };
            workers.push(thread("worker").spawn_scoped(scope, move || worker.run(messages))?);
            inboxes.push(inbox);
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
        let read = move || reader.run(&inboxes, show_progress);
        Ok(Self {
            lanes,
            reader: thread("reader").spawn_scoped(scope, read)?,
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
        Ok((join(self.reader)?, rowless))
    }
}

impl<T> Iterator for Pipeline<'_, T> {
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

struct Worker<'a, F, T> {
    number: usize,
    secrets: &'a RwLock<Secrets>,
    prepare: &'a F,
    outbox: SyncSender<Chunk<T>>,
    /// Only those that the reader deals to this worker are used.
    shards: [Analyzer; SHARDS],
}

impl<F: Fn(Observation) -> T, T> Worker<'_, F, T> {
    fn run(mut self, messages: Receiver<Message>) -> [Rowless; SHARDS] {
        let (mut batch, mut reached) = (0, Timestamp::default());
        for message in messages {
            let Message::Work(work) = message else {
                continue;
            };
            batch += 1;
            let results = self.analyze(batch, &work);
            reached = work.reached().unwrap_or(reached);
            let now = work.now;
            drop(work);
            let horizon = (batch + 1, 0, 0);
            if self
                .outbox
                .send(Chunk {
                    results,
                    horizon,
                    now,
                })
                .is_err()
            {
                return Default::default();
            }
        }
        self.flush(batch + 1, reached);
        self.shards.each_ref().map(|shard| Rowless {
            evicted: shard.evicted(),
            unopened: shard.unopened(),
        })
    }

    fn analyze(&mut self, batch: u64, work: &Work) -> VecDeque<(Order, T)> {
        let secrets = self.secrets.read().unwrap_or_else(PoisonError::into_inner);
        let mut ended = Vec::new();
        let collect = |shard: &mut Analyzer, index, ended: &mut Vec<_>| {
            while let Some(observation) = shard.poll() {
                ended.push(((batch, index, u64::MAX), observation));
            }
        };
        let own = &work.dealt[self.number];
        let frame = |index: u32| work.batch.frame(index as usize).bytes;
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
                prefetch::packet(&work.packets[later.packet as usize], frame(later.index));
            }
            let packet = &work.packets[dealt.packet as usize];
            let shard = &mut self.shards[usize::from(dealt.shard)];
            shard.push(packet, frame(dealt.index), &secrets);
            collect(shard, dealt.index, &mut ended);
        }
        if let Some(now) = work.now {
            for shard in &mut self.shards {
                shard.expire(now, &secrets);
                collect(shard, u32::MAX, &mut ended);
            }
        }
        // Explaining them all together keeps that code, and the packets' code, in the CPU's caches.
        let prepare = |(order, observation)| (order, (self.prepare)(observation));
        ended.into_iter().map(prepare).collect()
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
        let mut results = open.map(|open| ((batch, 0, open.first_frame()), (self.prepare)(*open)));
        loop {
            let results: VecDeque<_> = results.by_ref().take(64).collect();
            let Some(&(horizon, _)) = results.back() else {
                return;
            };
            if self
                .outbox
                .send(Chunk {
                    results,
                    horizon,
                    now: None,
                })
                .is_err()
            {
                return;
            }
        }
    }
}
