//! Chains issued again, against those that OpenSSL issues.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Desk, Ran, assert_says, each, openssl};
use crate::{certificates, chain, row};

const PUBLIC: &str = "chains/classical.pem";
/// The AlgorithmIdentifiers of 1.3.6.1.4.1.44363.47.0 and of 1.3.6.1.5.5.7.6.67.
const EXPERIMENTAL_PROOF: &[u8] = &[0x30, 12, 6, 10, 0x2b, 6, 1, 4, 1, 0x82, 0xda, 0x4b, 47, 0];
const ASSIGNED_PROOF: &[u8] = &[0x30, 10, 6, 8, 0x2b, 6, 1, 5, 5, 7, 6, 67];

struct Authority {
    openssl: PathBuf,
    desk: Desk,
}

impl Authority {
    fn new() -> Option<Self> {
        let (openssl, desk) = (openssl()?, Desk::new());
        desk.write("empty.cnf", "");
        Some(Self { openssl, desk })
    }

    /// A leaf and an intermediate. `keys` go from the leaf to the root, and `scts` are the sizes
    /// of the logs' signatures.
    fn issue(&self, keys: [&str; 3], scts: &[usize]) -> String {
        for (height, key) in keys.iter().enumerate().rev() {
            let mut arguments = format!(
                "req -config empty.cnf -x509 -newkey {key} -noenc -keyout {height}.key \
                 -out {height}.pem -subj /CN=level{height} -set_serial 7 -addext keyUsage=keyCertSign"
            );
            if height < 2 {
                arguments += &format!(" -CA {0}.pem -CAkey {0}.key", height + 1);
            }
            if height == 0 && !scts.is_empty() {
                arguments += &format!(" -addext 1.3.6.1.4.1.11129.2.4.2=DER:{}", sct_list(scts));
            }
            Ran::of(
                self.desk.tool(&self.openssl, &arguments).output().unwrap(),
                0,
            );
        }
        self.desk.text("0.pem") + &self.desk.text("1.pem")
    }
}

fn vector(content: &[u8]) -> Vec<u8> {
    [&(content.len() as u16).to_be_bytes(), content].concat()
}

/// For content of 256 bytes or more.
fn element(tag: u8, content: &[u8]) -> Vec<u8> {
    [vec![tag, 0x82], vector(content)].concat()
}

