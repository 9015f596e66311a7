//! Ordinary troubles between real programs, and their healthy look-alikes.

use serde_json::{Value, json};

use crate::support::schemas::strictly_validate;
use crate::support::*;

fn desk() -> Desk {
    Desk::in_fixtures("everyday")
}

/// With the key log, where the capture has one.
fn command(capture: &str) -> String {
    let keys = format!("{}.keys", capture.split('.').next().unwrap());
    let has_keys = fixture(&format!("everyday/{keys}")).exists();
    format!(
        "analyze {capture}.pcap{}",
        if has_keys {
            format!(" --keylog {keys}")
        } else {
            String::new()
        }
    )
}

fn evidence(capture: &str, row: usize, code: &str) -> Value {
    finding(&desk().rows(&command(capture))[row], code).expect(code)["evidence"].clone()
}

/// Each row's findings, without those that only say that it failed or that keys are missing.
fn codes(rows: &[Value]) -> Vec<String> {
    let of_row = |row: &Value| {
        let codes = row["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|finding| finding["code"].as_str().unwrap());
        codes
            .filter(|code| !["handshake-failed", "keys-missing"].contains(code))
            .collect::<Vec<_>>()
            .join(" ")
    };
    rows.iter().map(of_row).collect()
}

#[test]
fn each_row_has_its_findings_and_no_others() {
    const REFUSED: &str = "resumption-refused";
    const BLOCKED: &str = "name-blocked";
    let cases: [(&str, &[&str]); 22] = [
        (
            "no-shared-signature.server",
            &["", "no-shared-signature", "", "no-shared-signature"],
        ),
        (
            "no-shared-cipher.server",
            &["", "no-shared-cipher", "", "no-shared-cipher"],
        ),
        ("no-server-name.server", &["", "no-server-name"]),
        (
            "name-filtered.client",
            &["", "", "", "", BLOCKED, BLOCKED, BLOCKED, BLOCKED],
        ),
        ("server-silent.client", &["server-silent"]),
        ("plain-to-tls-port.client", &["no-hello"]),
        ("tls-to-starttls-port.client", &["starttls-expected"]),
        (
            "message-over-limit.client",
            &["message-too-large", "window-stall long-ca-list"],
        ),
        ("long-ca-list.client", &["window-stall long-ca-list"; 2]),
        (
            "leaf-only.client",
            &["", "leaf-only", "hello-retry leaf-only"],
        ),
        (
            "wrong-certificate.client",
            &["", "name-mismatch", "name-mismatch"],
        ),
        ("expired.client", &["certificate-expired"; 2]),
        ("no-client-certificate.client", &["no-client-certificate"]),
        (
            "resumption-refused.client",
            &["", REFUSED, REFUSED, REFUSED, REFUSED, REFUSED],
        ),
        (
            "early-data-refused.client",
            &["", "resumption-refused early-data-refused"],
        ),
        ("dead-ipv6.client", &["slow-fallback"]),
        ("udp-dropped.client", &["slow-fallback", ""]),
        ("proxy-far-server.client", &["server-delay preamble relay"]),
        ("wildcard.client", &[""; 4]),
        ("root-signed.client", &[""; 2]),
        ("happy-eyeballs.client", &[""]),
        ("early-data-accepted.client", &[""; 2]),
    ];
    for (capture, expected) in cases {
        let output = desk().json(&command(capture));
        strictly_validate("analyze", &output).unwrap();
        let rows = output["handshakes"].as_array().unwrap();
        assert_eq!(codes(rows), expected, "{capture}");
        for row in rows {
            assert_eq!(
                has_finding(row, "handshake-failed"),
                row["outcome"] != "complete",
                "{capture}"
            );
        }
    }
}

#[test]
fn rows_are_the_same_for_any_number_of_jobs_from_a_pipe_and_when_stored() {
    let desk = desk();
    for capture in [
        "no-shared-cipher.server",
        "name-filtered.client",
        "passthrough.proxy",
        "expired.client",
    ] {
        let command = command(capture);
        let text = desk.ok(&format!("{command} --jobs 1 --format jsonl"));
        assert_eq!(text, desk.ok(&format!("{command} --jobs 5 --format jsonl")));
        let bytes = std::fs::read(fixture(&format!("everyday/{capture}.pcap"))).unwrap();
        let piped = command.replace(&format!("{capture}.pcap"), "-");
        assert_eq!(
            text,
            desk.piping(&format!("{piped} --format jsonl"), &bytes).out
        );
        assert_eq!(
            text,
            desk.piping("analyze - --format jsonl", text.as_bytes()).out
        );
    }
}

#[test]
fn a_refusal_says_what_was_offered_and_what_the_server_chooses() {
    let differences = &evidence("no-shared-cipher.server", 1, "no-shared-cipher")["differences"];
    let expected = json!([{
        "dimension": "cipher-suite",
        "offered": ["TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256"],
        "chosen": ["TLS_AES_256_GCM_SHA384", "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"],
    }]);
    assert_eq!(differences, &expected);
    let without_keys = desk().rows("analyze no-shared-signature.server.pcap");
    assert_eq!(
        codes(&without_keys),
        ["", "no-shared-signature", "", "no-shared-signature"]
    );
}

#[test]
fn a_certificates_fault_has_its_values() {
    assert_eq!(
        evidence("expired.client", 0, "certificate-expired")["not_after"],
        "1735689600.000000000"
    );
    assert_eq!(
        evidence("wrong-certificate.client", 1, "name-mismatch")["names"],
        json!(["ingress.example.net"])
    );
    assert_eq!(
        evidence("leaf-only.client", 1, "leaf-only")["sign"],
        "intermediate"
    );
    let large = evidence("message-over-limit.client", 0, "message-too-large");
    assert_eq!(
        json!([large["message_type"], large["bytes"]]),
        json!([13, 36_748])
    );
    assert_eq!(
        evidence("long-ca-list.client", 0, "long-ca-list")["bytes"],
        19_719
    );
    assert_says(
        &desk().ok(&command("expired.client")),
        "1 handshake completed in spite of certificate-expired",
    );
}

#[test]
fn a_gate_on_a_certificate_does_not_pass_without_keys() {
    desk().exits(
        "analyze wildcard.client.pcap --fail-on certificate-expired",
        1,
        "cannot be ruled out",
    );
    desk().ok(&format!(
        "{} --fail-on certificate-expired",
        command("wildcard.client")
    ));
}

#[test]
fn without_keys_a_missing_client_certificate_shows_by_its_size() {
    let rows = desk().rows("analyze client-certificate-required.pcapng");
    let found: Vec<_> = rows
        .iter()
        .map(|row| {
            json!([
                row["failure"]["reason"],
                has_finding(row, "no-client-certificate")
            ])
        })
        .collect();
    assert_eq!(
        json!(found),
        json!([
            ["encrypted alert", true],
            ["alert handshake_failure", true],
            [null, false]
        ])
    );
}

#[test]
fn a_wait_before_the_first_packet_is_in_the_summary_and_outside_the_latency() {
    for (capture, waited_ms, latency_ms) in [
        ("dead-ipv6.client", 5005.0, 85.0),
        ("udp-dropped.client", 3993.0, 86.0),
    ] {
        let summary = &desk().json(&command(capture))["summary"];
        let found =
            ["waited_before_us", "latency_us"].map(|field| millis(&summary[field]["mean"]).round());
        assert_eq!(found, [waited_ms, latency_ms], "{capture}");
    }
    let text = desk().ok(&command("dead-ipv6.client"));
    assert_says(&text, "the client had already waited 5.01 s");
    assert!(!text.contains("Little of this time"));
}

#[test]
fn a_relays_wait_is_explained_by_its_other_leg() {
    let output = desk().json(&command("passthrough.proxy"));
    strictly_validate("analyze", &output).unwrap();
    let rows = output["handshakes"].as_array().unwrap();
    assert_eq!(codes(rows), ["relay", "syn-loss", "relay", "client-delay"]);
    let beyond = &finding(&rows[0], "relay").unwrap()["evidence"];
    assert_eq!(beyond["server"], "198.51.100.20:443");
    let lost = [beyond, &rows[1]].map(|leg| millis(&leg["causes_us"]["loss"]));
    assert!((lost[0] - lost[1]).abs() < 2.0, "{lost:?}");
    assert!((millis(&beyond["causes_us"]["propagation"]) - 80.0).abs() < 2.0);
    assert_eq!(
        finding(&rows[3], "client-delay").unwrap()["evidence"]["kind"],
        "other-leg"
    );
    for capture in ["passthrough.proxy", "proxy-far-server.client"] {
        assert!(
            !desk().ok(&command(capture)).contains("rofile the"),
            "{capture}"
        );
    }
}

#[test]
fn connections_without_a_handshake_are_counted_in_a_warning() {
    for (capture, words, rows) in [
        (
            "health-checks.server",
            "12 connections to a TLS port opened and closed without a byte",
            1,
        ),
        (
            "proxy-refuses.client",
            "answered CONNECT with status 407 on 1 connection",
            0,
        ),
        (
            "proxy-stalls.client",
            "never answered CONNECT on 1 connection",
            0,
        ),
    ] {
        let summary = &desk().json(&command(capture))["summary"];
        let [warning] = &summary["provenance"]["warnings"].as_array().unwrap()[..] else {
            panic!("{capture} should have one warning");
        };
        assert_says(warning.as_str().unwrap(), words);
        assert_eq!(summary["handshakes"], rows);
    }
}
