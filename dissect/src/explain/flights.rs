//! The captured packets of a handshake as bursts, each labelled with what it carries.

use std::borrow::Cow;
use std::ops::Range;

use crate::base::limits::NEARBY;
use crate::base::offset::Offset;
use crate::base::thresholds::SCHEDULING;
use crate::base::time::Ratio;
use crate::model::{Code, Finding, Flight, PerSide, Side};
use crate::observed::trace::{CapturedPacket, Close};
use crate::pki::algorithms::message_name;
use crate::place::Timeline;
use crate::tls::message::FINISHED;
use crate::transport::{Observation, rules_of};

/// A pause of this share of the round trip begins a new burst. A judgement.
const PAUSE: Ratio = Ratio(1, 4);
const CHANGE_CIPHER_SPEC_BYTES: u32 = 6;

/// A flight in the making.
struct Burst<'a> {
    flight: Flight,
    first: &'a CapturedPacket,
    last: &'a CapturedPacket,
    offsets: Range<Offset>,
    /// How its packet ends a handshake that is not complete.
    ending: Option<&'static str>,
}

/// The known parts of one side's stream, in order.
struct Contents<'a> {
    parts: Vec<(Range<Offset>, Cow<'a, str>)>,
    end: Offset,
    /// What to call the bytes beyond `end`.
    rest: &'static str,
}

pub(super) fn of(
    observation: &Observation,
    timeline: &Timeline,
    diagnosis: &[Finding],
) -> Vec<Flight> {
    let contents = PerSide::from_fn(|side| Contents::of(observation, side));
    let labelled = |burst: Burst| Flight {
        label: contents[burst.flight.from].label(&burst),
        ..burst.flight
    };
    bursts(observation, timeline, diagnosis)
        .into_iter()
        .map(labelled)
        .collect()
}

fn bursts<'a>(
    observation: &'a Observation,
    timeline: &Timeline,
    diagnosis: &[Finding],
) -> Vec<Burst<'a>> {
    let trace = &observation.trace;
    let retransmissions = timeline
        .packets
        .iter()
        .filter(|packet| !packet.is_first_copy());
    let mut retransmissions: Vec<_> = retransmissions.map(|packet| packet.frame).collect();
    retransmissions.sort_unstable();
    let mut bursts: Vec<Burst> = Vec::with_capacity(6);
    for (index, packet) in trace.packets[..=trace.last].iter().enumerate() {
        let ending = ending(observation, packet, diagnosis);
        let is_shown = |burst: &Burst| (burst.flight.from, burst.ending) == (packet.from, ending);
        let datagram = trace.datagrams.get(index);
        let is_restart = datagram.is_some_and(|own| own.restart.is_some());
        if packet.is_empty()
            && !is_restart
            && (ending.is_none() || bursts.iter().rev().take(NEARBY).any(is_shown))
        {
            continue;
        }
        let at = packet.at.since(timeline.origin).as_micros();
        let bytes = datagram.map_or(packet.data_bytes(), |_| {
            packet.size.saturating_sub(trace.header_bytes)
        });
        let ending = ending.or(is_restart.then_some("Retry"));
        let retransmitted = retransmissions.binary_search(&packet.frame).is_ok();
        let pause = (timeline.rtt() * PAUSE)
            .max(SCHEDULING)
            .max(timeline.byte_time[packet.from].of(packet.size) * 2);
        let continues = |burst: &&mut Burst| {
            (burst.flight.from, burst.flight.retransmitted) == (packet.from, retransmitted)
                && packet.at.since(burst.last.at) <= pause
                && !burst.last.is_syn()
                && burst.ending.or(ending).is_none()
        };
        if let Some(Burst {
            flight,
            last,
            offsets,
            ..
        }) = bursts.last_mut().filter(continues)
        {
            (flight.end_us, flight.last_frame) = (at, packet.frame);
            flight.packets += 1;
            flight.bytes = flight.bytes.saturating_add(bytes);
            (*last, *offsets) = (
                packet,
                offsets.start.min(packet.start)..offsets.end.max(packet.end),
            );
            continue;
        }
        let flight = Flight {
            from: packet.from,
            start_us: at,
            end_us: at,
            first_frame: packet.frame,
            last_frame: packet.frame,
            packets: 1,
            bytes,
            retransmitted,
            label: String::new(),
        };
        bursts.push(Burst {
            flight,
            first: packet,
            last: packet,
            offsets: packet.offsets(),
            ending,
        });
    }
    bursts
}

