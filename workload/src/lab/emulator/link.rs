//! Decides when each packet is delivered, or that the packet is dropped. The caller passes the time
//! in.

use std::collections::{HashMap, VecDeque};
use std::f64::consts::SQRT_2;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tlsprof_dissect::{LossChain, LossState, PerSide, Side};

use super::header::{Header, Kind};
use super::{Fault, Impairments, LinkReport, Middlebox, middlebox};

/// In each direction: random loss, a queue, the bottleneck, and then the delay.
#[derive(Default)]
pub(super) struct Link {
    wanted: Impairments,
    losses: PerSide<LossChain>,
    mtu: usize,
    seed: u64,
    armed: bool,
    directions: PerSide<Direction>,
    /// By the client's port.
    connections: HashMap<u16, Connection>,
    opened: u64,
    report: LinkReport,
}

#[derive(Default)]
struct Direction {
    /// When each packet in the queue will have passed the bottleneck.
    queue: VecDeque<Duration>,
    last_delivery: Duration,
}

struct Connection {
    opening: u32,
    number: u64,
    /// Packets so far, by sender and kind.
    seen: PerSide<[u32; 3]>,
    /// A burst of loss belongs to one connection, so that a seed repeats it.
    bursts: PerSide<LossState>,
    /// Used where the link is not shared.
    directions: PerSide<Direction>,
}

/// The random impairments and scripted faults that apply to one packet.
#[derive(Default)]
struct Fate {
    /// The client's port, if the connection has a bottleneck of its own.
    own_link: Option<u16>,
    lost: bool,
    /// In standard deviations.
    jitter: f64,
    dropped: bool,
    hold: Option<Duration>,
    duplicated: bool,
    triggers_resets: bool,
}

impl Link {
    pub(super) fn new(wanted: Impairments, mtu: u32, seed: u64) -> Self {
        Self {
            losses: PerSide::from_fn(|side| wanted.losses()[side].chain()),
            mtu: mtu as usize,
            wanted,
            seed,
            ..Self::default()
        }
    }

    /// From now on, new connections meet jitter, loss and the scripted faults.
    pub(super) fn arm(&mut self) {
        self.armed = true;
        self.report = LinkReport::default();
    }

    pub(super) fn into_report(self) -> LinkReport {
        self.report
    }

    /// Calls `deliver` for each frame that results from this frame, with the delivery time and the
    /// receiver.
    pub(super) fn admit(
        &mut self,
        from: Side,
        frame: &[u8],
        at: Duration,
        mut deliver: impl FnMut(Duration, Side, &[u8]),
    ) {
        let header = Header::read(from, frame).filter(|_| self.armed);
        let fate = header.and_then(|header| self.fate(from, header));
        let fate = fate.unwrap_or_default();
        let bytes = frame.len() + header.map_or(0, |header| header.repeated_bytes(self.mtu));
        if let Some(due) = self.schedule(from, bytes, at, &fate) {
            (0..=usize::from(fate.duplicated)).for_each(|_| deliver(due, from.other(), frame));
        }
        // The middlebox stands halfway, so both resets arrive when the segment would have.
        if fate.triggers_resets
            && let Some(resets) = middlebox::resets(frame)
        {
            for to in Side::BOTH {
                let own = fate.own_link.and_then(|port| self.connections.get(&port));
                let directions = own.map_or(&self.directions, |own| &own.directions);
                let queued = directions[to.other()].last_delivery;
                deliver(queued.max(at + self.wanted.rtt / 2), to, &resets[to]);
            }
        }
    }

