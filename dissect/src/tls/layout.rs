//! What the record layer shows of a handshake's sizes, readable or not.

use super::record::{APPLICATION_DATA, Placed};
use super::{Milestones, Session};
use crate::base::offset::Offset;
use crate::model::{Bytes, Evidence, PerSide, Purpose, Record, Side, Transport};
use crate::observed::notes::{BlindSpot, Notes};
use crate::observed::trace::Trace;
use crate::tls::FlightSize;

impl Session {
    /// The records up to each side's `covered` offset, and the bytes that they add to the messages.
    pub(crate) fn records(&self, covered: PerSide<Offset>) -> (Vec<Record>, Bytes) {
        let (mut records, mut bytes) = (Vec::with_capacity(self.records.len()), Bytes::default());
        for record in self.within(covered) {
            bytes[Purpose::RecordOverhead] += u64::from(record.overhead);
            bytes[Purpose::Padding] += u64::from(record.padding);
            bytes[Purpose::Other] += u64::from(record.other);
            records.extend(record.kind.map(|kind| Record {
                from: record.from,
                kind,
                bytes: record.bytes(),
            }));
        }
        (records, bytes)
    }

    pub(crate) fn note_keys(&self, covered: PerSide<Offset>, trace: &Trace, notes: &mut Notes) {
        let unread = [Side::Server, Side::Client].into_iter().find_map(|sender| {
            let problem = self.lanes[sender].key_problem?;
            let first = self
                .within(covered)
                .find(|record| record.from == sender && record.opaque)?;
            Some((
                Evidence::Keys {
                    sender,
                    transport: Transport::Tcp,
                    problem,
                },
                trace.frames_of(sender, first.start),
            ))
        });
        if let Some((evidence, frames)) = unread {
            notes.add_blind_spot(BlindSpot::Keys, evidence, frames);
        }
    }

    pub(crate) fn server_flight(&self, milestones: &Milestones) -> FlightSize {
        let offsets = self.dialogue.retry_end.unwrap_or_default()
            ..milestones.server_flight.unwrap_or_default();
        let flight = || {
            self.records_of(Side::Server)
                .filter(|record| offsets.contains(&record.start))
        };
        let encrypted = || {
            flight()
                .filter(|record| record.kind == Some(APPLICATION_DATA) && self.dialogue.is_tls13())
        };
        let can_estimate =
            self.dialogue.chains.server.is_none() && flight().all(|record| record.kind.is_some());
        let pieces: Option<Vec<_>> = can_estimate.then(|| {
            encrypted()
                .map(|record| record.bytes() - record.overhead)
                .collect()
        });
        FlightSize {
            bytes: flight().next().map(|first| offsets.end - first.start),
            encrypted_bytes: encrypted().next().map(|first| offsets.end - first.start),
            chain_estimate: pieces
                .as_ref()
                .and_then(|pieces| self.dialogue.estimate_chain(pieces)),
            proof_bytes: pieces.as_deref().and_then(super::estimate::proof_bytes),
        }
    }

    /// The offsets at which each side's records end, or `None` where some are hidden.
    pub(crate) fn record_ends(&self, from: Side) -> Option<Vec<Offset>> {
        let mut ends = Vec::with_capacity(self.records.len());
        for record in self.records_of(from) {
            ends.push(record.kind.and(Some(record.end))?);
        }
        Some(ends)
    }

    fn within(&self, covered: PerSide<Offset>) -> impl Iterator<Item = &Placed> {
        self.records
            .iter()
            .filter(move |record| record.end <= covered[record.from])
    }
}
