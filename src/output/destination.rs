//! Standard output, or the file that `--output` names.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::Serialize;
use tlsprof_reports::{Document, export};

use super::messages::takes_colour;

const BUFFER_BYTES: usize = 256 << 10;

/// A buffered writer whose errors name it. The result is whole only after [`Self::finish`].
pub(crate) struct Destination {
    writer: BufWriter<Box<dyn Write + Send>>,
    name: String,
    terminal: bool,
    colour: bool,
    outlives_reader: bool,
    unfinished: Option<Unfinished>,
}

enum Unfinished {
    /// Removed if the command fails before it writes anything.
    Created(PathBuf),
    /// The old result stays until the new one is whole.
    Replacing { draft: PathBuf, path: PathBuf },
}

impl Destination {
    pub(crate) fn stdout() -> Self {
        let mut destination = Self::new(io::stdout(), "standard output".into(), None);
        destination.terminal = io::stdout().is_terminal();
        destination.colour = takes_colour(&io::stdout());
        destination
    }

    /// For a result that nobody is to see.
    #[cfg(all(feature = "lab", target_os = "linux"))]
    pub(super) fn nowhere() -> Self {
        Self::new(io::sink(), String::new(), None)
    }

    /// Refuses a file that holds anything, unless `force` is set.
    pub(crate) fn file(path: &Path, force: bool) -> anyhow::Result<Self> {
        let name = path.display().to_string();
        let cannot_write = || format!("cannot write {name}");
        let (target, unfinished) = match fs::metadata(path) {
            Ok(old) if old.is_file() && old.len() > 0 => {
                ensure!(
                    force,
                    "{name} already exists; name another file, or add --force to replace it"
                );
                let path = fs::canonicalize(path).with_context(cannot_write)?;
                let draft = path.with_extension(format!("{}.partial", std::process::id()));
                (draft.clone(), Some(Unfinished::Replacing { draft, path }))
            }
            // An empty file, a pipe or a device holds no results.
            Ok(_) => (path.to_owned(), None),
            Err(_) => (path.to_owned(), Some(Unfinished::Created(path.to_owned()))),
        };
        let file = File::create(target).with_context(cannot_write)?;
        Ok(Self::new(file, name, unfinished))
    }

    fn new(to: impl Write + Send + 'static, name: String, unfinished: Option<Unfinished>) -> Self {
        Self {
            writer: BufWriter::with_capacity(BUFFER_BYTES, Box::new(to)),
            name,
            terminal: false,
            colour: false,
            outlives_reader: false,
            unfinished,
        }
    }

    pub(crate) fn is_terminal(&self) -> bool {
        self.terminal
    }

    /// Carries on after a pipe closes. A command with a gate needs this: its exit status
    /// must not turn to 0 because the reader left early.
    pub(crate) fn outlive_reader(&mut self) {
        self.outlives_reader = true;
    }

    /// Writes a document as text, in colour on a terminal.
    pub(crate) fn text(&mut self, document: &Document) -> io::Result<()> {
        self.write_all(document.to_text(self.colour).as_bytes())
    }

    /// Writes one value as indented JSON.
    pub(crate) fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        self.write_all(&export::json(value)?)
    }

    /// Writes one value as a line of JSON Lines.
    pub(crate) fn json_line(&mut self, value: &impl Serialize) -> io::Result<()> {
        self.write_all(&export::json_line(value)?)
    }

    /// Writes flat structs as CSV, under a header.
    pub(crate) fn csv(&mut self, rows: impl IntoIterator<Item: Serialize>) -> io::Result<()> {
        self.write_all(&export::csv(rows)?)
    }

    pub(crate) fn finish(mut self) -> anyhow::Result<()> {
        self.flush()?;
        if let Some(Unfinished::Replacing { draft, path }) = &self.unfinished {
            fs::rename(draft, path).with_context(|| format!("cannot replace {}", self.name))?;
        }
        self.unfinished = None;
        Ok(())
    }

    /// Names the destination in `error`, or forgives it.
    fn failed(&mut self, error: io::Error) -> io::Result<()> {
        if self.outlives_reader && error.kind() == io::ErrorKind::BrokenPipe {
            self.writer = BufWriter::new(Box::new(io::sink()));
            return Ok(());
        }
        let message = format!("cannot write {}: {error}", self.name);
        Err(io::Error::new(error.kind(), message))
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write_all(bytes).or_else(|e| self.failed(e))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().or_else(|e| self.failed(e))
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        // The command has failed already, and a second error would hide the first.
        let _ = self.writer.flush();
        let is_empty = |path| fs::metadata(path).is_ok_and(|file| file.len() == 0);
        let _ = match &self.unfinished {
            Some(Unfinished::Created(path)) if is_empty(path) => fs::remove_file(path),
            Some(Unfinished::Replacing { draft, .. }) => fs::remove_file(draft),
            _ => Ok(()),
        };
    }
}
