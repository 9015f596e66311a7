//! One end of a QUIC connection on a path that drops datagrams. It detects losses with the
//! [`Recovery`] that explains captures, and follows quinn where RFC 9002 leaves a choice.

mod congestion;
mod spaces;

use congestion::{Congestion, Hold};
use smallvec::SmallVec;
pub(crate) use spaces::PACKET_OVERHEAD_BYTES;
use spaces::{
    APPLICATION, HANDSHAKE, HANDSHAKE_DONE, INITIAL, MAX_ACK_DELAY, Packet, Pieces, Space,
};

use super::sender::AMPLIFICATION_FACTOR;
use super::sender::recovery::{INITIAL_RTT, Recovery, Sent};
use crate::base::thresholds::SCHEDULING;
use crate::base::time::Nanos;
use crate::decode::recognize::LEAST_DATAGRAM_BYTES;
use crate::model::{PerSide, Side};
use crate::observed::trace::Ack;
use crate::sender::exchange::{self, Cargo, Endpoint, Exchange, Role, Span};

pub(super) const ASSUMPTION: &str = "QUIC recovers as RFC 9002 says and as quinn does, with CUBIC. A lost first flight costs one second, and a client drops the Handshake packets that overtake the ServerHello. Stacks that assume a shorter first RTT, or keep those packets, recover sooner.";

/// A datagram with less room than this takes no further packet.
const LEAST_PACKET_BYTES: u32 = 2 * PACKET_OVERHEAD_BYTES;

type Context<'a, 'b> = exchange::Context<'a, 'b, Datagram>;

pub(super) struct Datagram(Payload);

enum Payload {
    /// Of the flight at this place: a ClientHello that draws a Retry, or that Retry.
    Opening(usize),
    Packets(u32, SmallVec<[Packet; 1]>),
}

/// What a packet in flight holds, in the order of [`Recovery::in_flight`].
struct Contents {
    sent: Sent,
    data: Pieces,
    elicits_ack: bool,
}

pub(super) struct Host<'a> {
    exchange: &'a Exchange,
    side: Side,
    datagram_bytes: u32,
    spans: PerSide<Vec<(usize, Span)>>,
    /// The flight that is being written, and how much of it has been.
    writing: (usize, u32),
    /// A ClientHello that awaits its Retry, and when it was last sent.
    opening: Option<(usize, Nanos)>,
    spaces: [Space; 3],
    recovery: Recovery,
    contents: Vec<Contents>,
    congestion: Congestion,
    /// The bytes that a server may still send, until the client's address is validated.
    credit: Option<i64>,
    /// A client knows that its address is validated. Until then it must keep probing (§6.2.2.1).
    is_peer_free: bool,
    is_established: bool,
    backoff: u32,
    /// When the probe timer was last set.
    armed: Nanos,
    paced_until: Option<Nanos>,
    last_ack: Nanos,
    /// When the first of the datagrams came that are being read in one go.
    reading_since: Option<Nanos>,
}

