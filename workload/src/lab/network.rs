//! The two hosts, their interfaces and their TCP settings.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;
use std::{fs, thread};

use smart_default::SmartDefault;
use tlsprof_dissect::{PerSide, Side};

use super::emulator::{Emulator, Impairments, LinkReport, Port};
use super::namespace::Namespace;
use super::netlink::{Mac, Netlink, RouteMetrics, VethEnd};
use super::{Error, failed_to, offload};

/// From the range that RFC 2544 sets aside for benchmarks.
const ADDRESSES: PerSide<Ipv4Addr> = PerSide {
    client: Ipv4Addr::new(198, 18, 0, 1),
    server: Ipv4Addr::new(198, 18, 0, 2),
};

const MACS: PerSide<Mac> = PerSide {
    client: [2, 0, 0, 0, 0, 1],
    server: [2, 0, 0, 0, 0, 2],
};

/// The emulator's interfaces, by the host that each faces.
const PORTS: PerSide<&str> = PerSide {
    client: "to-client",
    server: "to-server",
};

const SYSCTLS: [(&str, &str); 6] = [
    // Each connection starts afresh, whatever the last one learned of the path.
    ("ipv4/tcp_no_metrics_save", "1"),
    // Many quick connections must run out of neither ports nor room in the listen queue.
    ("ipv4/ip_local_port_range", "10000 65535"),
    ("ipv4/tcp_tw_reuse", "1"),
    ("ipv4/tcp_max_tw_buckets", "262144"),
    ("ipv4/tcp_max_syn_backlog", "65535"),
    ("core/somaxconn", "65535"),
];

/// The path between the two hosts, and what their kernels assume of it.
#[derive(Clone, Debug, PartialEq, SmartDefault)]
pub struct Path {
    #[default = 1500]
    pub mtu: u32,
    /// The initial congestion window in segments.
    #[default = 10]
    pub initcwnd: u32,
    /// The client's initial congestion window, if it differs.
    pub client_initcwnd: Option<u32>,
    /// The largest receive window that the client's TCP advertises.
    pub receive_window: Option<u32>,
    /// Whether segmentation offload stays on, so that one packet may hold many TCP segments.
    pub offload: bool,
    pub impairments: Impairments,
}

/// A client host and a server host, joined by a veth pair or through the emulator.
pub struct Network {
    hosts: PerSide<Namespace>,
    emulator: Option<(Emulator, Namespace)>,
    unset: Vec<&'static str>,
}

impl Network {
    /// Each host's only interface beside loopback.
    pub const INTERFACE: &str = "lab0";

    /// Where the server is to listen.
    pub const SERVER: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(ADDRESSES.server), 443);

    /// Builds the network, after [`gain_privileges`](super::gain_privileges). Until [`Self::arm`],
    /// the link delays packets but drops none.
    pub fn build(path: &Path, tcp_congestion: Option<&str>, seed: u64) -> Result<Self, Error> {
        let mut network = Self {
            hosts: PerSide {
                client: quiet_namespace()?,
                server: quiet_namespace()?,
            },
            emulator: None,
            unset: Vec::new(),
        };
        if path.impairments.is_none() {
            let ends = Side::BOTH.map(|side| network.veth_end(side));
            network.hosts.client.enter(|| join(ends, path.mtu))??;
        } else {
            let middle = quiet_namespace()?;
            let port = |side| middle.enter(|| network.attach(side, &middle, path))?;
            let ports = PerSide {
                client: port(Side::Client)?,
                server: port(Side::Server)?,
            };
            let emulator = Emulator::start(ports, &path.impairments, path.mtu, seed);
            network.emulator = Some((emulator.map_err(failed_to("start the emulator"))?, middle));
        }
        for side in Side::BOTH {
            network.unset = network.on(side, || configure(side, path, tcp_congestion))??;
        }
        Ok(network)
    }

    /// Runs `work` on one host. Sockets, threads and processes that it makes stay there.
    pub fn on<T: Send>(&self, side: Side, work: impl FnOnce() -> T + Send) -> Result<T, Error> {
        self.hosts[side].enter(work)
    }

    /// The sysctls that could not be set, as where a container mounts `/proc/sys` read-only.
    pub fn unset_sysctls(&self) -> &[&'static str] {
        &self.unset
    }

    /// Starts the losses and the scripted faults, with the next connection as the first.
    pub fn arm(&self) {
        if let Some((emulator, _)) = &self.emulator {
            emulator.arm();
        }
    }

    /// Waits, for a few seconds at most, until the last packets have crossed the link.
    pub fn settle(&self) {
        const PAUSE: Duration = Duration::from_millis(5);
        let idle = || self.emulator.as_ref().is_none_or(|(e, _)| e.is_idle());
        // The link must be idle twice in a row, because a host may be about to answer the last
        // packet.
        let mut was_idle = false;
        for _ in 0..1000 {
            let is_idle = idle();
            if was_idle && is_idle {
                return;
            }
            was_idle = is_idle;
            thread::sleep(PAUSE);
        }
    }

    /// Takes the network down, and says what the emulator did, if there was one.
    pub fn finish(self) -> Result<Option<LinkReport>, Error> {
        let report = self.emulator.map(|(emulator, _)| emulator.finish());
        report.transpose().map_err(failed_to("forward packets"))
    }

    fn veth_end(&self, side: Side) -> VethEnd<'_> {
        VethEnd {
            name: Self::INTERFACE,
            mac: MACS[side],
            namespace: &self.hosts[side],
        }
    }

    /// Joins a host to the emulator's namespace, from inside the latter.
    fn attach(&self, side: Side, middle: &Namespace, path: &Path) -> Result<Port, Error> {
        let facing = VethEnd {
            name: PORTS[side],
            mac: MACS[side.other()],
            namespace: middle,
        };
        join([facing, self.veth_end(side)], path.mtu)?;
        bring_up(PORTS[side], path)?;
        Port::open(PORTS[side], path.mtu, path.offload).map_err(failed_to("open a packet socket"))
    }
}

