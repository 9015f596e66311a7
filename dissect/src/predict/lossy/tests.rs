use fastrand::Rng;

use super::*;
use crate::base::byte_time::ByteTime;
use crate::model::Cause;
use crate::sender::exchange::{CapturedDrop, Flight, Role};
use crate::sender::{Constraints, FlightModel, Write};
use Side::{Client, Server};
use Transport::{Dtls, Quic, Tcp};

/// A handshake at an RTT of 40 ms, with so many full packets in the hello and in the server's flight.
fn exchange(transport: Transport, hello: u32, answer: u32) -> Exchange {
    let segment = if transport == Tcp { 1448 } else { 1200 };
    let constraints = Constraints {
        segment,
        window: rules_of(transport).first_burst(10),
        amplification: rules_of(transport).amplification_factor(),
        one_way: Nanos::millis(20),
        ..Constraints::default()
    };
    let syns = [(Client, Role::Opening, 1), (Server, Role::Opening, 1)];
    let flights = (syns.into_iter().filter(|_| transport == Tcp)).chain([
        (Client, Role::Hello, hello * segment),
        (Server, Role::ServerFlight, answer * segment),
        (Client, Role::ClientFlight, 100),
    ]);
    let flight = |(from, role, bytes)| Flight {
        from,
        role,
        model: FlightModel::prompt(bytes, from, constraints.clone()),
    };
    Exchange {
        flights: flights.map(flight).collect(),
        server_hello_bytes: 100,
    }
}

/// What it costs each end, in milliseconds, that these packets are dropped. Each is given by its flight
/// from the last one backwards, its number in that flight, and how often it is dropped.
fn cost(transport: Transport, exchange: Exchange, drops: &[(usize, u32, u32)]) -> [f64; 2] {
    let drop = |&(back, number, copies): &(usize, u32, u32)| {
        let flight = exchange.flights.len() - 1 - back;
        let model = &exchange.flights[flight].model;
        let packets = model.bytes().div_ceil(model.constraints.segment);
        CapturedDrop {
            flight,
            share: (f64::from(number) + 0.5) / f64::from(packets),
            copies,
        }
    };
    let drops = Drops::Captured(drops.iter().map(drop).collect());
    let cost = Trial::new(transport, exchange).unwrap().cost(drops);
    Side::BOTH.map(|side| cost.seen_by[side].handshake.as_micros() / 1e3)
}

const FINISHED: usize = 0;
const ANSWER: usize = 1;
const HELLO: usize = 2;
const SYN_ACK: usize = 3;
const SYN: usize = 4;

#[track_caller]
#[test]
fn without_drops_a_handshake_takes_the_rounds_of_its_flight_model() {
    for (transport, opening) in [(Tcp, 1), (Quic, 0), (Dtls, 0)] {
        for answer in [1, 5, 6, 7, 10, 11, 14, 17, 25] {
            let mut exchange = exchange(transport, 2, answer);
            let place = exchange.flights.len() - 2;
            let model = &mut exchange.flights[place].model;
            model.constraints.amplification = model.constraints.amplification.map(|own| 2 * own);
            let rounds = opening + 1 + i64::from(model.play().arrived.rounds);
            let clean = Trial::new(transport, exchange).unwrap().clean.seen_by;
            let paced = (clean.client.handshake - Nanos::millis(40) * rounds).as_micros() / 1e3;
            let pacing = if transport == Quic && answer > 14 {
                39.0
            } else {
                0.0
            };
            assert!(
                (0.0..=pacing).contains(&paced),
                "{transport} {answer}: {paced}"
            );
        }
    }
}

