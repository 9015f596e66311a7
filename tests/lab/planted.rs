//! Causes that the lab plants, which the analyzer must find from the captures alone.

use serde_json::Value;

use crate::support::{Desk, has_finding, median, millis, rows};
use Cost::{Beyond, Fixed};

const RTT: f64 = 60.0;
const MOST_LATENESS: f64 = 3.0;
const ATTEMPTS: usize = 8;

/// A chain that fits the initial window of TCP, in nine segments.
const FITS: &str = "--sig mldsa44 --rtt 60ms";

/// The captures of a view, and whether it has both ends. The analyzer gets no spans.
const VIEWS: [(&str, bool); 3] = [
    (
        "r/client.pcapng --peer r/server.pcapng --keylog r/keys.log",
        true,
    ),
    ("r/client.pcapng --keylog r/keys.log", false),
    ("r/server.pcapng", false),
];

/// The causes that the lab plants on the network. Those that a test does not name must be absent.
const STALLS: [&str; 5] = ["transmission", "window", "loss", "nagle", "network_queue"];

/// What a planted cause costs a handshake, in milliseconds.
#[derive(Clone, Copy)]
enum Cost {
    Fixed(f64),
    /// All of its latency beyond this one, which the same run has without the fault.
    Beyond(f64),
}

struct Run<'a> {
    desk: &'a Desk,
    /// Three milliseconds, and what the emulator admits to having added.
    tolerance: f64,
}

impl<'a> Run<'a> {
    /// A run in which the emulator was late is no test of the analyzer, so it is made again.
    fn of(desk: &'a Desk, flags: &str) -> Self {
        let lateness = |_| {
            desk.succeeds(&format!("run {flags} --handshakes 3 --out r --force"));
            millis(&desk.record("r")["link"]["lateness_max_us"])
        };
        let late = (0..ATTEMPTS)
            .map(lateness)
            .find(|&late| late <= MOST_LATENESS);
        let late = late.unwrap_or_else(|| {
            panic!("the emulator was over {MOST_LATENESS} ms late in all {ATTEMPTS} runs")
        });
        Self {
            desk,
            tolerance: 3.0 + 2.0 * late,
        }
    }

    /// How much longer the handshakes took than those of the same run without the fault.
    fn slower_than(&self, latency: f64) -> f64 {
        self.latency() - latency
    }

    fn latency(&self) -> f64 {
        median(&self.latencies())
    }

    fn latencies(&self) -> Vec<f64> {
        let handshakes = self.desk.handshakes("r");
        let latencies = handshakes.iter().map(|h| millis(&h["latency_us"]));
        latencies.collect()
    }

    fn view(&self, captures: &str) -> Vec<Value> {
        let printed = self
            .desk
            .succeeds(&format!("analyze {captures} --format jsonl"));
        let handshakes = rows(&printed.out);
        assert_eq!(handshakes.len(), 3, "{captures}");
        handshakes
    }

    /// Both ends together must find each planted cause and give this finding.
    /// One end alone may leave it unattributed. No view may blame another cause.
    fn shows(&self, planted: &[(&str, Cost)], finding: Option<&str>) {
        self.shows_in(&VIEWS, planted, finding);
    }

    fn shows_in(&self, views: &[(&str, bool)], planted: &[(&str, Cost)], finding: Option<&str>) {
        let latencies = self.latencies();
        for &(captures, has_both_ends) in views {
            let handshakes = self.view(captures);
            // A kernel timer differs by tens of milliseconds between handshakes, so each is held
            // to its own cost. The median error then leaves out one whose host was held up.
            let error = |causes: &[&str], cost: Cost| {
                let errors = handshakes.iter().zip(&latencies).map(|(h, latency)| {
                    let found: f64 = causes.iter().map(|c| millis(&h["causes_us"][c])).sum();
                    match cost {
                        Fixed(truth) => found - truth,
                        Beyond(clean) => found - (latency - clean),
                    }
                });
                median(&errors.collect::<Vec<_>>())
            };
            let causes: Value = handshakes.iter().map(|h| h["causes_us"].clone()).collect();
            let context = format!("in {captures}: {causes}");
            for &(cause, cost) in planted {
                let short = if has_both_ends {
                    -error(&[cause], cost)
                } else {
                    -error(&[cause, "unattributed"], cost)
                };
                assert!(
                    short < self.tolerance,
                    "{cause} is {short} ms short {context}"
                );
            }
            for cause in STALLS {
                let cost = planted.iter().find(|p| p.0 == cause);
                let over = error(&[cause], cost.map_or(Fixed(0.0), |p| p.1));
                assert!(over < self.tolerance, "{cause} is {over} ms over {context}");
            }
            if let Some(code) = finding.filter(|_| has_both_ends) {
                let is_found = handshakes.iter().any(|h| has_finding(h, code));
                assert!(is_found, "no {code} {context}");
            }
        }
    }
}

#[test]
fn a_flight_over_the_initial_window_costs_a_round_trip_until_the_window_is_raised() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    let stalled = Run::of(&desk, "--sig mldsa65 --rtt 60ms");
    stalled.shows(
        &[("propagation", Fixed(2.0 * RTT)), ("window", Fixed(RTT))],
        Some("window-stall"),
    );
    let raised = Run::of(&desk, "--sig mldsa65 --rtt 60ms --initcwnd 20");
    raised.shows(&[("propagation", Fixed(2.0 * RTT))], None);
}

