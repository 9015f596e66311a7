//! Guesses for DTLS 1.3's records that cannot be decrypted, from their sizes and their order.

use std::ops::Range;

use super::fragments::{Piece, UNREAD};
use super::read::{AFTERWARDS, PROTECTED, Reading, is_as_long_as_an_ack};
use super::record::FRAGMENT_HEADER_BYTES;
use super::sender::SHORTEST_FLIGHT_TIMER;
use crate::base::limits::NEARBY;
use crate::model::Side;
use crate::tls::Suite;
use crate::tls::message::HEADER_BYTES;
use crate::transport::Abort;

const ALERT_BYTES: u32 = 2;

/// A side's encrypted flight.
pub(super) struct Guess {
    /// As TLS would count it.
    pub(super) bytes: u32,
    /// Its last record is as long as Finished.
    pub(super) ends_like_finished: bool,
}

impl Reading<'_> {
    /// Rule: records that are not as long as an ACK or an alert are the flight, in their order. After a
    /// timer's pause, one that is as long as an earlier one is its retransmission.
    pub(super) fn guess_flight(&mut self, side: Side) -> Option<Guess> {
        let has_read = |(space, _): &(u8, Piece)| *space == PROTECTED;
        let own = (0..self.log.len()).filter(|&index| self.log[index].captured.from == side);
        let own: Vec<_> = own.collect();
        if own
            .iter()
            .any(|&index| self.read[index].pieces.iter().any(has_read))
        {
            return None;
        }
        let (mut records, mut end) = (Vec::<(u32, Range<u32>)>::new(), 0);
        // The records before this burst, and the next of them that it may retransmit.
        let (mut earlier, mut next, mut last_at) = (0, 0, None);
        for index in own {
            let at = self.log[index].captured.at;
            for bytes in self.read[index].unread.clone() {
                if bytes == ALERT_BYTES
                    && (side == Side::Server || self.has_no_gap_to_report(index))
                {
                    self.note_alert(Abort::Alert(None), index);
                }
                let is_ack =
                    is_as_long_as_an_ack(bytes) && (side == Side::Client || !records.is_empty());
                if is_ack || bytes <= FRAGMENT_HEADER_BYTES {
                    continue;
                }
                if last_at
                    .replace(at)
                    .is_some_and(|last| at.since(last) >= SHORTEST_FLIGHT_TIMER)
                {
                    (earlier, next) = (records.len(), 0);
                }
                let mut candidates = (next..earlier).take(NEARBY);
                let range = if let Some(original) = candidates.find(|&at| records[at].0 == bytes) {
                    next = original + 1;
                    records[original].1.clone()
                } else {
                    let start = end;
                    end += bytes - FRAGMENT_HEADER_BYTES + HEADER_BYTES as u32;
                    records.push((bytes, start..end));
                    start..end
                };
                self.read[index].pieces.push((
                    PROTECTED,
                    Piece {
                        message: UNREAD,
                        range,
                    },
                ));
            }
        }
        let finished =
            Suite::of(&self.dialogue).map(|suite| FRAGMENT_HEADER_BYTES + suite.hash_bytes());
        Some(Guess {
            bytes: end,
            ends_like_finished: Some(records.last()?.0) == finished,
        })
    }

    /// An empty ACK is as long as an alert, and a client that sends one goes on afterwards.
    fn has_no_gap_to_report(&self, index: usize) -> bool {
        self.log[index + 1..]
            .iter()
            .all(|later| later.captured.from == Side::Server)
    }

    /// Rule: the client's flight is over once either side sends a record under the application's keys
    /// after it.
    pub(super) fn has_gone_on(&self) -> bool {
        let is_flight = |index: &usize| {
            self.log[*index].captured.from == Side::Client
                && self.read[*index]
                    .pieces
                    .iter()
                    .any(|(space, _)| *space == PROTECTED)
        };
        let first = (0..self.log.len()).find(is_flight);
        first.is_some_and(|first| {
            self.read[first..]
                .iter()
                .any(|own| own.contents.part(AFTERWARDS).is_some())
        })
    }
}
