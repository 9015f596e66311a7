//! The transports. Each follows one connection's packets, hands [`crate::tls`] its bytes in
//! order, and sums the connection up as an [`Observation`].

mod dtls;
mod observation;
mod quic;
mod scene;
pub(crate) mod tcp;
mod unopened;

pub(crate) use observation::{Abort, AbortSignal, Envelope, Initials, ResponseTimes};
pub use observation::{Identity, Observation};
pub(crate) use quic::PACKET_OVERHEAD_BYTES;
pub(crate) use scene::{Clue, Delivered, Scene};
pub use unopened::Unopened;

use crate::base::time::{Nanos, Timestamp};
use crate::decode::packet::Packet;
use crate::decode::recognize::may_be_dtls;
use crate::model::{Side, Transport};
use crate::observed::trace::{CapturedPacket, Trace};
use crate::place::Timeline;
use crate::sender::exchange::{Drops, Exchange, Outcome};
use crate::sender::{InitialWindow, PathReasons, SenderReplay};
use crate::tls::Resources;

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

    /// Plays a connection over a path with these drops, until `deadline` at the latest.
    fn play(&self, exchange: &Exchange, drops: Drops<'_>, deadline: Nanos) -> Outcome;

    /// What [`Self::play`] takes for granted of the hosts, in sentences.
    fn recovery_assumption(&self) -> &'static str;

    /// Whether application data that is lost is sent again.
    fn retransmits_data(&self) -> bool {
        true
    }

    /// The packets that leave at once under this initial window.
    fn first_burst(&self, initcwnd: u32) -> u32;

    /// Whether a congestion window limits the handshake's flights.
    fn has_window(&self) -> bool {
        true
    }

    /// How many times what it has received a server may send to an address that is not validated.
    fn amplification_factor(&self) -> Option<u32> {
        None
    }

    /// The side whose large packets vanish, by the packets alone.
    fn large_packets_dropped(&self, scene: &Scene) -> Option<(Side, Clue)>;

    /// Whether the server ended the handshake with `closer` because it read the ClientHello in part.
    fn split_hello(&self, scene: &Scene, closer: &CapturedPacket, how: Abort) -> Option<Clue>;

    /// Why a ClientHello drew no answer, in few words and with the evidence.
    fn never_started(&self, _: &Scene) -> Option<(&'static str, Clue)> {
        None
    }

    /// What to call the packet that ends a handshake in this way.
    fn abort_name(&self, how: Abort) -> Option<&'static str>;
}

pub(crate) fn rules_of(transport: Transport) -> &'static dyn TransportRules {
    match transport {
        Transport::Tcp => &tcp::Rules,
        Transport::Quic => &quic::Rules,
        Transport::Dtls => &dtls::Rules,
    }
}

/// The handshakes that are being followed between two UDP sockets.
pub(crate) trait DatagramPath: Send {
    /// Whether the datagram evidently belongs to one of them.
    fn owns(&self, packet: &Packet, payload: &[u8]) -> bool;

    fn push(&mut self, packet: &Packet, payload: &[u8], resources: &mut Resources) -> Progress;

    /// Those that are over. The capture is known to go on until `now`.
    fn take_ended(&mut self, now: Timestamp, resources: &mut Resources) -> Vec<Observation>;

    fn end_all(&mut self);

    fn is_complete(&self) -> bool;

    fn idle_timeout(&self, live: bool) -> Nanos;

    fn memory(&self) -> usize;
}

/// None unless the datagram begins a handshake.
pub(crate) fn open_path(packet: &Packet, payload: &[u8]) -> Option<Box<dyn DatagramPath>> {
    Some(match may_be_dtls(payload) {
        true => Box::new(dtls::Path::open(packet, payload)?),
        false => Box::new(quic::Path::open(packet, payload)?),
    })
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
