//! What the emulator reads from a frame: its connection and its kind.

use etherparse::{Ethernet2Header, SlicedPacket, TransportSlice};
use tlsprof_dissect::Side;

use super::middlebox::begins_split_hello;

/// The kinds of packet that a scripted fault counts separately.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A SYN or a SYN-ACK.
    Syn,
    /// A TCP segment with payload, or any UDP datagram.
    Data,
    /// Any other TCP segment.
    Ack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Header {
    pub(super) client_port: u16,
    pub(super) kind: Kind,
    /// On a packet that can open a connection, a number that its retransmissions share and that the
    /// next connection from the same port does not.
    pub(super) opening: Option<u32>,
    pub(super) ip_bytes: usize,
    /// Of a TCP segment; 0 for a datagram.
    pub(super) stream_bytes: usize,
    pub(super) begins_split_hello: bool,
}

impl Header {
    pub(super) fn read(from: Side, frame: &[u8]) -> Option<Self> {
        let transport = SlicedPacket::from_ethernet(frame).ok()?.transport?;
        let begins_split_hello = from == Side::Client
            && matches!(&transport, TransportSlice::Tcp(tcp) if begins_split_hello(tcp.payload()));
        let stream_bytes = match &transport {
            TransportSlice::Tcp(tcp) => tcp.payload().len(),
            _ => 0,
        };
        let (ports, kind, opening) = match transport {
            TransportSlice::Tcp(tcp) => {
                let kind = match (tcp.syn(), tcp.payload()) {
                    (true, _) => Kind::Syn,
                    (false, []) => Kind::Ack,
                    (false, _) => Kind::Data,
                };
                let opening = tcp.syn().then(|| tcp.sequence_number());
                ((tcp.source_port(), tcp.destination_port()), kind, opening)
            }
            TransportSlice::Udp(udp) => {
                let ports = (udp.source_port(), udp.destination_port());
                (ports, Kind::Data, quic_source_id(udp.payload()))
            }
            _ => return None,
        };
        let (client_port, opening) = match from {
            Side::Client => (ports.0, opening),
            Side::Server => (ports.1, None),
        };
        Some(Self {
            client_port,
            kind,
            opening,
            ip_bytes: frame.len() - Ethernet2Header::LEN,
            stream_bytes,
            begins_split_hello,
        })
    }

    /// The bytes of the headers that cutting an offloaded packet to `mtu` would add.
    pub(super) fn repeated_bytes(&self, mtu: usize) -> usize {
        let headers = self.ip_bytes - self.stream_bytes;
        let segments = (self.stream_bytes).div_ceil(mtu.saturating_sub(headers).max(1));
        segments.saturating_sub(1) * (Ethernet2Header::LEN + headers)
    }
}

/// A digest of a long header's Source Connection ID (RFC 8999 §5.1).
fn quic_source_id(datagram: &[u8]) -> Option<u32> {
    let [0x80..=0xFF, _, _, _, _, destination_length, rest @ ..] = datagram else {
        return None;
    };
    let rest = rest.get(usize::from(*destination_length)..)?;
    let (length, rest) = rest.split_first()?;
    let id = rest.get(..usize::from(*length))?;
    let mix = |digest: u32, &byte| digest.rotate_left(8) ^ u32::from(byte);
    Some(id.iter().fold(0, mix))
}
