//! The burst with which a load test opens.
//!
//! Clients that each open one connection after another keep the queue's length steady, and then it looks
//! like a fixed delay. Only their common start shows the queue as it forms.

use super::Wait;
use super::trend::Trend;

const MOST_KEPT: usize = 64;
/// Judgements, all stricter than for the whole capture, as they rest on few handshakes.
const LEAST_IN_LINE: usize = 7;
const LEAST_SLOPE: f64 = 0.6;
const CLEAR: f64 = 5.0;
/// Later waits must be within this factor of the burst's longest, or it was only a cold start.
const ALIKE: f64 = 2.5;
/// Arrivals are a burst if their longest wait is this many times the time that they span.
const BURST: f64 = 4.0;

/// A server's first waits.
#[derive(Clone, Debug, Default)]
pub(super) struct Opening(Vec<Wait>);

impl Opening {
    pub(super) fn add(&mut self, wait: &Wait) {
        if self.0.len() < MOST_KEPT {
            self.0.push(*wait);
        }
    }

    pub(super) fn formed_a_lasting_line(&self, mean_wait_us: f64) -> bool {
        let mut burst = self.burst();
        if burst.len() < LEAST_IN_LINE
            || !(1.0 / ALIKE..ALIKE).contains(&(mean_wait_us / longest_us(&burst)))
        {
            return false;
        }
        // A server takes them as their hellos came, or from its listen queue as they connected.
        let by_hello = grows(&burst);
        burst.sort_by(|a, b| a.opened_us.total_cmp(&b.opened_us));
        by_hello || grows(&burst)
    }

    /// The waits that began together; if enough connected before any answer, those alone.
    fn burst(&self) -> Vec<Wait> {
        let answers = self.0.iter().map(|wait| wait.until_us);
        let first_answer_us = answers.fold(f64::INFINITY, f64::min);
        let first_us = self.0.first().map_or(0.0, |wait| wait.from_us);
        let span_us = longest_us(&self.0) / BURST;
        let mut burst = self.0.clone();
        burst.retain(|wait| wait.from_us - first_us < span_us);
        let together = |wait: &Wait| wait.opened_us < first_answer_us;
        if burst.iter().filter(|wait| together(wait)).count() >= LEAST_IN_LINE {
            burst.retain(together);
        }
        burst
    }
}

fn longest_us(waits: &[Wait]) -> f64 {
    waits.iter().map(Wait::us).fold(0.0, f64::max)
}

/// The first is left out, so that one quick handshake cannot make the slope.
fn grows(line: &[Wait]) -> bool {
    let mut growth = Trend::default();
    for (ahead, wait) in line.iter().enumerate().skip(1) {
        growth.add(((ahead + 1) as f64).ln(), wait.us().ln());
    }
    growth.rises(LEAST_SLOPE, CLEAR)
}
