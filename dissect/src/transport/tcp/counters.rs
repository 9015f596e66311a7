//! What IP ids and TCP timestamps tell of packets that came late or never.

use super::log::Entry;
use crate::base::limits::NEARBY;
use crate::base::offset::Offset;
use crate::base::time::Nanos;
use crate::model::Side;
use crate::observed::trace::ByOffset;

/// Ids that jump further are random, or shared with too much traffic. A judgement.
const LONGEST_STEP: i32 = 1024;
/// The share of steps that must be consecutive, as drops interrupt them. A judgement.
const MOSTLY: (u32, u32) = (2, 3);
/// Timestamps tick every millisecond or so, and a retransmission after two ticks would have a new one.
const TWO_TICKS: Nanos = Nanos::millis(2);

/// How a sender numbers its IP packets.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ids {
    /// One by one for this connection, as Linux does.
    Consecutive,
    /// Upwards, but shared with other connections.
    Rising,
    Useless,
}

/// Sets `younger` and `skipped` on one side's data.
pub(super) fn annotate(entries: &mut [Entry], side: Side, segment: u32) {
    let ids = classify(entries, side, segment);
    let (mut highest, mut counted) = (Offset::ZERO, None::<usize>);
    let mut by_offset = None;
    for index in 0..entries.len() {
        let entry = &entries[index];
        if entry.captured.from != side {
            continue;
        }
        let (end, is_empty) = (entry.captured.end, entry.captured.is_empty());
        let counts = is_counted(entry) && (counted.is_none() || !is_empty);
        if !is_empty && end <= highest {
            let by_offset = by_offset
                .get_or_insert_with(|| ByOffset::of(entries.iter().map(|entry| &entry.captured)));
            let ahead = by_offset[side].overtaking(index, end);
            entries[index].captured.younger =
                ahead.and_then(|ahead| is_younger(entry, &entries[ahead], ids));
        } else if !is_empty && ids == Ids::Consecutive {
            let nearby = &entries[index.saturating_sub(NEARBY)..entries.len().min(index + NEARBY)];
            entries[index].captured.skipped =
                counted.and_then(|last| skipped(nearby, &entries[last], entry, segment));
        }
        if !is_empty {
            highest = highest.max(end);
        }
        if counts {
            counted = Some(index);
        }
    }
}

/// Linux gives a SYN-ACK no id, and other systems the next of their series.
pub(super) fn syn_ack_is_foreign(entries: &[Entry], segment: u32) -> bool {
    let mut own = entries
        .iter()
        .filter(|entry| entry.captured.from == Side::Server);
    let syn_ack = own
        .find(|entry| entry.captured.is_syn())
        .filter(|entry| entry.ip_id.is_some());
    syn_ack
        .zip(own.find(|entry| !entry.captured.is_syn()))
        .is_some_and(|(syn_ack, next)| {
            step(syn_ack, next).is_none_or(|step| {
                !(0..LONGEST_STEP).contains(&step)
                    && classify(entries, Side::Server, segment) == Ids::Consecutive
            })
        })
}

/// A listening socket answers a SYN before the connection has a counter.
fn is_counted(entry: &Entry) -> bool {
    entry.ip_id.is_some() && !entry.captured.is_syn_ack()
}

fn step(from: &Entry, to: &Entry) -> Option<i32> {
    Some(i32::from(to.ip_id?.wrapping_sub(from.ip_id?) as i16))
}

/// The ids that a packet uses up: offload gives one to each segment on the wire.
fn width(entry: &Entry, segment: u32) -> i32 {
    match entry.captured.data_bytes() {
        bytes if bytes <= segment => 1,
        bytes => bytes.div_ceil(segment) as i32,
    }
}

fn classify(entries: &[Entry], side: Side, segment: u32) -> Ids {
    let own = || {
        entries
            .iter()
            .filter(|entry| entry.captured.from == side && is_counted(entry))
    };
    let (mut steps, mut consecutive, mut near) = (0, 0, 0);
    for (before, after) in own().zip(own().skip(1)) {
        let step = step(before, after).unwrap_or(0);
        steps += 1;
        consecutive += u32::from(step == width(before, segment));
        near += u32::from(step != 0 && step.abs() < LONGEST_STEP);
    }
    match steps {
        0 => Ids::Useless,
        _ if near < steps => Ids::Useless,
        _ if consecutive * MOSTLY.1 >= steps * MOSTLY.0
            || consecutive + 1 >= steps && consecutive > 0 =>
        {
            Ids::Consecutive
        }
        _ => Ids::Rising,
    }
}

/// Ids between two packets that no captured packet has.
fn skipped(entries: &[Entry], last: &Entry, entry: &Entry, segment: u32) -> Option<u32> {
    let (first, span) = (width(last, segment), step(last, entry)?);
    if span <= first {
        return Some(0);
    }
    let between = (entries
        .iter()
        .filter(|other| other.captured.from == entry.captured.from && is_counted(other)))
    .filter(|other| step(last, other).is_some_and(|at| (first..span).contains(&at)));
    Some((span - first - between.map(|other| width(other, segment)).sum::<i32>()).max(0) as u32)
}

/// A packet that was merely overtaken keeps its old id and timestamp; a retransmission has new ones.
fn is_younger(late: &Entry, ahead: &Entry, ids: Ids) -> Option<bool> {
    let by_id = step(ahead, late)
        .filter(|_| ids != Ids::Useless)
        .map(|step| step > 0);
    let ticks = (late.captured.timestamps.zip(ahead.captured.timestamps))
        .map(|((late, _), (ahead, _))| late.wrapping_sub(ahead) as i32);
    match ticks {
        Some(0) if late.captured.at.since(ahead.captured.at) > TWO_TICKS => by_id.or(Some(false)),
        Some(0) | None => by_id,
        Some(ticks) => Some(ticks > 0),
    }
}
