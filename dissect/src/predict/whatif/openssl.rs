//! Rule: writes that waited for a window merge, so a stalled flight hides how it was written. If
//! its start was written as OpenSSL would, the rest was too.

use std::ops::Range;

use super::change::Growth;
use crate::base::offset::Offset;
use crate::model::Side;
use crate::sender::{
    MAX_FRAGMENT_BYTES, RECORD_HEADER_BYTES, SEALED_RECORD_BYTES, openssl_writes, records_of,
};
use crate::transport::Observation;

const CHANGE_CIPHER_SPEC: u8 = 20;
const ENCRYPTED: u8 = 23;
/// ServerHello, the chain, its proof, and what ends the flight.
const FEWEST_MESSAGES: usize = 4;

/// The content of each of a server's records, with what the record adds. A message that fills
/// several is one entry.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Messages(Vec<(u32, u32)>);

impl Messages {
    /// `flight` is the server's, and `unhindered_ends` are where its segments ended before any stall.
    pub(crate) fn of(
        observation: &Observation,
        flight: Range<Offset>,
        segment: u32,
        mut unhindered_ends: impl Iterator<Item = Offset>,
    ) -> Option<Self> {
        let (mut messages, mut count) = (Vec::<(u32, u32)>::new(), 0);
        let mut end = observation.trace.hello_start.server;
        for record in observation
            .records
            .iter()
            .filter(|record| record.from == Side::Server)
        {
            end += record.bytes;
            if end <= flight.start || end > flight.end {
                continue;
            }
            let overhead = if record.kind == ENCRYPTED {
                SEALED_RECORD_BYTES
            } else {
                RECORD_HEADER_BYTES
            };
            let content = record
                .bytes
                .checked_sub(overhead)
                .filter(|&content| content > 0)?;
            match messages.last_mut() {
                Some((bytes, _)) if bytes.is_multiple_of(MAX_FRAGMENT_BYTES) => *bytes += content,
                _ => {
                    messages.push((content, overhead));
                    count += usize::from(record.kind != CHANGE_CIPHER_SPEC);
                }
            }
        }
        let messages = Some(Self(messages)).filter(|_| count >= FEWEST_MESSAGES)?;
        let writes = messages.writes();
        let pieces = writes.iter().flat_map(|&write| {
            (0..write)
                .step_by(segment as usize)
                .map(move |at| segment.min(write - at))
        });
        let mut ends = pieces.scan(flight.start, |end, piece| {
            *end += piece;
            Some(*end)
        });
        let is_whole = writes.iter().sum::<u32>() == flight.end - flight.start;
        (is_whole && unhindered_ends.all(|seen| Some(seen) == ends.next())).then_some(messages)
    }

    pub(crate) fn writes(&self) -> Vec<u32> {
        openssl_writes(
            self.0
                .iter()
                .flat_map(|&(bytes, overhead)| records_of(bytes, overhead)),
        )
    }

    /// The proof is the last message but one, and the chain the largest before it.
    pub(super) fn grown(&self, growth: Growth) -> Self {
        let (mut messages, proof) = (self.0.clone(), self.0.len() - 2);
        let chain = (1..proof).max_by_key(|&at| messages[at].0).unwrap_or(proof);
        let mut short_by = 0;
        for (at, by) in [
            (0, growth.server_hello),
            (chain, growth.chain),
            (proof, growth.proof),
        ] {
            let bytes = i64::from(messages[at].0) + by + short_by;
            (messages[at].0, short_by) = (bytes.clamp(0, 1 << 24) as u32, bytes.min(0));
        }
        Self(messages)
    }
}
