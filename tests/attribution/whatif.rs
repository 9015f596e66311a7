//! Predictions whose answers follow from a rerun, or from a stall that is known.

use serde_json::{Value, json};

use crate::planted::truths;
use crate::support::*;

fn predict(name: &str, change: &str) -> (f64, f64) {
    let found = Desk::in_fixtures("planted").row(&format!(
        "whatif {name}.client.pcap --keylog {name}.keys {change}"
    ));
    (
        millis(&found["latency_us"]),
        millis(&found["predicted_latency_us"]),
    )
}

#[test]
fn no_loss_predicts_the_rerun_without_the_drop() {
    let reruns = truths().into_iter().filter_map(|(name, truth)| {
        Some((
            name,
            truth["observed"]["handshake_ms_without_drop"].as_f64()?,
        ))
    });
    let reruns: Vec<_> = reruns.collect();
    assert_eq!(reruns.len(), 8);
    for (name, real) in reruns {
        let (_, predicted) = predict(&name, "--no-loss");
        assert!(
            (predicted - real).abs() <= (real * 0.05).max(2.0),
            "{name}: {predicted} for {real}"
        );
    }
}

#[test]
fn each_change_adds_or_saves_the_round_trips_that_it_should() {
    let cases = [
        ("cwnd_mldsa87", "--initcwnd 20", -80.0),
        ("cwnd_mldsa87", "--initcwnd 12", 0.0),
        ("cwnd_mldsa87", "--rtt 20ms", -180.0),
        ("cwnd_mldsa87", "--sig mldsa44", -80.0),
        // OpenSSL's writes make 17 segments of the flight, and 12 without the intermediate.
        ("cwnd_mldsa87", "--initcwnd 16", 0.0),
        ("cwnd_mldsa87", "--initcwnd 17", -80.0),
        ("cwnd_mldsa87", "--drop-intermediate", 0.0),
        ("cwnd_mldsa87", "--drop-intermediate --initcwnd 12", -80.0),
        ("cwnd_mldsa87", "--resume", -80.0),
        // Keys and signatures do not compress.
        ("cwnd_mldsa87", "--compress", 0.0),
        ("cwnd_mldsa87_iw40", "--initcwnd 10", 80.0),
        ("clean_ecdsa", "--sig mldsa87", 50.0),
        // A stall, which hides the decapsulation, and the time to make a key and encapsulate.
        ("clean_mldsa44", "--kx hqc128", 65.0),
        ("resumption", "--sig mldsa87", 0.0),
        ("hello_retry", "--no-hello-retry", -70.0),
        ("nagle_delayed_ack", "--no-nagle", -98.0),
        ("nagle_openssl_default", "--initcwnd 40", 0.0),
        ("slow_link_1mbit", "--initcwnd 60", 0.0),
        // 1,589 bytes out and 2,378 back, and the two SYNs, at 8 µs a byte.
        ("clean_ecdsa", "--bandwidth 1mbit", 32.5),
    ];
    for (name, change, difference) in cases {
        let (measured, predicted) = predict(name, change);
        assert!(
            (predicted - measured - difference).abs() < 2.0,
            "{name} {change}: {measured} to {predicted}"
        );
    }
}

#[test]
fn an_unreadable_chain_is_not_compressed() {
    let found = Desk::in_fixtures("planted").row("whatif clean_ecdsa.client.pcap --compress");
    assert!(found["predicted_latency_us"].is_null());
}

#[test]
fn remedies_are_ranked_by_what_they_save() {
    let command = "whatif combo_sleep_cwnd_loss.client.pcap --keylog combo_sleep_cwnd_loss.keys";
    let remedies = Desk::in_fixtures("planted").rows(command);
    let summed_up = |row: &Value| {
        json!([
            row["remedy"],
            millis(&row["mean_saving_us"]).round(),
            row["predicted"]
        ])
    };
    assert_eq!(
        remedies.iter().take(3).map(summed_up).collect::<Vec<_>>(),
        [
            json!(["Profile the server", 120.0, false]),
            json!(["End the packet loss", 80.0, true]),
            json!(["Raise initcwnd to 20", 80.0, true])
        ]
    );
}

