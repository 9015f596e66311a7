//! What both sides of QUIC share: quinn's state machine, driven over a plain UDP socket.
//!
//! With no runtime between them, each slice of work has a known connection, and each datagram
//! is a system call of its own: a capture shows no segmentation offload.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Instant;

use nix::poll::{PollFd, PollFlags, ppoll};
use quinn_proto::congestion::{BbrConfig, CubicConfig, NewRenoConfig};
use quinn_proto::{
    Connection, ConnectionHandle, DatagramEvent, Endpoint, EndpointConfig, ReadError, StreamId,
    Transmit, TransportConfig, WriteError,
};
use socket2::SockRef;

use super::trace::{Op, timed};
use super::wire::is_pending;
use super::{Settings, TICK, retransmission};

/// The smallest maximum datagram size, which every QUIC path must carry (RFC 9000 §14).
pub(super) const DATAGRAM_BYTES: u16 = 1200;
/// RFC 9114 §8.1. This code suits an HTTP/3 server as well as tlsprof's own.
pub(super) const H3_NO_ERROR: u16 = 0x100;

pub(super) fn transport_config(settings: &Settings) -> Arc<TransportConfig> {
    let mut config = TransportConfig::default();
    let window = u64::from(settings.quic_initial_window) * u64::from(DATAGRAM_BYTES);
    let controllers = retransmission::Factory(match settings.congestion.as_str() {
        "reno" => Arc::new(NewRenoConfig::default().initial_window(window).clone()),
        "bbr" => Arc::new(BbrConfig::default().initial_window(window).clone()),
        _ => Arc::new(CubicConfig::default().initial_window(window).clone()),
    });
    config
        .congestion_controller_factory(Arc::new(controllers))
        .initial_mtu(DATAGRAM_BYTES)
        .mtu_discovery_config(None)
        .max_idle_timeout(settings.timeout.try_into().ok())
        .max_concurrent_bidi_streams(8u8.into())
        // Room for the largest flight to arrive out of order.
        .crypto_buffer_size(128 << 10);
    Arc::new(config)
}

pub(super) fn endpoint_config() -> Arc<EndpointConfig> {
    let mut config = EndpointConfig::default();
    config.grease_quic_bit(false);
    Arc::new(config)
}

/// A socket with its quinn endpoint.
pub(super) struct Port {
    pub(super) socket: UdpSocket,
    pub(super) endpoint: Endpoint,
    /// The datagram to send next.
    pub(super) outgoing: Vec<u8>,
}

impl Port {
    pub(super) fn bind(address: SocketAddr, endpoint: Endpoint) -> io::Result<Self> {
        let socket = UdpSocket::bind(address)?;
        // The kernel grants what net.core.rmem_max allows. A full buffer would look like packet
        // loss.
        SockRef::from(&socket).set_recv_buffer_size(4 << 20)?;
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket,
            endpoint,
            outgoing: Vec::new(),
        })
    }

    /// Sleeps until a datagram comes, until `timer`, or for a tick.
    pub(super) fn sleep(&self, timer: Option<Instant>) {
        let left = timer.map_or(TICK, |timer| TICK.min(timer - Instant::now()));
        let mut sockets = [PollFd::new(self.socket.as_fd(), PollFlags::POLLIN)];
        // The call fails only when a signal interrupts it.
        let _ = ppoll(&mut sockets, Some(left.into()), None);
    }

    /// Reads one datagram, and finds the connection that it belongs to.
    pub(super) fn receive(&mut self) -> io::Result<Option<DatagramEvent>> {
        let mut buffer = [0; 2048];
        let (length, from) = timed(Op::Read, || self.socket.recv_from(&mut buffer))?;
        self.outgoing.clear();
        let (now, datagram) = (Instant::now(), buffer[..length].into());
        Ok(timed(Op::Quic, || {
            self.endpoint
                .handle(now, from, None, None, datagram, &mut self.outgoing)
        }))
    }

    /// Hands the waiting datagrams to a client's only connection, and tells whether there were any.
    pub(super) fn receive_for(&mut self, connection: &mut Connection) -> io::Result<bool> {
        let mut has_received = false;
        // The loop is bounded, so that a long response is acknowledged while it arrives.
        for _ in 0..64 {
            match self.receive() {
                Ok(Some(DatagramEvent::ConnectionEvent(_, event))) => {
                    timed(Op::Quic, || connection.handle_event(event));
                    has_received = true;
                }
                Ok(_) => {}
                Err(error) if is_pending(&error) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(has_received)
    }

    /// Sends what quinn put in `outgoing`. If the kernel has no room, quinn's loss recovery resends
    /// the data.
    pub(super) fn send(&self, transmit: &Transmit) -> io::Result<()> {
        let datagram = &self.outgoing[..transmit.size];
        match timed(Op::Write, || {
            self.socket.send_to(datagram, transmit.destination)
        }) {
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => Err(error),
            _ => Ok(()),
        }
    }

    /// Runs the connection's timers, and sends all that it may.
    pub(super) fn transmit(
        &mut self,
        handle: ConnectionHandle,
        connection: &mut Connection,
    ) -> io::Result<()> {
        loop {
            self.outgoing.clear();
            let transmit = timed(Op::Quic, || {
                let now = Instant::now();
                connection.handle_timeout(now);
                while let Some(event) = connection.poll_endpoint_events() {
                    if let Some(answer) = self.endpoint.handle_event(handle, event) {
                        connection.handle_event(answer);
                    }
                }
                connection.poll_transmit(now, 1, &mut self.outgoing)
            });
            match transmit {
                Some(transmit) => self.send(&transmit)?,
                None => return Ok(()),
            }
        }
    }
}

/// Hands what has arrived on a stream to `deliver`, and tells whether the stream has ended.
pub(super) fn read(
    connection: &mut Connection,
    id: StreamId,
    mut deliver: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<bool> {
    let mut stream = connection.recv_stream(id);
    let mut chunks = stream.read(true).map_err(io::Error::other)?;
    let ended = loop {
        match chunks.next(usize::MAX) {
            Ok(Some(chunk)) => deliver(&chunk.bytes)?,
            Ok(None) => break true,
            Err(ReadError::Blocked) => break false,
            Err(error) => return Err(io::Error::other(error)),
        }
    };
    // The caller transmits in any case.
    let _ = chunks.finalize();
    Ok(ended)
}

/// Writes as much as flow control allows.
pub(super) fn write(connection: &mut Connection, id: StreamId, bytes: &[u8]) -> io::Result<usize> {
    match connection.send_stream(id).write(bytes) {
        Err(WriteError::Blocked) => Ok(0),
        result => result.map_err(io::Error::other),
    }
}
