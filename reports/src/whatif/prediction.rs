//! Measured latency against the latency predicted after one change.

use serde::Serialize;
use tlsprof_dissect::{Handshake, Provenance};

use super::{add_assumptions, add_inputs};
use crate::analysis::source_name;
use crate::compare::{Changes, Pair};
use crate::stats::{Latencies, Makeup, Outline};
use crate::text::{plural, whole};
use crate::{Digest, Document};

/// Takes handshakes whose `predicted_latency_us` and `predicted_causes_us` are set. One without
/// them is counted, and left out of both sides.
#[derive(Debug, Default)]
pub struct Prediction {
    change: String,
    assumptions: Vec<String>,
    handshakes: u64,
    measured: Latencies,
    predicted: Latencies,
}

/// `summary` in the JSON output of `whatif`.
#[derive(Debug, Serialize)]
pub struct PredictionSummary {
    change: String,
    explanation: String,
    assumptions: Vec<String>,
    handshakes: u64,
    measured: Option<Outline>,
    predicted: Option<Outline>,
    changes: Option<Changes>,
    provenance: Provenance,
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
}

impl Digest for Prediction {
    type Summary = PredictionSummary;

    const PREDICTS: bool = true;

    fn add(&mut self, _number: u64, handshake: &Handshake) {
        self.handshakes += 1;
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
        let explanation = match &changes {
            Some(changes) => {
                let effect = changes.explanation(
                    self.measured.histogram.count(),
                    ["would rise", "would fall", "would hardly change"],
                );
                format!(
                    "With {}, {}{}",
                    self.change,
                    effect[..1].to_lowercase(),
                    &effect[1..]
                )
            }
            None => format!(
                "Of {}, none shows enough to predict from.",
                plural(self.handshakes, "handshake")
            ),
        };
        PredictionSummary {
            change: self.change.clone(),
            explanation,
            assumptions: self.assumptions.clone(),
            handshakes: self.handshakes,
            measured,
            predicted,
            changes,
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
        add_assumptions(&mut document, &self.assumptions);
        document
    }

    fn report(&self, provenance: &Provenance) -> Document {
        let mut document = self.text(provenance);
        add_inputs(&mut document, provenance);
        document
    }
}
