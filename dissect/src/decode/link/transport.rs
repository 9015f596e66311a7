//! TCP and UDP headers, and the packet that they end.

use etherparse::{
    TcpHeaderSlice, TcpOptionElement, TcpOptionsIterator, UdpHeaderSlice, tcp_option,
};

use super::{Cursor, Skip, Walk};
use crate::decode::packet::{Packet, Payload, TcpHeader};

const UDP_HEADER_BYTES: usize = 8;
const TCP_FIXED_BYTES: usize = 20;
const TCP_MAX_HEADER_BYTES: usize = 60;
/// Up to and including the window.
const TCP_NEEDED_BYTES: usize = 16;

/// Source and destination.
pub(super) type Ports = (u16, u16);

#[inline(always)]
pub(super) fn tcp(
    mut cursor: Cursor<'_>,
    walk: &Walk<'_>,
    packet: &mut Packet,
) -> Result<(), Skip> {
    let bytes = cursor.bytes();
    let mut padded;
    let header = match TcpHeaderSlice::from_slice(bytes) {
        Ok(header) => header,
        // The snap length cut the options; the rest is still good.
        Err(_) if (TCP_NEEDED_BYTES..TCP_MAX_HEADER_BYTES).contains(&bytes.len()) => {
            padded = [0; TCP_MAX_HEADER_BYTES];
            padded[..bytes.len()].copy_from_slice(bytes);
            TcpHeaderSlice::from_slice(&padded).map_err(|_| Skip::Damaged)?
        }
        Err(_) => return Err(cursor.short()),
    };
    let length = header.slice().len();
    cursor.skip(length)?;
    let tcp = packet.tcp.insert(TcpHeader {
        seq: header.sequence_number(),
        ack: header.ack().then(|| header.acknowledgment_number()),
        window: header.window_size(),
        syn: header.syn(),
        fin: header.fin(),
        rst: header.rst(),
        psh: header.psh(),
        ..TcpHeader::default()
    });
    let options = bytes.get(TCP_FIXED_BYTES..length.min(bytes.len()));
    read_options(options.unwrap_or_default(), tcp);
    let ports = (header.source_port(), header.destination_port());
    describe(ports, length, cursor, walk, packet);
    Ok(())
}

#[inline(always)]
fn read_options(mut options: &[u8], tcp: &mut TcpHeader) {
    // The layout of nearly every segment (RFC 7323, appendix A).
    if let [1, 1, 8, 10, a, b, c, d, e, f, g, h, ref rest @ ..] = *options {
        let (value, echo) = ([a, b, c, d], [e, f, g, h]);
        tcp.timestamps = Some((u32::from_be_bytes(value), u32::from_be_bytes(echo)));
        options = rest;
    }
    if !options.is_empty() {
        read_other_options(options, tcp);
    }
}

fn read_other_options(mut options: &[u8], tcp: &mut TcpHeader) {
    // etherparse stops at an option that it does not know, such as Fast Open or MPTCP, so it
    // gets them one at a time.
    loop {
        let length = match *options {
            [tcp_option::KIND_NOOP, ..] => 1,
            [1..=255, length @ 2..=255, ..] => usize::from(length),
            _ => return,
        };
        match TcpOptionsIterator::from_slice(options).next() {
            Some(Ok(TcpOptionElement::MaximumSegmentSize(mss))) => tcp.mss = Some(mss),
            Some(Ok(TcpOptionElement::WindowScale(shift))) => tcp.window_scale = Some(shift),
            Some(Ok(TcpOptionElement::Timestamp(value, echo))) => {
                tcp.timestamps = Some((value, echo));
            }
            Some(Ok(TcpOptionElement::SelectiveAcknowledgement(first, _))) => {
                tcp.sack = Some(first);
            }
            _ => {}
        }
        options = options.get(length..).unwrap_or_default();
    }
}

pub(super) fn udp_header(cursor: &mut Cursor<'_>) -> Result<Ports, Skip> {
    let header = UdpHeaderSlice::from_slice(cursor.bytes()).map_err(|_| cursor.short())?;
    // Offload leaves the length 0, or that of something else.
    let length = usize::from(header.length());
    if (UDP_HEADER_BYTES..cursor.wire_len()).contains(&length) {
        cursor.set_wire_len(length);
    }
    cursor.skip(UDP_HEADER_BYTES)?;
    Ok((header.source_port(), header.destination_port()))
}

pub(super) fn udp(ports: Ports, payload: Cursor<'_>, walk: &Walk<'_>, packet: &mut Packet) {
    packet.tcp = None;
    describe(ports, UDP_HEADER_BYTES, payload, walk, packet);
}

/// Sets every field but `tcp`.
#[inline(always)]
pub(super) fn describe(
    ports: Ports,
    header_bytes: usize,
    payload: Cursor<'_>,
    walk: &Walk<'_>,
    packet: &mut Packet,
) {
    // Naming them all makes a new field an error here, and not a leftover of another frame.
    let Packet {
        frame,
        at,
        source,
        destination,
        link_bytes,
        ip_bytes,
        transport_bytes,
        payload_bytes,
        payload: place,
        ip_id,
        ttl,
        tag,
        is_copy,
        icmp,
        lookups,
        fallback,
        is_relayed,
        checks,
        radio,
        tcp: _,
    } = packet;
    let network = &walk.network;
    (*frame, *at) = (walk.frame.number, walk.frame.at);
    *source = network.source.with_port(ports.0);
    *destination = network.destination.with_port(ports.1);
    (*transport_bytes, *payload_bytes) = (header_bytes as u32, payload.wire_len() as u32);
    let inner = (*transport_bytes + *payload_bytes).saturating_add(network.header_bytes);
    // The IP packet outgrows the frame when a mirror has cut it.
    *link_bytes = walk.wire_bytes.saturating_sub(inner).max(network.offset);
    (*ip_bytes, *ip_id, *ttl) = (network.header_bytes, network.id, network.ttl);
    *place = Payload::InFrame(payload.range());
    (*tag, *radio) = (walk.tag.0, walk.radio);
    (*is_copy, *icmp, *lookups) = (false, None, None);
    (*fallback, *is_relayed, *checks) = (None, false, None);
}
