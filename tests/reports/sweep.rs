//! A sweep's tables, charts and page, from points whose figures are known.

use std::fs;

use tlsprof_dissect::Cause;
use tlsprof_reports::export::{ReportFiles, read_stored};
use tlsprof_reports::sweep::{Parameter, Point, Repeat, Results, Sweep};
use tlsprof_reports::{ChartStyle, View};

use crate::known::*;
use crate::support::*;

/// Three repeats, at which the server takes `clients` ms, less and plus 1 ms.
fn point(desk: &Desk, sig: &str, clients: u32, response_bytes: u32) -> Point {
    let repeat = |offset: f64| {
        let folder = format!("{sig}-{clients}-{response_bytes}-{offset}");
        let path = [
            (Cause::Propagation, 10.0),
            (Cause::Server, f64::from(clients) + offset),
        ];
        let mut one = with_spans(handshake(0, "a", &path));
        one.phases_us.last_byte = one.latency_us.map(|us| us + f64::from(response_bytes));
        fs::create_dir(desk.path(&folder)).unwrap();
        desk.store(&format!("{folder}/handshakes.jsonl"), [one]);
        Repeat {
            folder: folder.into(),
            handshakes_per_second: Some(500.0 + offset),
            joules_per_handshake: Some(f64::from(clients) / 1e3),
            ..Repeat::default()
        }
    };
    let number = |name: &str, value: u32| Parameter {
        name: name.into(),
        text: value.to_string(),
        number: Some(value.into()),
    };
    let sig = Parameter {
        name: "sig".into(),
        text: sig.into(),
        number: None,
    };
    Point {
        published: Vec::new(),
        parameters: vec![
            sig,
            number("clients", clients),
            number("response_bytes", response_bytes),
        ],
        repeats: [-1.0, 0.0, 1.0].map(repeat).into(),
    }
}

fn sweep(desk: &Desk) -> Sweep {
    let mut points = Vec::new();
    for sig in ["p256", "p521_mldsa87"] {
        for clients in [5, 10, 50] {
            points.extend(
                [0, 50_000].map(|response_bytes| point(desk, sig, clients, response_bytes)),
            );
        }
    }
    Sweep {
        title: "Clients".into(),
        points,
        ..Sweep::default()
    }
}

fn results<'a>(desk: &Desk, sweep: &'a Sweep) -> Results<'a> {
    let read = Results::read(sweep, |repeat, each| {
        let path = desk.path("").join(&repeat.folder).join("handshakes.jsonl");
        let mut each = |handshake| {
            each(handshake);
            true
        };
        read_stored(fs::File::open(path)?, &mut each).map(drop)
    });
    read.unwrap()
}

/// Returns the page's path.
fn write_report(desk: &Desk, results: &Results) -> std::path::PathBuf {
    let report = ReportFiles::of(&results.report(), &ChartStyle::default()).unwrap();
    fs::create_dir(desk.path("charts")).unwrap();
    for (name, bytes) in report.files {
        fs::write(desk.path("").join(name), bytes).unwrap();
    }
    desk.path("report.html")
}

#[test]
fn each_point_has_the_mean_and_interval_of_its_repeats() {
    let desk = Desk::with_stall();
    let sweep = sweep(&desk);
    let results = results(&desk, &sweep);
    let json = serde_json::to_value(&results).unwrap();
    assert_valid("sweep", &json);
    let first = &json["points"][0];
    assert_eq!(first["latency_p50_us"], 15_000.0);
    assert!((first["latency_p50_us_high"].as_f64().unwrap() - 17_484.0).abs() < 1.0);
    assert!(first["server_cpu_us"].is_null());
    assert_eq!(
        String::from_utf8(results.csv().unwrap())
            .unwrap()
            .lines()
            .count(),
        13
    );
    let text = results.text().to_text(false);
    assert_says(
        &text,
        "Changing response bytes from 0 to 50000 raised the median time to the last byte from 15.0 ms \
         to 65.0 ms (at p256, clients 5, where it mattered most). Changing clients from 5 to 50 raised \
         median latency from 15.0 ms to 60.0 ms (at p256, response bytes 0, where it mattered most). \
         In the mean, that is server waiting for a CPU (+40.5 ms) and post-quantum calls (+4.50 ms). \
         Changing sig from p256 to p521_mldsa87 made no clear difference",
    );
    assert_says(&text, "15.0 ms ±17%");
    assert_fits_a_terminal(&text);
}

#[test]
fn the_page_plots_against_load_and_response_size() {
    let desk = Desk::with_stall();
    let sweep = sweep(&desk);
    let page = write_report(&desk, &results(&desk, &sweep));
    assert!(
        desk.text("charts/latency-against-clients.csv")
            .contains("\"p256, response bytes 0\",50,60,")
    );
    assert!(
        desk.text("charts/throughput-against-clients.csv")
            .contains(",5,500,")
    );
    assert!(
        desk.text("charts/last-byte-against-response-bytes.csv")
            .contains("\"p256, clients 5\",50000,65,")
    );
    assert!(
        desk.text("charts/energy-against-latency.csv")
            .contains("p256,60,50,")
    );
    assert!(
        fs::read_to_string(&page)
            .unwrap()
            .contains("href=\"p256-5-0-0/report.html\"")
    );
    #[cfg(unix)]
    if let Some(mut tab) = crate::chromium::Tab::start() {
        tab.open(&page);
        crate::browser::assert_sound(&mut tab);
    }
}

