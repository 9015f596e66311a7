//! The captured packets of a handshake as bursts, each labelled with what it carries.

use crate::algorithms::message_name;
use crate::time::{MILLI, micros};
use crate::timeline::{Seen, Timeline, Trace};
use crate::{Flight, Handshake, Side, Transport};

/// A flight in the making, with the offsets that it spans.
struct Burst {
    flight: Flight,
    first: Seen,
    last: Seen,
    offsets: (u32, u32),
}

pub(crate) fn flights(
    trace: &Trace,
    timeline: &Timeline,
    handshake: &Handshake,
    message_ends: &[u32],
) -> Vec<Flight> {
    let repeats: Vec<_> = timeline
        .passages
        .iter()
        .filter(|p| p.repeats.is_some())
        .map(|p| p.frame)
        .collect();
    let mut bursts: Vec<Burst> = Vec::with_capacity(6);
    for seen in trace.packets[..=trace.last]
        .iter()
        .filter(|seen| !seen.is_empty())
    {
        let at = micros(seen.at - timeline.origin);
        let bytes = match trace.transport {
            Transport::Tcp => seen.data_bytes(),
            Transport::Quic => seen.size.saturating_sub(trace.header_bytes),
        };
        let retransmitted = repeats.contains(&seen.frame);
        let pause = (timeline.rtt() / 4)
            .max(MILLI)
            .max(2 * timeline.transmission(seen.from, seen.size));
        let continues = |burst: &&mut Burst| {
            (burst.flight.from, burst.flight.retransmitted) == (seen.from, retransmitted)
                && seen.at - burst.last.at <= pause
                && !burst.last.is_syn()
        };
        if let Some(Burst {
            flight,
            last,
            offsets,
            ..
        }) = bursts.last_mut().filter(continues)
        {
            (flight.end_us, flight.last_frame) = (at, seen.frame);
            flight.packets += 1;
            flight.bytes = flight.bytes.saturating_add(bytes);
            (*last, *offsets) = (*seen, (offsets.0.min(seen.start), offsets.1.max(seen.end)));
            continue;
        }
        let flight = Flight {
            from: seen.from,
            start_us: at,
            end_us: at,
            first_frame: seen.frame,
            last_frame: seen.frame,
            packets: 1,
            bytes,
            retransmitted,
            label: String::new(),
        };
        bursts.push(Burst {
            flight,
            first: *seen,
            last: *seen,
            offsets: (seen.start, seen.end),
        });
    }
    let labelled = |burst: Burst| Flight {
        label: label(&burst, trace, handshake, message_ends),
        ..burst.flight
    };
    bursts.into_iter().map(labelled).collect()
}

fn label(burst: &Burst, trace: &Trace, handshake: &Handshake, message_ends: &[u32]) -> String {
    let (from, (start, end)) = (burst.first.from, burst.offsets);
    let mut label = String::with_capacity(80);
    let mut add = |part: &str| {
        label.push_str(if label.is_empty() { "" } else { ", " });
        label.push_str(part);
    };
    if burst.first.is_syn() {
        add(if burst.first.ack == 0 {
            "SYN"
        } else {
            "SYN-ACK"
        });
    }
    let mut known = trace.hello_start[from];
    if start.max(1) < known.min(end) {
        add(handshake
            .preamble
            .as_ref()
            .map_or("Retry", |preamble| &preamble.protocol));
    }
    let mut retry = handshake.hello_retry && from == Side::Server;
    for (message, &message_end) in handshake
        .messages
        .iter()
        .zip(message_ends)
        .filter(|(m, _)| m.from == from)
    {
        // What lies between two messages is record framing and ChangeCipherSpec.
        let message_start = known.max(message_end.saturating_sub(message.bytes));
        if message_start < end && start < message_end {
            add(&if retry {
                "HelloRetryRequest".into()
            } else {
                message_name(message.kind)
            });
        }
        (known, retry) = (message_end, false);
    }
    let unread = end.saturating_sub(known.max(start));
    let finished = handshake
        .messages
        .iter()
        .any(|m| m.from == from && m.kind == crate::tls::message::FINISHED);
    match unread {
        _ if burst.flight.bytes == 6 => add("ChangeCipherSpec"),
        0..=6 => {}
        _ if finished => add("application data"),
        _ => add("encrypted"),
    }
    label
}
