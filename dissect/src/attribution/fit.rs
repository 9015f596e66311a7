//! Reads a flight's writes and conditions off the timeline, for the sender model.

use super::flight::{Flight, USUAL_WINDOW};
use super::release::{BURST, Hold, Release};
use super::sender::{Conditions, Model, Write};
use crate::time::Nanos;
use crate::timeline::{Seen, Timeline};
use crate::{Cause, Side, Transport};

impl Model {
    /// The model of an observed flight, as it would have gone without drops.
    pub(crate) fn of(timeline: &Timeline, flight: &Flight) -> Self {
        let releases = || flight.packets.iter().map(|&(_, release)| release);
        let window = flight
            .window(timeline)
            .filter(|_| !flight.began_shrunk(timeline));
        let nagle = releases().find_map(|release| match release {
            Release::Ack {
                ack,
                hold: Hold::Nagle,
                ..
            } => Some(ack_delay(timeline, ack)),
            _ => None,
        });
        // quinn stays below its window of ten datagrams.
        let usual = USUAL_WINDOW - u32::from(timeline.transport == Transport::Quic);
        let conditions = Conditions {
            segment: timeline.segment[flight.from],
            header: match timeline.transport {
                Transport::Tcp => timeline.header_bytes,
                Transport::Quic => datagram_overhead(timeline, flight),
            },
            window: window.unwrap_or_else(|| first_burst(timeline, flight).max(usual)),
            amplification: timeline.transport == Transport::Quic,
            one_way: timeline.one_way,
            byte_time: timeline.byte_time[flight.from],
            return_byte_time: timeline.byte_time[flight.from.other()],
            nagle,
            paced: releases().any(|release| release == Release::Pacing),
            allowance: allowance(timeline, flight),
        };
        Self {
            writes: writes(timeline, flight),
            conditions,
        }
    }
}

/// A write ends with a short segment, or where the host paused. What waited for an ACK or for
/// its pace is taken to have been written with what came before it.
fn writes(timeline: &Timeline, flight: &Flight) -> Vec<Write> {
    let mut writes: Vec<Write> = Vec::new();
    let (mut since, mut open, mut stalled) = (flight.asked, false, false);
    let mut dropped = false;
    for &(index, release) in &flight.packets {
        let passage = &timeline.passages[index];
        let bytes = passage
            .end
            .min(flight.end)
            .saturating_sub(passage.start.max(flight.start));
        let gap = (passage.sent - since).max(0);
        let (pause, cause) = match release {
            Release::Host => (gap, Cause::host(flight.from)),
            Release::HostOrTimer | Release::Unexplained if !stalled && !dropped => {
                (gap, Cause::Unattributed)
            }
            _ => (0, Cause::host(flight.from)),
        };
        dropped |= passage.arrived.is_none();
        stalled |= matches!(release, Release::Ack { .. } | Release::Pacing);
        match writes.last_mut() {
            Some(last) if (open || stalled) && pause < BURST => last.bytes += bytes,
            _ => writes.push(Write {
                bytes: bytes.max(1),
                pause,
                cause,
                blocked: stalled && !writes.is_empty(),
            }),
        }
        (since, open) = (since.max(passage.sent), passage.full);
    }
    writes
}

/// The segments that left before any ACK could be back.
fn first_burst(timeline: &Timeline, flight: &Flight) -> u32 {
    let passages = || {
        flight
            .packets
            .iter()
            .map(|&(index, _)| &timeline.passages[index])
    };
    let data = || passages().filter(|passage| passage.data_bytes() > 0);
    let back = data()
        .next()
        .map_or(0, |first| first.sent + timeline.rtt() * 3 / 4);
    let seen = data()
        .zip(1..)
        .filter(|(passage, _)| passage.sent <= back && !passage.unseen);
    let count: u32 = seen.last().map_or(0, |(_, count)| count);
    // A burst that ends at no usual window was not ended by one, so the unseen packets were in it.
    let unseen = data()
        .skip(count as usize)
        .take_while(|passage| passage.unseen)
        .count() as u32;
    if count > USUAL_WINDOW && !count.is_multiple_of(USUAL_WINDOW) {
        count + unseen
    } else {
        count
    }
}

fn allowance(timeline: &Timeline, flight: &Flight) -> Vec<(u32, u32)> {
    let heard = || {
        timeline
            .sent_by(flight.from.other())
            .map(|(_, passage)| passage)
    };
    let start = flight.start.max(1);
    if timeline.transport == Transport::Quic {
        let before =
            || heard().filter(|passage| passage.arrived.is_some_and(|at| at <= flight.asked));
        if flight.from != Side::Server || before().any(|passage| passage.validates) {
            return Vec::new();
        }
        let payload = |size: u32| size.saturating_sub(timeline.header_bytes);
        let datagram = payload(timeline.segment.server + datagram_overhead(timeline, flight));
        let allowed = 3 * before().map(|passage| payload(passage.size)).sum::<u32>();
        let datagrams = allowed.div_ceil(datagram.max(1));
        return vec![
            (0, datagrams * timeline.segment.server),
            (1, Seen::UNLIMITED_WINDOW),
        ];
    }
    let mut allowance: Vec<(u32, u32)> = Vec::new();
    for ack in heard().filter(|ack| ack.ack > 0 && ack.ack <= flight.end && !ack.unseen) {
        let acked = ack.ack.saturating_sub(start);
        match allowance.last_mut() {
            Some(last) if last.0 >= acked => last.1 = last.1.max(ack.window),
            _ => allowance.push((acked, ack.window)),
        }
    }
    allowance
}

/// What a full datagram holds besides handshake bytes, its IP and UDP headers included.
fn datagram_overhead(timeline: &Timeline, flight: &Flight) -> u32 {
    let largest = timeline
        .sent_by(flight.from)
        .max_by_key(|(_, passage)| passage.data_bytes());
    largest.map_or(timeline.header_bytes, |(_, p)| {
        p.size.saturating_sub(p.data_bytes())
    })
}

/// How long the receiver sat on an ACK.
fn ack_delay(timeline: &Timeline, ack: usize) -> Nanos {
    let ack = &timeline.passages[ack];
    let asked = ack
        .trigger
        .and_then(|asked| timeline.passages[asked].arrived);
    asked.map_or(0, |arrived| (ack.sent - arrived).max(0))
}
