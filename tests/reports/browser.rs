//! `report.html` in a real browser.

use serde_json::{Value, json};
use tlsprof_dissect::{Cause, Code, Finding, HostCause, HostTime, Key, PerSide, Timestamp};
use tlsprof_reports::whatif::Remedies;
use tlsprof_reports::{LabError, View};

use crate::chromium::Tab;
use crate::known::*;
use crate::support::*;

pub(crate) fn open_report(desk: &Desk, command: &str) -> Option<Tab> {
    let mut tab = Tab::start()?;
    desk.ok(&format!("{command} --report page"));
    set_width(&mut tab, 1_200);
    tab.open(&desk.path("page/report.html"));
    Some(tab)
}

pub(crate) fn set_width(tab: &mut Tab, width: u32) {
    let screen = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
    tab.call("Emulation.setDeviceMetricsOverride", screen);
}

/// The lines of text in a chart, as a desktop shows it.
pub(crate) fn texts(tab: &mut Tab, chart: &str) -> Vec<String> {
    let script = format!(
        "[...document.querySelectorAll('[data-chart={chart}] .wide text')].map(text => text.textContent.trim())"
    );
    serde_json::from_value(tab.eval(&script)).unwrap()
}

/// On a phone, and then on a desktop.
#[track_caller]
pub(crate) fn assert_sound(tab: &mut Tab) {
    const ONE_PICTURE_EACH: &str = "[...document.querySelectorAll('figure')].every(figure =>
        [...figure.querySelectorAll('svg')].filter(svg => svg.checkVisibility()).length == 1)";
    const BARE_HEADINGS: &str =
        "[...document.querySelectorAll('main > h2:is(:last-child, :has(+ h2))')]
        .map(heading => heading.textContent)";
    for width in [320, 412] {
        set_width(tab, width);
        assert_eq!(
            tab.eval(include_str!("cut-off.js")),
            json!([]),
            "at {width}"
        );
    }
    assert_eq!(tab.eval(BARE_HEADINGS), json!([]));
    assert_eq!(
        tab.eval("document.body.textContent.includes('network_queue')"),
        false
    );
    for width in [390, 1_280] {
        set_width(tab, width);
        assert_eq!(
            tab.eval(include_str!("misplaced-text.js")),
            json!([]),
            "at {width}"
        );
        assert_eq!(tab.eval(ONE_PICTURE_EACH), true);
    }
    assert_eq!(tab.complaints(), [] as [&Value; 0]);
}

#[test]
fn a_late_emulator_is_admitted_beside_the_answer_and_the_path_is_not_blamed() {
    let desk = Desk::with_stall();
    let mut queued = handshake(
        0,
        "a",
        &[(Cause::Propagation, 10.0), (Cause::NetworkQueue, 30.0)],
    );
    let finding = Finding::new(Code::Queueing, "Packets were late.", vec![1]);
    queued
        .findings
        .push(finding.costing(Cause::NetworkQueue, 30e3));
    std::fs::create_dir(desk.path("run")).unwrap();
    let best_remedy = |is_late: bool| {
        let error = is_late.then(|| LabError {
            warning: "it ran late".into(),
            lost_packets: false,
        });
        let mut remedies = Remedies::default();
        remedies.lab_error = error;
        remedies.add(&queued, &[]);
        let text = remedies.rank(&Default::default()).text();
        text.to_text(false)
    };
    assert_says(&best_remedy(false), "Find the queue on the path");
    assert_says(
        &best_remedy(true),
        "None of the remedies would save time. It ran late",
    );
    desk.store("run/handshakes.jsonl", [queued]);
    desk.store_record("run", true);
    assert_says(&desk.ok("analyze run"), "Find the queue on the path");
    if !cfg!(all(feature = "lab", target_os = "linux")) {
        return;
    }
    desk.store_record("run", false);
    assert_says(
        &desk.ok("compare run run"),
        "After, the link emulator could not keep time",
    );
    std::fs::create_dir(desk.path("captured")).unwrap();
    let capture = repository("fixtures/run/client.pcapng");
    std::fs::copy(capture, desk.path("captured/client.pcapng")).unwrap();
    desk.store_record("captured", false);
    assert_says(&desk.ok("whatif captured"), "could not keep time");
    let Some(mut tab) = open_report(&desk, "analyze run") else {
        return;
    };
    let page = tab.eval("document.body.innerText");
    for text in [&desk.ok("analyze run"), page.as_str().unwrap()] {
        assert!(!text.contains("on the path"), "{text}");
        assert_says(text, "This may be the lab's own error");
    }
    let beside = tab.eval("document.querySelector('h1 + .answer + .trouble').innerText");
    assert_says(
        beside.as_str().unwrap(),
        "The link emulator could not keep time",
    );
}

