//! One thread's time, cut into pieces at the boundaries of operations.
//!
//! Three clocks are read, each as seldom as its cost demands. The wall clock is read at every
//! boundary. The thread's CPU time is read after a slice that was long enough to hide a preemption
//! or a sleep. The run-queue wait is read only when the thread is about to sleep, because an
//! earlier reading would delay the response to a packet.

use std::cell::OnceCell;
use std::fs::File;
use std::mem;
use std::os::unix::fs::FileExt;

use nix::sys::time::TimeValLike;
use nix::time::ClockId;
use smart_default::SmartDefault;

use super::Op;
use super::piece::{Nanos, Piece, Waking};

/// A shorter slice is taken to have been on the CPU throughout. If it was not, the next long
/// slice shows the wait in its place. A lower limit would make spans cost too much.
const LONG_SLICE: Nanos = 100_000;
/// Less time off the CPU is not worth a reading of the run-queue wait. Opening `schedstat` alone
/// would add several percent to the handshake of a new thread on an idle host.
const LONG_ABSENCE: Nanos = 200_000;
/// Longer than reading the counters takes, unless the thread is preempted meanwhile.
const LONG_READING: Nanos = 25_000;
/// The clocks are not read at one instant, so they disagree by up to this much.
const NOISE: Nanos = 2_000;

#[derive(SmartDefault)]
pub(super) struct Clock {
    #[default(Op::Queued)]
    current: Op,
    /// Whether the current slice is the first of its call.
    uncounted: bool,
    slice_start: Nanos,
    /// The wall clock less the CPU time, when both were last read.
    off_cpu: Nanos,
    /// The run-queue wait, when it was last read.
    runnable: Nanos,
    /// The times off the CPU since then.
    absences: Vec<Absence>,
    /// How many of the absences came before the last write.
    before_write: usize,
    schedstat: OnceCell<Option<File>>,
    /// Time and calls by operation since `batch_start`. Between two packets the order of work
    /// does not matter, so a hundred short hashes become one piece.
    batch: Vec<(Op, Nanos, u32)>,
    batch_start: Nanos,
    pieces: Vec<Piece>,
}

struct Absence {
    length: Nanos,
    /// The operation that was running when the thread left the CPU.
    op: Op,
    waking: Waking,
}

impl Clock {
    /// For a thread that has just started. A connection may have been waiting for the thread
    /// `since` then.
    pub(super) fn start(since: Option<Nanos>) -> Self {
        let (cpu, now) = (cpu_time(), now());
        let since = since.unwrap_or(now).min(now - cpu);
        let mut clock = Self {
            slice_start: now,
            off_cpu: now - cpu,
            batch: Vec::with_capacity(16),
            batch_start: since,
            pieces: Vec::with_capacity(48),
            ..Self::default()
        };
        clock.add_absence(now - cpu - since);
        clock.current = Op::Application;
        clock.add(Op::ThreadStart, cpu, 1);
        clock
    }

    /// Returns the operation that `op` interrupts.
    pub(super) fn enter(&mut self, op: Op) -> Op {
        self.end_slice(op.may_sleep() && is_long(&self.absences));
        if op == Op::Write {
            self.before_write = self.absences.len();
        }
        if op.touches_network() {
            self.end_batch();
        }
        self.uncounted = true;
        mem::replace(&mut self.current, op)
    }

    pub(super) fn leave(&mut self, outer: Op) {
        self.end_slice(false);
        if mem::replace(&mut self.current, outer).touches_network() {
            self.end_batch();
        }
    }

    /// Ends a handshake. Its last write was the last that could delay the peer.
    pub(super) fn settle(&mut self) {
        let computing = |absence: &Absence| absence.op.asleep() == Op::OffCpu;
        let preempted = self.absences.iter().any(computing);
        self.end_slice(preempted || is_long(&self.absences[..self.before_write]));
    }

    /// All pieces up to now that were not yet drained.
    pub(super) fn drain(&mut self) -> impl Iterator<Item = Piece> {
        self.end_slice(false);
        self.end_batch();
        self.pieces.drain(..)
    }

    fn end_slice(&mut self, settle: bool) {
        let (op, mut end, mut off_cpu) = (self.current, now(), 0);
        let long = if op.may_sleep() { NOISE } else { LONG_SLICE };
        if end - self.slice_start > long {
            off_cpu = self.newly_off_cpu(end);
        }
        let runnable = settle.then(|| self.newly_runnable(&mut end, &mut off_cpu));
        let length = (end - mem::replace(&mut self.slice_start, end)).max(0);
        self.add_slice(length, off_cpu.min(length));
        if let Some(runnable) = runnable {
            self.share_out(runnable);
        }
    }

