//! What a handshake leaves for the others to go by, and which handshakes need that.

use crate::base::limits::LEG_STEPS;
use crate::base::offset::Offset;
use crate::base::thresholds::{EARLIEST_TIMER, FIRST_TIMEOUT, VANISHED_COPIES};
use crate::base::time::Nanos;
use crate::explain::attribution::Attribution;
use crate::explain::diagnosis::Diagnosis;
use crate::explain::history::{
    ChainUse, Choice, Drops, Fate, Hello, Leg, Precedent, Success, hash_name,
};
use crate::explain::row::hello_frame;
use crate::model::{Cause, Code, Evidence, Side, Stage};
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
    diagnosis: &Diagnosis,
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
        transport: observation.trace.transport,
        hello: hello(observation, diagnosis),
        choice: choice(observation),
        chain: (observation.reading.chains.server.as_ref())
            .map(|chain| ChainUse::of(&chain.certificates, diagnosis.reception)),
        leg: leg(observation, timeline, attribution, diagnosis).map(Box::new),
        success: attribution.map(success),
    }
}

fn hello(observation: &Observation, diagnosis: &Diagnosis) -> Option<Hello> {
    let reading = &observation.reading;
    let (message, _) = reading
        .offered
        .as_ref()
        .and(reading.sent_by(Side::Client).next())?;
    let is_refused = observation
        .abort_signal
        .is_some_and(|signal| signal.by == Side::Server);
    let by = diagnosis.failure.as_ref().and_then(|failure| failure.by);
    // These tell of the host or the port, whatever the name.
    let has_other_cause = diagnosis.findings.iter().any(|finding| {
        matches!(finding.code, Code::ListenQueue | Code::StarttlsExpected)
            || matches!(
                finding.evidence,
                Some(Evidence::TooBig { .. } | Evidence::Unreachable { .. })
            )
    });
    let trace = &observation.trace;
    let copies = trace
        .packets
        .iter()
        .filter(|packet| packet.from == Side::Client && packet.carries(trace.hello_start.client))
        .count();
    let is_stopped = diagnosis.hung.is_some()
        && (by != Some(Side::Client) || copies >= VANISHED_COPIES)
        && !has_other_cause
        && !observation.notes.blind_spots.hide_messages();
    let has_answered = observation.trace.packets.iter().any(|packet| {
        packet.from == Side::Server && packet.start > observation.trace.hello_start.server + 1
    });
    Some(Hello {
        name: reading.server_name.as_deref().map(hash_name),
        bytes: message.bytes,
        is_split: is_hello_split(&observation.trace),
        frame: hello_frame(observation)?,
        fate: if reading.reached > Stage::ClientHello || is_refused && by == Some(Side::Server) {
            Fate::Answered
        } else if is_stopped && (is_refused || !has_answered) {
            Fate::Stopped
        } else {
            Fate::Unknown
        },
    })
}

fn choice(observation: &Observation) -> Option<Choice> {
    let reading = &observation.reading;
    reading.version.is_some().then(|| Choice {
        version: reading.version,
        group: reading.shares.group_code(),
        signature_scheme: reading.signature_scheme,
        proof_bytes: observation.server_flight.proof_bytes,
        cipher_suite: reading.cipher_suite,
        protocol: reading.alpn.clone(),
    })
}

fn leg(
    observation: &Observation,
    timeline: &Timeline,
    attribution: Option<&Attribution>,
    diagnosis: &Diagnosis,
) -> Option<Leg> {
    let random = observation
        .reading
        .client_random
        .filter(|_| observation.related_traffic.is_relayed)?;
    let (envelope, trace) = (&observation.envelope, &observation.trace);
    let first = |side: Side| {
        let mut packets = trace.packets.iter();
        packets.find(|packet| {
            packet.from == side && packet.has_data() && packet.end > trace.hello_start[side]
        })
    };
    let mut steps: Vec<_> = attribution
        .iter()
        .flat_map(|attribution| attribution.intervals(timeline))
        .collect();
    steps.sort_by_key(|(_, time)| time.start.since(time.end));
    steps.truncate(LEG_STEPS);
    Some(Leg {
        random,
        client: envelope.ends.client.socket(),
        server: envelope.ends.server.socket(),
        opening: envelope.opening,
        hello_frame: first(Side::Client)?.frame,
        hello_time: first(Side::Client)?.at,
        answered: first(Side::Server).map(|answer| answer.at),
        steps,
        failure: diagnosis
            .failure
            .as_ref()
            .map(|failure| failure.reason.clone()),
    })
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
