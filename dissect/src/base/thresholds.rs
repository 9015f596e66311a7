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
/// The retransmission timeout before any round trip has been measured (RFC 6298 §2.1). QUIC's first
/// probe timeout is the same (RFC 9002 §6.2.2).
pub(crate) const FIRST_TIMEOUT: Nanos = Nanos::seconds(1);
/// A timer fires on a tick, and so after this share of its time at the soonest. A judgement.
pub(crate) const EARLIEST_TIMER: Ratio = Ratio(9, 10);
/// Linux's `TCP_RTO_MIN`: a retransmission timeout is at least this much more than a round trip.
/// The tail loss probe allows the same for a delayed ACK (RFC 8985 §7.2).
pub(crate) const LINUX_RTO_MIN: Nanos = Nanos::millis(200);
/// No timer is shorter than this. A judgement, from Linux's tick of 4 ms at 250 Hz.
pub(crate) const SHORTEST_TIMER: Nanos = Nanos::millis(5);
/// How exactly a far sender's times are known on a steady path: to a tick of its timestamps, and as
/// much again for the path. A judgement.
pub(crate) const FAR_TOLERANCE: Nanos = Nanos::millis(2);
/// On a quicker path, a round trip may be mostly the hosts' own time, so an answer's timing proves
/// little. A judgement.
pub(crate) const TELLING_RTT: Nanos = Nanos::millis(4);
/// So many copies of a packet that all vanish are no chance. A judgement.
pub(crate) const VANISHED_COPIES: usize = 3;

/// Packets closer than this are one burst. A judgement.
pub(crate) const BURST: Nanos = Nanos::micros(100);

/// A shorter pause is within what a host's cryptography takes. A judgement.
pub(crate) const USUAL_COMPUTING: Nanos = Nanos::millis(3);

/// A handshake that makes no progress for this long hangs. It is twice the first timeout of
/// RFC 6298, by judgement.
pub(crate) const HANG: Nanos = Nanos::seconds(2);
