//! Where results and messages go. Every command shares these flags and rules.

mod args;
mod claims;
mod destination;
pub(crate) mod draft;
mod file;
mod format;
mod messages;
mod report;
mod results;

pub(crate) use args::{OutputArgs, ReportArgs};
pub(crate) use claims::Claims;
pub(crate) use destination::Destination;
pub(crate) use file::ResultFile;
pub(crate) use format::{Format, RowFormat};
pub(crate) use messages::{Verdict, error, is_closed_pipe, note, verdict, warn};
#[cfg(all(feature = "lab", target_os = "linux"))]
pub(crate) use report::StoredReport;
pub(crate) use report::{ReportDir, in_the_way};
pub(crate) use results::{Liveness, ResultOptions, Results, Row};
