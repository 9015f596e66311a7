//! What the two endpoints are to do.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use tlsprof_dissect::Transport;

use super::{KeyExchange, SignatureAlgorithm};

/// The settings of both endpoints. [`PARAMETERS`](super::PARAMETERS) explains each.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub transport: Transport,
    pub kx: KeyExchange,
    /// Also accept groups other than `kx`, for a peer whose tastes are unknown.
    pub other_groups: bool,
    pub sig: SignatureAlgorithm,
    /// From the leaf's issuer towards the root. The last one, or else `sig`, fills the rest.
    pub issuer_sig: Vec<SignatureAlgorithm>,
    pub chain_depth: usize,
    pub chain_bytes: Option<usize>,
    pub self_signed: bool,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub ca: Option<PathBuf>,
    pub compression: Compression,
    pub mtls: bool,
    pub resume: bool,
    pub early_data: bool,
    pub hello_retry: bool,

    pub nagle: bool,
    pub congestion: String,
    /// Whether TCP sockets ask for `congestion`. If not, the route or the system decides.
    pub congestion_by_socket: bool,
    /// QUIC's initial congestion window in packets. TCP takes its own from the route.
    pub quic_initial_window: u32,

    pub server_model: ServerModel,
    pub workers: Option<usize>,
    pub backlog: Option<usize>,
    pub server_log: ServerLog,
    pub log_delay: Duration,
    pub server_delay: Duration,
    pub server_cpus: Vec<usize>,
    pub client_cpus: Vec<usize>,

    pub clients: usize,
    pub handshakes: Option<u64>,
    pub duration: Option<Duration>,
    pub arrival_rate: Option<f64>,
    pub arrivals: Arrivals,
    pub requests: usize,
    pub response_bytes: Option<usize>,
    pub warm_up: u64,
    pub timeout: Duration,
    pub seed: u64,
    pub spans: bool,
}

/// Settings that contradict each other.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{parameter}: {message}")]
pub struct Conflict {
    /// The name of the parameter to change.
    pub parameter: &'static str,
    pub message: &'static str,
}

impl Settings {
    /// How many handshakes a load makes when neither a count nor a duration is set.
    pub const DEFAULT_HANDSHAKES: u64 = 200;

    /// The number of handshakes after which the load ends, unless time ends it.
    pub fn planned_handshakes(&self) -> Option<u64> {
        let default = self.duration.is_none().then_some(Self::DEFAULT_HANDSHAKES);
        self.handshakes.or(default)
    }

    /// Finds the first contradiction.
    pub fn check(&self) -> Result<(), Conflict> {
        let quic = self.transport == Transport::Quic;
        let own_chain = self.cert.is_some();
        let conflicts = [
            (
                !own_chain && self.key.is_some(),
                "key",
                "a private key needs its chain; add cert",
            ),
            (
                own_chain && self.chain_bytes.is_some(),
                "chain-bytes",
                "only a generated chain can be padded; leave out cert",
            ),
            (
                self.self_signed && (own_chain || !self.issuer_sig.is_empty()),
                "self-signed",
                "the certificate is generated, and has no issuer; leave out cert and issuer-sig",
            ),
            (
                self.self_signed && self.chain_depth > 1,
                "self-signed",
                "the certificate is sent alone; set chain-depth to 1",
            ),
            (
                self.issuer_sig.len() > self.chain_depth,
                "issuer-sig",
                "it names more issuers than the chain has; raise chain-depth",
            ),
            (
                self.early_data && self.hello_retry,
                "early-data",
                "a HelloRetryRequest rejects early data; leave out hello-retry",
            ),
            (
                !self.log_delay.is_zero() && self.server_log == ServerLog::None,
                "log-delay",
                "there is no log to slow down; set server-log to buffered or flush",
            ),
            (
                self.workers.is_some() && self.server_model == ServerModel::Thread,
                "workers",
                "the thread model has no workers; set server-model to pool or event",
            ),
            (
                quic && self.backlog.is_some(),
                "backlog",
                "QUIC has no listen queue",
            ),
            (quic && self.nagle, "nagle", "QUIC has no Nagle's algorithm"),
            (
                quic && (self.server_model == ServerModel::Pool || self.workers > Some(1)),
                "server-model",
                "the QUIC server is always one event loop",
            ),
            (
                quic && !["cubic", "reno", "bbr"].contains(&self.congestion.as_str()),
                "congestion",
                "QUIC has cubic, reno and bbr",
            ),
        ];
        match conflicts.into_iter().find(|conflict| conflict.0) {
            Some((_, parameter, message)) => Err(Conflict { parameter, message }),
            None => Ok(()),
        }
    }

    /// Early data needs a ticket, so it implies resumption.
    pub(super) fn resumes(&self) -> bool {
        self.resume || self.early_data
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            transport: Transport::Tcp,
            kx: KeyExchange::ALL[0],
            sig: SignatureAlgorithm::ALL[1],
            issuer_sig: Vec::new(),
            chain_depth: 2,
            chain_bytes: None,
            self_signed: false,
            cert: None,
            key: None,
            ca: None,
            other_groups: false,
            congestion_by_socket: false,
            compression: Compression::None,
            mtls: false,
            resume: false,
            early_data: false,
            hello_retry: false,
            nagle: false,
            congestion: "cubic".to_owned(),
            quic_initial_window: 10,
            server_model: ServerModel::Thread,
            workers: None,
            backlog: None,
            server_log: ServerLog::None,
            log_delay: Duration::ZERO,
            server_delay: Duration::ZERO,
            server_cpus: Vec::new(),
            client_cpus: Vec::new(),
            clients: 1,
            handshakes: None,
            duration: None,
            arrival_rate: None,
            arrivals: Arrivals::Poisson,
            requests: 1,
            response_bytes: None,
            warm_up: 1,
            timeout: Duration::from_secs(60),
            seed: 1,
            spans: true,
        }
    }
}

/// Declares an enum whose variants are the values of a flag.
macro_rules! choices {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($(#[$doc])* $variant,)+
        }

        impl $name {
            pub(super) const ALL: &[Self] = &[$(Self::$variant),+];
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $text,)+
                })
            }
        }
    };
}

choices! {
    /// How the server shares its threads among connections.
    ServerModel {
        /// A new thread for each connection.
        Thread = "thread",
        /// A fixed number of threads, each serving one connection to its end.
        Pool = "pool",
        /// Event loops over non-blocking sockets.
        Event = "event",
    }
}

choices! {
    /// How the server logs connections and requests.
    ServerLog {
        None = "none",
        Buffered = "buffered",
        /// Every line is written out while the lock is held.
        Flush = "flush",
    }
}

choices! {
    /// The spacing of an open loop's connections.
    Arrivals {
        Poisson = "poisson",
        Even = "even",
    }
}

choices! {
    /// Certificate compression (RFC 8879).
    Compression {
        None = "none",
        Zlib = "zlib",
        Brotli = "brotli",
    }
}
