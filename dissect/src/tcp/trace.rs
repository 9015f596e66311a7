//! A connection's log as a trace of the segments that were on the wire.

use super::log::{Entry, Log};
use super::{Connection, counters, preamble};
use crate::faults::Tally;
use crate::limits::HANDSHAKE_PACKETS;
use crate::timeline::{CPU_SKEW, Seen, Trace, Turn, clock_backwards, repair_clock};
use crate::{Code, Finding, Handshake, PerSide, Side, Transport};

impl Connection {
    pub(super) fn trace(
        &mut self,
        handshake: &mut Handshake,
        last: usize,
        hello_start: PerSide<u32>,
        record_ends: &PerSide<Option<Vec<u32>>>,
        tls_turns: Vec<Turn>,
    ) -> Trace {
        let loopback = self.ends.client.ip().is_loopback();
        let segment = PerSide::from_fn(|side| self.log.segment_bytes(side, loopback));
        handshake
            .findings
            .extend(unsend_refused_fast_open(&mut self.log));
        for side in Side::BOTH {
            counters::annotate(&mut self.log.entries, side, segment[side]);
        }
        let entries = &self.log.entries;
        let mut packets = Vec::with_capacity(entries.len());
        let (mut merged, mut last_piece) = (Tally::default(), 0);
        for (index, entry) in entries.iter().enumerate() {
            let (from, count) = (entry.seen.from, packets.len());
            split(
                entry,
                segment[from],
                record_ends[from].as_deref(),
                &mut packets,
            );
            if index <= last {
                last_piece = packets.len() - 1;
                if packets.len() > count + 1 {
                    merged.add(entry.seen.frame);
                }
            }
        }
        let (captured, wire) = (last + 1, last_piece + 1);
        handshake.findings.extend(merged.finding(
            Code::CaptureOffload,
            u64::MAX,
            format_args!(
                "merged by offload; the {captured} captured stand for about {wire} on the wire"
            ),
        ));
        handshake.path.estimated_wire_packets = (merged.count > 0).then_some(wire as u32);

        let mut turns = Vec::new();
        if let Some(hello) = tls_turns.first() {
            turns = preamble::turns(entries, hello_start);
            turns.pop_if(|turn| {
                turn.from == hello.from && turn.end > 1
                    || packets[0].data_bytes() > 0 && packets[0].is_syn()
            });
            turns.extend(tls_turns);
        }
        let data = entries
            .iter()
            .find(|entry| entry.seen.data_bytes() > 0 && !entry.seen.is_syn());
        Trace {
            transport: Transport::Tcp,
            packets,
            last: last_piece,
            turns,
            hello_start,
            segment,
            header_bytes: data.map_or(52, |entry| entry.seen.size - entry.payload_bytes),
        }
    }
}

/// Adds the segments on the wire that a captured one stands for.
fn split(entry: &Entry, segment: u32, record_ends: Option<&[u32]>, packets: &mut Vec<Seen>) {
    let seen = entry.seen;
    if seen.data_bytes() == 0 || seen.is_syn() {
        return packets.push(seen);
    }
    // A damaged length must not multiply into millions of packets.
    let piece = if packets.len() < HANDSHAKE_PACKETS && seen.data_bytes() / 512 < segment {
        segment
    } else {
        u32::MAX
    };
    let mut start = seen.start;
    while start < seen.end {
        let end = seen.end.min(start.saturating_add(piece));
        packets.push(Seen {
            start,
            end,
            size: seen.size - entry.payload_bytes + (end - start),
            full: end - start >= segment,
            unfinished: record_ends.map(|ends| ends.binary_search(&end).is_err()),
            skipped: seen
                .skipped
                .map(|count| if start == seen.start { count } else { 0 }),
            ..seen
        });
        start = end;
    }
}

/// Data on a SYN that the SYN-ACK does not acknowledge never reached the application.
fn unsend_refused_fast_open(log: &mut Log) -> Option<Finding> {
    let syn = log
        .entries
        .first()
        .map(|entry| entry.seen)
        .filter(|seen| seen.is_syn() && seen.end > 1)?;
    let mut packets = log.entries.iter().map(|entry| entry.seen);
    let answer = packets
        .find(|seen| seen.is_syn() && seen.from != syn.from)
        .filter(|seen| seen.ack == 1)?;
    for entry in log
        .entries
        .iter_mut()
        .filter(|entry| entry.seen.is_syn() && entry.seen.from == syn.from)
    {
        entry.seen.end = 1;
    }
    let message =
        "The SYN carried the ClientHello, but the server refused it, so Fast Open saved nothing.";
    Some(Finding::new(
        Code::FastOpenRefused,
        message,
        vec![syn.frame, answer.frame],
    ))
}

/// Frames from several interfaces may be stored out of order with their times right. That is so
/// if no ACK precedes its data once they are sorted; otherwise it is the clock that is wrong.
pub(super) fn order_by_time(entries: &mut Vec<Entry>) -> Option<Finding> {
    let pair = entries
        .windows(2)
        .find(|pair| pair[1].seen.at < pair[0].seen.at)?;
    let (frame, back) = (pair[1].seen.frame, pair[0].seen.at - pair[1].seen.at);
    let mut sorted = entries.clone();
    sorted.sort_by_key(|entry| entry.seen.at);
    if early_acks(&sorted) > 0 && early_acks(&sorted) >= early_acks(entries) {
        return repair_clock(entries.iter_mut().map(|entry| &mut entry.seen), 0);
    }
    *entries = sorted;
    (back > CPU_SKEW).then(|| clock_backwards(frame, back, "the packets were put in order of time"))
}

fn early_acks(entries: &[Entry]) -> usize {
    let mut highest = PerSide::<u32>::default();
    let is_early = |entry: &&Entry| {
        let seen = &entry.seen;
        highest[seen.from] = highest[seen.from].max(seen.end + u32::from(entry.closes));
        seen.ack > highest[seen.from.other()]
    };
    entries.iter().filter(is_early).count()
}
