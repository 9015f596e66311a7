//! A handshake's turns and the threads' activity, as spans. What neither shows gets no span.

use std::collections::BTreeSet;

use tlsprof_dissect::HostCause;
use tlsprof_dissect::spans::Kind;

use super::Nanos;
use super::activity::{Activity, Awake, Step};
use super::candidates;
use super::turns::Turn;
use crate::profile::history::{Label, Piece};

pub(in crate::profile) const LISTEN_QUEUE: Label = label(HostCause::WorkerQueue, "listen_queue");
const UNREAD: Label = label(HostCause::WorkerQueue, "unread");
const COMPUTING: Label = label(HostCause::Computing, "on_cpu");
const RUNNABLE: Label = label(HostCause::RunQueue, "runnable");
const THROTTLED: Label = label(HostCause::RunQueue, tlsprof_dissect::THROTTLED);
const BLOCKED: Label = label(HostCause::Blocked, "asleep");

const fn label(cause: HostCause, name: &'static str) -> Label {
    (Kind::Busy(cause), name)
}

/// In order of time, and without overlap.
#[derive(Default)]
pub(super) struct Pieces(pub(super) Vec<Piece>);

impl Pieces {
    /// `began` is when the connection's first flight arrived.
    pub(super) fn add_turn(&mut self, turn: &Turn, began: Nanos, activity: &Activity) {
        let read_by = turn
            .read_by
            .or(turn.written_by)
            .unwrap_or(turn.unread_until);
        let readers = candidates::readers(turn, read_by, activity);
        self.add_queue(turn, activity, &readers);
        let Some(written_by) = turn.written_by.filter(|&by| by > read_by) else {
            return;
        };
        let threads = candidates::servers(turn, read_by..written_by, began, &readers, activity);
        let between = activity.during(read_by, turn.unwritten_until, 0);
        let throttled: Nanos = between.clone().map(throttled).sum();
        let is_held = throttled > turn.unwritten_until.saturating_sub(read_by) / 2;
        let sleep = Sleep::of(&threads, between);
        for step in activity.during(read_by, written_by, 0) {
            let mut parts = match is_held {
                true => of_held_program(step),
                false => common_to(&threads, sleep, step),
            };
            let mut at = step.start;
            // The answer left at an unknown time in its step. Of a piece that is put last, only
            // as much lies before the answer as must have been there.
            if step.end > turn.unwritten_until {
                parts.sort_by_key(|&(_, time)| time);
                parts.drain(..parts.len() - 1);
                at = step.end - parts[0].1;
            }
            for (label, time) in parts {
                self.add(label, at.max(read_by), (at + time).min(written_by));
                at += time;
            }
        }
    }

    /// The queue is a wait for a CPU while the program is throttled, and until one of the threads
    /// that may have read the flight first runs.
    fn add_queue(&mut self, turn: &Turn, activity: &Activity, readers: &BTreeSet<u32>) {
        let (mut at, mut is_waking) = (turn.arrived, true);
        for step in activity.during(turn.arrived, turn.unread_until, 0) {
            let readers = readers.iter().map(|&thread| step.of(thread));
            let waiting = readers.clone().map(|awake| awake.waiting).max();
            let is_whole = step.start >= turn.arrived;
            let (label, time) = match throttled(step) {
                0 if is_waking && is_whole => (RUNNABLE, waiting.unwrap_or(0)),
                time => (THROTTLED, time),
            };
            let running: Nanos = readers.map(|awake| awake.running).sum();
            let time = time.min(step.length().saturating_sub(running));
            is_waking &= !is_whole || running == 0;
            self.add_unread(turn, at, step.start);
            at = (step.start + time).clamp(turn.arrived, turn.unread_until);
            self.add(label, step.start.max(turn.arrived), at);
        }
        self.add_unread(turn, at, turn.unread_until);
    }

