//! One TCP connection, from its first segment until the response begins.

use super::log::Log;
use super::preamble;
use super::tds::{self, Tds};
use crate::base::endpoint::Endpoint;
use crate::base::limits::{
    HANDSHAKE_IDLE, HANDSHAKE_PACKETS, NEARBY, PREAMBLE_BYTES, PREAMBLE_PACKETS, RESPONSE_IDLE,
    response_timeout,
};
use crate::base::offset::Offset;
use crate::base::stream::Stream;
use crate::base::time::{Nanos, Timestamp};
use crate::decode::packet::{Packet, TcpHeader, is_tls_port};
use crate::decode::recognize::find_client_hello;
use crate::decode::unanalyzed::is_openvpn_segment;
use crate::model::{Limit, PerSide, Side};
use crate::observed::faults::Faults;
use crate::observed::related_traffic::RelatedTraffic;
use crate::tls::{self, Resources, Session};
use crate::transport::Progress;

/// A hole that was acknowledged this many packets ago will not be filled: the capture missed it.
/// A judgement.
const HOLE_WAIT_PACKETS: u32 = 32;
/// So many packets after the handshake, any tickets have passed. A judgement.
const TICKET_WAIT_PACKETS: usize = 64;

/// After a reset, this many packets are awaited: they show whether its sender really stopped.
const AFTER_RESET_PACKETS: usize = 8;

pub(crate) struct Connection {
    pub(super) ends: PerSide<Endpoint>,
    pub(super) log: Log,
    pub(super) streams: PerSide<Stream>,
    pub(super) faults: Faults,
    /// Present once a hello is found.
    pub(super) tls: Option<Box<Tls>>,
    /// How much of each stream has been searched for a ClientHello.
    searched: PerSide<usize>,
    waited_for_hole: u32,
    /// The log's length when the handshake was first found complete.
    completed_at: Option<usize>,
    /// The log's length, and the records read, when it was last looked at for that.
    checked_at: (usize, usize),
    /// The log's length at the first reset.
    reset_at: Option<usize>,
    pub(super) related_traffic: RelatedTraffic,
    /// The limit for which the packets before its hello were given up.
    pub(crate) lost_start: Option<Limit>,
}

/// The TLS part of a connection.
#[derive(Default)]
pub(super) struct Tls {
    pub(super) session: Session,
    /// Where each side's first record starts, once found.
    pub(super) start: PerSide<Option<Offset>>,
    pub(super) preamble: Option<&'static str>,
    /// The protocol in which the server greeted a client that began with TLS.
    pub(super) greeting: Option<&'static str>,
    pub(super) tds: Option<Box<Tds>>,
    /// The first offset that the capture missed, and its side.
    pub(super) gap: Option<(Side, Offset)>,
}

impl Connection {
    /// A connection is followed from a SYN or from a hello. Other segments belong to
    /// connections that are finished with, or were opened before the capture began.
    pub(crate) fn open(packet: &Packet, tcp: &TcpHeader, payload: &[u8]) -> Option<Self> {
        let payload = match tds::has_header_before(payload, tds::HEADER_BYTES) {
            true => &payload[tds::HEADER_BYTES..],
            false => payload,
        };
        let head = &payload[..payload.len().min(12)];
        let from_client = match tcp.syn {
            true => tcp.ack.is_none(),
            false if !matches!(head.first(), Some(22 | 0x80..=0x83)) => return None,
            false if find_client_hello(head, 0) == Some(0) => true,
            false if matches!(head, [22, 3, 0..=4, _, _, 2, 0, _, _, 3, ..]) => false,
            false => return None,
        };
        let (mut client, mut server) = (packet.source, packet.destination);
        if !from_client {
            std::mem::swap(&mut client, &mut server);
        }
        Some(Self {
            ends: PerSide { client, server },
            log: Log::default(),
            streams: PerSide::from_fn(|_| Stream::starting_at(Offset::FIRST)),
            faults: Faults::default(),
            tls: None,
            searched: PerSide::default(),
            waited_for_hole: 0,
            completed_at: None,
            checked_at: (0, 0),
            reset_at: None,
            related_traffic: RelatedTraffic::default(),
            lost_start: None,
        })
    }

    fn sender(&self, packet: &Packet) -> Side {
        if packet.source == self.ends.client {
            Side::Client
        } else {
            Side::Server
        }
    }

    /// Whether this SYN opens another connection on the same addresses and ports.
    pub(crate) fn is_replaced_by(&self, packet: &Packet, tcp: &TcpHeader) -> bool {
        let own = &self.log.directions[self.sender(packet)];
        tcp.syn
            && tcp.ack.is_none()
            && (own.base != Some(tcp.seq) || own.fin.is_some() || self.reset_at.is_some())
    }