#[test]
fn charts_for_a_paper_take_their_size_and_title_and_stay_readable() {
    let desk = Desk::with_stall();
    let mut many_parts = handshake(
        0,
        "a",
        &Vec::from_iter(Cause::ALL.iter().map(|&cause| (cause, 11.0))),
    );
    let inside = HostTime::from_fn(|cause| {
        if cause == HostCause::Oqs {
            200.0
        } else {
            1_080.0
        }
    });
    many_parts.hosts_us = Some(PerSide {
        client: Some(inside),
        server: Some(inside),
    });
    desk.store("parts.jsonl", [many_parts]);
    let flags = "--chart-size 3.5x2.5in --chart-title= --chart-title latency-by-cause=<Level>1 --chart-title typo-name=x";
    let ran = desk.succeeds(&format!("analyze parts.jsonl {flags} --report paper"));
    ran.says(0, "no chart is called typo-name");
    ran.says(
        0,
        "are taller than asked: latency-by-cause, host-time, handshake-waterfall, handshake-ladder",
    );
    let hosts = desk.text("paper/charts/latency-by-cause-hosts.svg");
    assert!(
        hosts.starts_with(r#"<svg width="336" height="240""#),
        "{hosts}"
    );
    let png = std::fs::read(desk.path("paper/charts/latency-by-cause-hosts.png")).unwrap();
    assert_eq!(
        png[16..24],
        [672_u32.to_be_bytes(), 480_u32.to_be_bytes()].concat()
    );
    assert!(
        desk.text("paper/charts/latency-by-cause-hosts.csv")
            .contains("logging (ms)")
    );
    desk.exits(
        "analyze parts.jsonl --chart-size 3x2 --report small",
        2,
        "from 280 to 4000 pixels",
    );

    let Some(mut tab) = Tab::start() else { return };
    tab.open(&desk.path("paper/report.html"));
    assert_sound(&mut tab);
    assert_eq!(texts(&mut tab, "latency-by-cause")[0], "<Level>1");
    let legend = texts(&mut tab, "latency-by-cause-hosts");
    assert_eq!(
        [&legend[0], &legend[7]],
        ["post-quantum calls", "other"],
        "{legend:?}"
    );
}

#[test]
fn a_long_wait_breaks_the_ladders_axis_and_years_are_not_given_in_seconds() {
    let desk = Desk::with_stall();
    let path = [
        (Cause::Propagation, 20.0),
        (Cause::Server, 3_000.0),
        (Cause::Propagation, 20.0),
        (Cause::Client, 2.0),
    ];
    let yearly = |index: u64| {
        let mut one = handshake(index, "a", &path);
        one.start_time = Timestamp::from_nanos(index as i64 * 31_557_600_000_000_000);
        one
    };
    desk.store("slow.jsonl", (0..5).map(yearly));
    let Some(mut tab) = open_report(&desk, "analyze slow.jsonl") else {
        return;
    };
    let heights =
        "[...document.querySelectorAll('[data-chart=slowest-ladder] .wide rect[width=\"14\"]')]
        .map(bar => bar.height.baseVal.value)";
    let heights: Vec<f64> = serde_json::from_value(tab.eval(heights)).unwrap();
    assert!(
        heights.len() == 4 && heights[0] > 100.0 && heights[3] > 10.0,
        "{heights:?}"
    );
    let ladder = texts(&mut tab, "slowest-ladder").join(" ");
    assert_says(&ladder, "The axis is broken");
    assert_says(&ladder, "server 3.00 s");
    assert_says(
        &texts(&mut tab, "latency-over-time").join(" "),
        "Time since the first handshake (years)",
    );
    assert_sound(&mut tab);
}

#[test]
fn a_real_capture_reads_on_a_phone_in_the_dark_and_in_print() {
    let desk = Desk::with_stall();
    let Some(mut tab) = open_report(&desk, "analyze stall.pcap --keylog stall.keys") else {
        return;
    };
    assert_sound(&mut tab);
    assert_says(
        tab.eval("document.querySelector('h1 + p').innerText")
            .as_str()
            .unwrap(),
        "packet loss",
    );
    set_width(&mut tab, 360);
    assert_eq!(
        tab.eval("document.documentElement.scrollWidth <= innerWidth"),
        true
    );

    let colours = "[getComputedStyle(document.body).backgroundColor,
                    getComputedStyle(document.querySelector('svg text')).fill]";
    let dark = json!([{"name": "prefers-color-scheme", "value": "dark"}]);
    tab.call("Emulation.setEmulatedMedia", json!({"features": dark}));
    assert_eq!(
        tab.eval(colours),
        json!(["rgb(23, 25, 28)", "rgb(236, 236, 236)"])
    );
    tab.call(
        "Emulation.setEmulatedMedia",
        json!({"media": "print", "features": dark}),
    );
    assert_eq!(
        tab.eval(colours),
        json!(["rgb(255, 255, 255)", "rgb(26, 26, 26)"])
    );
    assert_eq!(
        tab.eval("document.querySelector('svg').getBoundingClientRect().right <= innerWidth"),
        true
    );
}

