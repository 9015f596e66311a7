//! What `serve` and `load` have in common. Each runs one endpoint of `run` on a real host.

mod capture;

mod totals;

use std::net::{SocketAddr, ToSocketAddrs};

use anyhow::{Context, anyhow};
use tlsprof_workload::endpoint::Settings;
use tlsprof_workload::scenario::Setup;

use super::flags::Flags;

pub(super) use capture::RecordArgs;
pub(super) use totals::Totals;

pub(super) fn settings(Flags(given): &Flags) -> anyhow::Result<Settings> {
    let mut setup = Setup::default();
    for (name, text) in given {
        setup
            .set(name, text)
            .map_err(|why| anyhow!("--{name}: {why}"))?;
    }
    let has = |wanted| given.iter().any(|(name, _)| *name == wanted);
    let mut settings = setup.endpoints;
    settings.other_groups = !has("kx");
    settings.congestion_by_socket = has("congestion");
    settings.check().map_err(|why| anyhow!("--{why}"))?;
    Ok(settings)
}

/// Reads `HOST`, `HOST:PORT`, `IPV6` or `[IPV6]:PORT`.
pub(super) fn split_host_and_port(text: &str, default_port: u16) -> anyhow::Result<(&str, u16)> {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => {
            (host, port.parse().ok())
        }
        _ => (text, Some(default_port)),
    };
    let port = port.with_context(|| format!("{text:?} is not HOST or HOST:PORT"))?;
    Ok((host.trim_matches(['[', ']']), port))
}

/// The host and its address. A name with both kinds of address resolves to IPv4, so that `serve`
/// and `load` agree on what `localhost` is.
pub(super) fn resolve(text: &str, default_port: u16) -> anyhow::Result<(&str, SocketAddr)> {
    let (host, port) = split_host_and_port(text, default_port)?;
    let unknown = || format!("cannot resolve {host:?}");
    let addresses = (host, port).to_socket_addrs().with_context(unknown)?;
    let address = addresses.min_by_key(SocketAddr::is_ipv6);
    Ok((host, address.with_context(unknown)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form_of_address() {
        let address = |text| {
            resolve(text, 443)
                .map(|(_, address)| address.to_string())
                .ok()
        };
        assert_eq!(address("127.0.0.1").unwrap(), "127.0.0.1:443");
        assert_eq!(address("localhost:8443").unwrap(), "127.0.0.1:8443");
        assert_eq!(address("::1").unwrap(), "[::1]:443");
        assert_eq!(address("[::1]:8443").unwrap(), "[::1]:8443");
        assert_eq!(address("https://localhost/"), None);
    }
}
