//! Ethernet, and the headers that an EtherType announces.

use etherparse::{EtherType, Ethernet2HeaderSlice, MacsecHeaderSlice, SingleVlanHeaderSlice};

use super::{Cursor, Layer, PPP, PPPOE, Skip, Tag};
use crate::decode::packet::LinkType;

pub(super) const MPLS: EtherType = EtherType(0x8847);
pub(super) const BRIDGED_ETHERNET: EtherType = EtherType(0x6558);
const MPLS_MULTICAST: EtherType = EtherType(0x8848);
const PPPOE_SESSION: EtherType = EtherType(0x8864);
const PPP_IN_GRE: EtherType = EtherType(0x880b);
const BACKBONE_BRIDGE: EtherType = EtherType(0x88e7);
const VN_TAG: EtherType = EtherType(0x8926);
/// Up to here the field is an IEEE 802.3 length.
const MAX_LENGTH: u16 = 1500;

#[inline]
pub(super) fn header(cursor: &mut Cursor<'_>) -> Result<Layer, Skip> {
    let header = Ethernet2HeaderSlice::from_slice(cursor.bytes()).map_err(|_| cursor.short())?;
    cursor.skip(header.slice().len())?;
    Ok(match header.ether_type() {
        EtherType::IPV4 | EtherType::IPV6 => Layer::Ip,
        other => Layer::Ether(other),
    })
}

pub(super) fn payload(
    kind: EtherType,
    cursor: &mut Cursor<'_>,
    network: &mut Tag,
) -> Result<Layer, Skip> {
    Ok(match kind {
        EtherType::IPV4 | EtherType::IPV6 => Layer::Ip,
        EtherType::VLAN_TAGGED_FRAME
        | EtherType::PROVIDER_BRIDGING
        | EtherType::VLAN_DOUBLE_TAGGED_FRAME => {
            let tag = SingleVlanHeaderSlice::from_slice(cursor.bytes());
            let tag = tag.map_err(|_| cursor.short())?;
            cursor.skip(tag.slice().len())?;
            network.add(tag.vlan_identifier().value().into());
            Layer::Ether(tag.ether_type())
        }
        EtherType::MACSEC => {
            let tag = MacsecHeaderSlice::from_slice(cursor.bytes()).map_err(|_| cursor.short())?;
            cursor.skip(tag.header_len())?;
            Layer::Ether(tag.next_ether_type().ok_or(Skip::EncryptedTunnel)?)
        }
        MPLS | MPLS_MULTICAST => mpls(cursor)?,
        PPPOE_SESSION => Layer::Link(PPPOE),
        PPP_IN_GRE => Layer::Link(PPP),
        BRIDGED_ETHERNET => Layer::Link(LinkType::ETHERNET),
        BACKBONE_BRIDGE => {
            cursor.skip(4)?;
            Layer::Link(LinkType::ETHERNET)
        }
        VN_TAG => {
            cursor.skip(4)?;
            Layer::Ether(EtherType(cursor.take_u16()?))
        }
        EtherType(0..=MAX_LENGTH) => snap(cursor).ok_or(Skip::Other)?,
        _ => return Err(Skip::Other),
    })
}

/// An LLC header with SNAP (RFC 1042). The cursor moves only if there is one.
pub(super) fn snap(cursor: &mut Cursor<'_>) -> Option<Layer> {
    let [0xaa, 0xaa, 3, 0, 0, 0 | 0xf8, high, low] = cursor.peek().ok()? else {
        return None;
    };
    cursor.skip(8).ok()?;
    Some(Layer::Ether(EtherType(u16::from_be_bytes([high, low]))))
}

/// One label. The stack does not say what it carries, so that is judged by content (RFC 4928).
fn mpls(cursor: &mut Cursor<'_>) -> Result<Layer, Skip> {
    let [_, _, bottom, _] = cursor.take()?;
    if bottom & 1 == 0 {
        return Ok(Layer::Ether(MPLS));
    }
    let (bytes, wire_len) = (cursor.bytes(), cursor.wire_len());
    let [first, _, a, b, c, d] = cursor.peek()?;
    let fills_frame = match first >> 4 {
        4 => usize::from(u16::from_be_bytes([a, b])) == wire_len,
        6 => usize::from(u16::from_be_bytes([c, d])) + 40 == wire_len,
        _ => false,
    };
    if fills_frame {
        Ok(Layer::Ip)
    } else if first >> 4 == 0 && bytes.get(4..).is_some_and(looks_like_ethernet) {
        // A pseudowire's control word (RFC 4385).
        cursor.skip(4)?;
        Ok(Layer::Link(LinkType::ETHERNET))
    } else if looks_like_ethernet(bytes) {
        Ok(Layer::Link(LinkType::ETHERNET))
    } else if matches!(first >> 4, 4 | 6) {
        Ok(Layer::Ip)
    } else {
        Err(Skip::Other)
    }
}

pub(super) fn looks_like_ethernet(bytes: &[u8]) -> bool {
    matches!(
        bytes.get(12..15),
        Some(
            [0x08, 0x00, 0x45..=0x4f]
                | [0x86, 0xdd, 0x60..=0x6f]
                | [0x81, 0x00, _]
                | [0x88, 0xa8 | 0x47 | 0x64, _]
        )
    )
}
