//! What Linux acknowledges, and when.

use std::ops::Range;

use smallvec::SmallVec;

use super::timers::Wheel;
use crate::base::time::Nanos;

/// Linux's `TCP_DELACK_MIN`.
const ACK_DELAY: Nanos = Nanos::millis(40);
/// Linux's `TCP_MAX_QUICKACKS`: a connection's first segments are acknowledged one by one.
const QUICK_ACKS: u32 = 16;
/// The segment size that is assumed until a larger segment arrives.
const DEFAULT_MSS: u32 = 536;
/// As many as fit beside the timestamps (RFC 2018 §3).
const SACK_BLOCKS: usize = 3;

/// What every segment tells of the other direction.
#[derive(Clone, Debug, Default)]
pub(super) struct Feedback {
    pub(super) acked: u32,
    pub(super) sacks: SmallVec<[Range<u32>; SACK_BLOCKS]>,
    /// A D-SACK: the last segment had arrived before (RFC 2883).
    pub(super) was_duplicate: bool,
    /// The echoed timestamp (RFC 7323).
    pub(super) echo: Nanos,
}

#[derive(Default)]
pub(super) struct Receiver {
    /// All before this offset has arrived.
    pub(super) whole: u32,
    /// What has arrived beyond a hole, the latest first.
    blocks: Vec<Range<u32>>,
    last_acked: u32,
    pub(super) echo: Nanos,
    was_duplicate: bool,
    largest_segment: u32,
    quick_acks: u32,
    last_data: Option<Nanos>,
    /// The application answers promptly, so an ACK may wait to ride on the answer.
    is_interactive: bool,
    pub(super) ack_due: Option<Nanos>,
}

impl Receiver {
    /// Takes a segment, which may be empty, with the timestamp that its sender gave it.
    pub(super) fn receive(&mut self, bytes: Range<u32>, stamp: Nanos, now: Nanos, wheel: Wheel) {
        if (bytes.start..=bytes.end).contains(&self.last_acked) {
            self.echo = self.echo.max(stamp);
        }
        if bytes.is_empty() {
            return;
        }
        if self.last_data.replace(now).is_none() {
            self.quick_acks = QUICK_ACKS;
        }
        self.largest_segment = self.largest_segment.max(bytes.end - bytes.start);
        let is_known = |block: &Range<u32>| block.start <= bytes.start && bytes.end <= block.end;
        self.was_duplicate = bytes.end <= self.whole || self.blocks.iter().any(is_known);
        let is_in_order = bytes.start == self.whole && self.blocks.is_empty();
        if self.was_duplicate {
            (self.quick_acks, self.is_interactive) = (QUICK_ACKS, false);
        }
        self.add(bytes);
        let is_quick = self.quick_acks > 0 && !self.is_interactive;
        let has_two = self.whole - self.last_acked > self.largest_segment.max(DEFAULT_MSS);
        self.ack_due = match !is_in_order || is_quick || has_two {
            true => Some(now),
            false => self.ack_due.or(Some(wheel.fires(now, ACK_DELAY))),
        };
    }

    fn add(&mut self, mut bytes: Range<u32>) {
        self.blocks.retain(|block| {
            let touches = block.start <= bytes.end && bytes.start <= block.end;
            if touches {
                bytes = bytes.start.min(block.start)..bytes.end.max(block.end);
            }
            !touches
        });
        match bytes.start <= self.whole {
            true => self.whole = self.whole.max(bytes.end),
            false => self.blocks.insert(0, bytes),
        }
    }

    /// For a segment that leaves now.
    pub(super) fn feedback(&mut self, has_data: bool, now: Nanos) -> Feedback {
        let is_prompt = self.last_data.is_some_and(|at| now - at < ACK_DELAY);
        if has_data == is_prompt {
            // Either the application answered in time, or an ACK waited for it in vain.
            self.is_interactive = has_data;
        }
        if self.ack_due.take().is_some() {
            self.quick_acks = self.quick_acks.saturating_sub(1);
        }
        self.last_acked = self.whole;
        Feedback {
            acked: self.whole,
            sacks: self.blocks.iter().take(SACK_BLOCKS).cloned().collect(),
            was_duplicate: std::mem::take(&mut self.was_duplicate),
            echo: self.echo,
        }
    }
}
