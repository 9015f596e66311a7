//! Chains with something wrong in them.

use serde_json::json;

use crate::*;

fn codes(der: &[u8]) -> Value {
    each(&row("-", der)["findings"], "code")
}

/// `der` with every `old` changed to `new`, which is as long.
fn patched(der: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut patched = der.to_vec();
    for at in (0..der.len()).filter(|&at| der[at..].starts_with(old)) {
        patched[at..at + old.len()].copy_from_slice(new);
    }
    assert_ne!(patched, der);
    patched
}

#[test]
fn needless_and_misplaced_certificates_are_found() {
    let mut all = certificates("chains/classical.pem");
    all.extend(certificates("planted/clean_ecdsa.chain.pem"));
    let [leaf, issuer, root, stranger] = [0, 1, 2, 4];
    for (order, expected) in [
        (&[leaf, issuer][..], json!([])),
        (&[leaf], json!([])),
        (&[root], json!([])),
        (&[leaf, issuer, root], json!(["root-sent"])),
        (&[leaf, leaf, issuer], json!(["duplicate-certificate"])),
        (&[issuer, leaf], json!(["wrong-order"])),
        (&[root, issuer, leaf], json!(["wrong-order", "root-sent"])),
        (&[leaf, issuer, stranger], json!(["unrelated-certificate"])),
    ] {
        let der: Vec<_> = order.iter().flat_map(|&index| all[index].clone()).collect();
        assert_eq!(codes(&der), expected, "{order:?}");
    }
}

#[test]
fn sizes_are_held_against_the_standard() {
    let leaf = &certificates("planted/clean_mldsa44.chain.pem")[0];
    let mldsa44 = [0x65, 3, 4, 3, 17];
    let findings = &row("-", &patched(leaf, &mldsa44, &[0x65, 3, 4, 3, 18]))["findings"];
    assert_eq!(
        each(findings, "code"),
        json!(["key-size-mismatch", "signature-size-mismatch"])
    );
    assert_eq!(
        findings[0]["message"],
        "Certificate 1 has a public key of 1,312 bytes, and mldsa65 prescribes 1,952."
    );

    let unknown = row("-", &patched(leaf, &mldsa44, &[0x65, 3, 4, 3, 99]));
    assert_eq!(
        each(&unknown["findings"], "code"),
        json!(["unknown-algorithm"])
    );
    assert_eq!(
        unknown["certificates"][0]["post_quantum_key_bytes"],
        Value::Null
    );
    assert_eq!(unknown["flight_bytes"], row("-", leaf)["flight_bytes"]);
}

#[test]
fn a_leaf_whose_signature_size_is_unknown_passes_no_round_trip_gate() {
    let leaf = &certificates("chains/classical.pem")[0];
    let unknown = patched(leaf, &[0xf7, 0x0d, 1, 1, 1], &[0xf7, 0x0d, 1, 1, 99]);
    assert_eq!(row("-", &unknown)["extra_round_trips"], Value::Null);
    Ran::says(
        &chain("- --max-extra-round-trips 9", &unknown),
        1,
        "unknown",
    );
}

#[test]
fn a_hostile_name_stays_text() {
    let leaf = &certificates("chains/classical.pem")[0];
    let hostile = patched(leaf, b"www.example.test", b"\x1b[2J<script>=1+1");
    let folder = tempfile::tempdir().unwrap();
    let text = chain(&format!("- --report {}", folder.path().display()), &hostile).out;
    assert!(text.contains("<script>=1+1") && !text.contains('\x1b'));
    let page = std::fs::read_to_string(folder.path().join("report.html")).unwrap();
    assert!(page.contains("=1+1") && !page.contains("<script>=1+1"));
}
