//! Past a limit of `docs/limits.md` there is a finding or a warning, and the rest is reported.

use crate::containers::pcap;
use crate::conversation::{Conversation, turns};
use crate::support::*;
use crate::wrap::be;

fn records(message: &[u8]) -> Vec<u8> {
    let record = |body: &[u8]| [&[22, 3, 3], &be(body.len())[..], body].concat();
    message.chunks(1 << 14).flat_map(record).collect()
}

fn after_client_hello() -> Conversation {
    let mut conversation = Conversation::open(0, [0, 0]);
    conversation.say(0, &turns()[0]);
    conversation
}

fn assert_limit_reached(conversation: &Conversation, expected: &str) {
    let row = only_handshake(&analyzed(&pcap(&conversation.packets)));
    let findings = row["findings"].to_string();
    assert!(
        has_finding(&row, "limit-reached") && findings.contains(expected),
        "{findings}"
    );
    assert_eq!(row["sni"], ANSWER["sni"]);
}

#[test]
fn an_oversized_message_is_a_finding() {
    let server_hello_of_16_mib = [&[2, 0xff, 0xff, 0xff, 3, 3], &[0; 40_000][..]].concat();
    assert_limit_reached(
        after_client_hello().say(1, &records(&server_hello_of_16_mib)),
        "2 MiB",
    );
}

#[test]
fn an_endless_handshake_is_a_finding() {
    let mut conversation = after_client_hello();
    for byte in turns()[1].iter().take(5000) {
        conversation.say(1, &[*byte]);
    }
    assert_limit_reached(&conversation, "packets");
}

#[test]
fn a_flood_is_evicted_and_counted_while_a_real_handshake_survives() {
    let (before, after) = PACKETS.split_at(5);
    let mut packets = before.to_vec();
    for number in 0..200_000 {
        let syn = Conversation::open(number, [0, 0]).packets.swap_remove(0);
        packets.push(Packet {
            nanos: before[4].nanos,
            ..syn
        });
    }
    packets.extend_from_slice(after);
    let output = analyzed(&pcap(&packets));
    assert_eq!(answer(&output), *ANSWER);
    assert!(
        stderr(&output).contains("memory limit"),
        "{}",
        stderr(&output)
    );
}
