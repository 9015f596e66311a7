//! Scenario files and flags. None of this needs the lab.

use std::fs;

use crate::support::{Desk, fixture};

fn sample() -> String {
    fs::read_to_string(fixture("scenarios/levels.toml")).unwrap()
}

#[test]
fn a_stored_scenario_of_version_1_reads_however_an_editor_saved_it() {
    let desk = Desk::alone();
    let windows = format!("\u{FEFF}{}", sample().replace('\n', "\r\n")).replace(" = ", "\u{A0}= ");
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [sample().into_bytes(), windows.into_bytes(), utf16] {
        fs::write(desk.path("s.toml"), bytes).unwrap();
        let printed = desk
            .succeeds("run --mtls s.toml --initcwnd 4,40 --dry-run")
            .out;
        let expected = "version = 1\ntitle = \"Two levels\"\nrtt = \"35ms\"\nhandshakes = 20\n\
                        repeats = 3\nmtls = \"on\"\ninitcwnd = [4, 40]\n\n[[case]]\nname = \"level 1\"\n";
        assert!(printed.starts_with(expected), "{printed}");
    }
    assert_eq!(desk.names_in(""), ["s.toml"]);
}

#[test]
fn mistakes_are_told_with_line_and_key_before_anything_runs() {
    let desk = Desk::alone();
    let wrong = sample()
        .replace("\"35ms\"", "35")
        .replace("p384_mldsa65", "dilithium");
    fs::write(desk.path("s.toml"), wrong).unwrap();
    let message = desk.fails("run s.toml");
    assert!(message.contains("s.toml, line 4: rtt:"), "{message}");
    assert!(message.contains("s.toml, line 17: sig:"), "{message}");
    assert_eq!(desk.names_in(""), ["s.toml"]);
}

#[test]
fn a_sweep_with_one_impossible_point_does_not_begin() {
    let desk = Desk::alone();
    for (flags, complaint) in [
        ("--rtt 10ms,soon", "--rtt: \"soon\" is not a time"),
        ("--transport tcp,quic --nagle", "--nagle: QUIC does not use"),
        ("--sig p256 --chain-bytes 4kB,100kB", "chain-bytes 100kB"),
        ("--energy off,hwmon:absent", "--energy"),
        ("--server-cpus 0,1023", "no CPU 1023"),
        ("--continue nowhere", "nowhere holds no sweep"),
        ("missing.toml", "cannot read missing.toml"),
    ] {
        let message = desk.fails(&format!("run {flags}"));
        assert!(message.contains(complaint), "{flags}: {message}");
    }
    assert!(desk.names_in("").is_empty());
}

#[test]
fn the_manual_lists_every_flag_as_a_key() {
    let help = Desk::alone().succeeds("run --help").out;
    let manual = fs::read_to_string(fixture("../docs/scenario.md")).unwrap();
    let (_, keys) = help.split_once("\nWorkload:").unwrap();
    let flags = keys
        .lines()
        .filter_map(|line| line.strip_prefix("      --"));
    let keys: Vec<_> = flags.filter_map(|flag| flag.split(' ').next()).collect();
    assert!(keys.contains(&"kx") && keys.contains(&"rtt"));
    for key in keys {
        assert!(
            manual.contains(&format!("`{key}`")),
            "{key} is not in docs/scenario.md"
        );
    }
}
