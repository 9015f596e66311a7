//! What a report knows of a run beside its handshakes.

use std::path::{Component, Path, PathBuf};

use crate::output::draft::resolve;
use tlsprof_reports::{Analysis, LabError};

use super::facts::{self, Facts};
use super::folder::SCENARIO_FILE;
use super::record::Record;
use crate::output;

#[derive(Default)]
pub(crate) struct Setting {
    pub(crate) facts: Facts,
    pub(crate) lab_error: Option<LabError>,
    /// From the run's report to that of the sweep that it belongs to.
    pub(crate) sweep_page: Option<PathBuf>,
}

impl Setting {
    pub(crate) fn of(record: &Record) -> Self {
        let lab_error = record.link.as_ref().and_then(|link| {
            Some(LabError {
                warning: link.warning()?,
                lost_packets: link.overrun > 0,
            })
        });
        Self {
            facts: facts::of(record),
            lab_error,
            sweep_page: None,
        }
    }

    /// Nothing, if `folder` is not a run's. `report` is where its page will be.
    pub(crate) fn stored(folder: &Path, report: Option<&Path>) -> anyhow::Result<Self> {
        let Some(record) = folder
            .is_dir()
            .then(|| Record::read(folder))
            .transpose()?
            .flatten()
        else {
            return Ok(Self::default());
        };
        let sweep = resolve(folder).with_file_name("");
        let is_point = sweep.join(SCENARIO_FILE).exists();
        let sweep_page = report
            .filter(|_| is_point)
            .map(|report| path_between(report, &sweep).join("report.html"));
        Ok(Self {
            sweep_page,
            ..Self::of(&record)
        })
    }

    /// The handshakes can be shown without it.
    pub(crate) fn stored_or_warn(folder: &Path, report: Option<&Path>) -> Self {
        Self::stored(folder, report).unwrap_or_else(|error| {
            output::warn(format_args!(
                "the report will not say how the run was made: {error:#}"
            ));
            Self::default()
        })
    }

    pub(crate) fn apply(self, mut analysis: Analysis) -> Analysis {
        analysis.facts = self.facts;
        analysis.lab_error = self.lab_error;
        analysis.sweep_page = self.sweep_page;
        analysis
    }
}

/// The relative path from one folder to another.
pub(crate) fn path_between(from: &Path, to: &Path) -> PathBuf {
    let (from, to) = (resolve(from), resolve(to));
    let shared = from
        .components()
        .zip(to.components())
        .take_while(|(a, b)| a == b)
        .count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(to.components().skip(shared)).collect()
}
