//! `compare`, on results with a planted difference.

use serde_json::Value;
use tlsprof_dissect::{Cause, Handshake};

use crate::known::*;
use crate::support::*;

/// 40 ms of round trips, 5 to 15 ms at the server, and a stall of `window_ms(index)`.
fn noisy(seed: u64, count: u64, window_ms: impl Fn(u64) -> f64) -> impl Iterator<Item = Handshake> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(move |index| {
        let server = (Cause::Server, 5.0 + 10.0 * random.f64());
        handshake(
            index,
            "a",
            &[
                (Cause::Propagation, 40.0),
                server,
                (Cause::Window, window_ms(index)),
            ],
        )
    })
}

/// A change in milliseconds, and the ends of its interval.
fn change(json: &Value, statistic: &str, measure: &str) -> [Option<f64>; 3] {
    let mut changes = json["changes"].as_array().unwrap().iter();
    let change = changes
        .find(|c| c["statistic"] == statistic && c["measure"] == measure)
        .unwrap();
    ["change", "change_low", "change_high"].map(|field| change[field].as_f64().map(|us| us / 1e3))
}

#[test]
fn a_planted_stall_explains_the_difference() {
    let desk = Desk::with_stall();
    desk.store("before.jsonl", noisy(1, 200, |_| 0.0));
    desk.store("after.jsonl", noisy(2, 200, |_| 20.0));
    let json = desk.json("compare before.jsonl after.jsonl --report page");
    let [_, low, high] = change(&json, "p50", "latency_us").map(Option::unwrap);
    assert!(
        low < 20.0 && high > 20.0 && high - low < 3.0,
        "{low} to {high}"
    );
    assert!((change(&json, "slowest", "window_us")[0].unwrap() - 20.0).abs() < 1e-6);
    let text = desk.ok("compare before.jsonl after.jsonl");
    assert_says(&text, "because of window stalls (+20.0 ms).");
    assert_fits_a_terminal(&text);
    assert!(
        desk.text("page/charts/before-after.csv")
            .contains("\"Typical, after\",40,0,20,")
    );
    desk.exits(
        "compare before.jsonl after.jsonl --max-regression 10%",
        1,
        "median latency rose",
    );
    desk.ok("compare before.jsonl after.jsonl --max-regression 60%");
    desk.ok("compare after.jsonl before.jsonl --max-regression 0");
    let csv = desk.ok("compare before.jsonl after.jsonl --format csv");
    assert_eq!(
        csv.lines().count(),
        json["changes"].as_array().unwrap().len() + 1
    );
}

#[test]
fn spans_say_what_a_slower_host_was_doing() {
    let desk = Desk::with_stall();
    for (name, ms) in [("before.jsonl", 10.0), ("after.jsonl", 30.0)] {
        desk.store(
            name,
            [with_spans(handshake(
                0,
                "a",
                &[(Cause::Propagation, 40.0), (Cause::Server, ms)],
            ))],
        );
    }
    let text = desk.ok("compare before.jsonl after.jsonl");
    assert_says(
        &text,
        "because of the server (+20.0 ms, mostly waiting for a CPU).",
    );
    assert_says(&text, "server: post-quantum calls 1.00 ms 3.00 ms +2.00 ms");
}

#[test]
fn noise_is_not_a_regression() {
    let desk = Desk::with_stall();
    desk.store("before.jsonl", noisy(3, 200, |_| 0.0));
    desk.store("after.jsonl", noisy(4, 200, |_| 0.0));
    for sides in ["before.jsonl after.jsonl", "after.jsonl before.jsonl"] {
        assert_says(
            &desk.ok(&format!("compare {sides} --max-regression 0")),
            "no clear change",
        );
    }
}

#[test]
fn a_change_in_the_tail_alone_is_told() {
    let desk = Desk::with_stall();
    desk.store("before.jsonl", noisy(3, 200, |_| 0.0));
    desk.store(
        "after.jsonl",
        noisy(3, 200, |index| if index % 10 == 0 { 100.0 } else { 0.0 }),
    );
    assert_says(&desk.ok("compare before.jsonl after.jsonl"), "but p95 rose");
    desk.exits(
        "compare before.jsonl after.jsonl --max-regression 10%",
        1,
        "p95 latency rose",
    );
}

/// More handshakes than are resampled. Theory gives the interval of a difference of means.
#[test]
fn intervals_narrow_with_the_whole_count() {
    const COUNT: u64 = 8_000;
    let desk = Desk::with_stall();
    desk.store("side.jsonl", noisy(5, COUNT, |_| 0.0));
    let [_, low, high] = change(
        &desk.json("compare side.jsonl side.jsonl"),
        "mean",
        "latency_us",
    );
    let expected = 2.0 * 1.96 * (2.0 * (100.0 / 12.0) / COUNT as f64).sqrt();
    let width = high.unwrap() - low.unwrap();
    assert!(
        (width / expected - 1.0).abs() < 0.15,
        "{width} against {expected}"
    );
}

#[test]
fn a_capture_compares_with_its_stored_results() {
    let desk = Desk::with_stall();
    desk.ok("analyze stall.pcap --keylog stall.keys --format json --output stored.json");
    let json = desk.json("compare stored.json stall.pcap --keylog stall.keys --max-regression 1%");
    let [change, low, _] = change(&json, "p50", "latency_us");
    assert!(change.unwrap().abs() < 1e-6);
    assert_eq!(low, None, "one handshake gives no interval");
}

#[test]
fn a_side_without_a_complete_handshake_never_passes() {
    let desk = Desk::with_stall();
    desk.store("failed.jsonl", [failed("a")]);
    desk.exits(
        "compare stall.pcap failed.jsonl",
        2,
        "failed.jsonl has no complete handshake",
    );
    desk.exits(
        "compare stall.pcap failed.jsonl --max-regression 10%",
        1,
        "no complete handshake",
    );
}

#[test]
fn a_different_path_or_algorithm_is_named_with_the_answer() {
    let desk = Desk::new();
    let store = |name: &str, rtt_ms: f64, signature: Option<&'static str>| {
        let mut one = handshake(
            0,
            "a",
            &[(Cause::Propagation, 2.0 * rtt_ms), (Cause::Server, 1.0)],
        );
        one.signature_scheme_name = signature.map(Into::into);
        desk.store(name, [one]);
    };
    store("old", 20.0, Some("ed25519"));
    store("new", 20.5, Some("mldsa65"));
    store("far", 60.0, Some("mldsa65"));
    store("keyless", 20.0, None);
    let said = |after: &str| desk.json(&format!("compare old {after}"))["explanation"].to_string();
    assert_says(
        &said("far"),
        "The paths differ: the median RTT went from 20.0 ms to 60.0 ms.",
    );
    assert_says(&said("far"), "cannot be put down to the algorithms alone");
    assert_says(&said("new"), "The signature went from ed25519 to mldsa65.");
    assert!(!said("new").contains("RTT") && !said("keyless").contains("went from"));
}
