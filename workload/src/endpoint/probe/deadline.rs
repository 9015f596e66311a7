//! When a handshake is given up.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub(super) struct Deadline<'a> {
    pub(super) timeout: Duration,
    since: Instant,
    stop: &'a AtomicBool,
}

impl<'a> Deadline<'a> {
    pub(super) fn after(timeout: Duration, stop: &'a AtomicBool) -> Self {
        Self {
            timeout,
            since: Instant::now(),
            stop,
        }
    }

    pub(super) fn restart(&mut self) {
        self.since = Instant::now();
    }

    pub(super) fn check(&self) -> io::Result<()> {
        match self.since.elapsed() >= self.timeout || self.stop.load(Ordering::Relaxed) {
            true => Err(io::ErrorKind::TimedOut.into()),
            false => Ok(()),
        }
    }
}