    pub(crate) fn push(
        &mut self,
        packet: &Packet,
        tcp: &TcpHeader,
        payload: &[u8],
        resources: &mut Resources,
    ) -> Progress {
        let from = self.sender(packet);
        if self.related_traffic.take_from(from, packet) {
            return Progress::Open;
        }
        if packet.is_copy {
            self.faults.duplicate(packet);
            return Progress::Open;
        } else if self.tls.is_none() && is_openvpn_segment(packet, payload) {
            return Progress::Closed;
        }
        let entry = self.log.entry(from, packet, tcp);
        if self
            .log
            .holds_copy_of(&entry, packet.radio.is_some_and(|radio| radio.retry))
        {
            self.faults.duplicate(packet);
            return Progress::Open;
        }
        self.faults.inspect(packet, payload.len());
        self.log.add(entry, tcp.fin);
        let length = entry.captured.data_bytes();
        if length > 0 {
            let start = entry.captured.start.max(Offset::FIRST);
            let is_held = self.streams[from].insert(start, payload, length);
            if let Some(tls) = self
                .tls
                .as_mut()
                .filter(|_| !is_held && self.completed_at.is_none())
            {
                tls.session
                    .dialogue
                    .note_limit(from, start + 1, Limit::Reordering);
            }
            self.read(from, resources);
        }
        self.outwait_holes(resources);

        let (directions, packets) = (&self.log.directions, self.log.entries.len());
        self.reset_at = self.reset_at.or(tcp.rst.then_some(packets));
        let has_nothing_to_show =
            self.is_complete() || directions.client.acked == Offset::ZERO && self.tls.is_none();
        let is_reset = self
            .reset_at
            .is_some_and(|at| has_nothing_to_show || packets >= at + AFTER_RESET_PACKETS);
        if is_reset || directions.client.fin.is_some() && directions.server.fin.is_some() {
            return Progress::Closed;
        }
        self.progress()
    }

    fn progress(&mut self) -> Progress {
        let packets = self.log.entries.len();
        let Some(tls) = &self.tls else {
            let longest = self
                .streams
                .client
                .memory()
                .max(self.streams.server.memory());
            let hopeless = packets >= PREAMBLE_PACKETS || longest > 2 * PREAMBLE_BYTES;
            return if hopeless {
                Progress::NotTls
            } else {
                Progress::Open
            };
        };
        if packets >= HANDSHAKE_PACKETS {
            return Progress::Closed;
        }
        // A look takes as long as the log is, so a long log gets them ever more rarely.
        let (last_packets, last_records) = self.checked_at;
        let is_due = packets <= NEARBY || packets > last_packets + last_packets / 4;
        if is_due && tls.session.record_count() > last_records {
            self.checked_at = (packets, tls.session.record_count());
            let acked = tls
                .session
                .may_be_complete()
                .then(|| self.log.acked_when_sent());
            if let Some(acked) = acked
                && let Some(ends) = tls.session.milestones(&acked).complete()
            {
                self.completed_at.get_or_insert(packets);
                if tls.session.response_start(ends, &acked).is_some() {
                    return Progress::Answered;
                }
            }
        }
        // A long request: the server's next data is the response.
        match self.completed_at {
            Some(at) if packets > at + TICKET_WAIT_PACKETS => Progress::Answered,
            _ => Progress::Open,
        }
    }

    fn read(&mut self, from: Side, resources: &mut Resources) {
        let from = match &self.tls {
            Some(_) => from,
            None => match self.find_hello(from) {
                Some(from) => from,
                None => return,
            },
        };
        let Some(tls) = &mut self.tls else {
            return;
        };
        let stream = &mut self.streams[from];
        if from == Side::Server
            && stream.start() == Offset::FIRST
            && tls.start.client == Some(Offset::FIRST)
        {
            tls.greeting = tls.greeting.or(preamble::greeting(stream.bytes()));
        }
        if tls.start[from].is_none() {
            let Some(at) = tls::find_server_reply(stream.bytes()) else {
                return stream.consume(stream.bytes().len().saturating_sub(8 + tds::HEADER_BYTES));
            };
            let is_wrapped = tls.tds.is_some() && tds::has_header_before(stream.bytes(), at);
            stream.consume(at - usize::from(is_wrapped) * tds::HEADER_BYTES);
            tls.start[from] = Some(stream.start());
        }
        match &mut tls.tds {
            Some(tds) => tds.read(from, stream, &mut tls.session, resources),
            None => tls.session.read(from, stream, resources),
        }
    }

