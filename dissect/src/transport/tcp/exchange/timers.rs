//! Linux's estimate of the round trip, and when its timers really fire.

use crate::base::thresholds::{FIRST_TIMEOUT, LINUX_RTO_MIN};
use crate::base::time::Nanos;

/// Linux's `TCP_RTO_MAX`.
pub(super) const LONGEST_TIMEOUT: Nanos = Nanos::seconds(120);
/// A kernel tick at 250 Hz, as Debian's and Ubuntu's kernels have it.
const TICK: Nanos = Nanos::millis(4);
/// Each level of the timer wheel has this many slots in use, and its slots are 8 times as wide as
/// those of the level below (`kernel/time/timer.c`).
const SLOTS: i64 = 63;
const WIDENING: i64 = 8;

/// A host's timer wheel. A timer fires when its slot ends, so one of 300 ms is up to 32 ms late.
#[derive(Clone, Copy)]
pub(super) struct Wheel {
    /// The host's uptime when the connection began. Without it, timers fire on time.
    phase: Option<Nanos>,
}

impl Wheel {
    pub(super) fn new(dice: Option<&mut fastrand::Rng>) -> Self {
        Self {
            phase: dice.map(|dice| Nanos(dice.i64(0..TICK.0 * WIDENING.pow(4)))),
        }
    }

    pub(super) fn fires(self, now: Nanos, delay: Nanos) -> Nanos {
        let delay = delay.clamp(Nanos(1), LONGEST_TIMEOUT);
        let Some(phase) = self.phase else {
            return now + delay;
        };
        let ticks = (delay.0 + TICK.0 - 1) / TICK.0;
        let mut slot = 1;
        while ticks >= SLOTS * slot {
            slot *= WIDENING;
        }
        let due = (now + phase).0 / TICK.0 + ticks;
        TICK * ((due / slot + 1) * slot) - phase
    }
}

/// RFC 6298 as `tcp_rtt_estimator` has it: the variation's term is at least 200 ms, and shrinks only
/// once in a round trip.
#[derive(Clone, Copy, Default)]
pub(super) struct RoundTrip {
    pub(super) smoothed: Option<Nanos>,
    pub(super) least: Nanos,
    /// Four times the mean deviation: now, at its most in this round, and as the timeout counts it.
    deviation: Nanos,
    most_deviation: Nanos,
    margin: Nanos,
    /// The round ends when this offset is acknowledged.
    round_end: u32,
}

impl RoundTrip {
    /// `acked` and `sent` are the stream's offsets at this moment.
    pub(super) fn add(&mut self, sample: Nanos, acked: u32, sent: u32) {
        let Some(smoothed) = self.smoothed else {
            let margin = (sample * 2).max(LINUX_RTO_MIN);
            *self = Self {
                smoothed: Some(sample),
                least: sample,
                deviation: sample * 2,
                most_deviation: margin,
                margin,
                round_end: sent,
            };
            return;
        };
        self.least = self.least.min(sample);
        self.smoothed = Some(smoothed + (sample - smoothed) / 8);
        let change = (sample - smoothed).abs() - self.deviation / 4;
        // A round trip that falls must not raise the timeout much.
        let is_damped = sample < smoothed && change.is_positive();
        self.deviation += if is_damped { change / 8 } else { change };
        self.most_deviation = self.most_deviation.max(self.deviation);
        self.margin = self.margin.max(self.most_deviation);
        if acked > self.round_end {
            self.margin -= (self.margin - self.most_deviation) / 4;
            (self.round_end, self.most_deviation) = (sent, LINUX_RTO_MIN);
        }
    }

    pub(super) fn timeout(&self) -> Nanos {
        (self.smoothed).map_or(FIRST_TIMEOUT, |smoothed| smoothed + self.margin)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timer_is_late_by_up_to_its_slot_s_width() {
        let mut dice = fastrand::Rng::with_seed(1);
        for (delay, slot) in [(240, 4), (1000, 32), (4000, 256)] {
            let (delay, slot) = (Nanos::millis(delay), Nanos::millis(slot));
            let late =
                (0..100).map(|_| Wheel::new(Some(&mut dice)).fires(Nanos::ZERO, delay) - delay);
            let late: Vec<_> = late.collect();
            assert!(late.iter().all(|own| (Nanos::ZERO..=slot).contains(own)));
            assert!(late.iter().any(|&own| own > slot / 2));
        }
    }
}
