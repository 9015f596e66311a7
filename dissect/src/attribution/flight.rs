//! Flights: the packets that one side sends in answer to the other's, and when they were whole.

use super::release::{self, Hold, Release};
use crate::Side;
use crate::time::Nanos;
use crate::timeline::{Passage, Timeline, Turn};

/// RFC 6928's initial window, assumed until a stall shows another.
pub(crate) const USUAL_WINDOW: u32 = 10;

#[derive(Debug)]
pub(crate) struct Flight {
    pub(crate) from: Side,
    pub(crate) start: u32,
    pub(crate) end: u32,
    /// When its sender had the whole of the flight before.
    pub(super) asked: Nanos,
    /// The passage that made it whole at its receiver, and when.
    pub(super) completed_by: usize,
    pub(super) completed: Nanos,
    /// Each packet's first copy, in stream order, with what released it.
    pub(super) packets: Vec<(usize, Release)>,
}

impl Flight {
    pub(super) fn all(timeline: &Timeline) -> Vec<Self> {
        let mut flights: Vec<Self> = Vec::with_capacity(timeline.turns.len());
        for (number, &turn) in timeline.turns.iter().enumerate() {
            let start = flights
                .iter()
                .rfind(|flight| flight.from == turn.from)
                .map_or(0, |f| f.end);
            let asked = flights.last().map(|flight| flight.completed);
            let is_last = number + 1 == timeline.turns.len();
            flights.extend(Self::new(timeline, turn, start, asked, is_last));
        }
        flights
    }

    fn new(
        timeline: &Timeline,
        turn: Turn,
        start: u32,
        asked: Option<Nanos>,
        is_last: bool,
    ) -> Option<Self> {
        let Turn { from, end } = turn;
        let belongs = |passage: &Passage| passage.start.max(start) < passage.end.min(end);
        let mut members = Vec::with_capacity(timeline.passages.len());
        members.extend(timeline.sent_by(from).filter(|(_, p)| belongs(p)));
        if start == end {
            // A turn without data is the ACK that ends TCP's own handshake.
            members.extend(
                timeline
                    .sent_by(from)
                    .find(|(_, p)| p.ack > 0 && !p.is_syn()),
            );
        }
        let ending = members
            .iter()
            .find(|&&(index, _)| is_last && index == timeline.last)
            .copied();
        let (completed_by, completing) = ending.or_else(|| completing(&members))?;

        members.retain(|(_, passage)| passage.repeats.is_none());
        members.sort_by_key(|(_, passage)| passage.start);
        let first_sent = members.iter().map(|(_, passage)| passage.sent).min()?;
        let asked = asked.unwrap_or(first_sent.min(0));
        let completed = completing
            .arrived
            .unwrap_or(completing.sent + timeline.one_way);
        let firsts = members.iter().map(|&(index, _)| index);
        Some(Self {
            from,
            start,
            end,
            asked,
            completed_by,
            completed: completed.max(asked),
            packets: release::explain(timeline, asked, firsts),
        })
    }

    pub(super) fn holds(&self, passage: &Passage) -> bool {
        passage.from == self.from && passage.start.max(self.start) < passage.end.min(self.end)
    }

    /// The first time that the congestion window stopped the sender: the packet that had to
    /// wait, and how many were in flight.
    pub(super) fn first_window_stall(&self) -> Option<(usize, u32)> {
        self.packets
            .iter()
            .enumerate()
            .find_map(|(position, (_, release))| match *release {
                Release::Ack {
                    hold: Hold::Congestion | Hold::SingleSegment,
                    in_flight,
                    ..
                } => Some((position, in_flight)),
                _ => None,
            })
    }

    /// The first packet that was dropped early enough for its sender to have reacted.
    pub(super) fn first_drop(&self, timeline: &Timeline) -> Option<usize> {
        let felt_by = timeline.passages[self.completed_by].sent - timeline.rtt() * 3 / 4;
        let mut firsts = self.packets.iter().map(|&(index, _)| index);
        firsts.find(|&index| {
            let passage = &timeline.passages[index];
            passage.arrived.is_none() && passage.sent < felt_by
        })
    }