#[test]
fn the_headline_gives_each_part_its_sign_and_late_points_are_marked() {
    let desk = Desk::with_stall();
    let point = |window: &str, path: &[(Cause, f64)], spread: f64| {
        let repeat = |offset: f64| {
            let folder = format!("{window}-{offset}");
            fs::create_dir(desk.path(&folder)).unwrap();
            let path = [path, &[(Cause::Client, 2.0 + offset * spread)]].concat();
            desk.store(
                &format!("{folder}/handshakes.jsonl"),
                [handshake(0, "a", &path)],
            );
            Repeat {
                ran_late: window == "20" && offset > 0.0,
                folder: folder.into(),
                ..Repeat::default()
            }
        };
        Point {
            published: Vec::new(),
            parameters: vec![Parameter {
                name: "initcwnd".into(),
                text: window.into(),
                number: window.parse().ok(),
            }],
            repeats: [-1.0, 1.0].map(repeat).into(),
        }
    };
    let points = vec![
        point(
            "20",
            &[(Cause::Propagation, 40.0), (Cause::Server, 5.7)],
            0.0,
        ),
        point(
            "10",
            &[(Cause::Propagation, 40.0), (Cause::Window, 20.0)],
            1.0,
        ),
    ];
    let sweep = Sweep {
        points,
        ..Sweep::default()
    };
    let results = results(&desk, &sweep);
    let text = results.text().to_text(false);
    assert_says(
        &text,
        "Changing initcwnd from 10 to 20 cut median latency from 62.0 ms to 47.7 ms. In the mean, that \
         is window stalls (-20.0 ms) and the server (+5.70 ms). The link emulator could not keep time \
         at 1 of 2 points, marked †.",
    );
    assert!(
        text.contains("initcwnd 20 †") && !text.contains("initcwnd 10 †"),
        "{text}"
    );
    assert_eq!(
        serde_json::to_value(&results).unwrap()["points"][0]["late_repeats"],
        1
    );

    let page = write_report(&desk, &results);
    #[cfg(unix)]
    if let Some(mut tab) = crate::chromium::Tab::start() {
        tab.open(&page);
        crate::browser::assert_sound(&mut tab);
        assert_eq!(
            tab.eval("document.querySelector('td a').getAttribute('href')"),
            "20--1/report.html"
        );
        let texts = crate::browser::texts(&mut tab, "latency-against-initcwnd");
        assert!(texts.contains(&"the emulator ran late".into()), "{texts:?}");
        // The interval of 62 ms reaches to 74.7.
        assert!(texts.contains(&"80".into()), "{texts:?}");
    }
}

#[test]
#[cfg(all(feature = "lab", target_os = "linux"))]
fn a_stored_sweep_marks_the_runs_that_their_records_call_late() {
    let desk = Desk::new();
    desk.ok("run --initcwnd 10,20 --rtt 2ms --handshakes 1 --out sweep");
    let runs = fs::read_dir(desk.path("sweep")).unwrap().flatten();
    let mut records: Vec<_> = runs.map(|run| run.path().join("run.json")).collect();
    records.retain(|record| record.exists());
    records.sort();
    for (path, kept_time) in records.iter().zip([true, false]) {
        let mut record: serde_json::Value =
            serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        record["link"]["kept_time"] = kept_time.into();
        fs::write(path, record.to_string()).unwrap();
    }
    let points = &desk.json("analyze sweep")["points"];
    assert_eq!(
        [&points[0]["late_repeats"], &points[1]["late_repeats"]],
        [0, 1]
    );
}

#[test]
fn the_answer_says_where_the_step_comes_and_whether_it_is_a_round_trip() {
    let desk = Desk::new();
    let sweep_of = |cause: Cause, delays_ms: [f64; 4]| {
        let point = |(bytes, ms): (u32, f64)| {
            let folder = format!("{cause}-{bytes}-{}", delays_ms[3]);
            fs::create_dir(desk.path(&folder)).unwrap();
            let mut one = handshake(0, "a", &[(Cause::Propagation, 120.0), (cause, ms)]);
            one.extra_round_trips = Some((one.causes_us.unwrap()[Cause::Window] / 60e3) as u32);
            desk.store(&format!("{folder}/handshakes.jsonl"), [one]);
            Point {
                published: Vec::new(),
                parameters: vec![Parameter {
                    name: "chain_bytes".into(),
                    text: bytes.to_string(),
                    number: Some(bytes.into()),
                }],
                repeats: vec![Repeat {
                    folder: folder.into(),
                    ..Repeat::default()
                }],
            }
        };
        let points = [8_000, 12_000, 16_000, 20_000]
            .into_iter()
            .zip(delays_ms)
            .map(point)
            .collect();
        Sweep {
            points,
            ..Sweep::default()
        }
    };
    let text = |sweep: &Sweep| results(&desk, sweep).text().to_text(false);
    let stall = sweep_of(Cause::Window, [0.0, 0.0, 60.0, 60.0]);
    let step = "The step comes between 12000 and 16000 (+60.0 ms), and is 1 round trip more, at an RTT of 60.0 ms.";
    assert_says(&text(&stall), step);
    assert_says(
        &text(&sweep_of(Cause::Window, [0.0, 60.0, 60.0, 120.0])),
        "There are 2 steps: 1 round trip more between 8000 and 12000 (+60.0 ms) and 1 round trip more between 16000 and 20000",
    );
    // As long as a round trip, but the server's time.
    assert_says(
        &text(&sweep_of(Cause::Server, [0.0, 0.0, 60.0, 61.0])),
        "Most of that comes in one step, between 12000 and 16000 (+60.0 ms).",
    );
    assert!(!text(&sweep_of(Cause::Server, [0.0, 60.0, 120.0, 180.0])).contains("step"));

    #[cfg(unix)]
    if let Some(mut tab) = crate::chromium::Tab::start() {
        tab.open(&write_report(&desk, &results(&desk, &stall)));
        assert_says(
            tab.eval("document.querySelector('h1 + .answer').innerText")
                .as_str()
                .unwrap(),
            step,
        );
    }
}
