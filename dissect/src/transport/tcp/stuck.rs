//! Full-size segments that never arrive while short ones do, and a ClientHello that is read in part.

use crate::base::coverage::Coverage;
use crate::base::offset::Offset;
use crate::base::thresholds::{FIRST_TIMEOUT, VANISHED_COPIES};
use crate::observed::trace::CapturedPacket;
use crate::transport::{Clue, Delivered, Scene};

use crate::model::{Culprit, Evidence, Side, Stage};
use crate::place::PlacedPacket;

/// Every path carries this much (RFC 791 §3.1).
const ALWAYS_FITS: u32 = 576;

impl Scene<'_> {
    pub(super) fn segments_dropped(&self) -> Option<(Side, Clue)> {
        let has_drops = self.timeline.packets.iter().any(PlacedPacket::is_dropped);
        let sides = Side::BOTH
            .into_iter()
            .filter(|_| has_drops || !self.own.is_complete());
        let clue = |side| {
            self.vanishing_copies(side)
                .or_else(|| self.lasting_hole(side))
        };
        sides.filter_map(|side| Some((side, clue(side)?))).next()
    }

    /// Rule: the hello took more than one segment, and the server's end closed in place of answering.
    pub(super) fn split_segments(&self, closer: &CapturedPacket) -> Option<Clue> {
        let start = self.own.trace.hello_start.client;
        let head = self
            .sent_by(Side::Client)
            .find(|packet| packet.carries(start) && packet.frame < closer.frame)?;
        let mut pieces: Vec<_> = self
            .sent_by(Side::Client)
            .filter(|packet| packet.has_data() && packet.ack <= head.ack)
            .map(|packet| packet.start)
            .collect();
        pieces.sort_unstable();
        pieces.dedup();
        let is_unanswered =
            self.own.reading.reached == Stage::ClientHello && self.own.envelope.preamble.is_none();
        let evidence = Evidence::SplitHello {
            segments: pieces.len().max(2) as u32,
            may_be_listen_queue: false,
        };
        (is_unanswered && head.has_more())
            .then(|| (evidence, self.frames([head.frame, closer.frame])))
    }

    /// Rule: one large packet is sent again and again, and nothing of its size is ever acknowledged.
    /// Evidence that the path and the receiver are alive: later, shorter data is.
    fn vanishing_copies(&self, sender: Side) -> Option<Clue> {
        let own = || {
            self.timeline
                .sent_by(sender)
                .map(|(_, packet)| packet)
                .filter(|packet| packet.has_data() && !packet.marks.unseen)
        };
        let first = own().find(|packet| {
            packet.is_dropped() && packet.size > ALWAYS_FITS && !packet.marks.ignored
        })?;
        let acknowledged = self.acknowledged(sender);
        let is_delivered = |packet: &&PlacedPacket| {
            !packet.is_dropped() && acknowledged.holes(packet.offsets()).next().is_none()
        };
        let delivered = || own().filter(is_delivered);
        let copies =
            || own().filter(|packet| packet.start == first.start && packet.size >= first.size);
        let was_shortened = delivered().any(|packet| packet.start == first.start);
        let fits = delivered().all(|packet| packet.size < first.size)
            && delivered().any(|packet| packet.sent >= first.sent)
            && copies().count() >= VANISHED_COPIES - usize::from(was_shortened);
        let culprit = if was_shortened {
            Culprit::Mtu
        } else {
            self.culprit(sender, first.start, first.size)
        };
        let evidence = Evidence::LargePacketsDropped {
            sender,
            bytes: first.size,
            copies: Some(copies().count() as u32),
            culprit,
        };
        fits.then(|| {
            (
                evidence,
                self.frames(
                    delivered()
                        .take(1)
                        .chain(copies())
                        .map(|packet| packet.frame),
                ),
            )
        })
    }

    /// Rule: at the receiver, whole segments never come, the short one behind them does, and no
    /// full one ever did. A connection that is closed before a retransmission was due shows nothing.
    fn lasting_hole(&self, sender: Side) -> Option<Clue> {
        let data = || self.sent_by(sender).filter(|packet| packet.has_data());
        let mut seen = Coverage::default();
        for packet in data() {
            seen.add(packet.offsets());
        }
        let tail = data()
            .max_by_key(|packet| packet.end)
            .filter(|_| !self.own.is_complete())?;
        let hole = seen.holes(Offset::FIRST..tail.end).next()?;
        let (segment, header) = (self.own.trace.segment[sender], self.own.trace.header_bytes);
        let closed = self.packets().find(|packet| packet.closes.is_some());
        let was_cut_short = closed.is_some_and(|closer| closer.at.since(tail.at) < FIRST_TIMEOUT);
        let fits = !was_cut_short
            && data().all(|packet| !packet.full)
            && hole.end - hole.start >= segment
            && self
                .sent_by(sender.other())
                .any(|ack| ack.frame > tail.frame)
            && self.sent_by(sender).any(|packet| packet.is_syn())
            && !self.acknowledged(sender).has_any(hole.clone());
        let evidence = Evidence::LargePacketsDropped {
            sender,
            bytes: segment + header,
            copies: None,
            culprit: self.culprit(sender, hole.start, segment + header),
        };
        fits.then(|| (evidence, vec![tail.frame]))
    }

    /// One connection cannot tell a small MTU from a middlebox that drops a hello which is not whole.
    /// Rule: where packets as large have crossed, it is a middlebox. If a split hello has crossed
    /// too, connections take different ways, and either may lie on this one's.
    fn culprit(&self, sender: Side, start: Offset, bytes: u32) -> Culprit {
        let clears_size =
            |earlier: Delivered| !earlier.split_hello && earlier.largest_packet >= bytes;
        if sender != Side::Client || start != self.own.trace.hello_start.client {
            Culprit::Mtu
        } else if self.delivered_before.is_some_and(clears_size) {
            Culprit::Middlebox
        } else {
            Culprit::Either
        }
    }

    /// What the other side says that it has of one side's stream.
    fn acknowledged(&self, sender: Side) -> Coverage {
        let mut all = Coverage::default();
        for (_, ack) in self
            .timeline
            .sent_by(sender.other())
            .filter(|(_, ack)| !ack.is_reset())
        {
            all.add(Offset::ZERO..ack.ack);
            // A damaged block may claim a gigabyte.
            let (left, right) = ack.sack.unwrap_or_default();
            all.add(left..right.min(left + u32::from(u16::MAX)));
        }
        all
    }
}
