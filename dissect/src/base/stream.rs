//! Puts one direction's bytes in order, and remembers which of them the capture lacks.

use std::ops::Range;

use crate::base::coverage::Coverage;
use crate::base::limits::REORDER_BYTES;
use crate::base::offset::Offset;

/// Ordered bytes that have not been consumed yet. Where copies overlap, the first one stands.
#[derive(Debug, Default)]
pub(crate) struct Stream {
    /// From `head` on, the bytes in order; behind them, in place, those that came ahead of a hole.
    buffer: Vec<u8>,
    /// How much of `buffer` is consumed, and how much is in order.
    head: usize,
    ordered: usize,
    /// The offset just past the ordered bytes.
    end: Offset,
    /// What came ahead of a hole, and how much of that the capture kept.
    ahead: Option<Box<[Coverage; 2]>>,
    /// Offsets that the capture cut off or missed, in order. `buffer` holds zeros there.
    unknown: Vec<Range<Offset>>,
}

impl Stream {
    pub(crate) fn starting_at(offset: Offset) -> Self {
        Self {
            end: offset,
            ..Self::default()
        }
    }

    /// Adds `length` bytes at `offset`, of which the capture kept `captured`. Returns false if
    /// they lie too far past a hole to be held.
    pub(crate) fn insert(&mut self, offset: Offset, captured: &[u8], length: u32) -> bool {
        let Some(end) = offset.0.checked_add(length).map(Offset) else {
            return false;
        };
        if end <= self.end {
            return true;
        } else if offset - self.end >= REORDER_BYTES {
            return false;
        }
        let start = offset.max(self.end);
        let captured = captured
            .get((start - offset) as usize..)
            .unwrap_or_default();
        let captured = &captured[..captured.len().min((end - start) as usize)];
        if self.buffer.capacity() < self.ordered + (end - self.end) as usize {
            self.compact();
        }
        if start == self.end && self.ahead.is_none() {
            self.buffer.extend_from_slice(captured);
            self.mark_unknown(start + captured.len() as u32..end);
            self.advance(end);
        } else {
            self.hold(start..end, captured);
            self.release();
        }
        true
    }

    /// Renumbers the unconsumed bytes so that they end at `end`. None may be held past a hole.
    pub(crate) fn move_end_to(&mut self, end: Offset) {
        let distance = end - std::mem::replace(&mut self.end, end);
        for range in &mut self.unknown {
            *range = range.start + distance..range.end + distance;
        }
    }

    /// Gives up on the holes before `offset`. Returns whether there were any.
    pub(crate) fn skip_holes(&mut self, offset: Offset) -> bool {
        let skips = offset > self.end && offset - self.end <= REORDER_BYTES;
        if skips {
            self.hold(self.end..offset, &[]);
            self.release();
        }
        skips
    }

    fn hold(&mut self, offsets: Range<Offset>, captured: &[u8]) {
        let (ordered, end) = (self.ordered, self.end);
        let position = |offset: Offset| ordered + (offset - end) as usize;
        self.buffer
            .resize(self.buffer.len().max(position(offsets.end)), 0);
        let [came, kept] = &mut **self.ahead.get_or_insert_default();
        let kept_offsets = offsets.start..offsets.start + captured.len() as u32;
        for new in kept.holes(kept_offsets.clone()) {
            let bytes =
                &captured[(new.start - offsets.start) as usize..][..(new.end - new.start) as usize];
            self.buffer[position(new.start)..position(new.end)].copy_from_slice(bytes);
        }
        kept.add(kept_offsets);
        came.add(offsets);
    }

    /// Moves the end past the held bytes that now follow it.
    fn release(&mut self) {
        let Some(ahead) = self.ahead.take() else {
            return;
        };
        let [came, kept] = &*ahead;
        let end = came.first_hole_from(self.end);
        for unknown in kept.holes(self.end..end) {
            self.mark_unknown(unknown);
        }
        self.advance(end);
        self.ahead = Some(ahead).filter(|_| self.buffer.len() > self.ordered);
    }

