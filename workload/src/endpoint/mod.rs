//! The two ends of the workload: a rustls client and server whose post-quantum work is done by
//! liboqs, and which record where their time goes.
#![allow(dead_code, unused_variables)]

mod algorithm;
mod http;
pub(crate) mod parameters;
mod settings;

pub use algorithm::{KeyExchange, SignatureAlgorithm};
pub use parameters::{PARAMETERS, Parameter};
pub use settings::{Arrivals, Compression, Conflict, ServerLog, ServerModel, Settings};

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("the endpoints are not built yet")]
    NotBuilt,
}

#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Credentials;

impl Credentials {
    pub fn prepare(settings: &Settings) -> Result<Self, Error> {
        Ok(Self)
    }
    pub fn chain_pem(&self) -> String {
        String::new()
    }
    pub fn chain_bytes(&self) -> usize {
        0
    }
}

pub struct Server(SocketAddr);

impl Server {
    pub fn start(
        settings: &Settings,
        credentials: &Credentials,
        address: SocketAddr,
        log: &Path,
    ) -> Result<Self, Error> {
        Err(Error::NotBuilt)
    }
    pub fn address(&self) -> SocketAddr {
        self.0
    }
    pub fn reset(&self) {}
    pub fn stop(self) -> Tally {
        Tally::default()
    }
}

pub struct Client;

impl Client {
    pub fn new(
        settings: &Settings,
        credentials: &Credentials,
        server: SocketAddr,
    ) -> Result<Self, Error> {
        Err(Error::NotBuilt)
    }
    pub fn warm_up(&self, progress: &Progress) -> Result<(), Error> {
        Err(Error::NotBuilt)
    }
    pub fn run(&self, progress: &Progress) -> Result<Tally, Error> {
        Err(Error::NotBuilt)
    }
}

#[derive(Debug, Default)]
pub struct Progress {
    stop: Arc<AtomicBool>,
    finished: AtomicU64,
}

impl Progress {
    pub fn new(stop: Arc<AtomicBool>) -> Self {
        Self {
            stop,
            finished: AtomicU64::new(0),
        }
    }
    pub fn finished(&self) -> u64 {
        self.finished.load(Ordering::Relaxed)
    }
}

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Tally {
    pub completed: u64,
    pub failed: u64,
    pub errors: BTreeMap<String, u64>,
    pub elapsed: Duration,
    pub cpu: Duration,
    pub median_latency: Option<Duration>,
}

impl Tally {
    pub fn write_spans(&self, out: &mut impl Write) -> io::Result<()> {
        Ok(())
    }
    pub fn write_keys(&self, out: &mut impl Write) -> io::Result<()> {
        Ok(())
    }
}
