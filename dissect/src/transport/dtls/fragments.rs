//! One side's messages, from fragments that may overlap, repeat, and come in any order.

use std::collections::BTreeMap;
use std::ops::Range;

use super::record::Fragment;
use crate::base::coverage::Coverage;
use crate::base::limits::MESSAGE_BYTES;
use crate::base::offset::Offset;
use crate::model::Limit;
use crate::tls::message::{FINISHED, HEADER_BYTES};

const HEADER: u32 = HEADER_BYTES as u32;
/// No handshake has as many messages from one side.
const MOST_MESSAGES: usize = 32;
/// The places, after every numbered message, of what is encrypted: DTLS 1.3's flight without keys,
/// and the Finished of earlier versions.
pub(super) const UNREAD: u32 = 1 << 16;
/// `verify_data` below TLS 1.3 (RFC 5246 §7.4.9).
const OLD_FINISHED_BYTES: u32 = 12;

#[derive(Default)]
pub(super) struct Messages {
    /// By `message_seq`.
    all: BTreeMap<u32, Message>,
    /// The lengths that the messages claim.
    claimed_bytes: usize,
    pub(super) limit: Option<Limit>,
}

/// A message in the form that TLS gives it: the type, the length and the body.
pub(super) struct Message {
    pub(super) bytes: Vec<u8>,
    pub(super) length: u32,
    /// What was sent, and what of that was captured.
    sent: Coverage,
    captured: Coverage,
    pub(super) is_read: bool,
}

/// Some bytes of the message with this number.
#[derive(Clone)]
pub(super) struct Piece {
    pub(super) message: u32,
    pub(super) range: Range<u32>,
}

impl Messages {
    /// None for a fragment that contradicts an earlier one, or passes a limit.
    pub(super) fn add(&mut self, fragment: &Fragment) -> Option<Piece> {
        let number = u32::from(fragment.sequence);
        let message = self.entry(number, fragment.kind, fragment.message_bytes)?;
        let body = HEADER + fragment.offset;
        let start = if fragment.offset == 0 { 0 } else { body };
        let (range, kept) = (
            start..body + fragment.length,
            body + fragment.bytes.len() as u32,
        );
        // The first copy of each byte stands.
        for hole in message.captured.holes(Offset(body)..Offset(kept)) {
            let new = &fragment.bytes[(hole.start.0 - body) as usize..(hole.end.0 - body) as usize];
            message.bytes[hole.start.0 as usize..hole.end.0 as usize].copy_from_slice(new);
        }
        message.captured.add(Offset(start)..Offset(kept));
        message.sent.add(Offset(start)..Offset(range.end));
        Some(Piece {
            message: number,
            range,
        })
    }

    pub(super) fn add_encrypted_finished(&mut self) -> Option<Piece> {
        let message = self.entry(UNREAD, FINISHED, OLD_FINISHED_BYTES)?;
        message.sent.add(Offset::ZERO..Offset(message.length));
        message.captured.add(Offset::ZERO..Offset(HEADER));
        Some(Piece {
            message: UNREAD,
            range: 0..message.length,
        })
    }

    fn entry(&mut self, number: u32, kind: u8, body_bytes: u32) -> Option<&mut Message> {
        let header = (u32::from(kind) << 24 | body_bytes).to_be_bytes();
        if !self.all.contains_key(&number) {
            self.claimed_bytes += body_bytes as usize;
            self.limit = self.limit.or(match () {
                () if self.all.len() >= MOST_MESSAGES => Some(Limit::Messages),
                () if self.claimed_bytes > MESSAGE_BYTES => Some(Limit::MessageBytes),
                () => None,
            });
            if self.limit.is_some() {
                return None;
            }
            let length = HEADER + body_bytes;
            let mut bytes = vec![0; length as usize];
            bytes[..HEADER_BYTES].copy_from_slice(&header);
            let (sent, captured) = Default::default();
            self.all.insert(
                number,
                Message {
                    bytes,
                    length,
                    sent,
                    captured,
                    is_read: false,
                },
            );
        }
        self.all
            .get_mut(&number)
            .filter(|own| own.bytes.starts_with(&header))
    }

    pub(super) fn has_encrypted_finished(&self) -> bool {
        self.all.contains_key(&UNREAD)
    }

    pub(super) fn first_number(&self) -> Option<u32> {
        self.all.keys().next().copied()
    }

    /// Where a message starts when all are laid end to end from number `first`. One of which nothing was
    /// seen takes a header's room.
    pub(super) fn start_of(&self, number: u32, first: u32) -> Offset {
        let earlier = self.all.range(..number);
        let (count, bytes) = earlier.fold((0, 0), |(count, bytes), (_, own)| {
            (count + 1, bytes + own.length)
        });
        let last = self
            .all
            .range(..UNREAD)
            .next_back()
            .map_or(0, |(last, _)| last + 1);
        let missing = number.min(last).saturating_sub(first + count);
        Offset::FIRST + bytes + missing * HEADER
    }

    /// The next message that is whole and has not been read. With `in_order`, none past a gap.
    pub(super) fn next_whole(&mut self, first: u32, in_order: bool) -> Option<(u32, &mut Message)> {
        let mut expected = first;
        for (&number, message) in &mut self.all {
            let follows = number <= expected || number == UNREAD;
            if in_order && !(follows && message.is_whole()) {
                return None;
            } else if !message.is_read && message.is_whole() {
                return Some((number, message));
            }
            expected = number + 1;
        }
        None
    }
}

impl Message {
    fn is_whole(&self) -> bool {
        self.sent.first_hole_from(Offset::ZERO).0 >= self.length
    }

    /// What the snap length cut, or encryption hides.
    pub(super) fn unknown(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        let holes = self.captured.holes(Offset::ZERO..Offset(self.length));
        holes.map(|hole| hole.start.0 as usize..hole.end.0 as usize)
    }
}
