//! The transports. Each follows one connection's packets, hands [`crate::tls`] its bytes in
//! order, and sums the connection up as an [`Observation`].

mod observation;
pub(crate) mod quic;
pub(crate) mod tcp;

pub(crate) use observation::{Abort, AbortSignal, Envelope, Initials, ResponseTimes};
pub use observation::{Identity, Observation};

use crate::model::Transport;
use crate::observed::trace::TransportRules;

pub(crate) fn rules_of(transport: Transport) -> &'static dyn TransportRules {
    match transport {
        Transport::Tcp => &tcp::Rules,
        Transport::Quic => &quic::Rules,
    }
}

/// Connections to TLS ports that got no further than their SYN.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unopened {
    pub unanswered: u64,
    /// By a reset or by ICMP.
    pub refused: u64,
}

impl std::ops::AddAssign for Unopened {
    fn add_assign(&mut self, other: Self) {
        self.unanswered += other.unanswered;
        self.refused += other.refused;
    }
}

/// What a packet did to its connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Open,
    /// A handshake is over, and its connection or its path goes on.
    Answered,
    /// It has shown too much plain text to be followed further.
    NotTls,
    Closed,
}
