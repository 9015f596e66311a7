//! A firewall that reads only the first segment of a ClientHello, and blocks a ClientHello that is
//! longer.

use etherparse::{LinkSlice, NetSlice, PacketBuilder, SlicedPacket, TransportSlice};
use tlsprof_dissect::PerSide;

use crate::choice::choices;

/// A real middlebox sends with its own initial TTL, which differs from the host's.
const TTL: u8 = 255;

choices! {
    /// What happens to a ClientHello that does not fit in its first segment.
    Middlebox {
        /// The segment is dropped, and so is each retransmission.
        Drop,
        /// The segment is dropped, and each host gets a reset that seems to come from the other.
        Reset,
    }
}

pub(super) fn begins_split_hello(payload: &[u8]) -> bool {
    const RECORD_HEADER: usize = 5;
    let [22, 3, _, high, low, 1, ..] = *payload else {
        return false;
    };
    payload.len() < RECORD_HEADER + usize::from(u16::from_be_bytes([high, low]))
}

/// The reset for each host, with the sequence number that it expects in place of the client's `frame`.
pub(super) fn resets(frame: &[u8]) -> Option<PerSide<Vec<u8>>> {
    let packet = SlicedPacket::from_ethernet(frame).ok()?;
    let (LinkSlice::Ethernet2(link), NetSlice::Ipv4(ip), TransportSlice::Tcp(tcp)) =
        (packet.link?, packet.net?, packet.transport?)
    else {
        return None;
    };
    let ip = ip.header();
    let client = (link.source(), ip.source(), tcp.source_port());
    let server = (link.destination(), ip.destination(), tcp.destination_port());
    let reset = |(from_mac, from_ip, from_port), (to_mac, to_ip, to_port), sequence, ack| {
        let mut frame = Vec::new();
        let segment = PacketBuilder::ethernet2(from_mac, to_mac)
            .ipv4(from_ip, to_ip, TTL)
            .tcp(from_port, to_port, sequence, 0);
        segment.rst().ack(ack).write(&mut frame, &[]).ok()?;
        Some(frame)
    };
    let (sent, expected) = (tcp.sequence_number(), tcp.acknowledgment_number());
    let end = sent.wrapping_add(tcp.payload().len() as u32);
    Some(PerSide {
        client: reset(server, client, expected, end)?,
        server: reset(client, server, sent, expected)?,
    })
}
