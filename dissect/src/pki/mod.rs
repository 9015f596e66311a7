//! Algorithms and certificates: their names and their sizes.

pub mod algorithms;
pub(crate) mod compression;
pub(crate) mod message;
pub(crate) mod x509;
