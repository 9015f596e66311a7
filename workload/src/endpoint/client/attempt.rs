//! What one connection must do and by when, whatever carries it.

use std::io;
use std::sync::atomic::Ordering;
use std::time::Instant;

use super::{Client, Progress};
use crate::endpoint::{http, trace};

pub(super) struct Attempt<'a> {
    pub(super) client: &'a Client,
    progress: &'a Progress,
    pub(super) began: Instant,
    /// When the client's Finished was sent.
    pub(super) established: Option<Instant>,
    patient_since: Instant,
    own_server: bool,
}

impl<'a> Attempt<'a> {
    pub(super) fn new(client: &'a Client, progress: &'a Progress) -> Self {
        let now = Instant::now();
        Self {
            client,
            progress,
            began: now,
            established: None,
            patient_since: now,
            own_server: client.own_server.load(Ordering::Relaxed),
        }
    }

    /// Notes the end of the handshake, and the application protocol that it agreed on.
    pub(super) fn establish(&mut self, protocol: Option<&[u8]>) {
        trace::end_handshake();
        self.established = Some(Instant::now());
        self.renew();
        self.own_server = protocol == Some(http::OWN_PROTOCOL);
        self.client
            .own_server
            .store(self.own_server, Ordering::Relaxed);
    }

    pub(super) fn is_own_server(&self) -> bool {
        self.own_server
    }

    /// The request that follows `answered` others, if there is one.
    pub(super) fn request(&self, answered: usize) -> Option<Vec<u8>> {
        let settings = &self.client.settings;
        let left = settings.requests.checked_sub(answered + 1)?;
        let host = self.client.name.to_str();
        Some(http::request(
            &host,
            self.own_server,
            settings.response_bytes,
            left == 0,
        ))
    }

    /// Starts the timeout afresh.
    pub(super) fn renew(&mut self) {
        self.patient_since = Instant::now();
    }

    /// Fails once the load is stopped or the time is up.
    pub(super) fn check(&self) -> io::Result<()> {
        if self.progress.is_stopped() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        if self.patient_since.elapsed() < self.client.settings.timeout {
            return Ok(());
        }
        Err(io::Error::other(match self.established {
            None => "the handshake timed out",
            Some(_) => "the response timed out; if the server is not for HTTP, set requests to 0",
        }))
    }
}
