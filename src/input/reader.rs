//! The thread that reads a capture, decodes its frames and deals them out to the workers.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender, SyncSender};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant, SystemTime};

use indicatif::{ProgressBar, ProgressStyle};
use tlsprof_capture::{Batch, KeyLog, Source, parse_key_log};
use tlsprof_dissect::{CAPTURE_GAP_NANOS, Decoder, Packet, SHARDS, Secrets, Timestamp};

use super::prefetch;

/// Batches that may wait for a worker.
pub(super) const QUEUE: usize = 4;
/// A client logs its secrets just after the packets that they open have passed the capture.
const KEY_LOG_LAG: Duration = Duration::from_millis(50);

/// A shorter analysis shows no progress bar.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);

/// A batch of frames, decoded.
#[derive(Default)]
pub(super) struct Work {
    pub(super) batch: Batch,
    /// Those of all workers. The next batch overwrites them in place.
    pub(super) packets: Vec<Packet>,
    /// For each worker, its frames in order.
    pub(super) dealt: Vec<Vec<Dealt>>,
    /// The frames, by their places in the batch, that follow a gap in the capture, each with when
    /// the capture stopped.
    pub(super) gaps: Vec<(u32, Timestamp)>,
    /// For live traffic, the capture's time now.
    pub(super) now: Option<Timestamp>,
}

