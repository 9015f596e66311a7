//! Remedies, ranked by the time that each would save.

use serde::Serialize;
use tlsprof_dissect::{Cause, Causes, Handshake, Provenance, SCHEMA_VERSION};

use super::{add_assumptions, add_inputs};
use crate::analysis::source_name;
use crate::chart::Stacks;
use crate::stats::{Blend, Fine, Makeup, ratio};
use crate::text::{percent, plural, time, whole};
use crate::{Chart, Document, Table};

/// A smaller saving than this share of a handshake is within the model's rounding.
const LEAST_SHARE: f64 = 0.005;

/// The predicted effect of each remedy, over a stream of handshakes.
#[derive(Debug, Default)]
pub struct Remedies {
    assumptions: Vec<String>,
    handshakes: u64,
    measured: Fine<Makeup>,
    remedies: Vec<Remedy>,
}

#[derive(Debug)]
struct Remedy {
    label: String,
    helped: u64,
    /// Every complete handshake: as predicted, or as it was where the remedy does not apply.
    predicted: Fine<Makeup>,
}

/// The result. It serializes as `whatif --format json` with no change given.
#[derive(Debug, Serialize)]
pub struct Ranking {
    schema_version: u32,
    explanation: String,
    handshakes: u64,
    complete: u64,
    measured: Option<Makeup>,
    /// The greatest saving first.
    pub remedies: Vec<Saving>,
    assumptions: Vec<String>,
    provenance: Provenance,
    #[serde(skip)]
    measured_percentiles: [Option<f64>; 3],
}

/// What one remedy would save: a row of JSON Lines and CSV.
#[derive(Debug, Serialize)]
pub struct Saving {
    remedy: String,
    handshakes_helped: u64,
    mean_saving_us: f64,
    saving_share: f64,
    /// The cause that shrinks most.
    cause: Cause,
    predicted_p50_us: Option<f64>,
    predicted_p95_us: Option<f64>,
    predicted_p99_us: Option<f64>,
    #[serde(skip)]
    mean: Makeup,
}

impl Remedies {
    /// Starts with no handshakes.
    pub fn new(assumptions: Vec<String>) -> Self {
        Self {
            assumptions,
            ..Self::default()
        }
    }

    /// Adds a handshake, with its predicted causes under each remedy that applies to it.
    /// The labels are few, and each reads as an instruction: `Raise initcwnd to 20`.
    pub fn add(&mut self, handshake: &Handshake, predictions: &[(impl AsRef<str>, Causes)]) {
        self.handshakes += 1;
        let Some((latency_us, causes)) = handshake.latency_us.zip(handshake.causes_us) else {
            return;
        };
        for (label, _) in predictions {
            if !self
                .remedies
                .iter()
                .any(|remedy| remedy.label == label.as_ref())
            {
                self.remedies.push(Remedy {
                    label: label.as_ref().to_owned(),
                    helped: 0,
                    predicted: self.measured.clone(),
                });
            }
        }
        for remedy in &mut self.remedies {
            let predicted = predictions
                .iter()
                .find(|(label, _)| label.as_ref() == remedy.label);
            let predicted = predicted.map_or(Makeup::from_causes(latency_us, causes), |(_, c)| {
                Makeup::from_causes(c.total(), *c)
            });
            remedy.helped += u64::from(predicted.latency_us < latency_us * (1.0 - LEAST_SHARE));
            remedy.predicted.add_with(predicted.latency_us, &predicted);
        }
        self.measured
            .add_with(latency_us, &Makeup::from_causes(latency_us, causes));
    }

