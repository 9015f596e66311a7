//! What attribution asks of each datagram beyond its offsets.

use std::ops::Range;

use super::connection::Connection;
use super::datagram::{Datagram, Reply};
use super::header::Level;
use super::layout::FINISHED_BYTES;
use crate::base::limits::NEARBY;
use crate::base::time::Nanos;
use crate::decode::recognize::LEAST_DATAGRAM_BYTES;
use crate::model::{PerSide, Side};
use crate::observed::trace::{ByOffset, NamedAnswer};
use crate::tls::QuicParameters;

/// Room for less than this is no use to a sender, so its datagram is full. A judgement.
const USELESS_ROOM: u32 = 40;
/// Datagrams this far apart are not of one burst. A judgement.
const APART: Nanos = Nanos::millis(3);

impl Connection {
    /// `finished` is the datagram that completed the handshake.
    pub(super) fn annotate(&mut self, finished: Option<usize>) {
        let largest = PerSide::from_fn(|side| self.largest_payload(side));
        let message_ends: PerSide<Vec<_>> =
            PerSide::from_fn(|side| self.dialogue.ends_from(side).collect());
        let by_offset = ByOffset::of(self.log.iter().map(|datagram| &datagram.captured));
        let next_initial = PerSide::from_fn(|side| {
            let own = self
                .log
                .iter()
                .filter(|datagram| datagram.captured.from == side);
            own.filter_map(|datagram| Some(datagram.part(Level::Initial)?.numbers.end))
                .max()
        });
        for index in 0..self.log.len() {
            let from = self.log[index].captured.from;
            let (younger, skipped) = (
                self.is_younger(index, &by_offset[from]),
                self.skipped(index, next_initial[from]),
            );
            let Datagram {
                captured,
                payload_bytes,
                padding,
                opaque,
                has_short,
                restarts,
                ..
            } = &mut self.log[index];
            captured.full = *payload_bytes + USELESS_ROOM >= largest[from]
                && *padding < USELESS_ROOM
                && !*has_short;
            captured.opaque = *opaque > 0;
            captured.mid_record = (*opaque == 0)
                .then(|| !*restarts && message_ends[from].binary_search(&captured.end).is_err());
            (captured.younger, captured.skipped) = (younger, skipped);
        }
        let last_exchange = finished.and_then(|at| Some((at, self.answer_to_finished(at)?)));
        self.link_acks(last_exchange.is_some());
        self.link_client_answers();
        self.link_unread_acks();
        if let Some((finished, answer)) = last_exchange {
            let named = &mut self.log[answer].captured.named_answer;
            *named = (named.filter(|named| named.to as usize == finished))
                .or(Some(NamedAnswer::at_once(finished)));
        }
    }

    /// Rule: an ACK's delay is in its sender's unit. Where that cannot be read, the delay is the
    /// least that it can mean if the path `is_timed` without it, and else in the default unit.
    fn link_acks(&mut self, is_timed: bool) {
        let exponents = PerSide::from_fn(|side| match self.dialogue.quic_parameters[side] {
            Some(parameters) => parameters.ack_delay_exponent,
            None if side == Side::Server && is_timed => 0,
            None => QuicParameters::default().ack_delay_exponent,
        });
        let held = |by: Side, reply: Reply| {
            Nanos::micros(1) * (reply.delay.min(1 << 30) << exponents[by]) as i64
        };
        for index in 0..self.log.len() {
            let datagram = &self.log[index];
            let (from, at) = (datagram.captured.from, datagram.captured.at);
            let named = datagram.answers.map(|reply| NamedAnswer {
                to: reply.index as u32,
                ack_delay: held(from, reply),
            });
            // An ACK that goes with data has waited for it, whatever delay it owns to.
            let acked_after = datagram.acked_by.and_then(|reply| {
                let ack = &self.log.get(reply.index)?.captured;
                (ack.is_empty() || datagram.passed_over)
                    .then(|| ack.at.since(at) - held(from.other(), reply))
            });
            let captured = &mut self.log[index].captured;
            (captured.named_answer, captured.acked_after) =
                (named.or(captured.named_answer), acked_after);
        }
    }

    pub(super) fn largest_payload(&self, side: Side) -> u32 {
        let own = self
            .log
            .iter()
            .filter(|datagram| datagram.captured.from == side && !datagram.captured.is_empty());
        own.map(|datagram| datagram.payload_bytes)
            .fold(LEAST_DATAGRAM_BYTES, u32::max)
    }

