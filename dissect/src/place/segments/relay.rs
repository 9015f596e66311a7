//! A proxy, or the NAT of a virtual machine, that answers in the server's name.

use super::packet::MatchedPacket;
use crate::base::time::{Nanos, Ratio};
use crate::model::{RelaySign, Side};
use crate::observed::trace::Trace;
use crate::place::geometry::Relay;

/// On a shorter path, a relay cannot be told from a packet that was slow. A judgement.
const SHORTEST_PATH: Nanos = Nanos::millis(5);
/// A relay's ACKs come within this share of the SYN's round trip. A judgement.
const RELAYED_ACK: Ratio = Ratio(1, 4);
/// Data from behind it takes at least this share; and a SYN that it answers itself, at most this
/// share of the later round trips. A judgement.
const RELAYED_DATA: Ratio = Ratio(1, 2);
/// Routes to one host differ by fewer hops than this. A judgement.
const OTHER_HOST_HOPS: u8 = 8;

/// Rule: the SYN-ACK and the later packets come from different hosts. Evidence: ACKs come far
/// sooner than the SYN-ACK did, and than any data does; or the SYN-ACK came far sooner than all
/// else, and with another TTL or IP id series; or its TTL is another host's altogether.
pub(super) fn find(packets: &[MatchedPacket], trace: &Trace) -> Option<Relay> {
    let delay = |answer: &MatchedPacket| Some(answer.passed - packets[answer.answers?].passed);
    let mut answers = packets.iter().filter(|packet| packet.from == Side::Server);
    let syn_ack = answers.find(|packet| packet.is_syn())?;
    let later = answers.filter(|packet| !packet.is_syn() && !packet.is_reset());
    let first_data = |side| packets.iter().position(|p| p.from == side && p.has_data());
    let (hello, reply) = (first_data(Side::Client)?, first_data(Side::Server)?);
    let (opened, replied) = (
        delay(syn_ack)?,
        packets[reply].passed - packets[hello].passed,
    );
    let acks = later.clone().filter(|packet| packet.is_empty());
    let quickest_ack = acks.filter_map(|ack| Some((delay(ack)?, ack.frame))).min();
    let relay = |sign, frame, hides_path: bool| Relay {
        sign,
        frames: [syn_ack.frame, frame],
        crossing: hides_path.then_some((hello, reply)),
    };

    if let Some((quickest, frame)) = quickest_ack
        && opened > SHORTEST_PATH
        && quickest <= opened * RELAYED_ACK
        && replied >= opened * RELAYED_DATA
    {
        return Some(relay(RelaySign::QuickAck, frame, true));
    }
    let data = &packets[reply];
    let is_further = || {
        let quickest = later.clone().filter_map(delay).min().unwrap_or(replied);
        quickest - opened > SHORTEST_PATH && opened <= quickest * RELAYED_DATA
    };
    let ttl = RelaySign::Ttl {
        syn_ack: syn_ack.ttl,
        data: data.ttl,
    };
    match syn_ack.ttl.abs_diff(data.ttl) {
        1.. if is_further() => Some(relay(ttl, data.frame, true)),
        OTHER_HOST_HOPS.. => Some(relay(ttl, data.frame, false)),
        _ if trace.syn_ack_id_is_foreign && is_further() => {
            Some(relay(RelaySign::IpId, data.frame, true))
        }
        _ => None,
    }
}
