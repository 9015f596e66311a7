//! What a report knows of a run beside its handshakes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tlsprof_reports::{Analysis, LabError};

use super::facts::{self, Facts};
use super::files::SCENARIO_FILE;
use super::record::Record;
use crate::output;
use crate::output::draft::resolve;

#[derive(Default)]
pub(crate) struct Setting {
    pub(crate) facts: Facts,
    /// Empty for a profiled program, which no scenario describes.
    pub(crate) flags: BTreeMap<String, Option<String>>,
    pub(crate) lab_error: Option<LabError>,
    /// The relative path from the run's report to its sweep's report.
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
            flags: match record.profile {
                None => record.scenario.clone(),
                Some(_) => BTreeMap::new(),
            },
            lab_error,
            sweep_page: None,
        }
    }

    /// Empty if `folder` is not a run's folder. `report` is the folder in which the page will be.
    pub(crate) fn stored(folder: &Path, report: Option<&Path>) -> anyhow::Result<Self> {
        let Some(record) = Record::read(folder)? else {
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

    /// An unreadable record is only a warning, because the handshakes can be shown without the
    /// record.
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
        analysis.settings = self.flags;
        analysis.lab_error = self.lab_error;
        analysis.sweep_page = self.sweep_page;
        analysis
    }
}

/// The relative path from one folder to another.
pub(crate) fn path_between(from: &Path, to: &Path) -> PathBuf {
    pathdiff::diff_paths(resolve(to), resolve(from)).unwrap_or_else(|| resolve(to))
}
