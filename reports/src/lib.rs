//! Handshakes to people and programs: statistics, tables, exports, charts and the HTML report.
//!
//! Handshakes stream through in flat memory. What people read is built once, as a
//! [`Document`], and rendered for the terminal or as a page.

#![forbid(unsafe_code)]

mod analysis;
mod chart;
mod compare;
mod digest;
mod document;
mod gate;
mod stats;

pub mod chain;
pub mod draft;
pub mod export;
pub mod own_time;
pub mod sweep;
pub mod text;
pub mod waterfall;
pub mod whatif;

pub use analysis::Analysis;
pub use analysis::LabError;
pub use chart::{Chart, FlightBar};
pub use chart::{ChartSize, ChartStyle};
pub use compare::{Change, Comparison, NothingToCompare};
pub use digest::Digest;
pub use document::{Document, Table};
pub use document::{StoredReport, in_the_way};
pub use gate::{Gate, LatencyLimit};
pub use stats::{Distribution, GroupBy, Summary};
