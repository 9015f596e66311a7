//! The requests and deadlines of one connection, over TCP or QUIC.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::Client;
use crate::endpoint::{http, trace};

/// How long responses may go on once a load's duration is over.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Attempt<'a> {
    pub(super) client: &'a Client,
    stop: &'a AtomicBool,
    pub(super) began: Instant,
    /// When the client's Finished was sent.
    pub(super) established: Option<Instant>,
    last_progress: Instant,
    pub(super) own_server: bool,
    /// When the load's duration is over.
    load_ends: Option<Instant>,
    was_answered: bool,
}

impl<'a> Attempt<'a> {
    pub(super) fn new(
        client: &'a Client,
        stop: &'a AtomicBool,
        load_ends: Option<Instant>,
    ) -> Self {
        let now = Instant::now();
        Self {
            client,
            stop,
            began: now,
            established: None,
            load_ends,
            was_answered: false,
            last_progress: now,
            own_server: client.own_server.load(Ordering::Relaxed),
        }
    }

    /// Notes the end of the handshake, and the application protocol that it agreed on.
    pub(super) fn establish(&mut self, protocol: Option<&[u8]>) {
        trace::end_handshake();
        self.established = Some(Instant::now());
        self.last_progress = Instant::now();
        self.own_server = protocol == Some(http::OWN_PROTOCOL);
        let shared = &self.client.own_server;
        shared.store(self.own_server, Ordering::Relaxed);
    }

    /// The request that follows `answered` others, if there is one.
    pub(super) fn request(&self, answered: usize) -> Option<Vec<u8>> {
        let settings = &self.client.settings;
        let left = settings.requests.checked_sub(answered + 1)?;
        let host = self.client.name.to_str();
        let bytes = settings.response_bytes;
        Some(http::request(&host, self.own_server, bytes, left == 0))
    }

    /// Notes that data arrived after the handshake, which restarts the timeout.
    pub(super) fn restart_timeout(&mut self) {
        self.was_answered = true;
        self.last_progress = Instant::now();
    }

    /// Whether a response is still arriving long after the load has ended. Another server's
    /// response may be an endless stream, so that response must also end within the timeout.
    pub(super) fn response_is_overdue(&self) -> bool {
        let Some(established) = self.established.filter(|_| self.was_answered) else {
            return false;
        };
        let is_late = self
            .load_ends
            .is_some_and(|end| end.max(established).elapsed() > GRACE);
        let timeout = self.client.settings.timeout;
        let is_flowing = self.last_progress.elapsed() < timeout;
        is_late || !self.own_server && is_flowing && self.last_progress - established > timeout
    }

    /// Fails once the load is stopped or the time is up.
    pub(super) fn check(&self) -> io::Result<()> {
        if self.stop.load(Ordering::Relaxed) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        if self.response_is_overdue() {
            return Err(io::Error::other("the response did not end"));
        }
        if self.last_progress.elapsed() < self.client.settings.timeout {
            return Ok(());
        }
        Err(io::Error::other(match self.established {
            None => "the handshake timed out",
            Some(_) => "the response timed out; if the server does not use HTTP, set requests to 0",
        }))
    }
}
