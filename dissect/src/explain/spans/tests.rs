use super::*;
use crate::base::time::Timestamp;
use crate::model::{Cause, Causes, HostCause, HostTime};

const SAMPLE: &str = include_str!("../../../../fixtures/spans/nested.jsonl");

/// Applies `text` to a handshake whose server is charged from `from_us` to `to_us` after 1 s.
fn applied(text: &str, from_us: i64, to_us: i64) -> HostFacts {
    let mut spans = Spans::default();
    for line in text.lines() {
        spans.insert_line(line).unwrap();
    }
    let mut causes = Causes::default();
    causes[Cause::Server] = (to_us - from_us) as f64;
    let at = |us: i64| Timestamp::from_nanos(1_000_000_000 + us * 1000);
    let interval = HostInterval {
        side: Side::Server,
        start: at(from_us),
        end: at(to_us),
    };
    spans
        .facts(ClientRandom([7; 32]), Some(&causes), &[interval])
        .unwrap()
}

#[test]
fn samples_from_outside_split_the_server_and_leave_its_calls_unknown() {
    let sample = include_str!("../../../../fixtures/spans/sampled.jsonl");
    let facts = applied(sample, 0, 30_000);
    let time = server_time(&facts);
    let keys = [
        HostCause::WorkerQueue,
        HostCause::Blocked,
        HostCause::Computing,
        HostCause::Other,
    ];
    assert_eq!(
        keys.map(|key| time[key]),
        [8000.0, 18_000.0, 2000.0, 2000.0]
    );
    assert_eq!(facts.oqs, None);
    assert_eq!(
        facts.server_sampling.map(|time| time.as_micros()),
        Some(1000.0)
    );
}

fn server_line(spans: &str) -> String {
    let (head, _) = SAMPLE.split_once("\"spans\"").unwrap();
    format!("{head}\"spans\":[{spans}]}}")
}

fn server_time(facts: &HostFacts) -> HostTime {
    facts.time.unwrap().server.unwrap()
}

#[test]
fn the_innermost_span_on_the_path_takes_each_moment() {
    let time = server_time(&applied(SAMPLE, 100, 650));
    let mut expected = HostTime::default();
    expected[HostCause::Syscalls] = 10.0 + 30.0;
    expected[HostCause::Oqs] = 40.0 + 200.0;
    expected[HostCause::RunQueue] = 100.0;
    expected[HostCause::Symmetric] = 30.0;
    expected[HostCause::Tls] = 130.0;
    expected[HostCause::Other] = 10.0;
    assert_eq!(time, expected);
}

#[test]
fn operations_count_on_the_path_or_not() {
    let facts = applied(SAMPLE, 0, 1);
    let oqs = facts.oqs.unwrap();
    assert_eq!((oqs.encaps, oqs.sign, oqs.verify), (40.0, 200.0, 150.0));
    let operations = facts.operations;
    let count = |name| operations.iter().find(|o| o.name == name).unwrap().count;
    assert_eq!((count("verify"), count("sign"), count("hash")), (2, 1, 6));
    assert_eq!(facts.late, Some(crate::base::time::Nanos::micros(250)));
}

#[test]
fn a_long_sleep_is_not_blamed_on_the_kernel() {
    let facts = applied(&server_line(r#"["wait","network",0,9000000]"#), 0, 9000);
    assert_eq!(server_time(&facts)[HostCause::Other], 9000.0);
    assert_eq!(facts.time.unwrap().client, None);
}

#[test]
fn agrees_with_painting_each_microsecond() {
    let mut random = fastrand::Rng::with_seed(5);
    let causes = [HostCause::Oqs, HostCause::Tls, HostCause::Logging];
    for _ in 0..300 {
        let mut spans: Vec<_> = (0..random.usize(..8))
            .map(|_| (random.usize(..40), random.usize(..30), random.usize(..3)))
            .collect();
        let text = spans.iter().map(|(at, length, cause)| {
            let (kind, at, length) = (causes[*cause], at * 1000, length * 1000);
            format!(r#"["{kind}","x",{at},{length}]"#)
        });
        let line = server_line(&text.collect::<Vec<_>>().join(","));

        spans.sort_by_key(|(at, length, _)| (*at, std::cmp::Reverse(*length)));
        let mut painted = [HostCause::Other; 70];
        for (at, length, cause) in spans {
            painted[at..at + length].fill(causes[cause]);
        }
        let on_path = &painted[5..50];
        let expected = HostTime::from_fn(|c| on_path.iter().filter(|p| **p == c).count() as f64);
        assert_eq!(server_time(&applied(&line, 5, 50)), expected, "{line}");
    }
}

#[test]
fn bad_lines_name_their_fault() {
    let refusal = |line: &str| Spans::default().insert_line(line).unwrap_err().to_string();
    assert!(refusal(r#"{"version":3,"shape":"new"}"#).contains("version 3"));
    assert!(refusal(&server_line(r#"["gpu","x",0,1]"#)).contains("\"gpu\""));
    assert!(refusal(&server_line(r#"["oqs","x",-1,1]"#)).contains("-1"));
    assert!(refusal("CLIENT_RANDOM 00 00").contains("not a line of spans"));
}

#[test]
fn absurd_times_do_not_overflow() {
    let most = u64::MAX;
    let spans = format!(r#"["oqs","sign",0,{most}],["tls","x",{most},{most}]"#);
    let time = server_time(&applied(&server_line(&spans), 0, 10));
    assert_eq!(time[HostCause::Oqs], 10.0);
}
