//! Handshakes to people and programs: statistics, tables, charts, the HTML report and exports.
//!
//! This crate is internal to `tlsprof`, and promises no stable API. It opens no file.
//! Each stage is a folder, and imports only those above it:
//!
//! 1. `stats` sums up a stream of handshakes in constant memory.
//! 2. `render` has the [`Document`], with its tables and charts, and draws it as text or as a page.
//! 3. [`export`] makes the bytes of JSON, CSV, Parquet and a report's files, and reads stored results.
//! 4. `views` has what each command says. A view builds one document for both terminal and page.

#![forbid(unsafe_code)]

mod stats;

mod render;

pub mod export;

mod views;

pub use render::chart::{ChartSize, ChartStyle};
pub use render::document::{Document, Table};
pub use render::text;
pub use stats::GroupBy;
pub use views::analyze::Analysis;
pub use views::common::{Digest, LabError, View};
pub use views::compare::Comparison;
pub use views::gate::{Gate, LatencyLimit};
pub use views::{chain, handshake, probe, profile, sweep, whatif};
