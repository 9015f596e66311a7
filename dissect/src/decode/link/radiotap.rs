//! The radiotap header: signal and rate of a Wi-Fi frame (radiotap.org).

use super::{Cursor, Skip};
use crate::decode::packet::Radio;

/// The size and alignment of each field, by its bit in the presence word.
#[rustfmt::skip]
const FIELDS: [(usize, usize); 24] = [
    (8, 8), (1, 1), (1, 1), (4, 2), (2, 2), (1, 1), (1, 1), (2, 2),
    (2, 2), (2, 2), (1, 1), (1, 1), (1, 1), (1, 1), (2, 2), (2, 2),
    (1, 1), (1, 1), (8, 4), (3, 1), (8, 4), (12, 2), (12, 8), (12, 2),
];
const FLAGS: usize = 1;
const RATE: usize = 2;
const SIGNAL: usize = 5;
const HT: usize = 19;
const VHT: usize = 21;
const HE: usize = 23;

const PADDED: u8 = 0x20;
const BAD_CHECKSUM: u8 = 0x40;

/// Data bits for each subcarrier and symbol, by MCS index.
const BITS: [f32; 12] = [
    0.5,
    1.0,
    1.5,
    2.0,
    3.0,
    4.0,
    4.5,
    5.0,
    6.0,
    20.0 / 3.0,
    7.5,
    25.0 / 3.0,
];

/// Fills in `radio`, and returns whether the 802.11 header is padded.
pub(super) fn header(cursor: &mut Cursor<'_>, radio: &mut Radio) -> Result<bool, Skip> {
    let [0, _, l0, l1, p0, p1, p2, p3] = cursor.peek()? else {
        return Err(Skip::Damaged);
    };
    let length = usize::from(u16::from_le_bytes([l0, l1]));
    let header = cursor.bytes().get(..length).ok_or_else(|| cursor.short())?;
    cursor.skip(length)?;

    let present = u32::from_le_bytes([p0, p1, p2, p3]);
    // Further presence words describe single antennas; their fields follow those of the first.
    let mut offset: usize = 8;
    while header.get(offset - 1).is_some_and(|last| last & 0x80 != 0) {
        offset += 4;
    }
    let mut flags = 0;
    for (bit, &(size, alignment)) in FIELDS.iter().enumerate() {
        if present & (1 << bit) == 0 {
            continue;
        }
        let start = offset.next_multiple_of(alignment);
        offset = start + size;
        let Some(field) = header.get(start..offset) else {
            break;
        };
        match bit {
            FLAGS => flags = field[0],
            SIGNAL => radio.signal_dbm = Some(field[0] as i8),
            RATE if field[0] != 0 => radio.rate_mbps = Some(f32::from(field[0]) / 2.0),
            HT => radio.rate_mbps = ht_rate(field).or(radio.rate_mbps),
            VHT => radio.rate_mbps = vht_rate(field).or(radio.rate_mbps),
            HE => radio.rate_mbps = he_rate(field).or(radio.rate_mbps),
            _ => {}
        }
    }
    if flags & BAD_CHECKSUM != 0 {
        return Err(Skip::BadChecksum);
    }
    Ok(flags & PADDED != 0)
}

/// 802.11n.
fn ht_rate(field: &[u8]) -> Option<f32> {
    let &[known, flags, index @ 0..32] = field else {
        return None;
    };
    let flags = flags & (if known & 1 != 0 { 3 } else { 0 } | known & 4);
    let subcarriers = if flags & 3 == 1 { 108 } else { 52 };
    let symbol = if flags & 4 != 0 { 3.6 } else { 4.0 };
    rate(subcarriers, index % 8, index / 8 + 1, symbol).filter(|_| known & 2 != 0)
}

/// 802.11ac.
fn vht_rate(field: &[u8]) -> Option<f32> {
    let subcarriers = match field[3] & 0x1f {
        0 | 2 | 3 | 7..=10 | 18..=25 => 52,
        1 | 5 | 6 | 14..=17 => 108,
        4 | 12 | 13 => 234,
        11 => 468,
        _ => return None,
    };
    let symbol = if field[2] & 4 != 0 { 3.6 } else { 4.0 };
    let user = field[4..8].iter().find(|user| *user & 0x0f != 0)?;
    rate(subcarriers, user >> 4, user & 0x0f, symbol)
}

/// 802.11ax.
fn he_rate(field: &[u8]) -> Option<f32> {
    const MCS_KNOWN: u8 = 0x20;
    // 20 to 160 MHz, then the resource units of 26 to 2×996 tones.
    const SUBCARRIERS: [u16; 11] = [234, 468, 980, 1960, 24, 48, 102, 234, 468, 980, 1960];
    let subcarriers = SUBCARRIERS.get(usize::from(field[8] & 0x0f))?;
    let symbol = [13.6, 14.4, 16.0].get(usize::from(field[8] >> 4 & 3))?;
    let rate = rate(*subcarriers, field[5] & 0x0f, field[10] & 0x0f, *symbol);
    rate.filter(|_| field[0] & MCS_KNOWN != 0)
}

fn rate(subcarriers: u16, mcs: u8, streams: u8, symbol_micros: f32) -> Option<f32> {
    let bits = f32::from(subcarriers) * BITS.get(usize::from(mcs))? * f32::from(streams);
    (streams > 0).then(|| (bits / symbol_micros * 10.0).round() / 10.0)
}
