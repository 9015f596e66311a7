//! Guesses for the packets that cannot be decrypted, from their sizes and their order.

use std::ops::Range;

use super::connection::Connection;
use super::header::Level;
use super::logged::Logged;
use crate::base::offset::Offset;
use crate::base::time::Nanos;
use crate::model::Side;
use crate::observed::trace::Prompt;
use crate::place::datagrams::PROMPT;

/// A CRYPTO frame's own fields, and an ACK frame that may share its packet.
const FRAME_BYTES: u32 = 5;
/// Finished in a CRYPTO frame. A packet with less holds only ACKs.
pub(super) const FINISHED_BYTES: u32 = 39;
/// An ACK of a client's few probes takes no more. A judgement.
const SHORT_ACK_BYTES: u32 = 10;
/// A datagram this near to the 1,200 bytes that every path carries was full. A judgement.
const NEARLY_FULL_BYTES: u32 = 1150;
/// A server's first 1-RTT data follows its flight within this. A judgement.
const EARLY_DATA: Nanos = Nanos::millis(10);

impl Connection {
    /// A client has 1-RTT keys once it has sent Finished, so that is in its last sizeable Handshake
    /// packet before its first 1-RTT one. If that was dropped, it is in the next.
    pub(super) fn unread_finished(&self) -> Option<usize> {
        let is_client = |datagram: &Logged| datagram.captured.from == Side::Client;
        let short =
            (self.log.iter()).position(|own| is_client(own) && own.has(Level::Application))?;
        let fits = |own: &Logged| {
            is_client(own) && (own.unread >= FINISHED_BYTES || own.has_data(Level::Handshake))
        };
        let copy = || Some(short + self.log[short..].iter().position(fits)?);
        self.log[..=short].iter().rposition(fits).or_else(copy)
    }

    /// Rule: a client's 1-RTT packet answers the server's flight. Where one comes before Finished, that
    /// Finished is a retransmission, and only this packet times the round trip.
    pub(super) fn link_packet_ahead_of(&mut self, finished: usize) {
        let first = |side: Side, fits: fn(&Logged) -> bool| {
            let mut earlier = self.log[..finished].iter();
            earlier.position(|own| own.captured.from == side && fits(own))
        };
        let short = first(Side::Client, |own| own.has(Level::Application));
        let flight = first(Side::Server, |own| own.unread >= FINISHED_BYTES);
        if let (Some(short), Some(flight)) = (short, flight)
            && flight < short
        {
            self.may_answer(short, flight);
        }
    }

    /// Rule: unreadable packets that are too large for an ACK are new data, in their order, until their
    /// sender shows that its flight is over. Later ones are retransmissions.
    ///
    /// Returns the offsets of that flight, which begins at `base`.
    pub(super) fn guess_data(
        &mut self,
        side: Side,
        base: Offset,
        finished: Option<usize>,
    ) -> Option<Range<Offset>> {
        let (mut next, mut last) = (base, base..base);
        let (mut after_full, mut is_over) = (false, false);
        for (index, datagram) in self.log.iter_mut().enumerate() {
            is_over |= finished.is_some_and(|finished| index > finished);
            if datagram.captured.from != side {
                continue;
            }
            // A client pads each datagram with an Initial packet, perhaps in the packet after it.
            let is_padded =
                side == Side::Client && datagram.has(Level::Initial) && Some(index) != finished;
            let least = if after_full {
                FRAME_BYTES + 1
            } else if is_over && side == Side::Server && Some(index) < finished {
                // A flight's last piece may be short, and so may its retransmission.
                (last.end - last.start).clamp(SHORT_ACK_BYTES + 1, FINISHED_BYTES)
            } else {
                FINISHED_BYTES
            };
            let is_data = !is_padded && datagram.unread >= least;
            match (is_data, is_over, side) {
                (false, ..) => {}
                (true, false, _) => {
                    last = next..next + (datagram.unread - FRAME_BYTES);
                    next = last.end;
                    datagram.note_piece(Level::Handshake, last.clone());
                }
                (true, true, Side::Client) => datagram.note_piece(Level::Handshake, last.clone()),
                (true, true, Side::Server) => {
                    datagram.note_part(Level::Handshake).is_unread_copy = true
                }
            }
            let has_short = datagram.has(Level::Application);
            if is_data {
                after_full = side == Side::Server
                    && datagram.payload_bytes >= NEARLY_FULL_BYTES
                    && !has_short;
            }
            is_over |= side == Side::Server && has_short && next > base && !after_full;
        }
        (next > base).then_some(base..next)
    }

