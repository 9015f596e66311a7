//! A captured frame, and the TCP segment or UDP datagram inside it.

use std::net::SocketAddr;
use std::ops::Range;

use crate::base::endpoint::Endpoint;
use crate::base::time::{Nanos, Timestamp};
use crate::model::{LookupKind, Transport};

/// A `LINKTYPE_` number from the tcpdump.org registry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkType(pub u16);

impl LinkType {
    /// Ethernet II.
    pub const ETHERNET: Self = Self(1);
    /// IPv4 or IPv6 with no link header.
    pub const RAW: Self = Self(101);
}

/// One record of a capture.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    /// Its number in the capture, from 1, as Wireshark counts.
    pub number: u64,
    pub at: Timestamp,
    pub link: LinkType,
    /// What was kept of it.
    pub bytes: &'a [u8],
    /// Its length before the snap length cut it.
    pub wire_len: u32,
}

/// The innermost TCP segment or UDP datagram of a frame.
#[derive(Clone, Debug, Default)]
pub struct Packet {
    pub(crate) frame: u64,
    pub(crate) at: Timestamp,
    pub(crate) source: Endpoint,
    pub(crate) destination: Endpoint,
    /// Link and tunnel headers, padding and trailers: all that is outside the innermost IP packet.
    pub(crate) link_bytes: u32,
    /// The innermost IP header with its extensions, over all fragments.
    pub(crate) ip_bytes: u32,
    /// The TCP header with its options, or the UDP header.
    pub(crate) transport_bytes: u32,
    /// The payload's length on the wire; `payload` is shorter when the snap length cut it.
    pub(crate) payload_bytes: u32,
    pub(crate) payload: Payload,
    /// None for IPv6.
    pub(crate) ip_id: Option<u16>,
    /// Or the hop limit.
    pub(crate) ttl: u8,
    /// A hash of the VLAN ids and virtual network ids around it, and 0 without any.
    pub(crate) tag: u32,
    /// It was captured on the far side of an address translation, and has the near side's addresses.
    pub(crate) is_copy: bool,
    /// It is no traffic but an ICMP error, and its other fields are those of the packet in that.
    pub(crate) icmp: Option<Icmp>,
    /// What its sender may have been waiting for elsewhere.
    pub(crate) lookups: Option<Box<[Lookup]>>,
    /// It opens a connection in place of one that got no answer.
    pub(crate) fallback: Option<Box<Fallback>>,
    /// Its connection shares its ClientHello with another, as the legs of a relay do.
    pub(crate) is_relayed: bool,
    /// What ICE's checks have shown, if it is DTLS in a call.
    pub(crate) checks: Option<Box<Checks>>,
    pub(crate) radio: Option<Radio>,
    /// None for UDP.
    pub(crate) tcp: Option<TcpHeader>,
}

impl Packet {
    /// Its source and its destination.
    pub fn endpoints(&self) -> (SocketAddr, SocketAddr) {
        (self.source.socket(), self.destination.socket())
    }

    /// Whether it is a client's SYN.
    #[inline]
    pub fn opens_connection(&self) -> bool {
        self.tcp
            .as_ref()
            .is_some_and(|tcp| tcp.syn && tcp.ack.is_none())
    }

    /// A hash of the endpoints that is the same for both directions, and in every run.
    #[inline]
    pub fn flow_hash(&self) -> u64 {
        let mix = |value: u64| {
            let product = u128::from(value) * 0x9e37_79b9_7f4a_7c15;
            product as u64 ^ (product >> 64) as u64
        };
        let hash = |endpoint: &Endpoint| {
            let (high, low) = endpoint.address();
            let address = match endpoint.is_ipv6() {
                true => mix(high) ^ low,
                false => u64::from(low as u32),
            };
            mix(address.rotate_left(16) ^ u64::from(endpoint.port()))
        };
        mix(hash(&self.source).wrapping_add(hash(&self.destination)))
    }

    /// The captured payload, given the bytes of the frame that this packet was decoded from.
    #[inline]
    pub(crate) fn payload<'a>(&'a self, frame: &'a [u8]) -> &'a [u8] {
        match &self.payload {
            Payload::InFrame(range) => frame
                .get(range.start as usize..range.end as usize)
                .unwrap_or_default(),
            Payload::Reassembled(bytes) => bytes,
        }
    }
}

/// What a router or a host reported of a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Icmp {
    /// With the MTU that it names.
    TooBig(u16),
    Unreachable {
        is_prohibited: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Checks {
    /// For how many of the two agents a check has succeeded.
    pub(crate) paths: u8,
    /// How soon the packet's sender has answered a check, and how soon its receiver has.
    pub(crate) turnaround: [Option<Nanos>; 2],
}

/// Where a packet's captured payload is.
#[derive(Clone, Debug)]
pub(crate) enum Payload {
    InFrame(Range<u32>),
    /// Put together from IP fragments.
    Reassembled(Box<[u8]>),
}

impl Default for Payload {
    fn default() -> Self {
        Self::InFrame(0..0)
    }
}

/// What the analysis needs of a TCP header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TcpHeader {
    pub(crate) seq: u32,
    /// None without the ACK flag.
    pub(crate) ack: Option<u32>,
    /// Unscaled.
    pub(crate) window: u16,
    pub(crate) syn: bool,
    pub(crate) fin: bool,
    pub(crate) rst: bool,
    pub(crate) psh: bool,
    pub(crate) mss: Option<u16>,
    pub(crate) window_scale: Option<u8>,
    /// TSval and TSecr (RFC 7323).
    pub(crate) timestamps: Option<(u32, u32)>,
    /// The first SACK block's edges, which name the newest arrival (RFC 2018 §4).
    pub(crate) sack: Option<(u32, u32)>,
}

/// What radiotap and the 802.11 header say of one frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Radio {
    pub(crate) signal_dbm: Option<i8>,
    pub(crate) rate_mbps: Option<f32>,
    /// The link layer sent this frame again.
    pub(crate) retry: bool,
}

/// Whether a connection to this port begins with TLS, by IANA's registry or by custom.
pub(crate) fn is_tls_port(port: u16) -> bool {
    matches!(
        port,
        443 | 465 | 563 | 636 | 853 | 989..=995 | 4433 | 4443 | 5061 | 6443 | 8443 | 8883 | 9443
    )
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Lookup {
    pub(crate) kind: LookupKind,
    pub(crate) peer: Endpoint,
    pub(super) port: u16,
    pub(crate) began: Timestamp,
    pub(crate) frame: u64,
    /// When the peer last sent anything.
    pub(crate) answered: Option<Timestamp>,
}

/// An attempt to connect that a client gave up, or stopped waiting for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fallback {
    pub(crate) peer: Endpoint,
    pub(crate) transport: Transport,
    /// The attempt's first packet or, if the attempt followed others, that of the earliest.
    pub(crate) began: Timestamp,
    pub(crate) frame: u64,
}
