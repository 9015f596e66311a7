//! From the files named on the command line to a stream of handshakes.

mod batches;
pub(crate) mod certificates;
mod dealer;
mod ends;
mod files;
mod held;
mod peer;
mod pipeline;

mod prefetch;
mod reader;
mod replay;
mod session;
mod stored;
mod tap;
mod unopened;
mod work;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use ends::Place;
#[cfg(all(feature = "lab", target_os = "linux"))]
pub(crate) use files::default_key_log;
pub(crate) use replay::Replay;
pub(crate) use session::Session;
pub(crate) use tap::Tapped;
use tlsprof_capture::{Batch, Files, Input, Source};
use tlsprof_dissect::algorithms::{self, Group};
use tlsprof_dissect::{Explained, Handshake, Provenance};
use tlsprof_reports::{Analysis, Digest};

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

    /// A file of spans, which say what each host did in its time
    #[arg(long, value_name = "FILE")]
    pub(crate) spans: Vec<PathBuf>,

    /// Threads to analyze with [default: one for each core]
    #[arg(long, short, value_name = "N")]
    pub(crate) jobs: Option<NonZeroUsize>,

    /// What a private group code point stands for, as in 0xfe30=hqc128
    #[arg(long, value_name = "CODE=NAME", value_parser = parse_group)]
    pub(crate) group_code: Vec<(u16, &'static Group)>,

    #[arg(skip)]
    pub(crate) need: Need,

    #[arg(skip)]
    pub(crate) skips_savings: bool,

    /// Where `peer` was found among the captures: the frames of the others, after which its own
    /// are numbered. Its handshakes count even if the others lack them.
    #[arg(skip)]
    pub(crate) peer_follows: Option<u64>,

    #[arg(skip)]
    pub(crate) warnings: Vec<String>,

    /// For the library, which prints nothing and leaves signals alone.
    #[arg(skip)]
    pub(crate) is_quiet: bool,
}

/// What a command needs of its input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Need {
    /// Stored results will do in place of a capture.
    #[default]
    Rows,
    /// The same, and the key logs may be meant for another input.
    RowsSharingKeys,
    /// What only the packets have: certificates as they were sent.
    Packets,
    /// That, and with each handshake what a prediction needs.
    Prediction,
    /// The packets, and with each handshake every step of its critical path.
    Reasoning,
}

/// Inputs whose kind is known, and of which nothing has been used up.
pub(crate) struct Opened {
    inputs: Inputs,
    pub(crate) sources: Vec<Input>,
}

impl Inputs {
    /// One capture, or a run's folder.
    pub(crate) fn of(path: &Path) -> Self {
        Self {
            captures: vec![path.to_owned()],
            ..Self::default()
        }
    }

    pub(crate) fn open(&self) -> anyhow::Result<Opened> {
        self.open_with(Vec::new())
    }

    /// `looked_at` are those of the captures that were opened already, since a pipe opens once.
    pub(crate) fn open_with(&self, mut looked_at: Vec<Input>) -> anyhow::Result<Opened> {
        let inputs = self.without_folders()?;
        let mut open = |path: &PathBuf| match looked_at.iter().position(|i| i.path() == path) {
            Some(at) => Ok(looked_at.swap_remove(at)),
            None => Input::open(path),
        };
        let sources = inputs.captures.iter().map(&mut open);
        let sources = sources.collect::<Result<_, _>>()?;
        let mut opened = Opened { inputs, sources };
        opened.set_other_end_apart();
        Ok(opened)
    }

    /// Sums up all handshakes.
    pub(crate) fn analyze(&self) -> anyhow::Result<(Analysis, Provenance)> {
        let (mut analysis, mut number) = (Analysis::default(), 0);
        let provenance = self.open()?.for_each(|handshake| {
            number += 1;
            analysis.add(number, &handshake);
            Ok(())
        })?;
        Ok((analysis, provenance))
    }
}

impl Opened {
    /// Captures of the same connections at the other end become the peer.
    fn set_other_end_apart(&mut self) {
        let can_compare = |source: &Input| source.can_reopen() && source.is_capture();
        if self.sources.len() < 2
            || !self.inputs.peer.is_empty()
            || !self.sources.iter().all(can_compare)
        {
            return;
        }
        let inputs = &mut self.inputs;
        let paths = std::mem::take(&mut inputs.captures);
        let places = ends::places(&paths);
        let (mut first_frames, sources) = (0, std::mem::take(&mut self.sources));
        for ((path, source), (place, frames)) in paths.into_iter().zip(sources).zip(places) {
            match place {
                Place::First => {
                    first_frames += frames;
                    inputs.captures.push(path);
                    self.sources.push(source);
                }
                Place::Peer => inputs.peer.push(path),
                Place::Between => inputs.warnings.push(format!(
                    "{} is left out: it was captured between two other captures of the same connections.",
                    path.display()
                )),
            }
        }
        inputs.peer_follows = (!inputs.peer.is_empty()).then_some(first_frames);
    }
    /// For an output that does not read what remedies would save.
    pub(crate) fn skip_savings(&mut self) {
        self.inputs.skips_savings = true;
    }

    /// Whether packets may arrive slowly, so that each result is worth showing at once.
    pub(crate) fn is_live(&self) -> bool {
        (self.sources.iter()).any(|source| source.is_pipe() && source.is_capture())
    }

    /// The same inputs for one more reading, which prints nothing. None if one of them is a pipe.
    pub(crate) fn for_a_quiet_pass(&self) -> Option<Inputs> {
        let inputs = &self.inputs;
        let default_keys = files::default_key_log().filter(|path| path.exists());
        let named = [&inputs.captures, &inputs.peer, &inputs.keylog].into_iter();
        let is_file = |path: &PathBuf| path != Path::new("-") && path.is_file();
        (named.flatten().chain(&default_keys).all(is_file)).then(|| Inputs {
            is_quiet: true,
            spans: Vec::new(),
            ..inputs.clone()
        })
    }

    /// Hands `each` every handshake, in an order that depends on the capture alone.
    pub(crate) fn for_each(
        self,
        each: impl FnMut(Handshake) -> anyhow::Result<()>,
    ) -> anyhow::Result<Provenance> {
        self.map(|explained| explained.handshake, each)
    }

    /// As `for_each`, after `prepare` has run on the worker threads.
    pub(crate) fn map<T: Send>(
        self,
        prepare: impl Fn(Explained) -> T + Sync,
        each: impl FnMut(T) -> anyhow::Result<()>,
    ) -> anyhow::Result<Provenance> {
        self.map_for_replay(None, prepare, each)
    }

    /// As `map`, and also keeps piped frames in `replay`.
    pub(crate) fn map_for_replay<T: Send>(
        self,
        replay: Option<&mut Replay>,
        prepare: impl Fn(Explained) -> T + Sync,
        mut each: impl FnMut(T) -> anyhow::Result<()>,
    ) -> anyhow::Result<Provenance> {
        if self.sources.iter().any(Input::is_stored_results) {
            return stored::read(&self.inputs, self.sources, |row| each(prepare(row.into())));
        }
        let spool = replay.and_then(Replay::spool);
        let source = &mut Files::new(self.sources, spool.is_some())?;
        let reads_on = source.is_live() && !self.inputs.is_quiet;
        let mut session = Session::open(self.inputs, source.is_live())?;
        if reads_on {
            session.read_on_after_interrupt()?;
        }
        let Some(spool) = spool else {
            return session.run(source, prepare, each);
        };
        let tap = |batch: &Batch, _: &Files| spool.keep(batch);
        session.run(&mut Tapped { source, tap }, prepare, each)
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
