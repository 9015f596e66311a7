//! The lab network: two hosts in namespaces of their own, and the link between them.
//!
//! The namespaces have no names. They and their interfaces vanish with the last process or
//! descriptor that holds them, so even a killed run leaves nothing behind.

mod emulator;
mod namespace;
mod netlink;
mod network;
mod offload;

use std::io;

pub use emulator::{Distribution, Fault, Impairments, LinkReport, Middlebox};
pub use namespace::gain_privileges;
pub use network::{Network, Path};

use crate::Error;

fn failed_to<E: Into<io::Error>>(step: &str) -> impl FnOnce(E) -> Error {
    Error::system(format!("{step} in the lab network"))
}
