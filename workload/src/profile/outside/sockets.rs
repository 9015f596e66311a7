//! What sock_diag(7) tells any user about the TCP sockets of a network namespace.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};

use nix::sys::socket::{self, AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType};

// From linux/sock_diag.h, linux/inet_diag.h and net/tcp_states.h, which the libc crate lacks.
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const INET_DIAG_INFO: u16 = 2;
const ESTABLISHED: u8 = 1;
const SYN_RECV: u8 = 3;
const CLOSE_WAIT: u8 = 8;
const LISTEN: u8 = 10;

const HEADER_BYTES: usize = 16;
/// Of `inet_diag_req_v2` and `inet_diag_msg`.
const REQUEST_BYTES: usize = 56;
const REPLY_BYTES: usize = 72;
/// The replies to this many requests fit in the socket's buffer.
const AT_ONCE: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Ends {
    pub(super) server: SocketAddr,
    pub(super) client: SocketAddr,
}

/// The server's socket of a connection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Socket {
    /// The kernel has not made the socket, as when the listen queue is full, or has freed it.
    Absent,
    Open(Counters),
    Closed,
}

/// Bytes since the connection began.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Counters {
    pub(super) is_accepted: bool,
    pub(super) received: u64,
    pub(super) read: u64,
    pub(super) written: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Listener {
    pub(super) address: SocketAddr,
    pub(super) inode: u32,
}

/// It answers for the network namespace of the thread that opened it.
pub(super) struct Sockets {
    netlink: OwnedFd,
    buffer: Vec<u8>,
}

impl Sockets {
    pub(super) fn open() -> io::Result<Self> {
        let (family, protocol) = (AddressFamily::Netlink, SockProtocol::NetlinkSockDiag);
        Ok(Self {
            netlink: socket::socket(family, SockType::Raw, SockFlag::SOCK_CLOEXEC, protocol)?,
            buffer: vec![0; 32 << 10],
        })
    }

    /// Each connection is one lookup in the kernel's hash table, however many others are open.
    pub(super) fn look_up(&mut self, connections: &[Ends]) -> io::Result<Vec<Socket>> {
        let mut sockets = Vec::with_capacity(connections.len());
        for some in connections.chunks(AT_ONCE) {
            let mut requests = Vec::with_capacity(AT_ONCE * (HEADER_BYTES + REQUEST_BYTES));
            for ends in some {
                requests.extend_from_slice(&lookup(ends));
            }
            self.send(&requests)?;
            for _ in some {
                let reply = messages(self.receive()?).next();
                let found = reply.filter(|&(kind, _)| kind == SOCK_DIAG_BY_FAMILY);
                sockets.push(found.map_or(Socket::Absent, |(_, body)| socket_of(body)));
            }
        }
        Ok(sockets)
    }

    /// The kernel keeps listeners in a table of their own, so this does not visit any connection.
    pub(super) fn listeners(&mut self) -> io::Result<Vec<Listener>> {
        let mut listeners = Vec::new();
        for family in [libc::AF_INET, libc::AF_INET6] {
            self.send(&request(family, libc::NLM_F_DUMP, 1 << LISTEN))?;
            'dump: loop {
                for (kind, body) in messages(self.receive()?) {
                    if kind == SOCK_DIAG_BY_FAMILY {
                        listeners.extend(listener_of(body));
                        continue;
                    }
                    // The last message holds the dump's status. A kernel may lack IPv6.
                    match field(body, 0).map(i32::from_ne_bytes) {
                        Some(status @ ..0) if family == libc::AF_INET => {
                            return Err(io::Error::from_raw_os_error(-status));
                        }
                        _ => break 'dump,
                    }
                }
            }
        }
        Ok(listeners)
    }

    fn send(&self, requests: &[u8]) -> nix::Result<usize> {
        socket::send(self.netlink.as_raw_fd(), requests, MsgFlags::empty())
    }

    /// The kernel replies within `send`, or within the `recv` before, so there is never a wait.
    fn receive(&mut self) -> nix::Result<&[u8]> {
        let netlink = self.netlink.as_raw_fd();
        let length = socket::recv(netlink, &mut self.buffer, MsgFlags::MSG_DONTWAIT)?;
        Ok(&self.buffer[..length])
    }
}

