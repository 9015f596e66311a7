//! A report on disk: `report.html`, and each chart's files in `charts/`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Block, Document, html};
use crate::ChartStyle;
use crate::draft::{self, Access, Draft, Scrap};

const PAGE: &str = "report.html";
const CHARTS: &str = "charts";
const CHART_FORMATS: [&str; 3] = ["svg", "png", "csv"];

/// What an earlier report is known to have written into a folder. No API.
#[derive(Debug, Default)]
pub struct StoredReport {
    /// Relative to the folder.
    pub files: Vec<PathBuf>,
    pub is_whole: bool,
}

impl StoredReport {
    /// It fails if the folder holds a page of someone else's, or a link where the charts go.
    pub fn find(folder: &Path) -> io::Result<Self> {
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
        let charts = html::charts_of(&page).ok_or_else(|| in_the_way(&folder.join(PAGE)))?;
        let is_file = |name: &PathBuf| kind(name).is_some_and(|kind| kind.is_file());
        let mut files: BTreeSet<_> = charts.flat_map(chart_files).filter(is_file).collect();
        let is_whole = html::is_whole(&page);
        // A page that was cut has lost the names of its last charts, but ours come in threes.
        let entries = fs::read_dir(folder.join(CHARTS))
            .into_iter()
            .flatten()
            .flatten();
        for path in entries.filter(|_| !is_whole).map(|entry| entry.path()) {
            let three = chart_files(&path.file_stem().unwrap_or_default().to_string_lossy());
            files.extend(
                three
                    .iter()
                    .all(is_file)
                    .then_some(three)
                    .into_iter()
                    .flatten(),
            );
        }
        Ok(Self {
            files: files.into_iter().chain([PAGE.into()]).collect(),
            is_whole,
        })
    }
}

/// The refusal to replace a file that tlsprof did not write. No API.
pub fn in_the_way(path: &Path) -> io::Error {
    let message = format!(
        "{} is not known to be tlsprof's own, so even --force does not replace it; move it, or name another folder",
        path.display()
    );
    io::Error::new(io::ErrorKind::AlreadyExists, message)
}

/// Nothing of an earlier report changes until every new file is whole.
pub(super) fn write(
    document: &Document,
    folder: &Path,
    style: &ChartStyle,
) -> io::Result<(PathBuf, Vec<String>)> {
    let mut stale = StoredReport::find(folder)?;
    let charts = folder.join(CHARTS);
    let new_folders = [&charts, folder].into_iter().filter(|path| !path.exists());
    let _new_folders: Vec<_> = (new_folders.map(Path::to_owned).map(Scrap::empty_folder)).collect();
    fs::create_dir_all(&charts)?;

    let (mut drafts, mut svgs) = (Vec::new(), Vec::new());
    let mut add = |name: PathBuf, bytes: &[u8]| {
        let path = folder.join(&name);
        match stale.files.iter().position(|old| *old == name) {
            Some(at) => drop(stale.files.swap_remove(at)),
            None if path.symlink_metadata().is_ok() => return Err(in_the_way(&path)),
            None => {}
        }
        drafts.push(Draft::of(&path, bytes, Access::Usual)?);
        Ok(())
    };
    let (mut names, mut taller) = (Vec::new(), Vec::new());
    for block in &document.blocks {
        let Block::Chart(chart) = block else { continue };
        let rendered = chart.render(style)?;
        let contents = [rendered.svg.as_bytes(), &rendered.png, &rendered.csv];
        for (name, bytes) in chart_files(&chart.name).into_iter().zip(contents) {
            add(name, bytes)?;
        }
        names.push(chart.name.as_str());
        taller.extend(rendered.is_taller.then_some(chart.name.as_str()));
        svgs.push([rendered.svg, rendered.narrow_svg]);
    }
    let page = html::render(document, &svgs).map_err(io::Error::other)?;
    add(PAGE.into(), page.as_bytes())?;

    draft::without_interruption(|| {
        drafts.into_iter().try_for_each(Draft::commit)?;
        // A chart of other data must not pass for one of this report's.
        (stale.files.iter()).try_for_each(|name| fs::remove_file(folder.join(name)))
    })?;
    let unknown = style.names().filter(|name| !names.contains(name));
    let unknown = unknown.map(|name| {
        format!(
            "--chart-title: no chart is called {name}. This report has {}.",
            names.join(", ")
        )
    });
    let taller = (!taller.is_empty()).then(|| {
        format!(
            "--chart-size: these are taller than asked, to stay readable: {}.",
            taller.join(", ")
        )
    });
    Ok((folder.join(PAGE), unknown.chain(taller).collect()))
}

fn chart_files(name: &str) -> [PathBuf; 3] {
    CHART_FORMATS.map(|format| Path::new(CHARTS).join(format!("{name}.{format}")))
}
