//! From the files named on the command line to a stream of handshakes.

mod files;
mod peer;
mod pipeline;
mod reader;
mod session;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use tlsprof_capture::{Files, Source};
use tlsprof_dissect::algorithms::{self, Group};
use tlsprof_dissect::{Handshake, Provenance};

pub(crate) use session::Session;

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
    pub(crate) jobs: Option<NonZeroUsize>,

    /// What a private group code point stands for, as in 0xfe30=hqc128
    #[arg(long, value_name = "CODE=NAME", value_parser = parse_group)]
    pub(crate) group_code: Vec<(u16, &'static Group)>,

    /// Keep with each handshake what a prediction needs.
    #[arg(skip)]
    pub(crate) for_prediction: bool,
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
        prepare: impl Fn(Handshake) -> T + Sync,
        each: impl FnMut(T) -> anyhow::Result<()>,
    ) -> anyhow::Result<Provenance> {
        let files = self.without_folders()?;
        let mut source = Files::open(&files.captures)?;
        let session = Session::open(files, source.is_live())?;
        if source.is_live() {
            session.read_on_after_interrupt()?;
        }
        session.run(&mut source, prepare, each)
    }
}

fn parse_group(text: &str) -> Result<(u16, &'static Group), String> {
    let (code, name) = text.split_once('=').ok_or("expected CODE=NAME")?;
    let number = match code.strip_prefix("0x").or(code.strip_prefix("0X")) {
        Some(digits) => u16::from_str_radix(digits, 16),
        None => code.parse(),
    };
    let number = number.map_err(|_| format!("{code:?} is not a code point"))?;
    let group =
        algorithms::group_named(name).ok_or_else(|| format!("no group is named {name:?}"))?;
    Ok((number, group))
}
