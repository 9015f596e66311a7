//! A gate passes only on evidence.

use crate::support::*;

#[test]
fn a_capture_without_pure_acks_passes_no_gate_on_round_trips() {
    let desk = Desk::in_fixtures("misread");
    for capture in ["no-pure-acks.pcap", "displayed-packets.pcapng"] {
        assert!(desk.row(&format!("analyze {capture}"))["extra_round_trips"].is_null());
        let gate = |flag: &str, words| desk.exits(&format!("analyze {capture} {flag}"), 1, words);
        gate(
            "--max-extra-round-trips 0",
            "does not show the extra round trips of 1 handshake",
        );
        gate("--fail-on window-stall", "window-stall cannot be ruled out");
        gate("--fail-on nagle-stall", "nagle-stall cannot be ruled out");
    }
    desk.succeeds(
        "analyze no-pure-acks.pcap --fail-on hello-retry,syn-loss --max-latency p50=250ms",
    );
}

#[test]
fn a_latency_that_lacks_its_syn_passes_no_gate_that_it_could_decide() {
    let desk = Desk::in_fixtures("misread");
    let late = "does not show the start of 1 handshake";
    desk.exits(
        "analyze displayed-packets.pcapng --max-latency p50=200ms",
        1,
        late,
    );
    desk.exits(
        "analyze displayed-packets.pcapng --fail-on syn-loss",
        1,
        late,
    );
    let before = "../planted/cwnd_mldsa87_iw20.client.pcap";
    desk.exits(
        &format!("compare {before} displayed-packets.pcapng --max-regression 10%"),
        1,
        late,
    );

    // Among three, the one without its SYN can move the maximum, and not the median past the limit.
    let three =
        format!("analyze displayed-packets.pcapng {before} ../planted/clean_ecdsa.client.pcap");
    desk.succeeds(&format!("{three} --max-latency p50=200ms"));
    desk.exits(&format!("{three} --max-latency max=1s"), 1, late);
}

#[test]
fn what_a_larger_window_would_do_is_unknown_without_pure_acks() {
    let desk = Desk::in_fixtures("misread");
    let row = desk.row("whatif no-pure-acks.pcap --initcwnd 20");
    assert!(row["predicted_latency_us"].is_null());
    assert_says(
        &desk.ok("whatif no-pure-acks.pcap --initcwnd 20"),
        "none shows enough to predict from",
    );
}
