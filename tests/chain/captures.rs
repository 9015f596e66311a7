//! Chains on the wire.

use serde_json::json;

use crate::*;

fn capture(name: &str) -> String {
    format!("planted/{name}.client.pcap --keylog planted/{name}.keys")
}

#[test]
fn a_capture_is_measured_and_agrees_with_its_file() {
    for name in PLANTED {
        let (truth, file) = (truth(name), format!("planted/{name}.chain.pem"));
        let measured = row(&format!("{} --expect {file}", capture(name)), b"");
        assert_eq!(measured["basis"], "measured");
        assert_eq!(
            measured["extra_round_trips"], truth["extra_round_trips"],
            "{name}"
        );
        assert_eq!(
            measured["flight_bytes"],
            truth["observed"]["flights"][1]["tcp_bytes"]
        );
        assert_eq!(
            measured["tcp"]["flight_bytes"], measured["flight_bytes"],
            "{name}"
        );
        assert_eq!(measured["certificates"], row(&file, b"")["certificates"]);
    }
}

#[test]
fn a_flight_that_did_not_stall_shows_the_least_window() {
    let measured = row(&capture("cwnd_mldsa87_iw20"), b"");
    assert_eq!(measured["conditions"]["initial_window_source"], "at_least");
    assert_eq!(
        (&measured["findings"], &measured["remedies"]),
        (&json!([]), &json!([]))
    );
    let predicted = row(
        &format!("{} --initcwnd 10", capture("cwnd_mldsa87_iw20")),
        b"",
    );
    assert_eq!(
        (&predicted["basis"], &predicted["extra_round_trips"]),
        (&json!("predicted"), &json!(1))
    );
}

#[test]
fn a_short_path_is_no_evidence_that_a_chain_fits() {
    let loopback = "chains/loopback-padded.pcap --keylog chains/loopback-padded.keys";
    let measured = row(loopback, b"");
    assert_eq!(
        (&measured["extra_round_trips"], &measured["headroom_bytes"]),
        (&json!(0), &Value::Null)
    );
    assert_eq!(measured["tcp"]["flight_bytes"], 17_145);
    let text = chain(loopback, b"").out.replace('\n', " ");
    assert!(text.contains("it would cost 1 extra round trip"), "{text}");
    let gated = |flags| chain(&format!("{loopback} --max-extra-round-trips {flags}"), b"");
    gated("0").says(1, "1 extra round trip on a usual path, 1 over");
    gated("1").says(0, "");
    gated("0 --initcwnd 20").says(0, "");
}

#[test]
fn the_segments_of_loopback_are_not_those_of_a_usual_path() {
    let loopback = "chains/loopback-64k.pcap --keylog chains/loopback-64k.keys";
    let measured = row(loopback, b"");
    assert_eq!(measured["extra_round_trips"], 0);
    assert_eq!(measured["usual_path_extra_round_trips"], 1);
    let gated = |flags| {
        chain(
            &format!("{loopback} --max-extra-round-trips 0 {flags}"),
            b"",
        )
    };
    gated("").says(1, "on a usual path");
    gated("--initcwnd 10").says(1, "1 over");
    gated("--mss 8960").says(0, "");
}

#[test]
fn a_capture_without_pure_acks_is_judged_by_the_model() {
    let filtered = "chains/no-pure-acks.pcap --keylog planted/cwnd_mldsa87.keys";
    chain(&format!("{filtered} --max-extra-round-trips 0"), b"").says(1, "1 over");
    chain(&format!("{filtered} --max-extra-round-trips 1"), b"").says(0, "");
}

#[test]
fn a_long_path_shows_that_a_chain_fits() {
    for name in ["clean_ecdsa", "clean_mldsa44", "cwnd_mldsa87_iw20"] {
        chain(&format!("{} --max-extra-round-trips 0", capture(name)), b"").says(0, "");
    }
}

