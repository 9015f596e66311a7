//! The summary, the rows and the gates of `analyze`.

use serde_json::{Value, json};
use tlsprof_dissect::Cause;

use crate::known::*;
use crate::support::*;

fn desk() -> Desk {
    let desk = Desk::with_stall();
    desk.store("known.jsonl", hundred_and_one());
    desk
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!(
        (value.as_f64().unwrap() - expected).abs() < 1e-6,
        "{value} is not {expected}"
    );
}

#[test]
fn the_summary_has_the_known_figures() {
    let summary = &desk().json("analyze known.jsonl")["summary"];
    assert_eq!(
        [
            &summary["handshakes"],
            &summary["complete"],
            &summary["failed"]
        ],
        [101, 100, 1]
    );
    assert_near(&summary["latency_us"]["p95"], 50_000.0);
    assert_near(&summary["latency_us"]["p99"], 150_000.0);
    assert_near(&summary["mean"]["causes_us"]["window"], 5_000.0);
    assert_near(&summary["typical"]["causes_us"]["window"], 0.0);
    assert_near(&summary["slowest"]["causes_us"]["window"], 100_000.0);
    assert_near(&summary["mean"]["hosts_us"]["server"]["run_queue"], 9_000.0);
    assert_near(&summary["oqs_share"], 1.0 / 55.0);
    assert_eq!(summary["findings"][0]["handshakes"], 5);
    assert_eq!(summary["findings"][0]["example_handshake"], 96);
    assert_eq!(summary["failures"][0]["reached"], "server_flight");
    assert_eq!(summary["chain_bytes"], Value::Null);
}

#[test]
fn the_text_answers_first_and_names_the_remedy() {
    let text = desk().ok("analyze known.jsonl");
    assert!(
        text.starts_with("100 of 101 handshakes completed, in 50.0 ms at the median"),
        "{text}"
    );
    assert_says(
        &text,
        "73% went to round trips, 18% to the server and 9.1% to window stalls",
    );
    assert_says(
        &text,
        "The liboqs calls took 1.8%, and server waiting for a CPU 16%",
    );
    assert_says(&text, "Give the server more CPU cores");
    assert_says(&text, "1 failed alert unknown_ca, by the client");
    assert_says(
        &text,
        "window-stall: 100 ms on average in 5 handshakes, 9.1% of all latency",
    );
    assert_fits_a_terminal(&text);
}

#[test]
fn spans_for_some_handshakes_do_not_dilute_the_liboqs_share() {
    let desk = Desk::with_stall();
    let plain = handshake(0, "a", &[(Cause::Propagation, 40.0), (Cause::Server, 10.0)]);
    desk.store("mixed.jsonl", [with_spans(plain.clone()), plain]);
    assert_near(
        &desk.json("analyze mixed.jsonl")["summary"]["oqs_share"],
        0.02,
    );
}

#[test]
fn groups_have_their_own_figures() {
    let desk = desk();
    let groups = &desk.json("analyze known.jsonl --group-by name,transport")["summary"]["groups"];
    assert_eq!(
        [&groups[0]["key"], &groups[1]["key"]],
        ["quick.example, tcp", "slow.example, tcp"]
    );
    assert_eq!([&groups[0]["handshakes"], &groups[0]["complete"]], [96, 95]);
    assert_near(&groups[1]["latency_us"]["p50"], 150_000.0);
    assert_says(
        &desk.ok("analyze known.jsonl --group-by server"),
        "192.0.2.2:443 100 50.0 ms",
    );
}

#[test]
fn groups_past_the_limit_are_counted_together() {
    let desk = Desk::with_stall();
    desk.store(
        "many.jsonl",
        (0..1_050).map(|i| handshake(i, &format!("host{i}"), &[(Cause::Server, 1.0)])),
    );
    let json = desk.json("analyze many.jsonl");
    let groups = json["summary"]["groups"].as_array().unwrap();
    assert_eq!(groups.len(), 1_001);
    assert_eq!(
        [&groups[1_000]["key"], &groups[1_000]["handshakes"]],
        [&json!("(others)"), &json!(50)]
    );
}

#[test]
fn every_format_holds_the_same_handshake() {
    let (desk, command) = (Desk::with_stall(), "analyze stall.pcap --keylog stall.keys");
    let row: Value = serde_json::from_str(&desk.ok(&format!("{command} --format jsonl"))).unwrap();
    assert_eq!(desk.json(command)["handshakes"], json!([row]));
    let csv = desk.ok(&format!("{command} --format csv"));
    let [header, cells] = [0, 1].map(|line| {
        csv.lines()
            .nth(line)
            .unwrap()
            .split(',')
            .collect::<Vec<_>>()
    });
    assert_eq!(header.len(), cells.len());
    let cell = |name| cells[header.iter().position(|column| *column == name).unwrap()];
    assert_near(&row["causes_us"]["loss"], cell("loss_us").parse().unwrap());
    assert_eq!(row["wire_bytes"].to_string(), cell("wire_bytes"));
    assert_eq!(cell("server_oqs_us"), "", "what was not measured is empty");
}