#[test]
fn analyze_and_whatif_name_the_same_best_remedy() {
    let (desk, mut named) = (Desk::in_fixtures("planted"), 0);
    for (name, _) in truths() {
        let inputs = format!("{name}.client.pcap --keylog {name}.keys");
        let best = &desk.json(&format!("analyze {inputs}"))["summary"]["remedies"][0];
        let ranked = desk.rows(&format!("whatif {inputs}"));
        let helpful = ranked.iter().find(|row| row["handshakes_helped"] == 1);
        assert_eq!(
            helpful.map_or(&Value::Null, |row| &row["remedy"]),
            &best["remedy"],
            "{name}"
        );
        named += usize::from(best["predicted"] == true);
    }
    assert!(named >= 15, "{named}");
}

#[test]
fn chain_and_whatif_agree_on_the_rounds_under_every_window() {
    for (folder, inputs, rtt_ms) in [
        (
            "planted",
            "cwnd_mldsa87.client.pcap --keylog cwnd_mldsa87.keys",
            80.0,
        ),
        (
            "quic",
            "amplification.client.pcapng --keylog amplification.keys",
            60.0,
        ),
    ] {
        let desk = Desk::in_fixtures(folder);
        for window in [2, 4, 6, 7, 8, 9, 10, 15, 16, 17, 20] {
            let row = desk.row(&format!("whatif {inputs} --initcwnd {window}"));
            let rounds = (millis(&row["predicted_causes_us"]["window"]) / rtt_ms).round();
            let chain = desk.row(&format!("chain {inputs} --initcwnd {window}"));
            assert_eq!(
                number(&chain["extra_round_trips"]),
                rounds,
                "{inputs} at {window}"
            );
        }
    }
}

/// The planted client's only handshake, with the change and more flags.
fn predicted_row(desk: &Desk, name: &str, change: &str) -> Value {
    let planted = format!("{}/fixtures/planted/{name}", env!("CARGO_MANIFEST_DIR"));
    desk.row(&format!(
        "whatif {planted}.client.pcap --keylog {planted}.keys {change}"
    ))
}

#[test]
fn computing_times_go_to_the_side_that_computes() {
    let desk = Desk::new();
    let times = [
        ("mldsa44", "sign", 500),
        ("mldsa44", "verify", 100),
        ("falcon512", "sign", 7_500),
        ("falcon512", "verify", 2_100),
    ];
    let times = times.map(|(algorithm, operation, us)| {
        json!({"kind": "signature", "algorithm": algorithm, "operation": operation, "median_us": us})
    });
    desk.write("times.json", json!({"primitives": times}).to_string());
    let causes =
        |change| predicted_row(&desk, "clean_mldsa44", change)["predicted_causes_us"].take();
    let (plain, timed) = (
        causes("--no-loss"),
        causes("--sig falcon512 --primitives times.json"),
    );
    let added = |side| (millis(&timed[side]) - millis(&plain[side])).round();
    let signatures = 1 + predicted_row(&desk, "clean_mldsa44", "--no-loss")["server_certificates"]
        .as_array()
        .unwrap()
        .len();
    assert_eq!(
        (added("server"), added("client")),
        (7.0, 2.0 * signatures as f64)
    );
    let capture = format!(
        "{}/fixtures/planted/clean_ecdsa.client.pcap",
        env!("CARGO_MANIFEST_DIR")
    );
    assert_says(
        &desk.fails(&format!(
            "whatif {capture} --kx hqc128 --primitives times.json"
        )),
        "has no times for",
    );
}

#[test]
fn computing_time_counts_by_default_and_names_its_source() {
    let desk = Desk::in_fixtures("planted");
    let command = "whatif clean_ecdsa.client.pcap --keylog clean_ecdsa.keys";
    let slow = format!("{command} --sig slhdsa_sha2_128s");
    // Signing alone outlasts the stall of 50 ms that it overlaps, several times over.
    assert!(millis(&desk.row(&slow)["predicted_causes_us"]["server"]) > 100.0);
    assert_says(
        &desk.ok(&slow),
        "by built-in figures from `tlsprof primitives`",
    );
    let client =
        |flags| millis(&desk.row(&format!("{command} {flags}"))["predicted_causes_us"]["client"]);
    assert!(client("--kx hqc128") > client("--no-loss") + 2.0);
    assert_eq!(
        client("--kx X25519MLKEM768 --sig p256"),
        client("--no-loss")
    );
}

