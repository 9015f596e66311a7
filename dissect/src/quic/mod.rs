//! QUIC versions 1 and 2 (RFC 9000, 9001 and 9369): from datagrams to what was observed of a
//! handshake. TLS and attribution are those of TCP.

mod connection;
mod datagram;
mod frame;
mod header;
mod observe;
mod packets;
mod path;
mod protection;
mod response;
mod trace;

pub(crate) use path::Path;
