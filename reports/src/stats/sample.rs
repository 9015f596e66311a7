//! The few handshakes that are kept whole.

use std::collections::{BTreeMap, BTreeSet};

use tlsprof_dissect::Handshake;

use super::chain_bytes;

const SLOWEST_KEPT: usize = 300;
const UNFINISHED_KEPT: usize = 200;
const SAMPLED: usize = 1_000;
/// One for each finding's code, and the rest for the first ways to fail.
const MOST_CITED: usize = 256;

/// A uniform sample of a stream. The seed is fixed, so one input always gives one sample.
pub(crate) struct Reservoir<T, const SIZE: usize> {
    pub(crate) items: Vec<T>,
    seen: u64,
    random: fastrand::Rng,
}

impl<T, const SIZE: usize> Reservoir<T, SIZE> {
    /// Calls `item` only if it is to be kept.
    pub(super) fn offer(&mut self, item: impl FnOnce() -> T) {
        self.seen += 1;
        if self.items.len() < SIZE {
            self.items.push(item());
        } else if let Some(slot) = self.items.get_mut(self.random.u64(..self.seen) as usize) {
            *slot = item();
        }
    }
}

impl<T, const SIZE: usize> Default for Reservoir<T, SIZE> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            seen: 0,
            random: fastrand::Rng::with_seed(1),
        }
    }
}

/// A handshake without its bulky lists.
pub(crate) struct Example {
    pub(crate) number: u64,
    pub(crate) chain_bytes: Option<u64>,
    pub(crate) handshake: Handshake,
}

impl Example {
    pub(super) fn new(number: u64, whole: &Handshake) -> Self {
        let mut handshake = whole.clone();
        (handshake.server_certificates, handshake.client_certificates) = (None, None);
        (handshake.messages, handshake.records) = (Vec::new(), Vec::new());
        handshake.operations = None;
        handshake.sni = whole.sni.as_ref().map(|name| format!("{name:.255}"));
        Self {
            number,
            chain_bytes: chain_bytes(whole),
            handshake,
        }
    }
}

#[derive(Default)]
pub(crate) struct Examples {
    /// By nanoseconds of latency. Of equals, the earliest sorts last.
    slowest: BTreeMap<(u64, std::cmp::Reverse<u64>), Box<Example>>,
    unfinished: Reservoir<Example, UNFINISHED_KEPT>,
    sampled: Reservoir<Example, SAMPLED>,
    /// Those that a finding or a failure has named, and may still name.
    cited: BTreeMap<u64, Box<Example>>,
}

impl Examples {
    pub(super) fn add(&mut self, number: u64, handshake: &Handshake) {
        let example = || Example::new(number, handshake);
        self.sampled.offer(example);
        let Some(latency_us) = handshake.latency_us else {
            return self.unfinished.offer(example);
        };
        let key = ((latency_us * 1e3) as u64, std::cmp::Reverse(number));
        if self.slowest.len() < SLOWEST_KEPT || self.slowest.keys().next() < Some(&key) {
            self.slowest.insert(key, Box::new(example()));
        }
        if self.slowest.len() > SLOWEST_KEPT {
            self.slowest.pop_first();
        }
    }

    /// `current` gives the numbers that are still named.
    pub(super) fn cite(
        &mut self,
        number: u64,
        handshake: &Handshake,
        current: impl FnOnce() -> BTreeSet<u64>,
    ) {
        if self.cited.len() >= MOST_CITED {
            let current = current();
            self.cited.retain(|number, _| current.contains(number));
        }
        if self.cited.len() < MOST_CITED {
            self.cited
                .insert(number, Box::new(Example::new(number, handshake)));
        }
    }

    /// Each kept handshake once, those that matter most first.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Example> {
        self.led_by(BTreeSet::new(), Vec::new())
    }

    /// The same, after the cited ones that have these numbers, and after `wanted`.
    pub(super) fn led_by<'a>(
        &'a self,
        numbers: BTreeSet<u64>,
        wanted: Vec<&'a Example>,
    ) -> impl Iterator<Item = &'a Example> {
        let mut seen = BTreeSet::new();
        let all = numbers
            .into_iter()
            .filter_map(|number| self.cited.get(&number).map(Box::as_ref))
            .chain(wanted)
            .chain(self.slowest.values().rev().map(Box::as_ref))
            .chain(&self.unfinished.items)
            .chain(&self.sampled.items);
        all.filter(move |example| seen.insert(example.number))
    }

    pub(crate) fn nearest(&self, latency_us: f64) -> Option<&Example> {
        let distance = |e: &Example| Some((e.handshake.latency_us? - latency_us).abs());
        let all = self.all().filter_map(|e| Some((distance(e)?, e)));
        Some(all.min_by(|a, b| a.0.total_cmp(&b.0))?.1)
    }
}
