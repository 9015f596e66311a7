//! Where results and messages go. Every command shares these flags and rules.

mod args;
mod destination;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod folders;
mod messages;
mod ranking;
mod results;

pub(crate) use args::{Format, OutputArgs, ReportArgs, ReportDir, RowFormat};
pub(crate) use destination::Destination;
#[cfg(all(feature = "lab", target_os = "linux"))]
pub(crate) use folders::{report_run, report_sweep, show_sweep};
pub(crate) use messages::{error, is_closed_pipe, note, verdict, warn};
pub(crate) use ranking::show_ranking;
pub(crate) use results::{ResultOptions, Results};
