//! The unprotected part of a packet's header (RFC 9000 §17).

use crate::base::reader::Reader;
use crate::decode::recognize::QUIC_DRAFTS;

const VERSION_1: u32 = 1;
pub(super) const VERSION_2: u32 = 0x6b33_43cf;

const LONGEST_ID: usize = 20;

/// The packet number spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Level {
    Initial,
    Handshake,
    Application,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Crypto(Level),
    ZeroRtt,
    Retry,
    VersionNegotiation,
    /// Of a version that exists only to draw a Version Negotiation (RFC 9000 §15).
    Reserved,
}

pub(super) fn is_reserved(version: u32) -> bool {
    version & 0x0f0f_0f0f == 0x0a0a_0a0a
}

/// A packet with a long header.
#[derive(Clone, Copy, Debug)]
pub(super) struct Long<'a> {
    pub(super) kind: Kind,
    pub(super) version: u32,
    pub(super) destination: &'a [u8],
    pub(super) source: &'a [u8],
    pub(super) has_token: bool,
    /// Where the packet number starts, and where the packet ends. The capture may end sooner.
    pub(super) number_at: usize,
    pub(super) length: usize,
}

impl<'a> Long<'a> {
    #[inline]
    pub(super) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(bytes);
        let first = reader.u8().filter(|first| first & 0x80 != 0)?;
        let version = reader.number(4)? as u32;
        let kinds = [
            Kind::Crypto(Level::Initial),
            Kind::ZeroRtt,
            Kind::Crypto(Level::Handshake),
            Kind::Retry,
        ];
        let bits = usize::from(first >> 4 & 3);
        let kind = match version {
            0 => Kind::VersionNegotiation,
            VERSION_2 => kinds[(bits + 3) % 4],
            _ if version == VERSION_1 || QUIC_DRAFTS.contains(&version) => kinds[bits],
            _ if is_reserved(version) => Kind::Reserved,
            _ => return None,
        };
        let mut id = || reader.prefixed(1).filter(|id| id.len() <= LONGEST_ID);
        let (destination, source) = (id()?, id()?);
        let mut has_token = false;
        if kind == Kind::Crypto(Level::Initial) {
            has_token = !reader.varint_prefixed()?.is_empty();
        }
        let rest = match kind {
            Kind::Retry | Kind::VersionNegotiation | Kind::Reserved => reader.0.len(),
            _ => usize::from(u16::try_from(reader.varint()?).ok()?),
        };
        let number_at = bytes.len() - reader.0.len();
        Some(Self {
            kind,
            version,
            destination,
            source,
            has_token,
            number_at,
            length: number_at + rest,
        })
    }
}

/// Whether these bytes can start a 1-RTT packet. Some senders fill a datagram with zeros.
pub(super) fn is_short(bytes: &[u8]) -> bool {
    bytes.first().is_some_and(|first| first & 0x80 == 0)
        && bytes.iter().take(20).any(|&byte| byte != 0)
}
