//! Lays a connection's CRYPTO streams end to end, so that attribution sees one stream each way:
//! abandoned attempts, then Initial data, then Handshake data.

use std::ops::Range;

use super::connection::Connection;
use super::datagram::Datagram;
use super::header::Level;
use crate::time::MILLI;
use crate::timeline::Turn;
use crate::tls::Ending;
use crate::{PerSide, Side};

/// A CRYPTO frame's own fields, and an ACK frame that may share its packet.
const FRAME_BYTES: u32 = 5;
/// Finished in a CRYPTO frame. A packet with less holds only ACKs.
const FINISHED_BYTES: u32 = 39;

/// Where the streams' parts begin and end.
pub(super) struct Layout {
    /// Where the last attempt's data begins.
    pub(super) hello_start: PerSide<u32>,
    /// The turns of the abandoned attempts.
    pub(super) turns: Vec<Turn>,
    /// Where each side's unreadable Handshake data ends, and how much there is.
    pub(super) opaque: PerSide<Option<Range<u32>>>,
}

impl Connection {
    /// Gives each datagram its offsets.
    pub(super) fn lay_out(&mut self) -> Layout {
        let attempts = self
            .log
            .iter()
            .map(|datagram| datagram.attempt)
            .max()
            .unwrap_or(0);
        let mut layout = Layout {
            hello_start: PerSide::from_fn(|_| 1),
            turns: Vec::new(),
            opaque: PerSide::default(),
        };
        for attempt in 0..attempts {
            self.lay_out_abandoned(attempt, &mut layout);
        }
        let finished = self.unread_finished();
        for side in Side::BOTH {
            let initial = layout.hello_start[side];
            let handshake = initial + self.spaces[0][side].highest;
            self.lay_out_readable(side, attempts, [initial, handshake]);
            if self.spaces[1][side].highest == 0 {
                layout.opaque[side] = self.lay_out_opaque(side, handshake, finished);
            }
        }
        layout
    }

    /// The server's Retry answers the first datagram of the attempt.
    fn lay_out_abandoned(&mut self, attempt: u8, layout: &mut Layout) {
        let mut first = None;
        for (index, datagram) in self
            .log
            .iter_mut()
            .enumerate()
            .filter(|(_, d)| d.attempt == attempt)
        {
            let from = datagram.seen.from;
            let bytes = if datagram.restarts {
                1
            } else {
                datagram.part(Level::Initial).map_or(0, |part| part.bytes)
            };
            let next = &mut layout.hello_start[from];
            (datagram.seen.start, datagram.seen.end) = (*next, *next + bytes);
            *next += bytes;
            if datagram.restarts {
                datagram.seen.answers = first.map(|first| (first, 0));
                layout.turns.push(Turn { from, end: *next });
            } else if first.is_none() && bytes > 0 {
                first = Some(index as u32);
                layout.turns.push(Turn { from, end: *next });
            }
        }
    }

    fn lay_out_readable(&mut self, side: Side, attempt: u8, bases: [u32; 2]) {
        let is_own =
            |datagram: &Datagram| datagram.seen.from == side && datagram.attempt == attempt;
        // Chrome shuffles its ClientHello over its datagrams, which then count in their order.
        let scattered = (self
            .log
            .iter()
            .filter(|d| is_own(d))
            .filter_map(|d| d.part(Level::Initial)))
        .any(|part| {
            part.offsets
                .as_ref()
                .is_some_and(|offsets| offsets.len() > part.bytes as usize)
        });
        let (mut next, total) = (0, self.spaces[0][side].highest);
        for datagram in self.log.iter_mut().filter(|datagram| is_own(datagram)) {
            let mut initial = datagram.crypto(Level::Initial);
            if let (true, Some(part)) = (
                scattered && initial.is_some(),
                datagram.part(Level::Initial),
            ) {
                next = total.min(next + part.bytes);
                initial = Some(next.saturating_sub(part.bytes)..next);
            }
            // A repair may join pieces that lie far apart; the Initial one holds up all the rest.
            let adjoins = |rest: &Range<u32>| {
                initial
                    .as_ref()
                    .is_none_or(|first| first.end == total && rest.start == 0)
            };
            let ranges = [
                initial.clone(),
                datagram.crypto(Level::Handshake).filter(adjoins),
            ];
            let placed = || {
                ranges
                    .iter()
                    .zip(bases)
                    .filter_map(|(range, base)| Some((range.as_ref()?, base)))
            };
            datagram.seen.start = placed()
                .map(|(range, base)| base + range.start)
                .min()
                .unwrap_or(0);
            datagram.seen.end = placed()
                .map(|(range, base)| base + range.end)
                .max()
                .unwrap_or(0);
        }
    }