#[test]
fn failures_are_the_first_box_and_one_of_them_is_drawn_with_its_drops() {
    let desk = Desk::new();
    let capture = Desk::in_fixtures("trouble").path("nginx-hellos-lost.client.pcap");
    std::fs::copy(capture, desk.path("hung.pcap")).unwrap();
    let Some(mut tab) = open_report(&desk, "analyze hung.pcap") else {
        return;
    };
    let mut text = |selector: &str| {
        let script = format!("document.querySelector('{selector}').textContent");
        tab.eval(&script).as_str().unwrap().to_owned()
    };
    assert_says(
        &text("h1 + .trouble"),
        "5 of 16 handshakes (31%) failed or hung: large packets dropped.",
    );
    assert_says(&text(".trouble + .trouble"), "Remedy: Clamp the MSS");
    assert_says(
        &text(".answer:not(.trouble)"),
        "11 of 16 handshakes completed",
    );
    assert_says(&text("h2"), "Not completed");
    for drawn in ["retransmitted, dropped: ClientHello", "no progress"] {
        assert_says(&text("body"), drawn);
    }
    assert_sound(&mut tab);
}

#[test]
fn the_other_commands_pages_are_sound() {
    let desk = Desk::with_stall();
    desk.store("known.jsonl", hundred_and_one());
    let Some(mut tab) = Tab::start() else { return };
    let commands = [
        "compare stall.pcap known.jsonl",
        "whatif stall.pcap --keylog stall.keys",
        "whatif stall.pcap --keylog stall.keys --no-loss",
        "chain stall.pcap --keylog stall.keys",
        "analyze stall.pcap --handshake 1",
        "analyze mixed.pcap",
    ];
    let mixed = repository("fixtures/rollout/mixed-clients.server.pcap");
    std::fs::copy(mixed, desk.path("mixed.pcap")).unwrap();
    for (index, command) in commands.into_iter().enumerate() {
        assert_fits_a_terminal(&desk.ok(&format!("{command} --report {index}")));
        tab.open(&desk.path(&format!("{index}/report.html")));
        assert_eq!(
            tab.eval("document.querySelector('svg') != null"),
            true,
            "{command}"
        );
        assert_sound(&mut tab);
    }
}
