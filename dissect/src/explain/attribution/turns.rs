//! When each packet of a transfer passed a slow link.

use std::iter::successors;

use crate::base::time::Nanos;
use crate::place::{BACK_TO_BACK, PlacedPacket, Timeline};
use crate::sender::Transfer;

/// A packet without data that is this large was padded, and takes its time on a slow link.
const PADDED_BYTES: u32 = 1000;

/// A fast link has none.
#[derive(Default)]
pub(super) struct Turns {
    in_order: Vec<Turn>,
    /// For each of the timeline's packets.
    places: Vec<Option<usize>>,
}

#[derive(Clone, Copy)]
struct Turn {
    packet: usize,
    sent: Nanos,
    length: Nanos,
    passed: Nanos,
}

impl Turns {
    /// Rule: a link passes one packet at a time. So a packet that the next one overtook, or followed
    /// sooner than the link allows, had passed it in its turn and was delayed beyond it.
    pub(super) fn of(timeline: &Timeline, transfer: &Transfer) -> Self {
        let rate = timeline.byte_time[transfer.from];
        if !rate.is_slow() {
            return Self::default();
        }
        let turn = |(index, packet): (usize, &PlacedPacket)| {
            let takes_the_link =
                transfer.holds(packet) || packet.is_empty() && packet.size >= PADDED_BYTES;
            Some(Turn {
                packet: index,
                sent: packet.sent,
                length: rate.of(packet.size),
                passed: packet.arrived().filter(|_| takes_the_link)? - timeline.geometry.one_way,
            })
        };
        let mut turns: Vec<_> = timeline.sent_by(transfer.from).filter_map(turn).collect();
        turns.sort_by_key(|turn| turn.sent);
        let mut free = Nanos::MIN;
        for place in 0..turns.len() {
            let (own, next) = (turns[place], turns.get(place + 1));
            let is_crowded =
                next.is_some_and(|next| (next.passed - own.passed) * BACK_TO_BACK < next.length);
            if is_crowded || timeline.packets[own.packet].marks.overtaken {
                turns[place].passed = own.passed.min(free.max(own.sent) + own.length);
            }
            free = turns[place].passed;
        }
        turns.sort_unstable_by_key(|turn| (turn.passed, turn.packet));
        let mut places = vec![None; timeline.packets.len()];
        for (place, turn) in turns.iter().enumerate() {
            places[turn.packet] = Some(place);
        }
        Self {
            in_order: turns,
            places,
        }
    }

    pub(super) fn place_of(&self, packet: usize) -> Option<usize> {
        *self.places.get(packet)?
    }

    /// When that turn ended, and whose it was.
    pub(super) fn at(&self, place: usize) -> (Nanos, usize) {
        (self.in_order[place].passed, self.in_order[place].packet)
    }

    /// The turn of the packet that still held the link when the one at `place` got there.
    pub(super) fn ahead_of(&self, place: usize) -> Option<usize> {
        place
            .checked_sub(1)
            .filter(|&ahead| self.in_order[ahead].passed > self.in_order[place].sent)
    }

    /// When the first packet left of those that kept the link busy until `last`.
    pub(super) fn busy_since(&self, last: usize) -> Option<Nanos> {
        let ahead = |&place: &usize| {
            let own = self.in_order[place];
            place.checked_sub(1).filter(|&ahead| {
                own.passed - self.in_order[ahead].passed <= own.length * BACK_TO_BACK
            })
        };
        successors(self.place_of(last), ahead)
            .last()
            .map(|first| self.in_order[first].sent)
    }
}
