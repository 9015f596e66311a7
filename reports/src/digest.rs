//! What is made of a stream of handshakes, beside their rows.

use serde::Serialize;
use tlsprof_dissect::{Handshake, Provenance};

use crate::Document;

/// Takes handshakes one at a time in flat memory, and sums them up.
pub trait Digest {
    /// `summary` in the JSON output.
    type Summary: Serialize;

    /// Whether the handshakes carry predictions, which adds columns to CSV.
    const PREDICTS: bool = false;

    /// `number` is the handshake's place in its input, from 1.
    fn add(&mut self, number: u64, handshake: &Handshake);

    /// The figures, for programs.
    fn summary(&self, provenance: &Provenance) -> Self::Summary;

    /// What the terminal shows.
    fn text(&self, provenance: &Provenance) -> Document;

    /// What `report.html` shows.
    fn report(&self, provenance: &Provenance) -> Document;
}
