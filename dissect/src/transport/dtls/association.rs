//! One handshake's datagrams, which are kept as they came and read once it is over.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::record::{self, APPLICATION_EPOCH, HANDSHAKE, HANDSHAKE_EPOCH};
use crate::base::endpoint::Endpoint;
use crate::base::limits::{HANDSHAKE_PACKETS, MESSAGE_BYTES};
use crate::base::time::{Nanos, Timestamp};
use crate::decode::packet::Packet;
use crate::decode::recognize::is_dtls;
use crate::model::{Limit, PerSide, Side};
use crate::observed::faults::Faults;
use crate::observed::related_traffic::RelatedTraffic;
use crate::observed::trace::CapturedPacket;
use crate::tls::message::CLIENT_HELLO;

/// Datagrams that are kept after the handshake, for the round trips and the drops that they show.
const AFTERWARDS: usize = 24;
/// No host retransmits sooner, so the same bytes within this were captured twice. A judgement.
const CAPTURED_TWICE: Nanos = Nanos::millis(5);

pub(super) struct Association {
    pub(super) ends: PerSide<Endpoint>,
    pub(super) log: Vec<Kept>,
    pub(super) faults: Faults,
    pub(super) related_traffic: RelatedTraffic,
    /// How soon each side has answered one of ICE's checks.
    pub(super) turnaround: PerSide<Option<Nanos>>,
    kept_bytes: usize,
    /// The highest epoch of each side's, and whether the records are those of DTLS 1.3.
    epochs: PerSide<u16>,
    is_unified: bool,
    completed_at: Option<usize>,
}

pub(super) struct Kept {
    pub(super) captured: CapturedPacket,
    pub(super) payload: Box<[u8]>,
    pub(super) link_bytes: u32,
    pub(super) ip_bytes: u32,
    pub(super) payload_bytes: u32,
    /// For how many of the two sides a check of ICE's had succeeded.
    pub(super) paths: u8,
}

impl Association {
    pub(super) fn open(packet: &Packet, payload: &[u8]) -> Option<Self> {
        let first = record::records(payload, packet.payload_bytes, 0).next()?;
        first
            .plain()
            .filter(|&(kind, _)| kind == HANDSHAKE && is_dtls(payload))?;
        record::fragments(first.body)
            .next()
            .filter(|own| own.kind == CLIENT_HELLO)?;
        Some(Self {
            ends: PerSide {
                client: packet.source,
                server: packet.destination,
            },
            log: Vec::new(),
            faults: Faults::default(),
            related_traffic: RelatedTraffic::default(),
            turnaround: PerSide::default(),
            kept_bytes: 0,
            epochs: PerSide::default(),
            is_unified: false,
            completed_at: None,
        })
    }

    pub(super) fn push(&mut self, packet: &Packet, payload: &[u8]) {
        let from = if packet.source == self.ends.client {
            Side::Client
        } else {
            Side::Server
        };
        if self.related_traffic.take_from(from, packet) {
            return;
        }
        let size = packet.ip_bytes + packet.transport_bytes + packet.payload_bytes;
        let mut captured = CapturedPacket::without_data(packet.frame, packet.at, from, size);
        captured.ttl = packet.ttl;
        // Each record has a number of its own, even in a retransmission.
        captured.fingerprint =
            FixedState::default().hash_one(&payload[..payload.len().min(64)]) as u32;
        let is_twin = |own: &Kept| {
            (own.captured.from, own.captured.fingerprint) == (from, captured.fingerprint)
                && packet.at.since(own.captured.at) < CAPTURED_TWICE
        };
        if self.log.iter().rev().take(32).any(is_twin) {
            return self.faults.duplicate(packet);
        }
        self.faults.inspect(packet, payload.len());
        if let Some(checks) = &packet.checks {
            for (side, time) in [from, from.other()].into_iter().zip(checks.turnaround) {
                self.turnaround[side] = self.turnaround[side].into_iter().chain(time).min();
            }
        }
        self.kept_bytes += payload.len();
        self.log.push(Kept {
            captured,
            payload: payload.into(),
            link_bytes: packet.link_bytes,
            ip_bytes: packet.ip_bytes,
            payload_bytes: packet.payload_bytes,
            paths: packet.checks.as_ref().map_or(0, |checks| checks.paths),
        });
        self.note_epochs(from, payload, packet.payload_bytes);
    }

    /// The length of a connection id is not known yet, so a record with one may hide those behind it.
    fn note_epochs(&mut self, from: Side, payload: &[u8], wire_bytes: u32) {
        let mut epoch = 0;
        for record in record::records(payload, wire_bytes, 0) {
            self.is_unified |= record.is_unified();
            epoch = epoch.max(record.epoch);
        }
        // A record whose connection id made its length unreadable still shows its epoch.
        match *payload {
            [flags @ 0x30..=0x3f, ..] => {
                (self.is_unified, epoch) = (true, epoch.max(u16::from(flags & 3)))
            }
            [record::CHANGE_CIPHER_SPEC | record::WITH_CONNECTION_ID, ..] => epoch = epoch.max(1),
            _ => {}
        }
        self.epochs[from] = self.epochs[from].max(epoch);
        let is_complete = match self.is_unified {
            true => epoch == APPLICATION_EPOCH && self.epochs.client >= HANDSHAKE_EPOCH,
            false => self.epochs.client.min(self.epochs.server) > 0,
        };
        if is_complete {
            self.completed_at.get_or_insert(self.log.len());
        }
    }

    /// By the records' epochs alone.
    pub(super) fn seems_complete(&self) -> bool {
        self.completed_at.is_some()
    }

    pub(super) fn limit(&self) -> Option<Limit> {
        match () {
            () if self.log.len() >= HANDSHAKE_PACKETS => Some(Limit::Packets),
            () if self.kept_bytes > MESSAGE_BYTES => Some(Limit::MessageBytes),
            () => None,
        }
    }

    pub(super) fn is_full(&self) -> bool {
        let has_enough = |at: usize| self.log.len() >= at + AFTERWARDS;
        self.limit().is_some() || self.completed_at.is_some_and(has_enough)
    }

    pub(super) fn silence(&self, now: Timestamp) -> Nanos {
        self.log
            .last()
            .map_or(Nanos::ZERO, |last| now.since(last.captured.at))
    }

    pub(super) fn memory(&self) -> usize {
        self.kept_bytes + self.log.capacity() * size_of::<Kept>()
    }
}
