//! The tail on a lossy path, from a clean capture and from a certificate file.

use serde_json::Value;

use crate::support::*;

const CLEAN: &str = "clean_ecdsa.client.pcap --keylog clean_ecdsa.keys";

fn under_loss(desk: &Desk, arguments: &str) -> Value {
    desk.json(&format!("whatif {arguments}"))["summary"]["under_loss"].take()
}

/// Paquin, Stebila and Tamvada measured these at 78.7 ms and 10%, with P-256 and one certificate.
#[test]
fn one_clean_handshake_gives_the_published_tail() {
    let desk = Desk::in_fixtures("planted");
    let result = desk.json(&format!("whatif {CLEAN} --kx p256 --rtt 78.7ms --loss 10%"));
    let summary = &result["summary"];
    let predicted = &summary["predicted"]["latency_us"];
    assert_eq!(predicted["count"], 10_000);
    assert!(
        (millis(&predicted["p95"]) / 1467.0 - 1.0).abs() < 0.1,
        "{predicted}"
    );
    assert!(
        (millis(&predicted["p50"]) - 160.0).abs() < 5.0,
        "{predicted}"
    );
    assert_eq!(*predicted, summary["under_loss"]["latency_us"]["changed"]);
    adds_up_to_its_prediction(&result["handshakes"][0]);
}

fn adds_up_to_its_prediction(row: &Value) {
    let causes = row["predicted_causes_us"].as_object().unwrap();
    let sum: f64 = causes.values().map(number).sum();
    assert!((sum - number(&row["predicted_latency_us"])).abs() < 1.0);
}

#[test]
fn the_loss_and_the_change_are_told_apart() {
    let desk = Desk::in_fixtures("planted");
    let alone = under_loss(&desk, &format!("{CLEAN} --loss 3%"))["latency_us"].take();
    let both = under_loss(&desk, &format!("{CLEAN} --loss 3% --sig mldsa87"))["latency_us"].take();
    assert_eq!(
        (&alone["today"], &alone["loss_cost"]),
        (&both["today"], &both["loss_cost"])
    );
    assert_eq!(alone["change_cost"]["p95"], 0.0);
    // A lost SYN or SYN-ACK, in 6% of the draws, costs a second. The chain costs a round trip of 50 ms.
    assert!(
        (1000.0..1100.0).contains(&millis(&alone["loss_cost"]["p95"])),
        "{alone}"
    );
    assert!(
        (millis(&both["change_cost"]["p50"]) - 50.0).abs() < 2.0,
        "{both}"
    );
    assert!(millis(&both["change_cost"]["p75"]) > 75.0, "{both}");
}

#[test]
fn percentiles_depend_on_neither_addresses_nor_start_times() {
    let desk = Desk::new();
    let mut capture = std::fs::read(fixture("planted/clean_ecdsa.client.pcap")).unwrap();
    desk.write("a.pcap", &capture);
    // In a pcap file of raw IPv4: a day later, and from and to other networks.
    let word = |bytes: &[u8], at: usize| u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap());
    let mut at = 24;
    while at < capture.len() {
        let later = word(&capture, at) + 86_400;
        capture[at..at + 4].copy_from_slice(&later.to_le_bytes());
        (capture[at + 16 + 13], capture[at + 16 + 17]) = (77, 77);
        at += 16 + word(&capture, at + 8) as usize;
    }
    desk.write("b.pcap", capture);
    let [a, b] = ["a", "b"].map(|name| desk.json(&format!("whatif {name}.pcap --loss 2%")));
    assert_ne!(a["handshakes"][0]["client"], b["handshakes"][0]["client"]);
    assert!(a["summary"]["under_loss"].is_object());
    assert_eq!(a["summary"]["under_loss"], b["summary"]["under_loss"]);
}

