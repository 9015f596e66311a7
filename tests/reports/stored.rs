//! Stored results and spans, as people save, pack, join and pipe them.

use std::io::Write;

use crate::support::*;

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

fn forms(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(text.as_bytes()).unwrap();
    let wide = utf16(&windows, u16::to_le_bytes);
    vec![
        ("plain", text.into()),
        ("marked", windows.clone().into()),
        ("UTF-16", wide.clone()),
        ("UTF-16, big-endian", utf16(&windows, u16::to_be_bytes)),
        ("gzip", gzip.finish().unwrap()),
        ("zstd of UTF-16", zstd::encode_all(&wide[..], 1).unwrap()),
    ]
}

/// `command` has `FILE` where the text goes, and must give the same rows for each of its forms.
fn assert_every_form_reads(name: &str, command: &str) {
    let (desk, text) = (Desk::new(), Desk::in_fixtures("").text(name));
    let reading = |path: &str| command.replace("FILE", path) + " --format jsonl";
    let expected = desk.ok(&reading(fixture(name).to_str().unwrap()));
    assert!(rows(&expected)[0]["hosts_us"].is_object());
    for (form, bytes) in forms(&text) {
        desk.write("saved", &bytes);
        assert!(desk.ok(&reading("saved")) == expected, "{name}, {form}");
        let piped = desk.piping(&reading("-"), &bytes);
        assert!(
            piped.out == expected,
            "{name}, {form}, piped: {}",
            piped.err
        );
    }
}

#[test]
fn results_open_in_every_form() {
    assert_every_form_reads("results/version-1.json", "analyze FILE");
    assert_every_form_reads("results/version-1.jsonl", "analyze FILE");
}

#[test]
fn a_row_opens_whatever_the_order_of_its_keys() {
    let desk = Desk::with_stall();
    let expected = desk.ok("analyze stall.pcap --format jsonl");
    let row = &rows(&expected)[0];
    let mut fields: Vec<_> = (row.as_object().unwrap().iter())
        .map(|(key, value)| format!("{key:?}: {value:#}"))
        .collect();
    for _ in 0..2 {
        desk.write("row.json", format!("{{\n{}\n}}", fields.join(",\n")));
        assert_eq!(&desk.json("analyze row.json")["handshakes"][0], row);
        fields.reverse();
    }
}

#[test]
fn spans_open_in_every_form() {
    let capture = fixture("run/client.pcapng");
    let command = format!("analyze {} --spans FILE", capture.display());
    assert_every_form_reads("run/spans.jsonl", &command);
}

#[test]
fn results_that_were_joined_are_all_counted() {
    let desk = Desk::with_stall();
    let json = desk.ok("analyze stall.pcap --format json");
    let lines = desk.ok("analyze stall.pcap --format jsonl");
    desk.write(
        "all.json",
        [json.as_str(), &json, &lines, &json].join("\u{feff}"),
    );
    assert_eq!(desk.json("analyze all.json")["summary"]["handshakes"], 4);
}

#[test]
fn our_own_files_in_the_wrong_place_are_named() {
    let desk = Desk::with_stall();
    let table = desk.ok("analyze stall.pcap --format csv");
    for (_, bytes) in forms(&table)
        .into_iter()
        .chain(forms(&table.replace(',', ";")))
    {
        desk.write("rows.csv", bytes);
        desk.exits("analyze rows.csv", 2, "`--format csv`");
    }
    desk.ok("analyze stall.pcap --format jsonl -o rows.jsonl");
    desk.write("wide", utf16(&desk.text("rows.jsonl"), u16::to_le_bytes));
    desk.exits("analyze wide", 2, "UTF-16 text without a byte-order mark");
    desk.exits("whatif rows.jsonl", 2, "needs the packets");
    desk.exits("chain rows.jsonl", 2, "needs the packets");
    Desk::in_fixtures("run").exits("analyze spans.jsonl", 2, "--spans");
}
