//! One handshake of a probe: its shape, its last stage and its ending.

use std::io::{self, ErrorKind};
use std::time::Duration;

use serde::Serialize;

use crate::endpoint::KeyExchange;

#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    pub shape: Shape,
    /// With the record's header.
    pub hello_bytes: usize,
    pub stage: Stage,
    pub ending: Ending,
    /// The group that the server chose, if a ServerHello arrived.
    pub group: Option<KeyExchange>,
    /// From the SYN to the ending.
    pub time: Duration,
}

/// What the ClientHello holds, and how it is segmented.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    Classical,
    /// A post-quantum key share beside the classical one, as browsers send.
    Hybrid,
    /// A classical hello of the hybrid's size.
    Padded,
    /// The classical hello in two segments.
    Split,
    /// With [`SMALL_MSS`](super::SMALL_MSS) in both directions, like the next two.
    ClassicalClamped,
    HybridClamped,
    PaddedClamped,
}

/// The last thing that is known to have happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Syn,
    HelloSent,
    HelloAcknowledged,
    /// Or a HelloRetryRequest.
    ServerHello,
    Finished,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Complete,
    TimedOut,
    Refused,
    Unreachable,
    Reset,
    Closed,
    /// The description of the alert that came.
    Alert(u8),
    NotTls,
    /// Anything else, in the words of rustls or the system.
    Error(String),
}

impl Attempt {
    pub fn is_complete(&self) -> bool {
        self.ending == Ending::Complete
    }

    pub(super) fn is_post_quantum(&self) -> bool {
        self.group.is_some_and(|group| group.kem.is_some())
    }
}

impl Shape {
    pub(super) fn is_clamped(self) -> bool {
        matches!(
            self,
            Self::ClassicalClamped | Self::HybridClamped | Self::PaddedClamped
        )
    }
}

impl Ending {
    pub(super) fn of(error: &io::Error, stage: Stage) -> Self {
        let from_tls = error.get_ref().and_then(|inner| inner.downcast_ref());
        match (from_tls, error.kind()) {
            (Some(rustls::Error::AlertReceived(alert)), _) => Self::Alert((*alert).into()),
            (Some(rustls::Error::InvalidMessage(_)), _) if stage < Stage::ServerHello => {
                Self::NotTls
            }
            (_, ErrorKind::TimedOut | ErrorKind::WouldBlock) => Self::TimedOut,
            (_, ErrorKind::ConnectionRefused) => Self::Refused,
            (_, ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable) => Self::Unreachable,
            (_, ErrorKind::ConnectionReset | ErrorKind::BrokenPipe) => Self::Reset,
            (_, ErrorKind::UnexpectedEof) => Self::Closed,
            _ => Self::Error(error.to_string()),
        }
    }
}
