//! Handshakes of real programs that fail or hang, for a reason that was planted.

use serde_json::json;

use crate::support::*;

#[test]
fn each_fault_gets_its_finding_and_its_culprit() {
    let desk = Desk::in_fixtures("trouble");
    for (inputs, code, by, count) in [
        (
            "nginx-hellos-lost.client.pcap",
            "large-packets-dropped",
            None,
            5,
        ),
        (
            "nginx-hellos-lost.server.pcap",
            "large-packets-dropped",
            None,
            5,
        ),
        ("nginx-firewall-resets.client.pcap", "forged-reset", None, 5),
        (
            "split-hello-closed.client.pcap",
            "split-hello",
            Some("server"),
            1,
        ),
        (
            "syn-cookie-reset.server.pcap",
            "listen-queue",
            Some("server"),
            1,
        ),
        (
            "client-certificate-refused.client.pcap",
            "handshake-failed",
            Some("server"),
            1,
        ),
        (
            "client-certificate-refused.client.pcap --keylog client-certificate-refused.keys",
            "handshake-failed",
            Some("server"),
            1,
        ),
        (
            "quic-closed-after-finished.client.pcap --keylog quic-closed-after-finished.keys",
            "handshake-failed",
            Some("server"),
            1,
        ),
        (
            "quic-no-certificate.client.pcap",
            "handshake-failed",
            Some("server"),
            2,
        ),
        (
            "quic-bad-certificate.server.pcap",
            "handshake-failed",
            Some("server"),
            2,
        ),
        (
            "quic-black-hole.client.pcap",
            "large-packets-dropped",
            None,
            2,
        ),
        (
            "quic-black-hole.server.pcap",
            "large-packets-dropped",
            None,
            2,
        ),
        (
            "java-padded-alert.client.pcap",
            "handshake-failed",
            Some("client"),
            1,
        ),
    ] {
        let rows = desk.rows(&format!("analyze {inputs}"));
        let failed = rows.iter().filter(|row| row["outcome"] != "complete");
        let found: Vec<_> = failed
            .map(|row| json!([has_finding(row, code), row["failure"]["by"]]))
            .collect();
        assert_eq!(found, vec![json!([true, by]); count], "{inputs}");
    }
}

#[test]
fn what_held_up_a_complete_handshake_is_named() {
    let desk = Desk::in_fixtures("trouble");
    let lookup = |name| {
        finding(&desk.row(&format!("analyze {name}")), "side-lookup").unwrap()["evidence"]["lookup"]
            .clone()
    };
    assert_eq!(lookup("reverse-dns.server.pcap"), "reverse-dns");
    assert_eq!(lookup("revocation-fetch.client.pcap"), "connection");
    let resized = desk.row("analyze flight-icmp-too-big.server.pcap");
    let too_big = finding(&resized, "large-packets-dropped").unwrap();
    assert_eq!(
        json!([
            too_big["evidence"]["mtu"],
            millis(&too_big["cost_us"]).round()
        ]),
        json!([1420, 32.0])
    );
    assert!(
        millis(&desk.row("analyze flight-icmp-too-big.client.pcap")["causes_us"]["network_queue"])
            < 3.0
    );
    let queued = desk.json("analyze accept-queue-full.server.pcap");
    assert_eq!(queued["summary"]["mean"]["causes_us"]["loss"], 0.0);
}

#[test]
fn a_silent_connection_hangs_for_as_long_as_other_traffic_shows_the_capture_to_go_on() {
    let rows = Desk::in_fixtures("trouble").rows("analyze nginx-hellos-lost.server.pcap");
    let hung = rows.iter().filter(|row| row["outcome"] != "complete");
    let times: Vec<_> = hung.map(|row| millis(&row["hung_us"])).collect();
    assert!(
        times.len() == 5 && times.iter().all(|&ms| ms > 500.0),
        "{times:?}"
    );
}

#[test]
fn hung_handshakes_fail_the_gates() {
    let (desk, hung) = (
        Desk::in_fixtures("trouble"),
        "nginx-hellos-lost.server.pcap",
    );
    desk.exits(
        &format!("analyze {hung} --fail-on handshake-failed"),
        1,
        "in 5 handshakes",
    );
    desk.exits(&format!("analyze {hung} --min-complete 69%"), 1, "11 of 16");
    desk.succeeds(&format!("analyze {hung} --min-complete 68%"));
    desk.exits(
        &format!("compare reverse-dns.server.pcap {hung} --max-regression 10%"),
        1,
        "fell from 100% to 69%",
    );
    desk.exits(
        &format!("compare reverse-dns.server.pcap {hung} --min-complete 90%"),
        1,
        "11 of 16",
    );
}

#[test]
fn a_slow_server_on_loopback_is_not_waiting_on_its_own_client_s_connection() {
    const SERVER_HELLO: usize = 8;
    let mut capture =
        std::fs::read(Desk::in_fixtures("chains").path("loopback-padded.pcap")).unwrap();
    let (mut at, mut frame) = (24, 1);
    while at < capture.len() {
        let field = |at: usize| u32::from_le_bytes(capture[at..at + 4].try_into().unwrap());
        let (later, length) = (field(at + 4) + 200_000, field(at + 8));
        if frame >= SERVER_HELLO {
            let stamp = [field(at) + later / 1_000_000, later % 1_000_000];
            capture[at..at + 8].copy_from_slice(&stamp.map(u32::to_le_bytes).concat());
        }
        (at, frame) = (at + 16 + length as usize, frame + 1);
    }
    let desk = Desk::new();
    std::fs::write(desk.path("slow.pcap"), capture).unwrap();
    let rows = desk.rows("analyze slow.pcap");
    assert!(has_finding(&rows[0], "server-delay"));
    assert!(!has_finding(&rows[0], "side-lookup"));
}

#[test]
fn a_hang_is_not_measured_across_the_join_of_two_captures() {
    const YEAR: u32 = 365 * 86_400;
    let desk = Desk::new();
    // The records of a little-endian pcap file, each moved on by so many seconds.
    let records = |name: &str, seconds: u32| {
        let bytes = std::fs::read(fixture("planted").join(name)).unwrap();
        let (mut rest, mut records) = (&bytes[24..], Vec::new());
        while !rest.is_empty() {
            let word = |at: usize| u32::from_le_bytes(rest[at..at + 4].try_into().unwrap());
            let (record, later) = rest.split_at(16 + word(8) as usize);
            records.push([&(word(0) + seconds).to_le_bytes(), &record[4..]].concat());
            rest = later;
        }
        (bytes[..24].to_vec(), records)
    };
    let (header, cut) = records("loss_syn.client.pcap", 0);
    let (_, later) = records("clean_ecdsa.client.pcap", 2 * YEAR);
    desk.write(
        "joined.pcap",
        [header, cut[..6].concat(), later.concat()].concat(),
    );
    let rows = desk.rows("analyze joined.pcap");
    assert_eq!(rows[0]["outcome"], "incomplete");
    assert!(rows[0]["hung_us"].is_null() && !has_finding(&rows[0], "handshake-failed"));
    assert_eq!(rows[1]["outcome"], "complete");
}
