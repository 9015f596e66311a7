//! One handshake over QUIC.

mod session;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quinn_proto::crypto::rustls::QuicClientConfig;
use quinn_proto::{ClientConfig, Connection, ConnectionError, ConnectionHandle, Endpoint, Event};

use super::attempt::{Attempt, Ending, Shape, Stage};
use super::deadline::Deadline;
use super::hello::Hello;
use super::target::Target;
use crate::endpoint::interfaces::any_source;
use crate::endpoint::quic::{self, DATAGRAM_BYTES, H3_NO_ERROR, Port};
use crate::endpoint::{Error, Settings};
use session::{Record, Recorded};

/// Until it has validated the client's address, a server sends at most this many times the bytes
/// that it received (RFC 9000 §8).
const AMPLIFICATION_FACTOR: u64 = 3;
/// Servers stop within one datagram of that limit, some before it and some after.
const LARGEST_DATAGRAM_BYTES: u64 = 1500;
/// How long a server at that limit must be silent. This is a judgement call.
const SILENCE_AT_LIMIT: Duration = Duration::from_millis(250);
/// The first of the error codes that carry a TLS alert (RFC 9001 §4.8).
const CRYPTO_ERROR: u64 = 0x100;

pub(super) fn attempt(
    target: &Target,
    hello: Hello,
    mut deadline: Deadline<'_>,
) -> Result<Attempt, Error> {
    let failed = |error: &dyn std::error::Error| Error::Tls(error.to_string());
    let record = Record::default();
    let tls = QuicClientConfig::try_from(hello.config).map_err(|error| failed(&error))?;
    let mut config = ClientConfig::new(Arc::new(Recorded(Arc::new(tls), record.clone())));
    config.transport_config(quic::transport_config(&Settings {
        timeout: deadline.timeout,
        ..Settings::default()
    }));
    let mut limits = Arc::unwrap_or_clone(quic::endpoint_config());
    if hello.shape.is_clamped() {
        (limits.max_udp_payload_size(DATAGRAM_BYTES)).map_err(|error| failed(&error))?;
    }

    let mut attempt = Attempt::new(hello.shape);
    let endpoint = Endpoint::new(Arc::new(limits), None, false, None);
    let opened = Port::bind(any_source(target.address), endpoint)
        .and_then(|port| port.socket.connect(target.address).map(|()| port));
    let mut port = match opened {
        Ok(port) => port,
        Err(error) => {
            let ending = Ending::of_opening(&error);
            return Ok(Attempt { ending, ..attempt });
        }
    };
    let name = hello.name.to_str();
    let started = (port.endpoint).connect(Instant::now(), config, target.address, &name);
    let (handle, connection) = started.map_err(|error| failed(&error))?;
    let mut exchange = Exchange {
        port,
        handle,
        connection,
        record: record.clone(),
        last_datagram_at: Instant::now(),
    };

    let began = Instant::now();
    deadline.restart();
    let result = exchange.run(&mut attempt, deadline);
    attempt.time = began.elapsed();
    let was_answered = exchange.connection.stats().udp_rx.datagrams > 0;
    exchange.close();

    let seen = record.seen();
    attempt.stage = match result {
        Ok(Ending::Complete) => Stage::Finished,
        _ if seen.hellos.latest.is_some() => Stage::ServerHello,
        _ if was_answered => Stage::HelloAcknowledged,
        _ => Stage::HelloSent,
    };
    attempt.ending = result.unwrap_or_else(|error| Ending::of(&error, attempt.stage));
    attempt.hello_bytes = seen.hello_bytes;
    attempt.version = seen.hellos.latest.map(|hello| hello.version);
    attempt.group = seen.hellos.latest.and_then(|hello| hello.group);
    attempt.quic_retry = seen.retry_at.map(|at| at - began);
    attempt.hello_retry = (seen.hellos.retry_at).map(|at| at - seen.retry_at.unwrap_or(began));
    attempt.chain = hello.witness.chain();
    Ok(attempt)
}

struct Exchange {
    port: Port,
    handle: ConnectionHandle,
    connection: Connection,
    record: Record,
    last_datagram_at: Instant,
}