/// RFC 6962 §3.3, in hex.
fn sct_list(signatures: &[usize]) -> String {
    let sct = |&bytes: &usize| {
        vector(
            &[
                vec![0; 41],
                vector(&[]),
                vec![4, 3],
                vector(&vec![1; bytes]),
            ]
            .concat(),
        )
    };
    let list = vector(&signatures.iter().flat_map(sct).collect::<Vec<_>>());
    element(4, &list)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

fn sizes(found: &Value) -> Value {
    let parts = [
        "der_bytes",
        "public_key_bytes",
        "signature_bytes",
        "sct_bytes",
    ];
    json!([
        parts.map(|part| each(&found["certificates"], part)),
        found["flight_bytes"]
    ])
}

#[test]
fn each_role_has_the_size_that_openssl_gives_it() {
    let Some(authority) = Authority::new() else {
        return;
    };
    let [small, medium, large] = ["ML-DSA-44", "ML-DSA-65", "ML-DSA-87"];
    let (edwards, logs) = ("ED25519", [70, 71, 72]);
    let today = authority.issue([edwards; 3], &logs);
    for (flags, keys, scts) in [
        ("--sig mldsa65", [medium; 3], &logs[..]),
        (
            "--sig mldsa44 --issuer-sig mldsa65/mldsa87",
            [small, medium, large],
            &logs,
        ),
        (
            "--sig mldsa44 --issuer-sig keep",
            [small, edwards, edwards],
            &logs,
        ),
        (
            "--issuer-sig rsa2048/slhdsa_sha2_128f",
            [edwards, "rsa:2048", "SLH-DSA-SHA2-128f"],
            &logs,
        ),
        ("--sig mldsa44 --sct-sig mldsa44", [small; 3], &[2420; 3]),
        (
            "--sig 1312+2420 --sct-sig 1+454 --scts 2",
            [small; 3],
            &[454; 2],
        ),
        ("--sig mldsa44 --scts 0", [small; 3], &[]),
    ] {
        let real = row("-", authority.issue(keys, scts).as_bytes());
        let predicted = row(&format!("- {flags}"), today.as_bytes());
        assert_eq!(sizes(&predicted), sizes(&real), "{flags}");
    }
    let private = authority.issue([edwards; 3], &[]);
    assert_eq!(
        sizes(&row("- --scts 2 --sct-sig mldsa44", private.as_bytes())),
        sizes(&row(
            "-",
            authority.issue([edwards; 3], &[2420; 2]).as_bytes()
        ))
    );

    let said = chain("- --sig mldsa44", today.as_bytes()).out;
    assert_says(&said, "fits: no extra round trip");
    assert_says(
        &said,
        "If they change too, the chain costs 1 extra round trip",
    );
    assert_says(&said, "Signatures stay classical in 3 SCTs");
    let gated = |more| {
        let flags = format!("- --sig mldsa44 --max-extra-round-trips 0 {more}");
        chain(&flags, today.as_bytes())
    };
    gated("").says(1, "1 extra round trip if the SCTs and the OCSP staple use");
    gated("--sct-sig p256").says(0, "");
}

#[test]
fn a_staple_changes_only_when_asked() {
    let stapled = format!("{PUBLIC} --sig mldsa44 --staple-bytes 500");
    assert_says(&chain(&stapled, b"").out, "keeps today's signature");
    let old = row(PUBLIC, b"")["certificates"][0]["signature_bytes"]
        .as_u64()
        .unwrap();
    let signed = row(&format!("{stapled} --ocsp-sig mldsa44"), b"");
    assert_eq!(signed["conditions"]["staple_bytes"], 500 - old + 2420);
}

#[test]
fn a_staple_that_would_follow_the_issuers_counts_for_the_gate() {
    let flags = "planted/clean_ecdsa.chain.pem --sig mldsa44 --max-extra-round-trips 0";
    chain(flags, b"").says(0, "");
    chain(&format!("{flags} --staple-bytes 500"), b"").says(1, "the OCSP staple use");
}

#[test]
fn the_proofs_of_every_draft_are_read_and_outlast_a_new_key() {
    let hashes = vector(&[9; 32 * 12]);
    for cosignatures in [0, 2] {
        let signatures = vector(&[vec![1, 7], vector(&[7; 64])].concat().repeat(cosignatures));
        let subtree =
            |bytes: usize| [vec![0; bytes - 1], vec![8], vec![0; bytes - 2], vec![16, 0]].concat();
        let with_extensions = [vector(&[]), subtree(6), hashes.clone()].concat();
        let until_03 = [&subtree(8)[..], &hashes, &signatures].concat();
        let until_05 = [&with_extensions[..], &signatures].concat();
        let since_06 = [&with_extensions[..], &[0], &signatures].concat();
        for (algorithm, proof) in [
            (EXPERIMENTAL_PROOF, &until_03),
            (EXPERIMENTAL_PROOF, &until_05),
            (EXPERIMENTAL_PROOF, &since_06),
            (ASSIGNED_PROOF, &since_06),
        ] {
            for arguments in ["-", "- --sig mldsa65"] {
                let found = &row(arguments, &with_proof(algorithm, proof))["certificates"][0];
                assert_eq!(found["signature_bytes"], proof.len());
                assert_eq!(found["merkle_proof"]["cosignatures"], cosignatures);
                assert_eq!(found["merkle_proof"]["inclusion_proof_bytes"], 32 * 12);
            }
        }
    }
}

#[test]
fn a_merkle_proof_is_modelled_and_split_alike() {
    let hashes = |count: usize| vector(&vec![9; 32 * count]);
    let cosignature = [vec![4, 0x81, 0xfd, 0x59, 1], vector(&[7; 2420])].concat();
    for (form, hashes, cosignatures) in [("standalone", hashes(12), 2), ("landmark", hashes(23), 0)]
    {
        let modelled = row(&format!("{PUBLIC} --sig mldsa44 --mtc {form}"), b"");
        assert_eq!(each(&modelled["certificates"], "sct_bytes"), json!([0]));
        let proof = [
            vector(&[]),
            vec![0; 12],
            hashes,
            vec![0],
            vector(&cosignature.repeat(cosignatures)),
        ]
        .concat();
        let read = row("-", &with_proof(ASSIGNED_PROOF, &proof));
        let [modelled, read] = [&modelled, &read].map(|found| &found["certificates"][0]);
        assert_eq!(
            read["merkle_proof"]["cosignature_bytes"],
            2420 * cosignatures
        );
        assert_eq!(modelled["merkle_proof"], read["merkle_proof"]);
        assert_eq!(modelled["signature_bytes"], proof.len());

        let cut = row("-", &with_proof(ASSIGNED_PROOF, &proof[..proof.len() - 1]));
        // A landmark's proof that is one byte short is a whole one of draft -05.
        assert_eq!(
            cut["certificates"][0]["merkle_proof"].is_null(),
            cosignatures > 0
        );
    }
}

/// The fixture's leaf, with a proof for its signature.
fn with_proof(algorithm: &[u8], proof: &[u8]) -> Vec<u8> {
    let leaf = certificates(PUBLIC).remove(0);
    let signed = &leaf[4..8 + usize::from(u16::from_be_bytes([leaf[6], leaf[7]]))];
    element(
        0x30,
        &[signed, algorithm, &element(3, &[&[0], proof].concat())].concat(),
    )
}

#[test]
fn a_captured_chain_grows_into_the_flight_of_a_real_one() {
    let capture = "planted/clean_ecdsa.client.pcap --keylog planted/clean_ecdsa.keys";
    let predicted = row(&format!("{capture} --sig mldsa87"), b"");
    let real = row("planted/cwnd_mldsa87.chain.pem", b"");
    assert_eq!(
        (&predicted["basis"], &predicted["extra_round_trips"]),
        (&json!("predicted"), &json!(1))
    );
    let [predicted, real] = [predicted, real].map(|found| found["flight_bytes"].as_u64().unwrap());
    // The names hold the algorithm's.
    assert!(predicted.abs_diff(real) < 24, "{predicted} against {real}");
}

#[test]
fn impossible_sizes_are_refused() {
    for (flags, words) in [
        ("--sig 0+64", "a key may have"),
        ("--sct-sig 32+65536", "65,535"),
        (
            "--issuer-sig mldsa44/nonesuch",
            "no such signature algorithm",
        ),
    ] {
        chain(&format!("{PUBLIC} {flags}"), b"").says(2, words);
    }
    let many = certificates(PUBLIC).concat().repeat(6);
    chain("- --sig 1MiB+64 --max-chain-bytes 1MB", &many).says(1, "longer than TLS allows");
}
