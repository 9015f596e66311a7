//! Capture files in the pcap and pcapng formats.

mod damage;
mod merge;
mod pcap;
mod pcapng;
mod reader;
mod trailing;

pub use merge::Files;

/// The largest packet or other block that must be held whole.
const MAX_BLOCK_BYTES: usize = 16 << 20;

/// What a parser made of the bytes in front of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Took(usize),
    /// The record needs at least this many bytes, counted from the same place.
    Needs(usize),
    Damaged,
}

/// The 32-bit number at `offset`, which the caller has checked to be in range.
#[inline]
fn word(bytes: &[u8], offset: usize, big_endian: bool) -> u32 {
    let mut word = [0; 4];
    word.copy_from_slice(&bytes[offset..offset + 4]);
    if big_endian {
        u32::from_be_bytes(word)
    } else {
        u32::from_le_bytes(word)
    }
}
