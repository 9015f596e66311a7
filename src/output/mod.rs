//! Where results and messages go. Every command shares these flags and rules.

mod args;
mod claims;
mod destination;
mod file;
mod messages;
mod ranking;
mod results;

pub(crate) use args::{Format, OutputArgs, ReportArgs, ReportDir, RowFormat};
pub(crate) use claims::Claims;
pub(crate) use destination::Destination;
pub(crate) use file::ResultFile;
pub(crate) use messages::{Verdict, error, is_closed_pipe, note, verdict, warn};
pub(crate) use ranking::show_ranking;
pub(crate) use results::{Liveness, ResultOptions, Results, Row};
