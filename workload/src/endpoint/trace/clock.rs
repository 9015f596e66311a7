//! One thread's time, cut into pieces at the boundaries of operations.
//!
//! A boundary reads only the wall clock, which costs some tens of nanoseconds. The thread's CPU
//! time and run-queue wait cost a system call each, so they are read only when a slice was long
//! enough to hide a preemption or a sleep.

use std::fs::File;
use std::mem;
use std::os::unix::fs::FileExt;

use nix::sys::time::{TimeSpec, TimeValLike};
use nix::time::ClockId;

use super::Op;

/// Nanoseconds; as a moment, on `CLOCK_REALTIME`, the clock of packet captures.
pub(super) type Nanos = i64;

/// A shorter slice is taken to have been on the CPU throughout. If it was not, the next long
/// slice shows the wait in its place. A lower limit would make spans cost too much.
const LONG_SLICE: Nanos = 50_000;
/// Longer than reading the counters takes, unless the thread is preempted meanwhile.
const LONG_READING: Nanos = 25_000;
/// The clocks are not read at one instant, so they disagree by up to this much.
const NOISE: Nanos = 2_000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    pub(super) start: Nanos,
    pub(super) end: Nanos,
    pub(super) op: Op,
    pub(super) calls: u32,
}

pub(super) struct Clock {
    current: Op,
    /// Whether the current slice is the first of its call.
    uncounted: bool,
    slice_start: Nanos,
    sample: Sample,
    schedstat: Option<File>,
    /// Time and calls by operation since `batch_start`. Between two packets the order of work
    /// does not matter, so a hundred short hashes become one piece.
    batch: Vec<(Op, Nanos, u32)>,
    batch_start: Nanos,
    pieces: Vec<Piece>,
}

#[derive(Clone, Copy)]
struct Sample {
    wall: Nanos,
    cpu: Nanos,
    runnable: Nanos,
}

impl Clock {
    /// For a thread that has just begun. Its life so far makes the first pieces.
    pub(super) fn start() -> Self {
        let schedstat = File::open("/proc/thread-self/schedstat").ok();
        let mut clock = Self {
            current: Op::Application,
            uncounted: false,
            slice_start: 0,
            sample: Sample {
                wall: 0,
                cpu: 0,
                runnable: 0,
            },
            schedstat,
            batch: Vec::with_capacity(16),
            batch_start: 0,
            pieces: Vec::with_capacity(64),
        };
        clock.take_sample(now());
        let Sample {
            wall,
            cpu,
            runnable,
        } = clock.sample;
        (clock.slice_start, clock.batch_start) = (wall, wall - cpu - runnable);
        clock.add(Op::Runnable, runnable, 1);
        clock.add(Op::ThreadStart, cpu, 1);
        clock
    }

    /// Returns the operation that `op` interrupts.
    pub(super) fn enter(&mut self, op: Op) -> Op {
        self.end_slice();
        if op.touches_network() {
            self.end_batch();
        }
        self.uncounted = true;
        mem::replace(&mut self.current, op)
    }

    pub(super) fn leave(&mut self, outer: Op) {
        self.end_slice();
        if mem::replace(&mut self.current, outer).touches_network() {
            self.end_batch();
        }
    }

    /// All pieces up to now that were not yet drained.
    pub(super) fn drain(&mut self) -> impl Iterator<Item = Piece> {
        self.end_slice();
        self.end_batch();
        self.pieces.drain(..)
    }

    fn end_slice(&mut self) {
        let (mut end, mut off_cpu, mut runnable) = (now(), 0, 0);
        if end - self.slice_start > LONG_SLICE {
            let before = self.sample;
            self.take_sample(end);
            end = self.sample.wall;
            off_cpu = (end - before.wall) - (self.sample.cpu - before.cpu);
            runnable = self.sample.runnable - before.runnable;
        }
        let length = (end - self.slice_start).max(0);
        let calls = mem::take(&mut self.uncounted).into();
        if off_cpu <= NOISE {
            self.add(self.current, length, calls);
            self.slice_start = end;
            return;
        }

        let off_cpu = off_cpu.min(length);
        let runnable = runnable.clamp(0, off_cpu);
        let (op, asleep) = (self.current, off_cpu - runnable);
        // The kernel gives totals, not moments. A thread that slept did its work after waking;
        // one that was preempted, typically by the reader whom its write woke, did it before.
        let slept = asleep > NOISE && op != Op::Write;
        self.end_batch();
        if !slept {
            self.add(op, length - off_cpu, calls);
        }
        self.add(if asleep > NOISE { op.asleep() } else { op }, asleep, 0);
        self.add(Op::Runnable, runnable, (runnable > 0).into());
        if slept {
            self.add(op, length - off_cpu, calls);
        }
        self.slice_start = end;
        self.end_batch();
    }

    /// `wall` was read just now.
    fn take_sample(&mut self, mut wall: Nanos) {
        for _ in 0..4 {
            let cpu = read(ClockId::CLOCK_THREAD_CPUTIME_ID);
            let before = self.sample;
            (self.sample.wall, self.sample.cpu) = (wall, cpu);
            if (wall - before.wall) - (cpu - before.cpu) <= NOISE {
                return;
            }
            self.sample.runnable = self.run_queue_wait().unwrap_or(before.runnable);
            // A preemption between the readings would count in one of them and not the other.
            let read_at = mem::replace(&mut wall, now());
            if wall - read_at < LONG_READING {
                return;
            }
        }
    }

    /// The second field of `schedstat`: all the time that the thread was runnable but not running.
    fn run_queue_wait(&self) -> Option<Nanos> {
        let mut text = [0; 64];
        let length = self.schedstat.as_ref()?.read_at(&mut text, 0).ok()?;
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

    fn end_batch(&mut self) {
        let mut end = mem::replace(&mut self.batch_start, self.slice_start);
        for (op, length, calls) in self.batch.drain(..) {
            let start = end;
            end += length;
            self.pieces.push(Piece {
                start,
                end,
                op,
                calls,
            });
        }
    }
}

fn now() -> Nanos {
    read(ClockId::CLOCK_REALTIME)
}

fn read(clock: ClockId) -> Nanos {
    let nanos = |time: TimeSpec| time.num_nanoseconds();
    clock.now().map_or(0, nanos)
}
