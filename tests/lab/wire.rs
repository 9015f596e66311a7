//! What a run puts on the wire, as tshark reads it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::support::{Desk, has_tshark, number};

fn lab_and_tshark() -> Option<Desk> {
    Desk::with_lab().filter(|_| has_tshark())
}

fn numbers(cell: &str) -> impl Iterator<Item = u64> {
    cell.split_terminator(',').map(|text| text.parse().unwrap())
}

/// The type and size of each message up to each side's Finished, and each certificate's size.
#[derive(Debug, Default, PartialEq)]
struct Sizes {
    messages: Vec<(u64, u64)>,
    certificates: Vec<u64>,
}

fn sizes_by_tshark(desk: &Desk, capture: &str) -> BTreeMap<u64, Sizes> {
    const NEW_SESSION_TICKET: u64 = 4;
    let fields = [
        "tcp.port",
        "tls.handshake.type",
        "tls.handshake.length",
        "tls.handshake.certificate_length",
    ];
    let mut by_port = BTreeMap::<_, Sizes>::new();
    for row in desk.tshark(capture, "tls.handshake", &fields) {
        let sizes = by_port.entry(numbers(&row[0]).max().unwrap()).or_default();
        let messages = numbers(&row[1]).zip(numbers(&row[2]).map(|length| length + 4));
        sizes
            .messages
            .extend(messages.filter(|m| m.0 != NEW_SESSION_TICKET));
        sizes.certificates.extend(numbers(&row[3]));
    }
    by_port
}

fn sizes_by_tlsprof(handshake: &Value) -> (u64, Sizes) {
    let list = |name: &str| handshake[name].as_array().unwrap().iter();
    let whole = |value: &Value| value.as_u64().unwrap();
    let (_, port) = handshake["client"]
        .as_str()
        .unwrap()
        .split_once(':')
        .unwrap();
    let sizes = Sizes {
        messages: list("messages")
            .map(|m| (whole(&m["type"]), whole(&m["bytes"])))
            .collect(),
        certificates: list("server_certificates")
            .map(|c| whole(&c["der_bytes"]))
            .collect(),
    };
    (port.parse().unwrap(), sizes)
}

#[test]
fn each_hybrid_level_completes_and_tshark_reads_the_same_sizes() {
    let Some(desk) = lab_and_tshark() else {
        return;
    };
    for (kx, sig, group) in [
        ("p256_mlkem512", "p256_mldsa44", 0x2F4B),
        ("p384_mlkem768", "p384_mldsa65", 0x2F4C),
        ("p521_mlkem1024", "p521_mldsa87", 0x2F4D),
    ] {
        desk.succeeds(&format!(
            "run --kx {kx} --sig {sig} --clients 5 --handshakes 200 --out {kx}"
        ));
        let handshakes = desk.handshakes(kx);
        assert_eq!(handshakes.len(), 200);
        assert!(
            handshakes
                .iter()
                .all(|h| h["outcome"] == "complete" && h["group"] == group)
        );

        let ours: BTreeMap<_, _> = handshakes.iter().map(sizes_by_tlsprof).collect();
        assert!(ours.values().all(|sizes| sizes.certificates.len() == 2));
        assert_eq!(ours, sizes_by_tshark(&desk, &format!("{kx}/client.pcapng")));

        let capture = &desk.record(kx)["capture"];
        assert_eq!(capture["client"], capture["server"]);
        assert_eq!(capture["client"]["dropped"], 0);
    }
}

#[test]
fn captures_hold_every_packet_at_the_mtu_with_nanosecond_times() {
    let Some(desk) = lab_and_tshark() else {
        return;
    };
    for (flags, largest) in [("", 1514), ("--mtu 1280 --rtt 2ms", 1294)] {
        desk.succeeds(&format!(
            "run --handshakes 3 --response-bytes 200KiB {flags} --out r --force"
        ));
        let fields = ["frame.len", "frame.time_epoch", "tcp.stream"];
        let frames = desk.tshark("r/server.pcapng", "frame", &fields);
        assert_eq!(
            frames.len() as f64,
            number(&desk.record("r")["capture"]["server"]["packets"])
        );
        assert_eq!(
            frames.iter().flat_map(|frame| numbers(&frame[0])).max(),
            Some(largest)
        );
        assert!(frames.iter().any(|frame| !frame[1].ends_with("000")));
        assert!(
            frames.iter().all(|frame| !frame[2].is_empty()),
            "nothing but TCP"
        );
    }
}

#[test]
fn embedded_keys_decrypt_without_the_key_log() {
    let Some(desk) = lab_and_tshark() else {
        return;
    };
    desk.succeeds("run --handshakes 2 --embed-keys --out r");
    fs::remove_file(desk.path("r/keys.log")).unwrap();
    let certificates = desk.tshark(
        "r/client.pcapng",
        "tls.handshake.type == 11",
        &["tcp.stream"],
    );
    assert_eq!(certificates.len(), 2);
    let capture = desk.path("r/client.pcapng").metadata().unwrap();
    assert_eq!(capture.permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_dropped_packet_is_in_its_senders_capture_alone() {
    let Some(desk) = lab_and_tshark() else {
        return;
    };
    desk.succeeds("run --handshakes 4 --rtt 10ms --drop server:2 --duplicate client:1 --fault-every 2 --out r");
    let link = &desk.record("r")["link"];
    assert_eq!(
        (&link["dropped"], &link["duplicated"]),
        (&2.into(), &2.into())
    );
    let data = |end: &str, filter: &str| {
        let (capture, filter) = (
            format!("r/{end}.pcapng"),
            format!("{filter} == 443 && tcp.len > 0"),
        );
        desk.tshark(&capture, &filter, &["tcp.seq"]).len()
    };
    assert_eq!(
        data("server", "tcp.srcport"),
        data("client", "tcp.srcport") + 2
    );
    assert_eq!(
        data("server", "tcp.dstport"),
        data("client", "tcp.dstport") + 2
    );
}

#[test]
fn many_clients_and_quick_connections_meet_no_full_backlog() {
    let Some(desk) = lab_and_tshark() else {
        return;
    };
    desk.succeeds("run --kx x25519 --sig p256 --clients 300 --handshakes 1500 --spans off --out r");
    assert_eq!(desk.record("r")["handshakes"]["completed"], 1500);
    let syns = desk.tshark(
        "r/client.pcapng",
        "tcp.flags.syn == 1 && tcp.dstport == 443",
        &["tcp.stream"],
    );
    assert_eq!(syns.len(), 1500, "no SYN had to be sent again");
}