#[test]
fn a_small_receive_window_is_told_from_the_congestion_window() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    let run = Run::of(&desk, &format!("{FITS} --receive-window 8kB"));
    run.shows(&[("window", Fixed(RTT))], Some("receive-window-stall"));
}

#[test]
fn each_kind_of_drop_costs_what_it_adds_to_the_same_run_without_it() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    let clean = Run::of(&desk, FITS).latency();
    for (packets, finding, at_least) in [
        ("syn", "syn-loss", 1000.0),
        ("syn-ack", "syn-ack-loss", 900.0),
        ("server:3", "fast-retransmit", RTT),
        ("server:9", "tail-loss", RTT),
        ("client:2", "tail-loss", RTT),
    ] {
        let run = Run::of(&desk, &format!("{FITS} --drop {packets}"));
        let added = run.slower_than(clean);
        assert!(
            added > at_least - run.tolerance,
            "{packets} added {added} ms"
        );
        // The server never sees a dropped SYN, and its clock starts with the second.
        let views = if packets == "syn" {
            &VIEWS[..2]
        } else {
            &VIEWS
        };
        run.shows_in(views, &[("loss", Beyond(clean))], Some(finding));
    }
}

#[test]
fn a_held_packet_is_queueing_and_a_copied_one_costs_nothing() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    let held = Run::of(&desk, &format!("{FITS} --hold server:4@12ms"));
    held.shows(&[("network_queue", Fixed(12.0))], Some("reordering"));
    let copied = Run::of(&desk, &format!("{FITS} --duplicate server:2-3"));
    copied.shows(&[], None);
    assert!(
        desk.handshakes("r")
            .iter()
            .all(|h| h["retransmissions"]["server"] == 0)
    );
}

#[test]
fn a_slow_link_is_transmission() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    let clean = Run::of(&desk, FITS).latency();
    let run = Run::of(&desk, &format!("{FITS} --bandwidth 1mbit"));
    let added = run.slower_than(clean);
    // Some 14 kB, at 125 bytes a millisecond.
    assert!(added > 100.0, "{added}");
    run.shows(&[("transmission", Beyond(clean))], Some("slow-link"));
}

#[test]
fn a_write_that_waits_for_an_ack_is_nagle() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    // While it waits for the flight's second round, the client sends a lone ChangeCipherSpec.
    // Its Finished then waits for the server's delayed ACK of that.
    let clean = Run::of(&desk, "--sig mldsa65 --rtt 60ms").latency();
    let run = Run::of(&desk, "--sig mldsa65 --rtt 60ms --nagle");
    let added = run.slower_than(clean);
    assert!(added > 35.0 - run.tolerance, "{added}");
    run.shows(
        &[("window", Fixed(RTT)), ("nagle", Beyond(clean))],
        Some("nagle-stall"),
    );
}

#[test]
fn a_slow_server_is_the_servers_time() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    let run = Run::of(&desk, &format!("{FITS} --server-delay 50ms"));
    run.shows(
        &[("server", Fixed(50.0)), ("propagation", Fixed(2.0 * RTT))],
        None,
    );
}

#[test]
fn quic_stalls_at_the_amplification_limit_unless_the_chain_is_small() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    let large = Run::of(&desk, "--transport quic --sig mldsa65 --rtt 60ms");
    large.shows(
        &[("propagation", Fixed(RTT)), ("window", Fixed(RTT))],
        Some("amplification-stall"),
    );
    let small = Run::of(&desk, "--transport quic --sig p256 --rtt 60ms");
    small.shows(&[("propagation", Fixed(RTT))], None);
}

#[test]
fn a_padded_hello_saves_the_round_trip_that_whatif_predicts() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    let (flags, padding) = (
        "--transport quic --sig mldsa87 --rtt 60ms",
        "--hello-datagrams 4",
    );
    let stalls = |rows: &[Value], field: &str| {
        let least = rows.iter().map(|row| millis(&row[field]["window"]));
        (least.fold(f64::MAX, f64::min) / RTT).round()
    };
    let rows_of = |command: &str| rows(desk.succeeds(&format!("{command} --format jsonl")).out);
    Run::of(&desk, flags);
    let predicted = rows_of(&format!("whatif r {padding}"));
    assert_eq!(stalls(&predicted, "causes_us"), 2.0);
    assert_eq!(stalls(&predicted, "predicted_causes_us"), 1.0);
    Run::of(&desk, &format!("{flags} {padding}"));
    assert_eq!(stalls(&rows_of("analyze r"), "causes_us"), 1.0);
}

#[test]
fn quic_shows_a_planted_delay_and_a_planted_drop() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    let small = "--transport quic --sig p256 --rtt 60ms";
    let delayed = Run::of(&desk, &format!("{small} --server-delay 50ms"));
    delayed.shows(
        &[("server", Fixed(50.0)), ("propagation", Fixed(RTT))],
        None,
    );
    let clean = Run::of(&desk, small).latency();
    let dropped = Run::of(&desk, &format!("{small} --drop client:1-2"));
    let added = dropped.slower_than(clean);
    assert!(added > RTT, "{added}");
    dropped.shows_in(
        &VIEWS[..2],
        &[("loss", Beyond(clean))],
        Some("probe-timeout"),
    );
}
