//! Why an endpoint or the lab network cannot run.

use std::io;
use std::path::PathBuf;

use tlsprof_dissect::Side;
use tlsprof_dissect::units::format_count;

/// A single connection that fails is not an `Error`: the tally counts that failure.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Conflict(#[from] Conflict),
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("cannot issue certificates: {0}")]
    Issue(String),
    #[error(
        "the chain is {} bytes without padding, more than the {} asked for; raise chain-bytes, \
         or choose a smaller sig or chain-depth",
        format_count(*bytes as u64),
        format_count(*wanted as u64)
    )]
    ChainTooLarge { bytes: usize, wanted: usize },
    #[error(
        "the {side}'s flight would be {} bytes, and rustls accepts at most 65,535; choose a \
         smaller sig, chain-depth or chain-bytes",
        format_count(*bytes as u64)
    )]
    FlightTooLarge { side: Side, bytes: usize },
    #[error(
        "a handshake with these certificates fails ({0}); check that cert has the leaf first, \
         that key is the leaf's, and that ca holds the chain's root"
    )]
    TrialHandshake(String),
    #[error("{0:?} is neither a host name nor an IP address")]
    ServerName(String),
    #[error("cannot set up TLS: {0}")]
    Tls(String),
    #[error("cannot {action}: {cause}")]
    System { action: String, cause: io::Error },
    #[error("stopped on request")]
    Stopped,
    #[error("the warm-up failed: {0}")]
    WarmUp(String),
    #[error("cannot create the lab's network namespaces: {reason}\n{remedy}")]
    Forbidden { reason: io::Error, remedy: String },
    #[error(
        "this kernel has no congestion control {name:?}. It has {available}. To load another, \
         run `sudo modprobe tcp_NAME`"
    )]
    Congestion { name: String, available: String },
    #[error("this kernel has no veth driver. Load the driver with `sudo modprobe veth`")]
    NoVeth,
}

impl Error {
    /// For `map_err`. `action` completes "cannot ...".
    pub(crate) fn system<E: Into<io::Error>>(action: impl Into<String>) -> impl FnOnce(E) -> Self {
        move |cause| Self::System {
            action: action.into(),
            cause: cause.into(),
        }
    }
}

impl From<rustls::Error> for Error {
    fn from(error: rustls::Error) -> Self {
        Self::Tls(error.to_string())
    }
}

/// Settings that contradict each other.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{parameter}: {message}")]
pub struct Conflict {
    /// The name of the parameter to change.
    pub(crate) parameter: &'static str,
    pub(crate) message: &'static str,
}
