//! What a change would do: `whatif`. Each prediction is held against a diagram with that change.

use std::time::Duration;

use tlsprof_dissect::Remedy;
use tlsprof_dissect::whatif::{Change, Predictor};

use crate::prelude::*;

fn predicted_ms(verdict: &crate::diagram::Verdict, set: impl Fn(&mut Change)) -> f64 {
    let mut change = Change::default();
    set(&mut change);
    Predictor::default()
        .predict(
            &verdict.handshake,
            verdict.replay.as_ref().unwrap(),
            &change,
        )
        .unwrap()
        .total()
        / 1e3
}

#[track_caller]
fn assert_predicts(before: &Diagram, set: impl Fn(&mut Change), after: &Diagram) {
    for (before, after) in before.at_each_end().iter().zip(after.at_each_end()) {
        let (predicted, real) = (
            predicted_ms(before, &set),
            after.handshake.latency_us.unwrap() / 1e3,
        );
        assert!(
            (predicted - real).abs() < 1.5,
            "{predicted} ms for {real} {before}"
        );
    }
}

fn stalled() -> Diagram {
    Diagram::after_hello(
        "
          61 < 1-10
          81 > ACK
         101 < 11-14
         121 > ACK
         122 > finished",
    )
}

#[test]
fn a_window_that_holds_the_flight_saves_its_round_and_one_segment_less_does_not() {
    let fitting = Diagram::after_hello(
        "
          61 < 1-14
          81 > ACK
          82 > finished",
    );
    assert_predicts(
        &stalled(),
        |change| change.initial_window = Some(14),
        &fitting,
    );
    assert_predicts(
        &stalled(),
        |change| change.initial_window = Some(13),
        &stalled(),
    );
    assert_predicts(
        &fitting,
        |change| change.initial_window = Some(10),
        &stalled(),
    );
}

#[test]
fn every_round_trip_follows_the_path_and_the_hosts_do_not() {
    let near = Diagram::tcp(
        10,
        "
           0 > SYN
           5 < SYN
          10 > ACK
          10 > hello
          15 < ACK
          16 < 1-10
          21 > ACK
          26 < 11-14
          31 > ACK
          32 > finished",
    );
    assert_predicts(
        &stalled(),
        |change| change.rtt = Some(Duration::from_millis(10)),
        &near,
    );
}

#[test]
fn a_tail_probe_takes_two_round_trips_and_a_fixed_timer() {
    let far = Diagram::after_hello(
        "
          61 < 1-4
          61 < 5 lost
          81 > ACK
         341 < 5
         361 > ACK
         362 > finished",
    );
    let near = Diagram::tcp(
        10,
        "
           0 > SYN
           5 < SYN
          10 > ACK
          10 > hello
          15 < ACK
          16 < 1-4
          16 < 5 lost
          21 > ACK
         236 < 5
         241 > ACK
         242 > finished",
    );
    assert_predicts(
        &far,
        |change| change.rtt = Some(Duration::from_millis(10)),
        &near,
    );
}

#[test]
fn the_remedies_of_a_handshake_are_those_that_would_save_time() {
    let saved = |diagram: Diagram| {
        let savings = diagram.at_client().handshake.savings.unwrap().into_iter();
        savings
            .map(|saving| (saving.remedy, (saving.saving_us / 1e3).round() as i64))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        saved(stalled()),
        [
            (Remedy::Initcwnd20, 40),
            (Remedy::Initcwnd40, 40),
            (Remedy::Resume, 40)
        ]
    );
    assert_eq!(
        saved(Diagram::after_hello(
            "
          61 < 1-3
          81 > ACK
          82 > finished"
        )),
        []
    );
}

#[test]
fn a_larger_window_or_a_faster_link_is_never_predicted_to_be_slower() {
    let amplified = Diagram::quic(
        60,
        "
           0 > hello1
           0 > hello2
          31 < 1-6
          61 > ACK
          91 < 7-14
         122 > finished
         152 < done",
    );
    for verdict in [stalled().at_client(), amplified.at_client()] {
        let by_window = (1..40)
            .map(|window| predicted_ms(&verdict, |change| change.initial_window = Some(window)));
        let by_rate = (1..40).map(|rate| {
            predicted_ms(&verdict, |change| {
                change.bits_per_second = Some(rate * 250_000)
            })
        });
        for latencies in [by_window.collect::<Vec<_>>(), by_rate.collect()] {
            assert!(
                latencies.is_sorted_by(|before, after| *after <= before + 0.01),
                "{latencies:?}"
            );
            assert!(latencies[0] > latencies[38] + 50.0, "{latencies:?}");
        }
    }
}