impl<'a> Endpoint<'a> for Host<'a> {
    type Packet = Datagram;
    const ENDS_WITH_COPY_THAT_ARRIVED: bool = true;

    fn new(exchange: &'a Exchange, side: Side, _: Option<&mut fastrand::Rng>) -> Self {
        let constraints = exchange.constraints(side);
        let mut spaces = <[Space; 3]>::default();
        spaces[INITIAL].has_keys = true;
        let is_limited = side == Side::Server && constraints.amplification.is_some();
        Self {
            exchange,
            side,
            datagram_bytes: constraints.segment.max(LEAST_DATAGRAM_BYTES),
            spans: PerSide::from_fn(|side| spaces::spans(exchange, side)),
            writing: (0, 0),
            opening: None,
            spaces,
            recovery: Recovery::default(),
            contents: Vec::new(),
            congestion: Congestion::new(constraints.window),
            credit: is_limited.then_some(0),
            is_peer_free: side == Side::Server,
            is_established: false,
            backoff: 0,
            armed: Nanos::ZERO,
            paced_until: None,
            last_ack: Nanos::MAX,
            reading_since: None,
        }
    }

    fn write(&mut self, flight: usize, bytes: u32, context: &mut Context) {
        let own = &self.exchange.flights[flight];
        if own.role == Role::Opening {
            // A server has answered each datagram as it came.
            if self.side == Side::Client && self.opening.is_none() {
                self.send_opening(flight, context);
            }
            return;
        }
        let before = if self.writing.0 == flight {
            self.writing.1
        } else {
            0
        };
        self.writing = (flight, before + bytes);
        let written = f64::from(before + bytes) / f64::from(own.model.bytes().max(1));
        for (space, Span { bytes, cargo }) in &self.spans[self.side] {
            if cargo.flight == flight && written > cargo.shares.start {
                let unwritten =
                    (cargo.shares.end - written) / (cargo.shares.end - cargo.shares.start);
                let left = unwritten.max(0.0) * f64::from(bytes.end - bytes.start);
                self.spaces[*space].write_up_to(bytes.end - left as u32);
            }
        }
    }

    fn receive(&mut self, Datagram(payload): Datagram, context: &mut Context) {
        match payload {
            Payload::Opening(flight) if self.side == Side::Server => {
                let retry = Datagram(Payload::Opening(flight + 1));
                context.deliver(flight);
                if let Some(own) = self.exchange.flights.get(flight + 1) {
                    context.send(retry, own.model.bytes(), &[Cargo::whole(flight + 1)]);
                }
            }
            Payload::Opening(flight) => {
                if self.opening.take_if(|own| own.0 + 1 == flight).is_some() {
                    self.backoff = 0;
                    context.deliver(flight);
                }
            }
            Payload::Packets(bytes, packets) => {
                if let Some(credit) = &mut self.credit {
                    *credit += i64::from(AMPLIFICATION_FACTOR * bytes);
                }
                for packet in packets {
                    self.receive_packet(&packet, context);
                }
                // A response is acknowledged while it arrives.
                if (self.spaces[APPLICATION].ack_due).is_some_and(|due| due <= context.now) {
                    self.transmit(context);
                }
            }
        }
    }

    fn act(&mut self, context: &mut Context) {
        let now = context.now;
        if let Some((flight, _)) = self.opening {
            if self.timer().is_some_and(|due| due <= now) {
                self.backoff += 1;
                self.send_opening(flight, context);
            }
            return;
        }
        if self.recovery.loss_due().is_some_and(|due| due <= now) {
            self.recovery.detect_losses(now);
            self.settle(None, now);
        } else if let Some((_, space)) = self.probe_due().filter(|&(due, _)| due <= now) {
            let awaits_ack = self.contents.iter().any(|own| own.elicits_ack);
            self.spaces[space].probes += if awaits_ack { 2 } else { 1 };
            (self.backoff, self.armed) = (self.backoff + 1, now);
        }
        self.paced_until = None;
        // A handshake's datagrams that come close together draw one ACK, since the first of them
        // keeps the host busy.
        let since = self.reading_since.take().unwrap_or(now);
        if !self.is_established
            && context
                .next_arrival
                .is_some_and(|at| at - since < SCHEDULING)
        {
            self.reading_since = Some(since);
        } else {
            self.transmit(context);
        }
        // An ACK that cannot leave now goes with the next datagram that can.
        for space in &mut self.spaces {
            if space.ack_due.is_some_and(|due| due <= now) {
                space.ack_due = Some(Nanos::MIN);
            }
        }
    }

    fn timer(&self) -> Option<Nanos> {
        if let Some((_, sent)) = self.opening {
            return Some(sent + self.backed_off(self.recovery.probe_interval()));
        }
        let recovery = (self.recovery.loss_due()).or_else(|| Some(self.probe_due()?.0));
        let ack = self.spaces[APPLICATION]
            .ack_due
            .filter(|&due| due > Nanos::MIN);
        [recovery, ack, self.paced_until]
            .into_iter()
            .flatten()
            .min()
    }

    fn is_drained(&self) -> bool {
        self.spaces.iter().all(|space| space.pending.is_empty())
    }
}

