//! The page's table of handshakes and its dialog, in a real browser.

use serde_json::{Value, json};
use tlsprof_dissect::{Cause, Code, Finding, Key, Offered, Outcome};

use crate::browser::{assert_sound, open_report, set_width};
use crate::chromium::Tab;
use crate::known::*;
use crate::support::*;

pub(crate) fn column(tab: &mut Tab, index: usize) -> Vec<Value> {
    let script = format!(
        "[...handshakes.tBodies[0].rows].map(row => row.cells[{index}].firstChild?.textContent)"
    );
    tab.eval(&script).as_array().unwrap().clone()
}

fn filter(tab: &mut Tab, words: &str) {
    tab.eval("filter.focus(); filter.select()");
    tab.call("Input.insertText", json!({"text": words}));
}

#[test]
fn the_filter_finds_words_and_shows_what_it_matched() {
    let desk = Desk::with_stall();
    let mut all: Vec<_> = (0..4)
        .map(|index| handshake(index, "shop.example", &[(Cause::Server, 1.25)]))
        .collect();
    for (handshake, version) in all
        .iter_mut()
        .zip(["TLS 1.3", "TLS 1.3", "TLS 1.2", "TLS 1.3"])
    {
        handshake.version_name = Some(version.into());
    }
    all[0].client = "10.0.1.2:50000".parse().unwrap();
    all[0].group_name = Some("X25519MLKEM768".into());
    all[1].signature_scheme_name = Some("mldsa44".into());
    let mut offered = Offered::default();
    offered.signature_schemes = vec![0x0905];
    all[2].offered = Some(offered);
    all[1].client = "10.0.1.23:50000".parse().unwrap();
    all[1].findings.push(Finding::new(
        Code::RetransmissionTimeout,
        "A timer.",
        vec![1],
    ));
    (all[3].outcome, all[3].latency_us) = (Outcome::Incomplete, None);
    desk.store("four.jsonl", all);
    let Some(mut tab) = open_report(&desk, "analyze four.jsonl") else {
        return;
    };
    for (words, numbers) in [
        ("complete", "1 2 3"),
        ("incomplete", "4"),
        ("retransmission", "2"),
        ("round trip", ""),
        ("10.0.1.2", "1"),
        ("mlkem", "1"),
        ("ML-KEM-768", "1"),
        ("ML-DSA", "2 3"),
        ("offered ml-dsa-65", "3"),
        ("hop.ex (", ""),
        ("hop.ex", "1 2 3 4"),
        ("tlsv1.3 complete", "1 2"),
        ("TLS 1.2", "3"),
    ] {
        filter(&mut tab, words);
        assert_eq!(
            column(&mut tab, 0),
            Vec::from_iter(numbers.split_whitespace()),
            "{words}"
        );
    }
    assert_eq!(
        tab.eval("handshakes.querySelector('small').innerText"),
        "TLS 1.2"
    );
}

#[test]
fn back_restores_the_filter_and_its_rows_together() {
    let desk = Desk::with_stall();
    desk.store("known.jsonl", hundred_and_one());
    desk.ok("analyze stall.pcap --report elsewhere");
    let Some(mut tab) = open_report(&desk, "analyze known.jsonl") else {
        return;
    };
    // With the page kept alive for Back, nothing would be restored.
    tab.eval("addEventListener('unload', () => {})");
    filter(&mut tab, "slow");
    tab.click("nav a");
    tab.open(&desk.path("elsewhere/report.html"));
    for place in ["#section-1", ""] {
        // The page may be gone before the answer comes.
        tab.holds("history.back()");
        let is_back = format!(
            "location.href.endsWith('page/report.html{place}') && document.readyState == 'complete'"
        );
        wait_until("the page is back", || tab.holds(&is_back));
        assert_eq!(tab.eval("filter.value"), "slow");
        assert_eq!(column(&mut tab, 0), ["96", "97", "98", "99", "100"]);
    }
}

