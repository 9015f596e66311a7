//! One datagram in a connection's log.

use std::ops::Range;

use super::header::Level;
use crate::base::offset::Offset;
use crate::observed::trace::{CapturedPacket, Datagram, Part};

#[derive(Clone, Debug)]
pub(super) struct Logged {
    pub(super) captured: CapturedPacket,
    /// Until the connection ends, its pieces are CRYPTO offsets, and its ACKs' delays are unscaled.
    pub(super) contents: Datagram,
    /// Offload put it in one frame with the datagram before, so the capture lacks its headers.
    pub(super) is_merged: bool,
    pub(super) link_bytes: u32,
    pub(super) ip_bytes: u32,
    pub(super) payload_bytes: u32,
    /// CRYPTO bytes seen for the first time, and those seen before.
    pub(super) fresh: u32,
    pub(super) repeated: u32,
    pub(super) padding: u32,
    /// Whole 0-RTT and 1-RTT packets.
    pub(super) application: u32,
    /// The frames of Handshake packets that could not be decrypted, at a guess.
    pub(super) unread: u32,
    /// The very same bytes came again.
    pub(super) has_twin: bool,
}

impl Logged {
    pub(super) fn part(&self, level: Level) -> Option<&Part> {
        self.contents.part(level as u8)
    }

    pub(super) fn has(&self, level: Level) -> bool {
        self.part(level).is_some()
    }

    pub(super) fn has_data(&self, level: Level) -> bool {
        self.part(level).is_some_and(|part| !part.pieces.is_empty())
    }

    /// A packet that cannot be read is taken to elicit an ACK.
    pub(super) fn note_part(&mut self, level: Level) -> &mut Part {
        let (parts, space) = (&mut self.contents.parts, level as u8);
        let at = parts.partition_point(|part| part.space < space);
        if parts.get(at).is_none_or(|part| part.space != space) {
            let unread = Part {
                space,
                elicits_ack: true,
                ..Part::default()
            };
            parts.insert(at, unread);
        }
        &mut parts[at]
    }

    pub(super) fn note_packet(&mut self, level: Level, number: u64) -> &mut Part {
        let part = self.note_part(level);
        part.elicits_ack &= part.numbers.is_some();
        let known = part.numbers.take().unwrap_or(number..number);
        part.numbers = Some(known.start.min(number)..known.end.max(number + 1));
        part
    }

    pub(super) fn note_piece(&mut self, level: Level, piece: Range<Offset>) {
        let pieces = &mut self.note_part(level).pieces;
        match pieces.last_mut() {
            Some(last) if last.end == piece.start => last.end = piece.end,
            _ => pieces.push(piece),
        }
    }
}
