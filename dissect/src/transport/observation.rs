//! A handshake as one capture saw it, in the finished parts from which its result is built.

use crate::base::endpoint::Endpoint;
use crate::base::secrets::ClientRandom;
use crate::base::time::{Nanos, Timestamp};
use crate::model::{Bytes, Evidence, PerSide, Preamble, Record, Side, Stage, Wifi};
use crate::observed::notes::Notes;
use crate::observed::related_traffic::RelatedTraffic;
use crate::observed::trace::{CapturedPacket, Trace};
use crate::tls::{FlightSize, Reading};

/// What one capture holds of one handshake.
#[derive(Debug)]
pub struct Observation {
    pub(crate) envelope: Envelope,
    pub(crate) reading: Reading,
    pub(crate) records: Vec<Record>,
    pub(crate) server_flight: FlightSize,
    /// All on the wire, with key shares still under `other`.
    pub(crate) bytes: Bytes,
    pub(crate) trace: Trace,
    /// What a side said to end it. A FIN or a reset is in the trace.
    pub(crate) abort_signal: Option<AbortSignal>,
    pub(crate) related_traffic: RelatedTraffic,
    /// Round trips that the transport added, each with its frames.
    pub(crate) restarts: Vec<(Evidence, Vec<u64>)>,
    pub(crate) response: ResponseTimes,
    pub(crate) notes: Notes,
}

/// The connection that carried a handshake.
#[derive(Debug)]
pub(crate) struct Envelope {
    pub(crate) ends: PerSide<Endpoint>,
    pub(crate) quic_version: Option<u32>,
    /// The sequence number of the client's SYN.
    pub(crate) opening: Option<u32>,
    /// The frame's own stamp, however the clock was corrected.
    pub(crate) client_hello_time: Option<Timestamp>,
    /// From the SYN until the ClientHello.
    pub(crate) connecting: Option<Nanos>,
    pub(crate) preamble: Option<Preamble>,
    pub(crate) wifi: Option<Wifi>,
    /// Where offload made the capture show fewer.
    pub(crate) wire_packets: Option<u32>,
    pub(crate) initials: Option<Initials>,
}

/// What QUIC's Initial packets show of a handshake whose client sent no others.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Initials {
    /// Packet numbers of the server's that the capture lacks, between those that it has.
    pub(crate) unseen_of_server: u32,
    /// The client sent to the id that the server chose.
    pub(crate) server_was_heard: bool,
}

/// An alert, or QUIC's CONNECTION_CLOSE, before the handshake was accepted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AbortSignal {
    pub(crate) by: Side,
    pub(crate) how: Abort,
    pub(crate) frame: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Abort {
    /// With its description, where that is readable.
    Alert(Option<u8>),
    Reset,
    Close,
    /// A CONNECTION_CLOSE that only sizes and silence show.
    QuicUnread,
    /// A last packet that cannot be read, and may be a refusal.
    MayBeClose,
    QuicRefusal,
    /// A Version Negotiation packet, after which the client did not start again.
    QuicVersion,
    QuicError(u64),
}

/// When the response to the first request passed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ResponseTimes {
    pub(crate) first_byte: Option<Timestamp>,
    pub(crate) last_byte: Option<Timestamp>,
    pub(crate) bytes: u32,
}

/// Names a handshake alike in the captures of its two ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity(Name);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Name {
    /// It survives address translation.
    Random(ClientRandom),
    Endpoints(Endpoint, Endpoint),
    /// A SYN's sequence number, which most address translation keeps.
    Opening(u32),
}

impl Observation {
    /// The key under which to look for this handshake in the other end's capture.
    pub fn identity(&self) -> Identity {
        let PerSide { client, server } = self.envelope.ends;
        Identity((self.reading.client_random).map_or(Name::Endpoints(client, server), Name::Random))
    }

    /// A second key, for a handshake whose hello may never have reached the other capture.
    pub fn alias(&self) -> Option<Identity> {
        let opening = self.envelope.opening.filter(|_| !self.is_complete());
        opening.map(|number| Identity(Name::Opening(number)))
    }

    /// Both sides sent Finished, and neither refused the other's.
    pub(crate) fn is_complete(&self) -> bool {
        self.reading.reached == Stage::Finished && self.abort_signal.is_none()
    }

    /// When this capture saw its first packet.
    pub fn start_time(&self) -> Timestamp {
        self.trace.packets[0].at
    }

    /// The number of that packet's frame.
    pub fn first_frame(&self) -> u64 {
        self.trace.packets[0].frame
    }

    /// About how many bytes it occupies.
    pub fn memory(&self) -> usize {
        size_of::<Self>()
            + self.trace.packets.capacity() * size_of::<CapturedPacket>()
            + size_of_val(&self.trace.datagrams[..])
            + size_of_val(&self.records[..])
            + 2 * size_of_val(&self.reading.messages[..])
            + self.reading.new_chain_bytes
            + self.notes.memory()
    }
}
