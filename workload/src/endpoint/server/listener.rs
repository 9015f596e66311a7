//! Waits for sockets to be ready, and accepts connections.

use std::io;
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use socket2::Socket;

use super::session::Accepted;
use super::{MAX_CONNECTIONS, Shared, too_many_connections};
use crate::endpoint::trace::{Trace, Wakeup};
use crate::endpoint::{ServerModel, Settings, TICK, wire};

const LISTENER: Token = Token(usize::MAX);
const BACKLOG: usize = 4096;
/// How often a listener that leaves connections in the kernel's queue looks for a free worker.
const BUSY_RECHECK: Duration = Duration::from_millis(1);

pub(super) struct Listener {
    socket: Socket,
    poll: Poll,
    events: Events,
    /// Whether the listener stopped accepting because no worker was free.
    is_busy: bool,
    pub(super) wakeup: Wakeup,
}

impl Listener {
    /// Fills in the port of `address` if that is 0.
    pub(super) fn bind(settings: &Settings, address: &mut SocketAddr) -> io::Result<Self> {
        let socket = wire::socket(settings, *address)?;
        socket.set_reuse_address(true)?;
        // Each event loop has a listener of its own, and the kernel shares connections out.
        socket.set_reuse_port(
            settings.server_model == ServerModel::Event && settings.workers > Some(1),
        )?;
        socket.bind(&(*address).into())?;
        socket.listen(settings.backlog.unwrap_or(BACKLOG) as i32)?;
        socket.set_nonblocking(true)?;
        *address = socket.local_addr()?.as_socket().unwrap_or(*address);
        let poll = Poll::new()?;
        let source = &mut SourceFd(&socket.as_raw_fd());
        poll.registry()
            .register(source, LISTENER, Interest::READABLE)?;
        Ok(Self {
            socket,
            poll,
            events: Events::with_capacity(MAX_CONNECTIONS + 1),
            is_busy: false,
            wakeup: Wakeup::default(),
        })
    }

    /// Makes `socket` non-blocking, and has [`Self::ready`] name it by `key`.
    pub(super) fn watch(&self, socket: &Socket, key: usize) -> io::Result<()> {
        socket.set_nonblocking(true)?;
        let source = &mut SourceFd(&socket.as_raw_fd());
        let interest = Interest::READABLE | Interest::WRITABLE;
        self.poll.registry().register(source, Token(key), interest)
    }

    /// Sleeps until something is ready, or for a tick, and returns the new connections.
    pub(super) fn wait(&mut self, shared: &Arc<Shared>) -> Vec<Accepted> {
        let timeout = if self.is_busy { BUSY_RECHECK } else { TICK };
        let poll = || self.poll.poll(&mut self.events, Some(timeout));
        // The call fails only when a signal interrupts it.
        let _ = self.wakeup.sleep(poll);
        // Also accept after a tick without events: if `accept` ran out of descriptors, no second
        // event comes.
        let mut accepting = self.is_busy
            || self.events.is_empty()
            || self.events.iter().any(|e| e.token() == LISTENER);
        let mut accepted = Vec::new();
        while accepting && accepted.len() < MAX_CONNECTIONS {
            self.is_busy = shared.has_no_free_worker();
            if self.is_busy {
                break;
            }
            match self.socket.accept() {
                Ok(_) if shared.open.load(Ordering::Relaxed) >= shared.max_open => {
                    shared.reject(too_many_connections(shared.max_open));
                }
                Ok((socket, _)) => {
                    let mut trace = Trace::default();
                    trace.woken_by(&self.wakeup);
                    accepted.push(Accepted::new(socket, trace, shared));
                }
                Err(error) => accepting = error.kind() == io::ErrorKind::ConnectionAborted,
            }
        }
        accepted
    }

    /// The watched sockets that the last wait found ready.
    pub(super) fn ready(&self) -> impl Iterator<Item = usize> {
        let keys = self.events.iter().map(|event| event.token().0);
        keys.filter(|key| *key != LISTENER.0)
    }
}
