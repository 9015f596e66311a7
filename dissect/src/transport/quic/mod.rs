//! QUIC versions 1 and 2 (RFC 9000, 9001 and 9369): from datagrams to what was observed of a
//! handshake. TLS and attribution are those of TCP.

mod annotate;
mod connection;
mod datagram;
mod frame;
mod header;
mod layout;
mod observe;
mod offload;
mod packets;
mod path;
mod protection;
mod response;
mod rules;
mod unfinished;

pub(crate) use path::Path;
pub(crate) use rules::Rules;
