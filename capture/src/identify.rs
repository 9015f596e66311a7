//! Says what a file is, by its first bytes.

use crate::text;

/// The format of a capture file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Pcap,
    Pcapng,
}

pub(crate) fn capture_kind(start: &[u8]) -> Option<Kind> {
    match u32::from_le_bytes(*start.first_chunk()?) {
        0xa1b2_c3d4 | 0xa1b2_3c4d | 0xa1b2_cd34 | 0xd4c3_b2a1 | 0x4d3c_b2a1 => Some(Kind::Pcap),
        pcap_parser::SHB_MAGIC => Some(Kind::Pcapng),
        _ => None,
    }
}

/// Other JSON holds spans, or the PEM that a cloud's certificate store returns.
pub(crate) fn is_stored_results(start: &[u8]) -> bool {
    // A tool may have reordered the keys, but any few kilobytes of results name a time or a size.
    const KEYS: [&str; 4] = ["\"schema_version\"", "\"handshakes\"", "_us\":", "bytes\":"];
    let text = text::decode(start);
    let is_other = is_spans(&text) || text.contains("-----BEGIN ");
    is_json(&text) && !is_other && KEYS.iter().any(|key| text.contains(key))
}

fn is_json(text: &str) -> bool {
    let value = text.trim_start();
    let first_item = value.strip_prefix('[').unwrap_or(value);
    first_item.trim_start().starts_with('{')
}

fn is_spans(text: &str) -> bool {
    text.contains("\"client_random\"") && text.contains("\"spans\":")
}

const CONVERT: &str = "Convert it with `editcap -F pcapng IN OUT`";
const UNPACK: &str = "Unpack it first: only gzip and zstd are read directly";

/// A trace's header holds its file's name and its time zone's, in UTF-16.
const ETL_MARKS: [&str; 2] = [".\0e\0t\0l", "@\0t\0z\0r\0e\0s"];

const MAGICS: &[(&[u8], &str, &str)] = &[
    (b"GMBU", "a Network Monitor capture", CONVERT),
    (b"RTSS", "a Network Monitor capture", CONVERT),
    (b"snoop\0\0\0", "a snoop capture", CONVERT),
    (b"XCP\0", "a Sniffer capture", CONVERT),
    (b"TRSNIFF", "a Sniffer capture", CONVERT),
    (b"\x7fver", "an OmniPeek capture", CONVERT),
    (b"iptrace ", "an AIX iptrace capture", CONVERT),
    (b"\xa1\xb2\xcd\x34", "a big-endian modified pcap", CONVERT),
    (b"PK\x03\x04", "a zip archive", UNPACK),
    (b"7z\xbc\xaf", "a 7-Zip archive", UNPACK),
    (b"\xfd7zXZ", "compressed with xz", UNPACK),
    (b"BZh", "compressed with bzip2", UNPACK),
    (b"\x04\x22\x4d\x18", "compressed with LZ4", UNPACK),
    (b"\x1f\x8b", "compressed twice", "Unpack it once first"),
    (
        b"version https://git-lfs",
        "a Git LFS pointer, not the capture itself",
        "Fetch it with `git lfs pull`",
    ),
];

/// What a file that is not a capture seems to be, and what to do about that.
pub(crate) fn describe(start: &[u8]) -> (&'static str, &'static str) {
    if let Some((_, found, remedy)) = MAGICS.iter().find(|(magic, ..)| start.starts_with(magic)) {
        return (found, remedy);
    }
    let text = text::decode(start);
    let is_binary = text.contains(|c: char| c.is_ascii_control() && !c.is_ascii_whitespace());
    let is_wide_ascii = |unit: &[u8]| matches!(unit, [0, 1..0x80] | [1..0x80, 0]);
    if start.get(257..262) == Some(b"ustar") {
        ("a tar archive", UNPACK)
    } else if is_own_table(&text) || start.starts_with(b"PAR1") {
        (
            "a table that `--format csv` or `parquet` wrote, which lacks most of each handshake",
            "Name the capture, or what `--format json` or `jsonl` wrote",
        )
    } else if is_spans(&text) {
        (
            "a file of spans, not a capture",
            "Pass it with --spans, beside the capture",
        )
    } else if text.contains("_SECRET") || text.contains("CLIENT_RANDOM ") {
        (
            "a key log, not a capture",
            "Pass it with --keylog, beside the capture",
        )
    } else if text.contains("-----BEGIN ") {
        (
            "a PEM file, not a capture",
            "`tlsprof chain` reads certificates",
        )
    } else if is_json(&text) && !is_binary {
        (
            "JSON, not a capture",
            "Name a capture, a run's folder, or what `analyze --format json` or `jsonl` wrote",
        )
    } else if ETL_MARKS.iter().any(|mark| text.contains(mark)) {
        (
            "a Windows event trace (ETL)",
            "Convert it with `pktmon etl2pcap` or etl2pcapng",
        )
    } else if start.starts_with(b"\xff\xfe") && is_binary {
        (
            "binary data that was saved as UTF-16 text, as `>` does in Windows PowerShell",
            "Capture again with `-w FILE`",
        )
    } else if start.chunks(2).take(32).all(is_wide_ascii) {
        ("UTF-16 text without a byte-order mark", "Save it as UTF-8")
    } else if !is_binary {
        (
            "text, not a capture",
            "Save the packets themselves, as `tcpdump -w FILE` does",
        )
    } else {
        (
            "not a pcap or pcapng capture",
            "If Wireshark opens it, convert it with `editcap -F pcapng IN OUT`",
        )
    }
}

/// Whether the first line names the first columns of one of our tables, however it was saved again.
fn is_own_table(text: &str) -> bool {
    const FIRST_COLUMNS: [[&str; 2]; 5] = [
        ["schema_version", "transport"],
        ["side", "handshakes"],
        ["remedy", "handshakes_helped"],
        ["statistic", "measure"],
        ["algorithm", "operation"],
    ];

    let header = text.lines().next().unwrap_or_default();
    let cells = header.split([',', ';', '\t']).take(3);
    let names: Vec<_> = cells
        .map(|cell| cell.trim_matches(|c: char| !c.is_ascii_alphanumeric()))
        .collect();
    (names.windows(2)).any(|pair| FIRST_COLUMNS.iter().any(|columns| columns == pair))
}
