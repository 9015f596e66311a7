//! The few packets that say which connections are in a handshake, and whose turn it is.

use std::net::{IpAddr, SocketAddr};

use etherparse::{LaxNetSlice, LaxSlicedPacket, TransportSlice};
use tlsprof_dissect::ClientRandom;

use super::Nanos;

/// For pcap: TCP segments that begin with a handshake record or a ChangeCipherSpec.
pub const FILTER: &str = "(ip and tcp[((tcp[12] & 0xf0) >> 2):2] & 0xfdff = 0x1403) or \
    (ip6 and ip6[6] = 6 and ip6[40 + ((ip6[52] & 0xf0) >> 2):2] & 0xfdff = 0x1403)";

const CHANGE_CIPHER_SPEC: u8 = 20;
const HANDSHAKE: u8 = 22;
const CLIENT_HELLO: u8 = 1;
const RECORD_HEADER_BYTES: u64 = 5;
pub(super) const PRELUDE_BYTES: u64 = RECORD_HEADER_BYTES + 1;

/// A segment that begins a flight, or a record within one.
pub(super) struct Segment {
    pub(super) source: SocketAddr,
    pub(super) destination: SocketAddr,
    pub(super) at: Nanos,
    pub(super) sequence: u32,
    pub(super) acknowledged: u32,
    pub(super) flight: Flight,
}

/// What a segment is if the client sent it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Flight {
    Hello {
        random: ClientRandom,
        bytes: u64,
    },
    /// The second flight of a full TLS 1.2 handshake, which the server must answer.
    KeyExchange,
    /// The last flight, which needs no answer.
    Finished,
    /// A ChangeCipherSpec alone, which a client may send long before its next flight.
    Prelude,
}

impl Segment {
    pub(super) fn parse(at: Nanos, ip_packet: &[u8]) -> Option<Self> {
        let packet = LaxSlicedPacket::from_ip(ip_packet).ok()?;
        let TransportSlice::Tcp(tcp) = packet.transport? else {
            return None;
        };
        let (source, destination): (IpAddr, IpAddr) = match packet.net? {
            LaxNetSlice::Ipv4(ip) => (
                ip.header().source().into(),
                ip.header().destination().into(),
            ),
            LaxNetSlice::Ipv6(ip) => (
                ip.header().source().into(),
                ip.header().destination().into(),
            ),
            _ => return None,
        };
        Some(Self {
            source: SocketAddr::new(source, tcp.source_port()),
            destination: SocketAddr::new(destination, tcp.destination_port()),
            at,
            acknowledged: tcp.acknowledgment_number(),
            sequence: tcp.sequence_number(),
            flight: Flight::of(tcp.payload())?,
        })
    }
}

impl Flight {
    fn of(payload: &[u8]) -> Option<Self> {
        match payload {
            [CHANGE_CIPHER_SPEC, 3, _, 0, 1, 1] => Some(Self::Prelude),
            // A second ClientHello may follow a ChangeCipherSpec (RFC 8446 §D.4).
            [CHANGE_CIPHER_SPEC, 3, _, 0, 1, 1, rest @ ..] => {
                Self::hello(rest).or(Some(Self::Finished))
            }
            [HANDSHAKE, 3, ..] => Self::hello(payload).or(Some(Self::KeyExchange)),
            _ => None,
        }
    }

    fn hello(record: &[u8]) -> Option<Self> {
        let [
            HANDSHAKE,
            3,
            _,
            high,
            low,
            CLIENT_HELLO,
            0,
            _,
            _,
            3,
            _,
            rest @ ..,
        ] = record
        else {
            return None;
        };
        Some(Self::Hello {
            random: ClientRandom(*rest.first_chunk()?),
            bytes: RECORD_HEADER_BYTES + u64::from(u16::from_be_bytes([*high, *low])),
        })
    }
}
