//! Connections that the analyzer stopped following while they were still open.
//!
//! Their later packets must not pass for a connection whose start the capture missed.

use foldhash::HashMap;

use crate::base::limits::EVICTED_CONNECTIONS;
use crate::decode::packet::Packet;
use crate::model::Limit;

/// How far a connection had come when it was given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Forgotten {
    /// Its start is gone, and a hello may still come.
    Start(Limit),
    /// Its row has been written.
    Handshake,
}

/// Two generations of short hashes, so that the oldest can be forgotten at once.
#[derive(Default)]
pub(crate) struct Evicted {
    recent: HashMap<u32, Forgotten>,
    older: HashMap<u32, Forgotten>,
    /// Some that were given up for memory are forgotten, so any connection may be one of them.
    has_forgotten: bool,
}

impl Evicted {
    /// Returns whether it is the first time for this connection.
    pub(crate) fn insert(&mut self, flow_hash: u64, what: Forgotten) -> bool {
        if self.recent.len() >= EVICTED_CONNECTIONS {
            let forgotten = std::mem::replace(&mut self.older, std::mem::take(&mut self.recent));
            self.has_forgotten |= forgotten
                .values()
                .any(|&what| what == Forgotten::Start(Limit::EarlyForMemory));
        }
        let key = key(flow_hash);
        self.recent
            .insert(key, what)
            .or(self.older.remove(&key))
            .is_none()
    }

    /// What was lost of the TCP connection that this packet would begin anew.
    pub(crate) fn recall(&mut self, packet: &Packet) -> Option<Forgotten> {
        if self.recent.is_empty() && self.older.is_empty() || packet.tcp.is_none() {
            return None;
        }
        let key = key(packet.flow_hash());
        if packet.opens_connection() {
            self.recent.remove(&key);
            self.older.remove(&key);
            return None;
        }
        let known = self
            .recent
            .get(&key)
            .or_else(|| self.older.get(&key))
            .copied();
        known.or(self
            .has_forgotten
            .then_some(Forgotten::Start(Limit::EarlyForMemory)))
    }
}

/// The low bits choose the analyzer, and so are the same for all.
fn key(flow_hash: u64) -> u32 {
    (flow_hash >> 32) as u32
}
