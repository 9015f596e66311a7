//! Real captures that invite the wrong blame.

use crate::support::*;

fn cause(row: &serde_json::Value, name: &str) -> f64 {
    millis(&row["causes_us"][name])
}

#[test]
fn a_small_window_after_a_drop_is_no_slow_link() {
    let row = Desk::in_fixtures("misread").row("analyze small-window-loss.pcap");
    assert_eq!(cause(&row, "transmission"), 0.0);
    assert!((cause(&row, "window") - 164.0).abs() < 3.0, "{row}");
}

#[test]
fn a_stall_at_a_paced_window_of_16_is_neither_the_server_s_nor_nagle_s() {
    let desk = Desk::in_fixtures("misread");
    for (end, stall) in [("server", "window"), ("client", "unattributed")] {
        let row = desk.row(&format!("analyze paced-window.{end}.pcap"));
        assert!((cause(&row, "server") - 43.0).abs() < 1.0, "{row}");
        assert!((cause(&row, stall) - 49.0).abs() < 1.0, "{row}");
    }
}

#[test]
fn after_a_lost_syn_ack_a_window_that_fits_is_not_blamed() {
    let desk = Desk::in_fixtures("misread");
    let rows = desk.rows("analyze syn-ack-lost.pcapng");
    assert!(rows.iter().all(|row| cause(row, "window") == 0.0));
    assert_eq!(
        cause(&rows[2], "unattributed"),
        0.0,
        "the second handshake shows the window"
    );
    assert!(
        !desk
            .ok("analyze syn-ack-lost.pcapng")
            .contains("Raise initcwnd")
    );
}

#[test]
fn a_server_that_is_preempted_on_loopback_has_no_nagle_stall() {
    let row = Desk::in_fixtures("misread").row("analyze preempted-on-loopback.pcap");
    assert_eq!(cause(&row, "nagle"), 0.0);
}

#[test]
fn avoiding_a_retry_saves_its_round_trip_and_not_the_queue_before_it() {
    let rows = Desk::in_fixtures("misread").rows("whatif java-queue.pcap --no-hello-retry");
    assert!(rows.iter().any(|row| cause(row, "server") > 500.0));
    for row in rows {
        let saving = millis(&row["latency_us"]) - millis(&row["predicted_latency_us"]);
        assert!((saving - 40.0).abs() < 2.0, "{saving}");
    }
}
