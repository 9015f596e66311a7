//! How much is post-quantum, and who holds the rest back.

use std::fs;

use serde_json::{Value, json};
use tlsprof_dissect::{Cause, Handshake, Offered, PostQuantum};

use crate::known::*;
use crate::support::*;

const X25519: u16 = 29;
const HYBRID: u16 = 0x11ec;

impl Desk {
    /// A folder that holds many clients' handshakes with several servers as `mixed.pcap`.
    pub(crate) fn with_mixed_clients() -> Self {
        let desk = Self::with_stall();
        let capture = fixture("rollout/mixed-clients.server.pcap");
        fs::copy(capture, desk.path("mixed.pcap")).unwrap();
        desk
    }
}

fn each(list: &Value, field: &str) -> Value {
    let items = list.as_array().unwrap().iter();
    items.map(|item| item[field].clone()).collect()
}

fn offering(verdict: PostQuantum, groups: &[u16], key_shares: &[u16]) -> Handshake {
    let mut h = handshake(0, "a.example", &[(Cause::Propagation, 40.0)]);
    let mut offered = Offered::default();
    (offered.groups, offered.key_shares) = (groups.to_vec(), key_shares.to_vec());
    (h.offered, h.post_quantum, h.group) = (Some(offered), Some(verdict), Some(X25519));
    h
}

#[test]
fn servers_clients_and_retries_are_counted_the_largest_first() {
    let desk = Desk::with_mixed_clients();
    let json = desk.json("analyze mixed.pcap");
    assert_valid("analyze", &json);
    let found = &json["summary"]["post_quantum"];
    let counts = ["negotiated", "server_declined", "not_offered", "unknown"];
    assert_eq!(counts.map(|name| found[name].clone()), [36, 15, 28, 0]);
    assert_eq!(
        each(&found["declining_servers"], "server"),
        json!(["198.18.2.2:449", "198.18.2.2:450"])
    );
    let clients = &found["classical_clients"];
    assert_eq!(each(clients, "handshakes"), json!([12, 11, 4, 1]));
    assert_eq!(each(clients, "failed"), json!([0, 3, 0, 0]));
    assert_eq!(
        each(&found["missed_key_shares"], "handshakes"),
        json!([16, 3])
    );
    // Each costs the path's round trip of 40 ms.
    let cost_us = found["avoidable_retries"]["total_cost_us"].as_f64();
    assert!((cost_us.unwrap() / 19.0 - 40e3).abs() < 1e3, "{cost_us:?}");

    let text = desk.ok("analyze mixed.pcap");
    assert_fits_a_terminal(&text);
    assert_says(&text, "Negotiated in 36 of 79 handshakes (46%)");
    assert_says(&text, "would avoid 19 HelloRetryRequests");
    desk.ok("analyze mixed.pcap --format jsonl -o rows.jsonl");
    let stored = desk.json("analyze rows.jsonl");
    assert_eq!(
        stored["summary"]["post_quantum"]["classical_clients"],
        *clients
    );
}

#[test]
fn a_figure_that_few_handshakes_show_says_so() {
    let desk = Desk::with_mixed_clients();
    let text = desk.ok("analyze mixed.pcap --report page");
    assert_says(&text, "rsa_pss_rsae_sha256 (seen in 5 of 79)");
    assert_says(&desk.text("page/report.html"), "2,110 B in 5 of 79");

    let path = [(Cause::Propagation, 40.0), (Cause::Server, 10.0)];
    let mut rows: Vec<_> = (0..20).map(|i| handshake(i, "a", &path)).collect();
    rows[0] = with_spans(rows[0].clone());
    rows[0].phases_us.first_byte = Some(60e3);
    desk.store("few.jsonl", rows);
    let text = desk.ok("analyze few.jsonl");
    assert_says(&text, "Only 1 of 20 handshakes have spans");
    assert_says(&text, "To the response's first byte (1 of 20)");
}

