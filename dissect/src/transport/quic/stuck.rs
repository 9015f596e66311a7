//! QUIC hellos that do not get through. Anyone can read Initial packets, so no rule needs keys.

use super::header::Level;
use crate::base::coverage::Coverage;
use crate::base::offset::Offset;
use crate::base::thresholds::{EARLIEST_TIMER, FIRST_TIMEOUT, HANG, VANISHED_COPIES};
use crate::decode::recognize::LEAST_DATAGRAM_BYTES;
use crate::model::{Culprit, Evidence, Side, Stage};
use crate::observed::trace::{CapturedPacket, Datagram};
use crate::place::PlacedPacket;
use crate::transport::{Abort, Clue, Initials, Scene};

/// What a reader says of a hello that it has only in part: TLS's `decode_error`, and QUIC's
/// PROTOCOL_VIOLATION and CRYPTO_BUFFER_EXCEEDED. Other errors speak of what the hello says.
const CANNOT_READ: [Abort; 4] = [
    Abort::Close,
    Abort::Alert(Some(50)),
    Abort::QuicError(0x0a),
    Abort::QuicError(0x0d),
];

impl Scene<'_> {
    pub(super) fn datagrams_dropped(&self) -> Option<(Side, Clue)> {
        let is_seen_whole = !self.own.notes.blind_spots.hide_messages();
        let initials = self.own.envelope.initials.filter(|_| is_seen_whole)?;
        let of_server = self
            .flight_never_acknowledged(initials)
            .or_else(|| self.flight_never_comes(initials));
        if let Some(clue) = of_server {
            return Some((Side::Server, clue));
        }
        let of_client = self
            .hello_acknowledged_in_part()
            .or_else(|| self.hello_lacks_its_start());
        Some((Side::Client, of_client?))
    }

    /// Rule: UDP is blocked if the client sends its hello again and again, and never hears the server.
    /// Evidence against the way back: the server sent short datagrams too. Where the server's side is
    /// silent, that is no more than a dead host, unless the same hosts get through over TCP alone.
    pub(super) fn udp_blocked(&self) -> Option<Clue> {
        let is_seen_whole = !self.own.notes.blind_spots.hide_packets();
        let initials = self.own.envelope.initials.filter(|_| is_seen_whole)?;
        let hellos = || {
            self.timed(Side::Client)
                .filter(|copy| copy.carries(Offset::FIRST))
        };
        let (first, last) = (hellos().next()?, hellos().last()?);
        let is_unheard = !initials.server_was_heard
            && hellos().count() >= VANISHED_COPIES
            && last.sent - first.sent >= FIRST_TIMEOUT * EARLIEST_TIMER;
        let answers = || self.timed(Side::Server);
        let is_answered = answers().next().is_some();
        let is_shown = if is_answered {
            // Each had time to arrive before the client's last try.
            let early = answers().filter(|own| own.sent + self.timeline.rtt() < last.sent);
            let short = early.filter(|own| !self.is_large(own));
            // A client may ignore a Retry or a Version Negotiation packet that it did receive.
            let mut all = self.datagrams(Side::Server);
            short.count() >= 2 && all.all(|(_, own)| own.restart.is_none())
        } else {
            self.delivered_before
                .is_some_and(|earlier| earlier.segments && !earlier.datagrams)
        };
        let evidence = Evidence::UdpBlocked {
            sender: if is_answered {
                Side::Server
            } else {
                Side::Client
            },
            copies: hellos().count() as u32,
        };
        (is_unheard && is_shown).then(|| (evidence, self.frames(hellos().map(|own| own.frame))))
    }

    /// Rule: the server sends its hello again and again, and no large datagram is acknowledged.
    /// Evidence that the client is alive: it goes on asking. If it has learnt the server's id from
    /// a short one, size is the reason. If there was no short one, the way back may also be barred.
    fn flight_never_acknowledged(&self, initials: Initials) -> Option<Clue> {
        let copies = || {
            self.timed(Side::Server)
                .filter(|copy| copy.carries(Offset::FIRST))
        };
        let (first, second) = (copies().next()?, copies().nth(1)?);
        let large = || self.timed(Side::Server).filter(|own| self.is_large(own));
        let has_short = large().count() < self.timed(Side::Server).count();
        let fits = initials.server_was_heard == has_short
            && copies().count() >= VANISHED_COPIES
            && (self.timeline.geometry.peer_clock.is_none() || first.is_dropped())
            && copies().all(|copy| self.is_large(copy))
            && large().all(|own| !own.marks.acknowledged)
            && self.timed(Side::Client).any(|ask| ask.sent > second.sent);
        let evidence = Evidence::DatagramsDropped {
            sender: Side::Server,
            bytes: Some(first.size),
            copies: Some(copies().count() as u32),
            culprit: if has_short {
                Culprit::Mtu
            } else {
                Culprit::Either
            },
        };
        fits.then(|| (evidence, self.frames(copies().map(|copy| copy.frame))))
    }

    /// Rule: at the client, the server's short datagrams keep coming, and never a large one.
    /// Evidence that there were others: packet numbers are skipped, or a Handshake packet comes
    /// without the ServerHello that must precede it.
    fn flight_never_comes(&self, initials: Initials) -> Option<Clue> {
        let arrivals = || self.sent_by(Side::Server);
        let (first, last) = (arrivals().next()?, arrivals().next_back()?);
        let has_tail = self
            .datagrams(Side::Server)
            .any(|(_, own)| own.part(Level::Handshake as u8).is_some());
        let fits = self.own.reading.reached == Stage::ClientHello
            && arrivals().all(|packet| !self.is_large(packet))
            && (initials.unseen_of_server as usize >= VANISHED_COPIES || has_tail)
            && last.frame > first.frame
            && self.packets().next_back()?.at.since(first.at) >= FIRST_TIMEOUT;
        let evidence = Evidence::DatagramsDropped {
            sender: Side::Server,
            bytes: None,
            copies: None,
            culprit: Culprit::Mtu,
        };
        fits.then(|| (evidence, self.frames(arrivals().map(|packet| packet.frame))))
    }

    /// Rule: one part of the ClientHello is sent again and again and never acknowledged, while a
    /// later datagram is. If that one is as large, size is not the reason.
    fn hello_acknowledged_in_part(&self) -> Option<Clue> {
        let own = || self.datagrams(Side::Client);
        let delivered = || own().filter(|(packet, _)| packet.marks.acknowledged);
        let mut acknowledged = Coverage::default();
        for piece in delivered().flat_map(|(_, own)| own.pieces()) {
            acknowledged.add(piece);
        }
        let (first, hole) = own().find_map(|(packet, own)| {
            Some((
                packet,
                own.pieces()
                    .find_map(|piece| acknowledged.holes(piece).next())?,
            ))
        })?;
        let hole = hole.start..hole.start + 1;
        let copies = || {
            own()
                .filter(|(_, own)| own.overlaps(&hole))
                .map(|(packet, _)| packet)
        };
        let delivered = || delivered().map(|(packet, _)| packet);
        let witness = delivered().find(|packet| packet.sent > first.sent)?;
        let is_size_cleared = delivered().any(|packet| packet.size >= first.size);
        let evidence = Evidence::DatagramsDropped {
            sender: Side::Client,
            bytes: Some(first.size),
            copies: Some(copies().count() as u32),
            culprit: match is_size_cleared {
                true => Culprit::Middlebox,
                false => Culprit::Either,
            },
        };
        let frames = [witness].into_iter().chain(copies());
        (self.is_unanswered() && copies().count() >= VANISHED_COPIES)
            .then(|| (evidence, self.frames(frames.map(|packet| packet.frame))))
    }

    /// Rule: at the server, the end of a ClientHello comes and is acknowledged, which prompts a
    /// retransmission at once (RFC 9002 §6.1), and yet its start never does.
    fn hello_lacks_its_start(&self) -> Option<Clue> {
        let seen = || {
            self.datagrams(Side::Client)
                .filter(|(packet, _)| packet.frame > 0)
        };
        let (tail, _) =
            seen().find(|(packet, _)| packet.has_data() && packet.marks.acknowledged)?;
        let fits = self.is_unanswered()
            && seen().all(|(packet, _)| !packet.carries(Offset::FIRST))
            && self.watched_until().since(tail.at) >= HANG;
        let evidence = Evidence::DatagramsDropped {
            sender: Side::Client,
            bytes: None,
            copies: None,
            culprit: Culprit::Either,
        };
        fits.then(|| (evidence, vec![tail.frame]))
    }

    /// Rule: the hello took several datagrams, and the server closed as one that cannot read it.
    pub(super) fn split_initial(&self, closer: &CapturedPacket, how: Abort) -> Option<Clue> {
        let data = || {
            self.datagrams(Side::Client)
                .map(|(packet, _)| packet)
                .filter(|packet| packet.has_data())
        };
        let head = data().next().filter(|head| head.frame < closer.frame)?;
        let mut ends: Vec<_> = data().map(|packet| packet.end).collect();
        ends.sort_unstable();
        ends.dedup();
        let fits = closer.from == Side::Server
            && CANNOT_READ.contains(&how)
            && self.is_unanswered()
            && head.mid_record == Some(true);
        let evidence = Evidence::SplitHello {
            segments: ends.len().max(2) as u32,
            may_be_listen_queue: false,
        };
        fits.then(|| (evidence, self.frames([head.frame, closer.frame])))
    }

    /// The server has sent nothing of its own hello.
    fn is_unanswered(&self) -> bool {
        self.sent_by(Side::Server).all(|packet| packet.is_empty())
    }

    /// A side's datagrams that some capture holds, but for those that a Retry made void.
    fn datagrams(&self, side: Side) -> impl Iterator<Item = (&PlacedPacket, &Datagram)> {
        let attempt = self.timeline.datagrams.iter().map(|own| own.attempt).max();
        let all = self.timeline.packets.iter().zip(&self.timeline.datagrams);
        all.filter(move |(packet, own)| {
            packet.from == side && !packet.marks.unseen && Some(own.attempt) == attempt
        })
    }

    fn timed(&self, side: Side) -> impl Iterator<Item = &PlacedPacket> {
        self.datagrams(side).map(|(packet, _)| packet)
    }

    fn is_large(&self, packet: &CapturedPacket) -> bool {
        packet.size >= LEAST_DATAGRAM_BYTES + self.own.trace.header_bytes
    }
}
