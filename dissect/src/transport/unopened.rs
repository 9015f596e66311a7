//! Connections that were meant for TLS and began no handshake. They have no row, so they are counted.

use std::collections::BTreeMap;

/// How many connections ended in each way before their ClientHello.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unopened {
    /// SYNs to a TLS port.
    pub unanswered: u64,
    /// By a reset or by ICMP.
    pub refused: u64,
    /// Connections to a TLS port that closed soon and without a byte, as health checks do.
    pub empty: u64,
    /// Connections to a TLS port on which the client sent plain HTTP.
    pub plain_http: u64,
    /// By the status, of three digits, with which a proxy refused CONNECT.
    pub connect_refused: BTreeMap<u16, u64>,
    pub connect_unanswered: u64,
}

impl std::ops::AddAssign for Unopened {
    fn add_assign(&mut self, other: Self) {
        self.unanswered += other.unanswered;
        self.refused += other.refused;
        self.empty += other.empty;
        self.plain_http += other.plain_http;
        self.connect_unanswered += other.connect_unanswered;
        for (status, count) in other.connect_refused {
            *self.connect_refused.entry(status).or_default() += count;
        }
    }
}
