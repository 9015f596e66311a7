//! What a handshake leaves for later ones to go by, and which handshakes need that.

use crate::base::offset::Offset;
use crate::base::thresholds::{EARLIEST_TIMER, FIRST_TIMEOUT};
use crate::base::time::Nanos;
use crate::explain::attribution::Attribution;
use crate::explain::history::{Drops, Precedent, Success};
use crate::model::{Cause, Side};
use crate::observed::trace::Trace;
use crate::place::Timeline;
use crate::transport::{Delivered, Observation};

/// Whether earlier handshakes can change its explanation: it did not complete, or a packet of
/// its opening was retransmitted. Any other handshake can be explained out of turn.
pub fn needs_history(observation: &Observation) -> bool {
    let opening = |side: Side, offset: Offset| {
        let packets = observation.trace.packets.iter();
        packets
            .filter(|packet| packet.from == side && packet.carries(offset))
            .count()
    };
    !observation.is_complete()
        || observation.envelope.connecting >= Some(FIRST_TIMEOUT * EARLIEST_TIMER)
        || opening(Side::Client, Offset::ZERO) > 1
        || opening(Side::Server, Offset::ZERO) > 1
        || opening(Side::Client, Offset::FIRST) > 1
}

pub(super) fn of(
    observation: &Observation,
    timeline: &Timeline,
    attribution: Option<&Attribution>,
) -> Precedent {
    let success = |attribution: &Attribution| {
        let spent = attribution.spent();
        let end = timeline.origin.after(timeline.end);
        let has_drops = timeline.packets.iter().any(|packet| packet.is_dropped());
        let at_opening = timeline.lost_only_its_opening();
        let delay = if at_opening {
            spent[Cause::Loss] + spent[Cause::Unattributed]
        } else {
            Nanos::ZERO
        };
        let largest_packet = largest_delivered(timeline);
        Success {
            delivered: Delivered {
                largest_packet,
                split_hello: largest_packet > 0 && is_hello_split(&observation.trace),
                segments: timeline.datagrams.is_empty(),
                datagrams: !timeline.datagrams.is_empty(),
            },
            window: attribution.server_window(),
            drops: Drops {
                at_opening: u64::from(at_opening),
                elsewhere: u64::from(has_drops && !at_opening),
            },
            served: timeline.origin.after(delay)..end,
        }
    };
    Precedent {
        client: observation.envelope.ends.client.ip(),
        server: observation.envelope.ends.server.socket(),
        group: observation
            .reading
            .shares
            .named_group(&[])
            .map(|(group, _)| group),
        success: attribution.map(success),
    }
}

/// Of the client's segments that the server acknowledged.
fn largest_delivered(timeline: &Timeline) -> u32 {
    let acks = timeline.sent_by(Side::Server).map(|(_, ack)| ack.ack);
    let acked = acks.max().unwrap_or_default();
    let delivered = timeline
        .sent_by(Side::Client)
        .filter(|(_, packet)| !packet.is_dropped() && packet.acknowledges() && packet.end <= acked);
    delivered.map(|(_, packet)| packet.size).max().unwrap_or(0)
}

fn is_hello_split(trace: &Trace) -> bool {
    trace.packets.iter().any(|packet| {
        packet.from == Side::Client && packet.carries(trace.hello_start.client) && packet.has_more()
    })
}
