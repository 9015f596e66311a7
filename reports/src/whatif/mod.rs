//! The presentation of `whatif`: one change's effect, or all remedies ranked.

mod prediction;
mod remedies;

pub use prediction::{Doubts, Prediction, PredictionSummary};
pub use remedies::{Ranking, Remedies, Saving};

use tlsprof_dissect::Provenance;

use crate::Document;
use crate::analysis::inputs;

fn add_assumptions(document: &mut Document, assumptions: &[String]) {
    if !assumptions.is_empty() {
        document.heading("Assumptions");
    }
    for assumption in assumptions {
        document.item(assumption, &[]);
    }
}

fn add_inputs(document: &mut Document, provenance: &Provenance) {
    document
        .heading("How the data was captured")
        .facts(inputs(provenance));
    for warning in &provenance.warnings {
        document.item(warning, &[]);
    }
}