#[test]
fn direction_and_bursts_change_the_tail() {
    let desk = Desk::in_fixtures("planted");
    let at_server = "whatif clean_ecdsa.server.pcap --format json";
    let tail = |flag: &str, loss: &str| {
        let output = desk.command(at_server).args([flag, loss]).output().unwrap();
        let mut result: Value = serde_json::from_slice(&output.stdout).unwrap();
        result["summary"]["under_loss"].take()
    };
    // The server never sees a lost SYN, but does wait for a lost SYN-ACK.
    let (up, down) = (tail("--client-loss", "7%"), tail("--server-loss", "7%"));
    assert!(millis(&up["latency_us"]["changed"]["p95"]) < 700.0, "{up}");
    assert!(millis(&up["client_latency_us"]["p95"]) > 1000.0, "{up}");
    assert!(
        millis(&down["latency_us"]["changed"]["p95"]) > 1000.0,
        "{down}"
    );
    // At the same rate, bursts hit retransmissions too, and so lengthen the far tail.
    let bursts = tail("--server-loss", "gemodel 1.5% 20%");
    let at = |tail: &Value, at: &str| millis(&tail["latency_us"]["changed"][at]);
    assert!(at(&bursts, "p99") > 2.0 * at(&down, "p99"), "{bursts}");
}

#[test]
fn a_certificate_file_gives_the_tail_of_its_capture() {
    let desk = Desk::in_fixtures("planted");
    let captured = "clean_mldsa44.client.pcap --keylog clean_mldsa44.keys";
    let predicted = under_loss(&desk, &format!("{captured} --rtt 80ms --loss 5%"));
    let chain = desk.row("chain clean_mldsa44.chain.pem --rtt 80ms --loss 5%");
    let from_file = &chain["under_loss"]["tcp"]["latency_us"];
    for at in ["p50", "p75", "p90", "p95"] {
        let from_capture = millis(&predicted["latency_us"]["changed"][at]);
        assert!(
            (millis(&from_file[at]) / from_capture - 1.0).abs() < 0.05,
            "{at}: {chain}"
        );
    }
    assert_eq!(chain["basis"], "predicted");
    assert!(desk.row("chain clean_mldsa44.chain.pem")["under_loss"].is_null());
}

#[test]
fn a_plan_has_each_option_s_tail() {
    let desk = Desk::in_fixtures("chains");
    let path = "--server-loss 0.5% --rtt 60ms";
    let plan = desk.rows(&format!("chain classical.pem --plan --sig mldsa65 {path}"));
    let whole = plan
        .iter()
        .find(|row| row["option"] == "whole-chain")
        .unwrap();
    let alone = desk.row(&format!("chain classical.pem --sig mldsa65 {path}"));
    for transport in ["tcp", "quic"] {
        let p95 = format!("{transport}_under_loss_p95_us");
        assert_eq!(
            whole[&p95],
            alone["under_loss"][transport]["latency_us"]["p95"]
        );
        assert!(number(&whole[&p95]) > number(&plan[0][&p95]));
    }
}

#[test]
fn another_rtt_replays_the_drops_that_the_capture_shows() {
    let desk = Desk::in_fixtures("planted");
    // A hole is repaired in a round trip, and a tail after an ACK and a probe. A SYN's second stays.
    for (name, round_trips) in [
        ("loss_server_middle", 1.0),
        ("loss_server_tail", 2.0),
        ("loss_syn", 0.0),
    ] {
        let row = desk.row(&format!(
            "whatif {name}.client.pcap --keylog {name}.keys --rtt 95ms"
        ));
        let more = millis(&row["predicted_causes_us"]["loss"]) - millis(&row["causes_us"]["loss"]);
        let expected = round_trips * (95.0 - millis(&row["rtt_us"]));
        assert!(
            (more - expected).abs() < 16.0,
            "{name}: {more} for {expected}"
        );
    }
}

#[test]
fn a_loss_that_cannot_be_meant_is_refused() {
    let desk = Desk::in_fixtures("planted");
    for (arguments, words) in [
        ("whatif clean_ecdsa.client.pcap --loss 100%", "every packet"),
        ("whatif clean_ecdsa.client.pcap --loss 3", "a percentage"),
        (
            "whatif clean_ecdsa.client.pcap --server-loss 3% --no-loss",
            "cannot be used with",
        ),
        ("chain clean_ecdsa.chain.pem --rtt 20ms", "--loss"),
        (
            "chain clean_ecdsa.chain.pem --loss 1% --rtt 100s",
            "cannot be modelled",
        ),
    ] {
        assert_says(&desk.fails(arguments), words);
    }
}
