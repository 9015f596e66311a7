//! Measured latency against the latency predicted after one change.

use serde::Serialize;
use tlsprof_dissect::{Handshake, Provenance};

use super::{add_assumptions, add_inputs};
use crate::analysis::source_name;
use crate::compare::{Changes, Pair};
use crate::stats::{Distribution, Fine, Latencies, Makeup, Outline, ratio};
use crate::text::{plural, signed_time, time, whole};
use crate::{Digest, Document, Table};

/// A prediction for a smaller share of the complete handshakes does not speak for the capture:
/// those that lack one differ from the rest, as full handshakes do from resumed ones. A judgement.
const REPRESENTATIVE: f64 = 0.8;

/// Takes handshakes whose `predicted_latency_us` and `predicted_causes_us` are set. One without
/// them is counted, and left out of both sides.
#[derive(Debug, Default)]
pub struct Prediction {
    change: String,
    assumptions: Vec<String>,
    handshakes: u64,
    complete: u64,
    measured: Latencies,
    predicted: Latencies,
    /// Measured and predicted, of the handshakes that have both.
    last_byte: [Fine; 2],
    /// The least and the most that each prediction may be.
    bounds: [Fine; 2],
    estimated: u64,
    /// Each prediction once SCTs and a staple follow the issuers, and how many that delays.
    if_all_change: Fine,
    delayed_if_all_change: u64,
    /// The algorithms whose computing time is unknown.
    untimed: Vec<&'static str>,
}

/// One predicted latency, and what else it may be. All are microseconds.
#[derive(Clone, Copy, Debug)]
pub struct Doubts {
    pub predicted: f64,
    /// The least and the most, where a chain is guessed.
    pub guessed: Option<[f64; 2]>,
    /// Where SCTs and a staple that follow the issuers cost a round trip.
    pub if_all_change: Option<f64>,
}

impl Doubts {
    /// The least and the most of them all, unless there is no doubt.
    pub fn range(self) -> Option<[f64; 2]> {
        let Some(followed) = self.if_all_change else {
            return self.guessed;
        };
        let [least, most] = self.guessed.unwrap_or([self.predicted; 2]);
        Some([least.min(followed), most.max(followed)])
    }
}

/// `summary` in the JSON output of `whatif`.
#[derive(Debug, Serialize)]
pub struct PredictionSummary {
    change: String,
    explanation: String,
    assumptions: Vec<String>,
    handshakes: u64,
    is_representative: bool,
    measured: Option<Outline>,
    predicted: Option<Outline>,
    changes: Option<Changes>,
    estimated: u64,
    predicted_p50_range_us: Option<[f64; 2]>,
    delayed_if_all_change: u64,
    predicted_p50_if_all_change_us: Option<f64>,
    unknown_computing_times: Vec<&'static str>,
    last_byte_us: Option<LastByte>,
    provenance: Provenance,
}

#[derive(Debug, Serialize)]
struct LastByte {
    measured: Distribution,
    predicted: Distribution,
}

impl LastByte {
    fn table(&self) -> Table {
        let mut table = Table::new(["", "Measured", "Predicted", "Change"]);
        let (was, is) = (&self.measured, &self.predicted);
        let rows = [
            ("p50", was.p50, is.p50),
            ("p95", was.p95, is.p95),
            ("p99", was.p99, is.p99),
        ];
        for (name, was, is) in rows.into_iter().take(if was.count == 1 { 1 } else { 3 }) {
            table.row([name.to_owned(), time(was), time(is), signed_time(is - was)]);
        }
        table
    }
}

impl Prediction {
    /// `change` completes "With …", as in `initcwnd 20 and no loss`.
    pub fn new(change: impl Into<String>, assumptions: Vec<String>) -> Self {
        Self {
            change: change.into(),
            assumptions,
            ..Self::default()
        }
    }

    /// Names the new algorithms whose computing time is unknown.
    pub fn without_times_of(self, untimed: Vec<&'static str>) -> Self {
        Self { untimed, ..self }
    }

    /// Call this for each handshake that has a prediction.
    pub fn add_doubts(&mut self, doubts: Doubts) {
        self.estimated += u64::from(doubts.guessed.is_some());
        let [least, most] = doubts.guessed.unwrap_or([doubts.predicted; 2]);
        self.bounds[0].add(least);
        self.bounds[1].add(most);
        self.delayed_if_all_change += u64::from(doubts.if_all_change.is_some());
        self.if_all_change
            .add(doubts.if_all_change.unwrap_or(doubts.predicted));
    }

    fn is_representative(&self) -> bool {
        ratio(self.measured.histogram.count() as f64, self.complete as f64) >= REPRESENTATIVE
    }

    fn explanation(&self, changes: Option<&Changes>) -> String {
        let count = self.measured.histogram.count();
        let Some(changes) = changes else {
            return format!(
                "Of {}, none shows enough to predict from.",
                plural(self.handshakes, "handshake")
            );
        };
        if !self.is_representative() {
            return format!(
                "The effect of {} on this traffic is unknown: only {} of {} show enough to predict from, \
                 and the figures are theirs alone.",
                self.change,
                whole(count as f64),
                plural(self.complete, "complete handshake")
            );
        }
        let effect =
            changes.explanation(count, ["would rise", "would fall", "would hardly change"]);
        let (first, rest) = effect.split_at(1);
        let cautions = [self.on_untimed(), self.on_followers(), self.on_guesses()];
        format!(
            "With {}, {}{rest}{}",
            self.change,
            first.to_lowercase(),
            cautions.into_iter().flatten().collect::<String>()
        )
    }

