//! Connections that end before any ClientHello.

use super::connection::Connection;
use crate::base::offset::Offset;
use crate::base::thresholds::HANG;
use crate::base::time::Nanos;
use crate::decode::packet::is_tls_port;
use crate::model::{PerSide, Side};
use crate::transport::Unopened;

impl Connection {
    /// How it ended, if it was meant for TLS and has no row.
    pub(crate) fn unopened(&self) -> Unopened {
        let mut unopened = Unopened {
            empty: u64::from(self.is_empty()),
            ..Unopened::default()
        };
        if self.tls.is_some() {
            return unopened;
        }
        let PerSide { client, server } = &self.log.directions;
        let request = self.streams.client.bytes();
        if request.starts_with(b"CONNECT ") {
            match last_status(self.streams.server.bytes()) {
                Some(status @ 300..) => unopened.connect_refused = [(status, 1)].into(),
                Some(_) => {}
                None => unopened.connect_unanswered = u64::from(self.is_request_unanswered()),
            }
        } else if is_tls_port(self.ends.server.port()) {
            let is_unopened =
                client.syn.is_some() && server.syn.is_none() && client.acked == Offset::ZERO;
            let is_refused =
                server.packets > 0 && self.was_reset() || !self.related_traffic.reports.is_empty();
            unopened.refused = u64::from(is_unopened && is_refused);
            unopened.unanswered = u64::from(is_unopened && !is_refused && client.packets > 1);
            unopened.plain_http = u64::from(is_http_request(request));
        }
        unopened
    }

    /// Rule: a connection to a TLS port that closes soon and without a byte only tested the port.
    pub(super) fn is_empty(&self) -> bool {
        self.silence().is_some_and(|silence| silence < HANG) && self.has_closed()
    }

    /// Rule: on one that stays silent for long, each side waits for the other.
    pub(super) fn lacks_hello(&self) -> bool {
        self.silence().is_some_and(|silence| silence >= HANG)
    }

    /// How long a connection to a TLS port was open, if its sequence numbers show that the client
    /// sent nothing. A server may end such a connection with an alert.
    fn silence(&self) -> Option<Nanos> {
        let PerSide { client, server } = &self.log.directions;
        let has_only_alert = self.tls.as_ref().is_some_and(|tls| tls.session.has_alert());
        let may_be_silent = client.highest <= Offset::FIRST
            && (server.highest <= Offset::FIRST || has_only_alert)
            && client.syn.and(server.syn).is_some()
            && is_tls_port(self.ends.server.port());
        if !may_be_silent {
            return None;
        }
        let own = || {
            self.log
                .packets()
                .filter(|packet| packet.from == Side::Client)
        };
        // A FIN takes one sequence number.
        let shows_missed_data = |side: Side| {
            let mut packets = self.log.packets().filter(|packet| packet.from == side);
            let end = self.log.directions[side].highest + 1;
            packets.any(|packet| packet.start > end)
                || self.log.directions[side.other()].acked > end
        };
        let usual_ttl = own().next()?.ttl;
        if Side::BOTH.into_iter().any(shows_missed_data)
            || own().any(|packet| packet.ttl != usual_ttl && packet.is_reset())
        {
            return None;
        }
        let opened = own().find(|packet| packet.acknowledges() || packet.is_reset())?;
        let ending = self
            .log
            .packets()
            .find(|packet| packet.closes.is_some() || packet.has_data());
        let until = ending.map_or(self.related_traffic.watched_until, |packet| packet.at);
        Some(until.since(opened.at))
    }

    /// The capture holds both directions, and went on for long enough to show an answer.
    fn is_request_unanswered(&self) -> bool {
        let PerSide { client, server } = &self.log.directions;
        let sent = self.log.packets().find(|packet| packet.has_data());
        let is_overdue =
            sent.is_some_and(|sent| self.related_traffic.watched_until.since(sent.at) >= HANG);
        server.packets > 0 && client.acked <= Offset::FIRST + 1 && (self.has_closed() || is_overdue)
    }

    fn has_closed(&self) -> bool {
        self.log.packets().any(|packet| packet.closes.is_some())
    }
}

/// A client may ask again on the same connection, with credentials.
fn last_status(responses: &[u8]) -> Option<u16> {
    responses
        .windows(b"HTTP/1.1 200".len())
        .rev()
        .find_map(|line| {
            let digits = line.strip_prefix(b"HTTP/1.")?.get(2..)?;
            str::from_utf8(digits).ok()?.parse().ok()
        })
}

fn is_http_request(bytes: &[u8]) -> bool {
    let line = bytes
        .split(|&byte| byte == b'\r')
        .next()
        .unwrap_or_default();
    line.ends_with(b" HTTP/1.1") || line.ends_with(b" HTTP/1.0")
}
