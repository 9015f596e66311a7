//! The two ends of the workload: a rustls client and server whose post-quantum work is done by
//! liboqs, and which record where their time goes.
//!
//! [`Credentials::prepare`] makes the certificates, [`Server::start`] serves in the background,
//! and [`Client::run`] applies the load. Each side ends with a [`Tally`].

mod algorithm;
mod client;
mod config;

mod http;
mod interfaces;

mod pki;
mod primitives;
pub mod probe;
mod provider;
mod quic;
mod quinn_events;
mod retransmission;
mod server;
mod settings;
mod tally;

mod threads;
mod tickets;
mod trace;
mod trial;
mod wire;

pub use algorithm::{KeyExchange, SignatureAlgorithm};
pub use client::{Client, Progress};
pub(crate) use http::MAX_RESPONSE_BYTES;
pub use interfaces::{host_names, interface_towards, interface_with};
pub use pki::Credentials;
pub use primitives::{Effort, Measurement, Primitive};
pub use quinn_events::QuinnEvents;
pub use server::Server;
pub use settings::{Arrivals, Compression, ServerLog, ServerModel, Settings};
pub use tally::{Counts, Tally};

use crate::Error;

/// How often a waiting thread looks for a stop or a deadline.
const TICK: std::time::Duration = std::time::Duration::from_millis(100);
