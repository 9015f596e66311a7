//! The DTLS handshakes between two sockets, one after another, among whatever else those carry.

use super::association::Association;
use crate::base::limits::{HANDSHAKE_IDLE, RESPONSE_WAIT};
use crate::base::secrets::ClientRandom;
use crate::base::time::{Nanos, Timestamp};
use crate::decode::packet::Packet;
use crate::decode::recognize::{dtls_client_random, may_be_dtls};
use crate::tls::Resources;
use crate::transport::{DatagramPath, Observation, Progress};

/// A side that lacks the last flight has asked for it again within this (RFC 6347 §4.2.4.1).
const LAST_FLIGHT_WAIT: Nanos = Nanos::seconds(4);

pub(crate) struct Path {
    open: Option<Association>,
    ended: Option<Association>,
    /// Of the latest handshake, whose ClientHello may still be retransmitted after its end.
    random: Option<ClientRandom>,
}

impl Path {
    /// A path is followed from any fragment of a ClientHello.
    pub(crate) fn open(packet: &Packet, payload: &[u8]) -> Option<Self> {
        Some(Self {
            open: Some(Association::open(packet, payload)?),
            ended: None,
            random: None,
        })
    }
}

impl DatagramPath for Path {
    fn owns(&self, _: &Packet, payload: &[u8]) -> bool {
        dtls_client_random(payload).is_some_and(|own| self.random == Some(ClientRandom(own)))
    }

    fn push(&mut self, packet: &Packet, payload: &[u8], _: &mut Resources) -> Progress {
        let is_dtls = may_be_dtls(payload) || packet.icmp.is_some();
        let random = dtls_client_random(payload).filter(|_| packet.icmp.is_none());
        let is_new = random.is_some_and(|own| {
            let known = self.random.replace(ClientRandom(own));
            known.is_some_and(|known| known.0 != own)
        });
        // Media on the same sockets keeps the path from ever being idle.
        let is_over = |open: &mut Association| {
            let wait = if open.seems_complete() {
                LAST_FLIGHT_WAIT
            } else {
                HANDSHAKE_IDLE
            };
            is_new || open.is_full() || open.silence(packet.at) > wait
        };
        self.ended = self.open.take_if(is_over);
        if is_new {
            self.open = Association::open(packet, payload);
        }
        if let Some(open) = self.open.as_mut().filter(|_| is_dtls) {
            open.push(packet, payload);
        }
        match self.ended {
            Some(_) => Progress::Answered,
            None => Progress::Open,
        }
    }

    fn take_ended(&mut self, _: Timestamp, resources: &mut Resources) -> Vec<Observation> {
        Vec::from_iter(self.ended.take().and_then(|ended| ended.observe(resources)))
    }

    fn end_all(&mut self) {
        self.ended = self.ended.take().or(self.open.take());
    }

    fn is_complete(&self) -> bool {
        self.open.as_ref().is_none_or(Association::seems_complete)
    }

    fn idle_timeout(&self, _: bool) -> Nanos {
        match &self.open {
            Some(open) if open.seems_complete() => LAST_FLIGHT_WAIT,
            Some(_) => HANDSHAKE_IDLE,
            None => RESPONSE_WAIT,
        }
    }

    fn memory(&self) -> usize {
        size_of::<Self>() + self.open.as_ref().map_or(0, Association::memory)
    }
}
