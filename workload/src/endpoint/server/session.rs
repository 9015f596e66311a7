//! One TCP connection at the server. The same steps serve blocking and non-blocking sockets.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Poll;
use std::time::Instant;

use rustls::ServerConnection;
use socket2::Socket;

use super::Shared;
use crate::endpoint::http::Responder;
use crate::endpoint::trace::{self, Op, Trace, timed};
use crate::endpoint::wire::{Wire, is_pending};

/// A connection that no worker has taken yet.
pub(super) struct Accepted {
    pub(super) socket: Socket,
    pub(super) trace: Trace,
    slot: Slot,
}

/// Counts as one open connection until it is dropped.
struct Slot(Arc<Shared>);

pub(super) struct Session {
    pub(super) trace: Trace,
    exchange: Exchange,
}

struct Exchange {
    wire: Wire,
    responder: Responder,
    established: bool,
    sent_close_notify: bool,
    last_progress: Instant,
    slot: Slot,
}

impl Accepted {
    pub(super) fn new(socket: Socket, trace: Trace, shared: &Arc<Shared>) -> Self {
        shared.open.fetch_add(1, Ordering::Relaxed);
        Self {
            socket,
            trace,
            slot: Slot(shared.clone()),
        }
    }

    pub(super) fn begin(mut self) -> Option<Session> {
        let shared = &self.slot.0;
        let new = || timed(Op::Tls, || ServerConnection::new(shared.tls.clone()));
        let tls = self.trace.during(new);
        let tls = tls.map_err(|error| shared.reject(io::Error::other(error)));
        Some(Session {
            trace: self.trace,
            exchange: Exchange {
                wire: Wire::new(self.socket, tls.ok()?),
                responder: Responder::default(),
                established: false,
                sent_close_notify: false,
                last_progress: Instant::now(),
                slot: self.slot,
            },
        })
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.open.fetch_sub(1, Ordering::Release);
    }
}

impl Session {
    /// Serves a blocking socket to its end.
    pub(super) fn run(mut self) {
        let result = self.trace.during(|| {
            loop {
                if let Poll::Ready(result) = self.exchange.advance() {
                    return result;
                }
            }
        });
        self.end(result);
    }

    /// Does what a non-blocking socket allows.
    pub(super) fn turn(&mut self) -> Poll<io::Result<()>> {
        self.exchange.wire.blocks = false;
        self.trace.during(|| self.exchange.advance())
    }

    /// Fails once the server is stopped or the time is up.
    pub(super) fn check(&self) -> io::Result<()> {
        self.exchange.check()
    }

    /// Records the connection, and then closes it. An error after the handshake is not a failure.
    pub(super) fn end(self, mut result: io::Result<()>) {
        if self.exchange.established {
            result = Ok(());
        }
        let tally = &self.exchange.slot.0.tally;
        tally.record(self.trace, result.map(|()| None));
    }
}

impl Exchange {
    fn advance(&mut self) -> Poll<io::Result<()>> {
        loop {
            if let Err(error) = self.check() {
                return Poll::Ready(Err(error));
            }
            match self.step() {
                Ok(true) if self.established => self.last_progress = Instant::now(),
                Ok(true) => {}
                Ok(false) => return Poll::Ready(Ok(())),
                Err(error) if is_pending(&error) => return Poll::Pending,
                Err(error) => return Poll::Ready(Err(error)),
            }
        }
    }

    /// Writes if there is anything to write, or else reads. Tells whether there is more to do.
    fn step(&mut self) -> io::Result<bool> {
        self.wire.flush()?;
        if self.sent_close_notify {
            return Ok(false);
        }
        let tls = &mut self.wire.tls;
        if !self.established && !tls.is_handshaking() {
            self.established = true;
            trace::end_handshake();
        }
        let log = &self.slot.0.log;
        let write = |bytes: &[u8]| timed(Op::Tls, || tls.writer().write(bytes));
        self.responder.respond(write, |path| log.write(path))?;

        let abandoned = self.wire.closed && !self.responder.is_sending();
        if self.established && (self.responder.is_done() || abandoned) {
            tls.send_close_notify();
            self.sent_close_notify = true;
        } else if self.wire.closed && !self.established {
            return Err(io::Error::other(
                "the client closed the connection during the handshake",
            ));
        } else if !tls.wants_write() {
            self.wire.receive(|bytes| {
                self.responder.push(bytes);
                Ok(())
            })?;
        }
        Ok(true)
    }

    fn check(&self) -> io::Result<()> {
        let shared = &self.slot.0;
        if shared.is_stopped() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        match self.last_progress.elapsed() < shared.settings.timeout {
            true => Ok(()),
            false => Err(io::Error::other("the handshake timed out")),
        }
    }
}
