//! Packets that were dropped, whether or not the capture saw them first, and those that it missed.
//!
//! Each rule only judges. [`find`] asks them in turn, and enters their verdicts.

mod holes;
mod ignored;
mod pauses;
mod retransmissions;

use holes::Late;
use pauses::Pause;

use super::packet::EstimatedPacket;
use super::placement::Placement;
use super::{Basis, Fate, Geometry, Marks};
use crate::base::coverage::Coverage;
use crate::base::limits::{HANDSHAKE_PACKETS, NEARBY};
use crate::base::offset::Offset;
use crate::base::time::Nanos;
use crate::model::{PerSide, Side};
use crate::observed::trace::{ByOffset, Trace, Turn};

/// The captured packets with what became of them, and behind them those that were inferred.
pub(super) fn find(
    delivered: Vec<EstimatedPacket>,
    trace: &Trace,
    placement: &Placement,
) -> Vec<EstimatedPacket> {
    let mut case = Case {
        trace,
        geometry: &placement.geometry,
        by_offset: &placement.by_offset,
        packets: delivered,
    };
    case.judge_retransmissions();
    for index in case.ignored() {
        (case.packets[index].fate, case.packets[index].marks.ignored) = (Fate::Dropped, true);
    }
    for side in Side::BOTH {
        if !case.geometry.captured_at[side] && case.geometry.is_timed {
            case.judge_pauses(side);
        }
        case.judge_holes(side);
    }
    case.packets
}

/// What the rules go by.
struct Case<'a> {
    trace: &'a Trace,
    geometry: &'a Geometry,
    /// Of the captured packets.
    by_offset: &'a PerSide<ByOffset>,
    packets: Vec<EstimatedPacket>,
}

impl Case<'_> {
    fn judge_retransmissions(&mut self) {
        for copy in 0..self.captured().len() {
            if let Some(original) = self.packets[copy].original {
                self.packets[original].fate = self.fate_of_original(original, copy);
            }
        }
        if let Some((syn, syn_ack, due)) = self.late_syn_ack() {
            self.packets[syn].fate = Fate::Arrived(due, Basis::Assumed);
            self.add_dropped(syn_ack, due);
        }
    }

    fn judge_pauses(&mut self, side: Side) {
        let end = self.handshake_end(side).unwrap_or(Offset::MAX);
        let (mut highest, mut before) = (Offset::FIRST, None);
        for index in 0..self.captured().len() {
            let packet = &self.packets[index];
            if packet.from != side || !packet.has_data() {
                continue;
            }
            let is_new = (highest..end).contains(&packet.start);
            let hole = (packet.start - highest).div_ceil(self.trace.segment[side]);
            highest = highest.max(packet.end);
            match is_new
                .then(|| self.pause_before(index, before, hole, end))
                .flatten()
            {
                None => {}
                Some(Pause::HostOrTimer) => self.packets[index].marks.may_be_retransmission = true,
                Some(Pause::Timer { first_sent }) => self.add_dropped(index, first_sent),
                Some(Pause::HostThenTimer { first_sent }) => {
                    self.add_dropped(index, first_sent);
                    let dropped = self.packets.len() - 1;
                    self.packets[dropped].marks.may_be_retransmission = true;
                }
            }
            before = Some(index);
        }
    }

    fn judge_holes(&mut self, side: Side) {
        let (mut highest, mut coverage) = (Offset::ZERO, Coverage::default());
        for index in 0..self.captured().len() {
            let packet = &self.packets[index];
            if packet.from != side || packet.is_empty() {
                continue;
            }
            coverage.add(packet.offsets());
            let fills_hole = packet.end <= highest && packet.original.is_none();
            highest = highest.max(packet.end);
            match fills_hole.then(|| self.late_data(index)).flatten() {
                None => {}
                Some(Late::Retransmission { first_sent }) => self.add_dropped(index, first_sent),
                Some(Late::Overtaken { left_by }) => {
                    self.packets[index].left_by = left_by;
                    self.packets[index].marks.overtaken = true;
                }
            }
        }
        let has_syn = self.trace.turns.contains(&Turn {
            from: side,
            end: Offset::FIRST,
        });
        let start = if has_syn { Offset::ZERO } else { Offset::FIRST };
        let segment = self.trace.segment[side];
        let holes = coverage.holes(start..self.handshake_end(side).unwrap_or_default());
        let pieces = holes.flat_map(|hole| {
            let starts = (hole.start.0..hole.end.0)
                .step_by(segment as usize)
                .map(Offset);
            starts.map(move |start| start..hole.end.min(start + segment))
        });
        let missed = self.missed(side, pieces.take(HANDSHAKE_PACKETS));
        self.packets.extend(missed);
    }

    /// Adds the unseen original of a retransmission.
    fn add_dropped(&mut self, retransmission: usize, left_by: Nanos) {
        let model = &self.packets[retransmission];
        let mut dropped = EstimatedPacket {
            left_by: left_by.min(model.left_by),
            fate: Fate::Dropped,
            answers: None,
            original: None,
            marks: Marks {
                unseen: true,
                ..model.marks
            },
            ..*model
        };
        dropped.captured.frame = 0;
        self.packets[retransmission].original = Some(self.packets.len());
        self.packets.push(dropped);
    }

    fn captured(&self) -> &[EstimatedPacket] {
        &self.packets[..self.trace.packets.len()]
    }

    /// One side's packets that were captured around `index`, or inferred.
    fn around(&self, index: usize, side: Side) -> impl Iterator<Item = &EstimatedPacket> + Clone {
        let (captured, inferred) = self.packets.split_at(self.trace.packets.len());
        let nearby = &captured[index.saturating_sub(NEARBY)..captured.len().min(index + NEARBY)];
        let both = nearby.iter().chain(inferred.iter().take(NEARBY));
        both.filter(move |packet| packet.from == side)
    }

    /// Where a side's part of a complete handshake ends.
    fn handshake_end(&self, side: Side) -> Option<Offset> {
        let mut turns = self.trace.turns.iter();
        turns.rfind(|turn| turn.from == side).map(|turn| turn.end)
    }
}
