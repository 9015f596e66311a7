//! The transports. Each follows one connection's packets, hands [`crate::tls`] its bytes in
//! order, and sums the connection up as an [`Observation`].

mod observation;
pub(crate) mod quic;
mod scene;
pub(crate) mod tcp;

pub(crate) use observation::{Abort, AbortSignal, Envelope, Initials, ResponseTimes};
pub use observation::{Identity, Observation};
pub(crate) use scene::{Clue, Delivered, Scene};

use crate::model::{Side, Transport};
use crate::observed::trace::{CapturedPacket, Trace};
use crate::place::Timeline;
use crate::sender::{InitialWindow, PathReasons, SenderReplay};

/// All that differs between the transports, once a handshake has been observed.
pub(crate) trait TransportRules {
    /// The timeline that one capture, or the two ends' captures together, support.
    fn timeline(&self, trace: &Trace, peer: Option<&Trace>) -> Timeline;

    /// `server_window` is what earlier handshakes showed.
    fn senders<'a>(
        &self,
        timeline: &'a Timeline,
        reasons: PathReasons<'a>,
        server_window: Option<InitialWindow>,
    ) -> Box<dyn SenderReplay + 'a>;

    /// The packets that leave at once under this initial window.
    fn first_burst(&self, initcwnd: u32) -> u32;

    /// How many times what it has received a server may send to an address that is not validated.
    fn amplification_factor(&self) -> Option<u32> {
        None
    }

    /// The side whose large packets vanish, by the packets alone.
    fn large_packets_dropped(&self, scene: &Scene) -> Option<(Side, Clue)>;

    /// Whether the server ended the handshake with `closer` because it read the ClientHello in part.
    fn split_hello(&self, scene: &Scene, closer: &CapturedPacket, how: Abort) -> Option<Clue>;

    /// Whether nothing of this transport's gets through in one direction, whatever its size.
    fn blocked(&self, _: &Scene) -> Option<Clue> {
        None
    }

    /// What to call the packet that ends a handshake in this way.
    fn abort_name(&self, how: Abort) -> Option<&'static str>;
}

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
