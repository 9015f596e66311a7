//! `tlsprof chain`, end to end.

mod agreement;
mod captures;
mod clients;
mod damaged;
mod files;
mod findings;
mod keyless;
mod plan;
mod reissue;
#[path = "../support/mod.rs"]
mod support;

use serde_json::Value;
use support::{Desk, Ran, each};
use tlsprof_dissect::chain::{CertificateFile, FileError};

/// The planted scenarios that come with their chain.
const PLANTED: [&str; 5] = [
    "clean_ecdsa",
    "clean_mldsa44",
    "cwnd_mldsa87",
    "cwnd_slhdsa",
    "ipv6_cwnd_mldsa65",
];

/// Runs in `fixtures/`.
fn chain(arguments: &str, stdin: &[u8]) -> Ran {
    Desk::in_fixtures("").piping(&format!("chain {arguments}"), stdin)
}

fn rows(arguments: &str, stdin: &[u8]) -> Vec<Value> {
    let ran = chain(&format!("{arguments} --format jsonl"), stdin);
    ran.says(0, "");
    support::rows(ran.out)
}

fn row(arguments: &str, stdin: &[u8]) -> Value {
    let [only] = rows(arguments, stdin).try_into().expect("one chain");
    only
}

fn fixture(path: &str) -> Vec<u8> {
    std::fs::read(support::fixture(path)).unwrap()
}

fn truth(name: &str) -> Value {
    serde_json::from_slice(&fixture(&format!("planted/{name}.truth.json"))).unwrap()
}

fn parse(bytes: &[u8]) -> Result<CertificateFile, FileError> {
    CertificateFile::parse(bytes, &tlsprof_capture::text::decode(bytes))
}

/// The DER of each certificate in a PEM fixture.
fn certificates(path: &str) -> Vec<Vec<u8>> {
    let file = parse(&fixture(path)).unwrap();
    file.certificates
        .into_iter()
        .map(|certificate| certificate.der)
        .collect()
}