    /// Without keys: a client has 1-RTT keys once it has sent Finished, so that is in its last
    /// sizeable Handshake packet before its first 1-RTT one.
    fn unread_finished(&self) -> Option<usize> {
        let is_client = |datagram: &Datagram| datagram.seen.from == Side::Client;
        let short = self
            .log
            .iter()
            .position(|datagram| is_client(datagram) && datagram.has_short)?;
        let has_finished = |datagram: &Datagram| {
            datagram.opaque >= FINISHED_BYTES || datagram.crypto(Level::Handshake).is_some()
        };
        self.log[..=short]
            .iter()
            .rposition(|datagram| is_client(datagram) && has_finished(datagram))
    }

    /// Unreadable packets that are too large for an ACK count as new data, in their order.
    fn lay_out_opaque(
        &mut self,
        side: Side,
        base: u32,
        finished: Option<usize>,
    ) -> Option<Range<u32>> {
        let (mut next, mut after_full) = (base, false);
        let until = finished.map_or(self.log.len(), |finished| finished + 1);
        for (index, datagram) in self.log[..until]
            .iter_mut()
            .enumerate()
            .filter(|(_, d)| d.seen.from == side)
        {
            // A client pads each datagram with an Initial packet, perhaps in the packet after it.
            let padded = side == Side::Client
                && datagram.part(Level::Initial).is_some()
                && Some(index) != finished;
            let is_data = !padded
                && (datagram.opaque >= FINISHED_BYTES
                    || after_full && datagram.opaque > FRAME_BYTES);
            if is_data {
                datagram.seen.start = if datagram.seen.is_empty() {
                    next
                } else {
                    datagram.seen.start
                };
                next += datagram.opaque - FRAME_BYTES;
                datagram.seen.end = next;
            }
            after_full = is_data
                && side == Side::Server
                && datagram.payload_bytes >= 1150
                && !datagram.has_short;
        }
        (next > base).then_some(base..next)
    }

    /// Where the Finished messages end, as read or as inferred.
    pub(super) fn ending(&self, layout: &Layout) -> Ending {
        let inferred = self.unread_finished().is_some();
        let finished = PerSide::from_fn(|side| {
            let opaque = layout.opaque[side]
                .as_ref()
                .filter(|_| inferred)
                .map(|range| range.end);
            self.dialogue.finished[side].or(opaque)
        });
        Ending {
            finished,
            server_flight: finished.server,
            ..Ending::default()
        }
    }

    /// Sets what attribution asks of each datagram beyond its offsets.
    pub(super) fn annotate(
        &mut self,
        last: usize,
        complete: bool,
        message_ends: &PerSide<Vec<u32>>,
    ) {
        let largest = PerSide::from_fn(|side| {
            let own = self
                .log
                .iter()
                .filter(|d| d.seen.from == side && !d.seen.is_empty());
            own.map(|datagram| datagram.payload_bytes)
                .max()
                .unwrap_or(0)
                .max(1200)
        });
        for index in 0..self.log.len() {
            let (resent, skipped) = (self.was_resent(index), self.skipped(index));
            let Datagram {
                seen,
                payload_bytes,
                padding,
                opaque,
                has_short,
                ..
            } = &mut self.log[index];
            seen.full = *payload_bytes + 40 >= largest[seen.from] && *padding < 40 && !*has_short;
            seen.unfinished = (*opaque == 0).then(|| !message_ends[seen.from].contains(&seen.end));
            (seen.resent, seen.skipped) = (resent, skipped);
        }
        self.link_client_answers();
        if let Some(answer) = self.answer_to_finished(last).filter(|_| complete) {
            self.log[answer].seen.answers = Some((last as u32, 0));
        }
    }

