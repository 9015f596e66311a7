//! Real runs, whose planted host time the analysis must find. How much stays unexplained depends
//! on the machine, so `benches/hosts` measures that.

use serde_json::Value;

use crate::support::{Desk, median, number, works_in_namespaces};

pub(crate) fn assert_adds_up(handshake: &Value) {
    for side in ["client", "server"] {
        let parts = handshake["hosts_us"][side].as_object().unwrap();
        assert_eq!(parts.len(), 13);
        assert!(parts.values().all(|part| number(part) >= 0.0));
        let sum: f64 = parts.values().map(number).sum();
        assert!(
            (sum - number(&handshake["causes_us"][side])).abs() < 0.01,
            "{handshake}"
        );
    }
}

fn median_at(handshakes: &[Value], pointer: &str) -> f64 {
    let values = handshakes
        .iter()
        .map(|h| number(h.pointer(pointer).unwrap()));
    median(&values.collect::<Vec<_>>())
}

#[test]
fn a_planted_delay_and_a_slow_log_are_found_in_every_design() {
    if !works_in_namespaces("true") {
        return;
    }
    let planted = "--handshakes 9 --server-delay 20ms --server-log flush --log-delay 10ms";
    for design in [
        "--server-model thread",
        "--server-model pool",
        "--server-model event",
        "--transport quic",
    ] {
        let handshakes = Desk::new().rows(&format!("run --sig p256_mldsa44 {planted} {design}"));
        handshakes.iter().for_each(assert_adds_up);
        let server = |key| median_at(&handshakes, &format!("/hosts_us/server/{key}"));
        assert!(
            (19_500.0..25_000.0).contains(&server("application")),
            "{design}"
        );
        assert!((9_500.0..15_000.0).contains(&server("logging")), "{design}");
        for key in [
            "oqs",
            "classical",
            "symmetric",
            "certificates",
            "tls",
            "syscalls",
        ] {
            assert!(
                median_at(&handshakes, &format!("/hosts_us/client/{key}")) > 0.0,
                "{design} {key}"
            );
        }
        for operation in ["keypair", "encaps", "decaps", "sign", "verify"] {
            assert!(median_at(&handshakes, &format!("/oqs_us/{operation}")) > 0.0);
        }
    }
}

#[test]
fn waiting_behind_other_clients_is_the_worker_queue() {
    if !works_in_namespaces("true") {
        return;
    }
    for model in ["pool", "event"] {
        let flags = "--clients 4 --handshakes 16 --workers 1 --server-delay 40ms";
        let handshakes = Desk::new().rows(&format!("run --server-model {model} {flags}"));
        assert!(
            median_at(&handshakes, "/hosts_us/server/worker_queue") > 39_000.0,
            "{model}"
        );
        assert!(
            median_at(&handshakes, "/hosts_us/server/application") < 50_000.0,
            "{model}"
        );
    }
}

#[test]
fn an_open_loop_counts_from_the_intended_start_too() {
    if !works_in_namespaces("true") {
        return;
    }
    let handshakes = Desk::new().rows("run --arrival-rate 200 --handshakes 20");
    assert_eq!(handshakes.len(), 20);
    for handshake in &handshakes {
        assert!(number(&handshake["intended_latency_us"]) > number(&handshake["latency_us"]));
    }
}

#[test]
fn the_client_sends_one_key_share_and_a_retry_when_asked() {
    if !works_in_namespaces("true") {
        return;
    }
    for transport in ["tcp", "quic"] {
        for (flags, retry) in [
            ("", false),
            ("--hello-retry", true),
            ("--hello-retry --resume", true),
        ] {
            let run = format!("run --handshakes 2 --transport {transport} {flags}");
            for handshake in Desk::new().rows(&run) {
                assert_eq!(handshake["hello_retry"], retry, "{run}");
                assert_eq!(
                    handshake["bytes"]["key_share_unused"],
                    if retry { 32 } else { 0 }
                );
            }
        }
    }
}

#[test]
fn a_response_that_was_cut_off_has_no_last_byte() {
    if !works_in_namespaces("true") {
        return;
    }
    let slow = "run --sig p256 --bandwidth 1mbit --queue 20 --warm-up 0 --duration 100ms";
    for (size, is_whole) in [("20kB", true), ("20MB", false)] {
        let handshakes = Desk::new().rows(&format!("{slow} --response-bytes {size}"));
        let phases = &handshakes[0]["phases_us"];
        assert!(phases["first_byte"].is_number(), "{phases}");
        assert_eq!(phases["last_byte"].is_number(), is_whole, "{phases}");
    }
}
