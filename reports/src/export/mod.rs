//! Results as the bytes of files: JSON, JSON Lines, CSV, Parquet and the report.

mod columns;
mod json;
mod parquet;
mod report;
mod spreadsheet;
mod stored;

pub use columns::{csv_header, csv_row};
pub use json::{json, json_line};
pub use parquet::ParquetRows;
pub use report::{CHARTS, PAGE, ReportFiles, chart_files};
pub use spreadsheet::csv;
pub(crate) use spreadsheet::csv_line;
pub use stored::read_stored;

pub use crate::render::document::html::charts_of_page;
