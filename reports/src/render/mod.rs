//! How results look: as text, as charts, and as a document that holds both.

pub(crate) mod chart;
pub(crate) mod document;
pub(crate) mod palette;
pub mod text;
pub(crate) mod waterfall;
