//! Linux's sender under loss: RACK and tail loss probes (RFC 8985), proportional rate reduction
//! (RFC 6937), the retransmission timeout (RFC 6298), and the undoing of a needless reduction.

use std::ops::Range;

use super::receiver::Feedback;
use super::scoreboard::Scoreboard;
use super::timers::{RoundTrip, Wheel};
use crate::base::thresholds::LINUX_RTO_MIN;
use crate::base::time::Nanos;
use crate::sender::exchange::Cubic;

/// So many SACKed segments show a hole without any wait for reordering (RFC 8985 §6.2).
const REORDERING: u32 = 3;
/// Linux's `TCP_TIMEOUT_MIN_US`, which it adds to the probe's timer and to RACK's.
const SLACK: Nanos = Nanos::millis(2);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Timer {
    Probe,
    Reordering,
    Timeout,
}

/// A reduction of the window, which lasts until `end` is acknowledged.
#[derive(Clone, Copy)]
struct Episode {
    end: u32,
    is_timeout: bool,
    /// For proportional rate reduction.
    window_before: f64,
    delivered: u32,
    sent: u32,
}

/// What to go back to if the retransmissions turn out to have been needless.
#[derive(Clone, Copy)]
struct Undo {
    cubic: Cubic,
    began: Nanos,
    /// The retransmissions that no D-SACK has reported.
    retransmissions: u32,
}

/// How much of the window was used until `until` is acknowledged (RFC 7661).
#[derive(Clone, Copy, Default)]
struct Usage {
    until: u32,
    most_segments: u32,
    was_full: bool,
}

pub(super) struct Sender {
    pub(super) acked: u32,
    pub(super) sent: u32,
    pub(super) cubic: Cubic,
    round_trip: RoundTrip,
    board: Scoreboard,
    wheel: Wheel,
    timer: Option<(Nanos, Timer)>,
    /// Timeouts since the last sample of the round trip.
    backoff: u32,
    episode: Option<Episode>,
    undo: Option<Undo>,
    /// Where the stream ended after the probe that is out, and whether that was a retransmission.
    probe: Option<(u32, bool)>,
    usage: Usage,
}

impl Sender {
    pub(super) fn new(window: u32, wheel: Wheel) -> Self {
        Self {
            acked: 0,
            sent: 0,
            cubic: Cubic::new(window.max(1)),
            round_trip: RoundTrip::default(),
            board: Scoreboard::default(),
            wheel,
            timer: None,
            backoff: 0,
            episode: None,
            undo: None,
            probe: None,
            usage: Usage::default(),
        }
    }

    pub(super) fn timer(&self) -> Option<Nanos> {
        self.timer.map(|(at, _)| at)
    }

    pub(super) fn add_round_trip(&mut self, sample: Nanos) {
        self.round_trip.add(sample, self.acked, self.sent);
        self.backoff = 0;
    }

    /// The segment that the congestion window lets leave now. `fresh` is the size of the next new
    /// one, if there is any.
    pub(super) fn next_segment(&mut self, fresh: Option<u32>, now: Nanos) -> Option<Range<u32>> {
        let room = (self.cubic.window as u32).saturating_sub(self.board.in_flight());
        if room == 0 {
            return None;
        }
        let bytes = match self.board.repeat_first_lost(now) {
            Some(bytes) => {
                self.undo
                    .iter_mut()
                    .for_each(|undo| undo.retransmissions += 1);
                if bytes.start == self.acked && !self.awaits(Timer::Reordering) {
                    self.arm(Timer::Timeout, now, self.timeout());
                }
                bytes
            }
            None => {
                let bytes = self.send_fresh(fresh?, now);
                self.note_usage(room == 1);
                let left = self.time_left(now);
                if !self.arm_probe(now, left) && self.timer.is_none() {
                    self.arm(Timer::Timeout, now, left);
                }
                bytes
            }
        };
        self.episode
            .iter_mut()
            .for_each(|episode| episode.sent += 1);
        Some(bytes)
    }

