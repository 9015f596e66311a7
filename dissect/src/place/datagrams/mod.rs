//! Datagrams, which only the application acknowledges, and which are never sent twice.
//!
//! Each side's times come from the capture nearer to it. With one capture, that is the same for both.

mod answers;
mod distance;
mod link;
mod log;
mod losses;
mod spacing;
mod times;
mod unseen;

use std::ops::Range;

use log::Log;
pub(crate) use unseen::PROBE_ROUND_TRIPS;

use super::{BACK_TO_BACK, Basis, Timeline};
use crate::base::coverage::Coverage;
use crate::base::offset::Offset;
use crate::base::thresholds::{SHORTEST_TIMER, SOONEST_FEEDBACK};
use crate::base::time::Nanos;
use crate::model::Side;
use crate::observed::trace::Trace;

/// An application that is not held up reacts to a datagram within this. A judgement.
pub(crate) const PROMPT: Nanos = Nanos::millis(3);

/// The timeline that one capture, or the two ends' captures together, support.
pub(crate) fn timeline(trace: &Trace, peer: Option<&Trace>) -> Timeline {
    let joined = peer.and_then(|peer| Log::of_both(trace, peer));
    let mut log = joined.unwrap_or_else(|| Log::of(trace));
    let exchanges = log.match_answers();
    log.measure_distances(&exchanges);
    log.find_order();
    let links = log.measure_links(&exchanges);
    log.restore_turns(&links);
    log.find_unseen();
    log.find_losses();
    log.date_arrivals(&exchanges);
    let mut timeline = log.settle(trace, &links);
    timeline.find_end();
    timeline
}

/// No timer retransmits or probes sooner than this.
pub(crate) fn shortest_timer(rtt: Nanos) -> Nanos {
    (rtt * SOONEST_FEEDBACK).max(SHORTEST_TIMER)
}

impl Timeline {
    /// Whether a far sender's datagram came through a slow link right behind another.
    pub(crate) fn follows_on_link(&self, before: usize, next: usize) -> bool {
        let (before, next) = (&self.packets[before], &self.packets[next]);
        !self.geometry.captured_at[next.from]
            && next.sent - before.sent <= self.byte_time[next.from].of(before.size) * BACK_TO_BACK
    }

    /// The datagram whose arrival brought the last missing byte of `offsets`.
    pub(crate) fn completing(&self, from: Side, offsets: &Range<Offset>) -> Option<usize> {
        let attempt = self.datagrams.iter().map(|own| own.attempt).max()?;
        let own = self.sent_by(from).filter(|&(index, _)| {
            self.datagrams[index].attempt == attempt && self.datagrams[index].overlaps(offsets)
        });
        let arrivals = own.filter_map(|(index, own)| Some((own.arrived()?, own.end, index)));
        let mut arrivals: Vec<_> = arrivals.collect();
        arrivals.sort_unstable();
        let (mut received, mut last) = (Coverage::default(), None);
        for (.., index) in arrivals {
            let parts = self.datagrams[index]
                .parts
                .iter()
                .filter(|own| !own.is_lost);
            for piece in parts.flat_map(|part| &part.pieces) {
                if received.add(piece.start.max(offsets.start)..piece.end.min(offsets.end)) > 0 {
                    last = Some(index);
                }
            }
        }
        last
    }

    /// A later copy counts if an earlier one was dropped, and the original if it was seen to arrive.
    fn is_better_end(&self, other: usize) -> bool {
        let (packet, known) = (&self.packets[other], &self.packets[self.last]);
        if packet.frame > known.frame {
            return self.sent_by(packet.from).any(|(_, own)| own.is_dropped());
        }
        known.original == Some(other) && packet.frame > 0 && packet.fate.rests_on(Basis::Captured)
    }

    /// The handshake ends with the copy of its last flight that arrived.
    fn find_end(&mut self) {
        if let Some(turn) = self.turns.last()
            && let Some(last) = self.completing(turn.from, &(Offset::ZERO..turn.end))
            && self.is_better_end(last)
        {
            self.last = last;
            self.end = self.packets[last].at.since(self.origin);
        }
        // What became of the last packet after the capture point is no part of the latency.
        let last = &mut self.packets[self.last];
        let onward = self.end + self.geometry.distance[last.from.other()];
        last.fate = last.fate.map_arrival(|at| at.min(onward));
    }
}