type Request = [u8; HEADER_BYTES + REQUEST_BYTES];

fn request(family: i32, flags: i32, states: u32) -> Request {
    let mut bytes = [0; HEADER_BYTES + REQUEST_BYTES];
    bytes[..4].copy_from_slice(&(size_of::<Request>() as u32).to_ne_bytes());
    bytes[4..6].copy_from_slice(&SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    bytes[6..8].copy_from_slice(&((libc::NLM_F_REQUEST | flags) as u16).to_ne_bytes());
    (bytes[16], bytes[17]) = (family as u8, libc::IPPROTO_TCP as u8);
    bytes[20..24].copy_from_slice(&states.to_ne_bytes());
    bytes
}

fn lookup(ends: &Ends) -> Request {
    let family = match ends.server {
        SocketAddr::V4(_) => libc::AF_INET,
        SocketAddr::V6(_) => libc::AF_INET6,
    };
    let mut bytes = request(family, 0, u32::MAX);
    bytes[18] = 1 << (INET_DIAG_INFO - 1);
    for (end, port_at, address_at) in [(ends.server, 24, 28), (ends.client, 26, 44)] {
        bytes[port_at..][..2].copy_from_slice(&end.port().to_be_bytes());
        match end.ip() {
            IpAddr::V4(ip) => bytes[address_at..][..4].copy_from_slice(&ip.octets()),
            IpAddr::V6(ip) => bytes[address_at..][..16].copy_from_slice(&ip.octets()),
        }
    }
    // `INET_DIAG_NOCOOKIE`
    bytes[64..].fill(0xff);
    bytes
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

/// The type and the body of each message in a datagram.
fn messages(mut bytes: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let length = u32::from_ne_bytes(field(bytes, 0)?) as usize;
        let kind = u16::from_ne_bytes(field(bytes, 4)?);
        let body = bytes.get(HEADER_BYTES..length)?;
        bytes = bytes.get(length.next_multiple_of(4)..).unwrap_or_default();
        Some((kind, body))
    })
}

fn socket_of(reply: &[u8]) -> Socket {
    match reply.get(1) {
        // Without a connection, the lookup finds the listener that would take one.
        Some(&(LISTEN | SYN_RECV)) => Socket::Absent,
        Some(&(ESTABLISHED | CLOSE_WAIT)) => counters(reply).map_or(Socket::Closed, Socket::Open),
        _ => Socket::Closed,
    }
}

fn counters(reply: &[u8]) -> Option<Counters> {
    let mut attributes = reply.get(REPLY_BYTES..)?;
    while u16::from_ne_bytes(field(attributes, 2)?) != INET_DIAG_INFO {
        let length = usize::from(u16::from_ne_bytes(field(attributes, 0)?));
        attributes = attributes.get(length.max(4).next_multiple_of(4)..)?;
    }
    // `tcp_info`, which has had all these fields since Linux 4.19.
    let info = &attributes[4..];
    let long = |offset| field(info, offset).map(u64::from_ne_bytes);
    let (received, sent, retransmitted) = (long(128)?, long(200)?, long(208)?);
    let unsent = u32::from_ne_bytes(field(info, 144)?);
    let unread = u32::from_ne_bytes(field(reply, 56)?);
    Some(Counters {
        is_accepted: field(reply, 68)? != [0; 4],
        received,
        read: received.saturating_sub(unread.into()),
        written: sent.saturating_sub(retransmitted) + u64::from(unsent),
    })
}

fn listener_of(reply: &[u8]) -> Option<Listener> {
    let ip = match i32::from(*reply.first()?) {
        libc::AF_INET => IpAddr::from(field::<4>(reply, 8)?),
        _ => IpAddr::from(field::<16>(reply, 8)?).to_canonical(),
    };
    Some(Listener {
        address: SocketAddr::new(ip, u16::from_be_bytes(field(reply, 4)?)),
        inode: u32::from_ne_bytes(field(reply, 68)?),
    })
}
