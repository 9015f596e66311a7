//! Remedies, ranked by the time that each would save.

use std::collections::BTreeMap;

use itertools::{Itertools, chain};
use serde::Serialize;
use tlsprof_dissect::{Cause, Causes, Handshake, Provenance, Remedy, SCHEMA_VERSION};

use super::{add_assumptions, nothing_to_predict, with_inputs};
use crate::render::chart::{Chart, Stacks};
use crate::render::document::{Document, Table};
use crate::render::text::{capitalized, known, percent, plural, time, when, whole};
use crate::stats::{Blend, Fine, Makeup, Ranked, Savings};
use crate::views::common::phrases::best_remedy;
use crate::views::common::sources::source_name;
use crate::views::common::{LabError, View};

/// The predicted effect of each remedy, over a stream of handshakes.
#[derive(Default)]
pub struct Remedies {
    pub assumptions: Vec<String>,
    pub lab_error: Option<LabError>,
    handshakes: u64,
    measured: Fine<Makeup>,
    savings: Savings,
    /// Every complete handshake: as predicted, or as it was where the remedy does not apply.
    predicted: BTreeMap<Remedy, Fine<Makeup>>,
}

#[derive(Serialize)]
struct Ranking<'a> {
    schema_version: u32,
    explanation: String,
    handshakes: u64,
    complete: u64,
    measured: Option<Makeup>,
    /// The greatest saving first.
    remedies: Vec<Saving>,
    assumptions: &'a [String],
    provenance: &'a Provenance,
    #[serde(skip)]
    source: &'a Remedies,
}

/// What one remedy would save: a row of JSON Lines and CSV.
#[derive(Serialize)]
struct Saving {
    remedy: String,
    handshakes_helped: u64,
    mean_saving_us: f64,
    saving_share: f64,
    /// The cause that shrinks most.
    cause: Cause,
    predicted_p50_us: Option<f64>,
    predicted_p95_us: Option<f64>,
    predicted_p99_us: Option<f64>,
    /// False where the saving is only an upper bound.
    predicted: bool,
    #[serde(skip)]
    mean: Option<Makeup>,
}

impl Remedies {
    /// Adds a handshake, with its predicted causes under each remedy that applies to it.
    pub fn add(&mut self, handshake: &Handshake, predictions: &[(Remedy, Causes)]) {
        self.handshakes += 1;
        self.savings.add(handshake);
        let Some((latency_us, causes)) = handshake.latency_us.zip(handshake.causes_us) else {
            return;
        };
        for &(remedy, _) in predictions {
            self.savings.mention(remedy);
            let so_far = || self.measured.clone();
            self.predicted.entry(remedy).or_insert_with(so_far);
        }
        let measured = Makeup::from_causes(latency_us, causes);
        for (remedy, latencies) in &mut self.predicted {
            let after = predictions.iter().find(|(own, _)| own == remedy);
            let after = after.map_or(measured, |&(_, us)| Makeup::from_causes(us.total(), us));
            latencies.add_with(after.latency_us, &after);
        }
        self.measured.add_with(latency_us, &measured);
    }

    /// Ranks the remedies by the mean time that they save.
    pub fn rank<'a>(&'a self, provenance: &'a Provenance) -> impl View {
        let measured = self.measured.band(0.0..1.0);
        let mut ranked = self.savings.ranked();
        ranked.retain(|ranked| ranked.helps() || ranked.predicted);
        if let Some(error) = &self.lab_error {
            ranked.retain(|ranked| !error.misleads(ranked.remedy));
        }
        let savings = ranked.iter().filter_map(|r| self.saving(r, measured?));
        Ranking {
            schema_version: SCHEMA_VERSION,
            explanation: match ranked.iter().find(|ranked| ranked.helps()) {
                Some(best) => best_remedy(best, self.measured.count()),
                None if measured.is_some() => "None of the remedies would save time.".into(),
                None => nothing_to_predict(self.handshakes),
            },
            handshakes: self.handshakes,
            complete: self.measured.count(),
            measured,
            remedies: savings.collect(),
            assumptions: &self.assumptions,
            provenance,
            source: self,
        }
    }

    fn saving(&self, ranked: &Ranked, mut measured: Makeup) -> Option<Saving> {
        let latencies = when(ranked.predicted, self.predicted.get(&ranked.remedy));
        let mean = latencies.and_then(|latencies| latencies.band(0.0..1.0));
        let shrinks_most = mean.map(|mean| {
            measured.blend(&mean, -1.0);
            measured.largest_cause()
        });
        let quantile = |share| latencies?.quantile(share);
        Some(Saving {
            remedy: ranked.remedy.label().into(),
            handshakes_helped: ranked.handshakes_helped,
            mean_saving_us: ranked.mean_saving_us,
            saving_share: ranked.saving_share,
            cause: shrinks_most.or(ranked.addresses)?,
            predicted_p50_us: quantile(0.50),
            predicted_p95_us: quantile(0.95),
            predicted_p99_us: quantile(0.99),
            predicted: ranked.predicted,
            mean,
        })
    }
}

impl View for Ranking<'_> {
    fn text(&self) -> Document {
        let mut document = Document::new(format!("Remedies for {}", source_name(self.provenance)));
        document.answer(&self.explanation);
        if let Some(error) = &self.source.lab_error {
            document.trouble(capitalized(&error.warning));
        }
        let (helpful, useless): (Vec<_>, Vec<_>) =
            (self.remedies.iter()).partition(|saving| saving.handshakes_helped > 0);
        if !helpful.is_empty() {
            document.heading("Remedies, each on its own");
            document.table(self.table(&helpful));
            if helpful.iter().any(|saving| !saving.predicted) {
                document.note("≤ marks an upper bound: all the time that the remedy addresses. How much of that time it would save is not predicted.");
            }
            document.charts([self.chart(&helpful)]);
        }
        if !useless.is_empty() {
            let labels = useless.iter().map(|saving| &saving.remedy).join("; ");
            document.note(format!("No saving: {labels}."));
        }
        add_assumptions(&mut document, self.assumptions);
        document
    }

    fn report(&self) -> Document {
        with_inputs(self.text(), self.provenance)
    }

    fn rows(&self) -> impl Iterator<Item: Serialize> {
        self.remedies.iter()
    }
}

impl Ranking<'_> {
    fn table(&self, savings: &[&Saving]) -> Table {
        let mut table = match self.complete {
            1 => Table::new(["Remedy", "Saves", "", "Latency"]),
            _ => Table::new(["Remedy", "Saves", "", "p50", "p99", "Helps"]),
        };
        let [p50, p99] = [0.50, 0.99].map(|share| time(self.source.measured.quantile(share)));
        table.total(["as measured", "", "", &p50, &p99]);
        for saving in savings {
            let [helped, all] = [saving.handshakes_helped, self.complete].map(whole);
            table.row([
                saving.remedy.clone(),
                when(!saving.predicted, "≤ ").to_owned() + &time(saving.mean_saving_us),
                percent(saving.saving_share),
                time(saving.predicted_p50_us),
                time(saving.predicted_p99_us),
                format!("{helped} of {all}"),
            ]);
        }
        table
    }

    fn chart(&self, savings: &[&Saving]) -> Chart {
        let rows = savings.iter().map(|s| (s.remedy.clone(), s.mean));
        let rows = known(chain([("As measured".into(), self.measured)], rows));
        let count = plural(self.complete, "complete handshake");
        let title = "Predicted latency with each remedy";
        let subtitle = format!("Each remedy on its own, over {count}. Savings do not add up.");
        Chart::new("remedies", title, &subtitle, Stacks(&rows).times())
    }
}
