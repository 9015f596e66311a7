//! The frames inside a decrypted packet (RFC 9000 §19).

use std::ops::Range;

use crate::base::limits::NEARBY;
use crate::base::reader::Reader;

#[derive(Clone, Copy)]
pub(super) enum Frame<'a> {
    Padding(usize),
    Ack(Ack<'a>),
    Crypto {
        offset: u64,
        data: &'a [u8],
    },
    Stream {
        id: u64,
        offset: u64,
        length: usize,
        last: bool,
    },
    Close {
        code: u64,
        by_application: bool,
    },
    HandshakeDone,
    Other,
}

#[derive(Clone, Copy)]
pub(super) struct Ack<'a> {
    largest: u64,
    /// In the unit that the sender's `ack_delay_exponent` sets.
    pub(super) delay: u64,
    /// The first range, and then pairs of a gap and a range.
    ranges: &'a [u8],
}

impl Ack<'_> {
    /// The highest first.
    pub(super) fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        let (mut reader, mut top) = (Reader(self.ranges), Some(self.largest));
        let next = move || {
            let high = top?;
            let low = high.saturating_sub(reader.varint()?);
            top = reader.varint().and_then(|gap| low.checked_sub(gap + 2));
            Some(low..high + 1)
        };
        std::iter::from_fn(next).take(NEARBY)
    }
}

impl Frame<'_> {
    /// RFC 9002 §2.
    pub(super) fn elicits_ack(&self) -> bool {
        !matches!(self, Self::Padding(_) | Self::Ack(_) | Self::Close { .. })
    }
}

/// A packet's frames, up to the first that is unknown or cut short.
pub(super) fn frames(payload: &[u8]) -> impl Iterator<Item = Frame<'_>> {
    let mut reader = Reader(payload);
    std::iter::from_fn(move || next(&mut reader)).fuse()
}

/// Padding can fill most of a datagram, so it is passed in blocks.
fn leading_zeros(bytes: &[u8]) -> usize {
    const BLOCK: usize = 16;
    let (blocks, _) = bytes.as_chunks::<BLOCK>();
    let whole = BLOCK * blocks.iter().take_while(|&&b| b == [0; BLOCK]).count();
    whole + bytes[whole..].iter().take_while(|&&b| b == 0).count()
}

fn next<'a>(reader: &mut Reader<'a>) -> Option<Frame<'a>> {
    let skip =
        |reader: &mut Reader, count: u64| (0..count).try_for_each(|_| reader.varint().map(drop));
    let kind = reader.varint()?;
    match kind {
        0x00 => {
            let more = leading_zeros(reader.0);
            reader.take(more)?;
            return Some(Frame::Padding(1 + more));
        }
        0x02 | 0x03 => {
            let (largest, delay, count) = (reader.varint()?, reader.varint()?, reader.varint()?);
            let rest = reader.0;
            skip(reader, 1 + 2 * count)?;
            let ranges = &rest[..rest.len() - reader.0.len()];
            skip(reader, if kind == 0x03 { 3 } else { 0 })?;
            return Some(Frame::Ack(Ack {
                largest,
                delay,
                ranges,
            }));
        }
        0x06 => {
            return Some(Frame::Crypto {
                offset: reader.varint()?,
                data: reader.varint_prefixed()?,
            });
        }
        0x08..=0x0f => {
            let id = reader.varint()?;
            let offset = if kind & 4 != 0 { reader.varint()? } else { 0 };
            let data = if kind & 2 != 0 {
                reader.varint_prefixed()?
            } else {
                reader.take(reader.0.len())?
            };
            return Some(Frame::Stream {
                id,
                offset,
                length: data.len(),
                last: kind & 1 != 0,
            });
        }
        0x1c | 0x1d => {
            let code = reader.varint()?;
            skip(reader, u64::from(kind == 0x1c))?;
            reader.varint_prefixed()?;
            return Some(Frame::Close {
                code,
                by_application: kind == 0x1d,
            });
        }
        0x1e => return Some(Frame::HandshakeDone),
        // PING, IMMEDIATE_ACK.
        0x01 | 0x1f => {}
        // Limits, blocks and RETIRE_CONNECTION_ID: one to four integers.
        0x10 | 0x12..=0x14 | 0x16 | 0x17 | 0x19 => skip(reader, 1)?,
        0x05 | 0x11 | 0x15 => skip(reader, 2)?,
        0x04 => skip(reader, 3)?,
        0xaf => skip(reader, 4)?,
        // NEW_TOKEN, DATAGRAM.
        0x07 | 0x31 => drop(reader.varint_prefixed()?),
        // NEW_CONNECTION_ID.
        0x18 => drop((skip(reader, 2)?, reader.prefixed(1)?, reader.take(16)?)),
        // PATH_CHALLENGE, PATH_RESPONSE.
        0x1a | 0x1b => drop(reader.take(8)?),
        _ => return None,
    }
    Some(Frame::Other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ack_covers_its_ranges_and_not_its_gaps() {
        // 9 to 10, then 4 to 6; and after it three bytes of padding.
        let read: Vec<_> = frames(&[2, 10, 0, 1, 1, 1, 2, 0, 0, 0]).collect();
        let [Frame::Ack(ack), Frame::Padding(3)] = read[..] else {
            panic!("expected an ACK and padding");
        };
        assert_eq!(Vec::from_iter(ack.ranges()), [9..11, 4..7]);
    }

    #[test]
    fn padding_of_any_length_ends_at_the_next_frame() {
        for length in 1..70 {
            let payload = [vec![0; length], vec![1], vec![0; 20]].concat();
            let read: Vec<_> = frames(&payload).collect();
            assert!(
                matches!(read[..], [Frame::Padding(first), _, Frame::Padding(20)] if first == length)
            );
        }
    }
}