    fn on_untimed(&self) -> Option<String> {
        (!self.untimed.is_empty()).then(|| {
            format!(
                " That is a lower bound, because the computing time of {} is unknown.",
                self.untimed.join(" and ")
            )
        })
    }

    /// None unless SCTs or a staple would delay some handshake.
    fn median_if_all_change(&self) -> Option<f64> {
        let median = self.if_all_change.quantile(0.5);
        median.filter(|_| self.delayed_if_all_change > 0)
    }

    fn on_followers(&self) -> Option<String> {
        Some(format!(
            " That leaves any SCTs and staple classical. Once they follow the issuers, {} would wait \
             at least a round trip more, and the median would be {}.",
            plural(self.delayed_if_all_change, "handshake"),
            time(self.median_if_all_change()?)
        ))
    }

    /// None unless some prediction rests on a chain's estimate.
    fn median_range(&self) -> Option<[f64; 2]> {
        let [least, most] = self.bounds.each_ref().map(|bound| bound.quantile(0.5));
        Some([least?, most?]).filter(|_| self.estimated > 0)
    }

    fn on_guesses(&self) -> Option<String> {
        let [least, most] = self.median_range()?.map(time);
        let range = match least == most {
            true => "a certificate more or fewer would not move the median".to_owned(),
            false => format!("the median may be from {least} to {most}"),
        };
        Some(format!(
            " The chain is guessed from sizes in {}, and {range}; --chain names the server's, and --keylog shows all.",
            plural(self.estimated, "handshake")
        ))
    }
}

impl Digest for Prediction {
    type Summary = PredictionSummary;

    const PREDICTS: bool = true;

    fn add(&mut self, _number: u64, handshake: &Handshake) {
        self.handshakes += 1;
        self.complete += u64::from(handshake.latency_us.is_some());
        if let Some((measured, predicted)) = handshake
            .phases_us
            .last_byte
            .zip(handshake.predicted_last_byte_us)
        {
            self.last_byte[0].add(measured);
            self.last_byte[1].add(predicted);
        }
        let measured = handshake.latency_us.zip(handshake.causes_us);
        let predicted = handshake
            .predicted_latency_us
            .zip(handshake.predicted_causes_us);
        if let Some((measured, predicted)) = measured.zip(predicted) {
            self.measured
                .add(&Makeup::from_causes(measured.0, measured.1));
            self.predicted
                .add(&Makeup::from_causes(predicted.0, predicted.1));
        }
    }

    fn summary(&self, provenance: &Provenance) -> PredictionSummary {
        let (measured, predicted) = (self.measured.outline(), self.predicted.outline());
        let changes = measured
            .zip(predicted)
            .map(|(before, after)| Changes::predicted(&before, &after));
        let [was, is] = self.last_byte.each_ref().map(Fine::distribution);
        PredictionSummary {
            change: self.change.clone(),
            explanation: self.explanation(changes.as_ref()),
            assumptions: self.assumptions.clone(),
            handshakes: self.handshakes,
            is_representative: self.is_representative(),
            estimated: self.estimated,
            predicted_p50_range_us: self.median_range(),
            delayed_if_all_change: self.delayed_if_all_change,
            predicted_p50_if_all_change_us: self.median_if_all_change(),
            unknown_computing_times: self.untimed.clone(),
            measured,
            predicted,
            changes,
            last_byte_us: was.zip(is).map(|(measured, predicted)| LastByte {
                measured,
                predicted,
            }),
            provenance: provenance.clone(),
        }
    }

    fn text(&self, provenance: &Provenance) -> Document {
        let summary = self.summary(provenance);
        let mut document = Document::new(format!("A prediction for {}", source_name(provenance)));
        document.answer(&summary.explanation);
        let (Some(measured), Some(predicted), Some(changes)) =
            (&summary.measured, &summary.predicted, &summary.changes)
        else {
            return document;
        };
        let count = measured.latency_us.count;
        if count < self.handshakes {
            let (count, all) = (whole(count as f64), whole(self.handshakes as f64));
            document.note(format!(
                "This covers {count} of {all} handshakes. \
                 The others did not complete, or show too little."
            ));
        }
        let (latencies, outlines) = ([&self.measured, &self.predicted], [measured, predicted]);
        Pair {
            names: ["Measured", "Predicted"],
            latencies,
            outlines,
            changes,
        }
        .add_to(&mut document);
        if let Some(last_byte) = &summary.last_byte_us {
            let responses = plural(last_byte.measured.count, "response");
            document
                .heading(format!("To the last byte of the response, in {responses}"))
                .table(last_byte.table());
        }
        add_assumptions(&mut document, &self.assumptions);
        document
    }

    fn report(&self, provenance: &Provenance) -> Document {
        let mut document = self.text(provenance);
        add_inputs(&mut document, provenance);
        document
    }
}
