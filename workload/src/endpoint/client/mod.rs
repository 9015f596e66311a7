//! The load: connections in a closed or an open loop.

mod attempt;
mod load;
mod quic;
mod tcp;
mod tickets;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tlsprof_dissect::Transport;

use super::{Credentials, Error, Settings, Tally, config, threads};
use load::Load;
pub(super) use tickets::Tickets;

/// Tickets to have in hand before an open loop, whose concurrency is not known.
const OPEN_LOOP_TICKETS: usize = 64;

/// Connects to one server, again and again.
pub struct Client {
    settings: Settings,
    server: SocketAddr,
    name: ServerName<'static>,
    tls: Arc<ClientConfig>,
    quic: Option<quic::Config>,
    /// Whether the last handshake was with a server of ours. Early data cannot wait to know.
    own_server: AtomicBool,
}

/// Lets another thread watch a load, and end it.
#[derive(Debug, Default)]
pub struct Progress {
    stop: Arc<AtomicBool>,
    finished: AtomicU64,
    completed: AtomicU64,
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
        let tls = config::client(settings, credentials)?;
        let quic = (settings.transport == Transport::Quic)
            .then(|| quic::Config::new(settings, tls.clone()));
        Ok(Self {
            settings: settings.clone(),
            server,
            name: credentials.server_name()?,
            tls,
            quic: quic.transpose()?,
            own_server: AtomicBool::new(false),
        })
    }

    /// Makes the handshakes that are not measured, and fetches a ticket for each client that
    /// resumes. It fails if none of them completes.
    pub fn warm_up(&self, progress: &Progress) -> Result<(), Error> {
        let tickets = match self.settings.arrival_rate {
            _ if !self.settings.resumes() => 0,
            Some(_) => OPEN_LOOP_TICKETS,
            None => self.settings.clients,
        };
        let mut plan = self.settings.clone();
        plan.handshakes = Some(plan.warm_up.max(tickets as u64));
        plan.clients = plan.clients.max(tickets);
        (plan.duration, plan.arrival_rate) = (None, None);
        let unwatched = Progress::new(progress.stop.clone());
        let tally = Load::new(self, &plan, &unwatched).run()?;
        match tally.errors.into_keys().next() {
            Some(reason) if tally.completed == 0 => Err(Error::WarmUp(reason)),
            _ => Ok(()),
        }
    }

    /// Applies the load until its count or duration is reached, or `progress` is stopped.
    pub fn run(&self, progress: &Progress) -> Result<Tally, Error> {
        Load::new(self, &self.settings, progress).run()
    }
}

impl Progress {
    /// Setting `stop` ends the load promptly, and abandons the connections under way.
    pub fn new(stop: Arc<AtomicBool>) -> Self {
        Self {
            stop,
            ..Self::default()
        }
    }

    /// Connections that have ended, well or not.
    pub fn finished(&self) -> u64 {
        self.finished.load(Ordering::Relaxed)
    }

    /// Connections that have ended well.
    pub fn completed(&self) -> u64 {
        self.completed.load(Ordering::Relaxed)
    }

    fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}
