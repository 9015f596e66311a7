//! Rule: a packet that is older by its TCP timestamp than by its arrival has queued on the way.
//! This tells a late sender from a slow path.

use super::Geometry;
use super::answers::Links;
use super::packet::MatchedPacket;
use crate::base::thresholds::SCHEDULING;
use crate::base::time::{Nanos, Ratio};
use crate::model::{PerSide, Side};

/// The tick lengths in use, the commonest first. RFC 7323 §5.4 leaves the choice to the sender.
const TICKS: [Nanos; 5] = [
    Nanos::millis(1),
    Nanos::micros(1),
    Nanos::millis(4),
    Nanos::millis(10),
    Nanos::millis(100),
];
/// A lag of one tick is rounding, and this leaves half a tick of margin.
const ROUNDING: Ratio = Ratio(3, 2);
/// On a quicker path, no queue is longer than a tick. A judgement.
const LEAST_RTT: Nanos = Nanos::micros(500);
/// At the sender, one late packet was a preempted thread; this many are its own uplink. A judgement.
const LATE_AT_SENDER: usize = 3;

/// What the two sides' timestamps show.
#[derive(Default)]
pub(super) struct Readings {
    /// Whether a side's tell its send times to a millisecond.
    pub(super) is_exact: PerSide<bool>,
    /// How long each packet queued before the capture, if any did.
    pub(super) queued: Option<Vec<Nanos>>,
}

/// `end` is the handshake's length, which no lag can exceed.
pub(super) fn read(links: &Links, geometry: &Geometry, end: Nanos) -> Readings {
    let (packets, mut readings) = (&links.packets, Readings::default());
    if geometry.rtt() < LEAST_RTT || packets.last().is_some_and(|last| last.epoch > 0) {
        return readings;
    }
    for side in Side::BOTH {
        let Some(clock) = Clock::find(links, side, end) else {
            continue;
        };
        readings.is_exact[side] = clock.tick <= SCHEDULING;
        let own = || {
            packets
                .iter()
                .enumerate()
                .filter(|(_, packet)| packet.from == side)
        };
        let late = own().filter(|(_, packet)| clock.queued(packet).is_positive());
        if late.count()
            < if geometry.captured_at[side] {
                LATE_AT_SENDER
            } else {
                1
            }
        {
            continue;
        }
        let queued = (readings.queued).get_or_insert_with(|| vec![Nanos::ZERO; packets.len()]);
        let (mut before, mut last_new) = (None::<(&MatchedPacket, Nanos)>, None);
        for (index, packet) in own() {
            let mut sent = packet.passed;
            let (stamp, is_retransmission) = (
                packet.timestamps.map(|(value, _)| value),
                packet.original.is_some() || packet.younger == Some(true),
            );
            // The retransmissions that an ICMP error sets off bear, in Linux, the stamp of their originals.
            let is_stale = is_retransmission
                && stamp
                    .zip(last_new)
                    .is_some_and(|(own, new)| own.wrapping_sub(new) <= 1);
            last_new = if is_retransmission || packet.is_empty() {
                last_new
            } else {
                stamp
            };
            if (!packet.is_syn() || clock.covers_syn) && !is_stale {
                sent -= clock.queued(packet).min(most_queued(links, packet));
            }
            // Rounding must not change the order of packets that kept theirs.
            if let Some((_, earlier)) = before.filter(|(before, _)| in_order(before, packet)) {
                sent = sent.max(earlier);
            }
            (queued[index], before) = (packet.passed - sent, Some((packet, sent)));
        }
    }
    readings
}

/// A sender's clock, set against the capture's by the packet that queued least.
#[derive(Clone, Copy)]
struct Clock {
    tick: Nanos,
    first: u32,
    least_lag: Nanos,
    covers_syn: bool,
}

impl Clock {
    /// The first tick length under which no packet was sent before what it answers had come.
    /// A SYN cookie or a proxy may stamp the SYN by another clock, so it is tried without too.
    fn find(links: &Links, side: Side, end: Nanos) -> Option<Self> {
        let distance = links.turnaround[side].least.unwrap_or_default() / 2;
        let mut candidates = TICKS
            .into_iter()
            .flat_map(|tick| [(tick, true), (tick, false)]);
        candidates.find_map(|(tick, covers_syn)| {
            let counts =
                |packet: &&MatchedPacket| packet.from == side && (covers_syn || !packet.is_syn());
            let own = || links.packets.iter().filter(counts);
            let (first, _) = own().find_map(|packet| packet.timestamps)?;
            let mut clock = Self {
                tick,
                first,
                least_lag: Nanos::ZERO,
                covers_syn,
            };
            clock.least_lag = own().filter_map(|packet| clock.lag(packet)).min()?;
            let is_possible = |packet: &MatchedPacket| {
                let asked = packet.answers.map(|asked| links.packets[asked].passed);
                let most = asked.map_or(end, |asked| packet.passed - asked - distance);
                // Both this packet's stamp and the quickest one's are rounded.
                clock
                    .lag(packet)
                    .is_none_or(|lag| lag <= most + tick.max(SCHEDULING) * 2)
            };
            own().all(is_possible).then_some(clock)
        })
    }

    /// How much longer than the quickest packet this one took to the capture, to within a tick.
    fn lag(&self, packet: &MatchedPacket) -> Option<Nanos> {
        let ticks = packet.timestamps?.0.wrapping_sub(self.first) as i32;
        Some(packet.passed - self.tick * i64::from(ticks) - self.least_lag)
    }

    /// The lag, where it is more than the tick can explain, taken from the middle of the tick.
    fn queued(&self, packet: &MatchedPacket) -> Nanos {
        let lag = self
            .lag(packet)
            .filter(|&lag| lag > (self.tick * ROUNDING).max(SCHEDULING));
        lag.map_or(Nanos::ZERO, |lag| lag - self.tick / 2)
    }
}

fn in_order(before: &MatchedPacket, after: &MatchedPacket) -> bool {
    let is_older = |((first, _), (second, _)): ((u32, u32), (u32, u32))| {
        (second.wrapping_sub(first) as i32) < 0
    };
    after.younger != Some(false)
        && !before
            .timestamps
            .zip(after.timestamps)
            .is_some_and(is_older)
}

/// Rule: a SYN-ACK did not queue for longer than it was later than the quickest answer. Under a
/// SYN cookie, Linux rounds its timestamp down by up to 64 ms to keep options in it.
fn most_queued(links: &Links, packet: &MatchedPacket) -> Nanos {
    let syn = packet.answers.filter(|_| packet.is_syn_ack());
    let quickest = links.turnaround[packet.from].least;
    syn.zip(quickest).map_or(Nanos::MAX, |(syn, quickest)| {
        (packet.passed - links.packets[syn].passed - quickest).or_zero()
    })
}
