//! What the published studies need of the lab, and their figures beside ours.

use crate::support::schemas::strictly_validate;
use crate::support::{Desk, assert_says, millis, number};

#[test]
fn a_sweep_sets_published_figures_beside_its_own_and_the_prediction() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    let scenario = r#"
        source = "A paper"
        transport = "quic"
        sig = "p256"
        rtt = "150ms"
        handshakes = 1
        warm-up = 0
        case = [{ name = "plain" }, { name = "Retry", quic-retry = true }, { name = "BBR", congestion = "bbr" }]
        published = [{ latency-p50 = "155ms" }]"#;
    desk.write("s.toml", scenario);
    assert_says(&desk.ok("run s.toml --out s"), "They are from A paper.");
    let stored: serde_json::Value = serde_json::from_str(&desk.text("s/sweep.json")).unwrap();
    strictly_validate("sweep", &stored).unwrap();
    for (figure, round_trips) in stored["published"]
        .as_array()
        .unwrap()
        .iter()
        .zip([1.0, 2.0])
    {
        assert_eq!(millis(&figure["published_us"]), 155.0);
        assert_eq!(millis(&figure["predicted_us"]).round(), 150.0 * round_trips);
        assert_eq!(
            (millis(&figure["measured_us"]) / 150.0).floor(),
            round_trips
        );
    }
    assert!(stored["published"][2]["predicted_us"].is_null());
    assert!(desk.path("s/charts/published-latency-p50.svg").exists());
}

#[test]
fn a_padded_hello_and_offloaded_packets_cross_the_link() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    desk.succeeds(
        "run --hello-bytes 9kB --offload --rtt 2ms --response-bytes 100kB --handshakes 2 --out r",
    );
    for row in desk.handshakes("r") {
        assert!((8900.0..=9000.0).contains(&number(&row["messages"][0]["bytes"])));
        assert!(row["phases_us"]["last_byte"].is_number(), "{row}");
        assert!(
            crate::support::has_finding(&row, "capture-offload"),
            "{row}"
        );
    }
}

#[test]
fn the_largest_published_flights_are_within_what_rustls_reads() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    let flags = "run --dry-run --sig slhdsa_sha2_192f --issuer-sig p256 --chain-depth 1";
    desk.succeeds(&format!("{flags} --chain-bytes 32731"));
    assert_says(
        &desk.fails(&format!("{flags} --chain-bytes 32730")),
        "rustls accepts at most",
    );
}
