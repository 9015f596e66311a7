//! Reads the packets in a datagram, and the frames in those that can be decrypted.

use std::ops::Range;

use super::connection::{Connection, Space};
use super::datagram::Reply;
use super::frame::{Ack, Frame, frames};
use super::header::{self, Kind, Level, Long};
use super::protection::Keys;
use crate::base::limits::NEARBY;
use crate::base::offset::Offset;
use crate::base::secrets::SecretLabel;
use crate::model::{KeyProblem, Limit, Side};
use crate::tls::{Dialogue, Resources, Suite, handshake_label, why_no_key};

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
                Kind::Retry | Kind::VersionNegotiation => self.note_restart(from, &long, index),
                Kind::Reserved => {
                    self.log[index].repeated += length as u32;
                    self.log[index].note_packet(Level::Initial, 0).bytes = length as u32;
                }
                Kind::ZeroRtt => {
                    self.offered_early_data = true;
                    self.log[index].application += length as u32;
                }
                Kind::Crypto(Level::Initial) => self.read_initial(from, &long, bytes, resources),
                Kind::Crypto(Level::Handshake) => {
                    self.log[index].captured.validates_address = from == Side::Client;
                    self.log[index].opaque += opaque_bytes(&long, length);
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
        (datagram.application, datagram.has_short) = (datagram.application + length, true);
        if from == Side::Server {
            self.read_response(index, rest, resources);
        }
    }

    /// A client obeys only the first of these, and only before the server's first Initial.
    fn note_restart(&mut self, from: Side, long: &Long, index: usize) {
        let repeated = self.restarts.iter().any(|&(kind, _)| kind == long.kind);
        if from == Side::Server && !repeated && self.ids.server.is_none() && self.restart.is_none()
        {
            self.restart = Some((long.kind, long.source.into()));
            self.restarts
                .push((long.kind, self.log[index].captured.frame));
            self.log[index].restarts = true;
        }
    }

    fn obey_restart(&mut self, long: &Long) {
        let obeyed = |(kind, id): &mut (Kind, Box<[u8]>)| match kind {
            Kind::Retry => **id == *long.destination,
            _ => long.version != self.version,
        };
        let Some((kind, _)) = self.restart.take_if(obeyed) else {
            return;
        };
        self.attempt += 1;
        (self.initial_id, self.ids.client) = (long.destination.into(), Some(long.source.into()));
        self.spaces[0].client.keys = None;
        if kind == Kind::VersionNegotiation {
            (self.spaces, self.dialogue) = (Default::default(), Dialogue::over_quic());
            for datagram in &mut self.log {
                datagram.repeated += std::mem::take(&mut datagram.fresh);
            }
        }
    }

    fn read_initial(&mut self, from: Side, long: &Long, bytes: &[u8], resources: &mut Resources) {
        let index = self.log.len() - 1;
        if from == Side::Client {
            self.obey_restart(long);
            self.log[index].attempt = self.attempt;
            self.server_was_heard |= self.ids.server.as_deref() == Some(long.destination)
                && *self.initial_id != *long.destination;
            // A token from an earlier connection may be refused; that of a Retry is not.
            self.log[index].captured.validates_address = long.has_token && self.attempt > 0;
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
        self.log[index].captured.before_keys = true;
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
            self.log[index].opaque = self.log[index]
                .opaque
                .saturating_sub(opaque_bytes(long, bytes.len()));
            self.key_problem[from] = None;
        } else if bytes.len() == long.length && self.spaces[1][from].highest == 0 {
            self.key_problem[from] = Some(KeyProblem::Wrong);
        }
    }

    fn logged_keys(&self, label: SecretLabel, resources: &Resources) -> Option<Keys> {
        let secret = resources
            .secrets
            .secret(label, self.dialogue.logged_random()?)?;
        Keys::new(self.version, Suite::of(&self.dialogue)?, secret)
    }

    fn read_response(&mut self, index: usize, packet: &[u8], resources: &Resources) {
        if self.response.keys.is_none() {
            self.response.keys = self.logged_keys(SecretLabel::ServerTraffic, resources);
        }
        let id_bytes = self.ids.client.as_ref().map_or(0, |id| id.len());
        self.response.read(
            packet,
            id_bytes,
            self.log[index].captured.at,
            &mut self.scratch,
        );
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
            match frame {
                Frame::Padding(bytes) => self.log[index].padding += bytes as u32,
                Frame::Ack(ack) => {
                    self.client_has_acknowledged |= from == Side::Client;
                    self.note_ack(index, level, &ack)
                }
                Frame::Crypto { offset, data } => {
                    self.note_crypto(index, level, number, offset, data)
                }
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

    fn note_crypto(&mut self, index: usize, level: Level, number: u64, offset: u64, data: &[u8]) {
        if data.is_empty() {
            return;
        }
        let is_latest = index + 1 == self.log.len();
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
        let end = start + length;
        let join = |known: Option<Range<u32>>| {
            Some(known.map_or(start..end, |known| {
                known.start.min(start)..known.end.max(end)
            }))
        };
        let known = datagram.crypto(level);
        let is_apart = |known: &Range<u32>| start > known.end || end < known.start;
        if level == Level::Handshake && is_latest && known.as_ref().is_some_and(is_apart) {
            return datagram.apart = join(datagram.apart.take());
        }
        let part = datagram.note_packet(level, number);
        (part.offsets, part.bytes) = (join(known), part.bytes + length);
    }

    fn note_ack(&mut self, index: usize, level: Level, ack: &Ack) {
        let from = self.log[index].captured.from;
        let largest = &mut self.spaces[level as usize][from].largest_acked;
        let is_news = largest.is_none_or(|known| ack.largest > known);
        *largest = (*largest).max(Some(ack.largest));
        for at in (0..index).rev().take(2 * NEARBY) {
            let asked = &mut self.log[at];
            let Some(numbers) = asked
                .part(level)
                .map(|part| part.numbers.clone())
                .filter(|_| asked.captured.from != from)
            else {
                continue;
            };
            let (is_largest, delay) = (numbers.contains(&ack.largest), ack.delay);
            if ack.covers(numbers.end - 1) {
                asked.captured.confirmed = true;
                // The delay counts from the largest, so a packet that came after it waited less.
                let delay = if is_news { delay } else { 0 };
                asked.acked_by.get_or_insert(Reply { index, delay });
            } else {
                asked.passed_over |= numbers.end <= ack.largest;
            }
            if is_news && is_largest {
                let answers = &mut self.log[index].answers;
                *answers = (*answers).max(Some(Reply { index: at, delay }));
            }
        }
    }
}

/// A packet's frames, if its number takes one byte.
fn opaque_bytes(long: &Long, length: usize) -> u32 {
    length.saturating_sub(long.number_at + 1 + 16) as u32
}
