//! Finds each handshake in the other end's capture, without holding all of that capture.

use std::collections::{HashMap, VecDeque};

use tlsprof_dissect::{Handshake, Identity, Observation, PeerClock, Timestamp};

/// The peer's handshakes that may wait for their match.
const WAITING_BYTES: usize = 48 << 20;
const SECOND: i64 = 1_000_000_000;

/// Reads ahead in the peer capture as far as each search needs.
pub(super) struct Peer<I> {
    observations: I,
    waiting: HashMap<Identity, Observation>,
    /// The keys of `waiting`, oldest first, and some that have been taken since.
    arrivals: VecDeque<Identity>,
    /// The keys of `waiting`, by their aliases.
    aliases: HashMap<Identity, Identity>,
    bytes: usize,
    /// The peer's clock minus ours at the latest match.
    offset: i64,
    /// Those that no longer wait, and had no match.
    unmatched: Vec<Observation>,
}

impl<I: Iterator<Item = Observation>> Peer<I> {
    pub(super) fn new(observations: I) -> Self {
        Self {
            observations,
            waiting: HashMap::new(),
            arrivals: VecDeque::new(),
            aliases: HashMap::new(),
            bytes: 0,
            offset: 0,
            unmatched: Vec::new(),
        }
    }

    pub(super) fn find(&mut self, ours: &Observation) -> Option<Observation> {
        let (wanted, alias) = (ours.identity(), ours.alias());
        let mut found = self
            .take(wanted)
            .or_else(|| self.take(*self.aliases.get(&alias?)?));
        while found.is_none() && self.make_room(ours.start_time() + (self.offset - SECOND)) {
            let theirs = self.observations.next()?;
            let identity = theirs.identity();
            if identity == wanted || alias.is_some() && alias == theirs.alias() {
                found = Some(theirs);
                break;
            }
            self.give_up(identity);
            self.bytes += theirs.memory();
            self.arrivals.push_back(identity);
            self.aliases
                .extend(theirs.alias().map(|alias| (alias, identity)));
            self.waiting.insert(identity, theirs);
        }
        found.inspect(|theirs| self.offset = theirs.start_time() - ours.start_time())
    }

    /// The handshakes that have been given up since the last call.
    pub(super) fn take_unmatched(&mut self) -> Vec<Observation> {
        std::mem::take(&mut self.unmatched)
    }

    /// All that are left when the first capture has ended.
    pub(super) fn into_unmatched(mut self) -> impl Iterator<Item = Observation> {
        while let Some(identity) = self.arrivals.pop_front() {
            self.give_up(identity);
        }
        self.unmatched.into_iter().chain(self.observations)
    }

    fn give_up(&mut self, identity: Identity) {
        let taken = self.take(identity);
        self.unmatched.extend(taken);
    }

    fn take(&mut self, identity: Identity) -> Option<Observation> {
        let taken = self.waiting.remove(&identity)?;
        self.bytes -= taken.memory();
        if let Some(alias) = taken.alias() {
            self.aliases.remove(&alias);
        }
        if self.arrivals.len() > 2 * self.waiting.len() + 64 {
            self.arrivals
                .retain(|identity| self.waiting.contains_key(identity));
        }
        Some(taken)
    }

    /// Drops handshakes from before `stale`. Later ones stay: the search for one handshake that
    /// the peer lacks must not use up those that the next searches need.
    fn make_room(&mut self, stale: Timestamp) -> bool {
        while self.bytes > WAITING_BYTES {
            let Some(&oldest) = self.arrivals.front() else {
                break;
            };
            if self
                .waiting
                .get(&oldest)
                .is_some_and(|theirs| theirs.start_time() >= stale)
            {
                return false;
            }
            self.arrivals.pop_front();
            self.give_up(oldest);
        }
        true
    }
}

/// A straight line through the clock offsets that the handshakes measured.
#[derive(Default)]
pub(super) struct ClockFit {
    first: Option<(Timestamp, f64)>,
    pub(super) unmatched: u64,
    count: f64,
    /// Sums of x, y, x², xy and y², in seconds and microseconds from the first.
    sums: [f64; 5],
}

impl ClockFit {
    pub(super) fn add(&mut self, handshake: &Handshake) {
        let Some(offset) = handshake.peer_clock_offset_us else {
            self.unmatched += 1;
            return;
        };
        let (start, first) = *self.first.get_or_insert((handshake.start_time, offset));
        let (x, y) = ((handshake.start_time - start) as f64 / 1e9, offset - first);
        self.count += 1.0;
        for (sum, term) in self.sums.iter_mut().zip([x, y, x * x, x * y, y * y]) {
            *sum += term;
        }
    }

    /// The drift is given where the line is good to 2 ppm or to a tenth of itself.
    pub(super) fn clock(&self) -> Option<PeerClock> {
        let (_, offset_us) = self.first?;
        let (n, [x, y, xx, xy, yy]) = (self.count, self.sums);
        let (spread, covariance) = (xx - x * x / n, xy - x * y / n);
        let slope = covariance / spread;
        let residual = (yy - y * y / n - slope * covariance).max(0.0);
        let error = (residual / (n - 2.0) / spread).sqrt();
        let good = n >= 3.0 && spread >= 1.0 && error <= (slope.abs() / 10.0).max(2.0);
        Some(PeerClock {
            offset_us,
            drift_ppm: good.then_some(slope),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(seconds_apart: f64) -> PeerClock {
        let mut fit = ClockFit::default();
        for step in 0..20 {
            let seconds = f64::from(step) * seconds_apart;
            let mut handshake = Handshake::default();
            handshake.start_time = Timestamp::from_nanos((seconds * 1e9) as i64);
            handshake.peer_clock_offset_us =
                Some(-2e6 + 40.0 * seconds + f64::from(step % 2) * 20.0);
            fit.add(&handshake);
        }
        fit.clock().unwrap()
    }

    #[test]
    fn drift_is_given_only_when_the_handshakes_span_enough_time() {
        assert_eq!(fit(3.0).offset_us, -2e6);
        assert!((fit(3.0).drift_ppm.unwrap() - 40.0).abs() < 0.5);
        assert_eq!(fit(0.01).drift_ppm, None);
    }
}
