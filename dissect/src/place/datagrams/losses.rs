//! Which of the captured datagrams never reached their receiver's TLS, and which retransmit them.

use super::log::{Entry, Log};
use super::unseen::{LATEST_TIMER, PROBE_ROUND_TRIPS};
use super::{PROMPT, shortest_timer};
use crate::base::limits::NEARBY;
use crate::base::offset::Offset;
use crate::base::time::Nanos;
use crate::model::Side;

/// A host acts on a handshake's last flight within this, unless it is held up. A judgement.
const USUAL_WORK: Nanos = Nanos::millis(15);

impl Log {
    pub(super) fn find_losses(&mut self) {
        for side in Side::BOTH {
            let own = self.indices_by_departure(side);
            for (place, &index) in own.iter().enumerate() {
                if !self.entries[index].marks.unseen {
                    self.judge(index, &own[place + 1..own.len().min(place + NEARBY)]);
                }
            }
            let mut highest = Offset::ZERO;
            for (place, &index) in own.iter().enumerate() {
                // Most datagrams begin where all earlier ones end, and need no search.
                let (reached, mut may_repeat) = (highest, false);
                for piece in self.entries[index].contents.pieces() {
                    may_repeat |= piece.start < reached;
                    highest = highest.max(piece.end);
                }
                let nearby = if may_repeat { NEARBY } else { 0 };
                let earlier = own[place.saturating_sub(nearby)..place].iter().copied();
                let mut originals = earlier.filter(|&at| self.retransmits(index, at));
                let lost = originals
                    .clone()
                    .find(|&at| self.entries[at].contents.has_lost_data());
                self.entries[index].original = lost.or(originals.next());
            }
        }
    }

    fn retransmits(&self, copy: usize, original: usize) -> bool {
        let (copy, original) = (&self.entries[copy], &self.entries[original]);
        copy.contents.attempt == original.contents.attempt
            && copy.captured.overlaps(original.captured.offsets())
            && copy.contents.shares_data_with(&original.contents)
    }

    /// `later` are the sender's next datagrams.
    fn judge(&mut self, index: usize, later: &[usize]) {
        let entry = &self.entries[index];
        let copies = || {
            later
                .iter()
                .copied()
                .filter(|&at| self.retransmits(at, index))
        };
        let was_seen_to_arrive =
            entry.came.is_some() && self.geometry.captured_at[entry.captured.from.other()];
        // Data that a complete handshake never needed again did arrive.
        let may_be_lost = || {
            !entry.has_data()
                || entry.contents.is_guessed()
                || self.turns.is_empty()
                || copies().next().is_some()
        };
        let is_dropped = if entry.marks.acknowledged || was_seen_to_arrive {
            false
        } else if entry.came.is_none() {
            self.was_watched_for(entry) && may_be_lost()
        } else {
            let was_passed_over = entry.receipts.iter().any(|own| own.was_passed_over);
            (was_passed_over || self.only_a_copy_arrived(entry, copies())) && may_be_lost()
        };
        // A receiver may also throw away a packet that it has, such as one that it cannot yet decrypt.
        let receipts = entry
            .receipts
            .map(|own| own.was_passed_over && own.by.is_none());
        let is_discarded =
            receipts.contains(&true) && entry.has_data() && copies().next().is_some();
        let entry = &mut self.entries[index];
        for (part, was_passed_over) in entry.contents.parts.iter_mut().zip(receipts) {
            part.is_lost = is_dropped || is_discarded && was_passed_over;
        }
        entry.is_dropped = is_dropped || is_discarded && !entry.marks.acknowledged;
    }

    /// Whether the receiver's capture goes on past the time at which it would have come.
    fn was_watched_for(&self, entry: &Entry) -> bool {
        let (from, due) = (entry.captured.from, entry.left + self.between);
        self.entries.iter().any(|other| {
            let at_receiver = if other.captured.from == from {
                other.came
            } else {
                Some(other.left)
            };
            at_receiver > Some(due) && !other.marks.unseen
        }) || self.turns.is_empty()
    }

    /// Rule: a datagram arrived if it was the only answer to its receiver's last data, and the receiver
    /// did not probe for longer than its timer allows. An earlier ACK must have set that timer.
    fn stopped_a_timer(&self, entry: &Entry, silent_until: Nanos) -> bool {
        let from = entry.captured.from;
        let others = self.sent_by(from.other()).map(|(_, other)| other);
        let mut others = others.filter(|other| other.left < silent_until);
        let last_sent = others.clone().next_back().map(|other| other.left);
        let Some(data) = others.rfind(|other| other.has_data()) else {
            return false;
        };
        let own = self.sent_by(from).map(|(_, own)| own);
        let ack = own.rev().find(|own| own.left < entry.left);
        let timer = self.rtt() * PROBE_ROUND_TRIPS * LATEST_TIMER + PROMPT;
        ack.is_some_and(|ack| !ack.has_data() && self.answer_due(ack) <= data.left + PROMPT)
            && last_sent.is_some_and(|at| at <= data.left + PROMPT)
            && silent_until - data.left > timer
    }

    /// Rule: data that no ACK speaks of was dropped if its receiver first acted on it when a copy had
    /// come. Evidence that the receiver was not merely slow: it acted at once, or had sent something
    /// else meanwhile.
    fn only_a_copy_arrived(&self, entry: &Entry, copies: impl Iterator<Item = usize>) -> bool {
        let others = self
            .sent_by(entry.captured.from.other())
            .map(|(_, other)| other);
        let has_it = |other: &&Entry| {
            let is_answer = other.contents.restart.is_some()
                && other.contents.attempt == entry.contents.attempt;
            is_answer
                || other.contents.has_received >= entry.captured.end
                    && other.contents.attempt == entry.contents.attempt
        };
        let Some(proof) = others.clone().filter(has_it).min_by_key(|proof| proof.left) else {
            return false;
        };
        let due = self.answer_due(entry);
        let mut copies = copies.map(|at| self.answer_due(&self.entries[at]));
        // A short last flight takes no cryptography to speak of.
        let is_last = self
            .turns
            .last()
            .is_some_and(|last| last.from == entry.captured.from && entry.captured.end == last.end);
        let work = if is_last && !entry.captured.full {
            PROMPT
        } else {
            USUAL_WORK
        };
        proof.left - due >= shortest_timer(self.rtt())
            && !(is_last && self.stopped_a_timer(entry, proof.left))
            && copies.any(|again| {
                let was_awake = others
                    .clone()
                    .any(|other| (due + USUAL_WORK..again).contains(&other.left));
                proof.left >= again - PROMPT && (proof.left <= again + work || was_awake)
            })
    }
}