    /// A client's new attempt answers the Retry, and it has no Handshake keys before the
    /// ServerHello. Both hold even where no ACK can be read.
    fn link_client_answers(&mut self) {
        let first = |from, test: &dyn Fn(&Datagram) -> bool| {
            self.log
                .iter()
                .position(|d| d.captured.from == from && test(d))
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
                    .captured
                    .named_answer
                    .get_or_insert(NamedAnswer::at_once(asked));
            }
        }
    }

    /// Rule: a client acknowledges only what is new, so its nth burst of unreadable ACKs answers the
    /// server's nth burst of Handshake data, or a later one. A slow link would spread the ACKs of
    /// one burst out, so this is not for a capture at the server, whose answers come at once.
    fn link_unread_acks(&mut self) {
        let is_prompt_answer = |pair: &[Datagram]| {
            let (asked, answer) = (&pair[0].captured, &pair[1].captured);
            (asked.from, answer.from) == (Side::Client, Side::Server)
                && answer.at.since(asked.at) < APART
        };
        if self.log.iter().all(|d| d.opaque == 0) || self.log.windows(2).any(is_prompt_answer) {
            return;
        }
        let data =
            self.burst_starts(|d| d.captured.from == Side::Server && d.opaque >= FINISHED_BYTES);
        let acks = self.burst_starts(|d| {
            d.captured.from == Side::Client && (1..FINISHED_BYTES).contains(&d.opaque)
        });
        for (asked, ack) in data
            .into_iter()
            .zip(acks)
            .take_while(|(asked, ack)| asked < ack)
        {
            let named = &mut self.log[ack].captured.named_answer;
            *named = (*named).max(Some(NamedAnswer::at_once(asked)));
        }
    }

    fn burst_starts(&self, is_of_kind: impl Fn(&Datagram) -> bool) -> Vec<usize> {
        let mut before = None;
        let starts = |&index: &usize| {
            let at = self.log[index].captured.at;
            before
                .replace(at)
                .is_none_or(|before| at.since(before) >= APART)
        };
        let own = (0..self.log.len()).filter(|&index| is_of_kind(&self.log[index]));
        own.filter(starts).collect()
    }

    /// The server's first answer holds its cryptography, and its next does not, so that one
    /// times the path. Without keys it must stand well apart from all else.
    fn answer_to_finished(&self, finished: usize) -> Option<usize> {
        if self.response.keys.is_some() {
            return self
                .confirmed_by
                .filter(|&at| at > finished && at < self.log.len());
        }
        let is_server = |datagram: &Datagram| datagram.captured.from == Side::Server;
        let before = self.log[..finished].iter().rposition(is_server)?;
        let answer = finished + self.log[finished..].iter().position(is_server)?;
        let at = |index: usize| self.log[index].captured.at;
        // After more than one pause, timers may be sending too.
        let times: Vec<_> = (0..finished)
            .filter(|&index| is_server(&self.log[index]))
            .map(at)
            .collect();
        let calm = times
            .windows(2)
            .filter(|pair| pair[1].since(pair[0]) >= APART)
            .count()
            <= 1;
        let unrivalled = calm
            && at(finished).since(at(before + 1)) < APART
            && self.log[answer].opaque < FINISHED_BYTES;
        (unrivalled && at(answer).since(at(before)) >= APART).then_some(answer)
    }

    /// A datagram's first level with CRYPTO data, and its packet numbers there.
    fn first_level(&self, index: usize) -> Option<(Level, Range<u64>)> {
        let datagram = &self.log[index];
        let level = [Level::Initial, Level::Handshake]
            .into_iter()
            .find(|&level| datagram.crypto(level).is_some())?;
        Some((level, datagram.part(level)?.numbers.clone()))
    }

    /// A retransmission has a higher number than the packets that followed the original.
    fn is_younger(&self, index: usize, by_offset: &ByOffset) -> Option<bool> {
        let (level, numbers) = self.first_level(index)?;
        let mut earlier = by_offset
            .from(self.log[index].captured.end)
            .filter(|&at| at < index);
        let ahead = earlier.find_map(|at| self.log[at].part(level))?;
        Some(numbers.start > ahead.numbers.start)
    }

    /// Packet numbers that were not seen since the last data of this level. `next_initial` is
    /// one more than its sender's highest Initial.
    fn skipped(&self, index: usize, next_initial: Option<u64>) -> Option<u32> {
        let ((level, numbers), from) = (self.first_level(index)?, self.log[index].captured.from);
        let nearby = self.log[index.saturating_sub(NEARBY)..index].iter();
        let earlier = nearby
            .filter(|other| other.captured.from == from)
            .filter_map(|other| other.part(level));
        // Some stacks number all levels as one, and some do not start at 0.
        let restarts =
            numbers.start == 0 || level == Level::Handshake && next_initial > Some(numbers.start);
        let data = earlier.clone().filter(|part| part.offsets.is_some());
        let since = (data.map(|part| part.numbers.end).max())
            .or(restarts.then_some(0))
            .or_else(|| earlier.clone().map(|part| part.numbers.start).min())?;
        let seen = earlier.map(|part| {
            part.numbers
                .end
                .min(numbers.start)
                .saturating_sub(part.numbers.start.max(since))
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