    /// Ranks the remedies by the mean time that they save.
    pub fn rank(&self, provenance: &Provenance) -> Ranking {
        let measured = self.measured.band(0.0..1.0);
        let mut remedies: Vec<_> = self
            .remedies
            .iter()
            .filter_map(|remedy| remedy.saving(measured.as_ref()?))
            .collect();
        // Remedies that save the same round trip keep their order, whatever the rounding.
        remedies.sort_by_key(|saving| (saving.saving_share * -1e3).round() as i64);
        let explanation = match remedies.first().filter(|best| best.helps()) {
            Some(best) => {
                let each = if self.measured.count() > 1 {
                    " a handshake"
                } else {
                    ""
                };
                format!(
                    "Best remedy, saving {}{each} ({}): {}.",
                    time(best.mean_saving_us),
                    percent(best.saving_share),
                    best.remedy.trim_end_matches('.')
                )
            }
            None if measured.is_some() => "None of the remedies would save time.".into(),
            None => format!(
                "Of {}, none shows enough to predict from.",
                plural(self.handshakes, "handshake")
            ),
        };
        Ranking {
            schema_version: SCHEMA_VERSION,
            explanation,
            handshakes: self.handshakes,
            complete: self.measured.count(),
            measured,
            remedies,
            assumptions: self.assumptions.clone(),
            provenance: provenance.clone(),
            measured_percentiles: percentiles(&self.measured),
        }
    }
}

fn percentiles(latencies: &Fine<Makeup>) -> [Option<f64>; 3] {
    [0.50, 0.95, 0.99].map(|share| latencies.quantile(share))
}

impl Remedy {
    fn saving(&self, measured: &Makeup) -> Option<Saving> {
        let mean = self.predicted.band(0.0..1.0)?;
        let mut saved = *measured;
        saved.blend(&mean, -1.0);
        let [predicted_p50_us, predicted_p95_us, predicted_p99_us] = percentiles(&self.predicted);
        Some(Saving {
            remedy: self.label.clone(),
            handshakes_helped: self.helped,
            mean_saving_us: saved.latency_us,
            saving_share: ratio(saved.latency_us, measured.latency_us),
            cause: saved.largest_cause(),
            predicted_p50_us,
            predicted_p95_us,
            predicted_p99_us,
            mean,
        })
    }
}

impl Saving {
    fn helps(&self) -> bool {
        self.handshakes_helped > 0 && self.mean_saving_us > 0.0
    }
}

impl Ranking {
    /// The ranking for the terminal.
    pub fn text(&self) -> Document {
        let mut document = Document::new(format!("Remedies for {}", source_name(&self.provenance)));
        document.answer(&self.explanation);
        let (helpful, idle): (Vec<_>, Vec<_>) =
            self.remedies.iter().partition(|saving| saving.helps());
        if let Some(measured) = self.measured.filter(|_| !helpful.is_empty()) {
            document
                .heading("Remedies, each on its own")
                .table(self.table(&helpful));
            let rows = helpful
                .iter()
                .map(|saving| (saving.remedy.clone(), saving.mean));
            let rows: Vec<_> = [("As measured".to_owned(), measured)]
                .into_iter()
                .chain(rows)
                .collect();
            let subtitle = format!(
                "Each remedy on its own, over {}. Savings do not add up.",
                plural(self.complete, "complete handshake")
            );
            document.chart(Chart::new(
                "remedies",
                "Predicted latency with each remedy",
                &subtitle,
                Stacks(&rows).times(),
            ));
        }
        if !idle.is_empty() {
            let labels: Vec<_> = idle.iter().map(|saving| saving.remedy.as_str()).collect();
            document.note(format!("No saving: {}.", labels.join("; ")));
        }
        add_assumptions(&mut document, &self.assumptions);
        document
    }

    /// The ranking for the page.
    pub fn report(&self) -> Document {
        let mut document = self.text();
        add_inputs(&mut document, &self.provenance);
        document
    }

    fn table(&self, savings: &[&Saving]) -> Table {
        let mut table = match self.complete {
            1 => Table::new(["Remedy", "Saves", "", "Latency"]),
            _ => Table::new(["Remedy", "Saves", "", "p50", "p99", "Helps"]),
        };
        let [p50, _, p99] = self.measured_percentiles.map(time);
        table.total(["as measured", "", "", &p50, &p99]);
        for saving in savings {
            table.row([
                saving.remedy.clone(),
                time(saving.mean_saving_us),
                percent(saving.saving_share),
                time(saving.predicted_p50_us),
                time(saving.predicted_p99_us),
                format!(
                    "{} of {}",
                    whole(saving.handshakes_helped as f64),
                    whole(self.complete as f64)
                ),
            ]);
        }
        table
    }
}
