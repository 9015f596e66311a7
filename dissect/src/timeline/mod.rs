//! When each packet left its sender and reached its receiver, and which ones never did.
//!
//! A capture shows one moment in each packet's passage. The rest is measured in a second capture
//! or inferred from round trips, acknowledgements and the sender's own clock.

mod arrival;
mod clock;
mod join;
mod link;
mod loss;
mod reach;
mod trace;

use std::ops::Deref;

pub(crate) use trace::{CPU_SKEW, Seen, Trace, Turn, clock_backwards, last_needed, repair_clock};

use crate::time::{MILLI, Nanos};
use crate::{PerSide, Side, Timestamp, Transport, Vantage};

/// Differences below this are the hosts' own scheduling, and say nothing of the network.
pub(crate) const NOISE: Nanos = MILLI;

/// One packet's way from its sender to its receiver. Times count from the timeline's origin.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Passage {
    /// Its `frame` is 0 where the first capture does not hold it.
    pub(crate) packet: Seen,
    /// When it passed the capture point.
    pub(crate) passed: Nanos,
    pub(crate) sent: Nanos,
    /// None if it was dropped.
    pub(crate) arrived: Option<Nanos>,
    pub(crate) arrival: Evidence,
    /// It may have arrived this much later.
    pub(crate) doubt: Nanos,
    /// The passage whose arrival it acknowledges.
    pub(crate) trigger: Option<usize>,
    /// The earlier passage whose data it carries again.
    pub(crate) repeats: Option<usize>,
    /// No capture holds it; its existence is inferred.
    pub(crate) unseen: bool,
    /// Data sent after it arrived before it.
    pub(crate) overtaken: bool,
    /// The pause before it fits both a slow host and a timer that repairs an unseen drop.
    pub(crate) may_be_repair: bool,
}

/// What a passage's arrival time rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Evidence {
    /// A capture at the receiver.
    Captured,
    /// The ACK that it drew.
    Acknowledged,
    /// The path's least delay.
    Assumed,
}

impl Deref for Passage {
    type Target = Seen;

    fn deref(&self) -> &Seen {
        &self.packet
    }
}

/// Every passage of one connection, on the first capture's clock.
#[derive(Debug)]
pub(crate) struct Timeline {
    pub(crate) transport: Transport,
    /// When the first capture saw the first packet.
    pub(crate) origin: Timestamp,
    /// Each side's captured packets stand in the order in which they were seen.
    pub(crate) passages: Vec<Passage>,
    /// The passage that ended the handshake, and when the first capture saw it.
    pub(crate) last: usize,
    pub(crate) end: Nanos,
    pub(crate) turns: Vec<Turn>,
    pub(crate) segment: PerSide<u32>,
    pub(crate) header_bytes: u32,
    pub(crate) vantage: Option<Vantage>,
    /// From the first capture's place to each side.
    pub(crate) distance: PerSide<Nanos>,
    /// Whether a capture was taken at that side, so that its times are measured.
    pub(crate) witnessed: PerSide<bool>,
    /// Whether that side's timestamps tell its send times to a millisecond.
    pub(crate) clocked: PerSide<bool>,
    /// The least delay from either side to the other, which are taken to be equal.
    pub(crate) one_way: Nanos,
    /// False when no prompt answer sets the path's delay apart from a host's.
    pub(crate) delay_known: bool,
    /// A middlebox near the capture acknowledges data in the far side's name.
    pub(crate) relayed: bool,
    /// Nanoseconds for each byte through the bottleneck, by sender; 0 for a fast link.
    pub(crate) byte_time: PerSide<f64>,
    /// How far delays vary where several of them do.
    pub(crate) jitter: Nanos,
    /// What to add to a time here to read it on each host's own capture clock.
    pub(crate) clock_offset: PerSide<Nanos>,
    /// The second capture's clock minus the first's.
    pub(crate) peer_offset: Option<Nanos>,
}

impl Timeline {
    /// The timeline that one capture, or the two ends' captures together, support.
    pub(crate) fn new(trace: &Trace, peer: Option<&Trace>) -> Self {
        let mut timeline = Self::infer(trace);
        if let Some(peer) = peer.filter(|peer| peer.hello_start == trace.hello_start) {
            timeline.join(Self::infer(peer));
        }
        timeline.measure_link();
        timeline.settle_arrivals();
        // What became of the last packet after the capture point is no part of the latency.
        let last = &mut timeline.passages[timeline.last];
        let onward = timeline.end + timeline.distance[last.from.other()].min(timeline.one_way);
        last.arrived = last.arrived.map(|arrived| arrived.min(onward));
        timeline
    }

    /// All that can be told from one capture, before the link is considered.
    fn infer(trace: &Trace) -> Self {
        let origin = trace.packets[0].at;
        let passage = |&packet: &Seen| Passage {
            packet,
            passed: packet.at - origin,
            sent: packet.at - origin,
            arrived: None,
            arrival: Evidence::Assumed,
            doubt: 0,
            trigger: None,
            repeats: None,
            unseen: false,
            overtaken: false,
            may_be_repair: false,
        };
        let mut timeline = Self {
            transport: trace.transport,
            origin,
            passages: trace.packets.iter().map(passage).collect(),
            last: trace.last,
            end: trace.packets[trace.last].at - origin,
            turns: trace.turns.clone(),
            segment: trace.segment,
            header_bytes: trace.header_bytes,
            vantage: None,
            distance: PerSide::default(),
            witnessed: PerSide::default(),
            clocked: PerSide::default(),
            one_way: 0,
            delay_known: false,
            relayed: false,
            byte_time: PerSide::default(),
            jitter: 0,
            clock_offset: PerSide::default(),
            peer_offset: None,
        };
        timeline.find_repeats();
        timeline.locate();
        timeline.place_arrivals();
        timeline.find_drops();
        timeline
    }

    pub(crate) fn rtt(&self) -> Nanos {
        2 * self.one_way
    }

    /// One side's passages with their indices.
    pub(crate) fn sent_by(
        &self,
        side: Side,
    ) -> impl DoubleEndedIterator<Item = (usize, &Passage)> + Clone {
        self.passages
            .iter()
            .enumerate()
            .filter(move |(_, passage)| passage.from == side)
    }

    /// The time that the bottleneck takes over this many of one side's bytes.
    pub(crate) fn transmission(&self, from: Side, bytes: u32) -> Nanos {
        (self.byte_time[from] * f64::from(bytes)) as Nanos
    }

    /// Whether the capture missed data or its clock jumped, either of which looks like queueing.
    pub(crate) fn is_flawed(&self) -> bool {
        let missed = |passage: &Passage| passage.unseen && passage.arrived.is_some();
        self.passages
            .iter()
            .any(|passage| missed(passage) || passage.epoch > 0)
    }

    /// Segments that each side sent again before the handshake ended.
    pub(crate) fn retransmissions(&self) -> PerSide<u32> {
        let during = |passage: &Passage| passage.repeats.is_some() && passage.sent <= self.end;
        PerSide::from_fn(|side| self.sent_by(side).filter(|(_, p)| during(p)).count() as u32)
    }
}
