//! The table of open connections, and its bounds.

mod analyzer;
mod evicted;
mod overlay_networks;

pub use analyzer::Analyzer;
