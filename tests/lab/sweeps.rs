//! Sweeps: a folder for each run, shuffled repeats, and taking one up again.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Desk, Ran, assert_says, each, signal, wait_until};

fn runs(desk: &Desk) -> Vec<String> {
    let is_run = |name: &String| name.starts_with(|c: char| c.is_ascii_digit());
    desk.names_in("s").into_iter().filter(is_run).collect()
}

#[test]
fn every_point_is_run_once_in_shuffled_order_before_any_is_repeated() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    let printed =
        desk.succeeds("run --sig p256,mldsa44 --clients 1,2 --handshakes 4 --repeats 2 --out s");
    assert!(printed.out.contains("mldsa44") && desk.path("s/report.html").exists());

    let mut runs = runs(&desk);
    assert_eq!(runs.len(), 8);
    assert_eq!(runs[7], "04-sig-mldsa44-clients-2.2");
    let last = &desk.record(&format!("s/{}", runs[7]))["scenario"];
    assert_eq!(
        [&last["sig"], &last["clients"], &last["seed"]],
        ["mldsa44", "2", "2"]
    );
    assert!(
        runs.iter()
            .all(|run| desk.handshakes(&format!("s/{run}")).len() == 4)
    );

    runs.sort_by_key(|run| desk.record(&format!("s/{run}"))["start_time"].to_string());
    let (first, second) = runs.split_at(4);
    assert!(first.iter().all(|run| run.ends_with(".1")), "{runs:?}");
    assert!(!first.is_sorted() || !second.is_sorted(), "{runs:?}");
}

#[test]
fn an_interrupted_sweep_keeps_its_finished_runs_and_continues() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    let sweep = desk.start("run --rtt 2ms,3ms,4ms --duration 1s --out s");
    wait_until("the second run begins", || runs(&desk).len() >= 2);
    signal(&sweep, "INT");
    let printed = Ran::of(sweep.wait_with_output().unwrap(), 0);
    assert!(
        printed.err.contains("tlsprof run --continue s"),
        "{}",
        printed.err
    );
    assert!(desk.path("s/report.html").exists());

    let records = || {
        runs(&desk)
            .into_iter()
            .map(|run| desk.record(&format!("s/{run}")))
    };
    let finished: Vec<_> = records()
        .filter(|record| record["interrupted"] == false)
        .collect();
    assert!((1..3).contains(&finished.len()));

    assert!(desk.fails("run --rtt 2ms,9ms --out s").contains("--force"));
    desk.succeeds("run --continue s");
    let all: Vec<_> = records()
        .filter(|record| record["interrupted"] == false)
        .collect();
    assert_eq!(all.len(), 3);
    assert!(finished.iter().all(|record| all.contains(record)));

    desk.succeeds("run --rtt 5ms,6ms --handshakes 1 --out s --force");
    assert_eq!(runs(&desk), ["01-rtt-5ms", "02-rtt-6ms"]);
}

#[test]
fn a_point_counts_as_long_as_its_captures_and_its_record_are_there() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    desk.succeeds("run --clients 1,2,3 --handshakes 3 --out s");
    let whole = desk.json("analyze s");
    let rename = |from: &str, to: &str| fs::rename(desk.path(from), desk.path(to)).unwrap();
    fs::remove_file(desk.path("s/01-clients-1/report.html")).unwrap();
    fs::remove_dir_all(desk.path("s/01-clients-1/charts")).unwrap();
    fs::remove_file(desk.path("s/02-clients-2/handshakes.jsonl")).unwrap();
    rename("s/03-clients-3", "s/busiest");
    let before = desk.snapshot("s");
    let counts = |sweep: &Value| each(&sweep["points"], "complete");
    let damaged = desk.json("analyze s --report page");
    assert_eq!(counts(&damaged), json!([3, 3, 3]));
    assert_eq!(
        each(&damaged["points"], "latency_p50_us"),
        each(&whole["points"], "latency_p50_us")
    );
    let page = desk.text("page/report.html");
    assert!(page.contains("busiest/report.html") && !page.contains("01-clients-1/report.html"));
    assert_eq!(desk.snapshot("s"), before);

    let records =
        || ["01-clients-1", "02-clients-2", "busiest"].map(|run| desk.record(&format!("s/{run}")));
    let performed = records();
    desk.succeeds("run --continue s");
    assert_eq!(records(), performed, "no run is performed again");
    assert!(
        desk.path("s/01-clients-1/report.html").exists() && !desk.path("s/03-clients-3").exists()
    );
    assert_eq!(desk.handshakes("s/02-clients-2").len(), 3);

    rename("s/busiest", "elsewhere");
    let missing = "The run 03-clients-3 is left out: no folder holds this run.";
    desk.exits("analyze s", 0, missing);
    assert_says(&desk.ok("analyze s"), missing);
    assert_eq!(desk.json("analyze s")["missing_runs"], json!([missing]));
    rename("s/01-clients-1", "first");
    rename("s/02-clients-2", "second");
    desk.exits("analyze s", 2, "holds no finished run");
}

#[test]
fn a_sweep_of_response_sizes_charts_the_time_to_the_last_byte() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    desk.succeeds("run --response-bytes 0,20KiB --handshakes 2 --out s");
    let charts = desk.names_in("s/charts");
    assert!(charts.iter().any(|c| c.contains("last-byte")), "{charts:?}");
}

#[test]
fn a_congestion_control_that_the_kernel_lacks_stops_the_sweep_before_it_begins() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    let message = desk.fails("run --congestion reno,nonesuch");
    assert!(
        message.contains("no congestion control \"nonesuch\""),
        "{message}"
    );
    assert!(desk.names_in("").is_empty());
}

#[test]
fn a_seed_repeats_the_losses() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    // Each connection's first SYN meets its fate before timing can matter.
    let first_syn_lost = |seed: u32| -> Vec<bool> {
        let flags = "--loss 40% --timeout 300ms --warm-up 0 --arrival-rate 20 --arrivals even";
        let run = desk.start(&format!(
            "run {flags} --handshakes 24 --seed {seed} --out r --force"
        ));
        run.wait_with_output().unwrap();
        let syns = |end| {
            desk.tshark(
                &format!("r/{end}.pcapng"),
                "tcp.flags == 2",
                &["tcp.seq_raw"],
            )
        };
        let arrived = syns("server");
        syns("client")
            .iter()
            .map(|syn| !arrived.contains(syn))
            .collect()
    };
    if crate::support::has_tshark() {
        let lost = first_syn_lost(5);
        assert!(lost.contains(&true) && lost.contains(&false));
        assert_eq!(lost, first_syn_lost(5));
        assert_ne!(lost, first_syn_lost(6));
    }
}
