//! Watches any server from outside, through what the kernel shows of its sockets and threads.
//!
//! A few packets say which connections are in a handshake. Those connections' sockets and the
//! program's threads are then sampled. Nothing here stops, signals or traces the program.

mod activity;
mod candidates;
mod cgroup;
mod explain;
mod flight;
mod listeners;
mod sockets;
#[cfg(test)]
mod tests;
mod threads;
mod turns;

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::IpAddr;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use tlsprof_dissect::ClientRandom;

use super::history::Piece;
use super::record::Nanos;
use activity::{Activity, Step};
use cgroup::CpuLimits;
pub(super) use explain::LISTEN_QUEUE;
use explain::Pieces;
pub use flight::FILTER;
use flight::{Flight, Segment};
use listeners::Listeners;
use sockets::{Ends, Socket, Sockets};
use threads::Threads;
use turns::Handshake;

const MAX_HANDSHAKES: usize = 16_384;
const MAX_ADDRESSES: usize = 65_536;
/// A thread's wait for a CPU shows only when it ends, so a handshake is explained this much later.
const SETTLING: Nanos = 250_000_000;
/// How often the program's processes, listeners and CPU limits are looked for again.
const SURVEY_EVERY: Nanos = 1_000_000_000;
/// A hello for an unknown port causes a survey too, but not more often than this.
const EARLIEST_SURVEY: Nanos = 100_000_000;

pub struct Watcher {
    sockets: Sockets,
    listeners: Listeners,
    threads: Threads,
    limits: CpuLimits,
    activity: Activity,
    handshakes: HashMap<Ends, Handshake>,
    /// The addresses at which a server's socket was found. A listener on all addresses also
    /// matches the hellos that this host sends or forwards to the same port of another.
    local: HashSet<IpAddr>,
    surveyed: Nanos,
    surveyed_for_hello: Nanos,
    settled: Nanos,
    /// What is ready to be taken.
    pub sightings: Vec<Sighting>,
    /// The handshakes that were not watched, because too many were in progress.
    pub skipped: u64,
}

/// A live capture with [`FILTER`].
pub trait Packets {
    /// Hands `each` the IP packets that have come, with their times in nanoseconds since the epoch.
    fn take(&mut self, each: impl FnMut(u64, &[u8])) -> io::Result<()>;
}

pub struct Sighting {
    pub(super) random: ClientRandom,
    pub(super) seen: Seen,
}

impl Sighting {
    pub fn is_listen_queue(&self) -> bool {
        matches!(self.seen, Seen::ListenQueue(_))
    }
}

pub(super) enum Seen {
    /// This is reported at once, so that spans from inside the program can include it.
    ListenQueue(Range<Nanos>),
    Handshake(Watched),
}

pub(super) struct Watched {
    pub(super) pieces: Vec<Piece>,
    /// The times in which the server had a flight to read or to answer.
    pub(super) turns: Vec<Range<Nanos>>,
    /// The mean time between the samples of those turns.
    pub(super) sampling: Nanos,
    pub(super) is_complete: bool,
}

impl Watcher {
    /// Watches `root` and its descendants, in the network namespace of the calling thread.
    pub fn of(root: u32) -> io::Result<Self> {
        let mut watcher = Self {
            sockets: Sockets::open()?,
            listeners: Listeners::default(),
            threads: Threads::of(root)?,
            limits: CpuLimits::default(),
            activity: Activity::default(),
            handshakes: HashMap::new(),
            local: HashSet::new(),
            surveyed: 0,
            surveyed_for_hello: 0,
            settled: 0,
            sightings: Vec::new(),
            skipped: 0,
        };
        watcher.activity.advance(now());
        watcher.survey()?;
        Ok(watcher)
    }

    fn add_segment(&mut self, segment: &Segment) {
        let ends = |server, client| Ends { server, client };
        if let Some(handshake) =
            (self.handshakes).get_mut(&ends(segment.source, segment.destination))
        {
            return handshake.server_sent(segment);
        }
        let ends = ends(segment.destination, segment.source);
        if let Some(known) = self.handshakes.get_mut(&ends) {
            match segment.flight {
                // The client has used its port again.
                Flight::Hello { random, .. } if random != known.random => {
                    let earlier = self.handshakes.remove_entry(&ends);
                    self.report(earlier);
                }
                _ => return known.client_sent(segment),
            }
        }
        if let Some(handshake) = Handshake::begin(segment)
            && self.is_own(ends)
        {
            match self.handshakes.len() {
                MAX_HANDSHAKES.. => self.skipped += 1,
                _ => drop(self.handshakes.insert(ends, handshake)),
            }
        }
    }

    pub fn has_handshakes_in_progress(&self) -> bool {
        self.handshakes.values().any(|known| known.ended.is_none())
    }

    pub fn is_listening(&self) -> bool {
        self.listeners.has_own()
    }

