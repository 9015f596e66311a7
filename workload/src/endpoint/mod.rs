//! The two ends of the workload: a rustls client and server whose post-quantum work is done by
//! liboqs, and which record where their time goes.
//!
//! [`Credentials::prepare`] makes the certificates, [`Server::start`] serves in the background,
//! and [`Client::run`] applies the load. Each side ends with a [`Tally`].

mod algorithm;
mod client;
mod config;
mod error;
mod http;
mod interfaces;
pub(crate) mod parameters;
mod pki;
mod primitives;
pub mod probe;
mod provider;
mod quic;
mod repairs;
mod server;
mod settings;
mod tally;
#[cfg(test)]
mod tests;
mod threads;
mod trace;
mod wire;

pub use algorithm::{KeyExchange, SignatureAlgorithm};
pub use client::{Client, Progress};
pub use error::Error;
pub use interfaces::{host_names, interface_towards, interface_with};
pub use parameters::{PARAMETERS, Parameter};
pub use pki::Credentials;
pub use primitives::{Effort, Measurement, Primitive};
pub use server::Server;
pub use settings::{Arrivals, Compression, Conflict, ServerLog, ServerModel, Settings};
pub use tally::Tally;

/// How often a waiting thread looks for a stop or a deadline.
const TICK: std::time::Duration = std::time::Duration::from_millis(100);
