//! The rate of a slow link, from the spacing of segments or of their ACKs.

use super::Basis;
use super::packet::EstimatedPacket;
use super::view::View;
use crate::base::byte_time::ByteTime;
use crate::base::thresholds::{SCHEDULING, SOONEST_FEEDBACK};
use crate::base::time::Nanos;
use crate::model::{PerSide, Side, Vantage};
use crate::place::rate::{CONFIRMATION, PURE_ACK_BYTES, Sample, consensus};

/// A smaller packet's lone crossing says too little. A judgement.
const LEAST_SAMPLE_BYTES: u32 = 250;
/// Samples that disagree are tried again in runs of this many. A judgement.
const RUN: usize = 3;
/// Packets that arrive this many times faster than a rate did not cross a link of that rate.
/// A judgement.
const BACK_TO_BACK_SPEEDUP: f64 = 10.0;
/// Timestamps of a millisecond cannot order packets that are closer than two ticks.
const UNRESOLVED: Nanos = Nanos::millis(2);

/// A slow link on one side's way.
#[derive(Clone, Copy)]
pub(super) struct Bottleneck {
    pub(super) byte_time: ByteTime,
    pub(super) seen: Spacing,
}

/// Where a sender's packets are seen to be spaced out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spacing {
    /// At the capture point, so the bottleneck lies before it.
    Passing,
    /// In the receiver's capture or by its ACKs.
    Arriving,
}

impl Bottleneck {
    pub(super) fn measure(view: &View) -> PerSide<Option<Self>> {
        let geometry = &view.geometry;
        if geometry.vantage == Some(Vantage::Local) && geometry.peer_clock.is_none() {
            return PerSide::default();
        }
        let is_between = geometry.captured_at == PerSide::default();
        let places = &[Spacing::Passing, Spacing::Arriving][usize::from(!is_between)..];
        let evidence: PerSide<Vec<_>> = PerSide::from_fn(|side| {
            places
                .iter()
                .map(|&seen| (seen, samples(view, side, seen)))
                .collect()
        });
        let found = PerSide::from_fn(|side| {
            evidence[side].iter().find_map(|(seen, samples)| {
                let byte_time = consensus(samples, geometry.rtt())
                    .or_else(|| smoothed(samples, geometry.rtt()))?;
                Some(Self {
                    byte_time,
                    seen: *seen,
                })
            })
        });
        // A flight of one packet shows no rate alone, but may agree on one with the hello.
        let pooled = || {
            let both = Side::BOTH
                .into_iter()
                .filter_map(|side| evidence[side].last());
            let samples: Vec<_> = both.flat_map(|(_, samples)| samples).copied().collect();
            let byte_time =
                consensus(&samples, geometry.rtt()).filter(|_| samples.len() < 2 * RUN)?;
            Some(Self {
                byte_time,
                seen: Spacing::Arriving,
            })
        };
        if found.client.is_none() && found.server.is_none() {
            let link = pooled();
            return PerSide::from_fn(|_| link);
        }
        // A ClientHello is too short to show a rate, but may confirm that of the way back.
        let confirmed = |side: Side| {
            let byte_time = found[side.other()]?.byte_time;
            let confirms = |sample: &Sample| sample.agrees(byte_time, CONFIRMATION);
            let confirming = evidence[side]
                .iter()
                .find(|(_, samples)| samples.iter().any(confirms));
            let silent = evidence[side]
                .last()
                .filter(|(_, samples)| samples.is_empty());
            confirming
                .or(silent)
                .map(|&(seen, _)| Self { byte_time, seen })
        };
        PerSide::from_fn(|side| found[side].or_else(|| confirmed(side)))
    }
}