#[test]
fn a_finding_links_to_its_handshake_whose_explanation_and_close_stay_in_view() {
    let desk = Desk::with_stall();
    // Only the finding keeps this one in the table: it is neither slow nor sampled.
    let one = |index| match index {
        5_000 => handshake(
            index,
            "a",
            &[(Cause::Window, 0.1), (Cause::Server, 0.2)].repeat(30),
        ),
        _ => handshake(index, "a", &[(Cause::Server, 50.0)]),
    };
    desk.store("many.jsonl", (0..10_000).map(one));
    let Some(mut tab) = open_report(&desk, "analyze many.jsonl") else {
        return;
    };
    for width in [1_280, 390] {
        set_width(&mut tab, width);
        tab.click(".item a[href='#handshake-5001']");
        tab.eval("detail.querySelector('dl').scrollIntoView()");
        let on_top = "['explanation', 'close'].map(id => {
            const box = document.getElementById(id).getBoundingClientRect();
            return document.elementFromPoint(box.x + 5, box.y + 5)?.innerText })";
        assert_eq!(
            tab.eval(on_top),
            json!(["67% went to the server and 33% to window stalls.", "Close"])
        );
        assert_eq!(
            tab.eval("waterfall.getBoundingClientRect().top < 0"),
            true,
            "it has scrolled"
        );
        assert_eq!(tab.eval(include_str!("cut-off.js")), json!([]));
        tab.click("#close");
        wait_until("the handshake is closed", || tab.holds("!detail.open"));
    }
}

#[test]
fn the_table_sorts_filters_and_opens_by_mouse_and_keyboard() {
    let desk = Desk::with_stall();
    desk.store("known.jsonl", hundred_and_one());
    let Some(mut tab) = open_report(&desk, "analyze known.jsonl") else {
        return;
    };
    assert_eq!(
        column(&mut tab, 4)[4..6],
        ["150 ms", "50.0 ms"],
        "the slowest come first"
    );
    tab.click("#handshakes th:nth-child(5) button");
    assert_eq!(
        column(&mut tab, 4)[0],
        "50.0 ms",
        "by number, and the unmeasured last"
    );
    tab.click("#more");
    assert_eq!(column(&mut tab, 0).len(), 100);

    filter(&mut tab, "unknown_ca");
    assert_eq!(column(&mut tab, 0), ["101"]);
    filter(&mut tab, "SLOW window-stall");
    assert_eq!(column(&mut tab, 0), ["96", "97", "98", "99", "100"]);

    tab.click("#handshakes tbody tr:nth-child(2) td:nth-child(2)");
    assert_eq!(tab.eval("detail.open"), true);
    assert_says(
        tab.eval("waterfall.innerText").as_str().unwrap(),
        "963 50.0 ms window (full, or paced) 100 ms",
    );
    assert_says(
        tab.eval("wireshark.value").as_str().unwrap(),
        "tcp.port == 443 && frame.number >= 961",
    );
    tab.click("#copy");
    assert_eq!(
        tab.eval("wireshark.selectionEnd - wireshark.selectionStart == wireshark.value.length"),
        true
    );
    tab.press("Escape");
    wait_until("the handshake is closed", || tab.holds("!detail.open"));

    tab.eval("filter.focus()");
    ["Tab", "Enter", "Enter"]
        .into_iter()
        .for_each(|key| tab.press(key));
    assert_eq!(column(&mut tab, 0)[0], "100", "the keyboard sorts");
    (0..10).for_each(|_| tab.press("Tab"));
    tab.press("Enter");
    assert_eq!(
        tab.eval("detail.open && detail.querySelector('h2').textContent"),
        "Handshake 100: 150 ms"
    );
    assert_sound(&mut tab);
}

#[test]
fn the_table_shows_and_filters_by_who_holds_post_quantum_back() {
    let desk = Desk::with_mixed_clients();
    let Some(mut tab) = open_report(&desk, "analyze mixed.pcap") else {
        return;
    };
    assert_says(
        tab.eval("document.body.innerText").as_str().unwrap(),
        "Negotiated in 36 of 79 handshakes",
    );
    tab.eval("readiness.focus()");
    tab.call(
        "Input.dispatchKeyEvent",
        json!({"type": "char", "text": "s"}),
    );
    assert_eq!(column(&mut tab, 8), ["server-declined"; 15]);
    filter(&mut tab, "ML-KEM");
    assert_eq!(column(&mut tab, 0).len(), 15, "all that were declined");
    assert_says(
        tab.eval("handshakes.querySelector('small').innerText")
            .as_str()
            .unwrap(),
        "offered X25519MLKEM768",
    );
    assert!(
        column(&mut tab, 2).iter().all(|client| client
            .as_str()
            .unwrap()
            .parse::<std::net::IpAddr>()
            .is_ok())
    );
    assert_says(
        tab.eval("document.body.innerText").as_str().unwrap(),
        "ClientHello that offers it",
    );
    filter(&mut tab, "legacy");
    assert_eq!(column(&mut tab, 1), ["legacy.example.test"; 5]);
    assert_sound(&mut tab);
}

