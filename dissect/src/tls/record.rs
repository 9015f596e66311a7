//! Record headers, and finding where records begin in a stream.

use crate::base::offset::Offset;
use crate::base::stream::Stream;
use crate::model::Side;

pub(super) const CHANGE_CIPHER_SPEC: u8 = 20;
pub(super) const ALERT: u8 = 21;
pub(super) const HANDSHAKE: u8 = 22;
pub(super) const APPLICATION_DATA: u8 = 23;
pub(super) const HEADER_BYTES: usize = 5;
/// The most plain text in a record, and the most with its protection (RFC 5246 §6.2).
pub(super) const FULL_BYTES: u32 = 1 << 14;
const LONGEST_BYTES: u16 = (1 << 14) + 2048;

/// Where a record lay in its stream, and what is known of its bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Placed {
    pub(super) from: Side,
    /// None for a stretch in which the capture lacks the record headers.
    pub(super) kind: Option<u8>,
    pub(super) start: Offset,
    pub(super) end: Offset,
    pub(super) overhead: u32,
    pub(super) padding: u32,
    /// Content that is accounted for, but is no listed message.
    pub(super) other: u32,
    /// It may hold TLS 1.3 handshake messages, and could not be read.
    pub(super) opaque: bool,
}

impl Placed {
    pub(super) fn bytes(&self) -> u32 {
        self.end - self.start
    }
}

/// A record's content type and whole length, if these bytes start with a record header.
pub(super) fn header(bytes: &[u8]) -> Option<(u8, usize)> {
    let (_, header) = tls_parser::parse_tls_record_header(bytes).ok()?;
    let plausible = matches!(header.record_type.0, 20..=24)
        && matches!(header.version.0, 0x0300..=0x0304)
        && header.len <= LONGEST_BYTES;
    plausible.then_some((header.record_type.0, HEADER_BYTES + usize::from(header.len)))
}

/// Where a ServerHello, a draft's HelloRetryRequest or a refusing alert begins in `bytes`.
pub(crate) fn find_server_reply(bytes: &[u8]) -> Option<usize> {
    (0..bytes.len()).find(|&at| {
        matches!(
            bytes[at..],
            [HANDSHAKE, 3, 0..=4, 0..=0x40, _, 2 | 6, ..] | [ALERT, 3, 0..=4, 0, 2, 1 | 2, ..]
        )
    })
}

/// The first captured record header after one that was not. Cipher text passes for a header
/// about once in four million bytes.
pub(super) fn find_next(stream: &Stream) -> Option<usize> {
    let bytes = stream.bytes();
    (0..bytes.len()).find(|&at| {
        matches!(bytes[at..], [20..=23, 3, 1..=3, ..])
            && header(&bytes[at..]).is_some()
            && stream.is_known(at..at + HEADER_BYTES)
    })
}
