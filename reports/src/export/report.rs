//! A report's files: the page, and each chart as SVG, PNG and CSV.

use std::io;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::csv;
use crate::render::chart::ChartStyle;
use crate::render::document::{Document, html};

pub const PAGE: &str = "report.html";
pub const CHARTS: &str = "charts";

pub struct ReportFiles {
    /// Each path is relative to the report's folder. The page comes last.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// One for each part of the style that could not be followed.
    pub warnings: Vec<String>,
}

impl ReportFiles {
    pub fn of(document: &Document, style: &ChartStyle) -> io::Result<Self> {
        let pictures = document.all_charts().map(|chart| chart.render(style));
        let pictures: Vec<_> = pictures.try_collect()?;
        let page = html::render(document, &pictures);
        let names = document.all_charts().map(|c| &*c.name).collect_vec();
        let (mut files, mut taller) = (Vec::new(), Vec::new());
        for (&name, picture) in names.iter().zip(pictures) {
            let contents = [picture.svg.into(), picture.png, csv(picture.data)?];
            files.extend(chart_files(name).into_iter().zip(contents));
            taller.extend(picture.is_taller.then_some(name));
        }
        files.push((PAGE.into(), page.into()));

        let all = names.join(", ");
        let unknown = style.names().filter(|name| !names.contains(name));
        let mut warnings = unknown
            .map(|name| format!("--chart-title: no chart is called {name}. This report has {all}."))
            .collect_vec();
        if !taller.is_empty() {
            let taller = taller.join(", ");
            warnings.push(format!(
                "--chart-size: to stay readable, these charts are taller than asked: {taller}."
            ));
        }
        Ok(Self { files, warnings })
    }
}

pub fn chart_files(name: &str) -> [PathBuf; 3] {
    ["svg", "png", "csv"].map(|format| Path::new(CHARTS).join(format!("{name}.{format}")))
}
