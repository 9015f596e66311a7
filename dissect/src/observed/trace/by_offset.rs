//! Finds the packets that carry some part of a stream, without going through them all.

use std::ops::Range;

use super::CapturedPacket;
use crate::base::limits::NEARBY;
use crate::base::offset::Offset;
use crate::model::{PerSide, Side};

/// One side's packets that carry anything, in the order of its stream. A search looks at
/// [`NEARBY`] of them at most.
#[derive(Debug, Default)]
pub(crate) struct ByOffset(Vec<Entry>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    start: Offset,
    index: u32,
    end: Offset,
    /// The highest end so far, beyond which a search need not go back.
    reach: Offset,
}

impl ByOffset {
    /// Searches give places in `packets`.
    pub(crate) fn of<'a>(
        packets: impl ExactSizeIterator<Item = &'a CapturedPacket>,
    ) -> PerSide<Self> {
        let mut both = PerSide::from_fn(|_| Self(Vec::with_capacity(packets.len())));
        for (index, packet) in (0..).zip(packets).filter(|(_, packet)| !packet.is_empty()) {
            let CapturedPacket { start, end, .. } = *packet;
            both[packet.from].0.push(Entry {
                start,
                index,
                end,
                reach: end,
            });
        }
        for side in Side::BOTH {
            let entries = &mut both[side].0;
            entries.sort_unstable();
            for at in 1..entries.len() {
                entries[at].reach = entries[at].end.max(entries[at - 1].reach);
            }
        }
        both
    }

    /// Those with any of these offsets, in no useful order.
    pub(crate) fn overlapping(
        &self,
        offsets: Range<Offset>,
    ) -> impl Iterator<Item = usize> + Clone + '_ {
        let start = offsets.start;
        let before = &self.0[..self.0.partition_point(|entry| entry.start < offsets.end)];
        (before.iter().rev().take(NEARBY))
            .take_while(move |entry| entry.reach > start)
            .filter(move |entry| entry.end > start)
            .map(Entry::index)
    }

    pub(crate) fn carrying(&self, offset: Offset) -> impl Iterator<Item = usize> + Clone + '_ {
        self.overlapping(offset..offset + 1)
    }

    /// Those that begin at `offset` or later, the nearest first.
    pub(crate) fn from(&self, offset: Offset) -> impl Iterator<Item = usize> + '_ {
        let first = self.0.partition_point(|entry| entry.start < offset);
        self.0[first..].iter().take(NEARBY).map(Entry::index)
    }

    /// What had overtaken the packet at `index`, which ends at `end`: the nearest later data.
    pub(crate) fn overtaking(&self, index: usize, end: Offset) -> Option<usize> {
        self.from(end).find(|&at| at < index)
    }

    /// Those that end by `offset`, the nearest first.
    pub(crate) fn until(&self, offset: Offset) -> impl Iterator<Item = usize> + '_ {
        let before = &self.0[..self.0.partition_point(|entry| entry.start < offset)];
        let nearby = before.iter().rev().take(NEARBY);
        nearby
            .filter(move |entry| entry.end <= offset)
            .map(Entry::index)
    }

    /// The latest packet before the one at `index` that has any of its offsets.
    pub(crate) fn earlier_copy(&self, index: usize, offsets: Range<Offset>) -> Option<usize> {
        let own = (offsets.start, index as u32);
        let at = self
            .0
            .partition_point(|entry| (entry.start, entry.index) < own);
        // However many copies there are, the one before stands next to it.
        let twin = self.0[..at]
            .last()
            .filter(|entry| entry.start == offsets.start);
        let earlier = self.overlapping(offsets).filter(|&other| other < index);
        earlier.chain(twin.map(Entry::index)).max()
    }
}

impl Entry {
    fn index(&self) -> usize {
        self.index as usize
    }
}
