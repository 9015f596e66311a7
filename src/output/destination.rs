//! Standard output, or the file that `--output` names.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

use anyhow::Context;
use serde::Serialize;
use tlsprof_reports::{Document, View, export};

use super::draft::Access;
use super::messages::takes_colour;
use super::{Format, ReportDir, ResultFile};

const BUFFER_BYTES: usize = 256 << 10;

/// A buffered writer whose errors name it. The result is whole only after [`Self::finish`].
pub(crate) struct Destination {
    /// This field is dropped first, so that nothing reaches a file that has been cut back.
    writer: BufWriter<Box<dyn Write + Send>>,
    name: String,
    terminal: bool,
    colour: bool,
    outlives_reader: bool,
    pub(crate) file: Option<ResultFile>,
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
    pub(crate) fn nowhere() -> Self {
        Self::new(io::sink(), String::new(), None)
    }

    /// Refuses a file that holds anything, unless `force` is set.
    pub(crate) fn file(path: &Path, force: bool) -> anyhow::Result<Self> {
        let file = ResultFile::create(path, force, Access::Usual)?;
        let name = path.display().to_string();
        Ok(Self::new(file.handle()?, name, Some(file)))
    }

    fn new(to: impl Write + Send + 'static, name: String, file: Option<ResultFile>) -> Self {
        Self {
            writer: BufWriter::with_capacity(BUFFER_BYTES, Box::new(to)),
            name,
            terminal: false,
            colour: false,
            outlives_reader: false,
            file,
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
    #[cfg(all(feature = "lab", target_os = "linux"))]
    pub(crate) fn csv(&mut self, rows: impl IntoIterator<Item: Serialize>) -> io::Result<()> {
        self.write_all(&export::csv(rows)?)
    }

    /// Writes a whole result in `format`, and then its report.
    pub(crate) fn show(
        mut self,
        view: &impl View,
        format: Format,
        report: Option<ReportDir>,
    ) -> anyhow::Result<()> {
        self.outlive_reader();
        match format {
            Format::Text => self.text(&view.text())?,
            Format::Json => self.json(view)?,
            Format::Jsonl => view.rows().try_for_each(|row| self.json_line(&row))?,
            Format::Csv => self.write_all(&view.csv()?)?,
        }
        self.finish()?;
        report.map_or(Ok(()), |report| report.write(&view.report()))
    }

    pub(crate) fn finish(mut self) -> anyhow::Result<()> {
        self.flush()?;
        let finished = self.file.map_or(Ok(()), ResultFile::finish);
        finished.with_context(|| format!("cannot write {}", self.name))
    }

    /// Names the destination in `error`, or ignores the error.
    fn failed(&mut self, error: io::Error) -> io::Result<()> {
        // A terminal fails only once it has been hung up.
        if self.terminal || self.outlives_reader && error.kind() == io::ErrorKind::BrokenPipe {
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
