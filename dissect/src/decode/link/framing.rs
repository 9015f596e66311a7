//! The link types other than Ethernet (tcpdump.org/linktypes.html).

use etherparse::EtherType;

use super::ethernet::MPLS;
use super::{Cursor, Layer, PPP, PPPOE, Skip, Walk, radiotap, wifi};
use crate::decode::packet::{LinkType, Radio};

const BSD_LOOPBACK: LinkType = LinkType(0);
/// `DLT_RAW` as most systems, and as OpenBSD, number it. Old files hold these.
const OLD_RAW: LinkType = LinkType(12);
const OPENBSD_RAW: LinkType = LinkType(14);
const PPP_HDLC: LinkType = LinkType(50);
const CISCO_HDLC: LinkType = LinkType(104);
const WIFI: LinkType = LinkType(105);
const OPENBSD_LOOPBACK: LinkType = LinkType(108);
const COOKED_V1: LinkType = LinkType(113);
const RADIOTAP: LinkType = LinkType(127);
/// A private number, under which macOS writes PKTAP.
const APPLE_PKTAP: LinkType = LinkType(149);
const PPI: LinkType = LinkType(192);
const PPP_WITH_DIRECTION: LinkType = LinkType(204);
const RAW_MPLS: LinkType = LinkType(219);
const RAW_IPV4: LinkType = LinkType(228);
const RAW_IPV6: LinkType = LinkType(229);
const NFLOG: LinkType = LinkType(239);
const PKTAP: LinkType = LinkType(258);
const COOKED_V2: LinkType = LinkType(276);

const PACKET_OUTGOING: u8 = 4;

pub(super) fn header(
    link: LinkType,
    cursor: &mut Cursor<'_>,
    walk: &mut Walk<'_>,
) -> Result<Layer, Skip> {
    match link {
        LinkType::RAW | OLD_RAW | OPENBSD_RAW | RAW_IPV4 | RAW_IPV6 => Ok(Layer::Ip),
        BSD_LOOPBACK | OPENBSD_LOOPBACK => loopback(cursor),
        COOKED_V1 => {
            let [_, direction, d0, d1, .., p0, p1] = cursor.take::<16>()?;
            walk.is_outgoing = direction == PACKET_OUTGOING;
            cooked([d0, d1], [p0, p1])
        }
        COOKED_V2 => {
            let [p0, p1, _, _, _, _, _, _, d0, d1, direction, ..] = cursor.take::<20>()?;
            walk.is_outgoing = direction == PACKET_OUTGOING;
            cooked([d0, d1], [p0, p1])
        }
        PPP | PPP_HDLC | CISCO_HDLC => ppp(cursor),
        PPP_WITH_DIRECTION => cursor.skip(1).and_then(|()| ppp(cursor)),
        PPPOE => pppoe(cursor),
        RAW_MPLS => Ok(Layer::Ether(MPLS)),
        WIFI => wifi::header(cursor, false, walk),
        RADIOTAP => {
            let padded = radiotap::header(cursor, walk.radio.insert(Radio::default()))?;
            wifi::header(cursor, padded, walk)
        }
        PPI => {
            let [_, _, l0, l1, k0, k1, _, _] = cursor.peek()?;
            cursor.skip(u16::from_le_bytes([l0, l1]).into())?;
            Ok(Layer::Link(LinkType(u16::from_le_bytes([k0, k1]))))
        }
        PKTAP => {
            let [l0, l1, _, _, _, _, _, _, k0, k1] = cursor.peek()?;
            cursor.skip(u16::from_le_bytes([l0, l1]).into())?;
            Ok(Layer::Link(LinkType(u16::from_le_bytes([k0, k1]))))
        }
        // Others use the number too. PKTAP starts with its length, and type 1 for a packet.
        APPLE_PKTAP if matches!(cursor.peek(), Ok([_, 0 | 1, 0, 0, 1, 0, 0, 0])) => {
            Ok(Layer::Link(PKTAP))
        }
        NFLOG => nflog(cursor),
        _ => Err(Skip::UnknownLink(link)),
    }
}

