//! Each report opens with the fact that its reader came for, in the page and in the terminal.

use std::fs;

use serde_json::json;
use tlsprof_dissect::{Cause, Code, Finding, Handshake};

use crate::browser::{assert_sound, set_width, texts};
use crate::chromium::Tab;
use crate::known::*;
use crate::support::*;

/// One browser for the pages of several commands.
struct Reader {
    desk: Desk,
    tab: Tab,
    pages: u32,
}

impl Reader {
    fn new(fixtures: &[&str]) -> Option<Self> {
        let (desk, tab) = (Desk::new(), Tab::start()?);
        for name in fixtures {
            fs::copy(fixture(name), desk.path(name.rsplit('/').next().unwrap())).unwrap();
        }
        Some(Self {
            desk,
            tab,
            pages: 0,
        })
    }

    /// Checks that the terminal and the page both say all of `words`, and returns the text of each.
    #[track_caller]
    fn reads(&mut self, command: &str, words: &[&str]) -> [String; 2] {
        self.pages += 1;
        let terminal = self.desk.ok(&format!("{command} --report {}", self.pages));
        assert_fits_a_terminal(&terminal);
        set_width(&mut self.tab, 1_200);
        self.tab
            .open(&self.desk.path(&format!("{}/report.html", self.pages)));
        let page = self.tab.eval("document.body.innerText");
        let both = [terminal, page.as_str().unwrap().to_owned()];
        for text in &both {
            words.iter().for_each(|words| assert_says(text, words));
        }
        both
    }
}

#[test]
fn findings_begin_with_the_costliest_cause_and_a_hang_has_one_origin_and_one_remedy() {
    let Some(mut reader) = Reader::new(&["trouble/nginx-hellos-lost.server.pcap"]) else {
        return;
    };
    let lossy = |(index, code): (u64, Code)| {
        let path = [
            (Cause::Window, 20.0),
            (Cause::Loss, 30.0),
            (Cause::NetworkQueue, 1.0),
        ];
        let mut one = handshake(index, "a", &path);
        one.findings
            .push(Finding::new(code, "A drop.", vec![1]).costing(Cause::Loss, 30e3));
        one
    };
    let codes = [Code::SynLoss, Code::TailLoss, Code::FastRetransmit];
    reader
        .desk
        .store("lossy.jsonl", (0..).zip(codes).map(lossy));
    let head =
        "Findings, the costliest first • Packet loss: 59% of all latency, in 3 kinds of finding";
    let [terminal, page] = reader.reads(
        "analyze lossy.jsonl",
        &["tail-loss: 30.0 ms in 1 handshake"],
    );
    assert_says(&terminal, head);
    assert_says(&page, &head.replace("• ", ""));
    assert_eq!(page.matches("Remedy: Find where the path drops").count(), 1);

    let origin = ["All 5 that failed or hung came from 198.18.1.11."];
    let all = reader.reads("analyze nginx-hellos-lost.server.pcap", &origin);
    reader.tab.click(".trouble a");
    let dialog = reader
        .tab
        .eval("detail.innerText")
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(dialog.matches("Remedy: ").count(), 1, "{dialog}");
    let one = reader
        .desk
        .ok("analyze nginx-hellos-lost.server.pcap --handshake 12");
    for text in all.iter().chain([&dialog, &one]) {
        assert_says(text, "Remedy: Clamp the MSS");
        assert!(!text.contains("Capture both ends"), "{text}");
    }
}

#[test]
fn compare_names_the_settings_that_changed() {
    if !cfg!(all(feature = "lab", target_os = "linux")) {
        return;
    }
    let Some(mut reader) = Reader::new(&[]) else {
        return;
    };
    for (folder, window) in [("narrow", "10"), ("wide", "20")] {
        let mut record = Desk::in_fixtures("").record("run");
        record["scenario"]["initcwnd"] = window.into();
        fs::create_dir(reader.desk.path(folder)).unwrap();
        reader
            .desk
            .write(&format!("{folder}/run.json"), record.to_string());
        let queued = handshake(0, "a", &[(Cause::NetworkQueue, 5.0)]);
        reader
            .desk
            .store(&format!("{folder}/handshakes.jsonl"), [queued]);
    }
    let changed = "One setting changed: --initcwnd went from 10 to 20.";
    reader.reads("compare narrow wide", &[changed, "network queue"]);
    assert_sound(&mut reader.tab);
    assert_says(
        &reader.desk.ok("compare wide wide"),
        "The two runs had the same settings.",
    );
    assert!(
        !reader
            .desk
            .ok("compare wide narrow/handshakes.jsonl")
            .contains("setting")
    );
}

