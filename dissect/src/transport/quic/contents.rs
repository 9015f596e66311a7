//! Completes what each datagram holds, once the whole connection has been read.

use std::ops::Range;

use super::connection::Connection;
use super::header::Level;
use super::logged::Logged;
use super::sender::{AMPLIFICATION_FACTOR, USELESS_CREDIT};
use crate::base::offset::Offset;
use crate::decode::recognize::LEAST_DATAGRAM_BYTES;
use crate::model::{PerSide, Side};
use crate::observed::trace::{Prompt, Restart, Turn};
use crate::place::datagrams::PROMPT;
use crate::tls::Milestones;

/// Room for less than this is no use to a sender, so its datagram is full. A judgement.
const USELESS_ROOM: u32 = 40;

impl Connection {
    /// Turns CRYPTO offsets into those of each side's messages, where the Handshake level follows
    /// the Initial one. Returns where the flights end, and the offsets of any that cannot be read.
    pub(super) fn place_pieces(&mut self) -> (Milestones, PerSide<Option<Range<Offset>>>) {
        let finished = self.unread_finished();
        let unread = PerSide::from_fn(|side| {
            // Without the whole ServerHello, the Handshake level begins somewhere beyond what came.
            let is_cut = side == Side::Server && !self.dialogue.has_server_hello();
            let handshake = Offset::FIRST + self.spaces[0][side].highest + u32::from(is_cut);
            let own = self.log.iter_mut().filter(|own| own.captured.from == side);
            for part in own.flat_map(|own| &mut own.contents.parts) {
                let base = if part.space == 0 {
                    Offset::FIRST
                } else {
                    handshake
                };
                for piece in &mut part.pieces {
                    *piece = base + piece.start.0..base + piece.end.0;
                }
            }
            let is_unread = self.spaces[1][side].highest == 0;
            is_unread
                .then(|| self.guess_data(side, handshake, finished))
                .flatten()
        });
        let finished = PerSide::from_fn(|side| {
            let highest = || {
                self.sent_by(side)
                    .flat_map(|own| own.contents.pieces())
                    .map(|own| own.end)
                    .max()
            };
            let has_flight = unread[side].is_some() || self.spaces[1][side].highest > 0;
            let inferred =
                finished.filter(|_| has_flight && (side == Side::Server || unread[side].is_some()));
            self.dialogue.finished[side].or(inferred.and_then(|_| highest()))
        });
        self.describe(&unread);
        let milestones = Milestones {
            finished,
            server_flight: finished.server,
            ..Milestones::default()
        };
        (milestones, unread)
    }

    /// Says of each datagram where it lies in its side's messages, and whether it was full.
    fn describe(&mut self, unread: &PerSide<Option<Range<Offset>>>) {
        let largest = PerSide::from_fn(|side| self.largest_payload(side));
        let message_ends = PerSide::from_fn(|side| Vec::from_iter(self.dialogue.ends_from(side)));
        let (mut hello_bytes, mut attempt) = (0, 0);
        for datagram in &mut self.log {
            let has_short = datagram.has(Level::Application);
            let (captured, contents) = (&mut datagram.captured, &mut datagram.contents);
            let (from, copied) = (
                captured.from,
                unread.server.clone().filter(|_| contents.is_unread_copy()),
            );
            let pieces = || contents.pieces().chain(copied.clone());
            captured.start = pieces().map(|piece| piece.start).min().unwrap_or_default();
            captured.end = pieces().map(|piece| piece.end).max().unwrap_or_default();

            // Chrome scatters its ClientHello, so any of its datagrams may hold the last byte.
            if from == Side::Client {
                hello_bytes *= u32::from(contents.attempt == attempt);
                hello_bytes += pieces().map(|piece| piece.end - piece.start).sum::<u32>();
                attempt = contents.attempt;
            }
            let lacks_some = from == Side::Client
                && pieces().count() > 1
                && hello_bytes < captured.end - Offset::FIRST;
            let is_mid_message =
                lacks_some || message_ends[from].binary_search(&captured.end).is_err();
            captured.mid_record =
                (captured.has_data() && !contents.is_guessed()).then_some(is_mid_message);
            captured.full = captured.mid_record == Some(true)
                || datagram.payload_bytes + USELESS_ROOM >= largest[from]
                    && datagram.padding < USELESS_ROOM
                    && !has_short;
            contents.has_sent_all = has_short;
            contents.filler = datagram.padding + datagram.application;
        }
    }

    pub(super) fn largest_payload(&self, side: Side) -> u32 {
        let own = self.sent_by(side).filter(|own| own.contents.has_pieces());
        own.map(|own| own.payload_bytes)
            .fold(LEAST_DATAGRAM_BYTES, u32::max)
    }