/// An address family, in the byte order of whichever host captured it.
fn loopback(cursor: &mut Cursor<'_>) -> Result<Layer, Skip> {
    let ([family, 0, 0, 0] | [0, 0, 0, family]) = cursor.take()? else {
        return Err(Skip::Other);
    };
    match family {
        // AF_INET, then AF_INET6 of Linux, Windows, NetBSD and OpenBSD, FreeBSD, and macOS.
        2 | 10 | 23 | 24 | 28 | 30 => Ok(Layer::Ip),
        _ => Err(Skip::Other),
    }
}

/// Linux's cooked headers. etherparse refuses most device types, loopback and tun among them.
fn cooked(device: [u8; 2], protocol: [u8; 2]) -> Result<Layer, Skip> {
    const ARPHRD_RADIOTAP: u16 = 803;
    const ARPHRD_NETLINK: u16 = 824;
    match u16::from_be_bytes(device) {
        ARPHRD_RADIOTAP => Ok(Layer::Link(RADIOTAP)),
        ARPHRD_NETLINK => Err(Skip::Other),
        _ => Ok(Layer::Ether(EtherType(u16::from_be_bytes(protocol)))),
    }
}

/// RFC 2516 §4. In a frame short enough to be padded, its length outranks the IP header's, which
/// some equipment stretches over the padding.
fn pppoe(cursor: &mut Cursor<'_>) -> Result<Layer, Skip> {
    /// Ethernet's least payload with a checksum, and PPP with the headers of IPv4 and UDP.
    const PADDED_BYTES: usize = 50;
    const LEAST_BYTES: usize = 30;
    let [0x11, 0, _, _, high, low] = cursor.take()? else {
        return Err(Skip::Other);
    };
    let length = usize::from(u16::from_be_bytes([high, low]));
    if cursor.wire_len() <= PADDED_BYTES && (LEAST_BYTES..cursor.wire_len()).contains(&length) {
        cursor.end_after(length);
    }
    ppp(cursor)
}

/// PPP, with or without HDLC's address and control bytes, and Cisco's variant (RFC 1547 §4.3.1).
fn ppp(cursor: &mut Cursor<'_>) -> Result<Layer, Skip> {
    match cursor.peek()? {
        [0xff, 0x03] => cursor.skip(2)?,
        [0x0f | 0x8f, 0x00] => {
            cursor.skip(2)?;
            return Ok(Layer::Ether(EtherType(cursor.take_u16()?)));
        }
        _ => {}
    }
    // RFC 1661 §6.5: an odd first byte is the whole protocol number.
    let protocol = match cursor.peek::<1>()? {
        [first] if first & 1 == 1 => cursor.take::<1>()?[0].into(),
        _ => cursor.take_u16()?,
    };
    match protocol {
        0x21 | 0x57 => Ok(Layer::Ip),
        0x281 | 0x283 => Ok(Layer::Ether(MPLS)),
        _ => Err(Skip::Other),
    }
}

/// Netlink attributes, one of which is the IP packet.
fn nflog(cursor: &mut Cursor<'_>) -> Result<Layer, Skip> {
    const PAYLOAD: u16 = 9;
    cursor.skip(4)?;
    while cursor.wire_len() > 0 {
        let [l0, l1, k0, k1] = cursor.take()?;
        // They are in the capturing host's byte order, and types are below 256.
        let number = if k0 == 0 {
            u16::from_be_bytes
        } else {
            u16::from_le_bytes
        };
        if number([k0, k1]) == PAYLOAD {
            return Ok(Layer::Ip);
        }
        let length = usize::from(number([l0, l1])).next_multiple_of(4);
        cursor.skip(length.saturating_sub(4))?;
    }
    Err(Skip::Other)
}
