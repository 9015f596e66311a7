//! Data that came after its successors, and data that never came.

use std::ops::Range;

use super::Case;
use crate::base::limits::NEARBY;
use crate::base::offset::Offset;
use crate::base::thresholds::SOONEST_FEEDBACK;
use crate::base::time::Nanos;
use crate::model::Side;
use crate::observed::trace::CapturedPacket;
use crate::place::segments::packet::EstimatedPacket;
use crate::place::{Basis, Fate, Marks};

/// Why a packet came after data that follows it.
pub(super) enum Late {
    Retransmission { first_sent: Nanos },
    Overtaken { left_by: Nanos },
}

impl Case<'_> {
    /// Rule: data that fills a hole is a retransmission if it is younger than what came ahead of it,
    /// and else was overtaken. Evidence: its timestamp or IP id; without those,
    /// whether its sender had time to learn of the hole.
    pub(super) fn late_data(&self, index: usize) -> Option<Late> {
        let late = &self.packets[index];
        let ahead = &self.packets[self.by_offset[late.from].overtaking(index, late.end)?];
        let due = ahead
            .original
            .map_or(ahead, |first| &self.packets[first])
            .left_by;
        let had_time = late.passed - ahead.passed >= self.geometry.rtt() * SOONEST_FEEDBACK;
        Some(match late.younger.unwrap_or(had_time) && !late.is_syn() {
            true => Late::Retransmission { first_sent: due },
            false => Late::Overtaken {
                left_by: late.left_by.min(due),
            },
        })
    }

    /// Rule: data that never came, and yet was acknowledged, was missed by the capture. It is
    /// taken to have left as late as its ACK and its successor allow.
    ///
    /// `pieces` are the packets that the capture lacks, in order.
    pub(super) fn missed(
        &self,
        side: Side,
        pieces: impl Iterator<Item = Range<Offset>>,
    ) -> Vec<EstimatedPacket> {
        let first_copy = |at: usize| self.packets[at].original.unwrap_or(at);
        let left_by = |at: usize| self.packets[first_copy(at)].left_by;
        let (mut missed, mut first_ack) = (Vec::<EstimatedPacket>::new(), 0);
        for piece in pieces {
            let covers = |ack: &EstimatedPacket| ack.from != side && ack.ack >= piece.end;
            let Some(skipped) = self.captured()[first_ack..].iter().position(covers) else {
                break;
            };
            first_ack += skipped;
            let acks = self.captured()[first_ack..]
                .iter()
                .take(NEARBY)
                .filter(|ack| covers(ack));
            let (acked, is_pure_ack) = acks
                .map(|ack| (ack.left_by, ack.is_empty()))
                .min()
                .unwrap_or_default();
            let before = self.by_offset[side].until(piece.start).map(left_by);
            let before = before.chain(missed.last().map(|last| last.left_by)).max();
            let after = self.by_offset[side].from(piece.end).map(left_by).min();
            if before.is_none() && after.is_none() {
                break;
            }
            let latest = (acked - self.geometry.one_way).min(after.unwrap_or(Nanos::MAX));
            let sent = latest.max(before.unwrap_or_default());
            let due = sent + self.geometry.one_way;
            let bytes = piece.end - piece.start;
            missed.push(EstimatedPacket {
                captured: CapturedPacket {
                    start: piece.start,
                    end: piece.end,
                    full: bytes == self.trace.segment[side],
                    ..CapturedPacket::without_data(
                        0,
                        self.packets[0].at,
                        side,
                        bytes + self.trace.header_bytes,
                    )
                },
                passed: sent + self.geometry.distance[side],
                left_by: sent,
                fate: match is_pure_ack {
                    true => Fate::Arrived(due.max(acked), Basis::Acknowledged),
                    false => Fate::Arrived(due, Basis::Assumed),
                },
                answers: None,
                original: None,
                marks: Marks {
                    unseen: true,
                    ..Marks::default()
                },
            });
        }
        missed
    }
}
