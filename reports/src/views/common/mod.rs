//! What the views share.

mod lab_error;
pub(crate) mod phrases;
pub(crate) mod sources;
pub(crate) mod tables;

use std::io;

pub use lab_error::LabError;
use serde::Serialize;
use tlsprof_dissect::{Handshake, Provenance};

use crate::export;
use crate::render::document::Document;

/// A finished result, in every output format. It serializes as `--format json`.
pub trait View: Serialize {
    /// What the terminal shows.
    fn text(&self) -> Document;

    /// What `report.html` shows.
    fn report(&self) -> Document {
        self.text()
    }

    /// The lines of JSON Lines.
    fn rows(&self) -> impl Iterator<Item: Serialize>;

    fn csv(&self) -> io::Result<Vec<u8>> {
        export::csv(self.rows())
    }
}

/// Sums up a stream of handshakes in constant memory, while their rows are written.
pub trait Digest {
    /// Whether the handshakes carry predictions, which adds columns to CSV.
    const PREDICTS: bool = false;

    /// `number` is the handshake's place in its input, from 1.
    fn add(&mut self, number: u64, handshake: &Handshake);

    /// `summary` in the JSON output.
    fn summary<'a>(&'a self, provenance: &'a Provenance) -> impl Serialize;

    /// What the terminal shows.
    fn text(&self, provenance: &Provenance) -> Document;

    /// What `report.html` shows.
    fn report(&self, provenance: &Provenance) -> Document;
}
