//! A source whose frames also go somewhere else.

use std::ops::ControlFlow;

use tlsprof_capture::{Batch, Error, Source, Stretch};

/// `tap` sees each batch, and the source, before the analysis does. It may end the input early.
pub(crate) struct Tapped<'a, S, F> {
    pub(crate) source: &'a mut S,
    pub(crate) tap: F,
}

impl<S: Source, F: FnMut(&Batch, &S) -> ControlFlow<()> + Send> Source for Tapped<'_, S, F> {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool, Error> {
        let more = self.source.fill(batch)?;
        if (self.tap)(batch, self.source).is_break() {
            *batch = Batch::default();
            return Ok(false);
        }
        Ok(more)
    }

    fn next_stretch(&self) -> Option<Stretch> {
        self.source.next_stretch()
    }

    fn warnings(&self) -> Vec<String> {
        self.source.warnings()
    }

    fn progress(&self) -> Option<(u64, u64)> {
        self.source.progress()
    }

    fn is_live(&self) -> bool {
        self.source.is_live()
    }
}