    /// Divides the run-queue wait. A preemption is all waiting for a CPU. Sleeps get the rest, the
    /// longest first.
    fn share_out(&mut self, mut runnable: Nanos) {
        self.absences
            .sort_by_key(|absence| (absence.op.may_sleep(), -absence.length));
        for Absence { length, waking, .. } in self.absences.drain(..) {
            runnable -= waking.get_or_init(|| runnable.min(length));
        }
        self.before_write = 0;
    }

    fn add_slice(&mut self, length: Nanos, off_cpu: Nanos) {
        let (op, calls) = (self.current, mem::take(&mut self.uncounted).into());
        if off_cpu <= NOISE {
            return self.add(op, length, calls);
        }
        // The kernel gives totals, not moments. A thread that slept did its work after waking;
        // one that was preempted, typically by the reader whom its write woke, did it before.
        if op.may_sleep() {
            self.add_absence(off_cpu);
            self.add(op, length - off_cpu, calls);
        } else {
            self.add(op, length - off_cpu, calls);
            self.add_absence(off_cpu);
        }
        self.end_batch();
    }

    /// The time off the CPU since the last call. `now` must have been read just before.
    fn newly_off_cpu(&mut self, now: Nanos) -> Nanos {
        let total = now - cpu_time();
        total - mem::replace(&mut self.off_cpu, total)
    }

    /// The run-queue wait since the last call. If the reading is preempted, the slice's `end` moves
    /// later.
    fn newly_runnable(&mut self, end: &mut Nanos, off_cpu: &mut Nanos) -> Nanos {
        let before = self.runnable;
        for _ in 0..4 {
            self.runnable = self.read_run_queue_wait().unwrap_or(before);
            // A preemption between the readings would count in one of them and not the other.
            let after = now();
            if after - *end < LONG_READING {
                break;
            }
            *end = after;
            *off_cpu += self.newly_off_cpu(after);
        }
        (self.runnable - before).max(0)
    }

    /// The second field of `schedstat`: all the time that the thread was runnable but not running.
    fn read_run_queue_wait(&self) -> Option<Nanos> {
        let open = || File::open("/proc/thread-self/schedstat").ok();
        let file = self.schedstat.get_or_init(open).as_ref()?;
        let mut text = [0; 64];
        let length = file.read_at(&mut text, 0).ok()?;
        let text = str::from_utf8(&text[..length]).ok()?;
        text.split(' ').nth(1)?.parse().ok()
    }

    fn add(&mut self, op: Op, length: Nanos, calls: u32) {
        match self.batch.iter_mut().find(|entry| entry.0 == op) {
            Some(entry) => *entry = (op, entry.1 + length, entry.2 + calls),
            None if length > 0 || calls > 0 => self.batch.push((op, length, calls)),
            None => {}
        }
    }

    fn add_absence(&mut self, length: Nanos) {
        let (op, waking) = (self.current, Waking::default());
        self.lay_out_batch();
        self.lay_out(op.asleep(), length, 0, Some(waking.clone()));
        self.absences.push(Absence { length, op, waking });
    }

    fn end_batch(&mut self) {
        self.lay_out_batch();
        self.batch_start = self.slice_start;
    }

    fn lay_out_batch(&mut self) {
        for index in 0..self.batch.len() {
            let (op, length, calls) = self.batch[index];
            self.lay_out(op, length, calls, None);
        }
        self.batch.clear();
    }

    fn lay_out(&mut self, op: Op, length: Nanos, calls: u32, waking: Option<Waking>) {
        let start = self.batch_start;
        self.batch_start += length;
        let piece = Piece::new(op, start, self.batch_start, calls);
        self.pieces.push(Piece { waking, ..piece });
    }
}

fn is_long(absences: &[Absence]) -> bool {
    absences.iter().map(|absence| absence.length).sum::<Nanos>() > LONG_ABSENCE
}

fn now() -> Nanos {
    read(ClockId::CLOCK_REALTIME)
}

fn cpu_time() -> Nanos {
    read(ClockId::CLOCK_THREAD_CPUTIME_ID)
}

fn read(clock: ClockId) -> Nanos {
    clock.now().map_or(0, |time| time.num_nanoseconds())
}
