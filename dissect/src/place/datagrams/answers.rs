//! Which datagram each one answers.

use super::log::Log;
use crate::base::coverage::Coverage;
use crate::base::limits::NEARBY;
use crate::base::offset::Offset;
use crate::base::time::Nanos;
use crate::model::{PerSide, Side};

/// A datagram, and one that cannot have left before it arrived.
#[derive(Clone, Copy)]
pub(super) struct Exchange {
    pub(super) asked: usize,
    pub(super) answer: usize,
    /// For how long the answer says that it was held.
    pub(super) held: Nanos,
    pub(super) basis: Link,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Link {
    /// An ACK names it as the highest packet received.
    Acknowledged,
    /// The answer needed what it carried.
    Needed,
    /// The answer is the usual reaction to it, but may have been sent for another reason.
    Likely,
}

impl Log {
    /// Also notes for each part which ACK covered it, or passed over it.
    pub(super) fn match_answers(&mut self) -> Vec<Exchange> {
        let mut exchanges = Vec::with_capacity(self.entries.len());
        let mut streams = PerSide::<Stream>::default();
        let mut unacknowledged = PerSide::from_fn(|_| Vec::with_capacity(self.entries.len()));
        for answer in 0..self.entries.len() {
            let from = self.entries[answer].captured.from;
            self.apply_acks(answer, &mut unacknowledged[from.other()], &mut exchanges);
            let contents = &self.entries[answer].contents;
            let needed = streams[from.other()].newly_needed(contents.has_received);
            let named = contents.answers.and_then(|prompt| {
                let asked = self.find(from.other(), prompt.fingerprint, answer)?;
                let basis = if prompt.is_certain {
                    Link::Needed
                } else {
                    Link::Likely
                };
                Some((asked, basis))
            });
            // A guess also stands in for what only it shows the answer to have needed.
            let needed = needed.filter(|_| !contents.has_sent_all || named.is_none());
            let links = named
                .into_iter()
                .chain(needed.map(|asked| (asked, Link::Needed)));
            exchanges.extend(links.map(|(asked, basis)| Exchange {
                asked,
                answer,
                held: Nanos::ZERO,
                basis,
            }));

            streams[from].add(answer, contents);
            let parts = contents.parts.iter().enumerate();
            let numbered = parts.filter(|(_, part)| part.numbers.is_some());
            unacknowledged[from].extend(numbered.map(|(part, _)| (answer, part)));
            let excess = unacknowledged[from].len().saturating_sub(2 * NEARBY);
            unacknowledged[from].drain(..excess);
        }
        exchanges
    }

    /// `unacknowledged` are the other side's parts, each as an entry and a place in it.
    fn apply_acks(
        &mut self,
        answer: usize,
        unacknowledged: &mut Vec<(usize, usize)>,
        exchanges: &mut Vec<Exchange>,
    ) {
        let (earlier, rest) = self.entries.split_at_mut(answer);
        let contents = &rest[0].contents;
        for own in &contents.parts {
            let Some(ack) = &own.ack else {
                continue;
            };
            unacknowledged.retain(|&(asked, place)| {
                let entry = &mut earlier[asked];
                let part = &entry.contents.parts[place];
                let is_addressed =
                    part.space == own.space && entry.contents.attempt == contents.attempt;
                let Some(number) = part.number().filter(|_| is_addressed) else {
                    return true;
                };
                if !ack.covers(number) {
                    entry.receipts[place].was_passed_over |= number < ack.largest();
                    return true;
                }
                entry.receipts[place].by = Some(answer);
                entry.marks.acknowledged = true;
                exchanges.extend((number == ack.largest()).then_some(Exchange {
                    asked,
                    answer,
                    held: ack.delay,
                    basis: Link::Acknowledged,
                }));
                false
            });
        }
    }

    fn find(&self, from: Side, fingerprint: u32, before: usize) -> Option<usize> {
        (0..before).rev().take(2 * NEARBY).find(|&index| {
            let captured = &self.entries[index].captured;
            (captured.from, captured.fingerprint) == (from, fingerprint)
        })
    }
}

/// How far one side's readable messages are whole, were no datagram lost.
#[derive(Default)]
struct Stream {
    attempt: u8,
    coverage: Coverage,
    /// Each datagram that took it further, with where to.
    progress: Vec<(Offset, usize)>,
    /// How much of it the other side has shown to have.
    needed: Offset,
}

impl Stream {
    fn add(&mut self, index: usize, contents: &crate::observed::trace::Datagram) {
        if contents.attempt > self.attempt {
            *self = Self {
                attempt: contents.attempt,
                ..Self::default()
            };
        }
        let readable = contents.parts.iter().filter(|part| part.numbers.is_some());
        let pieces = readable.flat_map(|part| &part.pieces);
        if pieces.fold(0, |sum, piece| sum + self.coverage.add(piece.clone())) > 0 {
            let whole = self.coverage.first_hole_from(Offset::FIRST);
            self.progress.push((whole, index));
        }
    }

    /// The earliest datagram that can have completed the stream up to `offset`, unless an earlier
    /// answer needed as much.
    fn newly_needed(&mut self, offset: Offset) -> Option<usize> {
        if offset <= self.needed {
            return None;
        }
        self.needed = offset;
        let at = self.progress.partition_point(|&(whole, _)| whole < offset);
        Some(self.progress.get(at)?.1)
    }
}
