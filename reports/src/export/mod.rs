//! Results for programs: JSON, JSON Lines and CSV.

mod columns;
mod compact;
mod json;
mod parquet;
mod spreadsheet;
mod stored;

pub use columns::{csv_header, csv_row};
pub use json::{json, json_line};
pub use parquet::ParquetRows;
pub use spreadsheet::csv;
pub use stored::{StoredError, read_stored};

pub(crate) use spreadsheet::csv_line;
