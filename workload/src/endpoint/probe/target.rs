//! What is probed.

use std::net::SocketAddr;

use rustls::pki_types::ServerName;
use tlsprof_dissect::Transport;

use super::preamble::{ProxyHeader, Starttls};
use crate::Error;

/// One address of a server, and how TLS begins there.
#[derive(Clone, Debug)]
pub struct Target {
    pub address: SocketAddr,
    /// The server name to send. For an IP address, none is sent.
    pub name: String,
    pub transport: Transport,
    pub starttls: Option<Starttls>,
    pub proxy_header: Option<ProxyHeader>,
}

impl Target {
    pub fn sends_name(&self) -> bool {
        matches!(server_name(&self.name), Ok(ServerName::DnsName(_)))
    }
}

/// Fails unless `name` can be a [`Target`]'s.
pub fn check_name(name: &str) -> Result<(), Error> {
    server_name(name).map(drop)
}

pub(super) fn server_name(name: &str) -> Result<ServerName<'static>, Error> {
    ServerName::try_from(name.to_owned()).map_err(|_| Error::ServerName(name.to_owned()))
}
