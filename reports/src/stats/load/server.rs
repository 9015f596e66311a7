//! One server's waits, replayed in the order of their starts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::Wait;
use super::opening::Opening;
use super::trend::Trend;
use crate::stats::Coarse;

/// The most handshakes that are followed while they wait at one server.
const MOST_WAITING: usize = 4_096;
/// The rate is taken over this many arrivals, which gives it to about a quarter.
const RATE_ARRIVALS: u32 = 16;
/// Counts and rates are put into this many classes for each doubling.
const CLASSES_PER_DOUBLING: f64 = 4.0;

#[derive(Clone, Debug, Default)]
pub(super) struct Server {
    /// All `server` time, of which the waits are the longest parts.
    pub(super) server_us: f64,
    pub(super) is_seen_from_afar: bool,
    /// Waits that came too late to be put in order, or found too many others.
    pub(super) skipped: u64,
    pub(super) most_ahead: usize,
    /// By the class of how many were ahead.
    pub(super) by_ahead: BTreeMap<i32, Class>,
    /// By the class of the arrivals a second.
    pub(super) by_rate: BTreeMap<i32, Class>,
    /// The busy time since the last answer, by the class of how many handshakes were waiting.
    pub(super) gaps: BTreeMap<i32, Class>,
    /// The waits of full handshakes that found nobody ahead.
    pub(super) alone: Coarse,
    /// The shortest wait of a full handshake.
    pub(super) quickest_us: Option<f64>,
    /// The logarithm of the wait against that of its place in the line.
    pub(super) growth: Trend,
    pub(super) growth_behind_others: Trend,
    /// The same for the changes from one arrival to the next.
    pub(super) growth_by_arrival: Trend,
    pub(super) opening: Opening,
    last_point: Option<(f64, f64)>,
    /// When each will be answered, in nanoseconds, and its place in the line on arrival.
    waiting: BinaryHeap<Reverse<(i64, usize)>>,
    /// The last answer, or the arrival that ended an idle time.
    busy_since_us: f64,
    last_arrival_us: Option<f64>,
    block: Block,
}

/// Times at about the same load.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Class {
    pub(super) count: u64,
    pub(super) load_sum: f64,
    pub(super) us_sum: f64,
}

/// The arrivals over which the next rate is taken.
#[derive(Clone, Copy, Debug, Default)]
struct Block {
    after_us: Option<f64>,
    arrivals: u32,
    us_sum: f64,
}

impl Server {
    pub(super) fn arrive(&mut self, wait: &Wait) {
        self.answer_until(wait.from_us);
        let (ahead, us) = (self.waiting.len(), wait.us());
        if Some(wait.from_us) < self.last_arrival_us || ahead == MOST_WAITING {
            self.skipped += 1;
            return;
        }
        self.last_arrival_us = Some(wait.from_us);
        if ahead == 0 {
            self.busy_since_us = wait.from_us;
        }
        let place = ahead + 1;
        self.waiting
            .push(Reverse(((wait.until_us * 1e3) as i64, place)));
        self.most_ahead = self.most_ahead.max(ahead);
        class(&mut self.by_ahead, place as f64).add(1, ahead as f64, us);
        if !wait.is_resumed {
            self.quickest_us = Some(self.quickest_us.map_or(us, |least| least.min(us)));
            self.alone.add((ahead == 0).then_some(us));
        }
        self.add_to_trends(place, wait);
        self.add_to_rate(wait);
        self.opening.add(wait);
    }

    pub(super) fn answer_until(&mut self, now_us: f64) {
        while let Some(&Reverse((nanos, place))) = self.waiting.peek()
            && nanos as f64 / 1e3 <= now_us
        {
            // The last of a batch leaves an empty server, but has queued all the same.
            let (at_us, crowd) = (nanos as f64 / 1e3, place.max(self.waiting.len()) as f64);
            class(&mut self.gaps, crowd).add(1, crowd, (at_us - self.busy_since_us).max(0.0));
            self.busy_since_us = at_us;
            self.waiting.pop();
        }
    }

    fn add_to_trends(&mut self, place: usize, wait: &Wait) {
        let (x, y) = ((place as f64).ln(), wait.us().ln());
        self.growth.add(x, y);
        if place > 1 {
            self.growth_behind_others.add(x, y);
        }
        if let Some((last_x, last_y)) = self.last_point.replace((x, y)) {
            // One place more changes the logarithm less in a long line, and must count as much.
            let scale = x.min(last_x).exp();
            self.growth_by_arrival
                .add((x - last_x) * scale, (y - last_y) * scale);
        }
    }

    fn add_to_rate(&mut self, wait: &Wait) {
        let block = &mut self.block;
        let Some(after_us) = block.after_us else {
            block.after_us = Some(wait.from_us);
            return;
        };
        block.arrivals += 1;
        block.us_sum += wait.us();
        if block.arrivals == RATE_ARRIVALS {
            let arrivals = f64::from(RATE_ARRIVALS);
            let rate = arrivals * 1e6 / (wait.from_us - after_us).max(1.0);
            class(&mut self.by_rate, rate).add(RATE_ARRIVALS.into(), rate, block.us_sum / arrivals);
            *block = Block {
                after_us: Some(wait.from_us),
                ..Block::default()
            };
        }
    }
}

fn class(classes: &mut BTreeMap<i32, Class>, load: f64) -> &mut Class {
    let key = (load.log2() * CLASSES_PER_DOUBLING).floor() as i32;
    classes.entry(key).or_default()
}

impl Class {
    fn add(&mut self, count: u64, load: f64, us: f64) {
        self.count += count;
        self.load_sum += load * count as f64;
        self.us_sum += us * count as f64;
    }

    pub(super) fn total<'a>(classes: impl Iterator<Item = &'a Self>) -> Self {
        let mut total = Self::default();
        for class in classes {
            total.add(class.count, class.mean_load(), class.mean_us());
        }
        total
    }

    pub(super) fn mean_load(&self) -> f64 {
        self.load_sum / self.count.max(1) as f64
    }

    pub(super) fn mean_us(&self) -> f64 {
        self.us_sum / self.count.max(1) as f64
    }
}
