//! One thread's time, cut into pieces at the boundaries of operations.
//!
//! The wall clock is read at every boundary. The CPU time is read after a slice that is long enough
//! to hide time off the CPU, and the run-queue wait only after a sleep.

use std::cell::{Cell, RefCell};
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::channel::BATCH_WORDS;
use crate::record::{Nanos, Op, Record};
use crate::sys;

/// A shorter slice is taken to be on the CPU throughout. Time off the CPU that is under `NOISE` is
/// only disagreement between the clocks.
const LONG_SLICE: Nanos = 50_000;
const NOISE: Nanos = 10_000;
/// For a shorter sleep, it is not worth reading how much was a wait for a CPU.
const LONG_SLEEP: Nanos = 200_000;
/// Longer than reading the counters takes, unless the thread is preempted meanwhile.
const LONG_READING: Nanos = 100_000;
/// A thread that has used less CPU time than this has only just started.
const NEW_THREAD_CPU: Nanos = 2_000_000;

/// Whether this process has made a context of OpenSSL. Until then nothing is sent.
pub(crate) static USES_TLS: AtomicBool = AtomicBool::new(false);

thread_local! {
    static CURRENT: Cell<Op> = const { Cell::new(Op::Application) };
    static THREAD: RefCell<Thread> = const { RefCell::new(Thread::NEW) };
}

pub(crate) struct Thread {
    /// Whether the current slice is the first of its call.
    uncounted: bool,
    slice_start: Nanos,
    /// The wall clock less the CPU time, and the sleeps, when each was last read.
    off_cpu: Nanos,
    sleeps: u64,
    /// The run-queue wait that is accounted for.
    runnable: Option<Nanos>,
    /// Time and calls by operation since `sums_start`. Between two packets the order of work does
    /// not matter, so a hundred short hashes become one piece.
    sums: [(Nanos, u16); Op::ALL.len()],
    sums_start: Nanos,
    batch: [u64; BATCH_WORDS],
    length: usize,
    /// Whether the call at hand has yet to read anything.
    pub(crate) awaits_data: bool,
    pub(crate) classical_calls: u32,
    /// The last descriptor that the thread accepted, and when.
    pub(crate) accepted: Option<(u32, Nanos)>,
}

pub(crate) fn current() -> Op {
    CURRENT.get()
}

/// Does nothing in a signal handler that interrupted another use.
pub(crate) fn with<T>(work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    crate::channel()?;
    sys::keeping_errno(|| THREAD.with(|thread| Some(work(&mut *thread.try_borrow_mut().ok()?))))
}

pub(crate) fn timed<T>(op: Op, call: impl FnOnce() -> T) -> T {
    let outer = with(|thread| thread.enter(op));
    let result = call();
    outer.and_then(|outer| with(|thread| thread.leave(outer)));
    result
}

/// A child of `fork` is a new thread, with new clocks. The child may have been forked to serve the
/// last accepted connection.
pub(crate) extern "C" fn forget() {
    with(|thread| {
        let accepted = thread.accepted;
        *thread = Thread::NEW;
        if let Some((fd, at)) = accepted {
            thread.write(Record::Accepted { fd, at });
        }
    });
}

impl Thread {
    const NEW: Self = Self {
        uncounted: false,
        slice_start: 0,
        off_cpu: 0,
        sleeps: 0,
        runnable: None,
        sums: [(0, 0); Op::ALL.len()],
        sums_start: 0,
        batch: [0; BATCH_WORDS],
        length: 1,
        awaits_data: false,
        classical_calls: 0,
        accepted: None,
    };

    /// Returns the operation that `op` interrupts.
    pub(crate) fn enter(&mut self, op: Op) -> Op {
        self.end_slice(current());
        if touches_network(op) {
            self.lay_out();
        }
        self.uncounted = true;
        CURRENT.replace(op)
    }

    pub(crate) fn leave(&mut self, outer: Op) {
        let op = CURRENT.replace(outer);
        self.end_slice(op);
        if touches_network(op) {
            self.lay_out();
        }
    }

    /// Charges the time since the last boundary to `op`.
    pub(crate) fn end_slice(&mut self, op: Op) {
        if self.slice_start == 0 {
            self.start();
        }
        let (start, mut now) = (self.slice_start, sys::now());
        let mut absent = if now.saturating_sub(start) > LONG_SLICE {
            self.newly_off_cpu(now)
        } else {
            0
        };
        let has_slept = absent > NOISE && self.has_slept();
        let runnable = if has_slept {
            self.newly_runnable(&mut now, &mut absent)
        } else {
            0
        };
        let length = now.saturating_sub(start);
        (self.slice_start, absent) = (now, absent.min(length));
        // The kernel gives totals, not moments. A thread that slept did its work after waking; one
        // that was preempted, typically by the reader whom its write woke, did it before.
        if has_slept {
            self.add_absence(asleep_in(op), absent.saturating_sub(runnable));
            self.add_absence(Op::Runnable, runnable.min(absent));
            self.add(op, length - absent);
        } else if absent > NOISE {
            self.runnable = self.runnable.map(|runnable| runnable + absent);
            self.add(op, length - absent);
            self.add_absence(Op::Runnable, absent);
        } else {
            self.add(op, length);
        }
    }

