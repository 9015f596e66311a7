//! Lays a connection's CRYPTO streams end to end, so that attribution sees one stream each way:
//! abandoned attempts, then Initial data, then Handshake data.

use std::ops::Range;

use super::connection::Connection;
use super::datagram::Datagram;
use super::header::Level;
use crate::base::offset::Offset;
use crate::model::{PerSide, Side};
use crate::observed::trace::{NamedAnswer, Turn};
use crate::tls::Milestones;

/// A CRYPTO frame's own fields, and an ACK frame that may share its packet.
const FRAME_BYTES: u32 = 5;
/// Finished in a CRYPTO frame. A packet with less holds only ACKs.
pub(super) const FINISHED_BYTES: u32 = 39;

/// A datagram this near to the 1,200 bytes that every path carries was full. A judgement.
const NEARLY_FULL_BYTES: u32 = 1150;

/// Where the streams' parts begin and end.
pub(super) struct Layout {
    /// Where the last attempt's data begins.
    pub(super) hello_start: PerSide<Offset>,
    /// The turns of the abandoned attempts.
    pub(super) turns: Vec<Turn>,
    /// Where each side's unreadable Handshake data ends, and how much there is.
    pub(super) opaque: PerSide<Option<Range<Offset>>>,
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
            hello_start: PerSide::from_fn(|_| Offset::FIRST),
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
            let from = datagram.captured.from;
            let bytes = if datagram.restarts {
                1
            } else {
                datagram.part(Level::Initial).map_or(0, |part| part.bytes)
            };
            let next = &mut layout.hello_start[from];
            (datagram.captured.start, datagram.captured.end) = (*next, *next + bytes);
            *next += bytes;
            if datagram.restarts {
                datagram.captured.named_answer = first.map(NamedAnswer::at_once);
                layout.turns.push(Turn { from, end: *next });
            } else if first.is_none() && bytes > 0 {
                first = Some(index);
                layout.turns.push(Turn { from, end: *next });
            }
        }
    }

    fn lay_out_readable(&mut self, side: Side, attempt: u8, bases: [Offset; 2]) {
        let is_own =
            |datagram: &Datagram| datagram.captured.from == side && datagram.attempt == attempt;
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
            // A retransmission may join pieces that lie far apart; the Initial one holds up all the rest.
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
            datagram.captured.start = placed()
                .map(|(range, base)| base + range.start)
                .min()
                .unwrap_or_default();
            datagram.captured.end = placed()
                .map(|(range, base)| base + range.end)
                .max()
                .unwrap_or_default();
        }
    }

    /// Without keys: a client has 1-RTT keys once it has sent Finished, so that is in its last
    /// sizeable Handshake packet before its first 1-RTT one. If that was dropped, it is in the next.
    fn unread_finished(&self) -> Option<usize> {
        let is_client = |datagram: &Datagram| datagram.captured.from == Side::Client;
        let short = self
            .log
            .iter()
            .position(|datagram| is_client(datagram) && datagram.has_short)?;
        let has_finished = |datagram: &Datagram| {
            datagram.opaque >= FINISHED_BYTES || datagram.crypto(Level::Handshake).is_some()
        };
        let fits = |datagram: &Datagram| is_client(datagram) && has_finished(datagram);
        let repair = || Some(short + self.log[short..].iter().position(fits)?);
        self.log[..=short].iter().rposition(fits).or_else(repair)
    }

    /// Unreadable packets that are too large for an ACK count as new data, in their order.
    fn lay_out_opaque(
        &mut self,
        side: Side,
        base: Offset,
        finished: Option<usize>,
    ) -> Option<Range<Offset>> {
        let (mut next, mut after_full) = (base, false);
        let until = finished.map_or(self.log.len(), |finished| finished + 1);
        for (index, datagram) in self.log[..until]
            .iter_mut()
            .enumerate()
            .filter(|(_, d)| d.captured.from == side)
        {
            // A client pads each datagram with an Initial packet, perhaps in the packet after it.
            let padded = side == Side::Client
                && datagram.part(Level::Initial).is_some()
                && Some(index) != finished;
            let is_data = !padded
                && (datagram.opaque >= FINISHED_BYTES
                    || after_full && datagram.opaque > FRAME_BYTES);
            if is_data {
                datagram.captured.start = if datagram.captured.is_empty() {
                    next
                } else {
                    datagram.captured.start
                };
                next += datagram.opaque - FRAME_BYTES;
                datagram.captured.end = next;
            }
            after_full = is_data
                && side == Side::Server
                && datagram.payload_bytes >= NEARLY_FULL_BYTES
                && !datagram.has_short;
        }
        (next > base).then_some(base..next)
    }

    /// Where the Finished messages end, as read or as inferred.
    pub(super) fn milestones(&self, layout: &Layout) -> Milestones {
        let inferred = self.unread_finished().is_some();
        let finished = PerSide::from_fn(|side| {
            let opaque = layout.opaque[side]
                .as_ref()
                .filter(|_| inferred)
                .map(|range| range.end);
            self.dialogue.finished[side].or(opaque)
        });
        Milestones {
            finished,
            server_flight: finished.server,
            ..Milestones::default()
        }
    }
}