#[test]
fn an_algorithm_without_times_is_unknown_until_a_file_has_them() {
    let desk = Desk::new();
    let capture = fixture("planted/clean_ecdsa.client.pcap");
    let command = format!("whatif {} --sig 1420+454", capture.display());
    assert_says(
        &desk.ok(&command),
        "a lower bound, because the computing time of 1420+454 is unknown",
    );
    let unknown =
        |more| desk.json(&format!("{command} {more}"))["summary"]["unknown_computing_times"].take();
    assert_eq!(unknown(""), json!(["1420+454"]));
    let times = ["sign", "verify"].map(|operation| {
        json!({"kind": "signature", "algorithm": "1420+454", "operation": operation, "median_us": 300})
    });
    desk.write("times.json", json!({"primitives": times}).to_string());
    assert_eq!(unknown("--primitives times.json"), json!([]));
}

#[test]
fn signing_during_a_stall_costs_nothing() {
    let real = Desk::in_fixtures("chains").row("analyze slow-signer.pcap");
    let desk = Desk::new();
    let times = [
        ("1038+1024", "sign", 50_000),
        ("1038+1024", "verify", 300),
        ("slhdsa_sha2_128s", "verify", 360),
    ];
    let times = times.map(|(algorithm, operation, us)| {
        json!({"kind": "signature", "algorithm": algorithm, "operation": operation, "median_us": us})
    });
    desk.write("times.json", json!({"primitives": times}).to_string());
    let predicted = |issuers| {
        let change = format!("--sig 1038+1024 --issuer-sig {issuers} --primitives times.json");
        predicted_row(&desk, "clean_ecdsa", &change)
    };
    let stalled = millis(&predicted("slhdsa_sha2_128s")["predicted_latency_us"]);
    assert!(
        (stalled - millis(&real["latency_us"])).abs() < 3.0,
        "{stalled}"
    );
    assert!(millis(&predicted("keep")["predicted_causes_us"]["server"]) > 50.0);
}

/// `padded` is the real run with the change made.
#[test]
fn a_padded_hello_is_predicted_as_it_was_measured() {
    let desk = Desk::in_fixtures("quic");
    let plain = "unpadded.client.pcapng --keylog unpadded.keys";
    let predicted = |count: u32| {
        let row = desk.row(&format!("whatif {plain} --hello-datagrams {count}"));
        millis(&row["predicted_latency_us"])
    };
    let (before, after) = (
        desk.row(&format!("analyze {plain}")),
        desk.row("analyze padded.client.pcapng --keylog padded.keys"),
    );
    assert!((predicted(4) - millis(&after["latency_us"])).abs() < 2.0);
    // Three datagrams leave the limit within the window, and beyond four the window is the limit.
    assert!((predicted(3) - millis(&before["latency_us"])).abs() < 0.1);
    assert_eq!(predicted(9), predicted(4));

    let saving = |row: &Value| {
        let mut savings = row["savings"].as_array().unwrap().iter();
        let own = savings.find(|saving| saving["remedy"] == "pad-hello");
        own.map(|saving| millis(&saving["saving_us"]).round())
    };
    assert_eq!((saving(&before), saving(&after)), (Some(60.0), None));
    let remedy = &finding(&before, "amplification-stall").unwrap()["remedy"];
    assert!(remedy.as_str().unwrap().contains("pad the ClientHello"));
    for command in ["whatif", "chain"] {
        assert_says(
            &desk.ok(&format!("{command} {plain}")),
            "pad the ClientHello to 4 datagrams",
        );
    }
}

#[test]
fn a_padded_hello_is_no_remedy_where_the_window_or_tcp_is_the_limit() {
    let row = Desk::in_fixtures("quic")
        .row("whatif amplification.client.pcapng --keylog amplification.keys --hello-datagrams 9");
    assert!((millis(&row["latency_us"]) - millis(&row["predicted_latency_us"])).abs() < 0.1);
    let (measured, predicted) = predict("cwnd_mldsa87", "--hello-datagrams 9");
    assert!((measured - predicted).abs() < 0.01);
}

/// quic-go sent 22 datagrams in two rounds, so the amplification stall is all that it had.
#[test]
fn a_larger_window_does_not_end_an_amplification_stall() {
    let row = Desk::in_fixtures("quic")
        .row("whatif wide-window.client.pcap --keylog wide-window.keys --initcwnd 40");
    assert!((millis(&row["latency_us"]) - millis(&row["predicted_latency_us"])).abs() < 1.0);
}