impl Exchange {
    /// A server that never hears from the client again either finishes its flight, or stops at the
    /// amplification limit. Withholding the ACKs thus shows a stall on a path of any RTT.
    fn run(&mut self, attempt: &mut Attempt, mut deadline: Deadline<'_>) -> io::Result<Ending> {
        let mut withholds = matches!(
            attempt.shape,
            Shape::ClassicalUnacknowledged | Shape::HybridUnacknowledged
        );
        self.transmit()?;
        attempt.hello_datagrams = Some(self.connection.stats().udp_tx.datagrams);
        let mut hellos_sent = 1;
        loop {
            let timer = self.connection.poll_timeout().filter(|_| !withholds);
            self.port.sleep(timer);
            if self.port.receive_for(&mut self.connection)? {
                self.last_datagram_at = Instant::now();
            }
            if let Some(ending) = self.ending(attempt.shape) {
                if withholds && ending == Ending::Complete {
                    attempt.amplification_stall = Some(false);
                }
                return Ok(ending);
            }
            if withholds && let Some(is_stalled) = self.stall(deadline.timeout) {
                attempt.amplification_stall = is_stalled;
                withholds = false;
                deadline.restart();
            }
            deadline.check()?;
            let hellos_due = self.hellos_due();
            if !withholds || hellos_due > hellos_sent {
                self.transmit()?;
                hellos_sent = hellos_due;
            }
        }
    }

    /// A Retry and a HelloRetryRequest each call for another ClientHello.
    fn hellos_due(&self) -> usize {
        let seen = self.record.seen();
        1 + seen.retry_at.iter().chain(&seen.hellos.retry_at).count()
    }

    /// Once the server has stopped in mid-flight, whether the amplification limit is the cause. If
    /// the server stopped short of the limit, a datagram may have been lost, and that is unknown.
    fn stall(&self, timeout: Duration) -> Option<Option<bool>> {
        let stats = self.connection.stats();
        let (received, limit) = (
            stats.udp_rx.bytes,
            AMPLIFICATION_FACTOR * stats.udp_tx.bytes,
        );
        let is_validated = self.record.seen().retry_at.is_some();
        let silence = self.last_datagram_at.elapsed();
        if is_validated || received >= limit + LARGEST_DATAGRAM_BYTES {
            Some(Some(false))
        } else if received + LARGEST_DATAGRAM_BYTES > limit {
            (silence >= SILENCE_AT_LIMIT.min(timeout / 3)).then_some(Some(true))
        } else {
            (silence >= timeout / 3).then_some(None)
        }
    }

    fn ending(&mut self, shape: Shape) -> Option<Ending> {
        if shape.ends_at_server_hello() && self.record.seen().hellos.latest.is_some() {
            return Some(Ending::Answered);
        }
        std::iter::from_fn(|| self.connection.poll()).find_map(|event| match event {
            Event::Connected => Some(Ending::Complete),
            Event::ConnectionLost { reason } => Some(ending_of(reason)),
            _ => None,
        })
    }

    fn transmit(&mut self) -> io::Result<()> {
        self.port.transmit(self.handle, &mut self.connection)
    }

    /// Sends the Finished and then the close, so that the server logs no error. The handshake is
    /// over, so a failure is ignored.
    fn close(mut self) {
        let _ = self.transmit();
        (self.connection).close(Instant::now(), H3_NO_ERROR.into(), Default::default());
        let _ = self.transmit();
    }
}

fn ending_of(error: ConnectionError) -> Ending {
    match error {
        ConnectionError::ConnectionClosed(close) => {
            let alert = u64::from(close.error_code).checked_sub(CRYPTO_ERROR);
            match alert.and_then(|alert| alert.try_into().ok()) {
                Some(alert) => Ending::Alert(alert),
                None => Ending::Error(format!("closed with {:?}", close.error_code)),
            }
        }
        ConnectionError::ApplicationClosed(_) => Ending::Closed,
        ConnectionError::Reset => Ending::Reset,
        ConnectionError::TimedOut => Ending::TimedOut,
        other => Ending::Error(other.to_string()),
    }
}

#[cfg(test)]
mod tests;
