//! Workers share the reading of a capture, and the result does not show who read what.

use std::fs;
use std::process::Stdio;

use crate::containers::{gzip, pcapng};
use crate::sample::{PACKETS, Packet, keys};
use crate::support::*;

const COPIES: u64 = 120;
/// The third byte of each IPv4 address, behind an Ethernet header.
const SUBNETS: [usize; 2] = [28, 32];

/// The sample handshake again and again, each a second later and between other addresses.
fn copies() -> Vec<Packet> {
    let copy = |number: u64| {
        PACKETS.iter().cloned().map(move |mut packet| {
            packet.nanos += number * 1_000_000_000;
            for place in SUBNETS {
                packet.bytes[place] ^= number as u8;
            }
            packet
        })
    };
    (0..COPIES).flat_map(copy).collect()
}

#[test]
fn secrets_in_mid_file_open_the_same_handshakes_for_any_number_of_jobs() {
    let (packets, mut file) = (copies(), pcapng(false));
    let (before, after) = packets.split_at(packets.len() / 4 * 3);
    file.packets(before)
        .secrets(&fs::read(keys()).unwrap())
        .packets(after);
    let desk = Desk::new();
    desk.write("plain", &file.bytes);
    desk.write("packed", gzip(&file.bytes));
    for name in ["plain", "packed"] {
        let rows = desk.rows(&format!("analyze {name} --jobs 1"));
        assert_eq!(rows.len() as u64, COPIES);
        let is_read = |row: usize| rows[row]["server_certificates"].is_array();
        assert!(!is_read(0) && is_read(rows.len() - 1), "{name}");
        for jobs in [2, 3, 16] {
            let shared = desk.rows(&format!("analyze {name} --jobs {jobs}"));
            assert!(shared == rows, "{name} with {jobs} jobs");
        }
    }
}

#[test]
fn all_workers_end_when_nobody_reads_the_rows() {
    let desk = Desk::new();
    let packets = vec![copies(); 8].concat();
    desk.write("many", &pcapng(false).packets(&packets).bytes);
    let mut command = desk.command("analyze many --format jsonl --jobs 4");
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    wait_until("the program ends", || child.try_wait().unwrap().is_some());
    assert!(child.wait().unwrap().success());
}
