//! The three packet number spaces: which flights go in each, and what one end has of them.

use std::collections::VecDeque;
use std::ops::Range;

use smallvec::SmallVec;

use crate::base::coverage::Coverage;
use crate::base::offset::Offset;
use crate::base::time::Nanos;
use crate::model::Side;
use crate::observed::trace::Ack;
use crate::sender::exchange::{Cargo, Exchange, Role, Span};

pub(super) const INITIAL: usize = 0;
pub(super) const HANDSHAKE: usize = 1;
pub(super) const APPLICATION: usize = 2;

/// A long header with two 8-byte connection ids, a CRYPTO frame's header and the AEAD tag.
pub(crate) const PACKET_OVERHEAD_BYTES: u32 = 26 + 5 + 16;
/// The default of RFC 9000 §18.2.
pub(super) const MAX_ACK_DELAY: Nanos = Nanos::millis(25);
/// The first byte of the server's application data stands for its HANDSHAKE_DONE frame.
pub(super) const HANDSHAKE_DONE: Range<u32> = 0..1;
const MOST_ACK_RANGES: usize = 64;

pub(super) type Pieces = SmallVec<[Range<u32>; 1]>;

pub(super) struct Packet {
    pub(super) space: usize,
    pub(super) number: u64,
    pub(super) data: Pieces,
    pub(super) elicits_ack: bool,
    pub(super) ack: Option<Ack>,
}

/// Where a side's flights lie, each part with its space. A flight's model counts whole datagrams, so
/// the packets' overhead is taken out here.
pub(super) fn spans(exchange: &Exchange, side: Side) -> Vec<(usize, Span)> {
    let mut ends = [
        0,
        0,
        if side == Side::Server {
            HANDSHAKE_DONE.end
        } else {
            0
        },
    ];
    let mut spans = Vec::new();
    for (place, flight) in exchange.flights_of(side) {
        let (bytes, segment) = (flight.model.bytes(), flight.model.constraints.segment);
        let is_split = flight.role == Role::ServerFlight;
        let packets = bytes.div_ceil(segment.max(1)) + u32::from(is_split);
        let all = bytes.saturating_sub(packets * PACKET_OVERHEAD_BYTES).max(2);
        let hello = exchange.server_hello_bytes.clamp(1, all - 1);
        let parts = match flight.role {
            Role::Opening => continue,
            Role::Refused | Role::Hello => [all, 0, 0],
            Role::ServerFlight => [hello, all - hello, 0],
            Role::ClientFlight | Role::ServerFinished => [0, all, 0],
            Role::Request | Role::Response => [0, 0, all],
        };
        let (mut before, share) = (0, |bytes| f64::from(bytes) / f64::from(all));
        for (space, length) in parts.into_iter().enumerate().filter(|part| part.1 > 0) {
            let cargo = Cargo {
                flight: place,
                shares: share(before)..share(before + length),
            };
            let bytes = ends[space]..ends[space] + length;
            (ends[space], before) = (bytes.end, before + length);
            spans.push((space, Span { bytes, cargo }));
        }
    }
    spans
}

#[derive(Default)]
pub(super) struct Space {
    pub(super) has_keys: bool,
    /// What is still to be sent, or to be sent again.
    pub(super) pending: VecDeque<Range<u32>>,
    pub(super) written: u32,
    pub(super) next_number: u64,
    /// The probes that may leave whatever the congestion window.
    pub(super) probes: u32,
    pub(super) last_eliciting: Nanos,
    received: Coverage,
    /// The packet numbers that arrived, the highest first.
    numbers: SmallVec<[Range<u64>; 1]>,
    unacknowledged: u32,
    pub(super) ack_due: Option<Nanos>,
}

impl Space {
    pub(super) fn write_up_to(&mut self, end: u32) {
        let start = self.written;
        self.written = start.max(end);
        match self.pending.back_mut() {
            _ if end <= start => {}
            Some(last) if last.end == start => last.end = end,
            _ => self.pending.push_back(start..end),
        }
    }

    /// Lost data goes before new data.
    pub(super) fn send_again(&mut self, data: Pieces) {
        for piece in data {
            let place = self.pending.partition_point(|own| own.start < piece.start);
            self.pending.insert(place, piece);
        }
    }

    pub(super) fn take(&mut self, mut room: u32) -> Pieces {
        let mut data = Pieces::new();
        while room > 0
            && let Some(piece) = self.pending.pop_front()
        {
            let end = piece.end.min(piece.start + room);
            if end < piece.end {
                self.pending.push_front(end..piece.end);
            }
            room -= end - piece.start;
            data.push(piece.start..end);
        }
        data
    }

    pub(super) fn has_received(&self, bytes: &Range<u32>) -> bool {
        self.received.first_hole_from(Offset::ZERO).0 >= bytes.end
    }

    /// Handshake packets are acknowledged at once, and others in pairs or after a gap (RFC 9000 §13.2).
    pub(super) fn receive(&mut self, packet: &Packet, now: Nanos) {
        for piece in &packet.data {
            self.received.add(Offset(piece.start)..Offset(piece.end));
        }
        let expected = self.numbers.first().map_or(0, |highest| highest.end);
        match self.numbers.first_mut() {
            Some(highest) if highest.end == packet.number => highest.end += 1,
            _ => self.numbers.insert(0, packet.number..packet.number + 1),
        }
        self.numbers.truncate(MOST_ACK_RANGES);
        if packet.elicits_ack {
            self.unacknowledged += 1;
            let is_urgent =
                packet.space != APPLICATION || self.unacknowledged > 1 || packet.number != expected;
            self.ack_due = Some(if is_urgent { now } else { now + MAX_ACK_DELAY });
        }
    }

    /// None if nothing has arrived.
    pub(super) fn acknowledge(&mut self) -> Option<Ack> {
        (self.unacknowledged, self.ack_due) = (0, None);
        (!self.numbers.is_empty()).then(|| Ack {
            ranges: self.numbers.clone(),
            delay: Nanos::ZERO,
        })
    }
}
