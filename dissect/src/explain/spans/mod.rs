//! Spans: what each host was doing during a handshake. `docs/spans.md` publishes the format.

mod activity;
mod format;
mod split;
#[cfg(test)]
mod tests;

use activity::Activity;
use foldhash::HashMap;
pub use format::{Kind, Line, NOT_ACCEPTED, SAMPLED_VERSION, Span, SpanError, VERSION};
pub(crate) use split::{HostFacts, HostInterval};

use crate::base::secrets::ClientRandom;
use crate::model::{Origin, Side};

/// How many different kinds and names of span one analysis takes.
const MAX_OPERATIONS: usize = 4096;

/// Spans by connection and side.
#[derive(Debug, Default)]
pub struct Spans {
    activities: HashMap<(ClientRandom, Side), Activity>,
    /// Each kind and name once. Activities refer to them by index.
    operations: Vec<(Kind, Box<str>)>,
    indexes: HashMap<Kind, HashMap<Box<str>, u16>>,
}

impl Spans {
    /// Reads one line of a spans file. A later line for the same connection and side replaces
    /// the earlier one.
    pub fn insert_line(&mut self, line: &str) -> Result<(), SpanError> {
        let text = line.trim();
        if text.is_empty() {
            return Ok(());
        }
        let line = Line::parse(text)?;
        let mut activity = Activity::flatten(&line, |span| self.index_of(span))?;
        activity.origin = Origin::of_line(text).map(Box::new);
        self.activities
            .insert((line.client_random, line.side), activity);
        Ok(())
    }

    /// Whether no line was read.
    pub fn is_empty(&self) -> bool {
        self.activities.is_empty()
    }

    fn index_of(&mut self, span: &Span<'_>) -> Result<u16, SpanError> {
        let indexes = self.indexes.entry(span.kind).or_default();
        if let Some(index) = indexes.get(span.name.as_ref()) {
            return Ok(*index);
        }
        if self.operations.len() == MAX_OPERATIONS {
            return Err(SpanError::TooManyNames(MAX_OPERATIONS));
        }
        let index = self.operations.len() as u16;
        indexes.insert(span.name.as_ref().into(), index);
        self.operations.push((span.kind, span.name.as_ref().into()));
        Ok(index)
    }
}
