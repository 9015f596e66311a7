//! CUBIC's congestion window (RFC 9438), in packets.

use crate::base::time::Nanos;

/// What is kept of the window after a loss (§4.6).
const BETA: f64 = 0.7;
/// The cubic function's scale (§5.1).
const C: f64 = 0.4;
/// The growth in a round trip that matches Reno's throughput (§4.3).
const ALPHA: f64 = 3.0 * (1.0 - BETA) / (1.0 + BETA);
const LEAST_THRESHOLD: f64 = 2.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cubic {
    pub(crate) window: f64,
    /// Slow start ends here.
    pub(crate) threshold: f64,
    /// The window before the last loss.
    peak: f64,
    epoch: Option<Epoch>,
}

/// The congestion avoidance since the last loss.
#[derive(Clone, Copy, Debug)]
struct Epoch {
    start: Nanos,
    /// The seconds until the window is back at its peak.
    to_peak: f64,
    reno_window: f64,
}

impl Cubic {
    pub(crate) fn new(window: u32) -> Self {
        Self {
            window: f64::from(window),
            threshold: f64::INFINITY,
            peak: 0.0,
            epoch: None,
        }
    }

    pub(crate) fn is_in_slow_start(&self) -> bool {
        self.window < self.threshold
    }

    /// Lowers the threshold after a loss. How the window gets there is the transport's choice.
    pub(crate) fn note_loss(&mut self) {
        let is_converging = self.window < self.peak;
        self.peak = self.window
            * if is_converging {
                BETA.midpoint(1.0)
            } else {
                1.0
            };
        self.threshold = (self.window * BETA).max(LEAST_THRESHOLD);
        self.epoch = None;
    }

    pub(crate) fn grow(&mut self, acked: f64, now: Nanos, rtt: Nanos) {
        let in_slow_start = acked.min(self.threshold - self.window).max(0.0);
        self.window += in_slow_start;
        let (acked, window) = (acked - in_slow_start, self.window);
        if acked <= 0.0 {
            return;
        }
        self.peak = self
            .peak
            .max(if self.epoch.is_none() { window } else { 0.0 });
        let epoch = self.epoch.get_or_insert_with(|| Epoch {
            start: now,
            to_peak: ((self.peak - window) / C).cbrt(),
            reno_window: window,
        });
        let seconds = (now + rtt - epoch.start).as_micros() / 1e6;
        let target =
            (C * (seconds - epoch.to_peak).powi(3) + self.peak).clamp(window, window * 1.5);
        epoch.reno_window += ALPHA * acked / window;
        self.window = (window + (target - window) / window * acked).max(epoch.reno_window);
    }
}
