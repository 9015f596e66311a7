//! Many servers on one page: who, since when, and the way from there to the handshakes.

use std::net::SocketAddr;

use serde_json::json;
use tlsprof_dissect::{Cause, Handshake, Timestamp};
use tlsprof_reports::export::ReportFiles;
use tlsprof_reports::{Analysis, ChartStyle, Digest};

use crate::browser::{assert_sound, open_report, set_width, texts};
use crate::chromium::Tab;
use crate::known::*;
use crate::listing::column;
use crate::support::*;

/// 2023-11-14 13:30 UTC.
const START_SECONDS: i64 = 1_699_968_600;
const HOUR_NANOS: u64 = 3_600_000_000_000;

/// One handshake of an hour's traffic, before anything has gone wrong with it.
#[derive(Clone, Copy)]
struct Visit {
    server: u64,
    network: u64,
    /// 35 is 14:05.
    minute: u64,
    /// From 0 to 999.
    luck: u64,
}

enum Fate {
    Usual,
    Slow,
    Fails,
}

/// An hour of traffic from eight networks. One handshake in a hundred fails anyway, and one in
/// fifty waits a second for a lost packet.
fn traffic(
    count: u64,
    servers: u64,
    fate: impl Fn(Visit) -> Fate,
) -> impl Iterator<Item = Handshake> {
    let mut state = 1_u64;
    let mut random = move |below: u64| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) % below
    };
    (0..count).map(move |index| {
        let nanos = HOUR_NANOS / count * index;
        let visit = Visit {
            server: random(servers),
            network: random(8),
            minute: nanos / (HOUR_NANOS / 60),
            luck: random(1_000),
        };
        let name = match visit.server {
            0 => HOSTILE.to_owned(),
            server => format!("service-{}.example", server % 100),
        };
        let mut path = vec![
            (Cause::Propagation, 10.0),
            (Cause::Client, 1.0),
            (Cause::Propagation, 10.0),
            (Cause::Server, 2.0 + random(20) as f64),
        ];
        path.extend((visit.luck < 20).then_some((Cause::Loss, 1_000.0)));
        path.extend(matches!(fate(visit), Fate::Slow).then_some((Cause::NetworkQueue, 200.0)));
        let mut one = match fate(visit) {
            Fate::Fails => failed(&name),
            _ if visit.luck >= 990 => failed(&name),
            _ => handshake(index, &name, &path),
        };
        let [high, low] = (visit.server as u16).to_be_bytes();
        one.server = SocketAddr::from(([10, 0, high, low], 443));
        one.client = SocketAddr::from(([198, 18, visit.network as u8, random(250) as u8], 50_000));
        one.start_time = Timestamp::from_nanos(START_SECONDS * 1_000_000_000 + nanos as i64);
        one
    })
}

fn analysis(handshakes: impl Iterator<Item = Handshake>) -> Analysis {
    let mut analysis = Analysis::default();
    (1..)
        .zip(handshakes)
        .for_each(|(number, one)| analysis.add(number, &one));
    analysis
}

/// Server 7 fails from 14:05 on, and network 3 is slow from 13:40 to 13:50.
fn two_faults(visit: Visit) -> Fate {
    match visit {
        Visit {
            server: 7,
            minute: 35..,
            ..
        } => Fate::Fails,
        Visit {
            network: 3,
            minute: 10..20,
            ..
        } => Fate::Slow,
        _ => Fate::Usual,
    }
}