    /// A client's new attempt answers the Retry, and it has no Handshake keys before the
    /// ServerHello. Both hold even where no ACK can be read.
    fn link_client_answers(&mut self) {
        let first = |from, test: &dyn Fn(&Datagram) -> bool| {
            self.log.iter().position(|d| d.seen.from == from && test(d))
        };
        let hello = first(Side::Server, &|datagram| {
            datagram.crypto(Level::Initial).is_some()
        });
        let has_keys =
            |datagram: &Datagram| datagram.opaque > 0 || datagram.part(Level::Handshake).is_some();
        let pairs = [
            (
                first(Side::Server, &|datagram| datagram.restarts),
                first(Side::Client, &|datagram| datagram.attempt > 0),
            ),
            (hello, first(Side::Client, &has_keys)),
        ];
        for (asked, answer) in pairs
            .into_iter()
            .filter_map(|(asked, answer)| asked.zip(answer))
        {
            if asked < answer {
                self.log[answer]
                    .seen
                    .answers
                    .get_or_insert((asked as u32, 0));
            }
        }
    }

    /// The server's first answer holds its cryptography, and its next does not, so that one
    /// times the path. Without keys it must stand well apart from all else.
    fn answer_to_finished(&self, finished: usize) -> Option<usize> {
        const APART: i64 = 3 * MILLI;
        if self.response.keys.is_some() {
            return self
                .confirmed_by
                .filter(|&at| at > finished && at < self.log.len());
        }
        let is_server = |datagram: &Datagram| datagram.seen.from == Side::Server;
        let before = self.log[..finished].iter().rposition(is_server)?;
        let answer = finished + self.log[finished..].iter().position(is_server)?;
        let at = |index: usize| self.log[index].seen.at;
        // After more than one pause, timers may be sending too.
        let times: Vec<_> = (0..finished)
            .filter(|&index| is_server(&self.log[index]))
            .map(at)
            .collect();
        let calm = times
            .windows(2)
            .filter(|pair| pair[1] - pair[0] >= APART)
            .count()
            <= 1;
        let unrivalled = calm
            && at(finished) - at(before + 1) < APART
            && self.log[answer].opaque < FINISHED_BYTES;
        (unrivalled && at(answer) - at(before) >= APART).then_some(answer)
    }

    /// A datagram's first level with CRYPTO data, and the same side's earlier packets in it.
    fn in_level(
        &self,
        index: usize,
    ) -> Option<(Level, Range<u64>, impl Iterator<Item = &Datagram> + Clone)> {
        let datagram = &self.log[index];
        let level = [Level::Initial, Level::Handshake]
            .into_iter()
            .find(|&level| datagram.crypto(level).is_some())?;
        let alike = move |other: &&Datagram| {
            other.seen.from == datagram.seen.from && other.part(level).is_some()
        };
        Some((
            level,
            datagram.part(level)?.numbers.clone(),
            self.log[..index].iter().filter(alike),
        ))
    }

    /// A repair has a higher number than the packets that followed the original.
    fn was_resent(&self, index: usize) -> Option<bool> {
        let (level, numbers, earlier) = self.in_level(index)?;
        let end = self.log[index].seen.end;
        let ahead = earlier
            .filter(|other| !other.seen.is_empty() && other.seen.start >= end)
            .min_by_key(|other| other.seen.start)?;
        Some(numbers.start > ahead.part(level)?.numbers.start)
    }

    /// Packet numbers that were not seen since the last data of this level.
    fn skipped(&self, index: usize) -> Option<u32> {
        let (level, numbers, earlier) = self.in_level(index)?;
        let numbers_of =
            |datagram: &Datagram| datagram.part(level).map(|part| part.numbers.clone());
        let data = earlier
            .clone()
            .filter(|other| other.crypto(level).is_some())
            .filter_map(numbers_of);
        let from = self.log[index].seen.from;
        let initials = self
            .log
            .iter()
            .filter(|other| other.seen.from == from)
            .filter_map(|d| d.part(Level::Initial));
        // Some stacks number all levels as one, and some do not start at 0.
        let restarts = numbers.start == 0
            || level == Level::Handshake
                && initials.map(|part| part.numbers.end).max() > Some(numbers.start);
        let first_seen = || {
            earlier
                .clone()
                .filter_map(numbers_of)
                .map(|range| range.start)
                .min()
        };
        let since = data
            .map(|range| range.end)
            .max()
            .or(restarts.then_some(0))
            .or_else(first_seen)?;
        let seen = earlier.filter_map(numbers_of).map(|range| {
            range
                .end
                .min(numbers.start)
                .saturating_sub(range.start.max(since))
        });
        u32::try_from(
            numbers
                .start
                .saturating_sub(since)
                .saturating_sub(seen.sum()),
        )
        .ok()
    }
}
