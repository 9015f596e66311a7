//! From a captured frame to the innermost TCP segment or UDP datagram.
//!
//! Each header is one step that names the next, so links and tunnels nest in any order.

mod cursor;
mod ethernet;
mod fragments;
mod framing;
mod icmp;
mod ip;
mod radiotap;
mod skipped;
const PPP: LinkType = LinkType(9);

const PPPOE: LinkType = LinkType(51);

#[cfg(test)]
mod tests;
mod translation;
mod transport;
mod tunnel;
mod wifi;

use cursor::Cursor;
use etherparse::{EtherType, IpNumber};
pub use fragments::Reassembly;
use fragments::{Datagram, Fragment, Reassembler};
use ip::Network;
use skipped::{Skip, Skipped};
use translation::Translations;

use crate::decode::attempts::Attempts;
use crate::decode::ice::Ice;
use crate::decode::lookups::{DNS_PORT, Lookups};
use crate::decode::packet::{Frame, LinkType, Packet, Payload, Radio};
use crate::decode::relays::{Relays, hello_random};
use crate::decode::turn::Turn;
use crate::decode::unanalyzed::{Unanalyzed, is_openvpn_segment};

/// Headers in one frame. A VXLAN tunnel takes four, so this allows over a dozen tunnels.
const MAX_HEADERS: u32 = 64;

/// Decodes the frames of one capture, in order.
#[derive(Default)]
pub struct Decoder {
    fragments: Reassembler,
    skipped: Skipped,
    lookups: Lookups,
    attempts: Attempts,
    relays: Relays,
    translations: Translations,
    turn: Turn,
    ice: Ice,
    unanalyzed: Unanalyzed,
    /// Earlier frames have shown a translation, a lookup or a relay, to which any packet may belong.
    marks_routine_packets: bool,
}

/// What the cursor stands in front of.
#[derive(Clone, Copy, Debug)]
enum Layer {
    Link(LinkType),
    Ether(EtherType),
    /// IPv4 or IPv6, as its first bits say.
    Ip,
    /// The payload of the last IP header.
    Protocol(IpNumber),
    Fragment(Fragment),
}

/// What the headers so far have said.
struct Walk<'a> {
    frame: &'a Frame<'a>,
    headers: u32,
    /// The frame's length on the wire, with that of the fragments that it completed.
    wire_bytes: u32,
    network: Network,
    radio: Option<Radio>,
    /// A Wi-Fi aggregate holds packets after this one.
    has_more_subframes: bool,
    tag: Tag,
    /// A cooked header says that the host sent it.
    is_outgoing: bool,
}

/// A hash of the ids of the VLANs and virtual networks so far.
#[derive(Clone, Copy, Default)]
struct Tag(u32);

impl Tag {
    /// Id 0 stands for no network in particular.
    fn add(&mut self, id: u32) {
        if id != 0 {
            self.0 = self.0.wrapping_mul(0x9e37_79b1).wrapping_add(id);
        }
    }
}

/// What one frame's headers say by themselves. Any thread can read that, in any order.
///
/// It is overwritten in place, since moving a packet costs as much as decoding it.
#[derive(Default)]
pub struct Headers {
    /// It means something only once [`Decoder::complete`] has returned true.
    pub packet: Packet,
    skip: Option<Skip>,
    has_more_subframes: bool,
    is_outgoing: bool,
    /// The decoder has nothing to learn from the packet.
    is_routine: bool,
    flow_hash: u64,
}

impl Headers {
    pub fn read(&mut self, frame: &Frame<'_>) {
        self.read_with(frame, None);
        self.is_routine = self.skip.is_none()
            && !self.has_more_subframes
            && is_routine(&self.packet, frame.bytes);
        self.flow_hash = self.packet.flow_hash();
    }

    /// That of the completed packet.
    #[inline]
    pub fn flow_hash(&self) -> u64 {
        self.flow_hash
    }

    #[inline(always)]
    fn read_with(&mut self, frame: &Frame<'_>, fragments: Option<&mut Reassembler>) {
        let cursor = Cursor::new(frame.bytes, frame.wire_len as usize);
        let mut walk = Walk {
            frame,
            headers: 0,
            wire_bytes: cursor.wire_len() as u32,
            network: Network::default(),
            radio: None,
            has_more_subframes: false,
            tag: Tag::default(),
            is_outgoing: false,
        };
        let link = Layer::Link(frame.link);
        self.skip = descend(link, cursor, &mut walk, fragments, &mut self.packet).err();
        (self.has_more_subframes, self.is_outgoing) = (walk.has_more_subframes, walk.is_outgoing);
    }

    #[cold]
    #[inline(never)]
    fn read_fragment(&mut self, frame: &Frame<'_>, fragments: &mut Reassembler) {
        self.read_with(frame, Some(fragments));
    }
}

impl Decoder {
    /// The innermost TCP segment or UDP datagram, or an ICMP error about one. None for other
    /// traffic, for a fragment that completes nothing,
    /// and for a frame that cannot be read, which `warnings` counts.
    pub fn decode(&mut self, frame: &Frame<'_>) -> Option<Packet> {
        let mut headers = Headers::default();
        headers.read(frame);
        self.complete(frame, &mut headers).then_some(headers.packet)
    }

    /// The part of [`Self::decode`] that depends on earlier frames. Returns whether there is a packet.
    #[inline]
    pub fn complete(&mut self, frame: &Frame<'_>, headers: &mut Headers) -> bool {
        self.skipped.frames += 1;
        if headers.is_routine && !self.marks_routine_packets {
            return true;
        }
        let has_packet = self.note(frame, headers);
        headers.flow_hash = headers.packet.flow_hash();
        self.marks_routine_packets =
            !(self.translations.is_empty() && self.lookups.is_empty() && self.relays.is_empty());
        has_packet
    }

