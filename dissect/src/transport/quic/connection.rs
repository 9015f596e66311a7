//! One QUIC connection, from its first Initial packet until its first response.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::attempts::Restarts;
use super::frame::{Frame, frames};
use super::header::{self, Kind, Level, Long};
use super::logged::Logged;
use super::offload::{self, Sender};
use super::protection::Keys;
use super::response::Response;
use crate::base::coverage::Coverage;
use crate::base::endpoint::Endpoint;
use crate::base::limits::HANDSHAKE_PACKETS;
use crate::base::stream::Stream;
use crate::base::time::Timestamp;
use crate::decode::packet::Packet;
use crate::decode::recognize::LEAST_DATAGRAM_BYTES;
use crate::model::{KeyProblem, Limit, PerSide, Side};
use crate::observed::faults::Faults;
use crate::observed::related_traffic::RelatedTraffic;
use crate::observed::trace::{CapturedPacket, Datagram};
use crate::tls::{Dialogue, Framer, Resources};
use crate::transport::Progress;

/// Datagrams that are logged after the handshake, for the round trips and the drops that they show.
const AFTERWARDS: usize = 24;
/// The log has room for so many datagrams at first, and for a usual handshake's once it has more.
const FIRST_DATAGRAMS: usize = 4;
const USUAL_DATAGRAMS: usize = 32;

pub(super) struct Connection {
    pub(super) ends: PerSide<Endpoint>,
    pub(super) version: u32,
    /// The id that the Initial keys derive from, and the one that each side chose for itself.
    pub(super) initial_id: Box<[u8]>,
    pub(super) ids: PerSide<Option<Box<[u8]>>>,
    pub(super) server_was_heard: bool,
    pub(super) client_has_acknowledged: bool,
    /// The client's Initial packets have a token, which may lift the amplification limit.
    pub(super) has_token: bool,
    pub(super) restarts: Restarts,
    pub(super) spaces: [PerSide<Space>; 3],
    pub(super) dialogue: Dialogue,
    pub(super) key_problem: PerSide<Option<KeyProblem>>,
    pub(super) log: Vec<Logged>,
    /// Handshake packets that came before the ServerHello, each with its datagram.
    pub(super) early: Vec<(usize, Box<[u8]>)>,
    pub(super) response: Response,
    /// The datagram that showed HANDSHAKE_DONE.
    pub(super) confirmed_by: Option<usize>,
    /// The sender, error code and datagram of a CONNECTION_CLOSE.
    pub(super) close: Option<(Side, u64, usize)>,
    pub(super) faults: Faults,
    pub(super) related_traffic: RelatedTraffic,
    pub(super) offered_early_data: bool,
    pub(super) stopped_at: Option<Limit>,
    /// The size of the datagrams that offload last merged.
    merged_size: PerSide<Option<usize>>,
    completed_at: Option<usize>,
    /// The client has acknowledged a 1-RTT packet since HANDSHAKE_DONE.
    pub(super) is_timed_afterwards: bool,
    pub(super) scratch: Vec<u8>,
}

/// One side's CRYPTO stream at one level.
#[derive(Default)]
pub(super) struct Space {
    pub(super) keys: Option<Keys>,
    pub(super) stream: Stream,
    pub(super) framer: Framer,
    pub(super) coverage: Coverage,
    pub(super) highest: u32,
}

/// The keys of a packet that opens with them and holds a part of a hello.
fn opening_keys(long: &Long, payload: &[u8], scratch: &mut Vec<u8>) -> Option<Keys> {
    let mut keys = Keys::initial(long.version, long.destination, Side::Client)?;
    let (_, plain) = keys.open(payload.get(..long.length)?, long.number_at, scratch)?;
    frames(plain).find(|frame| matches!(frame, Frame::Crypto { .. }))?;
    Some(keys)
}

impl Connection {
    /// Only a client's Initial packet decrypts under the keys of the id that it is sent to.
    /// One of a reserved version cannot be read, and counts only if the client begins again.
    pub(super) fn open(packet: &Packet, payload: &[u8]) -> Option<Self> {
        let (long, mut scratch) = (Long::parse(payload)?, Vec::new());
        let keys = match long.kind {
            Kind::Crypto(Level::Initial) => Some(opening_keys(&long, payload, &mut scratch)?),
            Kind::Reserved if packet.payload_bytes >= LEAST_DATAGRAM_BYTES => None,
            _ => return None,
        };
        let mut spaces: [PerSide<Space>; 3] = Default::default();
        spaces[0].client.keys = keys;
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
            server_was_heard: false,
            client_has_acknowledged: false,
            has_token: false,
            is_timed_afterwards: false,
            restarts: Restarts::default(),
            spaces,
            dialogue: Dialogue::over_quic(),
            key_problem: PerSide::default(),
            log: Vec::with_capacity(FIRST_DATAGRAMS),
            early: Vec::new(),
            response: Response::default(),
            confirmed_by: None,
            close: None,
            faults: Faults::default(),
            related_traffic: RelatedTraffic::default(),
            offered_early_data: false,
            stopped_at: None,
            merged_size: PerSide::default(),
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

        chosen == Some(long.destination)
            || !long.source.is_empty() && self.ids[from].as_deref() == Some(long.source)
            || from == Side::Client
                && (*self.initial_id == *long.destination || self.restarts.owns(long.destination))
    }