    /// Looks for the start of TLS in new data. Returns the side that the data now belongs to.
    fn find_hello(&mut self, from: Side) -> Option<Side> {
        let bytes = self.streams[from].bytes();
        let resume = self.searched[from].saturating_sub(12);
        self.searched[from] = bytes.len();
        let Some(at) = find_client_hello(bytes, resume) else {
            if !self.begins_unreadably(from) {
                return None;
            }
            let start = PerSide::from_fn(|_| Some(Offset::FIRST));
            self.tls = Some(Box::new(Tls {
                start,
                ..Tls::default()
            }));
            return Some(from);
        };
        if from == Side::Server {
            self.log.flip();
            std::mem::swap(&mut self.ends.client, &mut self.ends.server);
            std::mem::swap(&mut self.streams.client, &mut self.streams.server);
        }
        let is_tds = tds::has_header_before(self.streams.client.bytes(), at);
        let at = at - usize::from(is_tds) * tds::HEADER_BYTES;
        let sent = PerSide {
            client: &self.streams.client.bytes()[..at],
            server: self.streams.server.bytes(),
        };
        let direct = at == 0 && sent.server.is_empty();
        let preamble = (!direct).then(|| preamble::protocol(sent));
        let greeting = preamble::greeting(sent.server).filter(|_| at == 0);
        self.streams.client.consume(at);
        let start = PerSide {
            client: Some(self.streams.client.start()),
            server: direct.then_some(Offset::FIRST),
        };
        self.log.entries.reserve(40);
        self.tls = Some(Box::new(Tls {
            start,
            preamble,
            greeting,
            tds: is_tds.then(Box::default),
            ..Tls::default()
        }));
        Some(Side::Client)
    }

    /// Whether this is TLS although no ClientHello can be read: the snap length left only its
    /// first bytes, or the capture missed its start and has the server's reply.
    fn begins_unreadably(&self, from: Side) -> bool {
        let (client, own) = (&self.streams.client, self.streams[from].bytes());
        match from {
            Side::Client => own.starts_with(&[22, 3]) && !client.is_known(0..10),
            Side::Server => {
                let unseen = client.bytes().is_empty() || !client.is_known(0..1);
                unseen && tls::find_server_reply(&own[..own.len().min(8)]) == Some(0)
            }
        }
    }

    /// Rule: a connection to a TLS port is a handshake, if the start of what its client sent never
    /// came, stops inside a hello's first bytes, or was cut off by a third party's reset.
    pub(super) fn presumed_tls(&self) -> Option<Box<Tls>> {
        let (directions, stream) = (&self.log.directions, &self.streams.client);
        let is_unanswered = directions.client.syn.is_some()
            && directions.server.syn.is_some()
            && directions.server.highest <= Offset::FIRST;
        let lacks_start = stream.end() == Offset::FIRST
            && directions.client.highest > Offset::FIRST
            && directions.server.acked <= Offset::FIRST;
        let stops_early = matches!(stream.bytes(), [22] | [22, 3, ..]) && stream.bytes().len() < 12;
        let mut own = self
            .log
            .packets()
            .filter(|packet| packet.from == Side::Client);
        let usual = own.next()?.ttl;
        let was_cut_off =
            stream.bytes().is_empty() && own.any(|packet| packet.is_reset() && packet.ttl != usual);
        let is_tls = is_tls_port(self.ends.server.port())
            && is_unanswered
            && (lacks_start || stops_early || was_cut_off);
        is_tls.then(|| {
            Box::new(Tls {
                start: PerSide::from_fn(|_| Some(Offset::FIRST)),
                ..Tls::default()
            })
        })
    }

    /// Says that the capture went on until then.
    pub(crate) fn watch_until(&mut self, at: Timestamp) {
        self.related_traffic.watched_until = at;
    }

    pub(crate) fn was_reset(&self) -> bool {
        self.reset_at.is_some()
    }

    fn outwait_holes(&mut self, resources: &mut Resources) {
        let hole =
            |side: Side| self.log.directions[side.other()].acked > self.streams[side].end() + 1;
        self.waited_for_hole = if Side::BOTH.into_iter().any(hole) {
            self.waited_for_hole + 1
        } else {
            0
        };
        if self.waited_for_hole >= HOLE_WAIT_PACKETS {
            self.skip_holes(resources);
        }
    }

    /// Reads on past whatever was acknowledged and not captured.
    pub(super) fn skip_holes(&mut self, resources: &mut Resources) {
        for side in Side::BOTH {
            let end = self.streams[side].end();
            let captured = self.log.directions[side].packets > 0;
            if captured && self.streams[side].skip_holes(self.log.acknowledged(side)) {
                self.read(side, resources);
                if let Some(tls) = &mut self.tls {
                    tls.gap.get_or_insert((side, end));
                }
            }
        }
    }

    /// How long a silence ends it.
    pub(crate) fn idle_timeout(&self, live: bool) -> Nanos {
        let failed =
            self.reset_at.is_some() || self.tls.as_ref().is_some_and(|tls| tls.session.has_alert());
        match self.completed_at {
            Some(_) => response_timeout(live),
            None if failed => RESPONSE_IDLE,
            None => HANDSHAKE_IDLE,
        }
    }

    pub(crate) fn has_hello(&self) -> bool {
        self.tls.is_some()
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.completed_at.is_some()
    }

    pub(crate) fn memory(&self) -> usize {
        let streams = self.streams.client.memory() + self.streams.server.memory();
        let log = self.log.entries.capacity() * size_of::<super::log::Entry>();
        let tls = self.tls.as_ref().map_or(0, |tls| {
            tls.session.memory() + tls.tds.as_ref().map_or(0, |tds| tds.memory())
        });
        size_of::<Self>() + streams + log + tls
    }
}
