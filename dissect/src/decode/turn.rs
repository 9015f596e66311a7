//! Takes DTLS and ICE's checks out of TURN's indications and channels (RFC 8656 §11 and §12).

use std::ops::Range;

use super::packet::{Packet, Payload};
use super::recognize::is_dtls;
use super::stun::{self, Message};
use crate::base::endpoint::Endpoint;
use crate::base::limits::CALLS;
use crate::base::reader::Reader;
use crate::base::recent::Recent;

const CHANNEL_HEADER_BYTES: usize = 4;

/// The TURN server, and the host beyond it.
type Ends = (Endpoint, Endpoint);

#[derive(Default)]
pub(super) struct Turn {
    /// By the hash of the flow to the TURN server, and the channel's number.
    channels: Recent<(u64, u16), Channel, CALLS>,
}

#[derive(Clone, Copy)]
struct Channel {
    /// None if the capture lacks the ChannelBind request.
    ends: Option<Ends>,
}

impl Turn {
    /// Makes the packet the one inside, between the TURN client and its peer.
    pub(super) fn unwrap(&mut self, packet: &mut Packet, frame: &[u8]) -> Option<()> {
        let payload = packet.payload(frame);
        let (inner, ends) = match Message::parse(payload) {
            Some(message) => {
                let server = match message.kind {
                    stun::SEND_INDICATION | stun::CHANNEL_BIND => packet.destination,
                    stun::DATA_INDICATION => packet.source,
                    _ => return None,
                };
                let ends = Some((server, message.peer()?));
                if message.kind == stun::CHANNEL_BIND {
                    let number = Reader(message.attribute(stun::CHANNEL_NUMBER)?).u16()?;
                    let key = (packet.flow_hash(), number);
                    self.channels.insert(key, Channel { ends });
                }
                (message.place_of(stun::DATA)?, ends)
            }
            None => self.channel_data(packet, payload)?,
        };
        let (start, length) = (inner.start as u32, inner.len() as u32);
        let overhead = packet.payload_bytes.checked_sub(length)?;
        let Payload::InFrame(range) = &mut packet.payload else {
            return None;
        };
        *range = range.start + start..range.end.min(range.start + start + length);
        packet.payload_bytes = length;
        packet.link_bytes += overhead;
        let (server, peer) = ends?;
        for end in [&mut packet.source, &mut packet.destination] {
            *end = if *end == server { peer } else { *end };
        }
        Some(())
    }

    /// A channel's first byte is also that of QUIC's short header, so a channel counts only once it
    /// was bound, or has carried what can only be DTLS or STUN.
    fn channel_data(
        &mut self,
        packet: &Packet,
        payload: &[u8],
    ) -> Option<(Range<usize>, Option<Ends>)> {
        let mut reader = Reader(payload);
        let number = reader
            .u16()
            .filter(|number| (0x4000..0x8000).contains(number))?;
        let end = CHANNEL_HEADER_BYTES + usize::from(reader.u16()?);
        if !(end..=end.next_multiple_of(4)).contains(&(packet.payload_bytes as usize)) {
            return None;
        }
        let key = (packet.flow_hash(), number);
        let known = self.channels.get(&key).copied();
        if known.is_none() && (is_dtls(reader.0) || Message::parse(reader.0).is_some()) {
            self.channels.insert(key, Channel { ends: None });
        } else {
            known?;
        }
        Some((CHANNEL_HEADER_BYTES..end, known.and_then(|own| own.ends)))
    }
}
