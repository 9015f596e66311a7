//! The QUIC connections between two sockets, told apart by their connection ids.

use super::connection::Connection;
use crate::base::limits::{CONNECTIONS_ON_PATH, HANDSHAKE_IDLE, response_timeout};
use crate::base::time::{Nanos, Timestamp};
use crate::decode::packet::Packet;
use crate::model::Limit;
use crate::tls::Resources;
use crate::transport::{DatagramPath, Observation, Progress};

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
}

impl DatagramPath for Path {
    /// Whether the datagram is addressed to one of its connections.
    fn owns(&self, packet: &Packet, payload: &[u8]) -> bool {
        self.open
            .iter()
            .any(|connection| connection.owns(packet, payload))
    }

    fn push(&mut self, packet: &Packet, payload: &[u8], resources: &mut Resources) -> Progress {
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

    fn take_ended(&mut self, now: Timestamp, _: &mut Resources) -> Vec<Observation> {
        let ended = self.ended.drain(..);
        ended.filter_map(|ended| ended.observe(now)).collect()
    }

    fn end_all(&mut self) {
        self.ended.append(&mut self.open);
    }

    fn is_complete(&self) -> bool {
        self.open.iter().all(Connection::is_complete)
    }

    fn idle_timeout(&self, live: bool) -> Nanos {
        if self.is_complete() {
            response_timeout(live)
        } else {
            HANDSHAKE_IDLE
        }
    }

    fn memory(&self) -> usize {
        self.open.iter().map(Connection::memory).sum()
    }
}
