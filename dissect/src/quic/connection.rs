//! One QUIC connection, from its first Initial packet until its first response.

use std::net::SocketAddr;

use super::datagram::Datagram;
use super::frame::{Ack, Frame, frames};
use super::header::{self, Kind, Level, Long};
use super::protection::Keys;
use super::response::Response;
use crate::analyzer::Progress;
use crate::faults::Faults;
use crate::limits::HANDSHAKE_PACKETS;
use crate::stream::{Coverage, Stream};
use crate::time::{MICRO, Nanos};
use crate::timeline::Seen;
use crate::tls::{Dialogue, Framer, KeyStatus, Resources, Suite};
use crate::{Packet, PerSide, SecretLabel, Side, Timestamp};

/// Datagrams that are logged after the handshake, for the round trips that they show.
const AFTERWARDS: usize = 16;

pub(super) struct Connection {
    pub(super) ends: PerSide<SocketAddr>,
    pub(super) version: u32,
    /// The id that the Initial keys derive from, and the one that each side chose for itself.
    initial_id: Box<[u8]>,
    ids: PerSide<Option<Box<[u8]>>>,
    /// A Retry, with the id that it gave, or a Version Negotiation that is yet to be obeyed.
    restart: Option<(Kind, Box<[u8]>)>,
    attempt: u8,
    pub(super) restarts: Vec<(Kind, u64)>,
    pub(super) spaces: [PerSide<Space>; 2],
    pub(super) dialogue: Dialogue,
    pub(super) key_status: PerSide<KeyStatus>,
    pub(super) log: Vec<Datagram>,
    /// Handshake packets that came before the ServerHello, each with its datagram.
    early: Vec<(usize, Box<[u8]>)>,
    pub(super) response: Response,
    /// The datagram that showed HANDSHAKE_DONE.
    pub(super) confirmed_by: Option<usize>,
    /// The sender, error code and datagram of a CONNECTION_CLOSE.
    pub(super) close: Option<(Side, u64, usize)>,
    pub(super) faults: Faults,
    pub(super) offered_early_data: bool,
    completed_at: Option<usize>,
    scratch: Vec<u8>,
}

/// One side's CRYPTO stream at one level.
#[derive(Default)]
pub(super) struct Space {
    keys: Option<Keys>,
    stream: Stream,
    pub(super) framer: Framer,
    coverage: Coverage,
    pub(super) highest: u32,
    largest_acked: Option<u64>,
}

impl Connection {
    /// Only a client's Initial packet decrypts under the keys of the id that it is sent to.
    pub(super) fn open(packet: &Packet, payload: &[u8]) -> Option<Self> {
        let long = Long::parse(payload).filter(|long| long.kind == Kind::Crypto(Level::Initial))?;
        let mut keys = Keys::initial(long.version, long.destination, Side::Client)?;
        let mut scratch = Vec::new();
        let (_, plain) = keys.open(payload.get(..long.length)?, long.number_at, &mut scratch)?;
        frames(plain).find(|frame| matches!(frame, Frame::Crypto { .. }))?;
        let mut spaces: [PerSide<Space>; 2] = Default::default();
        spaces[0].client.keys = Some(keys);
        Some(Self {
            ends: PerSide {
                client: packet.source,
                server: packet.destination,
            },
            version: long.version,
            initial_id: long.destination.into(),
            ids: PerSide {
                client: Some(long.source.into()),
                server: None,
            },
            restart: None,
            attempt: 0,
            restarts: Vec::new(),
            spaces,
            dialogue: Dialogue::default(),
            key_status: PerSide::default(),
            log: Vec::new(),
            early: Vec::new(),
            response: Response::default(),
            confirmed_by: None,
            close: None,
            faults: Faults::default(),
            offered_early_data: false,
            completed_at: None,
            scratch,
        })
    }

    pub(super) fn is_initial(payload: &[u8]) -> bool {
        Long::parse(payload).is_some_and(|long| long.kind == Kind::Crypto(Level::Initial))
    }

    fn sender(&self, packet: &Packet) -> Side {
        if packet.source == self.ends.client {
            Side::Client
        } else {
            Side::Server
        }
    }

