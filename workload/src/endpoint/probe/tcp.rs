//! One handshake over TCP.

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::thread;
use std::time::{Duration, Instant};

use rustls::{ClientConnection, PeerMisbehaved, ProtocolVersion};
use socket2::Socket;

use super::attempt::{Attempt, Ending, SMALL_MSS, Shape, Stage};
use super::deadline::Deadline;
use super::hello::{Hello, add_old_cipher_suites};
use super::preamble::Refusal;
use super::server_hello::ServerHellos;
use super::target::Target;
use crate::endpoint::wire::{self, READ_BYTES, Wire, is_pending};
use crate::endpoint::{Error, Settings};

/// The pause between the two segments of a split ClientHello, so that no host reads both at once.
/// This is a judgement call.
const SPLIT_PAUSE: Duration = Duration::from_millis(50);

pub(super) fn attempt(
    target: &Target,
    hello: Hello,
    mut deadline: Deadline<'_>,
) -> Result<Attempt, Error> {
    let mut tls = ClientConnection::new(hello.config, hello.name)?;
    let mut record = Vec::new();
    tls.write_tls(&mut record)
        .map_err(Error::system("write a ClientHello"))?;
    if hello.shape == Shape::OldCiphers {
        add_old_cipher_suites(&mut record);
    }
    let mut attempt = Attempt::new(hello.shape);
    attempt.hello_bytes = record.len();

    let began = Instant::now();
    deadline.restart();
    let opened = open(target, &mut attempt, &mut deadline);
    attempt.time = began.elapsed();
    let mut wire = match opened {
        Ok(socket) => Wire::new(socket, tls),
        Err(ending) => return Ok(Attempt { ending, ..attempt }),
    };
    if target.starttls.is_some() {
        attempt.starttls_time = attempt.time;
    }

    let sent_at = Instant::now();
    let mut hellos = ServerHellos::default();
    let result = send(&wire.socket, &record, hello.shape, deadline)
        .and_then(|()| finish(&mut wire, &mut hellos, hello.shape, deadline));
    attempt.time = began.elapsed();
    attempt.stage = match result {
        Ok(Ending::Complete) => Stage::Finished,
        _ if hellos.latest.is_some() => Stage::ServerHello,
        _ if is_all_acknowledged(&wire.socket) => Stage::HelloAcknowledged,
        _ => Stage::HelloSent,
    };
    attempt.version = hellos.latest.map(|hello| hello.version);
    let negotiated = wire.tls.negotiated_key_exchange_group();
    let below_tls13 = negotiated.map(|group| group.name().into());
    attempt.group = hellos.latest.and_then(|hello| hello.group.or(below_tls13));
    attempt.hello_retry = hellos.retry_at.map(|at| at - sent_at);
    attempt.chain = hello.witness.chain();
    attempt.ending = result.unwrap_or_else(|error| {
        let is_tls12 = wire.tls.protocol_version() == Some(ProtocolVersion::TLSv1_2);
        let lacks_certificate = is_tls12 && hello.witness.was_asked_for_certificate();
        match Ending::of(&error, attempt.stage) {
            // The server's whole flight has arrived, which is all that TLS 1.3 would have shown.
            Ending::Alert(_) | Ending::Closed | Ending::Reset if lacks_certificate => {
                Ending::Answered
            }
            _ if has_key_that_rustls_lacks(&error) => Ending::Answered,
            ending => ending,
        }
    });
    if attempt.ending == Ending::Complete {
        close_cleanly(wire);
    }
    Ok(attempt)
}

/// Connects, and does all that comes before the ClientHello.
fn open(
    target: &Target,
    attempt: &mut Attempt,
    deadline: &mut Deadline<'_>,
) -> Result<Socket, Ending> {
    let socket = connect(target, attempt.shape, *deadline)?;
    attempt.stage = match target.starttls {
        Some(_) => Stage::Starttls,
        None => Stage::HelloSent,
    };
    let ending = |error| Ending::of(&error, Stage::Starttls);
    let mut stream = Patient(&socket, *deadline);
    if let Some(header) = target.proxy_header {
        let source = socket.local_addr().map_err(ending)?.as_socket();
        let header = header.bytes(source.unwrap_or(target.address), target.address);
        stream.write_all(&header).map_err(ending)?;
    }
    if let Some(protocol) = target.starttls {
        let upgraded = protocol.negotiate(stream, &target.name);
        upgraded.map_err(|refusal| match refusal {
            Refusal::Io(error) => ending(error),
            Refusal::Reply(reply) => Ending::Declined(reply),
        })?;
        deadline.restart();
    }
    Ok(socket)
}

