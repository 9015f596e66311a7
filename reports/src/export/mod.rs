//! Results for programs: JSON, JSON Lines and CSV.

mod json;
mod spreadsheet;

pub use json::{json, json_line};
pub use spreadsheet::csv;
