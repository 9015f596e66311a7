//! The one handshake that most tests rewrite, and its right answer.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::LazyLock;

use serde_json::{Value, json};
use tlsprof_capture::{Batch, Files, Source};

use crate::containers::pcap;
use crate::support::{Desk, fixture, rows, tlsprof};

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
    fixture("field").join(name)
}

pub(crate) fn keys() -> PathBuf {
    field("link-ethernet.keys")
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
    analyze(&[Desk::new().write("capture", capture)])
}

pub(crate) fn stderr(output: &Output) -> String {
    let words: Vec<_> = str::from_utf8(&output.stderr)
        .unwrap()
        .split_whitespace()
        .collect();
    words.join(" ")
}

pub(crate) fn only_handshake(output: &Output) -> Value {
    assert!(output.status.success(), "{}", stderr(output));
    let mut rows = rows(&output.stdout);
    assert_eq!(rows.len(), 1, "{}", stderr(output));
    rows.remove(0)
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
#[derive(PartialEq)]
pub(crate) struct Contents {
    pub(crate) packets: Vec<Packet>,
    pub(crate) secrets_before_packets: Vec<u8>,
    pub(crate) warnings: Vec<String>,
}

/// Loading stretches beforehand must change nothing, even when every third is the wrong one.
pub(crate) fn read(paths: &[PathBuf]) -> Contents {
    let plain = read_loading(paths, || None);
    let mut later = [0, 0, 1].into_iter().cycle();
    assert!(read_loading(paths, || later.next()) == plain);
    plain
}

fn read_loading(paths: &[PathBuf], mut later: impl FnMut() -> Option<u64>) -> Contents {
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
        if let Some((next, count)) = files.next_stretch().zip(later()) {
            batch.load(next.later(count));
        }
    }
    let warnings = files.warnings();
    Contents {
        packets,
        secrets_before_packets,
        warnings,
    }
}