    fn add_unread(&mut self, turn: &Turn, from: Nanos, to: Nanos) {
        self.add(LISTEN_QUEUE, from, to.min(turn.unaccepted_until));
        self.add(UNREAD, from.max(turn.unaccepted_until), to);
    }

    fn add(&mut self, label: Label, start: Nanos, end: Nanos) {
        if start >= end {
            return;
        }
        match &mut self.0[..] {
            [.., last] if last.label == label && last.end == start => last.end = end,
            all => {
                let is_first = !all.iter().any(|piece| piece.label == label);
                self.0.push(Piece {
                    label,
                    start,
                    end,
                    calls: is_first.into(),
                });
            }
        }
    }
}

/// What shows that the connection was blocked between the read and the answer.
#[derive(Clone, Copy)]
enum Sleep {
    /// The counters' delay can leave a gap of one step in a computation.
    Unproven,
    /// A runtime such as Go's may move a computation from thread to thread, so that each thread
    /// sleeps for some of it. Only the time in which all threads slept is certain.
    Together,
    /// All threads often slept at once, so no such computation was going on. The connection's
    /// thread slept for at least as long as this one, which slept least.
    AtLeastAs(u32),
}

impl Sleep {
    fn of<'a>(threads: &BTreeSet<u32>, steps: impl Iterator<Item = &'a Step> + Clone) -> Self {
        let sum = |time: &dyn Fn(&Step) -> Nanos| steps.clone().map(time).sum::<Nanos>();
        let together = sum(&|step| all_asleep(threads, step));
        let awake = |&&thread: &&u32| sum(&|step| step.of(thread).total());
        let first_steps = steps.clone().take(2).map(Step::length);
        match threads.iter().max_by_key(awake) {
            _ if together <= first_steps.max().unwrap_or(0) => Self::Unproven,
            Some(&busiest) if together >= sum(&Step::length) / 5 => Self::AtLeastAs(busiest),
            _ => Self::Together,
        }
    }
}

fn all_asleep(threads: &BTreeSet<u32>, step: &Step) -> Nanos {
    let each = threads.iter().map(|&thread| step.of(thread).total());
    each.reduce(|a, b| a + b)
        .map_or(0, |awake| step.length().saturating_sub(awake))
}

/// The time in a step for which each cause holds, whichever of these threads is the connection's.
fn common_to(threads: &BTreeSet<u32>, sleep: Sleep, step: &Step) -> Vec<(Label, Nanos)> {
    let each = threads.iter().map(|&thread| step.of(thread));
    let least = |part: fn(Awake) -> Nanos| each.clone().map(part).min().unwrap_or(0);
    let computing = (COMPUTING, least(|awake| awake.running));
    if let time @ 1.. = throttled(step) {
        return vec![computing, (THROTTLED, time)];
    }
    let blocked = match sleep {
        Sleep::Unproven => 0,
        Sleep::Together => all_asleep(threads, step),
        Sleep::AtLeastAs(thread) => step.length() - step.of(thread).total(),
    };
    let runnable = least(|awake| awake.waiting);
    vec![(BLOCKED, blocked), (RUNNABLE, runnable), computing]
}

/// A program that its CPU limit holds most of the time works off its backlog in the rest, so
/// that rest is named after the program as a whole.
fn of_held_program(step: &Step) -> Vec<(Label, Nanos)> {
    let computing = step.running().min(step.length());
    let waiting = step.threads.iter().map(|awake| awake.waiting).max();
    let waiting = waiting.unwrap_or(0).min(step.length() - computing);
    let label = if step.is_throttled {
        THROTTLED
    } else {
        RUNNABLE
    };
    vec![(COMPUTING, computing), (label, waiting)]
}

/// The time in which a thread wanted a CPU, and the limit let none of them run.
fn throttled(step: &Step) -> Nanos {
    let waiting = step.threads.iter().map(|awake| awake.waiting).max();
    let waiting = waiting.filter(|_| step.is_throttled).unwrap_or(0);
    waiting.min(step.length().saturating_sub(step.running()))
}
