//! What the two endpoints are to do.

use std::path::PathBuf;
use std::time::Duration;

use smart_default::SmartDefault;
use tlsprof_dissect::Transport;

use super::{KeyExchange, SignatureAlgorithm};
use crate::choice::choices;
use crate::error::Conflict;

/// The settings of both endpoints. The scenario's `PARAMETERS` explain each one.
#[derive(Clone, Debug, PartialEq, SmartDefault)]
pub struct Settings {
    #[default(Transport::Tcp)]
    pub transport: Transport,
    #[default(KeyExchange::ALL[0])]
    pub kx: KeyExchange,
    /// Also accept groups other than `kx`, for a peer whose groups are unknown.
    pub other_groups: bool,
    #[default(SignatureAlgorithm::ALL[1])]
    pub sig: SignatureAlgorithm,
    /// From the leaf's issuer towards the root. The last one, or else `sig`, fills the rest.
    pub issuer_sig: Vec<SignatureAlgorithm>,
    #[default = 2]
    pub chain_depth: usize,
    pub chain_bytes: Option<usize>,
    pub self_signed: bool,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub ca: Option<PathBuf>,
    #[default(Compression::None)]
    pub compression: Compression,
    pub mtls: bool,
    pub resume: bool,
    pub early_data: bool,
    pub hello_retry: bool,
    pub hello_datagrams: Option<usize>,
    pub hello_bytes: Option<usize>,
    pub quic_retry: bool,

    pub nagle: bool,
    #[default = "cubic"]
    pub congestion: String,
    /// Whether TCP sockets ask for `congestion`. If not, the route or the system decides.
    pub congestion_by_socket: bool,
    /// QUIC's initial congestion window in packets. TCP takes its own from the route.
    #[default = 10]
    pub quic_initial_window: u32,

    #[default(ServerModel::Thread)]
    pub server_model: ServerModel,
    pub workers: Option<usize>,
    pub backlog: Option<usize>,
    #[default(ServerLog::None)]
    pub server_log: ServerLog,
    pub log_delay: Duration,
    pub server_delay: Duration,
    pub server_cpus: Vec<usize>,
    pub client_cpus: Vec<usize>,

    #[default = 1]
    pub clients: usize,
    pub handshakes: Option<u64>,
    pub duration: Option<Duration>,
    pub arrival_rate: Option<f64>,
    #[default(Arrivals::Poisson)]
    pub arrivals: Arrivals,
    #[default = 1]
    pub requests: usize,
    pub response_bytes: Option<usize>,
    #[default = 1]
    pub warm_up: u64,
    #[default(Duration::from_secs(60))]
    pub timeout: Duration,
    #[default = 1]
    pub seed: u64,
    #[default = true]
    pub spans: bool,
}

impl Settings {
    /// How many handshakes a load makes when neither a count nor a duration is set.
    const DEFAULT_HANDSHAKES: u64 = 200;

    /// The number of handshakes after which the load ends, unless time ends it.
    pub fn planned_handshakes(&self) -> Option<u64> {
        let default = self.duration.is_none().then_some(Self::DEFAULT_HANDSHAKES);
        self.handshakes.or(default)
    }

    /// Finds the first contradiction.
    pub fn check(&self) -> Result<(), Conflict> {
        let quic = self.transport == Transport::Quic;
        let own_chain = self.cert.is_some();
        let (parameter, message) = if !own_chain && self.key.is_some() {
            ("key", "a private key needs its certificate chain; add cert")
        } else if own_chain && self.chain_bytes.is_some() {
            (
                "chain-bytes",
                "only a generated chain can be padded; leave out cert",
            )
        } else if self.self_signed && (own_chain || !self.issuer_sig.is_empty()) {
            (
                "self-signed",
                "the certificate is generated, and has no issuer; leave out cert and issuer-sig",
            )
        } else if self.self_signed && self.chain_depth > 1 {
            (
                "self-signed",
                "the certificate is sent alone; set chain-depth to 1",
            )
        } else if self.issuer_sig.len() > self.chain_depth {
            (
                "issuer-sig",
                "the list names more issuers than the chain has; raise chain-depth",
            )
        } else if self.early_data && self.hello_retry {
            (
                "early-data",
                "a HelloRetryRequest rejects early data; leave out hello-retry",
            )
        } else if !self.log_delay.is_zero() && self.server_log == ServerLog::None {
            (
                "log-delay",
                "there is no log to slow down; set server-log to buffered or flush",
            )
        } else if self.workers.is_some() && self.server_model == ServerModel::Thread {
            (
                "workers",
                "the thread model has no workers; set server-model to pool or event",
            )
        } else if !quic && self.hello_datagrams.is_some() {
            (
                "hello-datagrams",
                "only QUIC has an amplification limit to raise; set transport to quic",
            )
        } else if quic && self.hello_bytes.is_some() {
            ("hello-bytes", "over QUIC, use hello-datagrams")
        } else if !quic && self.quic_retry {
            (
                "quic-retry",
                "only QUIC has a Retry packet; set transport to quic",
            )
        } else if quic && self.backlog.is_some() {
            ("backlog", "QUIC has no listen queue")
        } else if quic && self.nagle {
            ("nagle", "QUIC does not use Nagle's algorithm")
        } else if quic && (self.server_model == ServerModel::Pool || self.workers > Some(1)) {
            ("server-model", "the QUIC server is always one event loop")
        } else if quic && !["cubic", "reno", "bbr"].contains(&self.congestion.as_str()) {
            ("congestion", "over QUIC, choose cubic, reno or bbr")
        } else {
            return Ok(());
        };
        Err(Conflict { parameter, message })
    }

    /// Early data needs a ticket, so it implies resumption.
    pub(super) fn resumes(&self) -> bool {
        self.resume || self.early_data
    }
}

choices! {
    /// How the server shares its threads among connections.
    ServerModel {
        /// A new thread for each connection.
        Thread,
        /// A fixed number of threads, each serving one connection to its end.
        Pool,
        /// Event loops over non-blocking sockets.
        Event,
    }
}

choices! {
    /// How the server logs connections and requests.
    ServerLog {
        None,
        Buffered,
        /// Every line is written out while the lock is held.
        Flush,
    }
}

choices! {
    /// The spacing of an open loop's connections.
    Arrivals {
        Poisson,
        Even,
    }
}

choices! {
    /// Certificate compression (RFC 8879).
    Compression {
        None,
        Zlib,
        Brotli,
    }
}
