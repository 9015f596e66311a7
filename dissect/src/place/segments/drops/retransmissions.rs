//! What became of a packet that was sent again.

use super::Case;
use crate::base::limits::NEARBY;
use crate::base::offset::Offset;
use crate::base::thresholds::{EARLIEST_TIMER, FIRST_TIMEOUT, SOONEST_FEEDBACK};
use crate::base::time::Nanos;
use crate::place::segments::packet::EstimatedPacket;
use crate::place::{Basis, Fate};

/// A host that takes longer over an ACK was stalled, and not a hop away. A judgement.
const STALLED_HOST: Nanos = Nanos::millis(10);

impl Case<'_> {
    /// Rule: a packet that was sent again was dropped, unless something shows that it arrived.
    /// Evidence: an ACK that comes too soon for the copy, a report of a duplicate, or
    /// a capture at its receiver.
    pub(super) fn fate_of_original(&self, index: usize, again: usize) -> Fate {
        let (original, copy) = (&self.packets[index], &self.packets[again]);
        let arrived_if = |is_so: bool| if is_so { original.fate } else { Fate::Dropped };
        let was_seen_to_arrive = original.fate.rests_on(Basis::Captured);

        let last_byte = original.end.min(copy.end).previous();
        let covers = |(left, right): (Offset, Offset)| (left..right).contains(&last_byte);
        let after = |at: usize| at + 1..self.captured().len().min(at + 1 + NEARBY);
        let acks = || {
            let later = after(index).chain(after(again).filter(|at| !after(index).contains(at)));
            later.filter(|&at| self.packets[at].from != original.from)
        };
        let first = acks().find(|&at| {
            self.packets[at].ack > last_byte || self.packets[at].sack.is_some_and(covers)
        });
        let duplicate = acks().find(|&at| self.packets[at].duplicate_sack().is_some_and(covers));
        match (first, duplicate) {
            (Some(ack), _) if self.is_too_soon(&self.packets[ack], copy, original) => original.fate,
            // Two SYNs this close both fit the answer's time, and only its echo tells them apart.
            (Some(ack), _)
                if copy.is_syn()
                    && copy.passed - original.passed < STALLED_HOST
                    && self.packets[ack].echoes(original, copy) =>
            {
                original.fate
            }
            // The copy drew the first ACK, so it is the original that came second.
            (Some(first), Some(second)) if first != second && !was_seen_to_arrive => {
                let second = self.packets[second].left_by;
                original.fate.map_arrival(|_| second)
            }
            (_, Some(_)) => original.fate,
            (None, None) => arrived_if(was_seen_to_arrive),
            // A host that lost the original after its capture acknowledges the copy at once.
            (Some(ack), None) => arrived_if(
                was_seen_to_arrive
                    && !copy.is_syn()
                    && self.packets[ack].passed - copy.passed > STALLED_HOST,
            ),
        }
    }

    fn is_too_soon(
        &self,
        ack: &EstimatedPacket,
        copy: &EstimatedPacket,
        original: &EstimatedPacket,
    ) -> bool {
        let round_trip = self.geometry.distance[ack.from] * 2;
        ack.passed < copy.passed + round_trip * SOONEST_FEEDBACK && !ack.echoes(copy, original)
    }

    /// Rule: a far side's SYN-ACK that comes a timeout late is its second.
    ///
    /// Returns the SYN, the SYN-ACK, and when the first one was due to leave.
    pub(super) fn late_syn_ack(&self) -> Option<(usize, usize, Nanos)> {
        let index = self
            .captured()
            .iter()
            .position(|packet| packet.is_syn_ack())?;
        let syn_ack = &self.packets[index];
        let syn = syn_ack
            .answers
            .filter(|_| !self.geometry.captured_at[syn_ack.from])?;
        let due = self.packets[syn].passed + self.geometry.distance[syn_ack.from];
        (syn_ack.left_by - due >= FIRST_TIMEOUT * EARLIEST_TIMER).then_some((syn, index, due))
    }
}
