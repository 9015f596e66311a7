//! Joining the two ends, and sharing the work among threads.

use crate::planted::truths;
use crate::support::*;

#[test]
fn the_offset_between_the_clocks_is_found() {
    for (name, truth) in truths() {
        let found = Desk::in_fixtures("planted").row(&format!(
            "analyze {name}.client.pcap --peer {name}.server.pcap"
        ));
        let planted = truth["setup"]["server_clock_offset_ms"].as_f64().unwrap();
        assert!(
            (millis(&found["peer_clock_offset_us"]) - planted).abs() < 0.5,
            "{name}"
        );
        assert_eq!(found["vantage"], "client");
    }
}

#[test]
fn a_peer_without_the_handshake_changes_no_cause() {
    let alone = Desk::in_fixtures("planted").row("analyze loss_server_tail.client.pcap");
    let joined = Desk::in_fixtures("planted")
        .row("analyze loss_server_tail.client.pcap --peer mtls.server.pcap");
    assert_eq!(joined["causes_us"], alone["causes_us"]);
    assert!(finding(&joined, "peer-missing").is_some());
}

#[test]
fn the_output_is_the_same_for_any_number_of_jobs() {
    let inputs: String = truths()
        .iter()
        .map(|(name, _)| format!(" {name}.client.pcap --keylog {name}.keys"))
        .collect();
    let with = |jobs| {
        Desk::in_fixtures("planted").ok(&format!("analyze{inputs} --format json --jobs {jobs}"))
    };
    let one = with(1);
    assert_eq!(one.matches("\"client_hello_time\"").count(), 30);
    assert!(one == with(2) && one == with(7));
}

#[test]
fn a_private_code_point_can_be_named() {
    let found =
        Desk::in_fixtures("planted").row("analyze mtls.client.pcap --group-code 0x11ec=mlkem768");
    assert_eq!(
        found["group_name"]
            .as_str()
            .map(str::to_lowercase)
            .as_deref(),
        Some("mlkem768")
    );
    assert_eq!(found["bytes"]["key_share_classical"], 0);
}

#[test]
fn both_ends_as_plain_arguments_are_read_as_peers_in_either_order() {
    for (folder, name, kind) in [
        ("planted", "combo_sleep_cwnd_loss", "pcap"),
        ("planted", "cwnd_mldsa87", "pcap"),
        ("quic", "drop", "pcapng"),
    ] {
        let desk = Desk::in_fixtures(folder);
        let (client, server) = (
            format!("{name}.client.{kind}"),
            format!("{name}.server.{kind}"),
        );
        let joined = desk.row(&format!("analyze {client} --peer {server}"));
        assert_eq!(desk.row(&format!("analyze {client} {server}")), joined);
        assert_eq!(desk.row(&format!("analyze {server} {client}")), joined);
        desk.exits(
            &format!("analyze {server} {client}"),
            0,
            "is read as --peer",
        );
    }
}

#[test]
fn handshakes_that_only_the_server_s_capture_holds_still_count() {
    let desk = Desk::new();
    let read = |name: &str| std::fs::read(fixture("planted").join(name)).unwrap();
    let (first, second) = (read("clean_ecdsa.server.pcap"), read("mtls.server.pcap"));
    desk.write("server.pcap", [first, second].concat());
    desk.write("client.pcap", read("mtls.client.pcap"));
    let rows = desk.rows("analyze server.pcap client.pcap");
    let vantages: Vec<_> = rows.iter().map(|row| &row["vantage"]).collect();
    assert_eq!(vantages, ["client", "server"]);
    desk.exits(
        "analyze server.pcap client.pcap",
        0,
        "It alone holds 1 handshake",
    );
}
