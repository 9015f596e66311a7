//! What `whatif` says: one change's effect, or all remedies ranked.

mod loss;
mod prediction;
mod remedies;

pub use prediction::{Doubts, Prediction};
pub use remedies::Remedies;
use tlsprof_dissect::Provenance;

use super::common::sources::inputs;
use crate::render::document::Document;
use crate::render::text::plural;

fn nothing_to_predict(handshakes: u64) -> String {
    let count = plural(handshakes, "handshake");
    format!("Of {count}, none shows enough to predict from.")
}

fn add_assumptions(document: &mut Document, assumptions: &[String]) {
    if !assumptions.is_empty() {
        document.heading("Assumptions").items(assumptions);
    }
}

fn with_inputs(mut document: Document, provenance: &Provenance) -> Document {
    document.heading("How the data was captured");
    document.facts(inputs(provenance));
    document.items(&provenance.warnings);
    document
}
