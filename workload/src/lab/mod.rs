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

/// Why the lab network could not be built or kept up.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot make the lab's network namespaces: {reason}\n{remedy}")]
    Forbidden { reason: io::Error, remedy: String },
    #[error(
        "this kernel has no congestion control {name:?}; it has {available}, and \
         `sudo modprobe tcp_NAME` loads another"
    )]
    Congestion { name: String, available: String },
    #[error("this kernel has no veth driver; load it with `sudo modprobe veth`")]
    NoVeth,
    #[error("cannot {step} in the lab network: {reason}")]
    Step {
        step: &'static str,
        reason: io::Error,
    },
}

fn failed_to<E: Into<io::Error>>(step: &'static str) -> impl FnOnce(E) -> Error {
    move |reason| Error::Step {
        step,
        reason: reason.into(),
    }
}
