//! Real output against `docs/schema/`, and the columns against the manual.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;
use tlsprof_dissect::{Code, Key};

use crate::known::*;
use crate::support::schemas::{schema, strictly_validate};
use crate::support::*;

#[test]
fn every_fixture_gives_valid_output() {
    let desk = Desk::with_stall();
    let files = ["field", "planted", "results"]
        .map(|folder| fs::read_dir(repository("fixtures").join(folder)).unwrap());
    let mut valid = 0;
    for file in files
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path())
    {
        let name = file.file_name().unwrap().to_str().unwrap();
        if !name.contains(".pcap") && !name.starts_with("version-") {
            continue;
        }
        let keys = file.with_file_name(format!("{}.keys", name.split('.').next().unwrap()));
        let mut command = desk.command("analyze --format json");
        command
            .arg(&file)
            .envs(keys.exists().then_some(("SSLKEYLOGFILE", keys)));
        let output = command.output().unwrap();
        if output.status.success() {
            assert_valid("analyze", &serde_json::from_slice(&output.stdout).unwrap());
            valid += 1;
        }
    }
    assert!(valid >= 40, "only {valid} fixtures were read");
}

#[test]
fn compare_and_whatif_give_valid_output() {
    let desk = Desk::with_stall();
    desk.store("known.jsonl", hundred_and_one());
    assert_valid("compare", &desk.json("compare known.jsonl stall.pcap"));
    assert_valid("compare", &desk.json("compare known.jsonl known.jsonl"));
    assert_valid(
        "whatif",
        &desk.json("whatif stall.pcap --keylog stall.keys --no-loss"),
    );
    assert_valid(
        "whatif",
        &desk.json("whatif stall.pcap --keylog stall.keys --loss 1%"),
    );
    assert_valid(
        "remedies",
        &desk.json("whatif stall.pcap --keylog stall.keys"),
    );
}

#[test]
fn a_missing_a_mistyped_and_an_undocumented_field_are_caught() {
    let row = serde_json::to_value(&hundred_and_one()[99]).unwrap();
    assert_valid("handshake", &row);
    let mut wrong = [row.clone(), row.clone(), row];
    wrong[0].as_object_mut().unwrap().remove("rtt_us");
    wrong[1]["causes_us"]["loss"] = json!("none");
    wrong[2]["novelty"] = json!(1);
    assert!(
        wrong
            .iter()
            .all(|row| strictly_validate("handshake", row).is_err())
    );
}

#[test]
fn the_manual_names_every_column() {
    let manual = fs::read_to_string(repository("docs/json.md")).unwrap();
    let (_, manual) = manual.split_once("## Columns").unwrap();
    let handshake = schema("handshake");
    let keys = |object: &str| {
        let properties = handshake.pointer(object).expect(object)["properties"].as_object();
        properties.unwrap().keys()
    };
    let patterns = [
        ("CAUSE_us", "CAUSE", "/$defs/causes"),
        ("client_KEY_us", "KEY", "/$defs/host"),
        ("server_KEY_us", "KEY", "/$defs/host"),
        ("oqs_OPERATION_us", "OPERATION", "/$defs/oqs"),
        ("PURPOSE_bytes", "PURPOSE", "/properties/bytes"),
    ];
    let mut named: BTreeSet<_> = manual.split('`').map(str::to_owned).collect();
    for (pattern, blank, object) in patterns {
        assert!(named.contains(pattern), "{pattern}");
        named.extend(keys(object).map(|key| pattern.replace(blank, key)));
    }
    let csv = Desk::with_stall().ok("analyze stall.pcap --format csv");
    let columns = csv.lines().next().unwrap().split(',');
    let missing: Vec<_> = columns.filter(|&name| !named.contains(name)).collect();
    assert_eq!(missing, [] as [&str; 0]);
}

#[test]
fn the_schema_lists_every_finding_code() {
    let codes = Code::ALL.iter().filter(|code| code.is_of_handshake());
    let codes: Vec<_> = codes.map(|code| code.name()).collect();
    assert_eq!(
        schema("handshake")["$defs"]["code"]["examples"],
        json!(codes)
    );
}
