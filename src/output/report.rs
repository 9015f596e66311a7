//! A report on disk: `report.html`, and each chart's files in `charts/`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use tlsprof_reports::export::{CHARTS, PAGE, ReportFiles, chart_files, charts_of_page};
use tlsprof_reports::{ChartStyle, Document};

use super::draft::{self, Access, Draft, Scrap};
use super::messages::{note, warn};

/// A folder that a report may be written into.
#[derive(Debug)]
pub(crate) struct ReportDir {
    pub(crate) path: PathBuf,
    pub(crate) style: ChartStyle,
}

impl ReportDir {
    /// A command's own folder, with charts in the default style.
    #[cfg(all(feature = "lab", target_os = "linux"))]
    pub(crate) fn own(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            style: ChartStyle::default(),
        }
    }

    /// Writes `report.html` and `charts/`, and says where they are.
    pub(crate) fn write(&self, document: &Document) -> anyhow::Result<()> {
        let page = self.write_quietly(document)?;
        note(format_args!("Report: {}", page.display()));
        Ok(())
    }

    /// Writes `report.html` and `charts/`, and returns the page's path.
    pub(crate) fn write_quietly(&self, document: &Document) -> anyhow::Result<PathBuf> {
        let cannot_write = || format!("cannot write the report into {}", self.path.display());
        let report = ReportFiles::of(document, &self.style).with_context(cannot_write)?;
        replace(&self.path, &report.files).with_context(cannot_write)?;
        report.warnings.iter().for_each(warn);
        Ok(self.path.join(PAGE))
    }
}

/// Replaces an earlier report, and no other file. Nothing changes until every new file is whole.
fn replace(folder: &Path, files: &[(PathBuf, Vec<u8>)]) -> io::Result<()> {
    let mut stale = BTreeSet::from_iter(StoredReport::find(folder)?.files);
    let charts = folder.join(CHARTS);
    let new_folders = [&charts, folder].into_iter().filter(|path| !path.exists());
    let _new_folders: Vec<_> = (new_folders.map(Path::to_owned).map(Scrap::empty_folder)).collect();
    fs::create_dir_all(&charts)?;
    let mut drafts = Vec::new();
    for (name, bytes) in files {
        let path = folder.join(name);
        if !stale.remove(name) && path.symlink_metadata().is_ok() {
            return Err(in_the_way(&path));
        }
        drafts.push(Draft::of(&path, bytes, Access::Usual)?);
    }
    draft::without_interruption(|| {
        drafts.into_iter().try_for_each(Draft::commit)?;
        // A chart of other data must not pass for one of this report's.
        (stale.iter()).try_for_each(|name| fs::remove_file(folder.join(name)))
    })
}

/// What an earlier report is known to have written into a folder.
#[derive(Debug, Default)]
pub(crate) struct StoredReport {
    /// Relative to the folder.
    pub(crate) files: Vec<PathBuf>,
    #[cfg_attr(not(all(feature = "lab", target_os = "linux")), expect(dead_code))]
    pub(crate) is_whole: bool,
}

impl StoredReport {
    /// Fails if the folder holds someone else's page, or a link where the charts go.
    pub(crate) fn find(folder: &Path) -> io::Result<Self> {
        let kind = |name: &Path| Some(folder.join(name).symlink_metadata().ok()?.file_type());
        if kind(CHARTS.as_ref()).is_some_and(|kind| !kind.is_dir()) {
            return Err(in_the_way(&folder.join(CHARTS)));
        }
        let page = match kind(PAGE.as_ref()) {
            None => return Ok(Self::default()),
            Some(kind) if kind.is_file() => fs::read(folder.join(PAGE))?,
            Some(_) => return Err(in_the_way(&folder.join(PAGE))),
        };
        let page = String::from_utf8_lossy(&page);
        let charts = charts_of_page(&page).ok_or_else(|| in_the_way(&folder.join(PAGE)))?;
        let is_file = |name: &PathBuf| kind(name).is_some_and(|kind| kind.is_file());
        let mut files: BTreeSet<_> = charts.flat_map(chart_files).filter(is_file).collect();
        let is_whole = page.trim_end().ends_with("</html>");
        // A page that was cut short has lost the names of its last charts, but ours come in threes.
        if !is_whole && let Ok(entries) = fs::read_dir(folder.join(CHARTS)) {
            for path in entries.flatten().map(|entry| entry.path()) {
                let three = chart_files(&path.file_stem().unwrap_or_default().to_string_lossy());
                if three.iter().all(is_file) {
                    files.extend(three);
                }
            }
        }
        let files = files.into_iter().chain([PAGE.into()]).collect();
        Ok(Self { files, is_whole })
    }
}

/// The refusal to replace a file that tlsprof did not write.
pub(crate) fn in_the_way(path: &Path) -> io::Error {
    let message = format!(
        "{} is not known to be tlsprof's own file, so even --force does not replace it; move it, or name another folder",
        path.display()
    );
    io::Error::new(io::ErrorKind::AlreadyExists, message)
}
