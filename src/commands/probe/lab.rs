//! `--lab`: runs tlsprof's own server behind the lab's link, to try the probe on a planted fault.

use std::path::{Path, PathBuf};

use anyhow::Context;
use tlsprof_dissect::{Key, Side, Transport};
use tlsprof_workload::endpoint::{Credentials, Server};
use tlsprof_workload::lab::{Network, gain_privileges};
use tlsprof_workload::scenario::{Point, Setup};

use crate::lab::credential_files;

pub(super) struct Lab(Setup);

impl Lab {
    /// Call this before any thread starts.
    pub(super) fn enter(
        settings: &[(String, String)],
        transport: Option<Transport>,
    ) -> anyhow::Result<Self> {
        let flags = settings.iter().map(|(key, value)| (&**key, &**value));
        let transport = transport.map(|transport| ("transport", transport.name()));
        let mut setup = Point::of(flags.chain(transport)).context("--lab")?.setup;
        // As with `serve`, the server has every group unless one is named.
        let names_group = |(key, _): &(String, _)| key.trim().eq_ignore_ascii_case("kx");
        setup.endpoints.other_groups = !settings.iter().any(names_group);
        gain_privileges()?;
        Ok(Self(setup))
    }

    pub(super) fn transport(&self) -> Transport {
        self.0.endpoints.transport
    }

    pub(super) fn files_read(&self) -> impl Iterator<Item = &PathBuf> {
        credential_files(&self.0.endpoints)
    }

    /// Builds the network, and runs `work` on the client's host while the server serves.
    pub(super) fn on_client<T: Send>(&self, work: impl FnOnce() -> T + Send) -> anyhow::Result<T> {
        let (setup, settings) = (&self.0, &self.0.endpoints);
        let credentials = Credentials::prepare(settings)?;
        let network = Network::build(&setup.path, setup.tcp_congestion(), settings.seed)?;
        let log = Path::new("/dev/null");
        let start = || Server::start(settings, &credentials, Network::SERVER, log);
        let server = network.on(Side::Server, start)??;
        network.arm();
        let result = network.on(Side::Client, work)?;
        server.stop();
        network.finish()?;
        Ok(result)
    }
}

pub(super) fn parse_setting(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text
        .split_once('=')
        .ok_or("write KEY=VALUE, as in black-hole=1400")?;
    Ok((key.to_owned(), value.to_owned()))
}
