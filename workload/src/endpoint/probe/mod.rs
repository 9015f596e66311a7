//! Handshakes of different shapes against one server, and what their differences prove.

mod attempt;
mod hello;
mod verdict;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::thread;
use std::time::{Duration, Instant};

use socket2::Socket;

use super::wire::{self, Wire, is_pending};
use super::{Error, KeyExchange, Settings};
pub use attempt::{Attempt, Ending, Shape, Stage};
use hello::Hellos;
pub use verdict::{Step, Verdict, next_step};

/// The default MSS, which every IPv4 path must carry (RFC 9293 §3.7.1). The SYN advertises this
/// MSS, so the server uses it too.
pub const SMALL_MSS: u32 = 536;
/// The pause between the two segments of a split ClientHello, so that no host reads both at once.
/// This is a judgement call.
const SPLIT_PAUSE: Duration = Duration::from_millis(50);

/// Makes single handshakes with one server. The prober sends no request, and accepts any
/// certificate.
pub struct Prober {
    server: SocketAddr,
    hellos: Hellos,
    timeout: Duration,
}

impl Prober {
    /// Sends nothing yet. `kx` is the post-quantum group, and `timeout` holds for each attempt.
    pub fn new(
        server: SocketAddr,
        name: &str,
        kx: KeyExchange,
        timeout: Duration,
    ) -> Result<Self, Error> {
        Ok(Self {
            server,
            hellos: Hellos::new(name, kx)?,
            timeout,
        })
    }

    /// Fails only for a reason on this host. What the path or the server does is the result.
    pub fn attempt(&self, shape: Shape) -> Result<Attempt, Error> {
        let (tls, hello) = self.hellos.begin(shape)?;
        let socket = self.socket(shape).map_err(Error::system("open a socket"))?;
        let began = Instant::now();
        let connected = socket.connect_timeout(&self.server.into(), self.timeout);
        let mut wire = Wire::new(socket, tls);
        let is_connected = connected.is_ok();
        let result = connected
            .and_then(|()| send(&wire.socket, &hello, shape))
            .and_then(|()| self.finish(&mut wire, began));
        let time = began.elapsed();

        let stage = match result {
            Ok(()) => Stage::Finished,
            Err(_) if !is_connected => Stage::Syn,
            Err(_) if wire.tls.protocol_version().is_some() => Stage::ServerHello,
            Err(_) if is_all_acknowledged(&wire.socket) => Stage::HelloAcknowledged,
            Err(_) => Stage::HelloSent,
        };
        let group = wire.tls.negotiated_key_exchange_group();
        if result.is_ok() {
            close_cleanly(wire);
        }
        Ok(Attempt {
            shape,
            hello_bytes: hello.len(),
            stage,
            ending: result.map_or_else(|error| Ending::of(&error, stage), |()| Ending::Complete),
            group: group.and_then(|group| known_group(group.name().into())),
            time,
        })
    }

    fn socket(&self, shape: Shape) -> io::Result<Socket> {
        let socket = wire::socket(&Settings::default(), self.server)?;
        if shape.is_clamped() {
            socket.set_tcp_mss(SMALL_MSS)?;
        }
        Ok(socket)
    }

    fn finish(&self, wire: &mut Wire, began: Instant) -> io::Result<()> {
        while wire.tls.is_handshaking() {
            if wire.closed {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if began.elapsed() >= self.timeout {
                return Err(io::ErrorKind::TimedOut.into());
            }
            match wire.receive(|_| Ok(())).and_then(|()| wire.flush()) {
                Err(error) if !is_pending(&error) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }
}

fn send(mut socket: &Socket, hello: &[u8], shape: Shape) -> io::Result<()> {
    if shape != Shape::Split {
        return socket.write_all(hello);
    }
    let (head, tail) = hello.split_at(hello.len() / 2);
    socket.write_all(head)?;
    thread::sleep(SPLIT_PAUSE);
    socket.write_all(tail)
}

fn is_all_acknowledged(socket: &Socket) -> bool {
    let mut unacknowledged: libc::c_int = 0;
    // SAFETY: the descriptor is open, and this request (SIOCOUTQ in tcp(7)) writes one int.
    let status =
        unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut unacknowledged) };
    status == 0 && unacknowledged == 0
}

/// Sends close_notify, so that the server logs no error. The handshake is over, so a failure is
/// ignored.
fn close_cleanly(mut wire: Wire) {
    wire.tls.send_close_notify();
    let _ = wire.flush().and_then(|()| wire.receive(|_| Ok(())));
}

fn known_group(code: u16) -> Option<KeyExchange> {
    KeyExchange::ALL.iter().copied().find(|kx| kx.code == code)
}
