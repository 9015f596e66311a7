//! Reads a flight's writes and constraints off the timeline, for the sender model.

use super::flight::Flight;
use super::waits::Awaited;
use crate::base::offset::Offset;
use crate::base::thresholds::BURST;
use crate::base::thresholds::{SOONEST_FEEDBACK, USUAL_INITCWND};
use crate::base::time::Nanos;
use crate::model::Cause;
use crate::place::Timeline;
use crate::sender::Hold;
use crate::sender::InitialWindow;
use crate::sender::{Constraints, FlightModel, Write};

impl Flight {
    /// The model of this flight, as it would have gone without drops.
    pub(super) fn model(&self, timeline: &Timeline) -> FlightModel {
        let releases = || self.packets.iter().map(|&(_, release)| release);
        let seen = self
            .window(timeline)
            .filter(|_| !self.began_shrunk(timeline));

        let usual = match self.window_elsewhere {
            Some(InitialWindow::Exactly(segments)) => segments,
            Some(InitialWindow::AtLeast(segments)) => segments.max(USUAL_INITCWND),
            None => USUAL_INITCWND,
        };
        let (segment, header) = (timeline.segment[self.from], self.overhead(timeline));

        let constraints = Constraints {
            segment,
            header,
            window: seen.unwrap_or_else(|| self.first_burst(timeline).max(usual)),
            amplification: None,
            framing: 0,
            receive_window: self.receive_window(timeline),
            one_way: timeline.geometry.one_way,
            byte_time: timeline.byte_time[self.from],
            return_byte_time: timeline.byte_time[self.from.other()],
            nagle: releases().find_map(|release| match release {
                Awaited::Ack {
                    ack,
                    hold: Hold::Nagle,
                    ..
                } => Some(ack_delay(timeline, ack)),
                _ => None,
            }),
            paced: releases().any(|release| release == Awaited::Pacing),
        };
        FlightModel {
            writes: self.writes(timeline),
            constraints,
        }
    }

    /// Rule: a write ends with a short segment, or where the host paused. What waited for an ACK
    /// or for its pace is taken to have been written with what came before it.
    fn writes(&self, timeline: &Timeline) -> Vec<Write> {
        let mut writes: Vec<Write> = Vec::new();
        let (mut since, mut is_open, mut stalled, mut dropped) = (self.asked, false, false, false);

        for &(index, release) in &self.packets {
            let packet = &timeline.packets[index];
            let bytes = packet.end.min(self.offsets.end) - packet.start.max(self.offsets.start);
            let gap = (packet.sent - since).or_zero();
            let (pause, cause) = match release {
                Awaited::Host => (gap, Cause::host(self.from)),
                Awaited::Undecided(..) if !stalled && !dropped => (gap, Cause::Unattributed),
                _ => (Nanos::ZERO, Cause::host(self.from)),
            };
            dropped |= packet.is_dropped();

            stalled |= release.is_stall();
            match writes.last_mut() {
                Some(last) if (is_open || stalled) && pause < BURST => last.bytes += bytes,
                _ => writes.push(Write {
                    bytes: bytes.max(1),
                    pause,
                    cause,
                    blocked: stalled && !writes.is_empty(),
                }),
            }
            (since, is_open) = (since.max(packet.sent), packet.full);
        }
        writes
    }

    /// The segments that left before any ACK could be back.
    pub(super) fn first_burst(&self, timeline: &Timeline) -> u32 {
        let data = || self.firsts(timeline).filter(|packet| packet.has_data());
        let back = data()
            .next()
            .map(|first| first.sent + timeline.rtt() * SOONEST_FEEDBACK);
        let seen = data()
            .zip(1..)
            .filter(|(packet, _)| Some(packet.sent) <= back && !packet.marks.unseen);
        let count: u32 = seen.last().map_or(0, |(_, count)| count);
        // A burst that ends at no usual window was not ended by one, so the unseen packets were in it.
        let unseen = data()
            .skip(count as usize)
            .take_while(|packet| packet.marks.unseen);
        match count > USUAL_INITCWND && !count.is_multiple_of(USUAL_INITCWND) {
            true => count + unseen.count() as u32,
            false => count,
        }
    }

    fn receive_window(&self, timeline: &Timeline) -> Vec<(u32, u32)> {
        let start = self.offsets.start.max(Offset::FIRST);
        let acks = timeline.sent_by(self.from.other()).map(|(_, ack)| ack);
        let mut rooms: Vec<(u32, u32)> = Vec::with_capacity(self.packets.len() + 1);
        for ack in acks
            .filter(|ack| ack.acknowledges() && ack.ack <= self.offsets.end && !ack.marks.unseen)
        {
            match rooms.last_mut() {
                Some((acked, room)) if *acked >= ack.ack - start => *room = ack.window.max(*room),
                _ => rooms.push((ack.ack - start, ack.window)),
            }
        }
        rooms
    }

    /// What the sender's fullest packet holds besides its stream, with all headers.
    fn overhead(&self, timeline: &Timeline) -> u32 {
        let packets = timeline.sent_by(self.from).map(|(_, packet)| packet);
        let fullest = packets
            .filter(|packet| packet.has_data())
            .max_by_key(|packet| packet.data_bytes());
        fullest.map_or(timeline.header_bytes, |packet| {
            packet.size.saturating_sub(packet.data_bytes())
        })
    }
}

/// How long the receiver sat on an ACK.
fn ack_delay(timeline: &Timeline, ack: usize) -> Nanos {
    let ack = &timeline.packets[ack];
    let asked = ack
        .answers
        .and_then(|asked| timeline.packets[asked].arrived());
    asked.map_or(Nanos::ZERO, |arrived| (ack.sent - arrived).or_zero())
}