    fn send_fresh(&mut self, length: u32, now: Nanos) -> Range<u32> {
        let bytes = self.sent..self.sent + length;
        self.board.add(bytes.clone(), now);
        self.sent = bytes.end;
        bytes
    }

    fn note_usage(&mut self, is_full: bool) {
        let (usage, segments) = (self.usage, self.board.outstanding());
        if self.acked >= usage.until || is_full || !usage.was_full && segments > usage.most_segments
        {
            self.usage = Usage {
                until: self.sent,
                most_segments: segments,
                was_full: is_full,
            };
        }
    }

    pub(super) fn on_ack(&mut self, ack: &Feedback, now: Nanos) {
        let has_advanced = ack.acked > self.acked;
        self.acked = self.acked.max(ack.acked);
        let news = self.board.acknowledge(ack, now, self.round_trip.least);
        if let Some(sample) = news.round_trip.or(has_advanced.then(|| now - ack.echo)) {
            self.add_round_trip(sample);
        }
        self.judge_probe(ack, has_advanced);
        self.undo_if_needless(ack, has_advanced);
        if let Some(ended) = self.episode.take_if(|episode| self.acked >= episode.end)
            && !ended.is_timeout
        {
            self.cubic.window = self.cubic.threshold;
        }
        if has_advanced {
            self.timer = None;
        }
        let has_lost = self.detect_losses(now);
        match self.episode {
            Some(episode) if !episode.is_timeout => {
                self.reduce_rate(news.delivered, has_advanced && !has_lost);
            }
            _ if has_advanced && self.uses_window() => {
                let acked = f64::from(news.delivered);
                self.cubic.grow(acked, now, self.round_trip.least);
            }
            _ => {}
        }
        let is_unguarded = self.timer.is_none() && self.board.outstanding() > 0;
        if is_unguarded && !self.arm_probe(now, self.timeout()) {
            self.arm(Timer::Timeout, now, self.timeout());
        }
    }

    fn uses_window(&self) -> bool {
        let is_half_used = self.cubic.window < 2.0 * f64::from(self.usage.most_segments);
        self.usage.was_full || self.cubic.is_in_slow_start() && is_half_used
    }

    /// A probe that repaired a loss shrinks the window, as a fast retransmit would have (§7.4).
    fn judge_probe(&mut self, ack: &Feedback, has_advanced: bool) {
        match self.probe.filter(|&(end, _)| ack.acked >= end) {
            Some((end, true)) if ack.acked > end && !ack.was_duplicate => {
                self.note_loss();
                self.cubic.window = self.cubic.threshold;
            }
            Some((_, true)) if has_advanced && !ack.was_duplicate => {}
            Some(_) => self.probe = None,
            None => {}
        }
    }

    /// The timestamp shows that an original arrived (RFC 3522), or D-SACKs that all did (RFC 3708).
    fn undo_if_needless(&mut self, ack: &Feedback, has_advanced: bool) {
        let Some(undo) = &mut self.undo else {
            return;
        };
        let is_timeout = self.episode.is_some_and(|episode| episode.is_timeout);
        let was_early = is_timeout && has_advanced && ack.echo < undo.began;
        let were_duplicates = ack.was_duplicate && undo.retransmissions == 1;
        undo.retransmissions = undo
            .retransmissions
            .saturating_sub(ack.was_duplicate.into());
        if was_early || were_duplicates {
            (self.cubic, self.undo, self.episode) = (undo.cubic, None, None);
            self.board.forgive();
        }
    }

    fn detect_losses(&mut self, now: Nanos) -> bool {
        let is_certain = self.episode.is_some() || self.board.sacked() >= REORDERING;
        let patience = if is_certain {
            Nanos::ZERO
        } else {
            self.round_trip.least / 4
        };
        let (has_lost, wait) = self.board.detect_losses(now, patience);
        if let Some(wait) = wait {
            self.arm(Timer::Reordering, now, wait + SLACK);
        }
        if has_lost && self.episode.is_none() {
            self.begin_episode(false, now);
        }
        has_lost
    }

