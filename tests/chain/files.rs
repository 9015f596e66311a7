//! Certificate files: their forms, their sizes and what they predict.

use serde_json::json;

use crate::*;

const CLASSICAL: &str = "chains/classical.pem";
const MLDSA87: &str = "planted/cwnd_mldsa87.chain.pem";
const KEY: &str = "-----BEGIN PRIVATE KEY-----\nU0VDUkVUU0VDUkVU\n-----END PRIVATE KEY-----\n";

#[test]
fn a_file_predicts_what_a_real_server_did_with_it() {
    for name in PLANTED {
        let truth = truth(name);
        let mss = if name.starts_with("ipv6") {
            "--mss 1440"
        } else {
            ""
        };
        let by_default = row(&format!("planted/{name}.chain.pem"), b"");
        assert_eq!(
            by_default["extra_round_trips"], truth["extra_round_trips"],
            "{name}"
        );
        let predicted = row(&format!("planted/{name}.chain.pem {mss}"), b"");
        assert_eq!(
            each(&predicted["certificates"], "der_bytes"),
            truth["server_chain_der_bytes"]
        );
        let real = &truth["observed"]["flights"][1];
        // The model takes the longest ECDSA signature.
        let slack = if name == "clean_ecdsa" { 2 } else { 0 };
        assert_eq!(
            predicted["flight_bytes"],
            real["tcp_bytes"].as_u64().unwrap() + slack,
            "{name}"
        );
        // There the send buffer filled, and made two more short segments.
        if name != "cwnd_slhdsa" {
            assert_eq!(predicted["tcp"]["segments"], real["segments"], "{name}");
        }
    }
}

#[test]
fn a_certificate_splits_as_openssl_asn1parse_shows_it() {
    let certificates = &row(CLASSICAL, b"")["certificates"];
    for (field, value) in [
        ("der_bytes", json!([803, 464, 455])),
        ("classical_key_bytes", json!([270, 65, 97])),
        ("post_quantum_key_bytes", json!([0, 0, 0])),
        ("signature_bytes", json!([71, 102, 103])),
        ("name_bytes", json!([112, 92, 86])),
        ("sct_bytes", json!([123, 0, 0])),
        ("other_bytes", json!([227, 205, 169])),
        ("key_algorithm", json!(["rsa2048", "p256", "p384"])),
        (
            "signature_algorithm",
            json!(["ecdsa_sha256", "ecdsa_sha384", "ecdsa_sha384"]),
        ),
    ] {
        assert_eq!(each(certificates, field), value, "{field}");
    }
    assert_eq!(
        certificates[0]["issuer"],
        "O=Example, CN=Example Issuing CA"
    );
}

