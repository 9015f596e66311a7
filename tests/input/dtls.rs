//! DTLS between real programs: as recorded with planted faults, and live beside tshark.

use serde_json::{Value, json};

use crate::support::*;

fn views(name: &str) -> [Vec<Value>; 3] {
    let desk = Desk::in_fixtures("dtls");
    let (client, server) = (format!("{name}.client.pcap"), format!("{name}.server.pcap"));
    let both = format!("{client} --peer {server}");
    let views = [client, server, both].map(|view| desk.rows(&format!("analyze {view}")));
    for row in views.iter().flatten() {
        adds_up(row).unwrap();
        assert_eq!(row["transport"], "dtls");
    }
    views
}

#[test]
fn a_lost_datagram_costs_a_timer_and_a_slow_server_is_no_loss() {
    for (name, cause, cost) in [
        ("flight-lost", "loss", 1_014.0),
        ("slow-server", "server", 1_482.0),
    ] {
        for rows in views(name) {
            let causes = &rows[0]["causes_us"];
            assert!((millis(&causes[cause]) - cost).abs() < 4.0, "{causes}");
            assert!(cause == "loss" || causes["loss"] == 0.0, "{causes}");
            let cookie = finding(&rows[0], "cookie-exchange").unwrap();
            assert!((millis(&cookie["cost_us"]) - 40.5).abs() < 1.5, "{cookie}");
            assert_eq!(
                each(&rows[0]["server_certificates"], "der_bytes"),
                json!([918, 845])
            );
        }
    }
}

#[test]
fn each_failure_has_its_finding_from_each_end() {
    for rows in views("black-hole") {
        assert!(
            has_finding(&rows[0], "large-packets-dropped"),
            "{}",
            rows[0]
        );
    }
    for rows in views("no-reassembly") {
        let is_split = rows.iter().map(|row| has_finding(row, "split-hello"));
        assert_eq!(Vec::from_iter(is_split), [false, true]);
    }
}

#[test]
fn a_browser_s_hello_waits_for_ice_and_no_host_is_blamed() {
    for rows in views("webrtc") {
        let [row] = &rows[..] else { panic!("{rows:?}") };
        assert_eq!(
            (&row["version_name"], &row["post_quantum"]),
            (&json!("DTLS 1.3"), &json!("negotiated"))
        );
        assert!((millis(&row["rtt_us"]) - 40.5).abs() < 1.5, "{row}");
        let early = finding(row, "hello-before-path").unwrap();
        assert!((millis(&early["cost_us"]) - 113.5).abs() < 2.0, "{early}");
        assert!(millis(&row["causes_us"]["server"]) < 1.0 && row["causes_us"]["loss"] == 0.0);
    }
}

#[test]
fn whatif_counts_the_datagrams_and_chain_assumes_no_window() {
    let desk = Desk::in_fixtures("dtls");
    let predicted = desk.json("whatif slow-server.client.pcap --sig mldsa65 --loss 3%");
    let summary = &predicted["summary"];
    // Two keys and three signatures add 12.7 kB, in datagrams that hold 1,147 bytes.
    assert_eq!(summary["flight_packets"], json!([7.0, 18.0]));
    // 18 datagrams all arrive in 58% of the draws, and 7 in 81%. Any drop costs the timer.
    let latency = &summary["under_loss"]["latency_us"];
    let added = |which: &str, at: &str| {
        let clean = &latency[format!("{which}_without_loss")];
        (millis(&latency[which][at]) - millis(&clean[at])) / 1e3
    };
    let seconds = [("today", "p75"), ("changed", "p50"), ("changed", "p75")];
    assert_eq!(
        seconds.map(|(which, at)| added(which, at).round()),
        [0.0, 0.0, 1.0]
    );
    let assumptions = summary["assumptions"].to_string();
    assert!(assumptions.contains("DTLS sends") && !assumptions.contains("slow start"));
    let chain = desk.row("chain slow-server.client.pcap");
    assert_eq!(
        (&chain["chain_bytes"], &chain["extra_round_trips"]),
        (&json!(1763), &json!(0))
    );
    assert_eq!(chain["conditions"]["initial_window_source"], "assumed");
}

/// The handshake between these peers, once tshark has agreed on the size of each message in the clear.
#[cfg(target_os = "linux")]
fn live(peers: &str, needs: &str) -> Option<Value> {
    let has_tools = works_in_namespaces(&format!("command -v dumpcap && command -v {needs}"));
    (has_tools && has_tshark()).then_some(())?;
    let (desk, script) = (Desk::new(), repository("tests/input/dtls_peers.sh"));
    let mut run = desk.tool("unshare", "-Urn");
    let run = run.arg(script).args([peers, needs]).output().unwrap();
    assert!(
        run.status.success(),
        "{}",
        String::from_utf8_lossy(&run.stderr)
    );
    let row = desk.row("analyze dtls.pcap");
    assert_eq!(
        (&row["transport"], &row["outcome"]),
        (&json!("dtls"), &json!("complete")),
        "{row}"
    );
    adds_up(&row).unwrap();
    let fields = ["dtls.handshake.type", "dtls.handshake.length"];
    let mut listed = Vec::new();
    for line in desk.tshark("dtls.pcap", "dtls.handshake.length", &fields) {
        let numbers =
            |list: &str| Vec::from_iter(list.split(',').map(|own| own.parse::<u64>().unwrap()));
        listed.extend(numbers(&line[0]).into_iter().zip(numbers(&line[1])));
    }
    let messages = row["messages"].as_array().unwrap().iter();
    let read = messages.map(|own| {
        (
            own["type"].as_u64().unwrap(),
            own["bytes"].as_u64().unwrap() - 4,
        )
    });
    let mut read: Vec<_> = read.filter(|&(kind, _)| kind != 20).collect();
    for list in [&mut listed, &mut read] {
        list.sort_unstable();
        list.dedup();
    }
    assert_eq!(read, listed);
    Some(row)
}

#[test]
#[cfg(target_os = "linux")]
fn openssl_s_and_gnutls_s_fragments_add_up_to_tshark_s_sizes() {
    for (server, needs) in [("openssl", "openssl"), ("gnutls", "gnutls-serv")] {
        let Some(row) = live(server, needs) else {
            return;
        };
        assert_eq!(
            (&row["sni"], &row["version_name"]),
            (&json!("media.test"), &json!("DTLS 1.2"))
        );
        assert!(has_finding(&row, "cookie-exchange"), "{row}");
        assert_eq!(row["server_certificates"][0]["subject"], "CN=media.test");
        assert!(number(&row["server_certificates"][0]["der_bytes"]) > 600.0);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_browser_s_call_is_one_handshake_among_ice_s_checks() {
    let browser = std::env::var("TLSPROF_CHROMIUM").unwrap_or("chromium".into());
    if let Some(row) = live("browser", &browser) {
        assert!(
            row["group_name"].is_string() && row["offered"]["groups"][0].is_u64(),
            "{row}"
        );
    }
}
