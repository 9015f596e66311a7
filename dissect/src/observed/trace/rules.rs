//! All that differs between TCP and QUIC, once their packets are a trace.

use std::fmt::Debug;
use std::panic::RefUnwindSafe;

use super::CapturedPacket;
use crate::base::time::Nanos;
use crate::model::{Repair, Transport};

/// How a transport acknowledges, retransmits and limits what it sends.
pub(crate) trait TransportRules: Debug + Sync + RefUnwindSafe {
    fn transport(&self) -> Transport;

    /// Whether a kernel acknowledges, so that a pure ACK dates its packet's arrival and every
    /// packet shows what its sender had. Otherwise the application does, in frames that a capture
    /// may be unable to read.
    fn kernel_acknowledges(&self) -> bool;

    /// Whether a retransmission bears its original's number, so that neither an ACK nor a second capture
    /// tells the two apart.
    fn retransmissions_look_alike(&self) -> bool;

    /// Whether two packets with one fingerprint, from two captures, are the same.
    fn is_same_packet(&self, sent: &CapturedPacket, received: &CapturedPacket) -> bool;

    /// Whether a short packet may wait for the ACK of an earlier short one.
    fn has_nagle(&self) -> bool;

    /// How many times what it has received a server may send to an address that is not validated.
    fn amplification_factor(&self) -> Option<u32>;

    /// The packets that leave at once under this initial window.
    fn first_burst(&self, initcwnd: u32) -> u32;

    /// The fewest packets in flight at which an untouched congestion window can be full.
    fn least_window(&self) -> u32;

    /// Below this many packets in flight, only a pause inside a message shows a full window.
    fn least_usual_window(&self) -> u32;

    /// The packets that a timer sends when it fires.
    fn probe_packets(&self) -> usize;

    /// How much longer than the round trip the timer of this packet waits at least, if it has such
    /// a floor.
    fn timeout_floor(&self, packet: &CapturedPacket) -> Option<Nanos>;

    /// What set off a retransmission after `wait`. `followed` says that later data arrived meanwhile.
    fn repair(&self, dropped: &CapturedPacket, wait: Nanos, rtt: Nanos, followed: bool) -> Repair;
}
