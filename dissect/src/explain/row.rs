//! Puts a handshake's result together from what was observed and what was worked out.

use super::{Context, extra_round_trips, flights};
use crate::base::offset::Offset;
use crate::base::time::{Nanos, Timestamp};
use crate::explain::attribution::Attribution;
use crate::explain::diagnosis::{Diagnosis, long_ca_list};
use crate::explain::spans::HostFacts;
use crate::model::{
    Cause, Causes, Evidence, Finding, Handshake, PathFacts, PerSide, Phases, Preamble,
    SCHEMA_VERSION, Side,
};
use crate::observed::notes::{BlindSpot, Notes};
use crate::pki::algorithms::{cipher_suite_name, signature_scheme_name, version_name};
use crate::place::{Basis, PlacedPacket, Timeline};
use crate::sender::InitialWindow;
use crate::transport::Observation;

pub(super) fn of(
    observation: Observation,
    timeline: &Timeline,
    attribution: Option<&Attribution>,
    diagnosis: Diagnosis,
    context: &Context,
) -> Handshake {
    let flights = flights::of(&observation, timeline, &diagnosis.findings);
    let mut phases_us = phases(&observation, attribution.map(|_| timeline.end));
    let spent = attribution.map(Attribution::spent);
    let causes_us = spent.map(|spent| Causes::from_fn(|cause| spent[cause].as_micros()));
    let hosts = host_facts(
        &observation,
        timeline,
        attribution,
        causes_us.as_ref(),
        context,
    );
    if hosts.as_ref().is_some_and(HostFacts::is_response_cut) {
        phases_us.last_byte = None;
    }
    let path = path_facts(&observation, timeline, attribution);
    let fallback = observation.fallback();

    let Observation {
        envelope,
        reading,
        records,
        server_flight,
        bytes,
        trace,
        mut restarts,
        notes,
        ..
    } = observation;
    let Notes {
        mut findings,
        blind_spots,
    } = notes;
    let first = &trace.packets[0];
    let last = trace
        .last_frame()
        .max(timeline.packets[timeline.last].frame);
    let (group, group_name) = reading.shares.named_group(&context.groups).unzip();
    let post_quantum = reading.post_quantum(&context.groups);

    restarts.extend(extra_round_trips::hello_retry(
        &trace,
        &reading,
        group_name.as_ref(),
    ));
    findings.extend(extra_round_trips::findings(
        restarts,
        timeline,
        spent.map_or(Nanos::MAX, |spent| spent[Cause::Propagation]),
    ));
    findings.extend(of_the_path(timeline, context, first.frame));
    findings.extend(attribution.into_iter().flat_map(|attribution| {
        let held_back = hosts.as_ref().map_or(Nanos::ZERO, |hosts| hosts.held_back);
        attribution.findings(timeline, diagnosis.explains_drops_of, held_back)
    }));
    findings.extend(
        envelope
            .preamble
            .as_ref()
            .and_then(|preamble| proxy(preamble, first.frame)),
    );
    let relay = envelope.preamble.as_ref().and_then(Preamble::relay);
    if let Some(side) = relay.or(timeline.geometry.is_relayed().then_some(Side::Server)) {
        look_beyond_relay(&mut findings, side);
    }
    let ca_list = long_ca_list(&mut findings, &reading, &trace, server_flight.bytes);
    findings.extend(ca_list);
    findings.splice(..0, diagnosis.findings);
    Finding::rank(&mut findings);

    let chain = |side: Side| reading.chains[side].as_deref();
    let latency = attribution.map(|_| timeline.end);
    Handshake {
        schema_version: SCHEMA_VERSION,
        transport: trace.transport,
        client: envelope.ends.client.socket(),
        server: envelope.ends.server.socket(),
        start_time: first.at,
        client_hello_time: envelope.client_hello_time,
        client_random: reading.client_random,

        first_frame: first.frame,
        last_frame: last,
        outcome: diagnosis.outcome,
        reached: reading.reached,
        failure: diagnosis.failure,
        hung_us: diagnosis.hung.map(Nanos::as_micros),
        version: reading.version,
        version_name: reading.version.map(version_name),
        cipher_suite: reading.cipher_suite,
        cipher_suite_name: reading.cipher_suite.map(cipher_suite_name),
        group,
        group_name,
        signature_scheme: reading.signature_scheme,
        signature_scheme_name: reading.signature_scheme.map(signature_scheme_name),
        quic_version: envelope.quic_version,
        hello_retry: reading.hello_retry,
        resumed: reading.resumed,
        early_data: reading.early_data,
        ech_offered: reading.ech_offered,
        records,
        server_certificates: chain(Side::Server).map(|chain| chain.certificates.clone()),
        client_certificates: chain(Side::Client).map(|chain| chain.certificates.clone()),
        certificate_compression: chain(Side::Server).and_then(|chain| chain.compression.clone()),
        ocsp_staple_bytes: reading.staple_bytes,
        sct_bytes: reading.sct_bytes,
        server_flight_bytes: server_flight.bytes,
        encrypted_flight_bytes: server_flight.encrypted_bytes,
        chain_estimate: server_flight.chain_estimate,
        wire_bytes: bytes.total(),
        bytes: reading.shares.split(bytes, &context.groups),
        sni: reading.server_name,
        offered: reading.offered,
        post_quantum,
        alpn: reading.alpn,
        messages: reading.messages,
        vantage: timeline.geometry.vantage,
        rtt_us: timeline
            .geometry
            .is_timed
            .then(|| timeline.rtt().as_micros()),
        path,
        wifi: envelope.wifi,
        peer_clock_offset_us: timeline
            .geometry
            .peer_clock
            .filter(|_| timeline.geometry.is_timed)
            .map(|(_, offset)| offset.as_micros()),
        retransmissions: timeline.retransmissions(),
        extra_round_trips: attribution
            .and_then(|attribution| attribution.window_rounds)
            .map(|rounds| rounds + u32::from(reading.hello_retry)),
        latency_us: latency.map(Nanos::as_micros),
        waited_before_us: fallback.map(|(_, waited)| waited.as_micros()),
        phases_us,
        preamble: envelope.preamble,
        causes_us,
        hosts_us: hosts.as_ref().and_then(|hosts| hosts.time),
        oqs_us: hosts.as_ref().and_then(|hosts| hosts.oqs),
        server_sampling_us: (hosts.as_ref())
            .and_then(|hosts| Some(hosts.server_sampling?.as_micros())),
        oqs_origin: hosts.as_ref().and_then(|hosts| hosts.origin.clone()),
        intended_latency_us: hosts
            .as_ref()
            .and_then(|hosts| Some((latency? + hosts.late?).as_micros())),
        operations: hosts.map(|hosts| hosts.operations),
        findings,
        savings: attribution
            .filter(|attribution| attribution.can_be_replayed(timeline))
            .map(|_| Vec::new()),
        flights,
        dropped_frames: match blind_spots.has(BlindSpot::OneWay) {
            true => Vec::new(),
            false => dropped_frames(timeline, attribution.is_some()),
        },

        critical_path: attribution.map(Attribution::steps).unwrap_or_default(),
        predicted_latency_us: None,
        predicted_causes_us: None,
        predicted_range_us: None,
        predicted_last_byte_us: None,
    }
    .with_host_remedies()
}

