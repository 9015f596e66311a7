//! Turns an attributed handshake into the flights that the sender model can play again.

use super::attribution::Attribution;
use crate::model::{Cause, PerSide, Side, Transport, Vantage};
use crate::place::{Geometry, Timeline};
use crate::predict::whatif::{DropCount, Leg, Messages, Replay};
use crate::sender::exchange::{CapturedDrop, Role};
use crate::sender::{FlightModel, InitialWindow, Transfer};
use crate::transport::Observation;

/// The causes that a predicted remedy can take time from.
const AVOIDABLE: [Cause; 4] = [
    Cause::Window,
    Cause::Transmission,
    Cause::Nagle,
    Cause::Loss,
];

/// Whether any remedy could save time. Most handshakes have none, and are spared the model.
pub(super) fn has_remedies(attribution: &Attribution, observation: &Observation) -> bool {
    let spent = attribution.spent();
    let last = attribution.senders.transfers().last();
    observation.reading.hello_retry
        || last.is_some_and(|last| last.from == Side::Server)
        || AVOIDABLE.iter().any(|&cause| spent[cause].is_positive())
}

/// None where the capture does not show the round trips.
pub(super) fn of(
    timeline: &Timeline,
    attribution: &Attribution,
    observation: &Observation,
) -> Option<Replay> {
    use Role::*;
    let (transfers, reading) = (attribution.senders.transfers(), &observation.reading);
    let last = transfers
        .last()
        .filter(|_| attribution.can_be_replayed(timeline))?;
    let backwards = [
        ServerFinished,
        ClientFlight,
        ServerFlight,
        Hello,
        Refused,
        Refused,
    ];
    let backwards =
        &backwards[usize::from(last.from == Side::Client)..if reading.hello_retry { 6 } else { 4 }];
    let role = |number: usize| {
        *backwards
            .get(transfers.len() - 1 - number)
            .unwrap_or(&Opening)
    };
    let server_flight = (0..transfers.len()).find(|&number| role(number) == ServerFlight);
    let openssl = server_flight.and_then(|number| {
        let flight = &transfers[number];
        Messages::of(
            observation,
            flight.offsets.clone(),
            timeline.segment.server,
            attribution.senders.unhindered_ends(number).into_iter(),
        )
    });
    let leg = |(number, transfer): (usize, &Transfer)| {
        let mut flight = attribution.senders.model(number);
        if let Some(messages) = openssl.as_ref().filter(|_| role(number) == ServerFlight) {
            flight.rewrite(&messages.writes());
        }
        if let Some(InitialWindow::AtLeast(_)) = attribution.senders.window(number, true) {
            widen_window(&mut flight, timeline, transfer);
        }
        Leg {
            from: transfer.from,
            role: role(number),
            flight,
            drops: dropped_packets(timeline, transfer, number),
            spent: Default::default(),
        }
    };
    let chain = reading.chains.server.as_ref();
    Some(Replay {
        transport: timeline.transport,
        legs: transfers.iter().enumerate().map(leg).collect(),
        openssl,
        position: position(&timeline.geometry),
        response_bytes: observation.response.bytes,
        drops: drops(timeline, transfers),
        shares: reading.shares.used(),
        compression_saving: chain.map_or(0, |chain| chain.compression_saving()),
    })
}

/// Rule: a window that no stall revealed was large enough for the flight to leave as soon as it did.
/// Otherwise a prediction would save round trips that the handshake never spent.
fn widen_window(flight: &mut FlightModel, timeline: &Timeline, transfer: &Transfer) {
    let sent = |index: Option<&usize>| index.map(|&index| timeline.packets[index].sent);
    let (Some(first), Some(last)) = (sent(transfer.firsts.first()), sent(transfer.firsts.last()))
    else {
        return;
    };
    let rounds = ((last - first).0 as f64 / timeline.rtt().0.max(1) as f64).round() as u32;
    let assumed = flight.constraints.window;
    let windows = Vec::from_iter(assumed..=transfer.firsts.len() as u32);
    let too_small = windows.partition_point(|&window| {
        flight.constraints.window = window;
        flight.play().arrived.rounds > rounds
    });
    flight.constraints.window = windows.get(too_small).copied().unwrap_or(assumed);
}

/// Each with the retransmissions of it that were dropped too.
fn dropped_packets(timeline: &Timeline, transfer: &Transfer, flight: usize) -> Vec<CapturedDrop> {
    let bytes = |index: &usize| f64::from(timeline.packets[*index].size.max(1));
    let all: f64 = transfer.firsts.iter().map(bytes).sum();
    let (mut drops, mut end) = (Vec::new(), 0.0);
    for index in &transfer.firsts {
        end += bytes(index);
        if timeline.packets[*index].is_dropped() {
            let copies = (timeline.packets.iter()).filter(|own| own.original == Some(*index));
            drops.push(CapturedDrop {
                flight,
                share: (end - bytes(index) / 2.0) / all,
                copies: 1 + copies.take_while(|own| own.is_dropped()).count() as u32,
            });
        }
    }
    drops
}

/// The last flight's drops do not show, nor the first's before the capture point.
fn drops(timeline: &Timeline, transfers: &[Transfer]) -> DropCount {
    // One capture of QUIC shows half as many drops again as there were, so it gives no rate.
    if timeline.transport == Transport::Quic {
        return DropCount::default();
    }
    let unseen = usize::from(!timeline.geometry.captured_at.client);
    let shown = transfers[..transfers.len() - 1].iter().skip(unseen);
    let mut count = DropCount::default();
    for packet in shown.flat_map(|transfer| &transfer.firsts) {
        let packet = &timeline.packets[*packet];
        count.packets += 1;
        count.dropped += u64::from(packet.is_dropped() && !packet.marks.ignored);
    }
    count
}

fn position(geometry: &Geometry) -> f64 {
    let PerSide { client, server } = geometry.distance;
    let at_client =
        geometry.captured_at.client && client <= server || geometry.vantage == Some(Vantage::Local);
    if at_client || !(client + server).is_positive() {
        0.0
    } else {
        client.0 as f64 / (client + server).0 as f64
    }
}
