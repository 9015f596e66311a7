//! Reads the packets in a datagram, and the frames in those that can be decrypted.

use super::connection::{Connection, Space};
use super::frame::{Frame, frames};
use super::header::{self, Kind, Level, Long};
use super::protection::Keys;
use crate::base::offset::Offset;
use crate::base::secrets::SecretLabel;
use crate::base::time::Nanos;
use crate::model::{KeyProblem, Limit, Side};
use crate::observed::trace::{Ack, Part};
use crate::tls::{Resources, Suite, handshake_label, why_no_key};

impl Connection {
    /// Reads the packets that are coalesced in the latest datagram.
    pub(super) fn read_packets(&mut self, from: Side, payload: &[u8], resources: &mut Resources) {
        let index = self.log.len() - 1;
        let mut at = 0;
        while let Some(long) = payload.get(at..).and_then(Long::parse) {
            let length = long
                .length
                .min((self.log[index].payload_bytes as usize).saturating_sub(at));
            let bytes = &payload[at..payload.len().min(at + length)];
            at += long.length;
            match long.kind {
                Kind::Retry | Kind::VersionNegotiation => {
                    self.note_restart(from, &long, bytes, index);
                }
                Kind::Reserved => {
                    self.log[index].repeated += length as u32;
                    self.log[index].note_piece(Level::Initial, Offset::ZERO..Offset(length as u32));
                }
                Kind::ZeroRtt => {
                    self.offered_early_data = true;
                    self.log[index].application += length as u32;
                }
                Kind::Crypto(Level::Initial) => self.read_initial(from, &long, bytes, resources),
                Kind::Crypto(_) => {
                    let datagram = &mut self.log[index];
                    datagram.contents.validates_address = from == Side::Client;
                    datagram.unread += unread_bytes(&long, length);
                    datagram.note_part(Level::Handshake);
                    match self.dialogue.has_server_hello() {
                        true => self.read_handshake(index, &long, bytes, resources),
                        false => self.early.push((index, bytes.into())),
                    }
                }
            }
        }
        let (rest, datagram) = (payload.get(at..).unwrap_or_default(), &mut self.log[index]);
        let length = datagram.payload_bytes.saturating_sub(at as u32);
        if !header::is_short(rest) {
            return datagram.padding += if rest.is_empty() { 0 } else { length };
        }
        datagram.application += length;
        datagram.note_part(Level::Application);
        if from == Side::Server || !self.is_timed_afterwards {
            self.read_short(index, rest, resources);
        }
    }

    fn read_initial(&mut self, from: Side, long: &Long, bytes: &[u8], resources: &mut Resources) {
        let index = self.log.len() - 1;
        if from == Side::Client {
            self.obey_restart(long);
            self.log[index].contents.attempt = self.restarts.attempt();
            self.has_token |= long.has_token;
            self.server_was_heard |= self.ids.server.as_deref() == Some(long.destination)
                && *self.initial_id != *long.destination;
            // A token from an earlier connection may be refused; that of a Retry is not.
            self.log[index].contents.validates_address =
                long.has_token && self.restarts.has_obeyed(Kind::Retry);
        } else {
            self.ids.server.get_or_insert(long.source.into());
        }
        self.version = long.version;
        // A server may answer in another version, under keys from the same id (RFC 9368).
        let keys = &mut self.spaces[0][from].keys;
        if keys
            .as_ref()
            .is_none_or(|keys| keys.version != long.version)
        {
            *keys = Keys::initial(long.version, &self.initial_id, from);
        }
        self.read_frames(index, Level::Initial, long, bytes, resources);
    }

    pub(super) fn read_early(&mut self, index: usize, bytes: &[u8], resources: &mut Resources) {
        if let Some(long) = Long::parse(bytes) {
            self.read_handshake(index, &long, bytes, resources);
        }
    }

    fn read_handshake(
        &mut self,
        index: usize,
        long: &Long,
        bytes: &[u8],
        resources: &mut Resources,
    ) {
        let from = self.log[index].captured.from;
        if from == Side::Server && bytes.len() == long.length {
            let (version, scratch) = (self.version, &mut self.scratch);
            self.dialogue
                .find_inner_random(resources, bytes.len(), |dialogue, secret| {
                    let keys =
                        Suite::of(dialogue).and_then(|suite| Keys::new(version, suite, secret));
                    keys.is_some_and(|mut keys| keys.open(bytes, long.number_at, scratch).is_some())
                });
        }
        if self.spaces[1][from].keys.is_none() {
            self.spaces[1][from].keys = self.logged_keys(handshake_label(from), resources);
        }
        if self.spaces[1][from].keys.is_none() {
            self.key_problem[from] = why_no_key(&self.dialogue, resources.secrets);
        } else if self.read_frames(index, Level::Handshake, long, bytes, resources) {
            let unread = &mut self.log[index].unread;
            *unread = unread.saturating_sub(unread_bytes(long, bytes.len()));
            self.key_problem[from] = None;
        } else if bytes.len() == long.length && self.spaces[1][from].highest == 0 {
            self.key_problem[from] = Some(KeyProblem::Wrong);
        }
    }

