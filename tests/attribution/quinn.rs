//! Lab runs of quinn that were once blamed wrongly, against the truth from quinn's own events.

use serde_json::Value;

use crate::support::*;

/// Each view's name, the end whose capture gives the latency, and its inputs.
fn views(name: &str) -> Vec<(String, &'static str, String)> {
    let (client, server) = (
        format!("{name}.client.pcapng"),
        format!("{name}.server.pcapng"),
    );
    let captures = [
        ("both", "client", format!("{client} --peer {server}")),
        ("client", "client", client),
        ("server", "server", server),
    ];
    let with_and_without_keys = |(view, end, inputs): (&str, _, String)| {
        [
            (view.into(), end, format!("{inputs} --keylog {name}.keys")),
            (format!("{view} without keys"), end, inputs),
        ]
    };
    captures
        .into_iter()
        .flat_map(with_and_without_keys)
        .collect()
}

fn mistakes(name: &str, truth: &Value) -> Vec<String> {
    let mut mistakes = Vec::new();
    for (view, end, inputs) in views(name) {
        let found = Desk::in_fixtures("quinn").row(&format!("analyze {inputs}"));
        let is_listed = |grade: &str| {
            let views = truth[grade].as_array().unwrap();
            views.contains(&view.as_str().into())
        };
        let (must_decide, before) = (!is_listed("undecided"), mistakes.len());
        if found["outcome"] == "incomplete" && !must_decide {
            continue;
        }
        // The truth is rounded to 0.01 ms.
        let tolerance = (0.02 * millis(&found["latency_us"])).max(3.0) + 0.01;
        for (cause, bounds) in truth["causes_ms"][end].as_object().unwrap() {
            let cost = millis(&found["causes_us"][cause]);
            let [least, most] = [0, 1].map(|at| bounds[at].as_f64().unwrap());
            if cost > most + tolerance || must_decide && cost < least - tolerance {
                mistakes.push(format!(
                    "{name}, {view}: {cause} is {cost:.1} ms, not {bounds}"
                ));
            }
        }
        // A view that is known to be wrong stays listed only for as long as it is.
        if is_listed("wrong") && mistakes.drain(before..).len() == 0 {
            mistakes.push(format!(
                "{name}, {view}: it is listed as wrong, and is right"
            ));
        }
    }
    mistakes
}

#[test]
fn only_the_listed_views_are_wrong_or_undecided() {
    let (mut cases, mut all) = (0, Vec::new());
    for entry in std::fs::read_dir(fixture("quinn")).unwrap() {
        let path = entry.unwrap().path();
        let file = path.file_name().unwrap().to_str().unwrap();
        if let Some(name) = file.strip_suffix(".truth.json") {
            let truth = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
            all.extend(mistakes(name, &truth));
            cases += 1;
        }
    }
    assert!(cases > 0);
    assert!(all.is_empty(), "{all:#?}");
}
