//! STUN messages (RFC 8489 §5), as far as ICE and TURN show where a DTLS datagram belongs.

use std::ops::Range;

use crate::base::endpoint::Endpoint;
use crate::base::reader::Reader;

const COOKIE: [u8; 4] = [0x21, 0x12, 0xa4, 0x42];
const HEADER_BYTES: usize = 20;

pub(super) const BINDING_REQUEST: u16 = 0x0001;
pub(super) const BINDING_SUCCESS: u16 = 0x0101;
pub(super) const CHANNEL_BIND: u16 = 0x0009;
pub(super) const SEND_INDICATION: u16 = 0x0016;
pub(super) const DATA_INDICATION: u16 = 0x0017;

pub(super) const USERNAME: u16 = 0x0006;
pub(super) const CHANNEL_NUMBER: u16 = 0x000c;
pub(super) const DATA: u16 = 0x0013;
const XOR_PEER_ADDRESS: u16 = 0x0012;

#[derive(Clone, Copy)]
pub(super) struct Message<'a> {
    pub(super) kind: u16,
    bytes: &'a [u8],
}

impl<'a> Message<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let header: &[u8; HEADER_BYTES] = bytes.first_chunk()?;
        let kind = u16::from_be_bytes([header[0], header[1]]);
        (kind < 0x400 && header[4..8] == COOKIE).then_some(Self { kind, bytes })
    }

    pub(super) fn transaction(&self) -> &'a [u8] {
        &self.bytes[8..HEADER_BYTES]
    }

    /// Where an attribute's value lies. The snap length may have cut it.
    pub(super) fn place_of(&self, wanted: u16) -> Option<Range<usize>> {
        let mut at = HEADER_BYTES;
        loop {
            let mut reader = Reader(self.bytes.get(at..)?);
            let (kind, length) = (reader.u16()?, usize::from(reader.u16()?));
            if kind == wanted {
                return Some(at + 4..at + 4 + length);
            }
            at += 4 + length.next_multiple_of(4);
        }
    }

    pub(super) fn attribute(&self, kind: u16) -> Option<&'a [u8]> {
        self.bytes.get(self.place_of(kind)?)
    }

    /// The host beyond the TURN server (RFC 8656 §18.3).
    pub(super) fn peer(&self) -> Option<Endpoint> {
        let (&[_, _, high, low], address) =
            self.attribute(XOR_PEER_ADDRESS)?.split_first_chunk()?;
        let mask = &self.bytes[4..HEADER_BYTES];
        let unmasked = |at: usize| address[at] ^ mask[at];
        let host = match address.len() {
            4 => Endpoint::from(std::array::from_fn::<u8, 4, _>(unmasked)),
            16 => Endpoint::from(std::array::from_fn::<u8, 16, _>(unmasked)),
            _ => return None,
        };
        Some(host.with_port(u16::from_be_bytes([high ^ mask[0], low ^ mask[1]])))
    }
}