impl Work {
    /// The earlier timestamp of its last two packets, since one alone may be wrong.
    pub(super) fn reached(&self) -> Option<Timestamp> {
        let ends = self.dealt.iter().flat_map(|own| own.iter().rev().take(2));
        let last = ends.clone().max_by_key(|dealt| dealt.index)?;
        let earlier = ends.filter(|dealt| dealt.index < last.index);
        let before = earlier.max_by_key(|dealt| dealt.index)?;
        let at = |dealt: &Dealt| self.batch.frame(dealt.index as usize).at;
        Some(at(last).min(at(before)))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Dealt {
    /// Its frame's place in the batch.
    pub(super) index: u32,
    /// Its place among the packets.
    pub(super) packet: u32,
    pub(super) shard: u8,
}

pub(super) enum Message {
    Work(Arc<Work>),
    /// Dropped by the worker once it has done all earlier work.
    Fence(#[expect(dead_code, reason = "only dropping it matters")] Sender<()>),
}

/// What reading a capture came to.
#[derive(Default)]
pub(super) struct Reading {
    pub(super) frames: u64,
    pub(super) span: Option<(Timestamp, Timestamp)>,
    pub(super) embedded_secrets: bool,
    pub(super) warnings: Vec<String>,
    /// The warnings name a protocol like TLS that is not analyzed, such as OpenVPN.
    pub(super) saw_unanalyzed: bool,
    /// Why the capture is of no use.
    pub(super) unusable: Option<String>,
}

pub(super) struct Reader<'a> {
    source: &'a mut dyn Source,
    key_logs: &'a mut [KeyLog],
    secrets: &'a RwLock<Secrets>,
    stop: &'a AtomicBool,
    decoder: Decoder,
    reading: Reading,
    /// The first batch with frames, read ahead.
    first: Option<Batch>,
    last_frame_read: Instant,
    /// The timestamps of the last two frames.
    recent: Option<[Timestamp; 2]>,
}

impl<'a> Reader<'a> {
    /// Reads the secrets that a file holds ahead of its frames, so that a peer capture's
    /// workers have them from the start too.
    pub(super) fn new(
        source: &'a mut dyn Source,
        key_logs: &'a mut [KeyLog],
        secrets: &'a RwLock<Secrets>,
        stop: &'a AtomicBool,
    ) -> anyhow::Result<Self> {
        let mut reader = Self {
            source,
            key_logs,
            secrets,
            stop,
            decoder: Decoder::default(),
            reading: Reading::default(),
            first: None,
            last_frame_read: Instant::now(),
            recent: None,
        };
        let mut batch = Batch::default();
        while !reader.source.is_live() && batch.is_empty() && reader.source.fill(&mut batch)? {
            reader.learn_secrets(&batch);
        }
        reader.first = (!batch.is_empty()).then_some(batch);
        Ok(reader)
    }

    /// Reads to the end, or until the workers are gone.
    pub(super) fn run(
        mut self,
        workers: &[SyncSender<Message>],
        show_progress: bool,
    ) -> anyhow::Result<Reading> {
        let (bar, began) = (progress_bar(show_progress), Instant::now());
        // A worker has finished with a batch by the time that it has room for this many more.
        let mut ring: Vec<Arc<Work>> = (0..QUEUE + 2).map(|_| Arc::default()).collect();
        for turn in 0.. {
            let slot = &mut ring[turn % (QUEUE + 2)];
            let mut work = Arc::into_inner(std::mem::take(slot)).unwrap_or_default();
            if !self.fill(&mut work, workers)? {
                break;
            }
            self.deal(&mut work, workers.len());
            *slot = Arc::new(work);
            let is_gone =
                |worker: &SyncSender<_>| worker.send(Message::Work(slot.clone())).is_err();
            if workers.iter().any(is_gone) {
                break;
            }
            if began.elapsed() > PROGRESS_DELAY
                && let Some((done, total)) = self.source.progress()
            {
                bar.set_length(total);
                bar.set_position(done);
            }
        }
        self.reading.warnings = [self.source.warnings(), self.decoder.warnings()].concat();
        self.reading.saw_unanalyzed = self.decoder.saw_unanalyzed();
        self.reading.unusable = self.decoder.unusable();
        Ok(self.reading)
    }

    fn fill(&mut self, work: &mut Work, workers: &[SyncSender<Message>]) -> anyhow::Result<bool> {
        if let Some(first) = self.first.take() {
            work.batch = first;
            return Ok(true);
        }
        let more = self.source.fill(&mut work.batch)?;
        if !more || work.batch.is_empty() && self.stop.load(Ordering::Relaxed) {
            return Ok(false);
        }
        if !work.batch.secrets().is_empty() {
            // Whether earlier frames get these secrets must not depend on the threads' timing.
            let (fence, passed) = mpsc::channel();
            for worker in workers {
                let _ = worker.send(Message::Fence(fence.clone()));
            }
            drop(fence);
            let _ = passed.recv();
            self.learn_secrets(&work.batch);
        }
        work.now = None;
        if self.source.is_live() {
            work.now = self.keep_up(&work.batch)?;
        }
        Ok(true)
    }

    fn learn_secrets(&mut self, batch: &Batch) {
        self.reading.embedded_secrets |= !batch.secrets().is_empty();
        let mut secrets = self.secrets.write().unwrap_or_else(PoisonError::into_inner);
        parse_key_log(batch.secrets(), &mut secrets);
    }

    /// Follows the key logs, and returns the capture's time now. A file that is merely piped in
    /// has no such time while it flows, so it gives the same results as when it is read.
    fn keep_up(&mut self, batch: &Batch) -> anyhow::Result<Option<Timestamp>> {
        let now = match batch.frames().last() {
            None => (self.reading.span)
                .map(|(_, last)| last + self.last_frame_read.elapsed().as_nanos() as i64),
            Some(frame) => {
                self.last_frame_read = Instant::now();
                let stamped =
                    SystemTime::UNIX_EPOCH + Duration::from_nanos(frame.at.nanos() as u64);
                let age = stamped.elapsed().ok().filter(|age| age.as_secs() < 5);
                if let Some(age) = age.filter(|_| !self.key_logs.is_empty()) {
                    std::thread::sleep(KEY_LOG_LAG.saturating_sub(age));
                }
                age.map(|_| frame.at)
            }
        };
        for key_log in self.key_logs.iter_mut() {
            key_log.read_into(&mut self.secrets.write().unwrap_or_else(PoisonError::into_inner))?;
        }
        Ok(now)
    }

    fn deal(&mut self, work: &mut Work, workers: usize) {
        work.dealt.resize_with(workers, Vec::new);
        work.dealt.iter_mut().for_each(Vec::clear);
        work.gaps.clear();
        let mut count = 0;
        let worker_of: [usize; SHARDS] = std::array::from_fn(|shard| shard % workers);
        for (index, frame) in (0..).zip(work.batch.frames()) {
            let (first, last) = self.reading.span.get_or_insert((frame.at, frame.at));
            (*first, *last) = (frame.at.min(*first), frame.at.max(*last));
            // One wrong timestamp is no gap, so the frame after it must agree.
            let [older, newer] = self.recent.unwrap_or([frame.at; 2]);
            if frame.at.min(newer) - older > CAPTURE_GAP_NANOS {
                work.gaps.push((index, older));
            }
            self.recent = Some([newer, frame.at]);
            if count == work.packets.len() {
                work.packets.push(Packet::default());
            }
            let later = index as usize + prefetch::AHEAD;
            if let Some(packet) = work.packets.get(count + prefetch::AHEAD)
                && later < work.batch.len()
            {
                prefetch::headers(work.batch.frame(later).bytes, packet);
            }
            let packet = &mut work.packets[count];
            if self.decoder.decode_into(&frame, packet) {
                let shard = packet.flow_hash() as usize % SHARDS;
                work.dealt[worker_of[shard]].push(Dealt {
                    index,
                    packet: count as u32,
                    shard: shard as u8,
                });
                count += 1;
            }
        }
        work.packets.truncate(count);
        self.reading.frames += work.batch.len() as u64;
    }
}

/// The bar clears itself when it is dropped.
fn progress_bar(wanted: bool) -> ProgressBar {
    if !wanted {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("analyzing {bar:40} {bytes}/{total_bytes} {eta}");
    ProgressBar::no_length().with_style(style.expect("the template is valid"))
}
