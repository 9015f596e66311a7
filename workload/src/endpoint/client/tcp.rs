//! One connection over TCP, with blocking calls.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, ppoll};
use rustls::{ClientConnection, Connection};
use socket2::Socket;

use super::attempt::Attempt;
use crate::endpoint::TICK;
use crate::endpoint::http::ResponseReader;
use crate::endpoint::trace::{Op, timed};
use crate::endpoint::wire::{self, Wire, is_pending};

/// The longest that the client waits for the server to close first.
const LINGER: Duration = Duration::from_secs(1);
/// How long, beyond one RTT, the client waits for another server to close. This is a judgement
/// call.
const TIME_TO_CLOSE: Duration = Duration::from_millis(2);

pub(super) fn connect(attempt: &mut Attempt<'_>) -> io::Result<()> {
    let socket = open(attempt)?;
    let round_trip = attempt.began.elapsed();
    let (config, name) = (attempt.client.tls.clone(), attempt.client.name.clone());
    let tls = timed(Op::Tls, || ClientConnection::new(config, name));
    let mut tls = tls.map_err(io::Error::other)?;
    let mut sent_early = false;
    if let Some(mut early) = tls.early_data()
        && let Some(request) = attempt.request(0)
        && early.bytes_left() >= request.len()
    {
        timed(Op::Tls, || early.write_all(&request))?;
        sent_early = true;
    }
    let mut exchange = Exchange {
        wire: Wire::new(socket, tls),
        attempt,
        response: ResponseReader::default(),
    };
    exchange.handshake()?;
    exchange.requests(sent_early)?;
    exchange.close(round_trip)
}

fn open(attempt: &mut Attempt<'_>) -> io::Result<Socket> {
    let server = attempt.client.server;
    let socket = timed(Op::Socket, || {
        wire::socket(&attempt.client.settings, server)
    })?;
    attempt.began = Instant::now();
    loop {
        // The call times out after each tick, and the next call keeps waiting for the same SYN-ACK.
        let Err(error) = timed(Op::Connect, || socket.connect(&server.into())) else {
            return Ok(socket);
        };
        match error.raw_os_error() {
            Some(libc::EINPROGRESS | libc::EALREADY | libc::EINTR) => attempt.check()?,
            _ => return Err(error),
        }
    }
}

struct Exchange<'a, 'b> {
    wire: Wire,
    attempt: &'a mut Attempt<'b>,
    response: ResponseReader,
}

impl Exchange<'_, '_> {
    fn handshake(&mut self) -> io::Result<()> {
        self.flush()?;
        while self.wire.tls.is_handshaking() {
            if self.wire.closed {
                return Err(io::Error::other(
                    "the server closed the connection during the handshake",
                ));
            }
            self.receive()?;
            self.flush()?;
        }
        self.attempt.establish(self.wire.tls.alpn_protocol());
        Ok(())
    }

    fn requests(&mut self, sent_early: bool) -> io::Result<()> {
        let accepted =
            matches!(&self.wire.tls, Connection::Client(c) if c.is_early_data_accepted());
        let mut answered = 0;
        while let Some(request) = self.attempt.request(answered) {
            if answered > 0 || !(sent_early && accepted) {
                self.response = ResponseReader::default();
                self.wire.tls.writer().write_all(&request)?;
                self.flush()?;
            }
            while !self.response.is_done() && !self.wire.closed {
                if self.receive()? {
                    self.attempt.restart_timeout();
                }
            }
            if !self.response.may_end_here() {
                return Err(io::Error::other(
                    "the server closed the connection before its response was complete",
                ));
            }
            answered += 1;
        }
        Ok(())
    }

    /// The side that closes first keeps the port in TIME_WAIT, and a client would run out of ports.
    /// But a server may be waiting for the client, with other clients queued behind this one.
    fn close(mut self, round_trip: Duration) -> io::Result<()> {
        let since = Instant::now();
        let may_wait = |attempt: &Attempt<'_>| since.elapsed() < LINGER && attempt.check().is_ok();
        let unanswered = self.attempt.client.settings.requests == 0;
        let is_own_server = self.attempt.own_server;
        // tlsprof's own server closes by itself after its last response.
        if unanswered || !is_own_server {
            self.wire.tls.send_close_notify();
            // After a complete response, a server that has already closed is not a failure.
            self.flush()
                .or_else(|error| if unanswered { Err(error) } else { Ok(()) })?;
        }
        // Tickets may still come, or the server's refusal of the client's certificate.
        while (unanswered || is_own_server) && !self.wire.closed && may_wait(self.attempt) {
            match self.receive() {
                Err(error) if unanswered && error.kind() == io::ErrorKind::Other => {
                    return Err(error);
                }
                Err(_) => return Ok(()),
                Ok(_) => {}
            }
        }
        let deadline = match is_own_server {
            true => since + LINGER,
            false => Instant::now() + (round_trip + TIME_TO_CLOSE).min(LINGER),
        };
        self.await_end_of_stream(deadline);
        Ok(())
    }

    fn await_end_of_stream(&mut self, deadline: Instant) {
        while let Some(left) = deadline.checked_duration_since(Instant::now())
            && self.attempt.check().is_ok()
        {
            let socket = PollFd::new(self.wire.socket.as_fd(), PollFlags::POLLIN);
            if ppoll(&mut [socket], Some(left.min(TICK).into()), None) == Ok(1)
                && !matches!(self.wire.socket.read(&mut [0; 1024]), Ok(1..))
            {
                return;
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        loop {
            match self.wire.flush() {
                Err(error) if is_pending(&error) => self.attempt.check()?,
                result => return result,
            }
        }
    }

    /// Waits for one tick at most, and returns whether any data arrived.
    fn receive(&mut self) -> io::Result<bool> {
        self.attempt.check()?;
        match self.wire.receive(|bytes| self.response.push(bytes)) {
            Err(error) if is_pending(&error) => Ok(false),
            result => result.map(|()| true),
        }
    }
}
