//! What IP ids and TCP timestamps tell of packets that came late or never.

use super::log::Entry;
use crate::Side;
use crate::timeline::Seen;

/// How a sender numbers its IP packets.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ids {
    /// One by one for this connection, as Linux does.
    Consecutive,
    /// Upwards, but shared with other connections.
    Rising,
    Useless,
}

/// Sets `resent` and `skipped` on one side's data.
pub(super) fn annotate(entries: &mut [Entry], side: Side, segment: u32) {
    let ids = classify(entries, side, segment);
    let (mut highest, mut counted) = (0, None::<usize>);
    for index in 0..entries.len() {
        let entry = &entries[index];
        if entry.seen.from != side {
            continue;
        }
        let (end, is_empty) = (entry.seen.end, entry.seen.is_empty());
        let counts = is_counted(entry) && (counted.is_none() || !is_empty);
        if !is_empty && end <= highest {
            entries[index].seen.resent = was_resent(&entries[..index], entry, ids);
        } else if !is_empty && ids == Ids::Consecutive {
            entries[index].seen.skipped =
                counted.and_then(|last| skipped(entries, &entries[last], entry, segment));
        }
        if !is_empty {
            highest = highest.max(end);
        }
        if counts {
            counted = Some(index);
        }
    }
}

/// A listening socket answers a SYN before the connection has a counter.
fn is_counted(entry: &Entry) -> bool {
    entry.ip_id.is_some() && !(entry.seen.is_syn() && entry.seen.ack > 0)
}

fn step(from: &Entry, to: &Entry) -> Option<i32> {
    Some(i32::from(to.ip_id?.wrapping_sub(from.ip_id?) as i16))
}

/// The ids that a packet uses up: offload gives one to each segment on the wire.
fn width(entry: &Entry, segment: u32) -> i32 {
    match entry.seen.data_bytes() {
        bytes if bytes <= segment => 1,
        bytes => bytes.div_ceil(segment) as i32,
    }
}

fn classify(entries: &[Entry], side: Side, segment: u32) -> Ids {
    let own = || {
        entries
            .iter()
            .filter(|entry| entry.seen.from == side && is_counted(entry))
    };
    let (mut steps, mut consecutive, mut near) = (0, 0, 0);
    for (before, after) in own().zip(own().skip(1)) {
        let step = step(before, after).unwrap_or(0);
        steps += 1;
        consecutive += u32::from(step == width(before, segment));
        near += u32::from(step != 0 && step.abs() < 1024);
    }
    match steps {
        0 => Ids::Useless,
        _ if near < steps => Ids::Useless,
        _ if consecutive * 3 >= steps * 2 || consecutive + 1 >= steps && consecutive > 0 => {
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
        .filter(|other| other.seen.from == entry.seen.from && is_counted(other)))
    .filter(|other| step(last, other).is_some_and(|at| (first..span).contains(&at)));
    Some((span - first - between.map(|other| width(other, segment)).sum::<i32>()).max(0) as u32)
}

/// A packet that was merely overtaken keeps its old id and timestamp; a repair has new ones.
fn was_resent(earlier: &[Entry], late: &Entry, ids: Ids) -> Option<bool> {
    let is_ahead = |seen: &Seen| {
        seen.from == late.seen.from && !seen.is_empty() && seen.start >= late.seen.end
    };
    let ahead = earlier
        .iter()
        .filter(|entry| is_ahead(&entry.seen))
        .min_by_key(|entry| entry.seen.start)?;
    let by_id = step(ahead, late)
        .filter(|_| ids != Ids::Useless)
        .map(|step| step > 0);
    let ticks = (late.seen.stamps.zip(ahead.seen.stamps))
        .map(|((late, _), (ahead, _))| late.wrapping_sub(ahead) as i32);
    match ticks {
        Some(0) if late.seen.at - ahead.seen.at > 2 * crate::time::MILLI => by_id.or(Some(false)),
        Some(0) | None => by_id,
        Some(ticks) => Some(ticks > 0),
    }
}
