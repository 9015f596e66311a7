//! What holds a QUIC sender's datagrams back: its congestion window and its pacing (RFC 9002 §7).

use crate::base::time::Nanos;
use crate::sender::exchange::Cubic;

/// The datagrams that may leave at once, and how much faster than a window in a round trip the
/// rest follow (§7.7).
const BURST: f64 = 10.0;
const PACING_GAIN: f64 = 1.25;

pub(super) enum Hold {
    Window,
    PacingUntil(Nanos),
}

/// Sizes are in full datagrams.
pub(super) struct Congestion {
    cubic: Cubic,
    /// A packet that was sent until then belongs to the last loss.
    recovery_start: Nanos,
    /// What a handshake may retransmit whatever the window (§7.3.2).
    owed: f64,
    /// The sender last stopped for another reason than this controller, so the window must not grow (§7.8).
    pub(super) is_underused: bool,
    tokens: f64,
    refilled: Nanos,
}

impl Congestion {
    /// `burst` is what leaves under the initial window, which a sender stays strictly below.
    pub(super) fn new(burst: u32) -> Self {
        Self {
            cubic: Cubic::new(burst.saturating_add(1)),
            recovery_start: Nanos::MIN,
            owed: 0.0,
            is_underused: false,
            tokens: BURST.max(f64::from(burst)),
            refilled: Nanos::ZERO,
        }
    }

    /// What keeps one more datagram from leaving now.
    pub(super) fn hold(&mut self, in_flight: f64, now: Nanos, rtt: Nanos) -> Option<Hold> {
        if self.owed <= 0.0 && in_flight + 1.0 >= self.cubic.window {
            return Some(Hold::Window);
        }
        let per_nanosecond = PACING_GAIN * self.cubic.window / rtt.0.max(1) as f64;
        if self.tokens < 1.0 {
            let earned = per_nanosecond * (now - self.refilled).0 as f64;
            (self.tokens, self.refilled) = (BURST.min(self.tokens + earned), now);
        }
        let wait = Nanos(((BURST - self.tokens) / per_nanosecond).ceil() as i64);
        (self.tokens < 1.0).then_some(Hold::PacingUntil(now + wait))
    }

    pub(super) fn on_sent(&mut self, size: f64) {
        self.owed = (self.owed - size).max(0.0);
        self.tokens = (self.tokens - size).max(0.0);
    }

    pub(super) fn on_acked(&mut self, size: f64, sent: Nanos, now: Nanos, rtt: Nanos) {
        if !self.is_underused && sent > self.recovery_start {
            self.cubic.grow(size, now, rtt);
        }
    }

    /// `sent` is when the latest of the lost packets left.
    pub(super) fn on_lost(&mut self, size: f64, sent: Nanos, now: Nanos, is_handshaking: bool) {
        if is_handshaking {
            // A retransmission may share its datagram with an ACK, and so need one more.
            self.owed += size + 1.0;
        }
        if sent > self.recovery_start {
            self.recovery_start = now;
            self.cubic.note_loss();
            self.cubic.window = self.cubic.threshold;
        }
    }
}
