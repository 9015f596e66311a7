//! The event-driven design: one thread gives each ready connection a turn.

use std::collections::HashMap;
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use super::Shared;
use super::listener::Listener;
use super::session::Session;
use crate::endpoint::TICK;

pub(super) fn run(mut listener: Listener, shared: &Arc<Shared>) {
    let mut sessions = HashMap::<usize, Box<Session>>::new();
    let mut next_key = 0;
    let mut swept = Instant::now();
    while !shared.is_stopped() {
        let new_connections = listener.wait(shared);
        for key in listener.ready() {
            if let Some(mut session) = sessions.remove(&key) {
                session.trace.woken_by(&listener.wakeup);
                sessions.extend(take_turn(session).map(|session| (key, session)));
            }
        }
        for accepted in new_connections {
            next_key += 1;
            if let Err(error) = listener.watch(&accepted.socket, next_key) {
                shared.reject(error);
            } else if let Some(session) = accepted.begin() {
                sessions.extend(take_turn(Box::new(session)).map(|session| (next_key, session)));
            }
        }
        if swept.elapsed() >= TICK {
            swept = Instant::now();
            sweep(&mut sessions);
        }
    }
    sweep(&mut sessions);
}

/// Returns the session unless it has ended.
fn take_turn(mut session: Box<Session>) -> Option<Box<Session>> {
    match session.turn() {
        Poll::Pending => return Some(session),
        Poll::Ready(result) => session.end(result),
    }
    None
}

/// Ends the sessions that have timed out.
fn sweep(sessions: &mut HashMap<usize, Box<Session>>) {
    for (_, session) in sessions.extract_if(|_, session| session.check().is_err()) {
        let result = session.check();
        session.end(result);
    }
}
