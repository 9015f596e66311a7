//! How predictions are summed up, apart from the model that makes them.

use serde_json::json;
use tlsprof_dissect::{Cause, Causes, Handshake, Provenance, Remedy};
use tlsprof_reports::Digest;
use tlsprof_reports::whatif::{Doubts, Prediction, Remedies};

use crate::known::*;
use crate::support::*;

fn without(handshake: &Handshake, cause: Cause) -> Option<Causes> {
    let mut causes = handshake.causes_us?;
    (std::mem::take(&mut causes[cause]) > 0.0).then_some(causes)
}

#[test]
fn only_handshakes_with_a_prediction_are_compared() {
    let mut prediction = Prediction::new("initcwnd 20".into(), Vec::new());
    prediction.assumptions = vec!["Hosts stay as fast.".into()];
    for (number, mut handshake) in (1..).zip(hundred_and_one()) {
        handshake.predicted_causes_us = without(&handshake, Cause::Window);
        handshake.predicted_latency_us = handshake.predicted_causes_us.map(|causes| causes.total());
        prediction.add(number, &handshake);
    }
    let text = prediction.text(&Provenance::default()).to_text(false);
    assert_says(
        &text,
        "The effect of initcwnd 20 on this traffic is unknown: only 5 of 100 complete",
    );
    assert_says(&text, "This covers 5 of 101 handshakes");
    assert_says(&text, "150 ms");
    assert_says(&text, "Hosts stay as fast.");
}

#[test]
fn a_prediction_for_all_is_the_headline() {
    let mut prediction = Prediction::new("a faster server".into(), Vec::new());
    for (number, mut handshake) in (1..).zip(hundred_and_one()) {
        handshake.predicted_causes_us = without(&handshake, Cause::Server);
        handshake.predicted_latency_us = handshake.predicted_causes_us.map(|causes| causes.total());
        prediction.add(number, &handshake);
    }
    let text = prediction.text(&Provenance::default()).to_text(false);
    assert_says(
        &text,
        "With a faster server, median latency would fall by 10.0 ms",
    );
}

#[test]
fn a_remedy_saves_nothing_where_it_does_not_apply() {
    let mut remedies = Remedies::default();
    for mut handshake in hundred_and_one() {
        let tried = [
            (Remedy::Initcwnd20, Cause::Window),
            (Remedy::NoHelloRetry, Cause::Server),
        ];
        let predict = |&(remedy, cause): &_| Some((remedy, without(&handshake, cause)?));
        let predictions: Vec<_> = tried.iter().filter_map(predict).collect();
        let saving = |(remedy, after): &(Remedy, Causes)| json!({ "remedy": remedy, "saving_us": handshake.latency_us.unwrap() - after.total() });
        handshake.savings =
            serde_json::from_value(predictions.iter().map(saving).collect()).unwrap();

        remedies.add(&handshake, &predictions);
    }
    let ranking = serde_json::to_value(remedies.rank(&Provenance::default())).unwrap();
    let row = |wanted: Remedy| {
        let mut rows = ranking["remedies"].as_array().unwrap().iter();
        let remedy = rows.find(|row| row["remedy"] == *wanted.label()).unwrap();
        let saving = remedy["mean_saving_us"].as_f64().unwrap().round();
        json!([
            remedy["handshakes_helped"],
            saving,
            remedy["predicted_p99_us"]
        ])
    };
    assert_eq!(row(Remedy::NoHelloRetry), json!([100, 10_000.0, 140_000.0]));
    assert_eq!(row(Remedy::Initcwnd20), json!([5, 5_000.0, 50_000.0]));
}

#[test]
fn a_guessed_chain_puts_its_range_in_the_headline() {
    let mut prediction = Prediction::new("mldsa65".into(), Vec::new());
    for (number, mut handshake) in (1..).zip(hundred_and_one()) {
        handshake.predicted_causes_us = handshake.causes_us;
        handshake.predicted_latency_us = handshake.latency_us;
        if let Some(predicted) = handshake.latency_us {
            prediction.add_prediction(
                Doubts {
                    packets: [0; 2],
                    predicted,
                    guessed: Some([predicted, predicted + 40_000.0]),
                    if_all_change: None,
                },
                None,
            );
        }
        prediction.add(number, &handshake);
    }
    let text = prediction.text(&Provenance::default()).to_text(false);
    assert_says(
        &text,
        "guessed from sizes in 100 handshakes, and the median may be from 50.0 ms to 90.0 ms",
    );
}
