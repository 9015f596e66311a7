//! Records the spans of an unmodified program: from inside, with its keys, if the program uses
//! OpenSSL 3 or 4, and otherwise from outside.
//!
//! `../../preload` is the library that goes into the program, and shares two files with this module.

#[allow(dead_code, reason = "the preloaded library uses the writing half")]
#[path = "../../preload/src/channel.rs"]
mod channel;
mod collector;
mod connection;
mod history;
mod installation;
mod obstacle;
pub mod outside;
mod recent_calls;
#[allow(dead_code, reason = "the preloaded library uses the writing half")]
#[path = "../../preload/src/record.rs"]
mod record;
mod split;
#[cfg(test)]
mod tests;
mod tree;

pub use collector::{Collector, Lines};
pub use installation::Installation;
pub use obstacle::{obstacle, privileged};
pub use split::OwnSplit;
pub use tree::ProcessTree;
