//! The file readers alone, on inputs of many batches.

use std::sync::LazyLock;

use crate::containers::{every_form, gzip, pcap, pcapng, zstd};
use crate::sample::{Packet, read};
use crate::support::Desk;

/// 1.5 MB of packets of random sizes, a microsecond apart.
static MANY: LazyLock<Vec<Packet>> = LazyLock::new(|| {
    let mut random = fastrand::Rng::with_seed(1);
    let packet = |index: u64| Packet {
        nanos: 1_700_000_000_000_000_000 + 1000 * index,
        bytes: vec![index as u8 | 0x40; random.usize(40..1500)],
    };
    (0..2000).map(packet).collect()
});

fn read_bytes(bytes: impl AsRef<[u8]>) -> crate::sample::Contents {
    read(&[Desk::new().write("capture", bytes)])
}

#[test]
fn every_container_yields_the_same_packets() {
    for (name, bytes) in every_form(&MANY) {
        let contents = read_bytes(bytes);
        assert!(contents.packets == *MANY, "{name}");
        assert_eq!(contents.warnings, [""; 0], "{name}");
    }
}

#[test]
fn a_packet_may_be_larger_than_a_batch() {
    let mut packets = MANY[..3].to_vec();
    packets[1].bytes = vec![7; 3 << 20];
    assert!(read_bytes(pcap(&packets)).packets == packets);
    assert!(read_bytes(&pcapng(false).packets(&packets).bytes).packets == packets);
}

#[test]
fn a_large_packet_may_straddle_any_two_batches() {
    let mut packets = MANY.clone();
    for (index, kilobytes) in [(1500, 60), (1600, 100), (1700, 300), (1800, 65), (1801, 65)] {
        packets[index].bytes = vec![7; kilobytes << 10];
    }
    assert!(read_bytes(&pcapng(false).packets(&packets).bytes).packets == packets);
}

#[test]
fn a_file_cut_anywhere_keeps_its_whole_packets() {
    let as_pcapng = |packets: &[Packet]| pcapng(false).packets(packets).bytes.clone();
    for write in [pcap, as_pcapng] {
        let (two, three) = (write(&MANY[..2]), write(&MANY[..3]));
        for cut in (two.len() + 1..three.len()).step_by(7) {
            let contents = read_bytes(&three[..cut]);
            assert_eq!(contents.packets, MANY[..2]);
            assert!(contents.warnings[0].contains("cut short after 2 whole packets"));
        }
    }
}

#[test]
fn a_cut_archive_keeps_what_unpacks() {
    for pack in [gzip, zstd] {
        let packed = pack(&pcap(&MANY));
        let contents = read_bytes(&packed[..packed.len() / 2]);
        assert!(contents.packets.len() > 500 && MANY.starts_with(&contents.packets));
        assert!(contents.warnings[0].contains("cut short"));
    }
}

#[test]
fn reading_resumes_after_damage() {
    let as_pcapng = |packets: &[Packet]| pcapng(true).packets(packets).bytes.clone();
    for write in [pcap, as_pcapng] {
        for filler in [0, 0xff] {
            let (mut bytes, offset) = (write(&MANY), write(&MANY[..1700]).len());
            bytes[offset..offset + 16].fill(filler);
            let contents = read_bytes(bytes);
            assert!(contents.packets == [&MANY[..1700], &MANY[1701..]].concat());
            let place = format!("damaged at byte {offset}, after 1700 packets");
            assert!(
                contents.warnings[0].contains(&place),
                "{:?}",
                contents.warnings
            );
        }
    }
}

#[test]
fn a_length_that_runs_past_the_end_hides_no_later_packet() {
    let (mut bytes, offset) = (pcap(&MANY[..20]), pcap(&MANY[..5]).len());
    bytes[offset + 8..offset + 12].copy_from_slice(&200_000u32.to_le_bytes());
    let contents = read_bytes(bytes);
    assert!(contents.packets == [&MANY[..5], &MANY[6..20]].concat());
    let [warning] = contents.warnings.try_into().unwrap();
    assert!(warning.contains("damaged"), "{warning}");
}

#[test]
fn rotated_and_overlapping_files_are_one_timeline_in_any_order() {
    let mut random = fastrand::Rng::with_seed(2);
    type Choice = fn(usize) -> usize;
    let splits: [(usize, Choice); 4] = [
        (2, |index| index / 1500),
        (401, |index| index / 5),
        (3, |index| index % 3),
        (30, |index| index / 100 + index % 7),
    ];
    for (count, file_of) in splits {
        let desk = Desk::new();
        let mut files = vec![Vec::new(); count];
        for (index, packet) in MANY.iter().enumerate() {
            files[file_of(index)].push(packet.clone());
        }
        let write = |(number, packets): (usize, &Vec<Packet>)| {
            let bytes = match number % 3 {
                0 => pcap(packets),
                1 => pcapng(false).packets(packets).bytes.clone(),
                _ => gzip(&pcap(packets)),
            };
            desk.write(&format!("part{number}"), bytes)
        };
        let mut paths: Vec<_> = files.iter().enumerate().map(write).collect();
        paths.extend([desk.write("not-started", ""), paths[0].clone()]);
        random.shuffle(&mut paths);
        assert!(read(&paths).packets == *MANY, "{count} files");
    }
}

#[test]
fn secrets_at_either_end_come_whole_before_the_packets() {
    let text: String = (0..20_000)
        .map(|n| format!("CLIENT_RANDOM {n:064x} 00\n"))
        .collect();
    let text = text.trim_end().as_bytes();
    for big_endian in [false, true] {
        let (mut before, mut after) = (pcapng(big_endian), pcapng(big_endian));
        before.secrets(text).packets(&MANY);
        after
            .packets(&MANY)
            .secrets(text)
            .block(5, &[(0, 4), (0, 8)], &[], &[]);
        for file in [before, after] {
            let contents = read_bytes(file.bytes);
            assert!(contents.secrets_before_packets.trim_ascii_end() == text);
            assert!(contents.packets == *MANY && contents.warnings.is_empty());
        }
    }
}

#[test]
fn what_a_pcapng_admits_to_is_passed_on() {
    let mut file = pcapng(true);
    file.packets(&MANY[..1]).packet(9, 0, b"orphan");
    file.block(3, &[(4, 4)], b"time", &[]).secrets(b"late");
    file.block(5, &[(0, 4), (0, 8)], &[], &[(5, 3, 8), (7, 40, 8)]);
    let warnings = read_bytes(gzip(&file.bytes)).warnings.join("\n");
    for expected in [
        "43 packets that the capturing program dropped",
        "without a timestamp",
        "does not describe",
        "too late",
    ] {
        assert!(warnings.contains(expected), "{expected}: {warnings}");
    }
}
