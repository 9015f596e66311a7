//! The QUIC server: one event loop over one socket.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use quinn_proto::crypto::rustls::QuicServerConfig;
use quinn_proto::{
    Connection, ConnectionEvent, ConnectionHandle, DatagramEvent, Dir, Endpoint, Event, Incoming,
    ServerConfig, StreamId, ValidationTokenConfig,
};

use super::{MAX_CONNECTIONS, Shared, too_many_connections};
use crate::endpoint::http::Responder;
use crate::endpoint::quic::{self, Port};
use crate::endpoint::retransmission;
use crate::endpoint::trace::{self, Op, Stretch, Trace, Wakeup, timed};

/// Datagrams read before the connections get their turns.
const BATCH: usize = 1024;

pub(super) struct QuicServer {
    port: Port,
    sessions: HashMap<ConnectionHandle, Session>,
    /// The sessions that have something to do, in order of arrival.
    ready: Vec<ConnectionHandle>,
    wakeup: Wakeup,
}

struct Session {
    /// Until the handshake's outcome is recorded.
    trace: Option<Trace>,
    timer: Option<Instant>,
    is_ready: bool,
    exchange: Exchange,
}

struct Exchange {
    connection: Connection,
    arrived: Vec<ConnectionEvent>,
    streams: Vec<Stream>,
}

struct Stream {
    id: StreamId,
    responder: Responder,
    request_ended: bool,
}

impl QuicServer {
    /// Fills in the port of `address` if that is 0.
    pub(super) fn bind(shared: &Shared, address: &mut SocketAddr) -> io::Result<Self> {
        let tls = QuicServerConfig::try_from(shared.tls.clone()).map_err(io::Error::other)?;
        let mut config = ServerConfig::with_crypto(Arc::new(tls));
        // A token would lift the amplification limit from the client's next handshake.
        let mut no_tokens = ValidationTokenConfig::default();
        no_tokens.sent(0);
        config
            .transport_config(quic::transport_config(&shared.settings))
            .validation_token_config(no_tokens);
        let endpoint = Endpoint::new(quic::endpoint_config(), Some(config.into()), false, None);
        let port = Port::bind(*address, endpoint)?;
        *address = port.socket.local_addr()?;
        Ok(Self {
            port,
            sessions: HashMap::new(),
            ready: Vec::new(),
            wakeup: Wakeup::default(),
        })
    }

    pub(super) fn run(mut self, shared: &Shared) {
        while !shared.is_stopped() {
            let timer = self.sessions.values().filter_map(|s| s.timer).min();
            self.wakeup.sleep(|| self.port.sleep(timer));
            let incoming = self.receive();
            let now = Instant::now();
            for (handle, session) in &mut self.sessions {
                if session.timer.is_some_and(|timer| timer <= now) {
                    session.wake(*handle, &self.wakeup, &mut self.ready);
                }
            }
            for handle in std::mem::take(&mut self.ready) {
                self.take_turn(handle, shared);
            }
            for (incoming, trace) in incoming {
                self.accept(incoming, trace, shared);
            }
        }
        for trace in self.sessions.into_values().filter_map(|s| s.trace) {
            let stopped = io::ErrorKind::Interrupted.into();
            shared.tally.record(trace, Err(stopped));
        }
    }

    /// Sorts the waiting datagrams by connection, and returns the datagrams that start a new
    /// connection.
    fn receive(&mut self) -> Vec<(Incoming, Trace)> {
        let mut new_connections = Vec::new();
        for _ in 0..BATCH {
            let (Ok(event), reading) = Stretch::record(|| self.port.receive()) else {
                break;
            };
            match event {
                Some(DatagramEvent::ConnectionEvent(handle, event)) => {
                    if let Some(session) = self.sessions.get_mut(&handle) {
                        session.wake(handle, &self.wakeup, &mut self.ready);
                        session.trace.iter_mut().for_each(|t| t.adopt(&reading));
                        session.exchange.arrived.push(event);
                    }
                }
                Some(DatagramEvent::NewConnection(incoming)) => {
                    let mut trace = Trace::default();
                    trace.woken_by(&self.wakeup);
                    trace.adopt(&reading);
                    new_connections.push((incoming, trace));
                }
                Some(DatagramEvent::Response(transmit)) => drop(self.port.send(&transmit)),
                None => {}
            }
        }
        new_connections
    }

