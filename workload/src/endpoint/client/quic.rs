//! One connection over QUIC, from a socket of its own. Each request takes a stream.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use quinn_proto::crypto::rustls::{HandshakeData, QuicClientConfig};
use quinn_proto::{
    ClientConfig, Connection, ConnectionHandle, Dir, Endpoint, EndpointConfig, Event, StreamId,
};

use rustls::pki_types::ServerName;

use super::attempt::Attempt;
use super::padding;
use crate::endpoint::http::ResponseReader;
use crate::endpoint::interfaces::any_source;
use crate::endpoint::quic::{self, H3_NO_ERROR, Port};
use crate::endpoint::trace::{Op, timed};
use crate::endpoint::{Error, Settings, retransmission};

pub(super) struct Config {
    endpoint: Arc<EndpointConfig>,
    connection: ClientConfig,
}

impl Config {
    pub(super) fn new(
        settings: &Settings,
        tls: &rustls::ClientConfig,
        name: &ServerName<'static>,
    ) -> Result<Self, Error> {
        let mut tls = tls.clone();
        if let Some(datagrams) = settings.hello_datagrams {
            pad_hello(&mut tls, name, datagrams)?;
        }
        let tls = QuicClientConfig::try_from(tls).map_err(|e| Error::Tls(e.to_string()))?;
        let mut connection = ClientConfig::new(Arc::new(tls));
        connection.transport_config(quic::transport_config(settings));
        Ok(Self {
            endpoint: quic::endpoint_config(),
            connection,
        })
    }
}

/// Lengthens the ClientHello until it ends in the middle of its last datagram, which quinn pads.
/// That leaves room for what a trial hello lacks: the transport parameters, and a ticket.
/// A server needs the whole ClientHello before it answers, and so has all of the credit by then.
fn pad_hello(
    tls: &mut rustls::ClientConfig,
    name: &ServerName<'static>,
    datagrams: usize,
) -> Result<(), Error> {
    const CRYPTO_BYTES_PER_DATAGRAM: usize = 1150;

    let mut trial = rustls::quic::ClientConnection::new(
        Arc::new(tls.clone()),
        rustls::quic::Version::V1,
        name.clone(),
        Vec::new(),
    )?;
    let mut hello = Vec::new();
    trial.write_hs(&mut hello);
    let wanted = datagrams * CRYPTO_BYTES_PER_DATAGRAM - CRYPTO_BYTES_PER_DATAGRAM / 2;
    padding::lengthen_hello(tls, wanted.saturating_sub(hello.len()));
    Ok(())
}

pub(super) fn connect(config: &Config, attempt: &mut Attempt<'_>) -> io::Result<()> {
    let (server, name) = (attempt.client.server, attempt.client.name.to_str());
    let endpoint = timed(Op::Quic, || {
        Endpoint::new(config.endpoint.clone(), None, false, None)
    });
    let mut port = timed(Op::Socket, || Port::bind(any_source(server), endpoint))?;
    timed(Op::Socket, || port.socket.connect(server))?;
    let (now, config) = (Instant::now(), config.connection.clone());
    let started = timed(Op::Quic, || {
        port.endpoint.connect(now, config, server, &name)
    });
    let (handle, connection) = started.map_err(io::Error::other)?;
    // QUIC's latency starts with the ClientHello, which is ready only now.
    attempt.began = Instant::now();
    let mut exchange = Exchange {
        port,
        handle,
        connection,
        answered: 0,
        request_stream: None,
    };
    let result = exchange.run(attempt);
    let connection = &mut exchange.connection;
    connection.close(Instant::now(), H3_NO_ERROR.into(), Default::default());
    result.and(exchange.transmit())
}

struct Exchange {
    port: Port,
    handle: ConnectionHandle,
    connection: Connection,
    answered: usize,
    request_stream: Option<(StreamId, ResponseReader)>,
}

impl Exchange {
    fn run(&mut self, attempt: &mut Attempt<'_>) -> io::Result<()> {
        if self.connection.has_0rtt() {
            self.exchange_requests(attempt)?;
        }
        loop {
            self.transmit()?;
            self.handle_events(attempt)?;
            if attempt.established.is_some() {
                let more = self.exchange_requests(attempt)?;
                // Until HANDSHAKE_DONE, the server may lack the client's Finished, and the client
                // may lack its tickets.
                if !more && self.connection.stats().frame_rx.handshake_done > 0 {
                    return Ok(());
                }
                self.transmit()?;
            }
            attempt.check()?;
            let timer = self.connection.poll_timeout();
            timed(Op::Poll, || self.port.sleep(timer));
            self.port.receive_for(&mut self.connection)?;
        }
    }

    fn handle_events(&mut self, attempt: &mut Attempt<'_>) -> io::Result<()> {
        while let Some(event) = self.connection.poll() {
            match event {
                Event::Connected => {
                    retransmission::end_handshake(&self.connection);
                    let data = self.connection.crypto_session().handshake_data();
                    let data = data.and_then(|data| data.downcast::<HandshakeData>().ok());
                    attempt.establish(data.and_then(|data| data.protocol).as_deref());
                    if !self.connection.accepted_0rtt() {
                        self.request_stream = None;
                    }
                }
                Event::ConnectionLost { reason } => return Err(io::Error::other(reason)),
                Event::Stream(_) => attempt.restart_timeout(),
                _ => {}
            }
        }
        Ok(())
    }

    /// Reads the current response, and sends the next request once the response is complete.
    /// Returns whether any request or response is left.
    fn exchange_requests(&mut self, attempt: &Attempt<'_>) -> io::Result<bool> {
        if let Some((id, response)) = &mut self.request_stream {
            if !quic::read(&mut self.connection, *id, |bytes| response.push(bytes))? {
                return Ok(true);
            }
            if !response.is_done() {
                return Err(io::Error::other("the response was cut short"));
            }
            (self.request_stream, self.answered) = (None, self.answered + 1);
        }
        // Any other server speaks HTTP/3, and gets the handshake alone.
        let request = attempt.request(self.answered);
        let Some(request) = request.filter(|_| attempt.own_server) else {
            return Ok(false);
        };
        if let Some(id) = self.connection.streams().open(Dir::Bi) {
            quic::write(&mut self.connection, id, &request)?;
            let finished = self.connection.send_stream(id).finish();
            finished.map_err(io::Error::other)?;
            self.request_stream = Some((id, ResponseReader::default()));
        }
        Ok(true)
    }

    fn transmit(&mut self) -> io::Result<()> {
        self.port.transmit(self.handle, &mut self.connection)
    }
}
