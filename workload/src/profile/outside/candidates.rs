//! Which threads may have served a connection. The kernel does not say which one did.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Nanos;
use super::activity::{Activity, Step};
use super::turns::Turn;

/// A client sends its hello within this of connecting, unless it is held up.
const HELLO_LAG: Nanos = 10_000_000;

/// The threads that ran when the flight was read.
pub(super) fn readers(turn: &Turn, read_by: Nanos, activity: &Activity) -> BTreeSet<u32> {
    ran_in(activity.during(turn.unread_until, read_by, 1))
}

/// The threads that may have had the connection during `work`, from the read until the answer. It may
/// have moved from one to another, so these are the readers and the writers, unless evidence narrows them.
pub(super) fn servers(
    turn: &Turn,
    work: Range<Nanos>,
    began: Nanos,
    readers: &BTreeSet<u32>,
    activity: &Activity,
) -> BTreeSet<u32> {
    let writers = ran_in(activity.during(turn.unwritten_until, work.end, 1));
    let both = readers & &writers;

    // A server that starts a thread for each connection keeps the connection there.
    let early = activity.during(began.saturating_sub(HELLO_LAG), work.start, 0);
    let started = early.flat_map(|step| step.started.iter().copied());
    let started: BTreeSet<_> = started.filter(|thread| both.contains(thread)).collect();
    if !started.is_empty() {
        return started;
    }

    let mut threads = readers | &writers;
    let is_devoted = |&thread: &u32| is_devoted(thread, turn, &work, activity);
    if threads.iter().any(is_devoted) {
        threads.retain(is_devoted);
    } else if both == writers && !both.is_empty() {
        // A reader that never ran again had handed the connection over, as one that only accepts does.
        let ran_again = ran_in(activity.during(work.start, work.end, 0).skip(1));
        threads.retain(|thread| writers.contains(thread) || ran_again.contains(thread));
    }
    threads
}

fn ran_in<'a>(steps: impl Iterator<Item = &'a Step>) -> BTreeSet<u32> {
    let all = steps.flat_map(|step| &step.threads);
    let ran = all.filter(|awake| awake.running + awake.unknown > 0);
    ran.map(|awake| awake.thread).collect()
}

/// Whether a thread woke for the flight, never slept until the answer, and then slept again.
/// Such a thread is the connection's, whatever a runtime's other threads did meanwhile.
fn is_devoted(thread: u32, turn: &Turn, work: &Range<Nanos>, activity: &Activity) -> bool {
    /// Fewer steps could agree by chance.
    const LEAST_STEPS: usize = 3;
    let (read_by, written_by) = (work.start, work.end);
    let awake = |step: &Step| step.of(thread).running + step.of(thread).waiting;
    let between = activity.during(read_by, turn.unwritten_until, 0);
    let length: Nanos = between.clone().map(Step::length).sum();
    // The counters' delay makes a thread that never sleeps seem to do so in a single step.
    let slept = |from: Nanos, to: Nanos, margin| {
        let steps = activity.during(from, to, margin);
        steps.clone().map(awake).sum::<Nanos>() < steps.map(Step::length).sum::<Nanos>() * 3 / 4
    };
    between.clone().count() >= LEAST_STEPS
        && between.map(awake).sum::<Nanos>() >= length * 9 / 10
        && slept(turn.unread_until.saturating_sub(length / 2), read_by, 1)
        && slept(turn.unwritten_until, written_by + length / 2, 2)
}