    /// Samples the threads, and the sockets of the handshakes in progress.
    pub fn sample(&mut self, packets: &mut impl Packets) -> io::Result<()> {
        for segment in segments(packets)? {
            self.add_segment(&segment);
        }
        let before = now();
        let due = self.handshakes.iter().filter(|(_, h)| h.is_due(before));
        let due: Vec<_> = due.map(|(&ends, _)| ends).collect();
        let sockets = self.sockets.look_up(&due)?;
        let after = now();
        self.activity.advance(after);
        self.threads.sample(after, &mut self.activity);
        self.activity.add_throttling(self.limits.sample());
        // The sockets already show the effect of the packets that came meanwhile.
        let segments = segments(packets)?;
        let (earlier, later) = segments.split_at(segments.partition_point(|s| s.at <= after));
        earlier.iter().for_each(|segment| self.add_segment(segment));
        for (ends, socket) in due.iter().zip(sockets) {
            let Some(handshake) = self.handshakes.get_mut(ends) else {
                continue;
            };
            if socket != Socket::Absent && self.local.len() < MAX_ADDRESSES {
                self.local.insert(ends.server.ip());
            }
            let queued = handshake.turns[0].unaccepted_until;
            handshake.sample(socket, before, after);
            let first = handshake.turns[0];
            if first.unaccepted_until > queued.max(first.arrived) {
                self.sightings.push(Sighting {
                    random: handshake.random,
                    seen: Seen::ListenQueue(first.arrived..first.unaccepted_until),
                });
            }
        }
        later.iter().for_each(|segment| self.add_segment(segment));
        if after.abs_diff(self.settled) >= SETTLING / 4 {
            self.settle(after);
        }
        if after.abs_diff(self.surveyed) >= SURVEY_EVERY {
            self.survey()?;
        }
        Ok(())
    }

    /// Explains the handshakes that are left, except those that the server may yet answer.
    pub fn finish(&mut self) {
        let all = std::mem::take(&mut self.handshakes).into_iter();
        self.report(all.filter(|(_, known)| known.ended.is_some() || known.is_answered()));
    }

    /// The time that the program's threads have spent on a CPU, and waiting for one.
    pub fn cpu_and_run_queue(&self) -> [Duration; 2] {
        let total = self.threads.total;
        [total.running, total.waiting].map(Duration::from_nanos)
    }

    fn is_own(&mut self, ends: Ends) -> bool {
        let is_unknown = self.listeners.is_own(ends.server).is_none();
        // Most such hellos are on their way to another host, and have no socket here.
        if is_unknown
            && now().abs_diff(self.surveyed_for_hello) >= EARLIEST_SURVEY
            && (self.sockets.look_up(&[ends])).is_ok_and(|found| found != [Socket::Absent])
        {
            self.surveyed_for_hello = now();
            // The regular survey reports an error that lasts.
            let _ = self.survey();
        }
        self.listeners.is_own(ends.server) == Some(true)
    }

    fn survey(&mut self) -> io::Result<()> {
        self.surveyed = now();
        let listeners = self.sockets.listeners()?;
        self.threads.list(self.surveyed);
        self.listeners.update(listeners, &self.threads.processes);
        self.limits.update(self.threads.processes.iter().copied());
        Ok(())
    }

    fn report(&mut self, handshakes: impl IntoIterator<Item = (Ends, Handshake)>) {
        for (ends, handshake) in handshakes {
            if self.local.contains(&ends.server.ip()) {
                self.sightings.push(explain(&handshake, &self.activity));
            }
        }
    }

    fn settle(&mut self, now: Nanos) {
        self.settled = now;
        let is_settled = |ended: Nanos| now.abs_diff(ended) >= SETTLING;
        let settled = (self.handshakes).extract_if(|_, known| known.ended.is_some_and(is_settled));
        let settled = Vec::from_iter(settled);
        self.report(settled);
        let arrivals = self.handshakes.values().map(|known| known.turns[0].arrived);
        let oldest = arrivals.min().unwrap_or(now);
        self.activity.forget_before(oldest.saturating_sub(SETTLING));
    }
}

fn segments(packets: &mut impl Packets) -> io::Result<Vec<Segment>> {
    let mut segments = Vec::new();
    packets.take(|at, packet| segments.extend(Segment::parse(at, packet)))?;
    Ok(segments)
}

fn explain(handshake: &Handshake, activity: &Activity) -> Sighting {
    let (mut pieces, mut turns) = (Pieces::default(), Vec::new());
    for turn in &handshake.turns {
        pieces.add_turn(turn, handshake.turns[0].arrived, activity);
        turns.push(turn.arrived..turn.end());
    }
    // The first sample follows the hello, however long the program was idle before.
    let steps = turns.iter().flat_map(|turn| {
        let steps = activity.during(turn.start, turn.end.max(turn.start + 1), 0);
        steps.map(|step: &Step| step.end - step.start.max(turn.start))
    });
    let (count, sum) = steps.fold((0, 0), |(count, sum), length| (count + 1, sum + length));
    Sighting {
        random: handshake.random,
        seen: Seen::Handshake(Watched {
            pieces: pieces.0,
            turns,
            sampling: sum / count.max(1),
            is_complete: handshake.is_answered(),
        }),
    }
}

fn now() -> Nanos {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_epoch.as_nanos() as Nanos
}
