//! `probe` against each fault that the lab plants.

use serde_json::Value;

use crate::support::{Desk, assert_valid};

/// A chain whose classical flight fits one small packet.
const SMALL_CHAIN: &str = "sig=p256,chain-depth=1";

#[track_caller]
fn assert_verdict(desk: &Desk, settings: &str, verdict: &str) -> Value {
    let ran = desk.run(&format!(
        "probe --lab {settings} --timeout 1s --format json"
    ));
    let result: Value = serde_json::from_str(&ran.out).expect(&ran.err);
    assert_valid("probe", &result);
    assert_eq!(result["verdict"], verdict, "{settings}: {result:#}");
    result
}

#[test]
fn a_healthy_path_is_ready_even_if_narrow_or_lossy() {
    let Some(desk) = Desk::with_lab() else { return };
    for settings in ["rtt=20ms", "mtu=1280", "rtt=5ms,drop=server:2"] {
        assert_verdict(&desk, settings, "ready");
    }
    assert_verdict(&desk, "kx=x25519", "ready-but-classical");
}

#[test]
fn a_black_hole_is_a_matter_of_size() {
    let Some(desk) = Desk::with_lab() else { return };
    let settings = format!("black-hole=1400,{SMALL_CHAIN}");
    let result = assert_verdict(&desk, &settings, "large-packets");
    assert_eq!(result["attempts"][0]["ending"], "complete");
    assert_eq!(result["attempts"][1]["reached"], "hello-sent");

    // A long chain hangs classical clients too.
    let result = assert_verdict(&desk, "black-hole=1400", "large-packets");
    assert_eq!(result["attempts"][0]["ending"], "timed-out");
}

#[test]
fn a_black_hole_that_only_the_servers_flight_meets_is_named() {
    let Some(desk) = Desk::with_lab() else { return };
    assert_verdict(&desk, "mtu=9000,black-hole=2000", "large-answer");
}

#[test]
fn a_middlebox_is_a_matter_of_splitting() {
    let Some(desk) = Desk::with_lab() else { return };
    for (middlebox, ending) in [("drop", "timed-out"), ("reset", "reset")] {
        let result = assert_verdict(&desk, &format!("middlebox={middlebox}"), "split-hello");
        assert_eq!(result["attempts"][3]["ending"], ending);
    }
    let both = "middlebox=reset,black-hole=1400";
    assert_verdict(&desk, both, "large-packets-and-more");
}

#[test]
fn quic_stalls_where_the_flight_is_over_three_times_the_hello() {
    let Some(desk) = Desk::with_lab() else { return };
    for (chain, classical, hybrid) in [
        (SMALL_CHAIN, false, false),
        ("sig=p256,chain-bytes=4500", true, false),
        ("sig=mldsa65", true, true),
    ] {
        let result = desk.json(&format!(
            "probe --lab rtt=10ms,kx=x25519,{chain} --transport quic --timeout 30s"
        ));
        assert_valid("probe", &result);
        assert_eq!(result["verdict"], "ready-but-classical");
        assert_eq!(
            result["classical_amplification_stall"], classical,
            "{result:#}"
        );
        assert_eq!(result["amplification_stall"], hybrid, "{result:#}");
        let datagrams = [0, 1].map(|at| &result["attempts"][at]["hello_datagrams"]);
        assert_eq!(datagrams, [1, 2]);
    }
}

#[test]
fn a_full_listen_queue_is_blamed_on_no_shape() {
    let Some(desk) = Desk::with_lab() else { return };
    let settings = "backlog=1,server-model=pool,workers=1,server-delay=30s";
    let result = assert_verdict(&desk, settings, "inconsistent");
    let last = result["attempts"].as_array().unwrap().last().unwrap();
    assert_eq!(last["reached"], "syn");
}
