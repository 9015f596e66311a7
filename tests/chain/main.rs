//! `tlsprof chain`, end to end.

mod captures;
mod files;
mod flaws;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

/// The planted scenarios that come with their chain.
const PLANTED: [&str; 5] = [
    "clean_ecdsa",
    "clean_mldsa44",
    "cwnd_mldsa87",
    "cwnd_slhdsa",
    "ipv6_cwnd_mldsa65",
];

struct Outcome {
    status: i32,
    stdout: String,
    stderr: String,
}

/// Runs in `fixtures/`. `arguments` are split at spaces.
fn chain(arguments: &str, stdin: &[u8]) -> Outcome {
    let mut child = Command::new(env!("CARGO_BIN_EXE_tlsprof"))
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures"))
        .env_remove("SSLKEYLOGFILE")
        .arg("chain")
        .args(arguments.split_whitespace())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // The program may rightly refuse before it has read everything.
    let _ = child.stdin.take().unwrap().write_all(stdin);
    let output = child.wait_with_output().unwrap();
    Outcome {
        status: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

fn rows(arguments: &str, stdin: &[u8]) -> Vec<Value> {
    let outcome = chain(&format!("{arguments} --format jsonl"), stdin);
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    outcome
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn row(arguments: &str, stdin: &[u8]) -> Value {
    let [only] = rows(arguments, stdin).try_into().expect("one chain");
    only
}

/// One field of each object in a list.
fn each(list: &Value, field: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

fn fixture(path: &str) -> Vec<u8> {
    std::fs::read(format!("{}/fixtures/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn truth(name: &str) -> Value {
    serde_json::from_slice(&fixture(&format!("planted/{name}.truth.json"))).unwrap()
}

/// The DER of each certificate in a PEM fixture.
fn certificates(path: &str) -> Vec<Vec<u8>> {
    let file = tlsprof_dissect::chain::CertificateFile::parse(&fixture(path)).unwrap();
    file.certificates
        .into_iter()
        .map(|certificate| certificate.der)
        .collect()
}

#[track_caller]
fn assert_says(outcome: &Outcome, status: i32, words: &str) {
    assert_eq!(outcome.status, status, "{}", outcome.stderr);
    assert!(outcome.stderr.contains(words), "{}", outcome.stderr);
}
