//! Files that show only a part of their chain at first sight: each is read whole, or refused.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::*;

const CLASSICAL: &str = "chains/classical.pem";
const BEGIN: &str = "-----BEGIN CERTIFICATE-----\n";
const END: &str = "-----END CERTIFICATE-----\n";

/// The leaf's PEM block, which has 19 lines, and its issuer's.
fn blocks() -> [String; 2] {
    let pem = String::from_utf8(fixture(CLASSICAL)).unwrap();
    let mut blocks = pem.split_inclusive(END).map(str::to_owned);
    [blocks.next().unwrap(), blocks.next().unwrap()]
}

#[track_caller]
fn assert_refused(file: &[u8], words: &str) {
    let capture = "planted/clean_ecdsa.client.pcap";
    for command in [
        "chain - --max-chain-bytes 1MB".to_owned(),
        format!("chain {capture} --keylog planted/clean_ecdsa.keys --expect -"),
        format!("whatif {capture} --sig mldsa44 --chain -"),
    ] {
        Desk::in_fixtures("").piping(&command, file).says(2, words);
    }
}

#[test]
fn a_certificate_whose_armour_is_damaged_is_not_passed_over() {
    let [leaf, issuer] = blocks();
    let body = issuer.replace(BEGIN, "").replace(END, "");
    let (_, headless) = body.split_once('\n').unwrap();
    for damaged in [
        issuer.replace(BEGIN, ""),
        issuer.replace("-----", "——-"),
        issuer.replace("-----", "----"),
        issuer.replace("-----BEGIN ", "-----BEGIN\u{a0}"),
        issuer.replace("CERTIFICATE", "Certificate"),
        issuer.replacen("CERTIFICATE-----", "CERTIFICATE", 1),
        issuer.replace(' ', "%20").replace('\n', "%0A"),
        format!("{headless}{END}"),
        STANDARD.encode(&issuer),
        body.clone(),
    ] {
        assert_refused(format!("{leaf}{damaged}").as_bytes(), "is not between");
        assert_refused(format!("{damaged}{leaf}").as_bytes(), "is not between");
    }
    assert_refused(format!("{leaf}{body}{END}").as_bytes(), "at line 20");
    let endless = format!("{}{issuer}", leaf.replace(END, ""));
    assert_refused(endless.as_bytes(), "begins on line 1 has no END line");
}

#[test]
fn a_file_that_is_cut_anywhere_in_its_last_certificate_gives_no_part_of_the_chain() {
    let [leaf, issuer] = blocks();
    let der = certificates(CLASSICAL);
    let forms = [
        (leaf.as_bytes(), issuer.as_bytes()),
        (&der[0][..], &der[1][..]),
    ];
    for (first, last) in forms {
        for length in 1..last.len() {
            let cut = [first, &last[..length]].concat();
            if let Ok(file) = crate::parse(&cut) {
                assert_eq!(file.certificates.len(), 2, "{length}");
            }
        }
    }
}

#[test]
fn formats_that_are_mixed_in_one_file_are_refused() {
    let [leaf, issuer] = blocks().map(String::into_bytes);
    let (der, bundle) = (certificates(CLASSICAL), fixture("chains/classical.p7b"));
    for (first, second, words) in [
        (&leaf[..], &der[1][..], "a DER certificate begins after"),
        (&leaf, &der[1][..100], "a DER certificate begins after"),
        (&leaf, &bundle, "a DER certificate begins after"),
        (&der[0], &issuer, "what follows its first 803 bytes"),
        (&bundle, &issuer, "is not in the same format"),
        (&bundle, &der[1], "is not in the same format"),
    ] {
        assert_refused(&[first, second].concat(), words);
    }
}

#[test]
fn blocks_and_words_that_are_no_certificate_do_no_harm() {
    let [leaf, issuer] = blocks();
    // A request and a revocation list begin with the same bytes as a certificate.
    let other = |label| leaf.replace("CERTIFICATE", label);
    let file = format!(
        "Certificate chain\n-----\nCopy from BEGIN CERTIFICATE to END CERTIFICATE.\n{}{leaf}{}{issuer}-----\n",
        other("CERTIFICATE REQUEST"),
        other("X509 CRL"),
    );
    assert_eq!(row("-", file.as_bytes())["chain_bytes"], 803 + 464);
}

#[test]
fn the_output_of_s_client_gives_the_chain_that_it_lists() {
    let whole = row("chains/s_client/showcerts.txt", b"");
    assert_eq!(whole["certificates"].as_array().unwrap().len(), 2);
    for name in ["showcerts-prexit", "showcerts-status"] {
        let found = row(&format!("chains/s_client/{name}.txt"), b"");
        assert_eq!(found["certificates"], whole["certificates"], "{name}");
    }
    let alone = row("chains/s_client/leaf-alone-prexit.txt", b"");
    assert_eq!(alone["chain_bytes"], whole["certificates"][0]["der_bytes"]);

    let output = |name| fixture(&format!("chains/s_client/{name}.txt"));
    let trimmed = row("-", output("showcerts-prexit").trim_ascii_end());
    assert_eq!(trimmed["certificates"], whole["certificates"]);
    // The responder's certificate must not make up for the one that is missing.
    for name in ["plain", "status"] {
        assert_refused(&output(name), "listed 2 certificate(s) in it and printed 1");
    }
    let two_servers = [output("showcerts"), output("leaf-alone-prexit")].concat();
    assert_refused(&two_servers, "different chains");
}
