//! IEEE 802.11 data frames.

use super::ethernet::snap;
use super::{Cursor, Layer, Skip, Walk};

const VERSION_AND_TYPE: u8 = 0x0f;
const DATA: u8 = 0x08;
const NO_BODY: u8 = 0x40;
const QOS: u8 = 0x80;

const FOUR_ADDRESSES: u8 = 0x03;
const RETRY: u8 = 0x08;
const PROTECTED: u8 = 0x40;
const HT_CONTROL: u8 = 0x80;

const AGGREGATE: u8 = 0x80;

/// Windows' pktmon labels 802.11 frames as Ethernet. The LLC header after theirs gives them away.
#[inline]
pub(super) fn mislabelled(cursor: &mut Cursor<'_>, walk: &mut Walk<'_>) -> Option<Layer> {
    if walk.headers > 1 || cursor.bytes().first()? & !QOS != DATA {
        return None;
    }
    let mut body = *cursor;
    let inner = header(&mut body, false, walk).ok();
    match inner {
        Some(_) => *cursor = body,
        None => walk.radio = None,
    }
    inner
}

/// `padded` says that the driver aligned the body to four bytes.
pub(super) fn header(
    cursor: &mut Cursor<'_>,
    padded: bool,
    walk: &mut Walk<'_>,
) -> Result<Layer, Skip> {
    let [kind, flags] = cursor.peek()?;
    if kind & VERSION_AND_TYPE != DATA || kind & NO_BODY != 0 {
        return Err(Skip::Other);
    }
    walk.radio.get_or_insert_default().retry = flags & RETRY != 0;
    let mut length = if flags & FOUR_ADDRESSES == FOUR_ADDRESSES {
        30
    } else {
        24
    };
    let mut is_aggregate = false;
    if kind & QOS != 0 {
        is_aggregate = cursor
            .bytes()
            .get(length)
            .is_some_and(|qos| qos & AGGREGATE != 0);
        length += if flags & HT_CONTROL != 0 { 6 } else { 2 };
    }
    cursor.skip(if padded {
        length.next_multiple_of(4)
    } else {
        length
    })?;

    // An A-MSDU's first subframe has two addresses and a length.
    let subframe = if is_aggregate { 14 } else { 0 };
    // A driver that decrypts may leave the protected bit, and WEP's or CCMP's header, in place.
    let leftovers: &[usize] = if flags & PROTECTED != 0 {
        &[0, 4, 8]
    } else {
        &[0]
    };
    for leftover in leftovers {
        let mut body = *cursor;
        if body.skip(leftover + subframe).is_ok()
            && let Some(layer) = snap(&mut body)
        {
            walk.has_more_subframes = is_aggregate && has_more(cursor, leftover + subframe);
            *cursor = body;
            return Ok(layer);
        }
    }
    Err(if flags & PROTECTED != 0 {
        Skip::EncryptedWifi
    } else {
        Skip::Other
    })
}

/// Whether more than a checksum follows the subframe whose header ends at `header_end`.
fn has_more(body: &Cursor<'_>, header_end: usize) -> bool {
    const SMALLEST_SUBFRAME: usize = 22;
    let length = &body.bytes()[header_end - 2..header_end];
    let length = usize::from(u16::from_be_bytes([length[0], length[1]]));
    body.wire_len() >= header_end + length + SMALLEST_SUBFRAME
}
