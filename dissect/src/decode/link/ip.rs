//! IPv4, IPv6 and their extension headers.

use etherparse::{
    IpAuthHeaderSlice, IpNumber, Ipv4HeaderSlice, Ipv6FragmentHeaderSlice, Ipv6HeaderSlice,
    Ipv6RawExtHeaderSlice,
};

use super::ethernet::MPLS;
use super::{Cursor, Fragment, Layer, Skip};
use crate::base::endpoint::Endpoint;
use crate::decode::packet::LinkType;

const ETHER_IP: IpNumber = IpNumber(97);
const MPLS_IN_IP: IpNumber = IpNumber(137);
/// As SRv6 carries it (RFC 8986 §10.1).
const ETHERNET: IpNumber = IpNumber(143);

/// The innermost IP header so far.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Network {
    /// Without ports.
    pub(super) source: Endpoint,
    pub(super) destination: Endpoint,
    /// With its extensions.
    pub(super) header_bytes: u32,
    /// Where it starts in the frame.
    pub(super) offset: u32,
    pub(super) id: Option<u16>,
    pub(super) ttl: u8,
}

#[inline(always)]
pub(super) fn header(cursor: &mut Cursor<'_>, network: &mut Network) -> Result<Layer, Skip> {
    match cursor.peek::<1>()?[0] >> 4 {
        4 => v4(cursor, network),
        6 => v6(cursor, network),
        _ => Err(Skip::Damaged),
    }
}

#[inline(always)]
fn v4(cursor: &mut Cursor<'_>, network: &mut Network) -> Result<Layer, Skip> {
    let header = Ipv4HeaderSlice::from_slice(cursor.bytes()).map_err(|_| cursor.short())?;
    *network = Network {
        source: header.source().into(),
        destination: header.destination().into(),
        header_bytes: header.slice().len() as u32,
        offset: cursor.range().start,
        id: Some(header.identification()),
        ttl: header.ttl(),
    };
    // Segmentation offload may leave the length 0: the packet then fills its frame.
    if header.total_len() != 0 {
        cursor.set_wire_len(header.total_len().into());
    }
    cursor.skip(header.slice().len())?;
    if !header.is_fragmenting_payload() {
        return Ok(Layer::Protocol(header.protocol()));
    }
    Ok(Layer::Fragment(Fragment {
        id: header.identification().into(),
        protocol: header.protocol(),
        offset: header.fragments_offset(),
        more: header.more_fragments(),
    }))
}

#[inline]
fn v6(cursor: &mut Cursor<'_>, network: &mut Network) -> Result<Layer, Skip> {
    let header = Ipv6HeaderSlice::from_slice(cursor.bytes()).map_err(|_| cursor.short())?;
    *network = Network {
        source: header.source().into(),
        destination: header.destination().into(),
        header_bytes: header.header_len() as u32,
        offset: cursor.range().start,
        id: None,
        ttl: header.hop_limit(),
    };
    cursor.skip(header.header_len())?;
    if header.payload_length() != 0 {
        cursor.set_wire_len(header.payload_length().into());
    }
    Ok(Layer::Protocol(header.next_header()))
}

/// Whatever an IP header carries, but for TCP, UDP, ICMP and GRE.
pub(super) fn payload(
    number: IpNumber,
    cursor: &mut Cursor<'_>,
    network: &mut Network,
) -> Result<Layer, Skip> {
    let (bytes, short) = (cursor.bytes(), cursor.short());
    let (length, next) = match number {
        IpNumber::IPV4 | IpNumber::IPV6 => return Ok(Layer::Ip),
        MPLS_IN_IP => return Ok(Layer::Ether(MPLS)),
        ETHERNET => return Ok(Layer::Link(LinkType::ETHERNET)),
        ETHER_IP => return cursor.skip(2).map(|()| Layer::Link(LinkType::ETHERNET)),
        IpNumber::ENCAPSULATING_SECURITY_PAYLOAD => return Err(Skip::EncryptedTunnel),
        IpNumber::AUTHENTICATION_HEADER => {
            let header = IpAuthHeaderSlice::from_slice(bytes).map_err(|_| short)?;
            (header.slice().len(), Layer::Protocol(header.next_header()))
        }
        IpNumber::IPV6_FRAGMENTATION_HEADER => {
            let header = Ipv6FragmentHeaderSlice::from_slice(bytes).map_err(|_| short)?;
            (header.slice().len(), after_fragment_header(&header))
        }
        _ if network.source.is_ipv6() && Ipv6RawExtHeaderSlice::header_type_supported(number) => {
            let header = Ipv6RawExtHeaderSlice::from_slice(bytes).map_err(|_| short)?;
            if number == IpNumber::IPV6_ROUTE_HEADER {
                network.destination = last_hop(header.slice()).unwrap_or(network.destination);
            }
            (header.slice().len(), Layer::Protocol(header.next_header()))
        }
        _ => return Err(Skip::Other),
    };
    cursor.skip(length)?;
    network.header_bytes = network.header_bytes.saturating_add(length as u32);
    Ok(next)
}

fn after_fragment_header(header: &Ipv6FragmentHeaderSlice<'_>) -> Layer {
    if !header.is_fragmenting_payload() {
        return Layer::Protocol(header.next_header());
    }
    Layer::Fragment(Fragment {
        id: header.identification(),
        protocol: header.next_header(),
        offset: header.fragment_offset(),
        more: header.more_fragments(),
    })
}

/// While a routing header has segments left, the IP header names a waypoint and not the peer.
fn last_hop(routing: &[u8]) -> Option<Endpoint> {
    let [_, _, kind, 1..=255, _, _, _, _, addresses @ ..] = routing else {
        return None;
    };
    let address: &[u8; 16] = match kind {
        0 | 2 => addresses.last_chunk()?,
        // Segment routing lists the path backwards (RFC 8754 §2).
        4 => addresses.first_chunk()?,
        _ => return None,
    };
    Some((*address).into())
}
