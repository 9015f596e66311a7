//! TLS in another protocol's framing, and protocols that are only named.

use serde_json::Value;

use crate::containers::pcap;
use crate::conversation::Conversation;
use crate::sample::*;
use crate::support::rows;
use crate::wrap::{IPV4, be, ethernet, udp};

/// The TLS 1.2 handshake of `tds.pcap`, in packets of `kind` with at most `size` bytes of content.
fn in_tds(size: usize, kind: u8, snap: Option<usize>) -> Value {
    let mut packets = read(&[field("tds.pcap")]).packets;
    for packet in &mut packets {
        packet.bytes = ethernet(IPV4, &packet.bytes);
    }
    let data: Vec<_> = packets
        .iter()
        .filter(|packet| !packet.payload().is_empty())
        .collect();
    let turns = data.chunk_by(|one, next| one.bytes[26..30] == next.bytes[26..30]);
    let mut conversation = Conversation::open(1, [5, 9]);
    for (number, turn) in turns.enumerate() {
        let turn: Vec<u8> = turn
            .iter()
            .flat_map(|packet| packet.payload())
            .copied()
            .collect();
        let (side, kind) = (number % 2, [0x12, kind][number % 2]);
        let wrap =
            |piece: &[u8]| [&[kind, 0], &be(8 + piece.len())[..], &[0, 0, 1, 0], piece].concat();
        conversation.say(
            side,
            &turn[8..].chunks(size).flat_map(wrap).collect::<Vec<_>>(),
        );
    }
    // Only the login is encrypted, and its answer is plain.
    conversation
        .say(0, &[23, 3, 3, 0, 2, 7, 7])
        .say(1, &[4, 1, 0, 9, 0, 0, 1, 0, 0xfd]);
    for packet in &mut conversation.packets {
        packet.bytes.truncate(snap.unwrap_or(usize::MAX));
    }
    only_handshake(&analyzed(&pcap(&conversation.packets)))
}

#[test]
fn records_may_span_tds_packets() {
    let whole = in_tds(4088, 0x12, None);
    assert!(whole["server_certificates"][0]["der_bytes"].is_u64());
    for (size, kind) in [(4088, 0x04), (504, 0x12), (61, 0x12)] {
        let row = in_tds(size, kind, None);
        for name in ["messages", "records", "server_certificates"] {
            assert_eq!(row[name], whole[name], "{name} in packets of {size}");
        }
        assert_eq!(row["outcome"], "complete");
        assert_eq!(row["bytes"]["unreadable"], 0);
        assert!(row["phases_us"]["first_byte"].is_number());
    }
}

#[test]
fn a_snap_length_does_not_make_tds_malformed() {
    for size in [4088, 504] {
        let findings = in_tds(size, 0x12, Some(400))["findings"].to_string();
        assert!(
            findings.contains("capture-truncated") && !findings.contains("malformed"),
            "{findings}"
        );
    }
}

fn assert_only_named(packets: &[Packet], count: usize, name: &str) {
    let output = analyzed(&pcap(packets));
    let warnings = stderr(&output);
    assert_eq!(rows(&output.stdout), [Value::Null; 0]);
    assert!(
        warnings.contains(&format!("skipped {count} connection(s)")),
        "{name}: {warnings}"
    );
    assert!(
        warnings.ends_with(&format!("{name} is not analyzed")),
        "{warnings}"
    );
}

/// An OpenVPN client's first packet, with `rest` after the session id.
fn reset(opcode: u8, rest: &[&[u8]]) -> Vec<u8> {
    [&[opcode << 3][..], &[0xab; 8], &rest.concat()].concat()
}

#[test]
fn relatives_over_udp_are_named_and_counted() {
    let full = |start: &[u8]| [start, &[7; 1200]].concat();
    for (name, payload) in [
        ("OpenVPN", reset(7, &[&[0; 5]])),
        (
            "OpenVPN",
            reset(7, &[&[9; 32], &[0, 0, 0, 1], &[9; 4], &[0; 5]]),
        ),
        ("OpenVPN", reset(7, &[&[0, 0, 0, 1], &[9; 41]])),
        ("OpenVPN", reset(10, &[&[0x0f, 0, 0, 1], &[9; 340]])),
        ("draft QUIC", full(&[0xc3, 0xff, 0, 0, 27, 8])),
        ("Google QUIC", full(b"\xc3Q050\x08")),
        ("Google QUIC", full(b"\x0d12345678Q043")),
    ] {
        let packets = [443, 443, 5000].map(|port| Packet {
            nanos: PACKETS[0].nanos,
            bytes: ethernet(IPV4, &udp(port, &[], &payload)),
        });
        assert_only_named(&packets, 2, name);
    }
}

#[test]
fn openvpn_over_tcp_is_no_failed_handshake() {
    let framed = |packet: Vec<u8>| [&be(packet.len())[..], &packet].concat();
    let hello = [22, 3, 1, 0, 200, 1, 0, 0, 196, 3, 3, 0, 0];
    let control = framed(reset(4, &[&[0, 0, 0, 0, 1], &hello]));
    let mut conversation = Conversation::open(1, [5, 9]);
    conversation
        .say(0, &framed(reset(7, &[&[0; 5]])))
        .say(0, &control)
        .close(1);
    assert_only_named(&conversation.packets, 1, "OpenVPN");
}