impl Spacing {
    /// When a packet arrived, as far as this place shows it.
    pub(super) fn arrival(self, view: &View, packet: &EstimatedPacket) -> Option<Nanos> {
        match self {
            Self::Passing => Some(packet.passed + view.geometry.distance[packet.from.other()]),
            Self::Arriving => packet
                .fate
                .arrived()
                .filter(|_| !packet.fate.rests_on(Basis::Assumed)),
        }
    }
}

fn samples(view: &View, side: Side, seen: Spacing) -> Vec<Sample> {
    let counts = |packet: &&EstimatedPacket| {
        packet.has_data()
            && !packet.marks.unseen
            && packet.fate.arrived().is_some()
            && packet.left_by <= view.end
    };
    let (mut samples, mut before) = (Vec::new(), None::<(&EstimatedPacket, Nanos)>);
    // The packets since the last one with a known arrival: the first one's send time, and bytes.
    let mut run: Option<(Nanos, u32)> = None;
    for packet in view.sent_by(side).map(|(_, packet)| packet).filter(counts) {
        let (sent, earlier_bytes) = run.unwrap_or((packet.left_by, 0));
        let bytes = earlier_bytes.saturating_add(packet.size);
        let Some(arrived) = seen.arrival(view, packet) else {
            run = Some((sent, bytes)).filter(|_| !packet.ends_record());
            continue;
        };
        let unhindered = sent + view.geometry.one_way;
        let time = arrived - unhindered;
        match before {
            Some((ahead, cleared))
                if cleared > unhindered || may_have_queued(view, ahead, packet, seen) =>
            {
                samples.push(Sample {
                    time: arrived - cleared,
                    bytes,
                    error: Nanos::ZERO,
                });
            }
            _ if bytes > LEAST_SAMPLE_BYTES
                && (view.geometry.captured_at[side] || time > SCHEDULING) =>
            {
                samples.push(Sample {
                    time,
                    bytes: bytes - PURE_ACK_BYTES,
                    // A far sender's time is known to a tick of its timestamps.
                    error: if view.geometry.captured_at[side] {
                        Nanos::ZERO
                    } else {
                        SCHEDULING
                    },
                });
            }
            _ => {}
        }
        (before, run) = (Some((packet, arrived)), None);
    }
    without_ack_waits(samples, view.geometry.rtt())
}

/// Rule: a gap of a round trip is a wait for an ACK, and no time on the link, if packets behind it
/// arrive back to back. Only at the start can a shaper's burst allowance let them through so fast.
fn without_ack_waits(mut samples: Vec<Sample>, rtt: Nanos) -> Vec<Sample> {
    let may_be_wait = |sample: &Sample| sample.time >= rtt * SOONEST_FEEDBACK;
    let mut later = samples.iter().skip_while(|sample| !may_be_wait(sample));
    let Some(wait) = later.next().map(|wait| wait.byte_time()) else {
        return samples;
    };
    if later.any(|sample| sample.byte_time().0 * BACK_TO_BACK_SPEEDUP < wait.0) {
        samples.retain(|sample| !may_be_wait(sample));
    }
    samples
}

/// Whether a far sender's packet may have left right behind `ahead`, for all that its time shows.
fn may_have_queued(
    view: &View,
    ahead: &EstimatedPacket,
    packet: &EstimatedPacket,
    seen: Spacing,
) -> bool {
    let (from, geometry) = (ahead.from, &view.geometry);
    let timed_at_capture = seen == Spacing::Passing || geometry.captured_at[from.other()];
    let unresolved = !geometry.clocked[from] || packet.passed - ahead.passed < UNRESOLVED;
    !geometry.captured_at[from] && timed_at_capture && !ahead.ends_record() && unresolved
}

/// Real links, and hosts that take packets in batches, keep the rate only over several packets.
fn smoothed(samples: &[Sample], rtt: Nanos) -> Option<ByteTime> {
    let runs = (samples.len() >= 2 * RUN).then(|| samples.chunks_exact(RUN).map(Sample::sum))?;
    consensus(&runs.collect::<Vec<_>>(), rtt)
}