#[test]
fn chain_names_the_transport_and_the_options_and_its_page_fits_a_phone() {
    let Some(mut reader) = Reader::new(&["chains/classical.pem"]) else {
        return;
    };
    let options = r#"Over QUIC, "Leaf only" and "Merkle, landmark" have no extra round trip."#;
    reader.reads("chain classical.pem --plan", &[options, "12 1 no help"]);
    assert_sound(&mut reader.tab);

    let names = ["first", "second", "third"].map(|which| {
        format!("certificates_of_the_{which}_production_frontend_cluster_fullchain.pem")
    });
    let pem = reader.desk.text("classical.pem");
    for (count, name) in (1..).zip(&names) {
        let certificates = pem
            .split_inclusive("-----END CERTIFICATE-----\n")
            .take(count);
        reader.desk.write(name, certificates.collect::<String>());
    }
    let answer = [
        "3 server chains over TCP: 0 with extra round trips, 3 without. Over QUIC, certificates_of",
    ];
    reader.reads(
        &format!(
            "chain {} --sig mldsa44 --issuer-sig falcon512",
            names.join(" ")
        ),
        &answer,
    );
    assert_sound(&mut reader.tab);
    set_width(&mut reader.tab, 320);
    let lines_of_each_word = "[...document.querySelectorAll('nav a, h2, td:first-child')]
        .flatMap(node => [...node.childNodes])
        .filter(text => /^\\w+[_.]$/.test(text.data))
        .map(text => { const range = new Range(); range.selectNode(text); return range.getClientRects().length })";
    assert_eq!(
        reader
            .tab
            .eval(&format!("[...new Set({lines_of_each_word})]")),
        json!([1])
    );
}

#[test]
fn groups_begin_with_the_slowest_bars_differ_and_no_chart_repeats() {
    let Some(mut reader) = Reader::new(&[]) else {
        return;
    };
    let one = |index: u64| -> Handshake {
        let (name, ms) = if index < 9 {
            ("busy.example", 50.0)
        } else {
            ("slow.example", 90.0)
        };
        let mut one = handshake(index * 1_000, name, &[(Cause::Server, ms)]);
        one.server.set_port(443 + index as u16 % 2);
        one.server_flight_bytes = Some(3_000 + index as u32 % 2 * 1_000);
        let estimate = json!({"estimated_bytes": 2_000 + index % 2 * 1_000, "min_bytes": 1_900, "max_bytes": 3_100});
        one.chain_estimate = serde_json::from_value(estimate).unwrap();
        one
    };
    reader.desk.store("ten.jsonl", (0..10).map(one));
    reader.reads("analyze ten.jsonl", &["Largest cause slow.example"]);
    let labels = texts(&mut reader.tab, "chain-against-window").join(" ");
    assert_says(&labels, "busy.example (192.0.2.2:443)");
    assert_says(&labels, "busy.example (192.0.2.2:444)");

    reader.desk.store("alike.jsonl", (0..9).map(one));
    reader.desk.store("one.jsonl", [one(0)]);
    for (file, shown, repeat) in [
        ("alike", "slowest-ladder", "typical-ladder"),
        ("one", "latency-by-cause", "latency-by-cause-shares"),
    ] {
        reader.reads(&format!("analyze {file}.jsonl"), &[]);
        assert!(!texts(&mut reader.tab, shown).is_empty());
        assert!(texts(&mut reader.tab, repeat).is_empty());
    }
    let mut without_flights = one(0);
    without_flights.flights.clear();
    reader.desk.store("bare.jsonl", [without_flights]);
    let [_, page] = reader.reads("analyze bare.jsonl", &[]);
    assert!(!page.contains("Flight by flight"), "{page}");
}

#[test]
fn a_datagram_waterfall_names_its_limits_and_timers() {
    let Some(mut reader) = Reader::new(&[
        "quic/amplification.client.pcapng",
        "quic/amplification.keys",
        "quic/probe.client.pcap",
        "quic/probe.keys",
        "dtls/flight-lost.client.pcap",
    ]) else {
        return;
    };
    for (input, waits) in [
        (
            "amplification.client.pcapng --keylog amplification.keys",
            &["window: amplification limit"][..],
        ),
        (
            "probe.client.pcap --keylog probe.keys",
            &["window: congestion window", "loss: probe timeout (PTO)"],
        ),
        ("flight-lost.client.pcap", &["loss: retransmission timer"]),
    ] {
        let [_, page] = reader.reads(&format!("analyze {input} --handshake 1"), waits);
        assert_says(&page, " datagrams)");
        for chart in ["handshake-waterfall", "handshake-ladder"] {
            let drawn = texts(&mut reader.tab, chart).join(" ");
            waits.iter().for_each(|wait| assert_says(&drawn, wait));
        }
        assert_sound(&mut reader.tab);
    }
}
