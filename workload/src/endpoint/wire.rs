//! TLS over a TCP socket, blocking or not, with the library and the system calls timed apart.

use std::io::{self, Read};
use std::net::SocketAddr;
use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::sys::socket::{MsgFlags, recv};
use rustls::Connection;
use socket2::{Domain, Socket, Type};

use super::trace::{Op, timed};
use super::{Settings, TICK};

/// One record of the largest size.
pub(super) const READ_BYTES: usize = 18 << 10;

/// A socket whose blocking calls give up after a [`TICK`]. Accepted sockets inherit these options.
pub(super) fn socket(settings: &Settings, address: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_tcp_nodelay(!settings.nagle)?;
    socket.set_read_timeout(Some(TICK))?;
    socket.set_write_timeout(Some(TICK))?;
    if settings.congestion_by_socket {
        let name = &settings.congestion;
        socket.set_tcp_congestion(name.as_bytes()).map_err(|_| {
            io::Error::other(format!(
                "congestion control {name:?} is not in net.ipv4.tcp_allowed_congestion_control"
            ))
        })?;
    }
    Ok(socket)
}

pub(super) struct Wire {
    pub(super) socket: Socket,
    pub(super) tls: Connection,
    /// The peer will send no more.
    pub(super) closed: bool,
    pub(super) blocks: bool,
}

impl Wire {
    pub(super) fn new(socket: Socket, tls: impl Into<Connection>) -> Self {
        Self {
            socket,
            tls: tls.into(),
            closed: false,
            blocks: true,
        }
    }

    /// Writes all that rustls has to send, in one call where the socket takes it.
    pub(super) fn flush(&mut self) -> io::Result<()> {
        while self.tls.wants_write() {
            timed(Op::Write, || self.tls.write_tls(&mut self.socket))?;
        }
        Ok(())
    }

    /// Reads once, and hands any application data to `deliver`.
    pub(super) fn receive(
        &mut self,
        mut deliver: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut buffer = [0; READ_BYTES];
        let length = self.read(&mut buffer)?;
        self.closed |= length == 0;
        let mut plain = Vec::new();
        let result = timed(Op::Tls, || self.process(&buffer[..length], &mut plain));
        if result.is_err() {
            // Sending the alert is best effort. The error to report is the cause of the alert.
            let _ = self.flush();
        }
        result?;
        deliver(&plain)
    }

    /// Tries a non-blocking read first, so that the clock does its costly reading only when the
    /// thread is about to sleep.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let descriptor = self.socket.as_raw_fd();
        match timed(Op::Read, || {
            recv(descriptor, buffer, MsgFlags::MSG_DONTWAIT)
        }) {
            Err(Errno::EAGAIN) if self.blocks => {
                timed(Op::BlockingRead, || self.socket.read(buffer))
            }
            result => Ok(result?),
        }
    }

    /// Hands bytes from the socket to rustls, and appends any application data to `plain`.
    pub(super) fn process(&mut self, mut received: &[u8], plain: &mut Vec<u8>) -> io::Result<()> {
        while !received.is_empty() && !self.closed {
            self.tls.read_tls(&mut received)?;
            let state = self.tls.process_new_packets().map_err(io::Error::other)?;
            self.closed |= state.peer_has_closed();
            if let Connection::Server(server) = &mut self.tls
                && let Some(mut early) = server.early_data()
            {
                // The read ends with `WouldBlock`, after it has taken all the early data so far.
                let _ = early.read_to_end(plain);
            }
            let start = plain.len();
            plain.resize(start + state.plaintext_bytes_to_read(), 0);
            self.tls.reader().read_exact(&mut plain[start..])?;
        }
        Ok(())
    }
}

/// Whether the call should simply be made again, once the socket is ready.
pub(super) fn is_pending(error: &io::Error) -> bool {
    use io::ErrorKind::{Interrupted, WouldBlock};
    matches!(error.kind(), WouldBlock | Interrupted)
}
