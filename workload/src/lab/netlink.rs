//! The five rtnetlink(7) requests that the lab needs, so that it needs no `ip` program.

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, OwnedFd};

use libc::{RT_SCOPE_LINK, RT_TABLE_MAIN, RTN_UNICAST, RTPROT_STATIC};
use nix::net::if_::if_nametoindex;
use nix::sys::socket::{self, AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType};

use super::namespace::Namespace;

// From linux/veth.h and linux/rtnetlink.h, which the libc crate does not cover.
const VETH_INFO_PEER: u16 = 1;
const RTAX_WINDOW: u16 = 3;
const RTAX_INITCWND: u16 = 11;
const RTAX_CC_ALGO: u16 = 16;

const HEADER_BYTES: usize = 16;
const INET: u8 = libc::AF_INET as u8;
const CREATE: i32 = libc::NLM_F_CREATE | libc::NLM_F_EXCL;

pub(super) type Mac = [u8; 6];

/// One end of a veth pair.
pub(super) struct VethEnd<'a> {
    pub(super) name: &'a str,
    pub(super) mac: Mac,
    pub(super) namespace: &'a Namespace,
}

/// What TCP takes from the route to its peer.
pub(super) struct RouteMetrics<'a> {
    pub(super) initcwnd: u32,
    pub(super) receive_window: Option<u32>,
    /// The route may name any algorithm; the sysctl, in a namespace, only the "allowed" ones.
    pub(super) congestion: Option<&'a str>,
}

/// A routing socket in the namespace of the thread that opened it.
pub(super) struct Netlink(OwnedFd);

impl Netlink {
    pub(super) fn open() -> io::Result<Self> {
        Ok(Self(socket::socket(
            AddressFamily::Netlink,
            SockType::Raw,
            SockFlag::SOCK_CLOEXEC,
            SockProtocol::NetlinkRoute,
        )?))
    }

    pub(super) fn add_veth(&self, [near, far]: [VethEnd<'_>; 2], mtu: u32) -> io::Result<()> {
        let describe = |end: VethEnd<'_>| {
            let namespace = end.namespace.0.as_raw_fd();
            Body::link(0, 0)
                .text(libc::IFLA_IFNAME, end.name)
                .with(libc::IFLA_ADDRESS, &end.mac)
                .with(libc::IFLA_MTU, &mtu.to_ne_bytes())
                .with(libc::IFLA_NET_NS_FD, &namespace.to_ne_bytes())
        };
        let peer = Body::default().with(VETH_INFO_PEER, &describe(far).0);
        let info = Body::default()
            .text(libc::IFLA_INFO_KIND, "veth")
            .with(libc::IFLA_INFO_DATA, &peer.0);
        let body = describe(near).with(libc::IFLA_LINKINFO, &info.0);
        self.request(libc::RTM_NEWLINK, CREATE, body)
    }

    pub(super) fn set_up(&self, interface: &str) -> io::Result<()> {
        let body = Body::link(if_nametoindex(interface)?, libc::IFF_UP as u32);
        self.request(libc::RTM_NEWLINK, 0, body)
    }

    pub(super) fn add_address(&self, interface: &str, address: Ipv4Addr) -> io::Result<()> {
        let ifaddrmsg = [
            [INET, 32, 0, libc::RT_SCOPE_UNIVERSE],
            if_nametoindex(interface)?.to_ne_bytes(),
        ];
        let body = Body(ifaddrmsg.concat())
            .with(libc::IFA_LOCAL, &address.octets())
            .with(libc::IFA_ADDRESS, &address.octets());
        self.request(libc::RTM_NEWADDR, CREATE, body)
    }

    /// A permanent entry, so that no handshake waits for ARP.
    pub(super) fn add_neighbour(&self, interface: &str, ip: Ipv4Addr, mac: Mac) -> io::Result<()> {
        let state = libc::NUD_PERMANENT.to_ne_bytes();
        let ndmsg = [
            [INET, 0, 0, 0],
            if_nametoindex(interface)?.to_ne_bytes(),
            [state[0], state[1], 0, 0],
        ];
        let body = Body(ndmsg.concat())
            .with(libc::NDA_DST, &ip.octets())
            .with(libc::NDA_LLADDR, &mac);
        self.request(libc::RTM_NEWNEIGH, CREATE, body)
    }

    pub(super) fn add_route(
        &self,
        interface: &str,
        peer: Ipv4Addr,
        wanted: &RouteMetrics<'_>,
    ) -> io::Result<()> {
        let mut metrics = Body::default().with(RTAX_INITCWND, &wanted.initcwnd.to_ne_bytes());
        if let Some(bytes) = wanted.receive_window {
            metrics = metrics.with(RTAX_WINDOW, &bytes.to_ne_bytes());
        }
        if let Some(name) = wanted.congestion {
            metrics = metrics.text(RTAX_CC_ALGO, name);
        }
        let rtmsg = [
            [INET, 32, 0, 0],
            [RT_TABLE_MAIN, RTPROT_STATIC, RT_SCOPE_LINK, RTN_UNICAST],
            [0; 4],
        ];
        let body = Body(rtmsg.concat())
            .with(libc::RTA_DST, &peer.octets())
            .with(libc::RTA_OIF, &if_nametoindex(interface)?.to_ne_bytes())
            .with(libc::RTA_METRICS, &metrics.0);
        self.request(libc::RTM_NEWROUTE, CREATE, body)
    }

    fn request(&self, kind: u16, flags: i32, body: Body) -> io::Result<()> {
        let flags = (libc::NLM_F_REQUEST | libc::NLM_F_ACK | flags) as u16;
        let length = (HEADER_BYTES + body.0.len()) as u32;
        let mut message = length.to_ne_bytes().to_vec();
        message.extend(kind.to_ne_bytes());
        message.extend(flags.to_ne_bytes());
        message.resize(HEADER_BYTES, 0);
        message.extend(body.0);
        socket::send(self.0.as_raw_fd(), &message, MsgFlags::empty())?;

        // The answer is a header and a negated errno, then an echo that may be cut off.
        let mut answer = [0; HEADER_BYTES + 4];
        socket::recv(self.0.as_raw_fd(), &mut answer, MsgFlags::empty())?;
        let [.., a, b, c, d] = answer;
        match i32::from_ne_bytes([a, b, c, d]) {
            0 => Ok(()),
            negated => Err(io::Error::from_raw_os_error(-negated)),
        }
    }
}

/// A fixed part, then attributes.
#[derive(Default)]
struct Body(Vec<u8>);

impl Body {
    /// An `ifinfomsg` that sets `flags`.
    fn link(index: u32, flags: u32) -> Self {
        Self([0, index, flags, flags].map(u32::to_ne_bytes).concat())
    }

    fn with(mut self, kind: u16, value: &[u8]) -> Self {
        self.0.extend((4 + value.len() as u16).to_ne_bytes());
        self.0.extend(kind.to_ne_bytes());
        self.0.extend(value);
        self.0.resize(self.0.len().next_multiple_of(4), 0);
        self
    }

    fn text(self, kind: u16, text: &str) -> Self {
        self.with(kind, format!("{text}\0").as_bytes())
    }
}
