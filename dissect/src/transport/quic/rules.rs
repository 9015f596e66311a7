//! How QUIC acknowledges, retransmits and limits.

use crate::base::time::Nanos;
use crate::model::{Repair, Transport};
use crate::observed::trace::{CapturedPacket, TransportRules};

#[derive(Debug)]
pub(crate) struct Rules;

impl TransportRules for Rules {
    fn transport(&self) -> Transport {
        Transport::Quic
    }

    fn kernel_acknowledges(&self) -> bool {
        false
    }

    fn retransmissions_look_alike(&self) -> bool {
        false
    }

    /// No packet is sent twice, so the fingerprint of its cipher text names it.
    fn is_same_packet(&self, _: &CapturedPacket, _: &CapturedPacket) -> bool {
        true
    }

    fn has_nagle(&self) -> bool {
        false
    }

    /// RFC 9000 §8.1.
    fn amplification_factor(&self) -> Option<u32> {
        Some(3)
    }

    /// quinn stays strictly below its window, which is the most cautious reading of RFC 9002.
    fn first_burst(&self, initcwnd: u32) -> u32 {
        initcwnd.saturating_sub(1).max(1)
    }

    /// RFC 9002 §7.2.
    fn least_window(&self) -> u32 {
        2
    }

    /// The fewest datagrams that RFC 9002's initial window of about 12,000 bytes holds.
    fn least_usual_window(&self) -> u32 {
        8
    }

    /// RFC 9002 §6.2.4.
    fn probe_packets(&self) -> usize {
        2
    }

    /// In the handshake, the probe timeout is round trips alone (RFC 9002 §6.2.1).
    fn timeout_floor(&self, _: &CapturedPacket) -> Option<Nanos> {
        None
    }

    fn repair(&self, _: &CapturedPacket, wait: Nanos, rtt: Nanos, followed: bool) -> Repair {
        match followed && wait < Repair::latest_by_acks(rtt) {
            true => Repair::Acks,
            false => Repair::ProbeTimer,
        }
    }
}