/// From `tlsprof run --transport quic --sig mldsa87 --rtt 60ms --bandwidth 100Mbit`.
#[test]
fn one_ack_for_a_quick_first_round_does_not_grow_quic_s_window() {
    let mut exchange = exchange(Quic, 2, 19);
    for flight in &mut exchange.flights {
        flight.model.constraints.byte_time = ByteTime::at_rate(100_000_000);
    }
    let clean = Trial::new(Quic, exchange).unwrap().clean.seen_by.client;
    assert_eq!(clean.handshake.0 / Nanos::millis(40).0, 3);
}

#[test]
fn a_drop_costs_tcp_a_round_trip_or_at_the_tail_a_timer_or_in_a_stalled_flight_nothing() {
    let of = |segments, dropped| cost(Tcp, exchange(Tcp, 1, segments), &[(ANSWER, dropped, 1)])[0];
    assert_eq!(of(9, 2), 40.0);
    // With one SACK, RACK first waits for a quarter of the round trip.
    assert_eq!(of(9, 7), 40.0 + 10.0 + 2.0);
    assert_eq!(of(9, 8), 40.0 + 240.0);
    assert_eq!(of(12, 3), 0.0);
    // The window shrinks to 7, so the flight needs two more rounds.
    assert_eq!(of(25, 0), 80.0);
}

#[test]
fn a_lost_syn_costs_a_second_that_only_the_client_sees() {
    let of = |drops: &[_]| cost(Tcp, exchange(Tcp, 1, 3), drops);
    let [client, server] = of(&[(SYN, 0, 1)]);
    assert_eq!(client, 1000.0);
    assert_eq!(server, 0.0);
    // The second timeout is no longer than the first, and a lone hello fits a window of one.
    assert_eq!(of(&[(SYN, 0, 2)])[0], 2000.0);
    assert!(of(&[(SYN_ACK, 0, 1)]).iter().all(|&ms| ms >= 1000.0));
}

#[test]
fn tcp_backs_off_when_a_hello_is_lost_again_and_again() {
    let of = |copies| cost(Tcp, exchange(Tcp, 1, 3), &[(HELLO, 0, copies)])[0];
    // A probe, a timeout, and a timeout of twice the length.
    assert_eq!(of(1), 240.0);
    assert_eq!(of(2), 480.0);
    assert_eq!(of(3), 960.0);
}

#[test]
fn a_lost_finished_delays_the_server_and_over_udp_the_client_s_capture_too() {
    let of = |transport| cost(transport, exchange(transport, 1, 2), &[(FINISHED, 0, 1)]);
    let [client, server] = of(Tcp);
    assert_eq!(client, 0.0);
    assert_eq!(server, 240.0);
    // Three times the first sample of the round trip.
    assert_eq!(of(Quic), [120.0; 2]);
    assert_eq!(of(Dtls), [1000.0; 2]);
}

#[test]
fn quic_waits_a_second_without_a_sample_and_a_round_trip_for_a_hole() {
    let of = |hello, answer, drops: &[_]| cost(Quic, exchange(Quic, hello, answer), drops)[0];
    assert_eq!(of(1, 2, &[(HELLO, 0, 1)]), 999.0);
    // Each timeout sends two probes, and doubles the next one.
    assert_eq!(of(1, 2, &[(HELLO, 0, 2)]), 999.0);
    assert_eq!(of(1, 2, &[(HELLO, 0, 3)]), 3.0 * 999.0);
    assert_eq!(of(2, 6, &[(ANSWER, 1, 1)]), 40.0);
}

/// Every other datagram from the client is lost, and with it the credit that the server waits for.
#[test]
fn a_quic_server_at_its_amplification_limit_depends_on_the_client() {
    let luckiest = |is_limited: bool| {
        let mut exchange = exchange(Quic, 1, 6);
        let limit = &mut exchange.flights[1].model.constraints.amplification;
        *limit = limit.filter(|_| is_limited);
        let trial = Trial::new(Quic, exchange).unwrap();
        let loss = PathLoss::new(PerSide {
            client: "gemodel 100% 100%".parse().unwrap(),
            server: Loss::default(),
        });
        let costs = (0..20).map(|seed| trial.draw(&loss, seed).seen_by.client.handshake);
        (trial.clean.seen_by.client.handshake, costs.min().unwrap())
    };
    let ((limited, limited_cost), (free, free_cost)) = (luckiest(true), luckiest(false));
    assert_eq!([limited, free], [80, 40].map(Nanos::millis));
    assert!(limited_cost > free_cost, "{limited_cost:?}, {free_cost:?}");
}