pub(super) fn hello_frame(observation: &Observation) -> Option<u64> {
    let client = match observation.reading.sent_by(Side::Client).next() {
        Some((_, end)) => end,
        None => observation.trace.hello_start.client + 1,
    };
    let ends = PerSide {
        client,
        server: Offset::ZERO,
    };
    let trace = &observation.trace;
    Some(trace.packets[trace.last_needed(trace.last + 1, ends)?].frame)
}

fn phases(observation: &Observation, latency: Option<Nanos>) -> Phases {
    let connecting =
        (observation.envelope.connecting).map(|time| time.min(latency.unwrap_or(Nanos::MAX)));
    let since_start = |at: Timestamp| at.since(observation.start_time()).or_zero().as_micros();
    Phases {
        tcp: connecting.map(Nanos::as_micros),
        tls: latency.map(|latency| (latency - connecting.unwrap_or_default()).as_micros()),
        first_byte: observation.response.first_byte.map(since_start),
        last_byte: observation.response.last_byte.map(since_start),
    }
}

fn path_facts(
    observation: &Observation,
    timeline: &Timeline,
    attribution: Option<&Attribution>,
) -> PathFacts {
    let has_data = timeline
        .sent_by(Side::Server)
        .any(|(_, packet)| packet.has_data());
    PathFacts {
        segment_bytes: has_data.then_some(timeline.segment.server),
        initial_window: match attribution.and_then(|attribution| attribution.server_window()) {
            Some(InitialWindow::Exactly(segments)) => Some(segments),
            _ => None,
        },
        estimated_bits_per_second: timeline.byte_time.server.bits_per_second(),
        estimated_wire_packets: observation.envelope.wire_packets,
    }
}