    /// Notes what each datagram answers, where no ACK that can be read says so. `finished` is the
    /// datagram that completed the handshake.
    pub(super) fn link_answers(&mut self, turns: &[Turn], finished: Option<usize>) {
        let first_hello = self
            .dialogue
            .ends_from(Side::Client)
            .next()
            .unwrap_or_default();
        let server_hello = Offset::FIRST + self.spaces[0].server.highest;
        for datagram in &mut self.log {
            let (from, end) = (datagram.captured.from, datagram.captured.end);
            let is_own =
                |turn: &Turn| turn.from == from && turn.end >= end && datagram.captured.has_data();
            let question = turns
                .iter()
                .position(is_own)
                .and_then(|own| turns[..own].last());
            let keys = match from {
                Side::Client if datagram.has(Level::Handshake) => server_hello,
                Side::Server if datagram.captured.has_data() => first_hello,
                _ => Offset::ZERO,
            };
            datagram.contents.has_received =
                question.map_or(keys, |question| question.end.max(keys));
        }
        self.link_restarts();
        self.link_new_credit();
        self.guess_acks();

        if let Some(finished) = finished {
            self.link_packet_ahead_of(finished);
            let read = self
                .confirmed_by
                .filter(|&index| index > finished && index < self.log.len());
            let confirmation = read.or_else(|| self.guess_confirmation(finished));

            if let Some(index) = confirmation {
                self.log[index].contents.has_received = self.log[finished].captured.end;
                if !self.is_timed_afterwards {
                    self.guess_acknowledgement(index);
                }
            }
        }
        self.scale_ack_delays();
    }

    /// A Retry answers the first datagram or a later one, and the next attempt answers the Retry.
    fn link_restarts(&mut self) {
        for attempt in 0..=self.restarts.attempt() {
            let first = |fits: &dyn Fn(&Logged) -> bool| self.log.iter().position(fits);
            let of_client = |attempt: u8| {
                first(&|own| own.captured.from == Side::Client && own.contents.attempt == attempt)
            };
            let request = |kind: Restart| {
                first(&|own| own.contents.restart == Some(kind) && own.contents.attempt == attempt)
            };
            let obeyed = request(Restart::Obeyed);
            let earliest = obeyed.into_iter().chain(request(Restart::Ignored)).min();
            let pairs = [
                of_client(attempt).zip(earliest),
                obeyed.zip(of_client(attempt + 1)),
            ];
            for (asked, answer) in pairs.into_iter().flatten() {
                self.log[answer].contents.answers = Some(Prompt {
                    fingerprint: self.log[asked].captured.fingerprint,
                    is_certain: true,
                });
            }
        }
    }

    /// Rule: a server that has stopped at the amplification limit goes on when the client has sent more.
    fn link_new_credit(&mut self) {
        let attempt = self.restarts.attempt();
        let is_from = |side: Side| {
            move |own: &Logged| own.captured.from == side && own.contents.attempt == attempt
        };
        let is_flight = |own: &Logged| is_from(Side::Server)(own) && own.captured.has_data();
        let Some(first) = self
            .log
            .iter()
            .position(is_flight)
            .filter(|_| !self.has_token)
        else {
            return;
        };
        let received = self.log[..first]
            .iter()
            .filter(|own| is_from(Side::Client)(own));
        let limit = AMPLIFICATION_FACTOR * received.map(|own| own.payload_bytes).sum::<u32>();
        let own = (0..self.log.len()).filter(|&index| is_from(Side::Server)(&self.log[index]));
        let (own, mut sent) = (Vec::from_iter(own), 0);
        let beyond = own.iter().position(|&index| {
            let is_beyond = sent + USELESS_CREDIT > limit;
            sent += self.log[index].payload_bytes;
            is_beyond
        });
        let Some(&[earlier, before, next]) = beyond.and_then(|at| own.get(at.checked_sub(2)?..=at))
        else {
            return;
        };
        let gap =
            |from: usize, to: usize| self.log[to].captured.at.since(self.log[from].captured.at);
        let has_stopped = gap(before, next) > PROMPT.max(gap(earlier, before) * 4);
        if has_stopped
            && let Some(more) = self.log[first..next].iter().position(is_from(Side::Client))
        {
            self.may_answer(next, first + more);
        }
    }

    /// An ACK's delay is in its sender's unit. Where that cannot be read, it is taken to be the default.
    fn scale_ack_delays(&mut self) {
        let parameters = self.dialogue.quic_parameters;
        let exponents =
            PerSide::from_fn(|side| parameters[side].unwrap_or_default().ack_delay_exponent);
        for datagram in &mut self.log {
            let acks = datagram
                .contents
                .parts
                .iter_mut()
                .filter_map(|part| part.ack.as_mut());
            for ack in acks {
                ack.delay = ack.delay * (1_i64 << exponents[datagram.captured.from]);
            }
        }
    }

    pub(super) fn sent_by(&self, side: Side) -> impl DoubleEndedIterator<Item = &Logged> {
        self.log.iter().filter(move |own| own.captured.from == side)
    }
}