    fn mark_unknown(&mut self, offsets: Range<Offset>) {
        if !offsets.is_empty() {
            self.unknown.push(offsets);
        }
    }

    fn advance(&mut self, end: Offset) {
        self.ordered += (end - std::mem::replace(&mut self.end, end)) as usize;
        self.buffer.resize(self.buffer.len().max(self.ordered), 0);
    }

    /// Drops the consumed bytes, unless moving the rest would cost more than they took to come.
    fn compact(&mut self) {
        if self.ahead.is_none() || self.head >= self.buffer.len() - self.head {
            self.buffer.drain(..self.head);
            self.ordered -= std::mem::take(&mut self.head);
        }
    }

    /// The unconsumed bytes, with zeros where they are unknown.
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.buffer[self.head..self.ordered]
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[self.head..self.ordered]
    }

    /// The offset of the first unconsumed byte.
    pub(crate) fn start(&self) -> Offset {
        self.end - self.bytes().len() as u32
    }

    /// The offset up to which there is no hole.
    pub(crate) fn end(&self) -> Offset {
        self.end
    }

    pub(crate) fn consume(&mut self, count: usize) {
        self.head += count;
        if self.head == self.buffer.len() {
            self.buffer.clear();
            (self.head, self.ordered) = (0, 0);
        }
        let start = self.start();
        let passed = self.unknown.partition_point(|range| range.end <= start);
        self.unknown.drain(..passed);
    }

    /// Makes room for the unconsumed bytes to grow to `length` in one allocation.
    pub(crate) fn expect(&mut self, length: usize) {
        self.buffer
            .reserve_exact((self.head + length).saturating_sub(self.buffer.len()));
    }

    /// The unknown parts of `within`, all as positions in [`Self::bytes`].
    pub(crate) fn unknown(&self, within: Range<usize>) -> impl Iterator<Item = Range<usize>> + '_ {
        let start = self.start();
        let position = move |offset: Offset| (offset - start) as usize;
        let first = (self.unknown).partition_point(|range| position(range.end) <= within.start);
        (self.unknown[first..].iter())
            .take_while(move |range| position(range.start) < within.end)
            .map(move |r| position(r.start).max(within.start)..position(r.end).min(within.end))
            .filter(|range| !range.is_empty())
    }

    pub(crate) fn is_known(&self, within: Range<usize>) -> bool {
        self.unknown(within).next().is_none()
    }

    pub(crate) fn memory(&self) -> usize {
        let ahead = self.ahead.iter().flat_map(|ahead| ahead.iter());
        self.buffer.capacity()
            + ahead.map(Coverage::memory).sum::<usize>()
            + size_of_val(&self.unknown[..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_order_and_overlap_give_the_same_bytes() {
        let mut random = fastrand::Rng::with_seed(1);
        let text: Vec<u8> = (0..500).map(|_| random.u8(..)).collect();
        for _ in 0..200 {
            let mut pieces: Vec<_> = (0..500).step_by(20).collect();
            random.shuffle(&mut pieces);
            let (mut stream, mut read) = (Stream::default(), Vec::new());
            for start in pieces {
                let piece = &text[start..(start + random.usize(20..60)).min(500)];
                stream.insert(Offset(start as u32), piece, piece.len() as u32);
                let count = random.usize(..=stream.bytes().len());
                read.extend_from_slice(&stream.bytes()[..count]);
                stream.consume(count);
            }
            read.extend_from_slice(stream.bytes());
            assert_eq!(read, text);
        }
    }

    #[test]
    fn cut_and_missed_bytes_are_unknown() {
        let mut stream = Stream::default();
        stream.insert(Offset(0), b"ab", 4);
        stream.insert(Offset(6), b"gh", 2);
        assert!(stream.skip_holes(Offset(8)));
        assert_eq!(stream.bytes(), b"ab\0\0\0\0gh");
        assert!(stream.is_known(0..2) && stream.is_known(6..8));
        assert!(!stream.is_known(3..4) && !stream.is_known(5..7));
    }
}
