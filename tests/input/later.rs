//! A failed handshake waits for later ones, within bounds.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::containers::pcap;
use crate::conversation::{Conversation, turns};
use crate::sample::Packet;
use crate::support::*;

/// A connection on which the real hello gets this answer.
fn answered(number: u32, answer: &[u8]) -> Vec<Packet> {
    let mut conversation = Conversation::open(number, [0, 0]);
    conversation
        .say(0, &turns()[0])
        .say(1, answer)
        .close(1)
        .close(0);
    conversation.packets
}

/// With `handshake_failure`.
fn refused(number: u32) -> Vec<Packet> {
    answered(number, &[21, 3, 3, 0, 2, 2, 40])
}

#[test]
fn a_refusal_is_compared_with_a_bounded_number_of_later_handshakes_whatever_the_jobs() {
    const REFUSALS: u32 = 2100;
    // TLS 1.2 with a cipher suite that the hello lacks.
    let server_hello = [
        &[22, 3, 3, 0, 42, 2, 0, 0, 38, 3, 3][..],
        &[7; 32],
        &[0, 0, 4, 0],
    ]
    .concat();
    let mut packets: Vec<_> = (0..REFUSALS).flat_map(refused).collect();
    packets.extend(answered(REFUSALS, &server_hello));
    let desk = Desk::new();
    desk.write("many.pcap", pcap(&packets));
    let rows = desk.rows("analyze many.pcap --jobs 1");
    assert_eq!(rows, desk.rows("analyze many.pcap --jobs 3"));
    assert!(rows.is_sorted_by_key(|row| row["first_frame"].as_u64()));
    let is_explained = |row: u32| has_finding(&rows[row as usize], "no-shared-cipher");
    assert!(!is_explained(0) && is_explained(REFUSALS - 500));
}

#[test]
fn a_refusal_in_a_pipe_that_stays_open_is_reported() {
    let desk = Desk::new();
    let mut command = desk.command("analyze - --format jsonl");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(&pcap(&refused(0))).unwrap();
    let output = child.stdout.take().unwrap();
    let reader = std::thread::spawn(move || BufReader::new(output).lines().next());
    wait_until("the row is printed", || reader.is_finished());
    assert_says(
        &reader.join().unwrap().unwrap().unwrap(),
        "alert handshake_failure",
    );
    drop(pipe);
    child.wait().unwrap();
}
