//! The load: connections in a closed or an open loop.

mod attempt;
mod load;
mod padding;
mod quic;
mod tcp;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use load::Load;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tlsprof_dissect::Transport;

use super::{Credentials, Error, Settings, Tally, config, threads};

/// Tickets to fetch before an open loop, whose concurrency is not known.
const OPEN_LOOP_TICKETS: usize = 64;

/// Connects to one server, again and again.
pub struct Client {
    settings: Settings,
    server: SocketAddr,
    name: ServerName<'static>,
    tls: Arc<ClientConfig>,
    quic: Option<quic::Config>,
    /// Whether the last handshake was with tlsprof's own server. Early data is sent before ALPN can
    /// show that.
    own_server: AtomicBool,
}

/// How many of a load's connections have ended so far.
#[derive(Debug, Default)]
pub struct Progress {
    /// With success or failure.
    pub finished: AtomicU64,
    /// With success.
    pub completed: AtomicU64,
}

impl Client {
    /// Sends nothing yet.
    pub fn new(
        settings: &Settings,
        credentials: &Credentials,
        server: SocketAddr,
    ) -> Result<Self, Error> {
        settings.check()?;
        threads::prepare_process();
        let mut tls = config::client(settings, credentials)?;
        let name = credentials.server_name()?;
        if let Some(bytes) = settings.hello_bytes {
            padding::pad_hello_to(&mut tls, &name, bytes)?;
        }
        let quic = (settings.transport == Transport::Quic)
            .then(|| quic::Config::new(settings, &tls, &name));
        Ok(Self {
            settings: settings.clone(),
            server,
            name,
            tls,
            quic: quic.transpose()?,
            own_server: AtomicBool::new(false),
        })
    }

    /// Makes the handshakes that are not measured, and fetches a ticket for each client that
    /// resumes. Fails if no handshake completes.
    pub fn warm_up(&self, stop: &AtomicBool) -> Result<(), Error> {
        let tickets = match self.settings.arrival_rate {
            _ if !self.settings.resumes() => 0,
            Some(_) => OPEN_LOOP_TICKETS,
            None => self.settings.clients,
        };
        let mut plan = self.settings.clone();
        plan.handshakes = Some(plan.warm_up.max(tickets as u64));
        plan.clients = plan.clients.max(tickets);
        (plan.duration, plan.arrival_rate) = (None, None);
        let counts = Load::new(self, &plan, stop, &Progress::default())
            .run()?
            .counts;
        match counts.errors.into_keys().next() {
            Some(reason) if counts.completed == 0 => Err(Error::WarmUp(reason)),
            _ => Ok(()),
        }
    }

    /// Applies the load until its count or duration is reached. Setting `stop` ends the load
    /// promptly, and abandons the open connections. Another thread calls `watch` every `interval`.
    pub fn run(
        &self,
        stop: &AtomicBool,
        interval: Duration,
        watch: &mut (dyn FnMut(&Progress) + Send),
    ) -> Result<Tally, Error> {
        let progress = &Progress::default();
        thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                while ended.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                    watch(progress);
                }
            });
            Load::new(self, &self.settings, stop, progress).run()
        })
    }
}