    fn accept(&mut self, incoming: Incoming, mut trace: Trace, shared: &Shared) {
        let port = &mut self.port;
        if self.sessions.len() >= MAX_CONNECTIONS {
            port.endpoint.ignore(incoming);
            return shared.reject(too_many_connections(MAX_CONNECTIONS));
        }
        port.outgoing.clear();
        if shared.settings.quic_retry && incoming.may_retry() {
            if let Ok(transmit) = port.endpoint.retry(incoming, &mut port.outgoing) {
                // To the client, a Retry that cannot be sent is one more loss.
                let _ = port.send(&transmit);
            }
            return;
        }
        let accept = || {
            let accepted = port
                .endpoint
                .accept(incoming, Instant::now(), &mut port.outgoing, None);
            accepted.map_err(Box::new)
        };
        match trace.during(|| timed(Op::Quic, accept)) {
            Ok((handle, connection)) => {
                self.sessions
                    .insert(handle, Session::new(connection, trace));
                self.take_turn(handle, shared);
            }
            Err(refusal) => {
                // Sending the refusal is best effort. The error to report is the cause of the
                // refusal.
                let _ = refusal.response.map(|transmit| self.port.send(&transmit));
                let error = io::Error::other(refusal.cause);
                shared.tally.record(trace, Err(error));
            }
        }
    }

    fn take_turn(&mut self, handle: ConnectionHandle, shared: &Shared) {
        let Some(session) = self.sessions.get_mut(&handle) else {
            return;
        };
        let mut turn = || session.exchange.turn(handle, &mut self.port, shared);
        if let Some(trace) = &mut session.trace
            && let Some(outcome) = trace.during(&mut turn)
            && let Some(trace) = session.trace.take()
        {
            shared.tally.record(trace, outcome.map(|()| None));
        }
        if session.trace.is_none() {
            while Trace::ended().during(&mut turn).is_some() {}
        }
        let connection = &mut session.exchange.connection;
        (session.timer, session.is_ready) = (connection.poll_timeout(), false);
        if connection.is_drained() {
            self.sessions.remove(&handle);
        }
    }
}

impl Session {
    fn new(connection: Connection, trace: Trace) -> Self {
        Self {
            trace: Some(trace),
            timer: None,
            is_ready: false,
            exchange: Exchange {
                connection,
                arrived: Vec::new(),
                streams: Vec::new(),
            },
        }
    }

    fn wake(
        &mut self,
        handle: ConnectionHandle,
        wakeup: &Wakeup,
        ready: &mut Vec<ConnectionHandle>,
    ) {
        if !std::mem::replace(&mut self.is_ready, true) {
            self.trace.iter_mut().for_each(|t| t.woken_by(wakeup));
            ready.push(handle);
        }
    }
}

impl Exchange {
    /// A turn ends as soon as the handshake does, so that the outcome is recorded before the client
    /// learns it.
    fn turn(
        &mut self,
        handle: ConnectionHandle,
        port: &mut Port,
        shared: &Shared,
    ) -> Option<io::Result<()>> {
        let connection = &mut self.connection;
        timed(Op::Quic, || {
            self.arrived
                .drain(..)
                .for_each(|e| connection.handle_event(e));
            connection.handle_timeout(Instant::now());
        });
        let mut outcome = None;
        while let Some(event) = connection.poll() {
            outcome = outcome.or(match event {
                Event::Connected => Some(Ok(())),
                Event::ConnectionLost { reason } => Some(Err(io::Error::other(reason))),
                _ => None,
            });
        }
        if outcome.is_some() {
            retransmission::end_handshake(connection);
            trace::end_handshake();
            return outcome;
        }
        while let Some(id) = connection.streams().accept(Dir::Bi) {
            self.streams.push(Stream {
                id,
                responder: Responder::default(),
                request_ended: false,
            });
        }
        // A stream that fails is left alone, and its client times out.
        self.streams
            .retain_mut(|stream| stream.serve(connection, shared).unwrap_or(false));
        // To quinn, a datagram that cannot be sent is one more loss.
        let _ = port.transmit(handle, connection);
        None
    }
}

impl Stream {
    /// Tells whether there is more to do.
    fn serve(&mut self, connection: &mut Connection, shared: &Shared) -> io::Result<bool> {
        if !self.request_ended && !self.responder.is_sending() {
            self.request_ended = quic::read(connection, self.id, |bytes| {
                self.responder.push(bytes);
                Ok(())
            })?;
        }
        let write = |bytes: &[u8]| quic::write(connection, self.id, bytes);
        self.responder
            .respond(write, |path| shared.log.write(path))?;
        let more = !self.request_ended || self.responder.is_sending();
        if !more {
            let finished = connection.send_stream(self.id).finish();
            finished.map_err(io::Error::other)?;
        }
        Ok(more)
    }
}
