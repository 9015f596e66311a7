//! Post-quantum handshakes on demand, and the lab network. This crate is internal to `tlsprof`.
//!
//! A [`scenario`] says what to run. The [`endpoint`]s perform the handshakes over the [`lab`]'s
//! network, while the [`meter`]s watch them. [`profile`] times a user's own program instead.

mod choice;
pub mod endpoint;
mod error;
pub mod lab;
pub mod meter;
pub mod procfs;
pub mod profile;
pub mod scenario;
mod versions;

pub use error::Error;
pub use versions::library_versions;
