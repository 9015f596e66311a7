//! `whatif` without keys, against the same capture with them.

use crate::PLANTED;
use crate::support::{Desk, assert_says, millis};

#[test]
fn a_given_or_estimated_chain_predicts_as_the_keys_do() {
    let desk = Desk::in_fixtures("planted");
    for name in PLANTED {
        for change in [
            "--sig mldsa44",
            "--sig mldsa65",
            "--sig mldsa87 --mtc landmark",
        ] {
            let predict =
                |with: &str| desk.row(&format!("whatif {name}.client.pcap {change} {with}"));
            let known = millis(&predict(&format!("--keylog {name}.keys"))["predicted_latency_us"]);
            let given = predict(&format!("--chain {name}.chain.pem"));
            assert_eq!(
                millis(&given["predicted_latency_us"]),
                known,
                "{name} {change}"
            );
            assert!(given.get("predicted_range_us").is_none());

            let estimated = predict("");
            let [least, most] = [0, 1].map(|end| millis(&estimated["predicted_range_us"][end]));
            assert!((least..=most).contains(&millis(&estimated["predicted_latency_us"])));
            assert!(
                (least - 2.0..=most + 2.0).contains(&known),
                "{name} {change}: {known} is not from {least} to {most}"
            );
        }
    }
}

#[test]
fn a_chain_that_does_not_fit_the_flight_is_not_used() {
    let desk = Desk::in_fixtures("planted");
    for (capture, chain) in [
        ("clean_ecdsa", "clean_mldsa44"),
        ("cwnd_slhdsa", "clean_mldsa44"),
        ("cwnd_mldsa87", "clean_ecdsa"),
    ] {
        let ran = desk.succeeds(&format!(
            "whatif {capture}.client.pcap --sig mldsa65 --chain {chain}.chain.pem --format jsonl"
        ));
        assert_says(&ran.err, "does not fit the encrypted flight of 1 handshake");
        assert_says(&ran.out, "predicted_range_us");
    }
}

#[test]
fn post_quantum_scts_cost_a_round_trip_that_the_chain_does_not() {
    let desk = Desk::in_fixtures("planted");
    let command = "whatif clean_ecdsa.client.pcap --chain clean_ecdsa.chain.pem --sig mldsa44";
    assert_says(&desk.ok(command), "Any SCTs stay classical");
    let window =
        |more| millis(&desk.row(&format!("{command} {more}"))["predicted_causes_us"]["window"]);
    assert_eq!(
        (window(""), window("--scts 2 --sct-sig mldsa44").round()),
        (0.0, 50.0)
    );
}

#[test]
fn whatif_shows_both_outcomes_where_scts_decide_a_round_trip() {
    let desk = Desk::in_fixtures("chains");
    for known_by in ["--keylog public.keys", ""] {
        let command = format!("whatif public.pcap {known_by} --rtt 50ms --sig mldsa44");
        let predicted = |more| desk.json(&format!("{command} {more}"));
        let (asked, followed) = (predicted(""), predicted("--sct-sig mldsa44"));
        let [low, high] =
            [&asked, &followed].map(|all| millis(&all["handshakes"][0]["predicted_latency_us"]));
        assert!(high - low > 40.0, "{low} and {high}");
        assert!(millis(&asked["handshakes"][0]["predicted_range_us"][1]) >= high);
        let summary = &asked["summary"];
        assert!((millis(&summary["predicted_p50_if_all_change_us"]) - high).abs() < 1.0);
        assert_eq!(summary["estimated"], u8::from(known_by.is_empty()));
        assert_says(
            &desk.ok(&command),
            "If they change too, 1 handshake would wait",
        );
        assert_eq!(followed["summary"]["delayed_if_all_change"], 0);
    }
    let private = Desk::in_fixtures("planted").json("whatif clean_ecdsa.client.pcap --sig mldsa44");
    assert_eq!(private["summary"]["delayed_if_all_change"], 0);
}

#[test]
fn a_hidden_chain_of_the_client_changes_too() {
    let desk = Desk::in_fixtures("planted");
    for algorithm in ["p256", "mldsa65", "mldsa87"] {
        let command = format!("whatif mtls.client.pcap --sig {algorithm}");
        let known = desk.row(&format!("{command} --keylog mtls.keys"));
        let [known, guessed] =
            [known, desk.row(&command)].map(|row| millis(&row["predicted_latency_us"]));
        assert!(
            (known - guessed).abs() < 2.0,
            "{algorithm}: {guessed} for {known}"
        );
    }
}
