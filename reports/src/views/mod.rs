//! What each command says.

pub(crate) mod analyze;
pub mod chain;
pub(crate) mod common;
pub(crate) mod compare;
pub(crate) mod gate;
pub mod handshake;
pub mod probe;
pub mod profile;
pub mod sweep;
pub mod whatif;
