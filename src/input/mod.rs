//! From the files named on the command line to a stream of handshakes.

use std::path::{Path, PathBuf};

use tlsprof_dissect::{Handshake, Provenance};

/// The captures to analyze, and what goes with them.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Inputs {
    /// Capture files or a run's folder; `-` is standard input
    #[arg(value_name = "CAPTURE", required = true)]
    pub(crate) captures: Vec<PathBuf>,

    /// TLS key log [default: $SSLKEYLOGFILE]
    #[arg(long, value_name = "FILE")]
    pub(crate) keylog: Vec<PathBuf>,

    /// The same traffic, captured at the other end
    #[arg(long, value_name = "CAPTURE")]
    pub(crate) peer: Vec<PathBuf>,

    /// Spans that split the hosts' time
    #[arg(long, value_name = "FILE")]
    pub(crate) spans: Vec<PathBuf>,

    /// Threads to analyze with [default: one for each core]
    #[arg(long, short, value_name = "N")]
    pub(crate) jobs: Option<std::num::NonZeroUsize>,
}

impl Inputs {
    /// One capture, or a run's folder.
    pub(crate) fn of(path: &Path) -> Self {
        Self {
            captures: vec![path.to_owned()],
            ..Self::default()
        }
    }

    /// Hands `each` every handshake, in an order that depends on the capture alone.
    pub(crate) fn for_each(
        &self,
        each: impl FnMut(Handshake) -> anyhow::Result<()>,
    ) -> anyhow::Result<Provenance> {
        self.map(|handshake| handshake, each)
    }

    /// As `for_each`, after `prepare` has run on the worker threads.
    pub(crate) fn map<T: Send>(
        &self,
        _prepare: impl Fn(Handshake) -> T + Sync,
        _each: impl FnMut(T) -> anyhow::Result<()>,
    ) -> anyhow::Result<Provenance> {
        anyhow::bail!("not built yet")
    }
}
