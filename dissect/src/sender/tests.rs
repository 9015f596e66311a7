use fastrand::Rng;

use super::*;
use crate::base::byte_time::ByteTime;
use crate::base::time::Nanos;
use crate::model::Cause;

const RTT: Nanos = Nanos::millis(40);

fn flight(writes: &[u32], window: u32, amplification: Option<u32>) -> FlightModel {
    FlightModel {
        writes: (writes
            .iter()
            .map(|&bytes| Write::prompt(bytes, Cause::Server)))
        .collect(),
        constraints: Constraints {
            segment: 1448,
            header: 52,
            window,
            amplification,
            one_way: RTT / 2,
            ..Constraints::default()
        },
    }
}

fn random_flight(dice: &mut Rng) -> FlightModel {
    let writes: Vec<_> = (0..dice.usize(1..6)).map(|_| dice.u32(1..15_000)).collect();
    let amplification = dice.bool().then(|| 3 * dice.u32(1..5));
    let longest_pause = if dice.bool() { 3000 } else { 0 };
    let mut model = flight(&writes, dice.u32(1..30), amplification);
    model
        .writes
        .iter_mut()
        .for_each(|write| write.pause = Nanos::micros(dice.i64(0..=longest_pause)));
    let constraints = &mut model.constraints;
    if dice.bool() {
        constraints.byte_time = ByteTime::at_rate(dice.u64(200_000..50_000_000));
        constraints.return_byte_time = constraints.byte_time;
    }
    if dice.u8(..4) == 0 {
        constraints.receive_window = vec![(0, dice.u32(3000..30_000))];
    }
    model
}

/// `improve` must never make a flight later by more than the headers of the segments that it
/// adds: writes that no longer wait do not merge.
fn assert_never_slower(improve: impl Fn(&mut FlightModel, &mut Rng)) {
    for seed in 0..3000 {
        let mut dice = Rng::with_seed(seed);
        let before = random_flight(&mut dice);
        let mut after = before.clone();
        improve(&mut after, &mut dice);
        let (was, is) = (before.play(), after.play());
        let headers = after.constraints.header * is.segments.saturating_sub(was.segments);
        let slack = after.constraints.byte_time.of(headers) + Nanos::micros(1);
        assert!(
            is.arrived.at <= was.arrived.at + slack,
            "seed {seed}: {before:?}, then {after:?}"
        );
    }
}

#[test]
fn a_larger_window_is_never_slower() {
    assert_never_slower(|model, dice| model.constraints.window += dice.u32(1..5));
}

#[test]
fn a_shorter_flight_is_never_slower() {
    assert_never_slower(|model, dice| {
        // ACKs come by whole segments. Moving their ends against a receive window or a host's
        // pause can cost a flight the wait for one more, as it does in Linux.
        let is_prompt = model.writes.iter().all(|write| write.pause == Nanos::ZERO);
        if is_prompt && model.constraints.receive_window.is_empty() {
            model.grow(-dice.i64(1..3000));
        }
    });
}

#[test]
fn a_faster_link_is_never_slower() {
    assert_never_slower(|model, dice| {
        let constraints = &mut model.constraints;
        let rate = constraints
            .byte_time
            .bits_per_second()
            .map(|rate| rate as u64 + dice.u64(1..5_000_000));
        constraints.byte_time = rate.map(ByteTime::at_rate).unwrap_or_default();
        constraints.return_byte_time = constraints.byte_time;
    });
}

/// `fixtures/planted/cwnd_mldsa87_iw40` shows these records leaving as 17 segments.
#[test]
fn openssls_writes_waste_places_in_the_window() {
    let writes = openssl_writes([1215, 6, 28, 15_023, 4657, 74]);
    assert_eq!(writes, [4096, 12_176, 4657, 74]);
    let rounds = |window| flight(&writes, window, None).play().arrived.rounds;
    assert_eq!([15, 16, 17].map(rounds), [1, 1, 0]);
}

/// From `tlsprof run --transport quic --rtt 60ms --sig mldsa65`, whose 14 datagrams may leave six
/// at first. quinn's first burst is one less than its `--initcwnd`.
#[test]
fn a_window_that_the_amplification_limit_left_unfilled_does_not_grow() {
    let rounds = |window| flight(&[14 * 1448], window, Some(6)).play().arrived.rounds;
    assert_eq!(
        [2, 3, 4, 6, 7, 8, 9, 19].map(rounds),
        [2, 2, 2, 2, 2, 1, 1, 1]
    );
}

#[test]
fn a_window_grows_only_while_it_is_used() {
    let after = |segments: u32| flight(&[segments * 1448], 10, None).window_after();
    assert_eq!([2, 5, 8, 11, 25].map(after), [10, 10, 16, 20, 30]);
}
