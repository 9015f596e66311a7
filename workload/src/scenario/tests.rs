use std::path::Path;
use std::time::Duration;

use super::*;

fn parse(text: &str) -> Result<Scenario, Mistakes> {
    Scenario::parse(text, "s.toml", Path::new("/lab"))
}

fn labels(scenario: &Scenario) -> Vec<String> {
    let values = |point: Point| point.labels.into_iter().map(|l| l.1).collect::<Vec<_>>();
    let points = scenario.points().unwrap().into_iter();
    points.map(|point| values(point).join(" ")).collect()
}

const LEVELS: &str = r#"
    clients = [5, 50]
    handshakes = 100
    [[case]]
    name = "low"
    sig = "mldsa44"
    [[case]]
    name = "high"
    sig = "mldsa87"
    rtt = ["0", "35ms"]
    [full]
    duration = "60s"
"#;

#[test]
fn lists_and_cases_span_every_combination() {
    let expected = [
        "low 5 0s",
        "low 50 0s",
        "high 5 0",
        "high 5 35ms",
        "high 50 0",
        "high 50 35ms",
    ];
    let scenario = parse(LEVELS).unwrap();
    assert_eq!(labels(&scenario), expected);
    let last = scenario.points().unwrap().pop().unwrap().setup;
    assert_eq!(last.endpoints.clients, 50);
    assert_eq!(last.endpoints.sig, "mldsa87".parse().unwrap());
    assert_eq!(last.path.impairments.rtt, Duration::from_millis(35));
}

#[test]
fn flags_override_the_file_and_its_cases() {
    let mut scenario = parse(LEVELS).unwrap();
    let flags = [("rtt", "1ms"), ("clients", "2"), ("mtls", "off,on")];
    scenario.apply_flags(flags).unwrap();
    assert_eq!(
        labels(&scenario),
        ["low off", "low on", "high off", "high on"]
    );
}

#[test]
fn the_full_forms_duration_replaces_the_count() {
    let mut scenario = parse(LEVELS).unwrap();
    assert!(scenario.use_full_form());
    let settings = scenario.points().unwrap().remove(0).setup.endpoints;
    assert_eq!(settings.handshakes, None);
    assert_eq!(settings.duration, Some(Duration::from_secs(60)));
}

#[test]
fn every_mistake_is_told_with_its_line_and_key() {
    let text = "clints = 5\nrtt = 35\n\nloss = []\n[[case]]\nsig = \"a,b\"\n[link]\n";
    let message = parse(text).unwrap_err().to_string();
    let expected = [
        "s.toml, line 1: clints: unknown key; did you mean clients?",
        "s.toml, line 2: rtt: \"35\" is not a time",
        "s.toml, line 4: loss: the list is empty",
        "s.toml, line 6: sig: a value cannot contain a comma",
        "s.toml, line 7: link: the only tables",
    ];
    assert_eq!(message.lines().count(), expected.len(), "{message}");
    for (line, start) in message.lines().zip(expected) {
        assert!(line.starts_with(start), "{line}");
    }
}

#[test]
fn broken_syntax_and_other_versions_are_refused() {
    let unquoted = parse("clients = 5\nrtt = 35ms\n").unwrap_err().to_string();
    assert!(unquoted.starts_with("s.toml, line 2: rtt:") && unquoted.ends_with("in quotes"));
    assert!(parse("# Nothing.\n").is_err());
    let newer = parse("novelty = 1\nversion = 2\n").unwrap_err().to_string();
    assert_eq!(
        newer,
        "s.toml, line 2: version: this tlsprof reads version 1 only"
    );
}

#[test]
fn a_contradiction_in_any_point_is_told_once() {
    let scenario = parse("clients = [1, 2]\ndrop = 'syn'\ntransport = ['tcp', 'quic']").unwrap();
    let message = scenario.points().unwrap_err().to_string();
    assert_eq!(
        message,
        "s.toml, line 2: drop: QUIC's datagrams are named client:N and server:N"
    );
}

#[test]
fn a_thousands_separator_is_not_taken_for_a_list() {
    let mut scenario = Scenario::default();
    assert!(
        scenario
            .apply_flags([("response-bytes", "16,000")])
            .is_err()
    );
    assert!(scenario.apply_flags([("response-bytes", "0,100")]).is_ok());
}