    /// Rule: the server confirms the handshake as soon as it has Finished, in a 1-RTT packet. One
    /// that follows its flight closely, or goes with a Handshake packet, may have been sent before.
    /// So may any that comes before one which takes just as long as the server's very first answer.
    ///
    /// Returns the first datagram that is surely a confirmation.
    pub(super) fn guess_confirmation(&mut self, finished: usize) -> Option<usize> {
        let bursts = self.bursts_after(finished, Side::Server);
        let first_answer = self
            .sent_by(Side::Server)
            .next()?
            .captured
            .at
            .since(self.started());
        let as_long = bursts.iter().map(|&(index, _)| index).find(|&index| {
            let took = self.log[index]
                .captured
                .at
                .since(self.log[finished].captured.at);
            (took - first_answer).abs() <= PROMPT && first_answer > EARLY_DATA
        });
        for (index, pause) in bursts {
            let is_sure = !self.log[index].has(Level::Handshake)
                && pause >= EARLY_DATA
                && Some(index) >= as_long;
            self.may_answer(index, finished);
            if is_sure {
                return Some(index);
            }
        }
        None
    }

    /// Rule: the client acknowledges the confirmation, with one of its next bursts.
    pub(super) fn guess_acknowledgement(&mut self, confirmation: usize) {
        for (index, _) in self.bursts_after(confirmation, Side::Client) {
            self.may_answer(index, confirmation);
        }
    }

    /// Rule: a client acknowledges only what is new, so its nth burst of unreadable ACKs answers the
    /// server's nth burst of data, or a later one. A slow link would spread the ACKs of one burst
    /// out, so this is not for a capture at the server, whose answers come at once.
    pub(super) fn guess_acks(&mut self) {
        let is_prompt_answer = |pair: &[Logged]| {
            let (asked, answer) = (&pair[0].captured, &pair[1].captured);
            (asked.from, answer.from) == (Side::Client, Side::Server)
                && answer.at.since(asked.at) < PROMPT
        };
        if self.log.iter().all(|own| own.unread == 0) || self.log.windows(2).any(is_prompt_answer) {
            return;
        }
        let starts = |side: Side, fits: fn(u32) -> bool| {
            let own = (0..self.log.len())
                .filter(|&at| self.log[at].captured.from == side && fits(self.log[at].unread));
            let mut before = None;
            let starts_burst = |&at: &usize| {
                let now = self.log[at].captured.at;
                before
                    .replace(now)
                    .is_none_or(|before| now.since(before) >= PROMPT)
            };
            Vec::from_iter(own.filter(starts_burst))
        };
        let data = starts(Side::Server, |bytes| bytes >= FINISHED_BYTES);
        let acks = starts(Side::Client, |bytes| (1..FINISHED_BYTES).contains(&bytes));
        for (asked, ack) in data
            .into_iter()
            .zip(acks)
            .take_while(|(asked, ack)| asked < ack)
        {
            self.may_answer(ack, asked);
        }
    }

    pub(super) fn may_answer(&mut self, index: usize, asked: usize) {
        self.log[index].contents.answers = Some(Prompt {
            fingerprint: self.log[asked].captured.fingerprint,
            is_certain: false,
        });
    }

    /// The first datagram of each of a side's bursts with a 1-RTT packet, and the pause before it.
    fn bursts_after(&self, start: usize, side: Side) -> Vec<(usize, Nanos)> {
        let own = || (0..self.log.len()).filter(|&index| self.log[index].captured.from == side);
        let at = |index: usize| self.log[index].captured.at;
        let pauses = own()
            .zip(own().skip(1))
            .map(|(before, index)| (index, at(index).since(at(before))));
        let starts = |&(index, pause): &(usize, Nanos)| {
            index > start && pause >= PROMPT && self.log[index].has(Level::Application)
        };
        pauses.filter(starts).collect()
    }
}