#[test]
fn only_its_own_measured_handshakes_vouch_for_the_window_of_a_server() {
    use tlsprof_dissect::chain::{Basis, Options, Survey};
    let path = |kind| support::fixture(&format!("planted/cwnd_mldsa87_iw20.{kind}"));
    let opened = tlsprof::Capture::new(path("client.pcap")).key_log(path("keys"));
    let measured = opened.handshakes().unwrap().remove(0);
    let mut blind = measured.clone();
    blind.extra_round_trips = None;
    let mut elsewhere = blind.clone();
    elsewhere.server.set_port(1);
    let judged = |handshakes: &[&tlsprof_dissect::Handshake]| {
        let mut survey = Survey::default();
        handshakes
            .iter()
            .for_each(|one| survey.add_handshake(one, None));
        let chain = survey
            .assess(&Options::default(), &Default::default())
            .remove(0);
        (chain.basis, chain.usual_path_extra_round_trips)
    };
    assert_eq!(judged(&[&blind]), (Basis::Predicted, Some(1)));
    assert_eq!(judged(&[&blind, &measured]), (Basis::Measured, Some(0)));
    assert_eq!(judged(&[&measured, &elsewhere]), (Basis::Measured, Some(1)));
}

#[test]
fn another_chain_than_the_expected_fails_and_says_how() {
    let expecting = |der: &[u8]| chain(&format!("{} --expect -", capture("clean_ecdsa")), der);
    let [leaf, issuer] = certificates("planted/clean_ecdsa.chain.pem")
        .try_into()
        .unwrap();
    let (leaf, issuer, root) = (
        &leaf[..],
        &issuer[..],
        &certificates("chains/classical.pem")[2][..],
    );
    Ran::says(
        &expecting(&[root, issuer].concat()),
        1,
        "should be \"O=Example, CN=Example Root\"",
    );
    Ran::says(&expecting(&[issuer, leaf].concat()), 1, "the order differs");
    Ran::says(
        &expecting(&[leaf, issuer, root].concat()),
        1,
        "was not sent",
    );
    Ran::says(&expecting(leaf), 1, "is not in the file");
}

#[test]
fn a_chain_that_cannot_be_read_passes_no_gate() {
    let keyless = "planted/clean_ecdsa.client.pcap";
    let unread = row(keyless, b"");
    assert_eq!(
        (&unread["chain_bytes"], &unread["certificates"]),
        (&Value::Null, &Value::Null)
    );
    let beside_a_good_one = format!("{keyless} {}", capture("clean_mldsa44"));
    for gate in [
        "--max-chain-bytes 1MB",
        "--max-extra-round-trips 9",
        "--expect planted/clean_mldsa44.chain.pem",
    ] {
        Ran::says(
            &chain(&format!("{beside_a_good_one} {gate}"), b""),
            1,
            "could not be read",
        );
        Ran::says(
            &chain(&format!("field/file-no-packets.pcap {gate}"), b""),
            1,
            "nothing to check",
        );
    }
}

#[test]
fn client_chains_are_listed_and_resumed_handshakes_have_none() {
    let both = Value::from(rows(&capture("mtls"), b""));
    assert_eq!(each(&both, "side"), json!(["server", "client"]));
    assert_eq!(
        each(&both[1]["certificates"], "der_bytes"),
        truth("mtls")["client_chain_der_bytes"]
    );
    assert_eq!(both[1]["flight_bytes"], Value::Null);
    assert_eq!(rows(&capture("resumption"), b""), [] as [Value; 0]);
}

#[test]
fn a_capture_may_come_through_a_pipe_and_be_narrowed_to_a_server() {
    let bytes = fixture("planted/clean_ecdsa.client.pcap");
    let named = row(&capture("clean_ecdsa"), b"");
    for pipe in if cfg!(unix) {
        &["-", "/dev/stdin"][..]
    } else {
        &["-"]
    } {
        assert_eq!(
            row(&format!("{pipe} --keylog planted/clean_ecdsa.keys"), &bytes),
            named
        );
    }
    let two = format!(
        "{} {}",
        capture("clean_ecdsa"),
        capture("ipv6_cwnd_mldsa65")
    );
    let server = named["servers"][0].as_str().unwrap();
    assert_eq!(
        row(&format!("{two} --server {server}"), b"")["chain_bytes"],
        810
    );
}
