//! Servers and middleboxes that behave as a test says.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

/// A fatal `illegal_parameter`.
pub(super) const ALERT: [u8; 7] = [21, 3, 3, 0, 2, 2, 47];

/// The address of a server that lasts as long as the tests do.
pub(super) fn mock(serve: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        thread::scope(|scope| {
            for client in listener.incoming() {
                scope.spawn(|| client.and_then(&serve));
            }
        });
    });
    address
}

/// A proxy that answers with an alert unless it `likes` the first hello.
pub(super) fn proxy(server: &str, likes: impl Fn(&[u8]) -> bool + Send + Sync + 'static) -> String {
    let server = server.to_owned();
    mock(move |mut client| match read_record(&mut client)? {
        hello if likes(&hello) => relay(client, &server, &hello),
        _ => client.write_all(&ALERT),
    })
}

/// Passes on what was `read` from the client already, and then all the rest.
pub(super) fn relay(client: TcpStream, server: &str, read: &[u8]) -> io::Result<()> {
    let mut server = TcpStream::connect(server)?;
    server.write_all(read)?;
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = io::copy(&mut &server, &mut &client);
            client.shutdown(Shutdown::Write)
        });
        let _ = io::copy(&mut &client, &mut &server);
        server.shutdown(Shutdown::Both)
    })
}

pub(super) fn read_record(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut record = vec![0; 5];
    stream.read_exact(&mut record)?;
    let length = u16::from_be_bytes([record[3], record[4]]);
    stream.take(length.into()).read_to_end(&mut record)?;
    Ok(record)
}

/// An address that refuses connections for as long as the returned socket lives.
pub(super) fn closed_port() -> (String, TcpStream) {
    // The port of a connection is ours, and nothing listens on it.
    let connection = TcpStream::connect(mock(|mut c| c.read_exact(&mut [0]))).unwrap();
    (connection.local_addr().unwrap().to_string(), connection)
}