#[test]
fn markup_stays_text_and_forty_long_names_fit() {
    let desk = Desk::with_stall();
    let name = |index: u64| match index % 45 {
        0 => HOSTILE.to_owned(),
        group => format!("{}.{group}.example", "Wm".repeat(group as usize * 3)),
    };
    let path = |index: u64| {
        Cause::ALL
            .iter()
            .map(move |&cause| (cause, 1e5 / (1 + index % 45 * index) as f64))
    };
    let handshakes =
        (0..225).map(|i| handshake(i, &name(i), &path(i).cycle().take(60).collect::<Vec<_>>()));
    desk.store("names.jsonl", handshakes.map(with_spans));
    let Some(mut tab) = open_report(&desk, "analyze names.jsonl") else {
        return;
    };
    filter(&mut tab, "onerror");
    assert!(
        column(&mut tab, 1)[0]
            .as_str()
            .unwrap()
            .starts_with("=1+1</script><img src=x")
    );
    tab.click("#handshakes tbody button");
    assert_says(tab.eval("detail.innerText").as_str().unwrap(), "<img src=x");
    assert_eq!(
        tab.eval("[window.attacked, document.images.length, document.scripts.length]"),
        json!([null, 0, 2])
    );
    assert_sound(&mut tab);
    set_width(&mut tab, 360);
    assert_eq!(
        tab.eval("document.documentElement.scrollWidth <= innerWidth"),
        true
    );
}

#[test]
fn a_large_input_gives_a_small_page_that_says_what_it_holds() {
    let desk = Desk::with_stall();
    let server_ms = |index| {
        if index == 4_321 {
            9_000.0
        } else {
            (index * 37 % 1_000) as f64
        }
    };
    desk.store(
        "many.jsonl",
        (0..10_000).map(|i| {
            handshake(
                i,
                "a",
                &[(Cause::Propagation, 1.0), (Cause::Server, server_ms(i))],
            )
        }),
    );
    let Some(mut tab) = open_report(&desk, "analyze many.jsonl") else {
        return;
    };
    assert!(desk.text("page/report.html").len() < 2_000_000);
    assert_eq!(column(&mut tab, 0)[0], "4322");
    let text = tab.eval("document.body.innerText");
    assert_says(
        text.as_str().unwrap(),
        "The statistics cover all 10,000 handshakes",
    );
    assert_says(
        text.as_str().unwrap(),
        "those that this page names, and a random sample",
    );
    assert_sound(&mut tab);
}

#[test]
fn back_closes_an_open_handshake_and_forward_opens_it_again() {
    let desk = Desk::with_stall();
    desk.store("known.jsonl", hundred_and_one());
    let Some(mut tab) = open_report(&desk, "analyze known.jsonl") else {
        return;
    };
    const OPEN: &str = "detail.open && location.hash == '#handshake-96'";
    const CLOSED: &str =
        "!detail.open && location.href.endsWith('report.html') && filter.value == 'slow'";
    filter(&mut tab, "slow");
    tab.click("#handshakes tbody button");
    assert!(tab.holds(OPEN));
    tab.eval("history.back()");
    wait_until("Back closes it", || tab.holds(CLOSED));
    tab.eval("history.forward()");
    wait_until("Forward opens it", || tab.holds(OPEN));
    tab.click("#close");
    wait_until("Close goes back", || tab.holds(CLOSED));

    std::fs::copy(desk.path("page/report.html"), desk.path("report.html")).unwrap();
    tab.open(&desk.path("report.html#handshake-96"));
    assert!(tab.holds(OPEN));
    tab.click("#close");
    assert_eq!(
        tab.eval("[detail.open, location.hash, location.pathname.includes('/page/')]"),
        json!([false, "", false])
    );
}