#[test]
fn dtls_keeps_what_arrived_and_doubles_its_timer() {
    let of = |drops: &[_]| cost(Dtls, exchange(Dtls, 1, 5), drops)[0];
    assert_eq!(of(&[(ANSWER, 1, 1), (ANSWER, 4, 1)]), 1000.0);
    assert_eq!(of(&[(HELLO, 0, 2)]), 3000.0);
}

fn random_exchange(transport: Transport, dice: &mut Rng) -> Exchange {
    let mut exchange = exchange(transport, dice.u32(1..4), dice.u32(1..30));
    if transport != Tcp && dice.bool() {
        let (hello, mut retry) = (exchange.flights[0].clone(), exchange.flights[1].clone());
        retry.model.writes = vec![Write::prompt(100, Cause::Server)];
        let role = if dice.bool() {
            Role::Opening
        } else {
            Role::Refused
        };
        let before = [hello, retry].map(|flight| Flight { role, ..flight });
        exchange.flights.splice(..0, before);
    }
    let byte_time = ByteTime::at_rate(dice.u64(200_000..500_000_000));
    let (one_way, window) = (Nanos::micros(dice.i64(0..200_000)), dice.u32(1..20));
    for flight in &mut exchange.flights {
        let model = &mut flight.model;
        model.writes[0].pause = Nanos::micros(dice.i64(0..3000));
        if flight.role == Role::ServerFlight && dice.bool() {
            model.writes.push(Write {
                pause: Nanos::millis(dice.i64(0..50)),
                blocked: dice.bool(),
                ..Write::prompt(dice.u32(1..5000), Cause::Server)
            });
        }
        let constraints = &mut model.constraints;
        (constraints.byte_time, constraints.one_way) = (byte_time, one_way);
        constraints.nagle = dice.bool().then_some(Nanos::ZERO);
        constraints.window = if transport == Dtls {
            constraints.window
        } else {
            window
        };
    }
    exchange.server_hello_bytes = dice.u32(50..3000);
    exchange
}

/// A sender that forgets a timer would wait for ever.
#[test]
fn every_exchange_recovers_from_mild_loss() {
    let loss = PathLoss::new(PerSide::from_fn(|_| Loss::Random(0.05)));
    for seed in 0..600 {
        let mut dice = Rng::with_seed(seed);
        let transport = [Tcp, Quic, Dtls][seed as usize % 3];
        let exchange = random_exchange(transport, &mut dice);
        let trial = Trial::new(transport, exchange.clone());
        let trial = trial.unwrap_or_else(|| panic!("seed {seed}: {exchange:?}"));
        let trial = trial.with_response(dice.u32(1..40_000)).unwrap_or(trial);
        for draw in 0..5 {
            let cost = trial.draw(&loss, seed * 5 + draw).seen_by.client;
            assert!(
                cost.last_byte < PATIENCE,
                "seed {seed}, {draw}: {exchange:?}"
            );
        }
    }
}

#[test]
fn a_path_that_drops_nearly_everything_leaves_the_draw_unfinished() {
    let loss = PathLoss::new(PerSide::from_fn(|_| Loss::Random(0.999)));
    for transport in [Tcp, Quic, Dtls] {
        let trial = Trial::new(transport, exchange(transport, 2, 12)).unwrap();
        assert!(trial.draw(&loss, 1).is_unfinished(Client));
    }
    assert!(Trial::new(Tcp, exchange(Tcp, 1, 5_000)).is_none());
}
