//! Remedies, ranked by the time that each would save.

use std::collections::BTreeMap;

use serde::Serialize;
use tlsprof_dissect::{Cause, Causes, Handshake, Provenance, Remedy, SCHEMA_VERSION};

use super::{add_assumptions, add_inputs};
use crate::analysis::source_name;
use crate::chart::Stacks;
use crate::stats::{Advice, Blend, Fine, Makeup, Ranked, Savings};
use crate::text::{capitalized, percent, plural, time, whole};
use crate::{Chart, Document, LabError, Table};

/// The predicted effect of each remedy, over a stream of handshakes.
#[derive(Debug, Default)]
pub struct Remedies {
    assumptions: Vec<String>,
    handshakes: u64,
    measured: Fine<Makeup>,
    savings: Savings,
    /// Every complete handshake: as predicted, or as it was where the remedy does not apply.
    predicted: BTreeMap<Advice, Fine<Makeup>>,
    lab_error: Option<LabError>,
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
    #[serde(skip)]
    lab_error: Option<LabError>,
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
    /// False where the saving is only the most that it can be.
    predicted: bool,
    #[serde(skip)]
    mean: Option<Makeup>,
}

impl Remedies {
    /// Starts with no handshakes.
    pub fn new(assumptions: Vec<String>) -> Self {
        Self {
            assumptions,
            ..Self::default()
        }
    }

    pub fn with_lab_error(self, lab_error: Option<LabError>) -> Self {
        Self { lab_error, ..self }
    }

    /// Adds a handshake, with its predicted causes under each remedy that applies to it.
    /// The labels are few, and each reads as an instruction: `Raise initcwnd to 20`.
    pub fn add(&mut self, handshake: &Handshake, predictions: &[(impl AsRef<str>, Causes)]) {
        let own = predictions
            .iter()
            .map(|(label, causes)| (Advice::Own(label.as_ref().to_owned()), *causes));
        let own: Vec<_> = own.collect();
        if let Some(latency_us) = handshake.latency_us {
            let savings = own
                .iter()
                .map(|(advice, after)| (advice.clone(), None, latency_us - after.total()));
            self.savings.add_each(latency_us, savings);
        }
        self.add_latencies(handshake, &own);
    }

    /// Adds a handshake with its own savings, as an analysis does, and the causes that go with them.
    pub fn add_listed(&mut self, handshake: &Handshake, predictions: &[(Remedy, Causes)]) {
        let listed: Vec<_> = predictions
            .iter()
            .map(|&(remedy, causes)| (Advice::Listed(remedy), causes))
            .collect();
        self.savings.add(handshake);
        listed
            .iter()
            .for_each(|(advice, _)| self.savings.mention(advice));
        self.add_latencies(handshake, &listed);
    }

    fn add_latencies(&mut self, handshake: &Handshake, predictions: &[(Advice, Causes)]) {
        self.handshakes += 1;
        let Some((latency_us, causes)) = handshake.latency_us.zip(handshake.causes_us) else {
            return;
        };
        for (advice, _) in predictions {
            self.predicted
                .entry(advice.clone())
                .or_insert_with(|| self.measured.clone());
        }
        let measured = Makeup::from_causes(latency_us, causes);
        for (advice, latencies) in &mut self.predicted {
            let after = predictions.iter().find(|(own, _)| own == advice);
            let after = after.map_or(measured, |&(_, after)| {
                Makeup::from_causes(after.total(), after)
            });
            latencies.add_with(after.latency_us, &after);
        }
        self.measured.add_with(latency_us, &measured);
    }

    /// Ranks the remedies by the mean time that they save.
    pub fn rank(&self, provenance: &Provenance) -> Ranking {
        let measured = self.measured.band(0.0..1.0);
        let mut ranked = self.savings.ranked();
        ranked.retain(|remedy| remedy.helps() || remedy.predicted);
        if let Some(error) = &self.lab_error {
            ranked.retain(|remedy| !error.misleads(&remedy.advice));
        }
        let explanation = match ranked.iter().find(|remedy| remedy.helps()) {
            Some(best) => best.as_best(self.measured.count()),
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
            remedies: ranked
                .into_iter()
                .filter_map(|remedy| self.saving(remedy, measured?))
                .collect(),
            assumptions: self.assumptions.clone(),
            provenance: provenance.clone(),
            measured_percentiles: percentiles(&self.measured),
            lab_error: self.lab_error.clone(),
        }
    }

    fn saving(&self, ranked: Ranked, measured: Makeup) -> Option<Saving> {
        let latencies = self
            .predicted
            .get(&ranked.advice)
            .filter(|_| ranked.predicted);
        let mean = latencies.and_then(|latencies| latencies.band(0.0..1.0));
        let shrinks_most = mean.map(|mean| {
            let mut saved = measured;
            saved.blend(&mean, -1.0);
            saved.largest_cause()
        });
        let [predicted_p50_us, predicted_p95_us, predicted_p99_us] =
            latencies.map(percentiles).unwrap_or_default();
        Some(Saving {
            remedy: ranked.remedy,
            handshakes_helped: ranked.handshakes_helped,
            mean_saving_us: ranked.mean_saving_us,
            saving_share: ranked.saving_share,
            cause: shrinks_most.or(ranked.addresses)?,
            predicted_p50_us,
            predicted_p95_us,
            predicted_p99_us,
            predicted: ranked.predicted,
            mean,
        })
    }
}

fn percentiles(latencies: &Fine<Makeup>) -> [Option<f64>; 3] {
    [0.50, 0.95, 0.99].map(|share| latencies.quantile(share))
}

impl Saving {
    fn helps(&self) -> bool {
        self.handshakes_helped > 0
    }
}

impl Ranking {
    /// The ranking for the terminal.
    pub fn text(&self) -> Document {
        let mut document = Document::new(format!("Remedies for {}", source_name(&self.provenance)));
        document.answer(&self.explanation);
        if let Some(error) = &self.lab_error {
            document.trouble(capitalized(&error.warning));
        }
        let (helpful, idle): (Vec<_>, Vec<_>) =
            self.remedies.iter().partition(|saving| saving.helps());
        if let Some(measured) = self.measured.filter(|_| !helpful.is_empty()) {
            document
                .heading("Remedies, each on its own")
                .table(self.table(&helpful));
            if helpful.iter().any(|saving| !saving.predicted) {
                document.note("≤ marks the time that a remedy addresses. How much of it would go is not predicted.");
            }
            let rows = helpful
                .iter()
                .filter_map(|saving| Some((saving.remedy.clone(), saving.mean?)));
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
                format!(
                    "{}{}",
                    if saving.predicted { "" } else { "≤ " },
                    time(saving.mean_saving_us)
                ),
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
