//! `--format`, `--output`, `--force` and `--report`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::ValueEnum;
use tlsprof_reports::{ChartSize, ChartStyle, Document, StoredReport};

use super::{Claims, Destination, note, warn};

/// The formats that every result has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
    Jsonl,
    Csv,
}

/// The formats of a result that has a row for each handshake.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum RowFormat {
    #[default]
    Text,
    Json,
    Jsonl,
    Csv,
    Parquet,
}

impl From<Format> for RowFormat {
    fn from(format: Format) -> Self {
        match format {
            Format::Text => Self::Text,
            Format::Json => Self::Json,
            Format::Jsonl => Self::Jsonl,
            Format::Csv => Self::Csv,
        }
    }
}

// No doc comments on these two: clap would take them for the command's description.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct OutputArgs<F: ValueEnum + Send + Sync + 'static = Format> {
    /// How to write the result
    #[arg(long, value_enum, default_value = "text", help_heading = "Output")]
    pub(crate) format: F,

    /// Write the result to this file, not to standard output
    #[arg(long, short, value_name = "FILE", help_heading = "Output")]
    pub(crate) output: Option<PathBuf>,

    /// Replace results that are already there
    #[arg(long, help_heading = "Output")]
    pub(crate) force: bool,
}

impl<F: ValueEnum + Send + Sync> OutputArgs<F> {
    /// The refusal that [`Self::open`] would give, for a command that cannot open it yet.
    #[cfg(all(feature = "lab", target_os = "linux"))]
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        let check = |path| super::ResultFile::check(path, self.force).map(drop);
        self.output.as_deref().map_or(Ok(()), check)
    }

    /// Call this before long work, so that a refusal comes at once.
    pub(crate) fn open(&self, claims: &mut Claims) -> anyhow::Result<Destination> {
        match self.output.as_deref() {
            Some(path) if path != Path::new("-") => {
                claims.write(path)?;
                Destination::file(path, self.force)
            }
            _ => claims.write_stdout().map(|()| Destination::stdout()),
        }
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct ReportArgs {
    /// Also write report.html and charts/ into this folder
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    pub(crate) report: Option<PathBuf>,

    /// The charts' width, or width and height: 600x400, 3.4in, 85x60mm
    #[arg(
        long,
        value_name = "SIZE",
        requires = "report",
        help_heading = "Output"
    )]
    chart_size: Option<ChartSize>,

    /// A title for every chart, or NAME=TITLE for one; "" leaves it out
    #[arg(
        long,
        value_name = "TITLE",
        requires = "report",
        help_heading = "Output"
    )]
    chart_title: Vec<String>,
}

impl ReportArgs {
    /// Call this before long work, so that a refusal comes at once.
    pub(crate) fn open(
        &self,
        force: bool,
        claims: &mut Claims,
    ) -> anyhow::Result<Option<ReportDir>> {
        if let Some(path) = &self.report {
            claim_report(path, force, claims)?;
        }
        Ok(self.unclaimed())
    }

    /// For a folder that is the command's own.
    pub(crate) fn unclaimed(&self) -> Option<ReportDir> {
        Some(ReportDir {
            path: self.report.clone()?,
            style: ChartStyle {
                size: self.chart_size.unwrap_or_default(),
                titles: self.chart_title.clone(),
            },
        })
    }
}

/// A folder that a report may be written into.
#[derive(Debug)]
pub(crate) struct ReportDir {
    pub(crate) path: PathBuf,
    pub(crate) style: ChartStyle,
}

fn claim_report(path: &Path, force: bool, claims: &mut Claims) -> anyhow::Result<()> {
    let shown = path.display();
    ensure!(
        path.is_dir() || !path.exists(),
        "{shown} is a file, and a report needs a folder; name another"
    );
    let has_charts = fs::read_dir(path.join("charts")).is_ok_and(|mut f| f.next().is_some());
    ensure!(
        force || !(has_charts || path.join("report.html").exists()),
        "{shown} already holds a report; name another folder, or add --force to replace it"
    );
    let mut files = StoredReport::find(path)?.files;
    if files.is_empty() {
        files.push("report.html".into());
    }
    for name in files {
        claims.write(&path.join(name))?;
    }
    Ok(())
}

impl ReportDir {
    /// A command's own folder, with charts as usual.
    #[cfg(all(feature = "lab", target_os = "linux"))]
    pub(crate) fn own(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            style: ChartStyle::default(),
        }
    }

    /// Writes `report.html` and `charts/`, and says where they are.
    pub(crate) fn write(&self, document: &Document) -> anyhow::Result<()> {
        note(format_args!(
            "Report: {}",
            self.write_quietly(document)?.display()
        ));
        Ok(())
    }

    /// Writes `report.html` and `charts/`, and returns the page's path.
    pub(crate) fn write_quietly(&self, document: &Document) -> anyhow::Result<PathBuf> {
        let written = document.write_styled_report(&self.path, &self.style);
        let (page, warnings) = written
            .with_context(|| format!("cannot write the report into {}", self.path.display()))?;
        warnings.iter().for_each(warn);
        Ok(page)
    }
}
