//! Which offsets of a stream have been seen.

use std::ops::Range;

use crate::base::offset::Offset;

/// Offsets in a block of the bitmap.
const BLOCK: u32 = 512;
type Block = [u64; BLOCK as usize / 64];

/// A range, which is all that bytes in order need, and a sparse bitmap for the rest. Adding
/// costs the same however finely a sender cuts its data.
#[derive(Debug, Default)]
pub(crate) struct Coverage {
    run: Range<u32>,
    /// By number, in order.
    blocks: Vec<(u32, Box<Block>)>,
}

impl Coverage {
    /// Adds `range`, and returns how many of its offsets are new.
    pub(crate) fn add(&mut self, range: Range<Offset>) -> u32 {
        if range.is_empty() {
            return 0;
        } else if self.run.is_empty() {
            self.run = range.start.0..range.start.0;
        }
        if self.blocks.is_empty() && range.start.0 == self.run.end {
            self.run.end = range.end.0;
            return range.end - range.start;
        }
        let new = self
            .holes(range.clone())
            .map(|hole| hole.end - hole.start)
            .sum();
        let range = range.start.0..range.end.0;
        if range.start <= self.run.end && self.run.start <= range.end {
            let end = self.first_hole(range.end.max(self.run.end)..u32::MAX);
            self.run = self.run.start.min(range.start)..end;
            let passed =
                self.place(self.run.start.div_ceil(BLOCK))..self.place(self.run.end / BLOCK);
            self.blocks.drain(passed.start.min(passed.end)..passed.end);
        } else if new > 0 {
            self.mark(range);
        }
        new
    }

    /// Where the block with this number is, or would be. Mostly they follow without a gap.
    fn place(&self, number: u32) -> usize {
        let guess = self
            .blocks
            .first()
            .map_or(0, |&(first, _)| number.saturating_sub(first) as usize);
        match self.blocks.get(guess) {
            Some(&(own, _)) if own == number => guess,
            _ => self.blocks.partition_point(|&(own, _)| own < number),
        }
    }

    fn mark(&mut self, range: Range<u32>) {
        for number in range.start / BLOCK..=(range.end - 1) / BLOCK {
            let place = self.place(number);
            if self.blocks.get(place).is_none_or(|&(own, _)| own != number) {
                self.blocks.insert(place, (number, Box::default()));
            }
            let block = &mut self.blocks[place].1;
            for (word, first) in block.iter_mut().zip((number * BLOCK..).step_by(64)) {
                let below = |offset: u32| !u64::MAX.unbounded_shl(offset.saturating_sub(first));
                *word |= below(range.end) & !below(range.start);
            }
        }
    }

    /// The parts of `within` that have not been seen.
    pub(crate) fn holes(&self, within: Range<Offset>) -> impl Iterator<Item = Range<Offset>> + '_ {
        let (mut next, end) = (within.start.0, within.end.0);
        std::iter::from_fn(move || {
            let start = self.first_hole(next..end);
            next = self.first_seen(start..end);
            (start < next).then_some(Offset(start)..Offset(next))
        })
    }

    pub(crate) fn has_any(&self, within: Range<Offset>) -> bool {
        !within.is_empty() && self.holes(within.clone()).next() != Some(within)
    }

    pub(crate) fn first_hole_from(&self, offset: Offset) -> Offset {
        Offset(self.first_hole(offset.0..u32::MAX))
    }

    /// The end of `within` if it has none.
    fn first_hole(&self, within: Range<u32>) -> u32 {
        let mut at = within.start;
        while at < within.end {
            if self.run.contains(&at) {
                at = self.run.end;
                continue;
            }
            let block = self
                .blocks
                .get(self.place(at / BLOCK))
                .filter(|(own, _)| *own == at / BLOCK);
            let word = block.map_or(0, |(_, block)| block[(at % BLOCK / 64) as usize]);
            match (word >> (at % 64)).trailing_ones() {
                0 => return at,
                seen => at = at.saturating_add(seen),
            }
        }
        within.end
    }

    /// The end of `within` if it has none. Its start must be a hole.
    fn first_seen(&self, within: Range<u32>) -> u32 {
        let in_run = Some(self.run.start).filter(|&start| start > within.start);
        let end = in_run.map_or(within.end, |start| start.min(within.end));
        if end <= within.start {
            return within.end;
        }
        let blocks = self.blocks[self.place(within.start / BLOCK)..].iter();
        let blocks = blocks.take_while(|(number, _)| *number <= (end - 1) / BLOCK);
        let words =
            blocks.flat_map(|(number, block)| block.iter().zip((number * BLOCK..).step_by(64)));
        let mut seen = words.filter_map(|(word, first)| {
            let later = word & u64::MAX.unbounded_shl(within.start.saturating_sub(first));
            (later != 0).then(|| first + later.trailing_zeros())
        });
        seen.next().map_or(end, |seen| seen.min(end))
    }

    pub(crate) fn memory(&self) -> usize {
        2 * self.blocks.len() * size_of::<Block>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coverage_agrees_with_a_plain_bitmap() {
        const SIZE: u32 = 2000;
        let mut random = fastrand::Rng::with_seed(2);
        for round in 0..200 {
            let (mut coverage, mut seen) = (Coverage::default(), [false; SIZE as usize]);
            for _ in 0..30 {
                let start = random.u32(..1300);
                let range = start..start + random.u32(..[3, 70, 700][round % 3]);
                let new =
                    (range.clone()).filter(|&i| !std::mem::replace(&mut seen[i as usize], true));
                assert_eq!(
                    coverage.add(Offset(range.start)..Offset(range.end)),
                    new.count() as u32
                );
            }
            let from = random.u32(..1000);
            let unseen = (from..SIZE).filter(|&i| !seen[i as usize]);
            let holes = coverage.holes(Offset(from)..Offset(SIZE));
            assert!(holes.flat_map(|hole| hole.start.0..hole.end.0).eq(unseen));
        }
    }
}