fn host_facts(
    observation: &Observation,
    timeline: &Timeline,
    attribution: Option<&Attribution>,
    causes: Option<&Causes>,
    context: &Context,
) -> Option<HostFacts> {
    let (spans, random) = (context.spans.as_ref()?, observation.reading.client_random?);
    let on_path = attribution.map(|attribution| attribution.host_intervals(timeline));
    let facts = spans.facts(random, causes, &on_path.unwrap_or_default())?;
    Some(facts.with_listen_queue(attribution.map_or(Nanos::ZERO, Attribution::ignored)))
}

fn of_the_path(
    timeline: &Timeline,
    context: &Context,
    first_frame: u64,
) -> impl Iterator<Item = Finding> {
    let relay = timeline.geometry.relay.map(|relay| {
        let evidence = Evidence::Relay {
            sign: relay.sign,
            hides_path: timeline.geometry.is_relayed(),
        };
        Finding::of(evidence, relay.frames.to_vec())
    });
    let no_peer = (context.expects_peer && timeline.geometry.peer_clock.is_none())
        .then(|| Finding::of(Evidence::PeerMissing, vec![first_frame]));
    let general = relay.into_iter().chain(no_peer);
    extra_round_trips::spurious_retransmission(timeline)
        .into_iter()
        .chain(general)
}

fn proxy(preamble: &Preamble, frame: u64) -> Option<Finding> {
    let protocol = preamble.protocol.clone();
    (preamble.relay() == Some(Side::Server))
        .then(|| Finding::of(Evidence::Proxy { protocol }, vec![frame]))
}

/// A relay that seems slow waits for what lies beyond it, so profiling the relay would not help.
fn look_beyond_relay(findings: &mut [Finding], relay: Side) {
    for finding in findings {
        if matches!(finding.evidence, Some(Evidence::SlowHost { side, .. }) if side == relay) {
            finding.reinterpret(Evidence::WaitAtRelay { side: relay });
        }
    }
}

/// In a handshake that hung, the last copy of a packet went the way of the others.
fn dropped_frames(timeline: &Timeline, is_complete: bool) -> Vec<u64> {
    let acked = |side: Side| timeline.sent_by(side.other()).map(|(_, ack)| ack.ack).max();
    let acked = PerSide::from_fn(|side| if is_complete { None } else { acked(side) });
    let is_last_try = |packet: &PlacedPacket| {
        let has_arrived = packet.marks.acknowledged || packet.fate.rests_on(Basis::Captured);
        !packet.is_first_copy()
            && !has_arrived
            && acked[packet.from].is_some_and(|acked| acked <= packet.start)
    };
    let dropped = timeline
        .packets
        .iter()
        .filter(|packet| packet.frame > 0 && (packet.is_dropped() || is_last_try(packet)));
    let mut frames: Vec<_> = dropped.map(|packet| packet.frame).collect();
    frames.sort_unstable();
    frames.dedup();
    frames
}