    fn note(&mut self, frame: &Frame<'_>, headers: &mut Headers) -> bool {
        if headers.skip == Some(Skip::Fragment) {
            headers.read_fragment(frame, &mut self.fragments);
        }
        if headers.has_more_subframes {
            self.skipped.count(Skip::Subframes, frame);
        }
        if let Some(reason) = headers.skip {
            self.skipped.count(reason, frame);
            return false;
        }
        let packet = &mut headers.packet;
        self.translations
            .undo(packet, frame.bytes, headers.is_outgoing);
        if !packet.is_copy {
            packet.lookups = self.lookups.note(packet, frame.bytes);
            if packet.tcp.is_none() && packet.icmp.is_none() {
                match packet.payload(frame.bytes) {
                    payload if is_media(packet, payload) => return true,
                    [0..=0x7f, ..] => {
                        self.turn.unwrap(packet, frame.bytes);
                        self.ice.follow(packet, frame.bytes);
                    }
                    _ => {}
                }
            }
            packet.fallback = self.attempts.note(packet, frame.bytes);
            packet.is_relayed = self.relays.note(packet, frame.bytes);
            self.unanalyzed.note(packet, frame.bytes);
        }
        true
    }

    /// What became of the IP fragment in the frame that was just decoded, if it held one.
    pub fn take_reassembly(&mut self, frame: &Frame<'_>) -> Option<Reassembly> {
        self.fragments.take_outcome(frame.number)
    }

    /// One message for each kind of frame that could not be read, with its count.
    pub fn warnings(&self) -> Vec<String> {
        let mut all = self.skipped.warnings();
        all.extend(self.fragments.warning());
        all.extend(self.unanalyzed.warnings());
        all
    }

    /// Whether `warnings` names a relative of TLS that is not analyzed.
    pub fn saw_unanalyzed(&self) -> bool {
        !self.unanalyzed.is_empty()
    }

    /// Why the capture is of no use, when it had frames and none of a known link type.
    pub fn unusable(&self) -> Option<String> {
        self.skipped.unusable()
    }
}

/// Media, or a segment in the middle of a connection, which most packets are.
#[inline]
fn is_routine(packet: &Packet, frame: &[u8]) -> bool {
    let payload = packet.payload(frame);
    match &packet.tcp {
        _ if packet.icmp.is_some() => false,
        None => is_media(packet, payload),
        Some(tcp) => {
            !(tcp.syn || tcp.rst || is_openvpn_segment(packet, payload))
                && translation::opening_mark(packet, payload).is_none()
                && hello_random(payload).is_none()
        }
    }
}

/// RTP and RTCP (RFC 7983 §7) are most of a call, and say nothing of a handshake.
#[inline]
fn is_media(datagram: &Packet, payload: &[u8]) -> bool {
    let ports = [datagram.source.port(), datagram.destination.port()];
    matches!(payload, [0x80..=0xbf, ..]) && !ports.contains(&DNS_PORT)
}

#[inline(always)]
fn descend(
    mut layer: Layer,
    mut cursor: Cursor<'_>,
    walk: &mut Walk<'_>,
    fragments: Option<&mut Reassembler>,
    packet: &mut Packet,
) -> Result<(), Skip> {
    while walk.headers < MAX_HEADERS {
        walk.headers += 1;
        let cursor = &mut cursor;
        layer = match layer {
            Layer::Link(LinkType::ETHERNET) => match wifi::mislabelled(cursor, walk) {
                Some(inner) => inner,
                None => ethernet::header(cursor)?,
            },
            Layer::Link(link) => framing::header(link, cursor, walk)?,
            Layer::Ether(kind) => ethernet::payload(kind, cursor, &mut walk.tag)?,
            Layer::Ip => ip::header(cursor, &mut walk.network)?,
            Layer::Protocol(IpNumber::TCP) => return transport::tcp(*cursor, walk, packet),
            Layer::Protocol(IpNumber::UDP) => {
                let ports = transport::udp_header(cursor)?;
                match tunnel::over_udp(ports.1, cursor, &mut walk.tag)? {
                    Some(inner) => inner,
                    None => {
                        transport::udp(ports, *cursor, walk, packet);
                        return Ok(());
                    }
                }
            }
            Layer::Protocol(number @ (IpNumber::ICMP | IpNumber::IPV6_ICMP)) => {
                return icmp::error(number, *cursor, walk, packet);
            }
            Layer::Protocol(IpNumber::GRE) => tunnel::gre(cursor, &mut walk.tag)?,
            Layer::Protocol(number) => ip::payload(number, cursor, &mut walk.network)?,
            Layer::Fragment(fragment) => {
                let fragments = fragments.ok_or(Skip::Fragment)?;
                let datagram = fragments.add(fragment, *cursor, walk)?;
                return reassembled(&datagram, walk, fragments, packet);
            }
        };
    }
    Err(Skip::TooDeep)
}

#[cold]
#[inline(never)]
fn reassembled(
    datagram: &Datagram,
    walk: &mut Walk<'_>,
    fragments: &mut Reassembler,
    packet: &mut Packet,
) -> Result<(), Skip> {
    let cursor = datagram.cursor();
    walk.wire_bytes = datagram.wire_bytes;
    walk.network.header_bytes = datagram.header_bytes;
    let inner = Layer::Protocol(datagram.protocol());
    descend(inner, cursor, walk, Some(fragments), packet)?;
    if let Payload::InFrame(_) = packet.payload {
        packet.payload = Payload::Reassembled(packet.payload(cursor.bytes()).into());
    }
    Ok(())
}
