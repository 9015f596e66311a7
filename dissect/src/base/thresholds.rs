//! The times and ratios that several rules share. Those of a single rule stand beside it.

use super::time::{Nanos, Ratio};

/// Times that differ by less may differ by the hosts' own scheduling, which says nothing of the
/// network. A judgement.
pub(crate) const SCHEDULING: Nanos = Nanos::millis(1);
/// In its own capture, a kernel sends a held segment within this of the ACK. A judgement.
pub(crate) const KERNEL_REACTION: Nanos = Nanos::micros(250);
/// No feedback on a packet comes sooner than a round trip after it left. This share of the least
/// round trip leaves a margin for the error of that measurement. A judgement.
pub(crate) const SOONEST_FEEDBACK: Ratio = Ratio(3, 4);
/// The initial congestion window of RFC 6928 and of RFC 9002 §7.2, in packets.
pub(crate) const USUAL_INITCWND: u32 = 10;