    /// A repeat that only reordering called for, if the window that it shrank then held the sender up.
    pub(super) fn false_alarm(&self, timeline: &Timeline) -> Option<usize> {
        let mut stalls = self
            .packets
            .iter()
            .filter(|(_, release)| matches!(release, Release::Ack { .. }));
        let last_stall = timeline.passages[stalls.next_back()?.0].sent;
        let needless = |repeat: &Passage| {
            repeat
                .repeats
                .is_some_and(|first| timeline.passages[first].arrived.is_some())
        };
        let mut repeats = timeline
            .sent_by(self.from)
            .filter(|(_, p)| (self.start.max(1)..self.end).contains(&p.start));
        let felt = |repeat: &Passage| repeat.sent < last_stall - timeline.rtt() / 2;
        repeats
            .find(|(_, repeat)| needless(repeat) && felt(repeat))
            .map(|(index, _)| index)
    }

    /// The sender's window when the flight began, where a stall before any repair shows it.
    pub(crate) fn window(&self, timeline: &Timeline) -> Option<u32> {
        let (position, in_flight) = self.first_window_stall()?;
        let passage = |&(index, _): &(usize, Release)| &timeline.passages[index];
        let (before, after) = self.packets.split_at(position);
        let first_sent = before
            .iter()
            .map(passage)
            .find(|p| p.data_bytes() > 0)?
            .sent;
        let stalled = before.last().map(passage)?.sent;
        if stalled > first_sent + timeline.rtt() * 3 / 4
            && before.iter().map(passage).any(|p| p.arrived.is_none())
        {
            return None;
        }
        // Unseen packets next to the stall may have left on either side of it.
        let unplaced = after.iter().map(passage).take_while(|p| p.unseen).count() as u32;
        Some(
            if (in_flight..=in_flight + unplaced).contains(&USUAL_WINDOW) {
                USUAL_WINDOW
            } else {
                in_flight
            },
        )
    }

    /// Whether no packet was seen to wait, and the last one was not seen to leave.
    pub(super) fn may_have_fitted(&self, timeline: &Timeline) -> bool {
        let waited = |(_, release): &(usize, Release)| {
            matches!(release, Release::Ack { .. } | Release::Pacing)
        };
        !self.packets.iter().any(waited)
            && self
                .packets
                .last()
                .is_some_and(|&(index, _)| timeline.passages[index].unseen)
    }

    /// Whether an earlier drop had left its sender a smaller window than it would have had.
    pub(super) fn began_shrunk(&self, timeline: &Timeline) -> bool {
        let Some(window) = self.window(timeline) else {
            return false;
        };
        let mut drops = timeline
            .passages
            .iter()
            .filter(|p| p.arrived.is_none() && p.sent < self.asked);
        // RFC 5681 §3.1: after a dropped SYN or SYN-ACK, the window is one segment.
        drops.any(|drop| {
            if drop.is_syn() {
                window == 1
            } else {
                drop.from == self.from && window < USUAL_WINDOW
            }
        })
    }
}

/// The passage whose arrival brought the last missing byte.
fn completing<'a>(members: &[(usize, &'a Passage)]) -> Option<(usize, &'a Passage)> {
    let arrived = || {
        members
            .iter()
            .copied()
            .filter(|(_, passage)| passage.arrived.is_some())
    };
    let repeated = members.iter().any(|(_, passage)| passage.repeats.is_some());
    let adds_nothing = |passage: &Passage| {
        let earlier = |offset| {
            arrived().any(|(_, other)| other.arrived < passage.arrived && other.carries(offset))
        };
        repeated && earlier(passage.start) && earlier(passage.end - 1)
    };
    let needed = arrived().filter(|(_, passage)| !adds_nothing(passage));
    needed
        .max_by_key(|(_, passage)| (passage.arrived, passage.end))
        .or(members.last().copied())
}