    /// Whether the datagram is addressed to one of this connection's ids.
    pub(super) fn owns(&self, packet: &Packet, payload: &[u8]) -> bool {
        let from = self.sender(packet);
        let chosen = self.ids[from.other()].as_deref();
        let Some(long) = Long::parse(payload) else {
            return header::is_short(payload)
                && chosen.is_some_and(|id| payload[1..].starts_with(id));
        };
        let restarting = |(kind, id): &(Kind, Box<[u8]>)| {
            *kind == Kind::VersionNegotiation || **id == *long.destination
        };
        chosen == Some(long.destination)
            || !long.source.is_empty() && self.ids[from].as_deref() == Some(long.source)
            || from == Side::Client
                && (*self.initial_id == *long.destination
                    || self.restart.as_ref().is_some_and(restarting))
    }

    pub(super) fn push(
        &mut self,
        packet: &Packet,
        payload: &[u8],
        resources: &mut Resources,
    ) -> Progress {
        let from = self.sender(packet);
        let datagram = self.datagram(from, packet, payload);
        let recent = self.log.iter().rev().take(32);
        if recent
            .map(|other| &other.seen)
            .any(|other| (other.from, other.mark) == (from, datagram.seen.mark))
        {
            self.faults.duplicate(packet);
            return Progress::Open;
        }
        self.faults.inspect(packet, payload.len());
        self.log.push(datagram);
        self.read_packets(from, payload, resources);
        if self.dialogue.has_server_hello() {
            for (index, early) in std::mem::take(&mut self.early) {
                self.read_early(index, &early, resources);
            }
        }

        let client_went_on = from == Side::Client && self.log[self.log.len() - 1].has_short;
        if client_went_on
            || Side::BOTH
                .into_iter()
                .all(|side| self.dialogue.finished[side].is_some())
        {
            self.completed_at.get_or_insert(self.log.len());
        }
        let enough = self
            .completed_at
            .is_some_and(|at| self.log.len() > at + AFTERWARDS);
        if enough {
            self.log.pop();
        }
        let answered = if self.response.keys.is_some() {
            self.is_complete() && self.response.is_over()
        } else {
            enough
        };
        match answered || self.close.is_some() || self.log.len() >= HANDSHAKE_PACKETS {
            true => Progress::Closed,
            false => Progress::Open,
        }
    }

    fn datagram(&self, from: Side, packet: &Packet, payload: &[u8]) -> Datagram {
        let size = packet.ip_bytes + packet.transport_bytes + packet.payload_bytes;
        let mut seen = Seen::bare(packet.frame, packet.at, from, size);
        // QUIC never sends the same packet twice, so its cipher text names it.
        let sample = payload[..payload.len().min(96)]
            .iter()
            .chain(payload.iter().skip(96).rev().take(16));
        seen.mark = sample.fold(packet.payload_bytes, |mark, &byte| {
            (mark ^ u32::from(byte)).wrapping_mul(0x0100_0193)
        });
        Datagram {
            seen,
            link_bytes: packet.link_bytes,
            ip_bytes: packet.ip_bytes,
            payload_bytes: packet.payload_bytes,
            attempt: self.attempt,
            restarts: false,
            levels: [None, None],
            fresh: 0,
            repeated: 0,
            padding: 0,
            application: 0,
            has_short: false,
            opaque: 0,
        }
    }