#[test]
fn one_handshake_shows_its_waterfall() {
    let desk = desk();
    let text = desk.ok("analyze known.jsonl --handshake 96");
    assert_says(&text, "Handshake 96 took 150 ms");
    assert_says(&text, "50.0 ms window (full, or paced) 100 ms");
    assert_says(&text, "frame.number >= 951");
    assert_fits_a_terminal(&text);
    assert_eq!(
        desk.json("analyze known.jsonl --handshake 96")["handshakes"][0]["first_frame"],
        951
    );
    assert_says(
        &desk.ok("analyze known.jsonl --handshake 101"),
        "did not complete",
    );
    desk.exits(
        "analyze known.jsonl --handshake 102",
        2,
        "holds 101 handshakes",
    );
    assert_fits_a_terminal(&desk.ok("analyze stall.pcap --keylog stall.keys --handshake 1"));
}

#[test]
fn gates_say_by_how_much() {
    let desk = desk();
    desk.ok("analyze known.jsonl --max-latency p95=50ms --max-extra-round-trips 1");
    desk.ok("analyze known.jsonl --fail-on nagle-stall");
    desk.exits(
        "analyze known.jsonl --max-latency p99=100ms",
        1,
        "50.0 ms (50%) over",
    );
    desk.exits(
        "analyze known.jsonl --format jsonl --max-extra-round-trips 0",
        1,
        "1 over the limit",
    );
    desk.exits(
        "analyze known.jsonl --fail-on window-stall",
        1,
        "in 5 handshakes",
    );
    desk.exits(
        "analyze known.jsonl --fail-on window-stal",
        2,
        "window-stall",
    );
    desk.exits("analyze known.jsonl --max-latency 100ms", 2, "p95=200ms");
}

#[test]
fn a_gate_with_nothing_to_judge_fails() {
    let desk = Desk::with_stall();
    desk.store("failed.jsonl", [failed("a")]);
    desk.exits("analyze failed.jsonl --max-latency p50=1s", 1, "to judge");
    desk.exits(
        "analyze failed.jsonl --max-extra-round-trips 9",
        1,
        "to judge",
    );
    std::fs::copy(
        repository("fixtures/field/file-no-packets.pcap"),
        desk.path("empty.pcap"),
    )
    .unwrap();
    desk.exits("analyze empty.pcap --fail-on window-stall", 1, "to judge");
    assert_eq!(
        desk.json("analyze empty.pcap --report empty")["handshakes"],
        json!([])
    );
}

#[test]
fn a_hostile_name_stays_text_in_every_format() {
    let desk = Desk::with_stall();
    let long = "w".repeat(60_000);
    desk.store(
        "names.jsonl",
        [HOSTILE, &long].map(|name| handshake(0, name, &[(Cause::Server, 1.0)])),
    );
    for flags in ["", "--handshake 1", "--handshake 2"] {
        assert_fits_a_terminal(&desk.ok(&format!("analyze names.jsonl {flags}")));
    }
    assert_eq!(
        desk.json("analyze names.jsonl")["handshakes"][0]["sni"],
        HOSTILE
    );
    for format in ["json", "jsonl", "csv"] {
        let text = desk.ok(&format!("analyze names.jsonl --format {format}"));
        assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{format}");
    }
    assert!(
        desk.ok("analyze names.jsonl --format csv --report page")
            .contains("\"'=1+1")
    );
    assert!(
        desk.text("page/charts/latency-by-group.csv")
            .contains("\"'=1+1")
    );
}

#[test]
fn the_stored_samples_still_open() {
    let desk = Desk::with_stall();
    for name in ["version-1.jsonl", "version-1.json"] {
        std::fs::copy(repository("fixtures/results").join(name), desk.path(name)).unwrap();
        let summary = &desk.json(&format!("analyze {name}"))["summary"];
        let window_ms = summary["mean"]["causes_us"]["window"].as_f64().unwrap() / 1e3;
        assert!((55.0..65.0).contains(&window_ms), "{name}: {window_ms}");
        assert!(summary["oqs_share"].as_f64().unwrap() > 0.0);
    }
}

#[test]
fn the_reasoning_gives_each_step_its_frames_and_its_rule() {
    let desk = desk();
    let plain = desk.ok("analyze stall.pcap --handshake 1");
    assert!(!plain.contains("Reasoning"), "{plain}");
    let text = desk.ok("analyze stall.pcap --handshake 1 --reasoning");
    let reasoning = text.split_once("Reasoning").unwrap().1;
    let steps: Vec<_> = reasoning.split("• At ").skip(1).collect();
    let rule_of = |cause: &str| {
        let step = steps.iter().find(|step| step.contains(cause)).unwrap();
        step.lines().nth(1).unwrap().trim()
    };
    assert!(steps[0].starts_with("0: ") && steps[0].contains("of propagation, frame 1\n"));
    assert!(rule_of("of window, frames ").starts_with("The congestion window was full"));
    assert!(rule_of("of loss, frame 36").ends_with("without the drop"));
    let stored = desk.fails("analyze known.jsonl --handshake 1 --reasoning");
    assert!(stored.contains("needs the packets"), "{stored}");
}
