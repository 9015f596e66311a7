//! The QUIC connections between two sockets, told apart by their connection ids.

use super::connection::Connection;
use crate::base::limits::{CONNECTIONS_ON_PATH, HANDSHAKE_IDLE, response_timeout};
use crate::base::time::{Nanos, Timestamp};
use crate::decode::packet::Packet;
use crate::model::Limit;
use crate::tls::Resources;
use crate::transport::{Observation, Progress};

#[derive(Default)]
pub(crate) struct Path {
    open: Vec<Connection>,
    ended: Vec<Connection>,
}

impl Path {
    /// A path is followed from a client's Initial packet.
    pub(crate) fn open(packet: &Packet, payload: &[u8]) -> Option<Self> {
        let open = vec![Connection::open(packet, payload)?];
        Some(Self {
            open,
            ended: Vec::new(),
        })
    }

    /// Whether the datagram is addressed to one of its connections.
    pub(crate) fn owns(&self, packet: &Packet, payload: &[u8]) -> bool {
        self.open
            .iter()
            .any(|connection| connection.owns(packet, payload))
    }

    pub(crate) fn push(
        &mut self,
        packet: &Packet,
        payload: &[u8],
        resources: &mut Resources,
    ) -> Progress {
        if packet.icmp.is_some() {
            for connection in &mut self.open {
                connection.push(packet, payload, resources);
            }
            return Progress::Open;
        }
        let mut owner = self
            .open
            .iter()
            .rposition(|connection| connection.owns(packet, payload));
        if owner.is_none()
            && let Some(connection) = Connection::open(packet, payload)
        {
            // Traffic on a shared socket keeps the path from ever being idle.
            let stale = |other: &mut Connection| packet.at.since(other.started()) > HANDSHAKE_IDLE;
            self.ended.extend(self.open.extract_if(.., stale));
            if self.open.len() >= CONNECTIONS_ON_PATH {
                self.open[0].stopped_at = Some(Limit::ConnectionsOnPath);
                self.ended.push(self.open.remove(0));
            }
            owner = Some(self.open.len());
            self.open.push(connection);
        }
        // Ids may change to ones that only encrypted frames announce.
        let only = (self.open.len() == 1 && !Connection::is_initial(payload)).then_some(0);
        if let Some(at) = owner.or(only)
            && self.open[at].push(packet, payload, resources) == Progress::Closed
        {
            self.ended.push(self.open.remove(at));
        }
        match (self.open.is_empty(), self.ended.is_empty()) {
            (true, _) => Progress::Closed,
            (false, false) => Progress::Answered,
            (false, true) => Progress::Open,
        }
    }

    pub(crate) fn take_ended(&mut self, now: Timestamp) -> impl Iterator<Item = Observation> + '_ {
        self.ended
            .drain(..)
            .filter_map(move |ended| ended.observe(now))
    }

    pub(crate) fn finish(self, now: Timestamp) -> impl Iterator<Item = Observation> {
        self.ended
            .into_iter()
            .chain(self.open)
            .filter_map(move |ended| ended.observe(now))
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.open.iter().all(Connection::is_complete)
    }

    pub(crate) fn idle_timeout(&self, live: bool) -> Nanos {
        if self.is_complete() {
            response_timeout(live)
        } else {
            HANDSHAKE_IDLE
        }
    }

    pub(crate) fn memory(&self) -> usize {
        self.open.iter().map(Connection::memory).sum()
    }
}