impl Host<'_> {
    fn send_opening(&mut self, flight: usize, context: &mut Context) {
        self.opening = Some((flight, context.now));
        let bytes = self.exchange.flights[flight].model.bytes();
        for _ in 0..bytes.div_ceil(self.datagram_bytes) {
            let datagram = Datagram(Payload::Opening(flight));
            context.send(datagram, self.datagram_bytes, &[Cargo::whole(flight)]);
        }
    }

    fn receive_packet(&mut self, packet: &Packet, context: &mut Context) {
        let (space, now) = (packet.space, context.now);
        if !self.spaces[space].has_keys {
            return;
        }
        if self.side == Side::Server && space == HANDSHAKE {
            self.credit = None;
            self.discard(INITIAL, now);
        }
        self.spaces[space].receive(packet, now);
        if let Some(ack) = &packet.ack {
            self.is_peer_free |= space != INITIAL;
            self.recovery.on_ack(space as u8, ack, now);
            if self.settle(Some((space, ack)), now) {
                self.armed = now;
                self.backoff *= u32::from(!self.is_peer_free);
            }
        }
        if !packet.data.is_empty() {
            self.read(space, context);
        }
    }

    /// Acts on the flights that are whole, and takes the keys that they give.
    fn read(&mut self, space: usize, context: &mut Context) {
        let is_whole = |(own, span): &&(usize, Span)| {
            *own == space && self.spaces[space].has_received(&span.bytes)
        };
        let latest = self.spans[self.side.other()].iter().rfind(is_whole);
        if let Some(cargo) = latest.map(|(_, span)| span.cargo.clone()) {
            let role = self.exchange.flights[cargo.flight].role;
            if cargo.ends_flight() {
                context.deliver(cargo.flight);
            }
            if space == INITIAL && role != Role::Refused && !self.is_established {
                self.spaces[HANDSHAKE].has_keys = true;
            }
            if space == HANDSHAKE && !std::mem::replace(&mut self.is_established, true) {
                self.spaces[APPLICATION].has_keys = true;
                if self.side == Side::Server {
                    self.spaces[APPLICATION].write_up_to(HANDSHAKE_DONE.end);
                    self.discard(HANDSHAKE, context.now);
                }
            }
        }
        if self.side == Side::Client && self.spaces[APPLICATION].has_received(&HANDSHAKE_DONE) {
            self.is_peer_free = true;
            self.discard(HANDSHAKE, context.now);
        }
    }

    fn discard(&mut self, space: usize, now: Nanos) {
        if self.spaces[space].has_keys {
            (self.spaces[space], self.armed) = (Space::default(), now);
            self.recovery.discard(space as u8);
            self.contents
                .retain(|own| usize::from(own.sent.space) != space);
        }
    }

    /// Deals with the packets that are no longer in flight: those that `ack` covers, and the lost
    /// ones. Returns whether there were any.
    fn settle(&mut self, ack: Option<(usize, &Ack)>, now: Nanos) -> bool {
        let rtt = self.rtt();
        let mut in_flight = self.recovery.in_flight().iter().peekable();
        let is_gone = |own: &mut Contents| {
            let is_same =
                |sent: &&Sent| (sent.space, sent.number) == (own.sent.space, own.sent.number);
            in_flight.next_if(is_same).is_none()
        };
        let (mut any, mut lost, mut latest_lost) = (false, 0.0, Nanos::MIN);
        for Contents { sent, data, .. } in self.contents.extract_if(.., is_gone) {
            let space = usize::from(sent.space);
            let size = f64::from(sent.bytes) / f64::from(self.datagram_bytes);
            any = true;
            if ack.is_some_and(|(own, ack)| own == space && ack.covers(sent.number)) {
                self.congestion.on_acked(size, sent.at, now, rtt);
            } else {
                (lost, latest_lost) = (lost + size, sent.at);
                self.spaces[space].send_again(data);
            }
        }
        if lost > 0.0 {
            (self.congestion).on_lost(lost, latest_lost, now, !self.is_established);
        }
        any
    }

    fn rtt(&self) -> Nanos {
        self.recovery.smoothed_rtt().unwrap_or(INITIAL_RTT)
    }

    fn backed_off(&self, time: Nanos) -> Nanos {
        time * (1_i64 << self.backoff.min(16))
    }

    fn lacks_credit(&self) -> bool {
        self.credit.is_some_and(|credit| credit <= 0)
    }

    /// When the probe timer fires, and for which space (§6.2.1).
    fn probe_due(&self) -> Option<(Nanos, usize)> {
        let interval = self.recovery.probe_interval();
        let due = |space: usize| {
            let is_awaited =
                |own: &Contents| usize::from(own.sent.space) == space && own.elicits_ack;
            let delay = if space == APPLICATION {
                MAX_ACK_DELAY
            } else {
                Nanos::ZERO
            };
            let at = self.spaces[space].last_eliciting + self.backed_off(interval + delay);
            self.contents.iter().any(is_awaited).then_some((at, space))
        };
        let against_deadlock = || {
            let space = usize::from(self.spaces[HANDSHAKE].has_keys);
            let has_begun = self.spaces[space].next_number > 0 || space == HANDSHAKE;
            (!self.is_peer_free && has_begun)
                .then(|| (self.armed + self.backed_off(interval), space))
        };
        let earliest = (INITIAL..=APPLICATION).filter_map(due).min();
        earliest
            .or_else(against_deadlock)
            .filter(|_| !self.lacks_credit())
    }

    fn transmit(&mut self, context: &mut Context) {
        while !context.is_computing() && self.send_datagram(context) {}
    }

    /// Sends a datagram with a packet of each space that has something to say, if one may leave.
    fn send_datagram(&mut self, context: &mut Context) -> bool {
        let now = context.now;
        let mut packets = SmallVec::<[(Packet, u32); 3]>::new();
        let (mut room, mut is_held) = (self.datagram_bytes, false);
        for space in INITIAL..=APPLICATION {
            let own = &self.spaces[space];
            let elicits_ack = own.probes > 0 || !own.pending.is_empty();
            let owes_ack = own.ack_due.is_some_and(|due| due <= now);
            let has_room = room >= LEAST_PACKET_BYTES && !self.lacks_credit();
            if !(own.has_keys && has_room && (elicits_ack || owes_ack)) {
                continue;
            }
            if packets.is_empty() && elicits_ack && own.probes == 0 && self.is_held(now) {
                is_held = true;
                continue;
            }
            let packet = self.packet(space, room - PACKET_OVERHEAD_BYTES, elicits_ack, now);
            let data = packet.data.iter().map(|piece| piece.end - piece.start);
            let bytes = PACKET_OVERHEAD_BYTES + data.sum::<u32>();
            room -= bytes;
            packets.push((packet, bytes));
        }
        self.congestion.is_underused = packets.is_empty() && !is_held;
        let Some((first, _)) = packets.first() else {
            return false;
        };
        // RFC 9000 §14.1.
        let is_padded = first.space == INITIAL && (self.side == Side::Client || first.elicits_ack);
        if let Some((_, bytes)) = packets.last_mut().filter(|_| is_padded) {
            *bytes += LEAST_DATAGRAM_BYTES.saturating_sub(self.datagram_bytes - room);
        }
        self.send(packets, context);
        true
    }

    fn is_held(&mut self, now: Nanos) -> bool {
        let in_flight = f64::from(self.recovery.bytes_in_flight()) / f64::from(self.datagram_bytes);
        let hold = self.congestion.hold(in_flight, now, self.rtt());
        if let Some(Hold::PacingUntil(at)) = hold {
            self.paced_until = Some(at);
        }
        hold.is_some()
    }

    /// A probe with nothing new to carry repeats the oldest data in flight, or is a PING (§6.2.4).
    fn packet(&mut self, space: usize, room: u32, elicits_ack: bool, now: Nanos) -> Packet {
        // An ACK rides along if none has left for a round trip.
        let is_stale = now - self.last_ack > self.rtt().max(MAX_ACK_DELAY);
        let own = &mut self.spaces[space];
        if own.probes > 0 && own.pending.is_empty() {
            let mut in_flight = self.contents.iter_mut();
            let oldest =
                in_flight.find(|own| usize::from(own.sent.space) == space && !own.data.is_empty());
            own.send_again(
                oldest
                    .map(|oldest| std::mem::take(&mut oldest.data))
                    .unwrap_or_default(),
            );
        }
        own.probes = own.probes.saturating_sub(1);
        own.next_number += 1;
        let ack = (own.ack_due.is_some() || is_stale)
            .then(|| own.acknowledge())
            .flatten();
        if ack.is_some() {
            self.last_ack = now;
        }
        Packet {
            space,
            number: own.next_number - 1,
            data: own.take(room),
            elicits_ack,
            ack,
        }
    }

    fn send(&mut self, packets: SmallVec<[(Packet, u32); 3]>, context: &mut Context) {
        let (now, mut cargo) = (context.now, SmallVec::<[Cargo; 2]>::new());
        for (packet, bytes) in &packets {
            let (space, elicits_ack) = (packet.space, packet.elicits_ack);
            for (_, span) in self.spans[self.side].iter().filter(|own| own.0 == space) {
                cargo.extend(packet.data.iter().filter_map(|piece| span.cargo_in(piece)));
            }
            if elicits_ack {
                self.spaces[space].last_eliciting = now;
            }
            // Padding counts as in flight too.
            if elicits_ack || *bytes > PACKET_OVERHEAD_BYTES {
                let sent = Sent {
                    space: space as u8,
                    number: packet.number,
                    bytes: *bytes,
                    at: now,
                };
                self.recovery.on_sent(sent);
                self.contents.push(Contents {
                    sent,
                    data: packet.data.clone(),
                    elicits_ack,
                });
                self.armed = now;
            }
        }
        let bytes: u32 = packets.iter().map(|(_, bytes)| bytes).sum();
        if self.side == Side::Client && packets.iter().any(|own| own.0.space == HANDSHAKE) {
            self.discard(INITIAL, now);
        }
        if let Some(credit) = &mut self.credit {
            *credit -= i64::from(bytes);
        }
        (self.congestion).on_sent(f64::from(bytes) / f64::from(self.datagram_bytes));
        let packets = packets.into_iter().map(|(packet, _)| packet).collect();
        context.send(Datagram(Payload::Packets(bytes, packets)), bytes, &cargo);
    }
}
