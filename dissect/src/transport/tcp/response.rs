//! The response to the first request, followed by headers alone.

use crate::base::endpoint::Endpoint;
use crate::base::limits::{RESPONSE_IDLE, RESPONSE_WAIT};
use crate::base::offset::Offset;
use crate::base::thresholds::SCHEDULING;
use crate::base::time::{Nanos, Timestamp};
use crate::decode::packet::{Packet, TcpHeader};
use crate::model::{PerSide, Side};
use crate::observed::trace::CapturedPacket;
use crate::transport::{Observation, Progress, ResponseTimes};

/// A finished handshake whose response is still coming. The response is what the server sends
/// from the client's first request until the client, having all of it, sends again or closes.
pub(crate) struct Response {
    observation: Observation,
    client: Endpoint,
    /// The sequence numbers of offset 0. A response may be of any length, so its offsets wrap with them.
    base: PerSide<u32>,
    /// The server's data before this offset is not, or no longer, news to the client.
    settled: u32,
    highest: PerSide<u32>,
    bytes: Option<(Timestamp, Timestamp)>,
    /// The offsets of those two bytes.
    first_start: u32,
    last_end: u32,
    may_start_with_ticket: bool,
    closed: PerSide<bool>,
    ended: bool,
}

impl Response {
    /// `start` is the offset in the server's stream from which data belongs to the response.
    pub(super) fn new(
        observation: Observation,
        base: PerSide<u32>,
        Offset(start): Offset,
        may_start_with_ticket: bool,
    ) -> Self {
        let mut response = Self {
            client: observation.envelope.ends.client,
            observation,
            base,
            settled: start,
            highest: PerSide {
                client: 0,
                server: start,
            },
            bytes: None,
            first_start: start,
            last_end: start,
            may_start_with_ticket,
            closed: PerSide::default(),
            ended: false,
        };
        for index in 0..response.observation.trace.packets.len() {
            let CapturedPacket {
                from,
                at,
                start,
                end,
                ack,
                ..
            } = response.observation.trace.packets[index];
            response.note(from, at, end.0, end - start, ack.0);
        }
        response
    }

    pub(crate) fn push(&mut self, packet: &Packet, tcp: &TcpHeader) -> Progress {
        if packet.icmp.is_some() {
            return Progress::Open;
        }
        let from = if packet.source == self.client {
            Side::Client
        } else {
            Side::Server
        };
        let end = tcp
            .seq
            .wrapping_sub(self.base[from])
            .wrapping_add(packet.payload_bytes);
        let ack = tcp.ack.map_or(self.settled, |ack| {
            ack.wrapping_sub(self.base[from.other()])
        });
        self.note(from, packet.at, end, packet.payload_bytes, ack);
        self.closed[from] |= tcp.fin;
        match self.ended || tcp.rst || self.closed.client && self.closed.server {
            true => Progress::Closed,
            false => Progress::Open,
        }
    }

    fn note(&mut self, from: Side, at: Timestamp, end: u32, length: u32, ack: u32) {
        /// The sizes of a lone close_notify under AEAD in TLS 1.3 and 1.2.
        const ALERT_BYTES: [u32; 3] = [24, 23, 31];
        let is_after = |offset: u32, mark: u32| offset.wrapping_sub(mark) as i32 > 0;
        if self.ended {
            return;
        }
        let is_new = length > 0 && is_after(end, self.highest[from]);
        if is_new {
            self.highest[from] = end;
        }
        if from == Side::Client {
            if is_after(ack, self.settled) {
                self.settled = ack;
            }
            self.ended = is_new && self.bytes.is_some() && self.is_acknowledged();
        } else if length > 0 && is_after(end, self.settled) && !ALERT_BYTES.contains(&length) {
            self.last_end = self.highest.server;
            self.bytes = Some(
                self.bytes
                    .map_or((at, at), |(first, last)| (first, last.max(at))),
            );
        }
    }

    fn is_acknowledged(&self) -> bool {
        self.settled.wrapping_sub(self.highest.server) as i32 >= 0
    }

    pub(crate) fn idle_timeout(&self) -> Nanos {
        if self.bytes.is_some() && self.is_acknowledged() {
            RESPONSE_IDLE
        } else {
            RESPONSE_WAIT
        }
    }

    pub(crate) fn finish(self) -> Observation {
        let mut observation = self.observation;
        if let Some((first, last)) = self.bytes {
            let is_sure = !self.may_start_with_ticket || last.since(first) < SCHEDULING;
            observation.response = ResponseTimes {
                first_byte: is_sure.then_some(first),
                last_byte: Some(last),
                bytes: self.last_end.wrapping_sub(self.first_start),
            };
        }
        observation
    }

    pub(crate) fn memory(&self) -> usize {
        size_of::<Self>() + self.observation.memory()
    }
}