    fn begin_episode(&mut self, is_timeout: bool, now: Nanos) {
        let window_before = self.cubic.window.floor();
        if self.episode.is_none() {
            self.undo = Some(Undo {
                cubic: self.cubic,
                began: now,
                retransmissions: 0,
            });
            self.note_loss();
        }
        self.episode = Some(Episode {
            end: self.sent,
            is_timeout,
            window_before,
            delivered: 0,
            sent: 0,
        });
    }

    /// Linux counts whole segments.
    fn note_loss(&mut self) {
        self.cubic.window = self.cubic.window.floor();
        self.cubic.note_loss();
        self.cubic.threshold = self.cubic.threshold.floor();
        self.probe = None;
    }

    /// Sends in proportion to what is delivered, so that the episode ends at the threshold.
    fn reduce_rate(&mut self, delivered: u32, is_safe: bool) {
        let Some(episode) = self.episode.as_mut().filter(|_| delivered > 0) else {
            return;
        };
        episode.delivered += delivered;
        let (in_flight, threshold) = (f64::from(self.board.in_flight()), self.cubic.threshold);
        let (all_delivered, sent) = (f64::from(episode.delivered), f64::from(episode.sent));
        let allowed = if in_flight > threshold {
            (threshold * all_delivered / episode.window_before).ceil() - sent
        } else {
            let conserved = (all_delivered - sent).max(f64::from(delivered));
            (conserved + f64::from(is_safe)).min(threshold - in_flight)
        };
        self.cubic.window = in_flight + allowed.max(f64::from(episode.sent == 0));
    }

    /// Runs the timer if it is due, and returns the probe that it sends.
    pub(super) fn on_timer(&mut self, fresh: Option<u32>, now: Nanos) -> Option<Range<u32>> {
        let (_, timer) = self.timer.take_if(|(at, _)| *at <= now)?;
        let mut probe = None;
        match timer {
            Timer::Reordering => {
                let was_recovering = self.episode.is_some();
                if self.detect_losses(now) && !was_recovering {
                    self.reduce_rate(1, false);
                }
                if self.timer.is_none() {
                    self.arm(Timer::Timeout, now, self.time_left(now));
                }
                return None;
            }
            Timer::Probe if self.probe.is_some() => {}
            Timer::Probe => {
                probe = match fresh {
                    Some(length) => Some(self.send_fresh(length, now)),
                    None => self.board.repeat_last(now),
                };
                self.probe = Some((self.sent, fresh.is_none()));
            }
            Timer::Timeout => {
                self.begin_episode(true, now);
                self.board.time_out(now);
                self.cubic.window = f64::from(self.board.in_flight() + 1);
                self.backoff += 1;
            }
        }
        self.arm(Timer::Timeout, now, self.timeout());
        probe
    }

    fn timeout(&self) -> Nanos {
        self.round_trip.timeout() * (1_i64 << self.backoff.min(16))
    }

    /// Until the oldest segment's timeout.
    fn time_left(&self, now: Nanos) -> Nanos {
        self.board.oldest_sent().unwrap_or(now) + self.timeout() - now
    }

    /// A probe is for a tail of which nothing is known (§7.2). It comes after `most` at the latest.
    fn arm_probe(&mut self, now: Nanos, most: Nanos) -> bool {
        let is_open = self.episode.is_none() && self.board.sacked() == 0;
        let Some(smoothed) = self.round_trip.smoothed.filter(|_| is_open) else {
            return false;
        };
        // The ACK of a lone segment may be delayed.
        let slack = if self.board.outstanding() == 1 {
            LINUX_RTO_MIN
        } else {
            SLACK
        };
        let wait = smoothed * 2 + slack;
        self.arm(
            Timer::Probe,
            now,
            if most.is_positive() {
                wait.min(most)
            } else {
                wait
            },
        );
        true
    }

    fn arm(&mut self, timer: Timer, now: Nanos, delay: Nanos) {
        self.timer = Some((self.wheel.fires(now, delay), timer));
    }

    fn awaits(&self, timer: Timer) -> bool {
        self.timer.is_some_and(|(_, own)| own == timer)
    }
}
