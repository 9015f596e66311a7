//! Post-quantum handshakes on demand, and the lab network.

pub mod endpoint;