#[test]
fn every_form_of_a_chain_reads_the_same() {
    let pem = String::from_utf8(fixture(CLASSICAL)).unwrap();
    let forms = [
        pem.replace('\n', "\r\n").into_bytes(),
        format!(
            "0 s:CN=é\n{KEY}{}trailing",
            pem.replace("-----BEGIN", "Bag Attributes\n-----BEGIN")
        )
        .into_bytes(),
        format!("\u{feff}{pem}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        pem.replace('\n', "\n    ").into_bytes(),
        pem.replace('\n', "").into_bytes(),
        json!({ "tls.crt": pem }).to_string().into_bytes(),
        certificates(CLASSICAL).concat(),
        fixture("chains/classical.p7b"),
    ];
    let expected = row(CLASSICAL, b"");
    for (place, form) in forms.iter().enumerate() {
        assert_eq!(
            row("-", form)["certificates"],
            expected["certificates"],
            "form {place}"
        );
    }
    let both = row(&format!("{CLASSICAL} chains/classical.p7b"), b"");
    assert_eq!(both["files"], json!([CLASSICAL, "chains/classical.p7b"]));
}

#[test]
fn a_file_in_two_encodings_is_refused_and_not_read_in_part() {
    let pem = String::from_utf8(fixture(CLASSICAL)).unwrap();
    let wide = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let marked = wide(&format!("\u{feff}{pem}"));
    let plain = pem.as_bytes();
    for form in [
        [plain, &marked].concat(),
        [&marked, plain].concat(),
        wide(&pem),
    ] {
        Ran::says(&chain("-", &form), 2, "Save it as UTF-8");
    }
}

#[test]
fn a_private_key_is_never_printed() {
    let with_chain = [KEY.as_bytes(), &fixture(CLASSICAL)].concat();
    for format in ["text", "json", "jsonl", "csv"] {
        for (input, status) in [(&with_chain[..], 0), (KEY.as_bytes(), 2)] {
            let outcome = chain(&format!("- --format {format}"), input);
            Ran::says(&outcome, status, "private key");
            let printed = outcome.out + &outcome.err;
            assert!(!printed.contains("U0VD") && !printed.contains("SECRET"));
        }
    }
}

#[test]
fn a_damaged_file_is_refused_with_its_place() {
    let pem = String::from_utf8(fixture(CLASSICAL)).unwrap();
    let der = certificates(CLASSICAL).concat();
    for (input, words) in [
        (&pem.as_bytes()[..1300], "begins on line 20 has no END line"),
        (
            pem.replacen("MII", "M?I", 1).as_bytes(),
            "begins on line 1 is damaged",
        ),
        (&der[..1000], "what follows its first 803 bytes"),
        (b"", "it is empty"),
        (&fixture("planted/clean_ecdsa.keys"), "--keylog"),
    ] {
        Ran::says(&chain("-", input), 2, words);
    }
    Ran::says(&chain("absent.pem", b""), 2, "absent.pem");
}

#[test]
fn conditions_change_the_prediction() {
    let rounds = |flags| row(&format!("{MLDSA87} {flags}"), b"")["extra_round_trips"].clone();
    assert_eq!(
        rounds("--initcwnd 20"),
        truth("cwnd_mldsa87_iw20")["extra_round_trips"]
    );
    assert_eq!(rounds("--mss 536"), 2);
    let flight = |flags| {
        row(&format!("{MLDSA87} {flags}"), b"")["flight_bytes"]
            .as_u64()
            .unwrap()
    };
    assert_eq!(flight("") - flight("--kx X-25519"), 1088);
    assert_eq!(flight("--staple-bytes 500") - flight(""), 500);
    let quic = row("planted/clean_mldsa44.chain.pem --transport quic", b"");
    assert_eq!(
        (
            &quic["extra_round_trips"],
            &quic["tcp"]["extra_round_trips"]
        ),
        (&json!(1), &json!(0))
    );
    assert_eq!(
        each(&quic["findings"], "code"),
        json!(["over-amplification-limit"])
    );
    Ran::says(
        &chain(&format!("{MLDSA87} --kx kyber9"), b""),
        2,
        "no such key exchange",
    );
}

#[test]
fn the_headroom_and_the_advised_window_are_exact() {
    let file = "planted/clean_mldsa44.chain.pem";
    let spare = row(file, b"")["headroom_bytes"].as_u64().unwrap();
    let rounds = |arguments: String| row(&arguments, b"")["extra_round_trips"].clone();
    assert_eq!(rounds(format!("{file} --staple-bytes {spare}")), 0);
    assert_eq!(rounds(format!("{file} --staple-bytes {}", spare + 1)), 1);

    let advice = row(MLDSA87, b"")["remedies"][0]["change"].clone();
    let window: u32 = advice
        .as_str()
        .unwrap()
        .rsplit(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    assert_eq!(rounds(format!("{MLDSA87} --initcwnd {window}")), 0);
    assert_eq!(rounds(format!("{MLDSA87} --initcwnd {}", window - 1)), 1);
}

#[test]
fn gates_say_by_how_much() {
    let gated = |flags| chain(&format!("{MLDSA87} {flags}"), b"");
    assert_eq!(
        gated("--max-chain-bytes 14983 --max-extra-round-trips 1").status,
        Some(0)
    );
    Ran::says(
        &gated("--max-chain-bytes 14kB"),
        1,
        "14,983 bytes, 983 over",
    );
    Ran::says(
        &gated("--max-extra-round-trips 0"),
        1,
        "1 extra round trip, 1 over",
    );
}

#[test]
fn every_output_holds_the_result() {
    let inputs = format!("{MLDSA87} {CLASSICAL} planted/cwnd_slhdsa.chain.pem");
    let folder = tempfile::tempdir().unwrap();
    let text = chain(
        &format!("{inputs} --report {}", folder.path().display()),
        b"",
    )
    .out;
    assert!(
        text.starts_with("3 server chains over TCP: 2 with extra round trips, 1 without."),
        "{text}"
    );
    assert!(
        text.lines().all(|line| line.chars().count() <= 80),
        "{text}"
    );
    let page = std::fs::read_to_string(folder.path().join("report.html")).unwrap();
    assert!(page.contains("<svg") && page.contains("14,983"));
    let csv = chain(&format!("{inputs} --format csv"), b"").out;
    assert_eq!(csv.lines().count(), 4);
    let whole: Value =
        serde_json::from_str(&chain(&format!("{inputs} --format json"), b"").out).unwrap();
    assert_eq!(whole["chains"], Value::from(rows(&inputs, b"")));
}
