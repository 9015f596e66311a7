//! The two designs with blocking sockets: a thread for each connection, and a pool.

use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Arc, Mutex};

use tlsprof_dissect::Side;

use super::Shared;
use super::listener::Listener;
use super::session::Accepted;
use crate::endpoint::tally::lock;
use crate::endpoint::threads;
use crate::endpoint::trace::{Op, Stretch, timed};

pub(super) fn spawn_for_each(mut listener: Listener, shared: &Arc<Shared>) {
    while !shared.is_stopped() {
        for accepted in listener.wait(shared) {
            let own = shared.clone();
            let work = move || {
                let start = threads::begin(&own.settings, Some(&accepted.trace));
                serve(accepted, &start);
            };
            if let Err(error) = threads::builder(Side::Server).spawn(work) {
                shared.reject(error);
            }
        }
    }
}

pub(super) fn enqueue_each(mut listener: Listener, jobs: &Sender<Accepted>, shared: &Arc<Shared>) {
    while !shared.is_stopped() {
        for accepted in listener.wait(shared) {
            // Sending fails only if every worker has panicked.
            let _ = jobs.send(accepted);
        }
    }
}

/// A pool's worker, which ends when the listener does.
pub(super) fn work(queue: &Mutex<Receiver<Accepted>>) {
    let next = || Stretch::record(|| timed(Op::Queued, || lock(queue).recv()));
    while let (Ok(accepted), waking) = next() {
        serve(accepted, &waking);
    }
}

/// `waking` is the time that this thread took to start or to wake.
fn serve(mut accepted: Accepted, waking: &Stretch) {
    accepted.trace.adopt(waking);
    if let Some(session) = accepted.begin() {
        session.run();
    }
}