    /// Adds a record behind the work so far.
    pub(crate) fn note(&mut self, record: Record) {
        self.lay_out();
        self.write(record);
    }

    /// Adds a record whose position among the pieces does not matter.
    pub(crate) fn write(&mut self, record: Record) {
        if self.length + Record::WORDS > BATCH_WORDS {
            self.send();
        }
        record.write(|word| {
            if let Some(place) = self.batch.get_mut(self.length) {
                (*place, self.length) = (word, self.length + 1);
            }
        });
    }

    pub(crate) fn send(&mut self) {
        let length = mem::replace(&mut self.length, 1);
        let channel = crate::channel().filter(|_| USES_TLS.load(Ordering::Relaxed));
        if let Some((channel, batch)) = channel.zip(self.batch.get(..length)) {
            channel.send(batch);
        }
    }

    pub(crate) fn now(&self) -> Nanos {
        self.slice_start
    }

    /// All the time of a new thread so far was its wait for a CPU, and then its start-up.
    fn start(&mut self) {
        (self.runnable, self.sleeps) = (sys::run_queue_wait(), sys::sleeps());
        let (cpu, now) = (sys::cpu_time(), sys::now());
        (self.slice_start, self.sums_start, self.off_cpu) = (now, now, now.wrapping_sub(cpu));
        self.batch[0] = sys::process_and_thread();
        if let Some(runnable) = self.runnable.filter(|_| cpu < NEW_THREAD_CPU) {
            self.sums_start = now.saturating_sub(runnable + cpu);
            self.add_piece(Op::Runnable, runnable, 0);
            self.add_piece(Op::Application, cpu, 0);
        }
    }

    fn has_slept(&mut self) -> bool {
        let sleeps = sys::sleeps();
        mem::replace(&mut self.sleeps, sleeps) != sleeps
    }

    fn newly_off_cpu(&mut self, now: Nanos) -> Nanos {
        let total = now.wrapping_sub(sys::cpu_time());
        total.saturating_sub(mem::replace(&mut self.off_cpu, total))
    }

    /// How much of a sleep was the wait for a CPU at its end. A preemption between the readings
    /// would count in one and not in the other, so it moves the slice's `end` on.
    fn newly_runnable(&mut self, end: &mut Nanos, absent: &mut Nanos) -> Nanos {
        if *absent < LONG_SLEEP {
            return 0;
        }
        let before = self.runnable;
        for _ in 0..4 {
            self.runnable = sys::run_queue_wait();
            let after = sys::now();
            if after.saturating_sub(*end) < LONG_READING {
                break;
            }
            *end = after;
            *absent += self.newly_off_cpu(after);
        }
        let Some((before, after)) = before.zip(self.runnable) else {
            self.write(Record::RunQueueUnknown);
            return 0;
        };
        after.saturating_sub(before)
    }

    fn add(&mut self, op: Op, length: Nanos) {
        let (time, calls) = &mut self.sums[op as usize];
        *time += length;
        *calls = calls.saturating_add(mem::take(&mut self.uncounted).into());
    }

    fn add_absence(&mut self, op: Op, length: Nanos) {
        self.lay_out_sums();
        self.add_piece(op, length, 0);
    }

    fn lay_out(&mut self) {
        self.lay_out_sums();
        self.sums_start = self.slice_start;
    }

    fn lay_out_sums(&mut self) {
        for &op in Op::ALL {
            let (length, calls) = mem::take(&mut self.sums[op as usize]);
            self.add_piece(op, length, calls);
        }
    }

    fn add_piece(&mut self, op: Op, length: Nanos, calls: u16) {
        if length > 0 {
            let (start, end) = (self.sums_start, self.sums_start + length);
            self.sums_start = end;
            self.write(Record::Piece {
                op,
                calls,
                start,
                end,
            });
        }
    }
}

fn touches_network(op: Op) -> bool {
    matches!(
        op,
        Op::Read | Op::Write | Op::Accept | Op::Connect | Op::Poll
    )
}

fn asleep_in(op: Op) -> Op {
    match op {
        Op::Application | Op::Callback | Op::LoadRoots => Op::Blocked,
        Op::Sleep => Op::Sleep,
        _ if touches_network(op) || op == Op::Others => Op::Waiting,
        _ => Op::OffCpu,
    }
}
