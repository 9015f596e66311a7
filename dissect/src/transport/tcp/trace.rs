//! A connection's log as a trace of the segments that were on the wire.

use super::log::{Entry, Log};
use super::{Connection, counters, preamble};
use crate::base::limits::HANDSHAKE_PACKETS;
use crate::base::offset::Offset;
use crate::base::time::Nanos;
use crate::model::{Evidence, Finding, PerSide, Side, Transport};
use crate::observed::faults::Tally;
use crate::observed::trace::{CPU_SKEW, CapturedPacket, Trace, Turn, correct_clock};
use crate::tls::{Milestones, Session};

/// IPv4 and TCP with timestamps.
const USUAL_HEADER_BYTES: u32 = 52;
/// Offload merges far fewer segments than this. More is a damaged length.
const MOST_MERGED: u32 = 512;

/// The segments on the wire.
pub(super) struct Wire {
    pub(super) trace: Trace,
    /// Where offload had merged some: how many the handshake had, and the finding.
    pub(super) packets: Option<u32>,
    pub(super) offload: Option<Finding>,
}

impl Connection {
    /// `last` is the entry that ended the handshake.
    pub(super) fn wire(
        &mut self,
        session: &Session,
        milestones: &Milestones,
        hello_start: PerSide<Offset>,
        last: usize,
    ) -> Wire {
        let loopback = self.ends.client.ip().is_loopback();
        let segment = PerSide::from_fn(|side| self.log.segment_bytes(side, loopback));
        for side in Side::BOTH {
            counters::annotate(&mut self.log.entries, side, segment[side]);
        }
        let (entries, record_ends) = (
            &self.log.entries,
            PerSide::from_fn(|side| session.record_ends(side)),
        );
        let mut packets = Vec::with_capacity(entries.len());
        let (mut merged, mut last_piece) = (Tally::default(), 0);
        for (index, entry) in entries.iter().enumerate() {
            let (from, count) = (entry.captured.from, packets.len());
            split(
                entry,
                segment[from],
                record_ends[from].as_deref(),
                &mut packets,
            );
            if index <= last {
                last_piece = packets.len() - 1;
                if packets.len() > count + 1 {
                    merged.add(entry.captured.frame);
                }
            }
        }
        let on_the_wire = last_piece as u32 + 1;
        let offload = Evidence::Offload {
            merged: merged.count,
            captured: last as u32 + 1,
            on_the_wire,
        };
        let data = entries
            .iter()
            .find(|entry| entry.captured.has_data() && !entry.captured.is_syn());
        Wire {
            trace: Trace {
                transport: Transport::Tcp,
                datagrams: Vec::new(),
                packets,
                last: last_piece,
                turns: with_opening(session.dialogue.turns(milestones), entries, hello_start),
                hello_start,
                segment,
                syn_ack_id_is_foreign: counters::syn_ack_is_foreign(entries, segment.server),
                header_bytes: data.map_or(USUAL_HEADER_BYTES, |entry| {
                    entry.captured.size - entry.payload_bytes
                }),
            },
            packets: (merged.count > 0).then_some(on_the_wire),
            offload: merged
                .frames_by(u64::MAX)
                .map(|frames| Finding::of(offload, frames)),
        }
    }
}

/// Puts the SYNs and the preamble before the turns of TLS.
fn with_opening(
    tls_turns: Vec<Turn>,
    entries: &[Entry],
    hello_start: PerSide<Offset>,
) -> Vec<Turn> {
    let Some(hello) = tls_turns.first() else {
        return tls_turns;
    };
    let (mut turns, first) = (preamble::turns(entries, hello_start), &entries[0].captured);
    turns.pop_if(|turn| {
        turn.from == hello.from && turn.end > Offset::FIRST || first.has_data() && first.is_syn()
    });
    turns.extend(tls_turns);
    turns
}

/// Adds the segments on the wire that a captured one stands for.
fn split(
    entry: &Entry,
    segment: u32,
    record_ends: Option<&[Offset]>,
    packets: &mut Vec<CapturedPacket>,
) {
    let captured = entry.captured;
    if captured.data_bytes() == 0 || captured.is_syn() {
        return packets.push(captured);
    }
    // A damaged length must not multiply into millions of packets.
    let piece =
        if packets.len() < HANDSHAKE_PACKETS && captured.data_bytes() / MOST_MERGED < segment {
            segment
        } else {
            u32::MAX
        };
    let mut start = captured.start;
    while start < captured.end {
        let end = captured.end.min(start + piece);
        packets.push(CapturedPacket {
            start,
            end,
            size: captured.size - entry.payload_bytes + (end - start),
            full: end - start >= segment,
            pushed: captured.pushed && end == captured.end,
            mid_record: record_ends.map(|ends| ends.binary_search(&end).is_err()),
            skipped: captured
                .skipped
                .map(|count| if start == captured.start { count } else { 0 }),
            ..captured
        });
        start = end;
    }
}

/// Data on a SYN that the SYN-ACK does not acknowledge never reached the application.
pub(super) fn unsend_refused_fast_open(log: &mut Log) -> Option<Finding> {
    let syn = log
        .entries
        .first()
        .map(|entry| entry.captured)
        .filter(|captured| captured.is_syn() && captured.has_data())?;
    let mut packets = log.entries.iter().map(|entry| entry.captured);
    let answer = packets
        .find(|captured| captured.is_syn() && captured.from != syn.from)
        .filter(|captured| captured.ack == Offset::FIRST)?;
    for entry in log
        .entries
        .iter_mut()
        .filter(|entry| entry.captured.is_syn() && entry.captured.from == syn.from)
    {
        entry.captured.end = Offset::FIRST;
    }
    Some(Finding::of(
        Evidence::FastOpenRefused,
        vec![syn.frame, answer.frame],
    ))
}

/// Frames from several interfaces may be stored out of order with their times right. That is so
/// if no ACK precedes its data once they are sorted; otherwise it is the clock that is wrong.
pub(super) fn order_by_time(entries: &mut Vec<Entry>) -> Option<Finding> {
    let pair = entries
        .windows(2)
        .find(|pair| pair[1].captured.at < pair[0].captured.at)?;
    let (frame, back) = (
        pair[1].captured.frame,
        pair[0].captured.at.since(pair[1].captured.at),
    );
    let mut sorted = entries.clone();
    sorted.sort_by_key(|entry| entry.captured.at);
    if early_acks(&sorted) > 0 && early_acks(&sorted) >= early_acks(entries) {
        return correct_clock(
            entries.iter_mut().map(|entry| &mut entry.captured),
            Nanos::ZERO,
        );
    }
    *entries = sorted;
    let evidence = Evidence::ClockBackwards {
        back_us: back.as_micros(),
        sorted: true,
    };
    (back > CPU_SKEW).then(|| Finding::of(evidence, vec![frame]))
}

fn early_acks(entries: &[Entry]) -> usize {
    let mut highest = PerSide::<Offset>::default();
    let is_early = |entry: &&Entry| {
        let captured = &entry.captured;
        highest[captured.from] =
            highest[captured.from].max(captured.end + u32::from(captured.closes.is_some()));
        captured.ack > highest[captured.from.other()]
    };
    entries.iter().filter(is_early).count()
}
