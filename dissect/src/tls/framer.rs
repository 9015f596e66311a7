//! Cuts one direction's handshake bytes into messages.

use std::ops::Range;

use super::certificates::ChainCache;
use super::dialogue::{Dialogue, Received};
use super::message::HEADER_BYTES;
use crate::base::limits::MESSAGE_BYTES;
use crate::base::offset::Offset;
use crate::model::{Limit, Side};

use crate::base::reader::Reader;

/// Room is made at once for this much of a message, whose header may claim any length, and for the
/// start of the next one, which comes in the same datagram.
const RESERVED_BYTES: usize = 16 << 10;
const NEXT_BYTES: usize = 1500;

/// The start of a message that has not all arrived.
#[derive(Debug, Default)]
pub(crate) struct Framer {
    pending: Vec<u8>,
    /// Positions in `pending` that the capture lacks.
    unknown: Vec<Range<usize>>,
    /// Where the next message starts is not known, so only whole messages are accepted.
    adrift: bool,
}

impl Framer {
    /// Forgets the unfinished message, because some of it is lost.
    pub(super) fn lose_place(&mut self) {
        self.pending.clear();
        self.unknown.clear();
        self.adrift = true;
    }

    /// Takes plain bytes, and hands over each message that is then whole. `unknown` are positions
    /// in them, and `end` is the stream offset that they reach.
    pub(crate) fn feed(
        &mut self,
        (bytes, unknown): (&[u8], impl Iterator<Item = Range<usize>>),
        from: Side,
        end: Offset,
        dialogue: &mut Dialogue,
        chains: &mut ChainCache,
    ) {
        let base = self.pending.len();
        self.unknown
            .extend(unknown.map(|range| base + range.start..base + range.end));
        // Whole messages, which most records hold, are read where they lie.
        if base > 0 {
            self.pending.extend_from_slice(bytes);
        }
        let all = if base > 0 { &self.pending } else { bytes };
        let Some(at) = self.cut(all, from, end, dialogue, chains) else {
            return self.lose_place();
        };
        self.adrift = false;
        match base {
            0 => self.pending.extend_from_slice(&bytes[at..]),
            _ => drop(self.pending.drain(..at)),
        }
        if let Some((_, length)) = header(&self.pending) {
            let whole = (HEADER_BYTES + length).min(RESERVED_BYTES) + bytes.len().min(NEXT_BYTES);
            self.pending
                .reserve(whole.saturating_sub(self.pending.len()));
        }
        self.unknown.retain_mut(|range| {
            *range = range.start.saturating_sub(at)..range.end.saturating_sub(at);
            range.end > 0
        });
    }

    /// Returns how many bytes the whole messages took, or None if the place is lost.
    fn cut(
        &self,
        bytes: &[u8],
        from: Side,
        end: Offset,
        dialogue: &mut Dialogue,
        chains: &mut ChainCache,
    ) -> Option<usize> {
        if self.adrift && !(self.unknown.is_empty() && is_whole_messages(bytes)) {
            return None;
        }
        let mut at = 0;
        while let Some((kind, length)) = header(&bytes[at..]) {
            let start = at + HEADER_BYTES;
            let hole = self.unknown.iter().find(|range| range.end > at);
            let known_until = hole.map_or(usize::MAX, |range| range.start);
            if known_until < start {
                return None;
            }
            if length > MESSAGE_BYTES {
                dialogue.note_limit(from, end, Limit::MessageBytes);
                return None;
            }
            dialogue.note_header(from, kind, length);
            let Some(left) = bytes.len().checked_sub(start + length) else {
                break;
            };
            at = start + length;
            let (body, end) = (&bytes[start..at.min(known_until)], end - left as u32);
            dialogue.receive(
                from,
                Received {
                    kind,
                    length,
                    body,
                    end,
                },
                chains,
            );
        }
        Some(at)
    }

    pub(crate) fn memory(&self) -> usize {
        self.pending.capacity()
    }
}

fn header(bytes: &[u8]) -> Option<(u8, usize)> {
    let mut reader = Reader(bytes);
    Some((reader.u8()?, reader.number(3)?))
}

fn is_whole_messages(mut bytes: &[u8]) -> bool {
    while let Some((1..=25, length)) = header(bytes) {
        match bytes.get(HEADER_BYTES + length..) {
            Some(rest) => bytes = rest,
            None => return false,
        }
    }
    bytes.is_empty()
}
