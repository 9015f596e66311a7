//! Where results and messages go. Every command shares these flags and rules.

mod args;
mod destination;
mod messages;

pub(crate) use args::{Format, OutputArgs, ReportArgs, ReportDir, RowFormat};
pub(crate) use destination::Destination;
pub(crate) use messages::{error, gate_failed, is_closed_pipe, note, warn};