/// A namespace whose interfaces send no IPv6 announcements into the captures.
fn quiet_namespace() -> Result<Namespace, Error> {
    let namespace = Namespace::new().map_err(failed_to("make a namespace"))?;
    // This fails on a kernel without IPv6, which sends no announcements either.
    namespace.enter(|| set_sysctl("ipv6/conf/default/disable_ipv6", "1"))?;
    Ok(namespace)
}

fn set_sysctl(name: &str, value: &str) -> bool {
    fs::write(format!("/proc/sys/net/{name}"), value).is_ok()
}

fn netlink() -> Result<Netlink, Error> {
    Netlink::open().map_err(failed_to("open a netlink socket"))
}

fn join(ends: [VethEnd<'_>; 2], mtu: u32) -> Result<(), Error> {
    let joined = netlink()?.add_veth(ends, mtu);
    joined.map_err(|error| match error.raw_os_error() {
        Some(libc::EOPNOTSUPP) => Error::NoVeth,
        _ => failed_to("add a veth pair")(error),
    })
}

fn bring_up(interface: &str, path: &Path) -> Result<(), Error> {
    if !path.offload {
        offload::disable(interface).map_err(failed_to("turn offloads off"))?;
    }
    let up = netlink()?.set_up(interface);
    up.map_err(failed_to("bring an interface up"))
}

/// Sets up the host that the calling thread is on, and returns the sysctls that it could not set.
fn configure(
    side: Side,
    path: &Path,
    congestion: Option<&str>,
) -> Result<Vec<&'static str>, Error> {
    let (interface, peer) = (Network::INTERFACE, side.other());
    bring_up(interface, path)?;
    let netlink = netlink()?;
    netlink
        .set_up("lo")
        .and_then(|()| netlink.add_address(interface, ADDRESSES[side]))
        .and_then(|()| netlink.add_neighbour(interface, ADDRESSES[peer], MACS[peer]))
        .map_err(failed_to("set an address"))?;

    let for_client = |value: Option<u32>| value.filter(|_| side == Side::Client);
    let metrics = RouteMetrics {
        initcwnd: for_client(path.client_initcwnd).unwrap_or(path.initcwnd),
        receive_window: for_client(path.receive_window),
        congestion,
    };
    let routed = netlink.add_route(interface, ADDRESSES[peer], &metrics);
    routed.map_err(|error| {
        let unknown = congestion.and_then(unknown_congestion);
        unknown.unwrap_or_else(|| failed_to("add a route")(error))
    })?;

    let unset = SYSCTLS
        .iter()
        .filter(|(name, value)| !set_sysctl(name, value));
    Ok(unset.map(|(name, _)| *name).collect())
}

fn unknown_congestion(name: &str) -> Option<Error> {
    let available = fs::read_to_string("/proc/sys/net/ipv4/tcp_available_congestion_control");
    let available = available.ok()?;
    let available: Vec<_> = available.split_whitespace().collect();
    (!available.contains(&name)).then(|| Error::Congestion {
        name: name.to_owned(),
        available: available.join(", "),
    })
}
