//! A stream of handshakes, written in the chosen format while it is summed up.

use std::io::{self, Write};

use anyhow::ensure;
use tlsprof_dissect::{Handshake, Provenance, SCHEMA_VERSION};
use tlsprof_reports::{Digest, export, handshake};

use super::{Destination, ReportDir, RowFormat};

/// What [`Results`] does beside writing its format.
#[derive(Debug, Default)]
pub(crate) struct ResultOptions {
    /// Flush each row as it comes, and in text, print a line for each handshake.
    pub(crate) live: Option<Liveness>,
    pub(crate) report: Option<ReportDir>,
    /// The caller will use the digest, so it must be fed even if the format does not need it.
    pub(crate) wants_digest: bool,
}

/// Where live handshakes come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Liveness {
    Pipe,
    /// Live traffic cannot be captured again, so the complete rows of a new file survive a failure.
    Interface,
}

/// Writes rows as they come, and the digest's summary and report at the end.
pub(crate) struct Results<D> {
    out: Destination,
    encoder: Encoder,
    parquet: Option<export::ParquetRows>,
    options: ResultOptions,
    digest: D,
    rows: u64,
}

/// The work on a handshake that any thread can do.
#[derive(Clone, Copy)]
pub(crate) struct Encoder {
    format: RowFormat,
    predicts: bool,
    feeds_digest: bool,
}

/// A handshake that is ready to be written.
pub(crate) struct Row {
    bytes: io::Result<Vec<u8>>,
    handshake: Option<Box<Handshake>>,
}

impl Row {
    /// The handshake is kept only for a digest, a report, or a format that needs it.
    pub(crate) fn handshake(&self) -> Option<&Handshake> {
        self.handshake.as_deref()
    }
}

impl Encoder {
    pub(crate) fn row(self, handshake: Handshake) -> Row {
        let bytes = match self.format {
            RowFormat::Json | RowFormat::Jsonl => export::json_line(&handshake),
            RowFormat::Csv => Ok(export::csv_row(&handshake, self.predicts)),
            RowFormat::Text | RowFormat::Parquet => Ok(Vec::new()),
        };
        let is_kept = self.feeds_digest || self.format == RowFormat::Parquet;
        Row {
            bytes,
            handshake: is_kept.then(|| Box::new(handshake)),
        }
    }

    /// A table's rows have no column for what remedies would save, and no summary follows them.
    pub(crate) fn reads_savings(self) -> bool {
        self.feeds_digest || self.format == RowFormat::Jsonl
    }
}

impl<D: Digest> Results<D> {
    pub(crate) fn new(
        mut out: Destination,
        format: impl Into<RowFormat>,
        digest: D,
        options: ResultOptions,
    ) -> anyhow::Result<Self> {
        let format = format.into();
        let is_parquet = format == RowFormat::Parquet;
        ensure!(
            !(is_parquet && out.is_terminal()),
            "Parquet cannot be shown on a terminal; add --output FILE"
        );
        let parquet = (is_parquet.then(|| export::ParquetRows::new(D::PREDICTS))).transpose()?;
        if let Some(file) = out.file.as_mut().filter(|_| options.live.is_some()) {
            file.show_as_it_grows()?;
        }
        let has_other_use = options.report.is_some() || options.wants_digest;
        if has_other_use {
            out.outlive_reader();
        }
        let feeds_digest = has_other_use || matches!(format, RowFormat::Text | RowFormat::Json);
        let encoder = Encoder {
            format,
            predicts: D::PREDICTS,
            feeds_digest,
        };
        Ok(Self {
            out,
            encoder,
            parquet,
            options,
            digest,
            rows: 0,
        })
    }

    /// Whether finishing needs write permission on a folder.
    #[cfg(all(feature = "lab", target_os = "linux"))]
    pub(crate) fn needs_paths(&self) -> bool {
        self.options.report.is_some() || self.out.file.as_ref().is_some_and(|f| f.is_draft())
    }

    /// For `Opened::map`, whose workers then do the serializing.
    pub(crate) fn encoder(&self) -> Encoder {
        self.encoder
    }

    /// For what the caller knows of a handshake beyond its row.
    pub(crate) fn digest(&mut self) -> &mut D {
        &mut self.digest
    }

    /// Adds a handshake as number `number` of its input.
    pub(crate) fn push_as(&mut self, number: u64, row: Row) -> anyhow::Result<()> {
        match (self.rows, self.encoder.format) {
            (0, _) => self.begin()?,
            (_, RowFormat::Json) => self.out.write_all(b",")?,
            _ => {}
        }
        self.rows += 1;
        self.out.write_all(&row.bytes?)?;
        if let Some(handshake) = &row.handshake {
            if self.encoder.feeds_digest {
                self.digest.add(number, handshake);
            }
            if let Some(table) = &mut self.parquet {
                table.add(handshake, &mut self.out)?;
            }
            if self.prints_lines() {
                writeln!(self.out, "{}", handshake::one_line(number, handshake))?;
            }
        }
        if self.options.live.is_some() {
            self.out.flush()?;
        }
        let is_whole = !matches!(self.encoder.format, RowFormat::Json | RowFormat::Parquet);
        match &mut self.out.file {
            Some(file) if is_whole && self.options.live == Some(Liveness::Interface) => {
                Ok(file.keep_so_far()?)
            }
            _ => Ok(()),
        }
    }

    /// Adds the next handshake.
    pub(crate) fn push(&mut self, row: Row) -> anyhow::Result<()> {
        self.push_as(self.rows + 1, row)
    }

    /// Ends the output, writes the report, and hands the digest back.
    pub(crate) fn finish(mut self, provenance: &Provenance) -> anyhow::Result<D> {
        match self.rows {
            0 => self.begin()?,
            _ if self.prints_lines() => writeln!(self.out)?,
            _ => {}
        }
        match self.encoder.format {
            RowFormat::Text => self.out.text(&self.digest.text(provenance))?,
            RowFormat::Json => {
                self.out.write_all(b"],\"summary\":")?;
                self.out.json(&self.digest.summary(provenance))?;
                self.out.write_all(b"}\n")?;
            }
            RowFormat::Jsonl | RowFormat::Csv | RowFormat::Parquet => {}
        }
        if let Some(table) = self.parquet.take() {
            table.finish(&mut self.out)?;
        }
        self.out.finish()?;
        if let Some(report) = &self.options.report {
            report.write(&self.digest.report(provenance))?;
        }
        Ok(self.digest)
    }

    /// Waits for the first row, so that unusable input leaves no output at all.
    fn begin(&mut self) -> io::Result<()> {
        match self.encoder.format {
            RowFormat::Json => writeln!(
                self.out,
                "{{\"schema_version\":{SCHEMA_VERSION},\"handshakes\":["
            ),
            RowFormat::Csv => self.out.write_all(&export::csv_header(D::PREDICTS)),
            _ => Ok(()),
        }
    }

    fn prints_lines(&self) -> bool {
        self.options.live.is_some() && self.encoder.format == RowFormat::Text
    }
}
