//! A handshake between two simulated hosts, over a link that delays, drops and holds packets.

use tlsprof_dissect::{PerSide, Side};

use crate::tcp::{Endpoint, MS, Options, Segment};
use crate::wire::Script;

/// What is planted. The default is a clean, fast path with a window that never fills.
#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    pub(crate) rtt: i64,
    pub(crate) bits_per_second: Option<i64>,
    pub(crate) server_window: Option<u32>,
    pub(crate) nagle: bool,
    pub(crate) delays_acks: bool,
    /// Each host's time over a flight.
    pub(crate) think: PerSide<i64>,
    /// The largest write of the server's.
    pub(crate) write_bytes: u32,
    /// A side's nth packet with data or a SYN, from 0.
    pub(crate) drop: Option<(Side, usize)>,
    pub(crate) hold: Option<(Side, usize, i64)>,
}

/// A packet on the link.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Crossing {
    pub(crate) from: Side,
    pub(crate) segment: Segment,
    pub(crate) arrived: Option<i64>,
}

/// Runs the script to its end, and returns every packet in the order of sending.
pub(crate) fn run(plan: &Plan, script: &Script) -> Vec<Crossing> {
    let mut hosts = PerSide::from_fn(|side| {
        let is_server = side == Side::Server;
        Endpoint::new(Options {
            window: plan.server_window.filter(|_| is_server).unwrap_or(200),
            nagle: plan.nagle && is_server,
            delays_acks: plan.delays_acks && !is_server,
            rtt: plan.rtt,
        })
    });
    let mut link = Link {
        plan,
        crossings: Vec::new(),
        free: PerSide::default(),
        counts: PerSide::default(),
        pending: Vec::new(),
    };
    // The SYNs are turns of one byte that take no thought.
    let syns = Side::BOTH.map(|side| (side, 1));
    let mut turns = syns
        .into_iter()
        .chain(
            script
                .turns
                .iter()
                .map(|(side, bytes)| (*side, bytes.len() as u32)),
        )
        .peekable();
    let (mut now, mut writes, mut asked) =
        (0, Vec::<(i64, Side, u32)>::new(), PerSide::<u32>::default());
    loop {
        if let Some((side, bytes)) =
            turns.next_if(|&(side, _)| hosts[side].received >= asked[side.other()])
        {
            let mut at = now
                + if asked[side] == 0 {
                    0
                } else {
                    plan.think[side]
                };
            let most = if side == Side::Server {
                plan.write_bytes
            } else {
                bytes
            };
            for start in (0..bytes).step_by(most as usize) {
                at += 10_000;
                writes.push((at, side, most.min(bytes - start)));
            }
            asked[side] += bytes;
        }
        let timers = Side::BOTH
            .into_iter()
            .filter_map(|side| hosts[side].next_timer());
        let arrivals = link
            .pending
            .iter()
            .map(|&at| link.crossings[at].arrived.unwrap());
        let Some(next) = timers
            .chain(arrivals)
            .chain(writes.iter().map(|write| write.0))
            .min()
        else {
            return link.crossings;
        };
        now = next.max(now + 2_000);
        if let Some(crossing) = link.take_arrival(now) {
            hosts[crossing.from.other()].receive(now, crossing.segment);
        } else if let Some(at) = writes.iter().position(|write| write.0 <= now) {
            let (_, side, bytes) = writes.remove(at);
            hosts[side].write(now, bytes);
        }
        for side in Side::BOTH {
            hosts[side].fire_timers(now);
            hosts[side]
                .out
                .drain(..)
                .for_each(|segment| link.carry(side, segment));
        }
        assert!(now < 60_000 * MS, "the simulation does not end: {plan:?}");
    }
}

struct Link<'a> {
    plan: &'a Plan,
    crossings: Vec<Crossing>,
    /// When the bottleneck is next free.
    free: PerSide<i64>,
    counts: PerSide<usize>,
    /// The crossings that are under way.
    pending: Vec<usize>,
}

impl Link<'_> {
    fn carry(&mut self, from: Side, segment: Segment) {
        let number = (segment.end > segment.start).then(|| {
            self.counts[from] += 1;
            self.counts[from] - 1
        });
        let is = |side, nth| (side, Some(nth)) == (from, number);
        if self.plan.drop.is_some_and(|(side, nth)| is(side, nth)) {
            return self.crossings.push(Crossing {
                from,
                segment,
                arrived: None,
            });
        }
        let bits = 8 * i64::from(52 + segment.end - segment.start);
        let time = self
            .plan
            .bits_per_second
            .map_or(0, |rate| bits * 1_000_000_000 / rate);
        self.free[from] = self.free[from].max(segment.sent) + time;
        let held = self
            .plan
            .hold
            .filter(|&(side, nth, _)| is(side, nth))
            .map_or(0, |hold| hold.2);
        self.pending.push(self.crossings.len());
        let arrived = Some(self.free[from] + self.plan.rtt / 2 + held);
        self.crossings.push(Crossing {
            from,
            segment,
            arrived,
        });
    }

    fn take_arrival(&mut self, now: i64) -> Option<Crossing> {
        let first =
            (0..self.pending.len()).min_by_key(|&at| self.crossings[self.pending[at]].arrived)?;
        let due = self.crossings[self.pending[first]].arrived <= Some(now);
        due.then(|| self.crossings[self.pending.remove(first)])
    }
}
