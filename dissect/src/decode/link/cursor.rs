//! A place in a frame, which knows how much the snap length cut off.

use std::ops::Range;

use super::Skip;

#[derive(Clone, Copy, Debug)]
pub(super) struct Cursor<'a> {
    /// The captured bytes from here to the end of the enclosing layer.
    bytes: &'a [u8],
    /// How many there were on the wire; never fewer.
    wire_len: usize,
    offset: usize,
    /// No inner length field may reach past `wire_len`.
    has_firm_end: bool,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(bytes: &'a [u8], wire_len: usize) -> Self {
        Self {
            bytes,
            wire_len: wire_len.max(bytes.len()),
            offset: 0,
            has_firm_end: false,
        }
    }

    pub(super) fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub(super) fn wire_len(&self) -> usize {
        self.wire_len
    }

    /// Where `bytes` is in the frame.
    pub(super) fn range(&self) -> Range<u32> {
        self.offset as u32..(self.offset + self.bytes.len()) as u32
    }

    /// The next bytes, without moving.
    pub(super) fn peek<const N: usize>(&self) -> Result<[u8; N], Skip> {
        self.bytes
            .first_chunk()
            .copied()
            .ok_or_else(|| self.short())
    }

    pub(super) fn take<const N: usize>(&mut self) -> Result<[u8; N], Skip> {
        let bytes = self.peek()?;
        self.skip(N)?;
        Ok(bytes)
    }

    pub(super) fn take_u16(&mut self) -> Result<u16, Skip> {
        self.take().map(u16::from_be_bytes)
    }

    /// Moves over `count` bytes that were on the wire, captured or not.
    pub(super) fn skip(&mut self, count: usize) -> Result<(), Skip> {
        self.wire_len = self.wire_len.checked_sub(count).ok_or(Skip::Damaged)?;
        self.bytes = self.bytes.get(count..).unwrap_or_default();
        self.offset += count;
        Ok(())
    }

    /// Applies a header's length field. Less than is left drops padding and trailers. More means
    /// that a mirror or packet broker cut the packet before the capture saw it.
    pub(super) fn set_wire_len(&mut self, length: usize) {
        if length < self.wire_len || !self.has_firm_end {
            self.wire_len = length;
        }
        self.bytes = self.bytes.get(..length).unwrap_or(self.bytes);
    }

    /// Applies a length field that outranks those inside it.
    pub(super) fn end_after(&mut self, length: usize) {
        self.set_wire_len(length);
        self.has_firm_end = true;
    }

    /// Why a header is not all there.
    pub(super) fn short(&self) -> Skip {
        if self.bytes.len() < self.wire_len {
            Skip::Cut
        } else {
            Skip::Damaged
        }
    }
}
