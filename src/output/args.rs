//! `--format`, `--output`, `--force` and `--report`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use clap::ValueEnum;
use tlsprof_reports::export::{CHARTS, PAGE};
use tlsprof_reports::{ChartSize, ChartStyle};

use super::report::{ReportDir, StoredReport};
use super::{Claims, Destination, Format};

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
    #[arg(long, value_name = "SIZE", requires = "report")]
    #[arg(help_heading = "Output")]
    chart_size: Option<ChartSize>,

    /// A title for every chart, or NAME=TITLE for one chart; "" leaves the title out
    #[arg(long, value_name = "TITLE", requires = "report")]
    #[arg(help_heading = "Output")]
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

fn claim_report(path: &Path, force: bool, claims: &mut Claims) -> anyhow::Result<()> {
    let shown = path.display();
    ensure!(
        path.is_dir() || !path.exists(),
        "{shown} is a file, and a report needs a folder; name another"
    );
    let has_charts = fs::read_dir(path.join(CHARTS)).is_ok_and(|mut f| f.next().is_some());
    ensure!(
        force || !(has_charts || path.join(PAGE).exists()),
        "{shown} already holds a report; name another folder, or add --force to replace it"
    );
    let mut files = StoredReport::find(path)?.files;
    if files.is_empty() {
        files.push(PAGE.into());
    }
    for name in files {
        claims.write(&path.join(name))?;
    }
    Ok(())
}
