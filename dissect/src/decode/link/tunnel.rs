//! GRE, ERSPAN and the tunnels over UDP.

use etherparse::EtherType;

use super::ethernet::{BRIDGED_ETHERNET, MPLS, looks_like_ethernet};
use super::{Cursor, Layer, Skip, Tag};
use crate::decode::packet::LinkType;

const ETHERNET: Layer = Layer::Link(LinkType::ETHERNET);

const GTP_U_PORT: u16 = 2152;
const GRE_PORT: u16 = 4754;
const VXLAN_PORT: u16 = 4789;
const VXLAN_GPE_PORT: u16 = 4790;
const LINUX_VXLAN_PORT: u16 = 8472;

/// RFC 2784, with the options of RFC 1701, 2637 and 2890.
pub(super) fn gre(cursor: &mut Cursor<'_>, tag: &mut Tag) -> Result<Layer, Skip> {
    const CHECKSUM: u16 = 0x8000;
    const ROUTING: u16 = 0x4000;
    const KEY: u16 = 0x2000;
    const SEQUENCE: u16 = 0x1000;
    const ACKNOWLEDGMENT: u16 = 0x0080;
    const ERSPAN_I_OR_II: u16 = 0x88be;
    const ERSPAN_III: u16 = 0x22eb;

    let (flags, protocol) = (cursor.take_u16()?, cursor.take_u16()?);
    for option in [CHECKSUM | ROUTING, KEY, SEQUENCE, ACKNOWLEDGMENT] {
        if flags & option == 0 {
            continue;
        }
        let value = u32::from_be_bytes(cursor.take()?);
        // NVGRE's key is a network id and a byte of entropy (RFC 7637 §3.2).
        if option == KEY && EtherType(protocol) == BRIDGED_ETHERNET {
            tag.add(value >> 8);
        }
    }
    if flags & ROUTING != 0 {
        while let [_, _, _, length @ 1..=255] = cursor.take()? {
            cursor.skip(length.into())?;
        }
    }
    match protocol {
        // A keep-alive, or PPTP's pure acknowledgment.
        _ if cursor.wire_len() == 0 => Err(Skip::Other),
        // Type I has neither a sequence number nor a header (draft-foschiano-erspan §4.1).
        ERSPAN_I_OR_II if flags & SEQUENCE == 0 && !has_erspan_ii_header(cursor) => Ok(ETHERNET),
        ERSPAN_I_OR_II => cursor.skip(8).map(|()| ETHERNET),
        ERSPAN_III => erspan_iii(cursor),
        _ => Ok(Layer::Ether(EtherType(protocol))),
    }
}

/// Some senders leave the sequence number out of type II as well.
fn has_erspan_ii_header(cursor: &Cursor<'_>) -> bool {
    matches!(cursor.bytes(), [0x10..=0x1f, ..]) && !looks_like_ethernet(cursor.bytes())
}

fn erspan_iii(cursor: &mut Cursor<'_>) -> Result<Layer, Skip> {
    const IP_FRAME: u8 = 2;
    let [.., frame_type, has_subheader] = cursor.take::<12>()?;
    cursor.skip(8 * usize::from(has_subheader & 1))?;
    Ok(if frame_type >> 2 & 0x1f == IP_FRAME {
        Layer::Ip
    } else {
        ETHERNET
    })
}

/// Steps into the tunnel that a UDP payload holds, if any.
///
/// VXLAN, GENEVE and GTP-U run on any port, so they are known by content. Each pattern fixes 29
/// bits or more and has QUIC's fixed bit clear. On its own port a pattern may be looser.
pub(super) fn over_udp(
    port: u16,
    cursor: &mut Cursor<'_>,
    tag: &mut Tag,
) -> Result<Option<Layer>, Skip> {
    let Ok(header) = cursor.peek::<8>() else {
        return Ok(None);
    };
    let field = u16::from_be_bytes([header[2], header[3]]);
    let fills_datagram = usize::from(field) + 8 == cursor.wire_len();
    let (length, inner) = match (port, header) {
        (VXLAN_GPE_PORT, [0x0c..=0x0f, 0, 0, next, .., 0]) => match next {
            1 | 2 => (8, Layer::Ip),
            3 => (8, ETHERNET),
            5 => (8, Layer::Ether(MPLS)),
            _ => return Err(Skip::Other),
        },
        (_, [0x08, 0, 0, 0, .., 0]) | (VXLAN_PORT | LINUX_VXLAN_PORT, [0x08 | 0x88, ..]) => {
            (8, ETHERNET)
        }
        (_, [options @ 0..=0x3f, 0 | 0x40, .., 0]) if is_geneve_payload(EtherType(field)) => {
            (8 + 4 * usize::from(options), Layer::Ether(EtherType(field)))
        }
        (_, [flags @ 0x30..=0x37, 0xff, ..]) if fills_datagram || port == GTP_U_PORT => {
            return gtp_u(flags, cursor).map(Some);
        }
        (GRE_PORT, [flags, 0, ..]) if flags & 0x4f == 0 => return gre(cursor, tag).map(Some),
        _ => return Ok(None),
    };
    // VXLAN and GENEVE have their network id in the same place.
    tag.add(u32::from_be_bytes([0, header[4], header[5], header[6]]));
    cursor.skip(length)?;
    Ok(Some(inner))
}

fn is_geneve_payload(kind: EtherType) -> bool {
    matches!(
        kind,
        BRIDGED_ETHERNET | EtherType::IPV4 | EtherType::IPV6 | MPLS
    )
}

/// 3GPP TS 29.281 §5.
fn gtp_u(flags: u8, cursor: &mut Cursor<'_>) -> Result<Layer, Skip> {
    const EXTENSIONS: u8 = 0x04;
    const ANY_OPTION: u8 = 0x07;
    cursor.skip(8)?;
    if flags & ANY_OPTION != 0 {
        let [.., mut next] = cursor.take::<4>()?;
        while flags & EXTENSIONS != 0 && next != 0 {
            let [words] = cursor.peek()?;
            cursor.skip(
                (4 * usize::from(words))
                    .checked_sub(1)
                    .ok_or(Skip::Damaged)?,
            )?;
            [next] = cursor.take()?;
        }
    }
    // A 5G session may carry Ethernet.
    Ok(if matches!(cursor.peek::<1>()?[0] >> 4, 4 | 6) {
        Layer::Ip
    } else {
        ETHERNET
    })
}