    fn logged_keys(&self, label: SecretLabel, resources: &Resources) -> Option<Keys> {
        let secret = resources
            .secrets
            .secret(label, self.dialogue.logged_random()?)?;
        Keys::new(self.version, Suite::of(&self.dialogue)?, &secret)
    }

    fn read_short(&mut self, index: usize, packet: &[u8], resources: &Resources) {
        let (from, at) = (self.log[index].captured.from, self.log[index].captured.at);
        if self.spaces[2][from].keys.is_none() {
            let label = match from {
                Side::Client => SecretLabel::ClientTraffic,
                Side::Server => SecretLabel::ServerTraffic,
            };
            self.spaces[2][from].keys = self.logged_keys(label, resources);
        }
        let id_bytes = self.ids[from.other()].as_ref().map_or(0, |id| id.len());
        let keys = self.spaces[2][from].keys.as_mut();
        let opened = keys.and_then(|keys| keys.open(packet, 1 + id_bytes, &mut self.scratch));
        if let Some((number, payload)) = opened {
            let part = self.log[index].note_packet(Level::Application, number);
            frames(payload).for_each(|frame| note_frame(part, &frame));
            self.is_timed_afterwards |=
                from == Side::Client && part.ack.is_some() && self.confirmed_by.is_some();
        }
        if from == Side::Client {
            return;
        }
        self.response
            .read(opened.map_or(&[], |(_, payload)| payload), at);
        if let Some(code) = self.response.error {
            self.close.get_or_insert((Side::Server, code, index));
        }
        if self.response.handshake_done {
            self.confirmed_by.get_or_insert(index);
        }
    }

    /// Returns whether the packet could be decrypted.
    fn read_frames(
        &mut self,
        index: usize,
        level: Level,
        long: &Long,
        bytes: &[u8],
        resources: &mut Resources,
    ) -> bool {
        let (from, mut scratch) = (
            self.log[index].captured.from,
            std::mem::take(&mut self.scratch),
        );
        let keys = self.spaces[level as usize][from].keys.as_mut();
        let Some((number, payload)) =
            keys.and_then(|keys| keys.open(bytes, long.number_at, &mut scratch))
        else {
            return false;
        };
        self.log[index].note_packet(level, number);
        for frame in frames(payload) {
            note_frame(self.log[index].note_part(level), &frame);
            match frame {
                Frame::Padding(bytes) => self.log[index].padding += bytes as u32,
                Frame::Ack(_) => self.client_has_acknowledged |= from == Side::Client,
                Frame::Crypto { offset, data } => self.note_crypto(index, level, offset, data),
                // An application's code is hidden during the handshake (RFC 9000 §10.2.3).
                Frame::Close {
                    code,
                    by_application,
                } => {
                    self.close.get_or_insert((
                        from,
                        if by_application { 0x0c } else { code },
                        index,
                    ));
                }
                _ => {}
            }
        }
        self.scratch = scratch;
        let before = if level == Level::Handshake {
            self.spaces[0][from].highest
        } else {
            0
        };
        let Space { stream, framer, .. } = &mut self.spaces[level as usize][from];
        let (bytes, end) = (
            (stream.bytes(), std::iter::empty()),
            stream.end() + before + 1,
        );
        framer.feed(bytes, from, end, &mut self.dialogue, resources.chains);
        stream.consume(stream.bytes().len());
        true
    }

    fn note_crypto(&mut self, index: usize, level: Level, offset: u64, data: &[u8]) {
        if data.is_empty() {
            return;
        }

        let datagram = &mut self.log[index];
        let from = datagram.captured.from;
        let space = &mut self.spaces[level as usize][from];
        let (start, length) = (u32::try_from(offset).unwrap_or(u32::MAX), data.len() as u32);
        if !space.stream.insert(Offset(start), data, length) {
            return self
                .dialogue
                .note_limit(from, Offset::FIRST + 1, Limit::Reordering);
        }
        space.highest = space.highest.max(start + length);
        let fresh = space.coverage.add(Offset(start)..Offset(start + length));
        (datagram.fresh, datagram.repeated) =
            (datagram.fresh + fresh, datagram.repeated + length - fresh);
        datagram.note_piece(level, Offset(start)..Offset(start + length));
    }
}

fn note_frame(part: &mut Part, frame: &Frame) {
    part.elicits_ack |= frame.elicits_ack();
    if let Frame::Ack(ack) = frame {
        part.ack = Some(Ack {
            ranges: ack.ranges().collect(),
            delay: Nanos::micros(ack.delay.min(1 << 30) as i64),
        });
    }
}

/// A packet's frames, if its number takes one byte.
fn unread_bytes(long: &Long, length: usize) -> u32 {
    length.saturating_sub(long.number_at + 1 + 16) as u32
}