#[test]
fn a_place_is_named_only_if_the_others_were_spared() {
    let opening = |fate: fn(Visit) -> Fate| {
        let text = analysis(traffic(4_000, 12, fate))
            .text(&Default::default())
            .to_text(false);
        assert_fits_a_terminal(&text);
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let healthy = opening(|_| Fate::Usual);
    assert!(!healthy.contains(" UTC"), "{healthy}");
    let always = opening(|visit| {
        if visit.server == 7 {
            Fate::Fails
        } else {
            Fate::Usual
        }
    });
    assert!(!always.contains(" UTC"), "{always}");
    let everywhere = opening(|visit| {
        if visit.minute >= 35 {
            Fate::Slow
        } else {
            Fate::Usual
        }
    });
    assert!(
        everywhere.starts_with("Since 14:05 UTC, the 1,6"),
        "{everywhere}"
    );
    assert_says(&everywhere, " handshakes took 2");
    assert_eq!(everywhere.matches(" UTC").count(), 1, "{everywhere}");
    let one = opening(two_faults);
    assert!(one.starts_with("Since 14:05 UTC, 100% of the "), "{one}");
    assert_says(&one, "handshakes to 10.0.0.7:443 failed or hung, against");
    assert_says(&one, "From 13:40 to 13:50 UTC, the");
    assert_says(&one, "handshakes from 198.18.3.0/24 took 2");
    assert!(!one.contains("bad period"), "{one}");
}

#[test]
fn a_patch_or_a_figure_leads_to_its_handshakes() {
    let desk = Desk::new();
    desk.store(
        "hour.jsonl",
        traffic(1_000, 4, |visit| {
            two_faults(Visit {
                server: visit.server + 4,
                ..visit
            })
        }),
    );
    let Some(mut tab) = open_report(&desk, "analyze hour.jsonl") else {
        return;
    };
    assert_says(
        &texts(&mut tab, "latency-over-time").join(" "),
        "in bins of 1 minute",
    );
    let is_whole = "[...document.querySelectorAll('.scroll:has([data-place], #handshakes)')]
        .every(frame => frame.scrollWidth <= frame.clientWidth)";
    assert_eq!(tab.eval(is_whole), true);
    let backend = "[data-place='to 10.0.0.3:443']";
    assert_eq!(
        tab.eval("document.querySelector('.strip').dataset.place"),
        "to 10.0.0.3:443"
    );
    let patch = format!(".strip{backend} [data-bin='40'].failing");
    let title = tab.eval(&format!("document.querySelector({patch:?}).title"));
    tab.click(&patch);
    let outcomes = column(&mut tab, 3);
    assert!(
        outcomes.iter().all(|outcome| outcome == "failed"),
        "{outcomes:?}"
    );
    let counted = format!("14:10: {0} handshakes, {0} failed or hung", outcomes.len());
    assert_eq!(title, counted);
    assert_eq!(
        tab.eval("choice.innerText"),
        format!("Handshakes to 10.0.0.3:443 ({counted}).")
    );

    let figure = format!("tr{backend} [data-reason='alert unknown_ca']");
    let count = tab.eval(&format!("document.querySelector({figure:?}).innerText"));
    tab.click(&figure);
    assert_eq!(
        tab.eval("count.innerText"),
        format!("Showing 25 of {}", count.as_str().unwrap())
    );
    tab.click(&format!("tr{backend} [data-label='Mean network queue'] a"));
    let clients = column(&mut tab, 2);
    assert!(
        !clients.is_empty()
            && clients
                .iter()
                .all(|c| c.as_str().unwrap().starts_with("198.18.3.")),
        "{clients:?}"
    );
    tab.click("#unchoose");
    assert_eq!(tab.eval("count.innerText"), "Showing 25 of 1000");

    tab.click(".strip[data-place*=onerror] > a");
    assert!(
        column(&mut tab, 1)[0]
            .as_str()
            .unwrap()
            .starts_with("=1+1</script>")
    );
    assert_eq!(
        tab.eval("[window.attacked, document.images.length]"),
        json!([null, 0])
    );
    assert_sound(&mut tab);
}

#[test]
fn a_hundred_thousand_handshakes_to_500_servers_give_a_small_page_that_finds_the_fault() {
    let Some(mut tab) = Tab::start() else { return };
    let page = analysis(traffic(100_000, 500, two_faults)).report(&Default::default());
    let mut files = ReportFiles::of(&page, &ChartStyle::default())
        .unwrap()
        .files;
    let (_, page) = files.pop().unwrap();
    assert!(page.len() < 5_000_000, "{}", page.len());
    let desk = Desk::new();
    set_width(&mut tab, 1_200);
    tab.open(&desk.write("report.html", page));
    let answer = tab.eval("document.querySelector('h1 + .trouble').innerText");
    assert_says(answer.as_str().unwrap(), "Since 14:06 UTC, 100% of the");
    assert!(
        tab.holds("!document.querySelector('.strip').querySelector('[data-bin=\"35\"]')"),
        "it had no handshake at 14:05"
    );
    assert!(
        tab.holds("!document.querySelector('main').innerText.includes('also had a bad period')")
    );
    assert_says(
        answer.as_str().unwrap(),
        "handshakes to 10.0.0.7:443 failed or hung",
    );
    assert_says(
        tab.eval("document.body.innerText").as_str().unwrap(),
        "These are 20 of 500 servers",
    );
    let leading_nowhere = "[...document.querySelectorAll('.strip > a, tr [data-reason]')].filter(link => {
        link.dispatchEvent(new Event('click', {bubbles: true}));
        return choice.textContent.includes('holds none') || !handshakes.tBodies[0].rows.length }).length";
    assert_eq!(tab.eval(leading_nowhere), 0);
    tab.click("[data-reason='alert unknown_ca']");
    tab.click("#handshakes tbody button");
    assert_says(
        tab.eval("detail.innerText").as_str().unwrap(),
        "to 10.0.0.7:443",
    );
    assert_sound(&mut tab);
}