fn connect(target: &Target, shape: Shape, deadline: Deadline<'_>) -> Result<Socket, Ending> {
    let opening = |error| Ending::of_opening(&error);
    let socket = wire::socket(&Settings::default(), target.address).map_err(opening)?;
    if shape.is_clamped() {
        socket.set_tcp_mss(SMALL_MSS).map_err(opening)?;
    }
    // The first call does not wait, so that a missing route is told from an ICMP error.
    socket.set_nonblocking(true).map_err(opening)?;
    let address = target.address.into();
    match socket.connect(&address) {
        Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => {
            return Err(opening(error));
        }
        _ => socket.set_nonblocking(false).map_err(opening)?,
    }
    // The call times out after each tick, and the next call keeps waiting for the same SYN-ACK.
    while let Err(error) = socket.connect(&address) {
        let waited = match error.raw_os_error() {
            Some(libc::EISCONN) => break,
            Some(libc::EINPROGRESS | libc::EALREADY | libc::EINTR) => deadline.check(),
            _ => Err(error),
        };
        waited.map_err(|error| Ending::of(&error, Stage::Syn))?;
    }
    Ok(socket)
}

fn send(socket: &Socket, hello: &[u8], shape: Shape, deadline: Deadline<'_>) -> io::Result<()> {
    let mut stream = Patient(socket, deadline);
    if shape != Shape::Split {
        return stream.write_all(hello);
    }
    let (head, tail) = hello.split_at(hello.len() / 2);
    stream.write_all(head)?;
    thread::sleep(SPLIT_PAUSE);
    stream.write_all(tail)
}

fn finish(
    wire: &mut Wire,
    hellos: &mut ServerHellos,
    shape: Shape,
    deadline: Deadline<'_>,
) -> io::Result<Ending> {
    let mut buffer = [0; READ_BYTES];
    loop {
        let length = Patient(&wire.socket, deadline).read(&mut buffer)?;
        hellos.read_records(&buffer[..length]);
        if shape.ends_at_server_hello() && hellos.latest.is_some() {
            return Ok(Ending::Answered);
        }
        let processed = wire.process(&buffer[..length], &mut Vec::new());
        // After an error, this sends the alert.
        let flushed = wire.flush();
        processed?;
        match flushed {
            _ if !wire.tls.is_handshaking() => return Ok(Ending::Complete),
            Err(error) if !is_pending(&error) => return Err(error),
            _ if length == 0 || wire.closed => return Err(io::ErrorKind::UnexpectedEof.into()),
            _ => {}
        }
    }
}

/// In TLS 1.2, rustls refuses the signature of an RSA-PSS or Ed448 key before its verifier is asked.
fn has_key_that_rustls_lacks(error: &io::Error) -> bool {
    let from_tls = error.get_ref().and_then(|inner| inner.downcast_ref());
    from_tls
        == Some(&rustls::Error::from(
            PeerMisbehaved::SignedKxWithWrongAlgorithm,
        ))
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

/// A socket whose calls wait until a deadline, and not for a tick.
struct Patient<'a>(&'a Socket, Deadline<'a>);

impl Patient<'_> {
    fn retry(&self, mut call: impl FnMut(&Socket) -> io::Result<usize>) -> io::Result<usize> {
        loop {
            self.1.check()?;
            match call(self.0) {
                Err(error) if is_pending(&error) => {}
                result => return result,
            }
        }
    }
}

impl Read for Patient<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.retry(|mut socket| socket.read(buffer))
    }
}

impl Write for Patient<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry(|mut socket| socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