fn ending(
    observation: &Observation,
    packet: &CapturedPacket,
    diagnosis: &[Finding],
) -> Option<&'static str> {
    if observation.is_complete() {
        return None;
    }
    let rules = rules_of(observation.trace.transport);
    let abort_signal = observation
        .abort_signal
        .filter(|said| said.frame == packet.frame);
    let is_forgery = |finding: &Finding| {
        finding.code == Code::ForgedReset && finding.frames.contains(&packet.frame)
    };
    match (
        abort_signal.and_then(|said| rules.abort_name(said.how)),
        packet.closes,
    ) {
        (Some(name), _) => Some(name),
        (_, Some(Close::Fin)) => Some("FIN"),
        (_, Some(Close::Reset)) if diagnosis.iter().any(is_forgery) => Some("forged RST"),
        (_, Some(Close::Reset)) => Some("RST"),
        _ => None,
    }
}

impl<'a> Contents<'a> {
    fn of(observation: &'a Observation, side: Side) -> Self {
        let (reading, mut end) = (&observation.reading, observation.trace.hello_start[side]);
        let mut parts = Vec::with_capacity(reading.messages.len());
        if let Some(preamble) = &observation.envelope.preamble {
            parts.push((Offset::FIRST..end, Cow::from(&*preamble.protocol)));
        }
        let (mut is_retry, mut has_finished) = (reading.hello_retry && side == Side::Server, false);
        for (message, message_end) in reading.sent_by(side) {
            let name = if is_retry {
                "HelloRetryRequest".into()
            } else {
                message_name(message.kind)
            };
            // What lies between two messages is record framing and ChangeCipherSpec.
            parts.push((end.max(message_end - message.bytes)..message_end, name));
            (end, is_retry) = (message_end, false);
            has_finished |= message.kind == FINISHED;
        }
        let has_hello = reading.sent_by(side).next().is_some();
        let is_cut_off = !has_hello && !observation.notes.blind_spots.hide_messages();
        let rest = match side {
            _ if has_finished => "application data",
            Side::Client if is_cut_off => "part of the ClientHello",
            Side::Server if is_cut_off => "part of the server's flight",
            _ => "encrypted",
        };
        Self { parts, end, rest }
    }

    fn label(&self, burst: &Burst) -> String {
        let Range { start, end } = burst.offsets;
        let opening = burst.first.is_syn().then_some(if burst.first.is_syn_ack() {
            "SYN-ACK"
        } else {
            "SYN"
        });
        let later = &self.parts[self.parts.partition_point(|(part, _)| part.end <= start)..];
        let parts = later
            .iter()
            .take(NEARBY)
            .take_while(|(part, _)| part.start < end);
        let rest = match end - self.end.max(start) {
            _ if burst.flight.bytes == CHANGE_CIPHER_SPEC_BYTES => Some("ChangeCipherSpec"),
            0..=CHANGE_CIPHER_SPEC_BYTES => None,
            _ if burst.ending == Some("Alert") => None,
            _ => Some(self.rest),
        };
        let mut label = String::with_capacity(80);
        for name in opening
            .into_iter()
            .chain(parts.map(|(_, name)| &**name))
            .chain(rest)
            .chain(burst.ending)
        {
            label.push_str(if label.is_empty() { "" } else { ", " });
            label.push_str(name);
        }
        label
    }
}
