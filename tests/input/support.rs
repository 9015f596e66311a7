//! Running the program, and the one handshake that most tests rewrite.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;
use tlsprof_capture::{Batch, Files, Source};

use crate::containers::pcap;

/// A frame that owns its bytes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Packet {
    pub(crate) nanos: u64,
    pub(crate) bytes: Vec<u8>,
}

/// An ML-DSA-87 handshake with a window stall, over Ethernet and IPv4. Its times are whole
/// microseconds, which every container can hold.
pub(crate) static PACKETS: LazyLock<Vec<Packet>> = LazyLock::new(|| {
    let mut packets = read(&[field("link-ethernet.pcap")]).packets;
    packets
        .iter_mut()
        .for_each(|packet| packet.nanos -= packet.nanos % 1000);
    packets
});

/// What the program says of that handshake.
pub(crate) static ANSWER: LazyLock<Value> = LazyLock::new(|| {
    let answer = answer(&analyzed(&pcap(&PACKETS)));
    assert_eq!(answer["server_certificates"][0]["der_bytes"], 7483);
    answer
});

pub(crate) fn field(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures/field")
        .join(name)
}

pub(crate) fn keys() -> PathBuf {
    field("link-ethernet.keys")
}

pub(crate) fn tlsprof() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tlsprof"));
    command.env_remove("SSLKEYLOGFILE");
    command
}

pub(crate) fn analyze_without_keys(captures: &[impl AsRef<OsStr>]) -> Command {
    let mut command = tlsprof();
    command
        .args(["analyze", "--format", "jsonl"])
        .args(captures);
    command
}

pub(crate) fn analyze(captures: &[PathBuf]) -> Output {
    analyze_without_keys(captures)
        .arg("--keylog")
        .arg(keys())
        .output()
        .unwrap()
}

pub(crate) fn analyzed(capture: &[u8]) -> Output {
    analyze(&[Scratch::new().write("capture", capture)])
}

pub(crate) fn stderr(output: &Output) -> String {
    let words: Vec<_> = str::from_utf8(&output.stderr)
        .unwrap()
        .split_whitespace()
        .collect();
    words.join(" ")
}

pub(crate) fn rows(stdout: &[u8]) -> Vec<Value> {
    let rows = serde_json::Deserializer::from_slice(stdout).into_iter();
    rows.map(Result::unwrap).collect()
}

pub(crate) fn only_handshake(output: &Output) -> Value {
    assert!(output.status.success(), "{}", stderr(output));
    let mut rows = rows(&output.stdout);
    assert_eq!(rows.len(), 1, "{}", stderr(output));
    rows.remove(0)
}

pub(crate) fn has_finding(row: &Value, code: &str) -> bool {
    row["findings"]
        .as_array()
        .unwrap()
        .iter()
        .any(|finding| finding["code"] == code)
}

/// Bytes and causes add up to their totals, and none is negative.
pub(crate) fn adds_up(row: &Value) -> Result<(), String> {
    for (parts, total) in [("bytes", "wire_bytes"), ("causes_us", "latency_us")] {
        let (Some(values), Some(total)) = (row[parts].as_object(), row[total].as_f64()) else {
            continue;
        };
        let values: Vec<_> = values.values().filter_map(Value::as_f64).collect();
        // A damaged time can be decades, where a double no longer resolves a microsecond.
        let slack = 1.0 + total * 1e-14;
        if values.iter().any(|value| *value < 0.0)
            || (values.iter().sum::<f64>() - total).abs() > slack
        {
            return Err(format!("{parts} {} do not add up to {total}", row[parts]));
        }
    }
    Ok(())
}

/// The fields of the only handshake that no container or link may change.
pub(crate) fn answer(output: &Output) -> Value {
    let row = only_handshake(output);
    let findings = row["findings"].as_array().unwrap().iter();
    let mut answer = json!({ "findings": findings.map(|f| &f["code"]).collect::<Vec<_>>() });
    let fields = "client server client_hello_time outcome sni messages records server_certificates \
                  rtt_us retransmissions extra_round_trips latency_us phases_us causes_us";
    for name in fields.split(' ') {
        answer[name] = row[name].clone();
    }
    answer
}

/// All that the library reads from some files.
pub(crate) struct Contents {
    pub(crate) packets: Vec<Packet>,
    pub(crate) secrets_before_packets: Vec<u8>,
    pub(crate) warnings: Vec<String>,
}

pub(crate) fn read(paths: &[PathBuf]) -> Contents {
    let mut files = Files::open(paths).unwrap();
    let (mut packets, mut secrets_before_packets) = (Vec::new(), Vec::new());
    let mut batch = Batch::default();
    while files.fill(&mut batch).unwrap() {
        if packets.is_empty() {
            secrets_before_packets.extend(batch.secrets());
        }
        for frame in batch.frames() {
            let (nanos, bytes) = (frame.at.nanos() as u64, frame.bytes.to_vec());
            packets.push(Packet { nanos, bytes });
            assert_eq!(frame.number, packets.len() as u64);
        }
    }
    let warnings = files.warnings();
    Contents {
        packets,
        secrets_before_packets,
        warnings,
    }
}

/// A folder that is removed when the test ends.
pub(crate) struct Scratch(TempDir);

impl Scratch {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }
}

/// Says that a test cannot run here, which in CI is a failure.
pub(crate) fn cannot_run(reason: &str) {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "{reason}");
    // Past the test harness, which would swallow `eprintln!`.
    let _ = std::io::Write::write_all(
        &mut std::io::stderr(),
        format!("SKIPPED: {reason}\n").as_bytes(),
    );
}
