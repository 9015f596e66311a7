//! TLS over TCP: from a connection's segments to what was observed of its handshake.

mod before_hello;
mod bytes;
mod connection;
mod counters;
mod exchange;
mod log;
mod observe;
mod preamble;
mod response;
mod rules;
mod segment_size;
mod sender;
mod stuck;
mod tds;
mod trace;

pub(crate) use connection::Connection;
pub(crate) use response::Response;
pub(crate) use rules::Rules;