    pub(super) fn push(
        &mut self,
        packet: &Packet,
        payload: &[u8],
        resources: &mut Resources,
    ) -> Progress {
        let from = self.sender(packet);
        if self.related_traffic.take_from(from, packet) {
            return Progress::Open;
        }
        let sender = Sender {
            id_bytes: self.ids[from.other()].as_ref().map_or(0, |id| id.len()),
            merged_size: self.merged_size[from],
        };
        let Some(size) = offload::datagram_size(payload, sender) else {
            return self.push_datagram(packet, payload, false, resources);
        };
        self.merged_size[from] = Some(size);
        let mut piece = packet.clone();
        for (number, bytes) in payload.chunks(size).enumerate() {
            let left = packet.payload_bytes.saturating_sub((number * size) as u32);
            piece.payload_bytes = left.min(size as u32);
            if self.push_datagram(&piece, bytes, number > 0, resources) == Progress::Closed {
                return Progress::Closed;
            }
        }
        Progress::Open
    }

    fn push_datagram(
        &mut self,
        packet: &Packet,
        payload: &[u8],
        is_merged: bool,
        resources: &mut Resources,
    ) -> Progress {
        let from = self.sender(packet);
        let datagram = self.datagram(from, packet, payload, is_merged);
        let name = |own: &Logged| (own.captured.from, own.captured.fingerprint);
        let mut recent = self.log.iter_mut().rev().take(32);
        if let Some(twin) = recent.find(|other| name(other) == name(&datagram)) {
            twin.has_twin = true;
            self.faults.duplicate(packet);
            return Progress::Open;
        }
        self.faults.inspect(packet, payload.len());
        if self.log.len() == FIRST_DATAGRAMS {
            self.log.reserve_exact(USUAL_DATAGRAMS - FIRST_DATAGRAMS);
        }
        self.log.push(datagram);
        self.read_packets(from, payload, resources);
        if self.dialogue.has_server_hello() {
            for (index, early) in std::mem::take(&mut self.early) {
                self.read_early(index, &early, resources);
            }
        }

        let client_went_on =
            from == Side::Client && self.log[self.log.len() - 1].has(Level::Application);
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
        let answered = if self.spaces[2].server.keys.is_some() {
            let may_be_timed = self.spaces[2].client.keys.is_some() && !self.is_timed_afterwards;
            self.is_complete()
                && self.response.is_over()
                && (enough || !may_be_timed || self.response.is_closed())
        } else {
            enough
        };
        self.stopped_at = (self.log.len() >= HANDSHAKE_PACKETS).then_some(Limit::Packets);
        match answered || self.close.is_some() || self.stopped_at.is_some() {
            true => Progress::Closed,
            false => Progress::Open,
        }
    }

    fn datagram(&self, from: Side, packet: &Packet, payload: &[u8], is_merged: bool) -> Logged {
        let size = packet.ip_bytes + packet.transport_bytes + packet.payload_bytes;
        let mut captured = CapturedPacket::without_data(packet.frame, packet.at, from, size);
        captured.ttl = packet.ttl;
        // QUIC never sends the same packet twice, so its cipher text names it.
        let (head, rest) = payload.split_at(payload.len().min(96));
        let tail = &rest[rest.len().saturating_sub(16)..];
        let sample = (packet.payload_bytes, head, tail);
        captured.fingerprint = FixedState::default().hash_one(sample) as u32;
        Logged {
            captured,
            is_merged,
            link_bytes: packet.link_bytes,
            ip_bytes: packet.ip_bytes,
            payload_bytes: packet.payload_bytes,
            contents: Datagram {
                attempt: self.restarts.attempt(),
                ..Datagram::default()
            },
            fresh: 0,
            repeated: 0,
            padding: 0,
            application: 0,
            unread: 0,
            has_twin: false,
        }
    }

    pub(super) fn started(&self) -> Timestamp {
        self.log
            .first()
            .map_or_else(Timestamp::default, |first| first.captured.at)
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
            .map(|space| space.stream.memory() + space.framer.memory() + space.coverage.memory())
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
            + self.log.capacity() * size_of::<Logged>()
            + self.dialogue.memory()
    }
}
