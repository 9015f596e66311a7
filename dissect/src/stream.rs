//! Puts one direction's bytes in order, and remembers which of them the capture lacks.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::limits::REORDER_BYTES;

/// Ordered bytes that have not been consumed yet. Where copies overlap, the first one stands.
#[derive(Debug, Default)]
pub(crate) struct Stream {
    buffer: Vec<u8>,
    /// How much of `buffer` is consumed.
    head: usize,
    /// The offset just past `buffer`.
    end: u32,
    /// What came ahead of a hole: the captured bytes, and the length on the wire.
    ahead: BTreeMap<u32, (Box<[u8]>, u32)>,
    ahead_bytes: usize,
    /// Offsets that the capture cut off or missed, in order. `buffer` holds zeros there.
    unknown: Vec<Range<u32>>,
}

impl Stream {
    pub(crate) fn starting_at(offset: u32) -> Self {
        Self {
            end: offset,
            ..Self::default()
        }
    }

    /// Adds `length` bytes at `offset`, of which the capture kept `captured`.
    pub(crate) fn insert(&mut self, offset: u32, captured: &[u8], length: u32) {
        if offset <= self.end {
            self.append(offset, captured, length);
            self.drain_ahead();
        } else if offset - self.end < REORDER_BYTES && self.ahead_bytes < REORDER_BYTES as usize {
            let held = self.ahead.entry(offset).or_default();
            if length > held.1 {
                self.ahead_bytes += captured.len() + size_of_val(held);
                *held = (captured.into(), length);
            }
        }
    }

    /// Gives up on the holes before `offset`. Returns whether there were any.
    pub(crate) fn skip_holes(&mut self, offset: u32) -> bool {
        if offset <= self.end || offset - self.end > REORDER_BYTES {
            return false;
        }
        while self.end < offset {
            let next = self
                .ahead
                .keys()
                .next()
                .map_or(offset, |&at| at.min(offset));
            self.append(self.end, &[], next - self.end);
            self.drain_ahead();
        }
        true
    }

    fn append(&mut self, offset: u32, captured: &[u8], length: u32) {
        let old = self.end - offset;
        let Some(end) = offset.checked_add(length).filter(|_| length > old) else {
            return;
        };
        let new = (length - old) as usize;
        if self.buffer.capacity() - self.buffer.len() < new {
            self.buffer.drain(..self.head);
            self.head = 0;
        }
        let captured = captured.get(old as usize..).unwrap_or_default();
        let captured = &captured[..captured.len().min(new)];
        self.buffer.extend_from_slice(captured);
        if captured.len() < new {
            self.unknown.push(self.end + captured.len() as u32..end);
            self.buffer
                .resize(self.buffer.len() + new - captured.len(), 0);
        }
        self.end = end;
    }

    fn drain_ahead(&mut self) {
        while let Some(first) = self.ahead.first_entry().filter(|e| *e.key() <= self.end) {
            let (offset, (captured, length)) = first.remove_entry();
            self.append(offset, &captured, length);
        }
        if self.ahead.is_empty() {
            self.ahead_bytes = 0;
        }
    }

    /// The unconsumed bytes, with zeros where they are unknown.
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.buffer[self.head..]
    }

    /// The offset of the first unconsumed byte.
    pub(crate) fn start(&self) -> u32 {
        self.end - self.bytes().len() as u32
    }

    /// The offset up to which there is no hole.
    pub(crate) fn end(&self) -> u32 {
        self.end
    }

    pub(crate) fn consume(&mut self, count: usize) {
        self.head += count;
        if self.head == self.buffer.len() {
            self.buffer.clear();
            self.head = 0;
        }
        let start = self.start();
        self.unknown.retain(|range| range.end > start);
    }

    /// Makes room for the unconsumed bytes to grow to `length` in one allocation.
    pub(crate) fn expect(&mut self, length: usize) {
        self.buffer
            .reserve_exact(length.saturating_sub(self.bytes().len()));
    }

    /// The unknown parts of `within`, all as positions in [`Self::bytes`].
    pub(crate) fn unknown(&self, within: Range<usize>) -> impl Iterator<Item = Range<usize>> + '_ {
        let start = self.start();
        let position = move |offset: u32| offset.saturating_sub(start) as usize;
        (self.unknown.iter())
            .map(move |r| position(r.start).max(within.start)..position(r.end).min(within.end))
            .filter(|range| !range.is_empty())
    }

    pub(crate) fn is_known(&self, within: Range<usize>) -> bool {
        self.unknown(within).next().is_none()
    }

    pub(crate) fn memory(&self) -> usize {
        self.buffer.capacity() + self.ahead_bytes + size_of_val(&self.unknown[..])
    }
}

/// Which offsets have been seen.
#[derive(Debug, Default)]
pub(crate) struct Coverage(Vec<Range<u32>>);

impl Coverage {
    /// Adds `range`, and returns how many of its offsets are new.
    pub(crate) fn add(&mut self, range: Range<u32>) -> u32 {
        if range.is_empty() {
            return 0;
        }
        if let Some(last) = self.0.last_mut().filter(|last| last.end == range.start) {
            last.end = range.end;
            return range.end - range.start;
        }
        let first = self.0.partition_point(|r| r.end < range.start);
        let last = self.0.partition_point(|r| r.start <= range.end);
        let touched = &self.0[first..last];
        let old: u32 = (touched.iter())
            .map(|r| r.end.min(range.end) - r.start.max(range.start))
            .sum();
        let start = touched
            .first()
            .map_or(range.start, |r| r.start.min(range.start));
        let end = touched.last().map_or(range.end, |r| r.end.max(range.end));
        self.0.splice(first..last, std::iter::once(start..end));
        range.end - range.start - old
    }

    /// The parts of `within` that have not been seen.
    pub(crate) fn holes(&self, within: Range<u32>) -> impl Iterator<Item = Range<u32>> + '_ {
        let starts = std::iter::once(0).chain(self.0.iter().map(|r| r.end));
        let ends = self.0.iter().map(|r| r.start).chain([u32::MAX]);
        (starts.zip(ends))
            .map(move |(start, end)| start.max(within.start)..end.min(within.end))
            .filter(|hole| !hole.is_empty())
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
                stream.insert(start as u32, piece, piece.len() as u32);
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
        stream.insert(0, b"ab", 4);
        stream.insert(6, b"gh", 2);
        assert!(stream.skip_holes(8));
        assert_eq!(stream.bytes(), b"ab\0\0\0\0gh");
        assert!(stream.is_known(0..2) && stream.is_known(6..8));
        assert!(!stream.is_known(3..4) && !stream.is_known(5..7));
    }

    #[test]
    fn coverage_agrees_with_a_bitmap() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..200 {
            let (mut coverage, mut seen) = (Coverage::default(), [false; 120]);
            for _ in 0..12 {
                let start = random.u32(..100);
                let range = start..start + random.u32(..20);
                let new =
                    (range.clone()).filter(|&i| !std::mem::replace(&mut seen[i as usize], true));
                assert_eq!(coverage.add(range), new.count() as u32);
            }
            let unseen = (0..120).filter(|&i| !seen[i as usize]);
            assert!(coverage.holes(0..120).flatten().eq(unseen));
        }
    }
}
