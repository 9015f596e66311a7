//! This host's names and addresses, for an endpoint that runs on its own.

use std::net::{IpAddr, SocketAddr, UdpSocket};

use nix::ifaddrs::getifaddrs;

const LOOPBACK: &str = "lo";

/// The names and addresses by which a client may know a server that listens on `address`.
pub fn host_names(address: IpAddr) -> Vec<String> {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let mut names = vec!["localhost".to_owned(), host.trim().to_owned()];
    names.retain(|name| rustls::pki_types::DnsName::try_from(name.as_str()).is_ok());
    match address.is_unspecified() {
        true => names.extend(addresses().map(|(_, address)| address.to_string())),
        false => names.push(address.to_string()),
    }
    names.dedup();
    names
}

/// The interface that has this address, or else `any`.
pub fn interface_with(address: IpAddr) -> String {
    let owner = addresses().find(|(_, own)| *own == address);
    let otherwise = if address.is_loopback() {
        LOOPBACK
    } else {
        "any"
    };
    owner.map_or_else(|| otherwise.to_owned(), |(name, _)| name)
}

/// The interface by which packets go to `server`, or else `any`.
pub fn interface_towards(server: SocketAddr) -> String {
    // Connecting a UDP socket consults the routes, and sends nothing.
    let source = UdpSocket::bind(any_source(server)).and_then(|socket| {
        socket.connect(server)?;
        socket.local_addr()
    });
    match source {
        Ok(source) if source.ip() == server.ip() => LOOPBACK.to_owned(),
        source => interface_with(source.unwrap_or(any_source(server)).ip()),
    }
}

/// What to bind to, in order to reach `server` from whichever address and port.
pub(super) fn any_source(server: SocketAddr) -> SocketAddr {
    match server {
        SocketAddr::V4(_) => ([0u8; 4], 0).into(),
        SocketAddr::V6(_) => ([0u8; 16], 0).into(),
    }
}

fn addresses() -> impl Iterator<Item = (String, IpAddr)> {
    getifaddrs().into_iter().flatten().filter_map(|interface| {
        let address = interface.address?;
        let v4 = address.as_sockaddr_in().map(|v4| v4.ip().into());
        let v6 = address.as_sockaddr_in6().map(|v6| v6.ip().into());
        Some((interface.interface_name, v4.or(v6)?))
    })
}
