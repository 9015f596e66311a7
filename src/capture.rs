//! The library's entry point, which reads handshakes from files.

use std::path::PathBuf;

use tlsprof_dissect::{Handshake, Provenance};

use crate::error::Error;
use crate::input::Inputs;

/// A capture to analyze, and what goes with it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Capture(Inputs);

impl Capture {
    /// A capture file, a run's folder or stored results.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(Inputs {
            is_quiet: true,
            ..Inputs::of(&path.into())
        })
    }

    /// Adds a TLS key log. The default is the file that `SSLKEYLOGFILE` names.
    pub fn key_log(mut self, path: impl Into<PathBuf>) -> Self {
        self.0.keylog.push(path.into());
        self
    }

    /// Adds the same traffic, captured at the other end.
    pub fn peer(mut self, path: impl Into<PathBuf>) -> Self {
        self.0.peer.push(path.into());
        self
    }

    /// Adds a file of spans, which split the hosts' time.
    pub fn spans(mut self, path: impl Into<PathBuf>) -> Self {
        self.0.spans.push(path.into());
        self
    }

    /// Returns all handshakes at once.
    pub fn handshakes(&self) -> Result<Vec<Handshake>, Error> {
        let mut all = Vec::new();
        self.for_each(|handshake| all.push(handshake))?;
        Ok(all)
    }

    /// Calls `each` with every handshake as it ends, in constant memory. The result holds the warnings.
    pub fn for_each(&self, mut each: impl FnMut(Handshake)) -> Result<Provenance, Error> {
        let each = |handshake| {
            each(handshake);
            Ok(())
        };
        self.0
            .open()
            .and_then(|opened| opened.for_each(each))
            .map_err(Error)
    }
}
