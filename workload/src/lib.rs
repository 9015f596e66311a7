//! Post-quantum handshakes on demand, and the lab network.

mod versions;

pub mod endpoint;
pub mod lab;
pub mod meter;
pub mod profile;
pub mod scenario;

pub use versions::library_versions;