#[test]
fn the_gate_judges_all_handshakes_and_for_compare_those_after() {
    let desk = Desk::with_mixed_clients();
    desk.succeeds("analyze mixed.pcap --min-post-quantum 45%");
    desk.exits("analyze mixed.pcap --min-post-quantum 46%", 1, "36 of 79");
    desk.succeeds("compare mixed.pcap stall.pcap --min-post-quantum 100%");
    let worse = "compare stall.pcap mixed.pcap --min-post-quantum 50%";
    desk.exits(worse, 1, "36 of 79");
    desk.store("unknown.jsonl", hundred_and_one());
    let unknown = "analyze unknown.jsonl --min-post-quantum 0%";
    desk.exits(unknown, 1, "no handshake shows");
}

#[test]
fn rows_without_an_offer_blame_nobody() {
    let (desk, results) = (Desk::new(), Desk::in_fixtures("results"));
    let hybrid = results.text("version-1.jsonl");
    let classical = hybrid
        .replace("X25519MLKEM768", "x25519")
        .replace("\"group\":4588", "\"group\":29");
    desk.write("old.jsonl", hybrid + &classical);
    assert_eq!(
        each(&desk.rows("analyze old.jsonl").into(), "post_quantum"),
        json!(["negotiated", "negotiated", null, null])
    );
}

#[test]
fn the_newer_columns_come_last_even_after_a_prediction() {
    let desk = Desk::with_mixed_clients();
    let csv = desk.ok("analyze mixed.pcap --format csv");
    assert_says(
        csv.lines().nth(1).unwrap(),
        ",198.18.1.11,52553,198.18.2.2,443,negotiated,772 771,4588 4587 4589 29 23 24 25,4588 29,",
    );
    assert_says(&csv, ",findings,client_address,");
    let predicted = desk.ok("whatif stall.pcap --keylog stall.keys --no-loss --format csv");
    assert_says(&predicted, ",findings,predicted_latency_us,");
    assert_says(
        &predicted,
        ",predicted_unattributed_us,predicted_min_us,predicted_max_us,predicted_last_byte_us,\
         client_address,",
    );
}

#[test]
fn key_shares_split_no_library_and_a_cookie_is_no_missed_share() {
    let desk = Desk::new();
    let mut rows = vec![
        offering(PostQuantum::NotOffered, &[23, X25519], &[23]),
        offering(PostQuantum::NotOffered, &[23, X25519], &[X25519]),
        offering(PostQuantum::ServerDeclined, &[X25519, HYBRID], &[X25519]),
    ];
    rows.iter_mut().for_each(|row| row.hello_retry = true);
    desk.store("rows.jsonl", rows);
    let found = &desk.json("analyze rows.jsonl")["summary"]["post_quantum"];
    assert_eq!(each(&found["classical_clients"], "handshakes"), json!([2]));
    assert_eq!(
        found["avoidable_retries"],
        json!({"handshakes": 1, "timed": 0, "total_cost_us": null})
    );
    assert_says(&desk.ok("analyze rows.jsonl"), "sent no key share for it");
}

#[test]
fn a_large_server_that_comes_after_thousands_of_small_ones_leads() {
    let desk = Desk::new();
    let declined = |port| {
        let mut h = offering(PostQuantum::ServerDeclined, &[HYBRID, X25519], &[HYBRID]);
        h.server.set_port(port);
        h
    };
    let late = (3_000..3_600).flat_map(|port| [port, 60_000]);
    desk.store("many.jsonl", (1..1_500).chain(late).map(declined));
    let found = &desk.json("analyze many.jsonl")["summary"]["post_quantum"];
    let servers = found["declining_servers"].as_array().unwrap();
    assert!(servers.len() <= 1_000);
    assert_eq!(servers[0]["server"], "192.0.2.2:60000");
    assert_eq!(found["server_declined"], 2_699);
    assert_eq!(found["lists_are_whole"], false);
}