#[test]
fn a_vast_sweep_is_refused_before_it_is_built() {
    let list = (1..=1000)
        .map(|n| n.to_string())
        .collect::<Vec<_>>()
        .join(",");
    let mut scenario = Scenario::default();
    let keys = [
        "clients",
        "handshakes",
        "seed",
        "initcwnd",
        "queue",
        "requests",
        "warm-up",
    ];
    scenario.apply_flags(keys.map(|key| (key, &*list))).unwrap();
    assert!(
        scenario
            .points()
            .unwrap_err()
            .to_string()
            .contains("more than")
    );
}

#[test]
fn files_are_found_beside_the_scenario() {
    let scenario = parse("cert = 'a,b.pem'\nkey = '/k.pem'\nenergy = 'p.csv'").unwrap();
    let setup = scenario.points().unwrap().remove(0).setup;
    assert_eq!(setup.endpoints.cert.unwrap(), Path::new("/lab/a,b.pem"));
    assert_eq!(setup.endpoints.key.unwrap(), Path::new("/k.pem"));
    assert_eq!(setup.energy.to_string(), "/lab/p.csv");
}

#[test]
fn a_setups_values_read_back() {
    let text =
        "loss = '0.07%'\nbandwidth = '1.5Mbps'\nhold = 'server:2-3@5ms+syn@1s'\ninitcwnd = 4";
    let setup = parse(text).unwrap().points().unwrap().remove(0).setup;
    let mut copy = Setup::default();
    for (key, value) in setup.values() {
        value.iter().for_each(|value| copy.set(key, value).unwrap());
    }
    assert_eq!(copy, setup);
    assert_eq!(copy.endpoints.quic_initial_window, 4);
}

#[test]
fn a_published_figure_stays_with_the_settings_that_it_was_published_for() {
    let text = r#"
        rtt = "30ms"
        loss = ["1%", "2%"]
        published = [{ loss = "2.0%", latency-p95 = "1s" }]"#;
    let labels = |flags: &[(&str, &str)]| {
        let mut scenario = parse(text).unwrap();
        scenario.apply_flags(flags.iter().copied()).unwrap();
        let saved = parse(&scenario.to_toml()).unwrap();
        let mut points = saved.points().unwrap();
        points.retain(|point| !saved.published(point).is_empty());
        let values = points.into_iter().flat_map(|point| point.labels);
        Vec::from_iter(values.map(|(_, value)| value)).join(" ")
    };
    assert_eq!(labels(&[("handshakes", "5")]), "2%");
    assert_eq!(labels(&[("rtt", "30ms,90ms")]), "2% 30ms");
    assert_eq!(labels(&[("initcwnd", "10,20")]), "2% 10");
    assert_eq!(labels(&[("drop", "syn")]), "");
    for (row, words) in [
        (
            "{ case = \"x\", latency-p50 = \"1s\" }",
            "no case has this name",
        ),
        ("{ latency-p60 = \"1s\" }", "percentile is 50"),
        ("{ latncy-p50 = \"1s\" }", "unknown key"),
        ("3", "list of tables"),
    ] {
        let mistakes = parse(&format!("published = [{row}]")).unwrap_err();
        assert!(mistakes.to_string().contains(words), "{mistakes}");
    }
}

#[test]
fn each_study_has_two_valid_forms_that_survive_being_saved() {
    for study in STUDIES {
        let mut scenario = study.scenario().unwrap();
        let quick = scenario.points().unwrap();
        let mut saved = parse(&scenario.to_toml()).unwrap();
        assert_eq!(saved.points().unwrap(), quick, "{}", study.name);
        let figures = |own: &Scenario| Vec::from_iter(quick.iter().map(|at| own.published(at)));
        assert_eq!(figures(&saved), figures(&scenario), "{}", study.name);
        // Every published row belongs to exactly one point.
        let with_figures = figures(&scenario)
            .iter()
            .filter(|own| !own.is_empty())
            .count();
        assert_eq!(with_figures, scenario.published.len(), "{}", study.name);
        assert!(scenario.use_full_form() && saved.use_full_form());
        assert_ne!(scenario.points().unwrap(), quick);
        assert_eq!(saved.points(), scenario.points());
    }
}
