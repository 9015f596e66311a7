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

    pub(super) fn note_part(&mut self, level: Level) -> &mut Part {
        self.contents.note_part(level as u8)
    }

    pub(super) fn note_packet(&mut self, level: Level, number: u64) -> &mut Part {
        self.contents.note_packet(level as u8, number)
    }

    pub(super) fn note_piece(&mut self, level: Level, piece: Range<Offset>) {
        self.contents.note_piece(level as u8, piece);
    }
}