    fn fate(&mut self, from: Side, header: Header) -> Option<Fate> {
        let (seed, losses) = (self.seed, self.losses[from]);
        let connection = self.connection(header)?;
        let seen = &mut connection.seen[from][header.kind as usize];
        *seen = seen.wrapping_add(1);
        let (ordinal, number) = (*seen, connection.number);
        let mut random = packet_random(seed, number, from, header.kind, ordinal);
        let burst = &mut connection.bursts[from];
        let lost = losses.drops_next(burst, |chance| random.random_bool(chance));

        let wanted = &self.wanted;
        let scripted = number.is_multiple_of(wanted.fault_every);
        let hits = |fault: &&Fault| scripted && fault.hits(from, header.kind, ordinal);
        let is_too_large = wanted
            .black_hole
            .is_some_and(|most| header.ip_bytes > most as usize);
        let blocking_middlebox = wanted
            .middlebox
            .filter(|_| scripted && header.begins_split_hello);
        Some(Fate {
            own_link: (!wanted.is_shared).then_some(header.client_port),
            lost,
            jitter: wanted.distribution.sample(&mut random),
            dropped: wanted.drop.iter().any(|fault| hits(&fault))
                || scripted && is_too_large
                || blocking_middlebox.is_some(),
            triggers_resets: blocking_middlebox == Some(Middlebox::Reset),
            hold: wanted.hold.iter().find(hits).and_then(|fault| fault.delay),
            duplicated: wanted.duplicate.iter().any(|fault| hits(&fault)),
        })
    }

    fn connection(&mut self, header: Header) -> Option<&mut Connection> {
        let known = self.connections.get(&header.client_port).map(|c| c.opening);
        if let Some(opening) = header.opening.filter(|&opening| known != Some(opening)) {
            let connection = Connection {
                opening,
                number: self.opened,
                seen: PerSide::default(),
                bursts: PerSide::default(),
                directions: PerSide::default(),
            };
            self.opened += 1;
            self.connections.insert(header.client_port, connection);
        }
        self.connections.get_mut(&header.client_port)
    }

    fn schedule(
        &mut self,
        from: Side,
        bytes: usize,
        at: Duration,
        fate: &Fate,
    ) -> Option<Duration> {
        let (wanted, report) = (&self.wanted, &mut self.report);
        report.packets += 1;
        if fate.dropped || fate.lost {
            report.dropped += u64::from(fate.dropped);
            report.lost_at_random += u64::from(!fate.dropped);
            return None;
        }
        let own = (fate.own_link).and_then(|port| self.connections.get_mut(&port));
        let direction = &mut own.map_or(&mut self.directions, |own| &mut own.directions)[from];
        let Some(sent) = direction.pass_bottleneck(bytes, at, wanted) else {
            report.lost_to_full_queue += 1;
            return None;
        };
        // The two directions' variances add up to the round trip's.
        let jitter = fate.jitter * wanted.jitter.as_secs_f64() / SQRT_2;
        let delay = wanted.rtt.as_secs_f64() / 2.0 + jitter;
        let mut due = sent + Duration::from_secs_f64(delay.max(0.0));
        if !wanted.reorder {
            due = due.max(direction.last_delivery);
            direction.last_delivery = due;
        }
        report.held += u64::from(fate.hold.is_some());
        report.duplicated += u64::from(fate.duplicated);
        Some(due + fate.hold.unwrap_or_default())
    }
}

impl Direction {
    fn pass_bottleneck(
        &mut self,
        bytes: usize,
        at: Duration,
        link: &Impairments,
    ) -> Option<Duration> {
        let Some(rate) = link.bits_per_second else {
            return Some(at);
        };
        self.queue
            .drain(..self.queue.partition_point(|&sent| sent <= at));
        if self.queue.len() >= link.queue {
            return None;
        }
        let start = self.queue.back().copied().unwrap_or(at);
        let sent = start + Duration::from_nanos(bytes as u64 * 8_000_000_000 / rate);
        self.queue.push_back(sent);
        Some(sent)
    }
}

/// A random generator for one packet. With a single generator for the link, the results would
/// depend on how the connections interleave, and no seed could repeat them.
fn packet_random(
    seed: u64,
    connection: u64,
    from: Side,
    kind: Kind,
    nth: u32,
) -> Xoshiro256PlusPlus {
    let packet = u64::from(nth) << 8 | (from as u64) << 4 | kind as u64;
    let mix = |state, part: u64| Xoshiro256PlusPlus::seed_from_u64(state).random::<u64>() ^ part;
    Xoshiro256PlusPlus::seed_from_u64([connection, packet].into_iter().fold(seed, mix))
}

#[cfg(test)]
mod tests;
