//! `analyze --annotate`, as tshark reads it.

use std::collections::BTreeMap;
use std::fs;

use crate::containers::{ETHERNET, Writer, gzip, pcap};
use crate::sample::{PACKETS, keys, read};
use crate::support::*;

const PACKET_FIELDS: [&str; 5] = [
    "frame.time_epoch",
    "frame.len",
    "frame.cap_len",
    "frame.encap_type",
    "frame.protocols",
];

fn comments(desk: &Desk, capture: &str) -> BTreeMap<u64, String> {
    let rows = desk.tshark(capture, "frame.comment", &["frame.number", "frame.comment"]);
    rows.into_iter()
        .map(|row| (row[0].parse().unwrap(), row[1].clone()))
        .collect()
}

#[test]
fn findings_stand_on_their_frames_and_causes_on_the_hello_that_wireshark_shows() {
    if !has_tshark() {
        return;
    }
    for capture in [
        "planted/combo_sleep_cwnd_loss.client.pcap",
        "trouble/nginx-firewall-resets.client.pcap",
        "quic/amplification.client.pcapng",
        "field/link-wifi-radiotap.pcap",
    ] {
        let desk = Desk::new();
        fs::copy(fixture(capture), desk.path("in")).unwrap();
        let rows = desk.rows("analyze in --annotate out");
        assert_eq!(
            read(&[desk.path("out")]).packets,
            read(&[desk.path("in")]).packets
        );
        let packets = |name| desk.tshark(name, "frame", &PACKET_FIELDS);
        assert_eq!(packets("out"), packets("in"), "{capture}");
        assert_eq!(desk.rows("analyze out"), rows, "{capture}");

        let comments = comments(&desk, "out");
        let hellos = desk
            .tshark("out", "tls.handshake.type == 1", &["frame.comment"])
            .concat();
        for (number, row) in (1..).zip(&rows) {
            for finding in row["findings"].as_array().unwrap() {
                let text = |field: &str| finding[field].as_str().unwrap();
                let wanted = format!(
                    "{} in handshake {number}. {}",
                    text("code"),
                    text("message")
                );
                for frame in finding["frames"].as_array().unwrap() {
                    assert_says(&comments[&frame.as_u64().unwrap()], &wanted);
                }
            }
            let has = |words: String| hellos.iter().any(|comment| comment.contains(&words));
            match row["outcome"] == "complete" {
                true => assert!(
                    has(format!("handshake {number} took")),
                    "{capture}: {hellos:?}"
                ),
                false => assert!(
                    comments
                        .values()
                        .any(|c| c.contains(&format!("handshake {number} did not")))
                ),
            }
        }
        if capture.starts_with("planted") {
            assert_says(
                &hellos[0],
                "took 443 ms: propagation 160 ms (36%), server 120 ms (27%)",
            );
            assert_says(&comments[&8], "server-delay in handshake 1. 120 ms:");
        }
    }
}

#[test]
fn interfaces_and_a_users_comments_stay_and_secrets_go() {
    if !has_tshark() {
        return;
    }
    let (desk, log) = (Desk::new(), fs::read_to_string(keys()).unwrap());
    let mut file = Writer::new(true);
    let text = |word: &[u8; 4]| u64::from(u32::from_be_bytes(*word));
    file.section()
        .secrets(log.as_bytes())
        .interface(ETHERNET, 9, 0);
    let name = [(2, text(b"wan0"), 4), (9, 9, 1), (0, 0, 0)];
    file.block(1, &[(ETHERNET.into(), 2), (0, 2), (0, 4)], &[], &name);
    let (first, rest) = PACKETS.split_first().unwrap();
    let length = (first.bytes.len() as u64, 4);
    let fields = [
        (0, 4),
        (first.nanos >> 32, 4),
        (first.nanos, 4),
        length,
        length,
    ];
    let secret = u64::from_be_bytes(*b"_SECRET ");
    file.block(
        6,
        &fields,
        &first.bytes,
        &[(1, text(b"mine"), 4), (1, secret, 8), (0, 0, 0)],
    );
    for packet in rest {
        file.packet(1, packet.nanos, &packet.bytes);
    }
    desk.write("in", &file.bytes);

    let row = desk.row("analyze in --annotate out");
    assert!(row["server_certificates"].is_array());
    assert!(desk.row("analyze out")["server_certificates"].is_null());
    let written = String::from_utf8_lossy(&fs::read(desk.path("out")).unwrap()).into_owned();
    let mut secrets = log.lines().filter_map(|line| line.split(' ').nth(2));
    assert!(!secrets.any(|secret| written.contains(secret)) && !written.contains("_SECRET"));
    let fields = ["frame.interface_id", "frame.packet_flags_direction"];
    assert_eq!(
        desk.tshark("out", "frame", &fields),
        desk.tshark("in", "frame", &fields)
    );
    assert_eq!(
        desk.tshark("out", "frame.interface_name == wan0", &fields)
            .len(),
        rest.len()
    );
    assert_eq!(comments(&desk, "out")[&1], "mine");

    desk.write("keys", &log);
    desk.ok("analyze out --keylog keys --annotate again");
    assert_eq!(
        comments(&desk, "again"),
        comments(&desk, "out"),
        "ours are replaced"
    );
}

#[test]
fn it_says_when_it_leaves_secrets_out() {
    let desk = Desk::new();
    let embedding = fs::read(fixture("field/file-embedded-secrets.pcapng")).unwrap();
    desk.write("in", &embedding);
    for input in ["in", "-"] {
        desk.piping(
            &format!("analyze {input} --annotate out --force"),
            &embedding,
        )
        .says(0, "secrets that the input embeds were left out of out");
    }
    let again = desk.succeeds("analyze out --annotate again");
    assert!(!again.err.contains("left out"), "{}", again.err);
}

#[test]
fn a_pipe_a_compressed_file_and_rotated_files_give_the_same_copy() {
    let (desk, whole) = (Desk::new(), pcap(&PACKETS));
    desk.write("in", &whole);
    desk.write("in.gz", gzip(&whole));
    desk.write("early", pcap(&PACKETS[..9]));
    desk.write("late", pcap(&PACKETS[9..]));
    let copy = |input: &str| {
        let ran = desk.piping(&format!("analyze {input} --annotate out --force"), &whole);
        ran.says(0, &format!("Wrote {} packets to out", PACKETS.len()));
        fs::read(desk.path("out")).unwrap()
    };
    let plain = copy("in");
    for input in [
        "-",
        "in.gz",
        "late early",
        "in --handshake 1",
        "in --format csv",
    ] {
        assert!(copy(input) == plain, "{input}");
    }
    assert_eq!(desk.names_in(""), ["early", "in", "in.gz", "late", "out"]);
}

#[test]
fn it_replaces_nothing_unasked_and_needs_packets() {
    let desk = Desk::new();
    desk.write("in", pcap(&PACKETS));
    desk.ok("analyze in --format jsonl -o rows");
    let before = desk.snapshot("");
    desk.exits("analyze in --annotate in --force", 2, "is also an input");
    desk.exits("analyze in --annotate rows", 2, "already exists");
    desk.exits(
        "analyze in --annotate new -o new",
        2,
        "is also another output",
    );
    desk.exits("analyze rows --annotate new", 2, "needs the packets");
    desk.exits(
        "analyze in --annotate new --handshake 2",
        2,
        "no handshake 2",
    );
    assert_eq!(desk.snapshot(""), before);
}
