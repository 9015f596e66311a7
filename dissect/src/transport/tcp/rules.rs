//! How TCP acknowledges, retransmits and limits.

use crate::base::thresholds::LINUX_RTO_MIN;
use crate::base::time::Nanos;
use crate::model::{Repair, Transport};
use crate::observed::trace::{CapturedPacket, TransportRules};

/// `MinRto` of Windows Server's Datacenter template, which it chooses on short paths.
const WINDOWS_TIMEOUT_FLOOR: Nanos = Nanos::millis(20);
/// Windows starts its packets with a TTL of 128, and other hosts with 64.
const WINDOWS_TTLS: std::ops::RangeInclusive<u8> = 65..=128;
/// Timers fire on a tick, and so up to this much early. A judgement.
const TIMER_TICK: Nanos = Nanos::millis(10);
/// A tail probe waits two smoothed round trips and, for a lone segment, a delayed ACK's 200 ms
/// (RFC 8985 §7.2). These are generous bounds on the two, by judgement.
const LATEST_PROBE: (i64, Nanos) = (4, Nanos::millis(300));

#[derive(Debug)]
pub(crate) struct Rules;

impl TransportRules for Rules {
    fn transport(&self) -> Transport {
        Transport::Tcp
    }

    fn kernel_acknowledges(&self) -> bool {
        true
    }

    fn retransmissions_look_alike(&self) -> bool {
        true
    }

    /// Offload may have cut the two differently.
    fn is_same_packet(&self, sent: &CapturedPacket, received: &CapturedPacket) -> bool {
        match sent.is_empty() {
            true => received.is_empty() && (sent.ack, sent.sack) == (received.ack, received.sack),
            false => received.carries(sent.end.previous()),
        }
    }

    fn has_nagle(&self) -> bool {
        true
    }

    fn amplification_factor(&self) -> Option<u32> {
        None
    }

    fn first_burst(&self, initcwnd: u32) -> u32 {
        initcwnd.max(1)
    }

    fn least_window(&self) -> u32 {
        1
    }

    fn least_usual_window(&self) -> u32 {
        1
    }

    fn probe_packets(&self) -> usize {
        1
    }

    fn timeout_floor(&self, packet: &CapturedPacket) -> Option<Nanos> {
        Some(timeout_floor(packet))
    }

    fn repair(&self, dropped: &CapturedPacket, wait: Nanos, rtt: Nanos, followed: bool) -> Repair {
        let before_any_timer =
            (timeout_floor(dropped) - TIMER_TICK).max(Repair::latest_by_acks(rtt));
        match followed {
            true if wait < before_any_timer => Repair::Acks,
            false if wait < rtt * LATEST_PROBE.0 + LATEST_PROBE.1 => Repair::TailProbe,
            _ => Repair::Timeout,
        }
    }
}

fn timeout_floor(packet: &CapturedPacket) -> Nanos {
    if WINDOWS_TTLS.contains(&packet.ttl) {
        WINDOWS_TIMEOUT_FLOOR
    } else {
        LINUX_RTO_MIN
    }
}
