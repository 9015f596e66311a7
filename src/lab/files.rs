//! Writes the files of a run, so that none is ever seen half written.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::output::draft::{self, Access};

/// In a sweep's folder, the scenario that the sweep was started with.
pub(crate) const SCENARIO_FILE: &str = "sweep.toml";

/// Writes a whole file at once.
pub(crate) fn write(path: &Path, bytes: &[u8], access: Access) -> anyhow::Result<()> {
    draft::write(path, bytes, access).with_context(|| format!("cannot write {}", path.display()))
}

/// A file of keys or spans, which grows by whole lines. The file stays open, because a busy
/// server may have no descriptor to spare later.
pub(crate) struct Journal {
    file: File,
    path: PathBuf,
}

impl Journal {
    pub(crate) fn of_keys(folder: &Path) -> anyhow::Result<Self> {
        Self::open(folder.join("keys.log"), 0o600)
    }

    pub(crate) fn of_spans(folder: &Path) -> anyhow::Result<Self> {
        Self::open(folder.join("spans.jsonl"), 0o666)
    }

    fn open(path: PathBuf, mode: u32) -> anyhow::Result<Self> {
        let mut options = File::options();
        let file = options.append(true).create(true).mode(mode).open(&path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { file, path })
    }

    /// Adds all that `fill` writes, or nothing.
    pub(crate) fn append(
        &self,
        fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let append = || {
            let whole_bytes = self.file.metadata()?.len();
            let mut out = BufWriter::with_capacity(1 << 18, &self.file);
            let written = fill(&mut out).and_then(|()| out.flush());
            drop(out);
            written.inspect_err(|_| drop(self.file.set_len(whole_bytes)))
        };
        append().with_context(|| format!("cannot write {}", self.path.display()))
    }
}