    /// Reads the packets that are coalesced in the latest datagram.
    fn read_packets(&mut self, from: Side, payload: &[u8], resources: &mut Resources) {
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
                Kind::ZeroRtt => {
                    self.offered_early_data = true;
                    self.log[index].application += length as u32;
                }
                Kind::Crypto(Level::Initial) => self.read_initial(from, &long, bytes, resources),
                Kind::Crypto(Level::Handshake) => {
                    self.log[index].seen.validates = from == Side::Client;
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
            self.restarts.push((long.kind, self.log[index].seen.frame));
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
            (self.spaces, self.dialogue) = Default::default();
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
            // A token from an earlier connection may be refused; that of a Retry is not.
            self.log[index].seen.validates = long.has_token && self.attempt > 0;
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

    fn read_early(&mut self, index: usize, bytes: &[u8], resources: &mut Resources) {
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
        let from = self.log[index].seen.from;
        if self.spaces[1][from].keys.is_none() {
            self.spaces[1][from].keys =
                self.logged_keys(KeyStatus::handshake_label(from), resources);
        }
        if self.spaces[1][from].keys.is_none() {
            self.key_status[from] = KeyStatus::of_missing(&self.dialogue, resources.secrets);
        } else if self.read_frames(index, Level::Handshake, long, bytes, resources) {
            self.log[index].opaque = self.log[index]
                .opaque
                .saturating_sub(opaque_bytes(long, bytes.len()));
            self.key_status[from] = KeyStatus::Fine;
        } else if bytes.len() == long.length && self.spaces[1][from].highest == 0 {
            self.key_status[from] = KeyStatus::Wrong;
        }
    }

    fn logged_keys(&self, label: SecretLabel, resources: &Resources) -> Option<Keys> {
        let secret = resources.secrets.secret(label, self.dialogue.random()?)?;
        Keys::new(self.version, Suite::of(&self.dialogue)?, secret)
    }

    fn read_response(&mut self, index: usize, packet: &[u8], resources: &Resources) {
        if self.response.keys.is_none() {
            self.response.keys = self.logged_keys(SecretLabel::ServerTraffic, resources);
        }
        let id_bytes = self.ids.client.as_ref().map_or(0, |id| id.len());
        self.response
            .read(packet, id_bytes, self.log[index].seen.at, &mut self.scratch);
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
        let (from, mut scratch) = (self.log[index].seen.from, std::mem::take(&mut self.scratch));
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
                Frame::Ack(ack) => self.note_ack(index, level, &ack),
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
        framer.extend(stream.bytes(), std::iter::empty());
        stream.consume(stream.bytes().len());
        framer.drain(
            from,
            1 + before + stream.end(),
            &mut self.dialogue,
            resources.chains,
        );
        true
    }

    fn note_crypto(&mut self, index: usize, level: Level, number: u64, offset: u64, data: &[u8]) {
        const FARTHEST: u64 = 1 << 24;
        if offset > FARTHEST || data.is_empty() {
            return;
        }
        let datagram = &mut self.log[index];
        let space = &mut self.spaces[level as usize][datagram.seen.from];
        let (start, length) = (offset as u32, data.len() as u32);
        space.stream.insert(start, data, length);
        space.highest = space.highest.max(start + length);
        let fresh = space.coverage.add(start..start + length);
        (datagram.fresh, datagram.repeated) =
            (datagram.fresh + fresh, datagram.repeated + length - fresh);
        let part = datagram.note_packet(level, number);
        let known = part.offsets.clone().unwrap_or(start..start);
        (part.offsets, part.bytes) = (
            Some(known.start.min(start)..known.end.max(start + length)),
            part.bytes + length,
        );
    }

    fn note_ack(&mut self, index: usize, level: Level, ack: &Ack) {
        let from = self.log[index].seen.from;
        let largest = &mut self.spaces[level as usize][from].largest_acked;
        let is_news = largest.is_none_or(|known| ack.largest > known);
        *largest = (*largest).max(Some(ack.largest));
        for at in (0..index).rev().take(256) {
            let asked = &mut self.log[at];
            let Some(numbers) = asked
                .part(level)
                .map(|part| part.numbers.clone())
                .filter(|_| asked.seen.from != from)
            else {
                continue;
            };
            asked.seen.confirmed |= ack.covers(numbers.end - 1);
            if is_news && numbers.contains(&ack.largest) {
                let held = ack.delay.min(1 << 32) as Nanos * 8 * MICRO;
                let answers = &mut self.log[index].seen.answers;
                *answers = (*answers).max(Some((at as u32, held)));
            }
        }
    }

    pub(super) fn started(&self) -> Timestamp {
        self.log
            .first()
            .map_or_else(Timestamp::default, |first| first.seen.at)
    }

    pub(super) fn is_complete(&self) -> bool {
        self.completed_at.is_some()
    }

    pub(super) fn memory(&self) -> usize {
        /// The boxed key schedules.
        const KEYS: usize = 6 << 10;
        let spaces = self
            .spaces
            .iter()
            .flat_map(|level| [&level.client, &level.server]);
        let buffers: usize = spaces
            .map(|space| space.stream.memory() + space.framer.memory())
            .sum();
        let early = self.early.len()
            * self
                .early
                .first()
                .map_or(0, |(_, bytes)| bytes.len().max(1500));
        size_of::<Self>()
            + KEYS
            + buffers
            + early
            + self.log.capacity() * size_of::<Datagram>()
            + self.dialogue.memory()
    }
}

/// A packet's frames, if its number takes one byte.
fn opaque_bytes(long: &Long, length: usize) -> u32 {
    length.saturating_sub(long.number_at + 1 + 16) as u32
}
