//! Handshakes to people and programs: statistics, tables, exports, charts and the HTML report.
//!
//! Handshakes stream through in flat memory. What people read is built once, as a
//! [`Document`], and rendered for the terminal or as a page.

#![forbid(unsafe_code)]

mod document;

pub mod chain;
pub mod export;
pub mod text;

pub use document::{Document, Table};
