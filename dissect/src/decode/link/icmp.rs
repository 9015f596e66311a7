//! ICMP and ICMPv6 errors, as news for the connection whose packet they quote.

use etherparse::IpNumber;

use super::{Cursor, Layer, Skip, Walk, ip, transport};
use crate::decode::packet::{Icmp, Packet, TcpHeader};

/// An error quotes at least this much of the transport header (RFC 792).
const QUOTED_BYTES: usize = 8;

/// A quote that cannot be read is nothing to warn of.
#[cold]
pub(super) fn error(
    protocol: IpNumber,
    mut cursor: Cursor<'_>,
    walk: &mut Walk<'_>,
    packet: &mut Packet,
) -> Result<(), Skip> {
    let mut read = || {
        let &[kind, code, _, _, _, _, high, low] = cursor.bytes().first_chunk()?;
        // RFC 792, RFC 1191 §4, RFC 1812 §5.2.7.1 and RFC 4443 §3.
        let icmp = match (protocol, kind, code) {
            (IpNumber::ICMP, 3, 4) | (IpNumber::IPV6_ICMP, 2, _) => {
                Icmp::TooBig(u16::from_be_bytes([high, low]))
            }
            (IpNumber::ICMP, 3, _) => Icmp::Unreachable {
                is_prohibited: matches!(code, 9 | 10 | 13),
            },
            (IpNumber::IPV6_ICMP, 1, _) => Icmp::Unreachable {
                is_prohibited: matches!(code, 1 | 5 | 6),
            },
            _ => return None,
        };
        cursor.skip(QUOTED_BYTES).ok()?;
        let tcp = match ip::header(&mut cursor, &mut walk.network).ok()? {
            Layer::Protocol(IpNumber::TCP) => Some(TcpHeader::default()),
            Layer::Protocol(IpNumber::UDP) => None,
            _ => return None,
        };
        let &[a, b, c, d] = cursor.bytes().first_chunk()?;
        let ports = (u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d]));
        transport::describe(ports, 0, cursor, walk, packet);
        (packet.tcp, packet.icmp) = (tcp, Some(icmp));
        Some(())
    };
    read().ok_or(Skip::Other)
}
