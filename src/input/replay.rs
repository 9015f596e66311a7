//! The frames of an analysis, a second time.

use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::Context;
use tlsprof_capture::{Batch, CommentedCopy, Files, Input};

pub(crate) enum Replay {
    Reopen(Vec<PathBuf>),
    Spool(Spool),
}

/// What came through a pipe, in a file that has no name and so goes when the program ends.
pub(crate) struct Spool {
    file: File,
    copy: CommentedCopy<BufWriter<File>>,
    failure: Option<io::Error>,
}

const CANNOT_SPOOL: &str = "cannot keep the piped capture in a temporary file";

impl Replay {
    /// A spool goes into `folder` if it can, since the usual temporary folder may be in memory.
    pub(crate) fn of(sources: &[Input], folder: &Path) -> anyhow::Result<Self> {
        if sources.iter().all(Input::can_reopen) {
            let paths = sources.iter().map(|source| source.path().to_owned());
            return Ok(Self::Reopen(paths.collect()));
        }
        let create = || -> io::Result<_> {
            let file = tempfile::tempfile_in(folder).or_else(|_| tempfile::tempfile())?;
            let out = BufWriter::with_capacity(1 << 18, file.try_clone()?);
            Ok(Spool {
                copy: CommentedCopy::new(out, &[])?,
                file,
                failure: None,
            })
        };
        create().map(Self::Spool).context(CANNOT_SPOOL)
    }

    pub(super) fn spool(&mut self) -> Option<&mut Spool> {
        match self {
            Self::Spool(spool) => Some(spool),
            Self::Reopen(_) => None,
        }
    }

    /// The same frames under the same numbers. A file that is still being written may have more.
    pub(crate) fn open(self) -> anyhow::Result<Files> {
        let inputs = match self {
            Self::Reopen(paths) => paths.iter().map(|path| Input::open(path)).collect(),
            Self::Spool(spool) => {
                let (file, size) = spool.finish().context(CANNOT_SPOOL)?;
                Input::from_reader("the piped capture", file, size).map(|input| vec![input])
            }
        };
        Ok(Files::new(inputs?, true)?)
    }
}

impl Spool {
    /// After a failure the analysis goes on, so that its results are not lost too.
    pub(super) fn keep(&mut self, batch: &Batch) -> ControlFlow<()> {
        if self.failure.is_none() {
            let kept = (0..batch.len()).try_for_each(|index| self.copy.frame(batch, index, &[]));
            self.failure = kept.err();
        }
        ControlFlow::Continue(())
    }

    fn finish(mut self) -> io::Result<(File, u64)> {
        self.failure.map_or(Ok(()), Err)?;
        self.copy.flush()?;
        let size = self.file.stream_position()?;
        self.file.rewind()?;
        Ok((self.file, size))
    }
}
