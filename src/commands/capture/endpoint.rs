//! The HTTP server behind `--metrics`. No client can hold up the capture, or another client.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use anyhow::Context;

/// When one more client connects, the oldest is disconnected.
const MOST_CLIENTS: usize = 16;
const MOST_REQUEST_BYTES: usize = 16 << 10;
const PATIENCE: Duration = Duration::from_secs(10);
/// Keeps a failing `accept`, as for want of descriptors, from taking a core.
const PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Endpoint(TcpListener);

/// `9464`, `:9464`, `0.0.0.0:9464`, `[::1]:9464` or `localhost:9464`. No host means loopback.
pub(super) fn parse_address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.strip_prefix(':').unwrap_or(text).parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = text
        .to_socket_addrs()
        .ok()
        .and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    found.ok_or("expected a port such as 9464, or an address such as 0.0.0.0:9464".into())
}

impl Endpoint {
    /// It starts no thread, so it can come before privileges are given up.
    pub(super) fn bind(address: SocketAddr) -> anyhow::Result<Self> {
        let listener = TcpListener::bind(address);
        listener
            .map(Self)
            .with_context(|| format!("--metrics: cannot listen on {address}"))
    }

    /// Serves `page` until the program ends, and returns where.
    pub(super) fn serve(
        self,
        page: impl Fn() -> String + Send + Sync + 'static,
    ) -> io::Result<SocketAddr> {
        let (address, page) = (self.0.local_addr()?, Arc::new(page));
        let accept = move || {
            let mut clients = VecDeque::<Weak<TcpStream>>::new();
            for client in self.0.incoming() {
                let Ok(client) = client.map(Arc::new) else {
                    thread::sleep(PAUSE);
                    continue;
                };
                clients.retain(|client| client.strong_count() > 0);
                if clients.len() == MOST_CLIENTS
                    && let Some(oldest) = clients.pop_front().and_then(|client| client.upgrade())
                {
                    let _ = oldest.shutdown(Shutdown::Both);
                }
                clients.push_back(Arc::downgrade(&client));
                let page = page.clone();
                let _ = thread::Builder::new().spawn(move || answer(&client, &*page));
            }
        };
        thread::Builder::new()
            .name("metrics".into())
            .spawn(accept)?;
        Ok(address)
    }
}

fn answer(mut client: &TcpStream, page: &impl Fn() -> String) -> io::Result<()> {
    client.set_read_timeout(Some(PATIENCE))?;
    client.set_write_timeout(Some(PATIENCE))?;
    let (method, path) = request(client)?.unwrap_or_default();
    let (status, body) = match (method.as_str(), path.split('?').next()) {
        ("GET" | "HEAD", Some("/metrics" | "/")) => ("200 OK", page()),
        ("GET" | "HEAD", _) => ("404 Not Found", "The metrics are at /metrics.\n".into()),
        ("", _) => ("400 Bad Request", String::new()),
        _ => ("405 Method Not Allowed", String::new()),
    };
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
         X-Content-Type-Options: nosniff\r\nAllow: GET, HEAD\r\nContent-Length: {}\r\n\
         Connection: close\r\n\r\n",
        body.len()
    );
    client.write_all((head + if method == "HEAD" { "" } else { &body }).as_bytes())
}

/// Its method and path. None if it is not HTTP, or too long.
fn request(mut client: &TcpStream) -> io::Result<Option<(String, String)>> {
    let (mut bytes, mut filled) = (vec![0; MOST_REQUEST_BYTES], 0);
    loop {
        match client.read(&mut bytes[filled..])? {
            0 => return Ok(None),
            count => filled += count,
        }
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&bytes[..filled]) {
            Ok(httparse::Status::Partial) => {}
            Ok(_) => {
                let line = request.method.zip(request.path);
                return Ok(line.map(|(method, path)| (method.into(), path.into())));
            }
            Err(_) => return Ok(None),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_named_host_leaves_loopback() {
        let parsed = |text| parse_address(text).map(|address| address.to_string());
        assert_eq!(parsed("9464").unwrap(), "127.0.0.1:9464");
        assert_eq!(parsed(":9464").unwrap(), "127.0.0.1:9464");
        assert_eq!(parsed("[::]:9464").unwrap(), "[::]:9464");
        assert!(parsed("70000").is_err() && parsed("10.0.0.1").is_err());
    }

    #[test]
    fn silent_clients_and_junk_do_not_keep_a_scraper_waiting() {
        let endpoint = Endpoint::bind(parse_address("0").unwrap()).unwrap();
        let address = endpoint.serve(|| "up 1\n".into()).unwrap();
        let connect = || TcpStream::connect(address).unwrap();
        let silent: Vec<_> = (0..3 * MOST_CLIENTS).map(|_| connect()).collect();
        let ask = |request: &str| {
            let (mut client, mut response) = (connect(), String::new());
            client.write_all(request.as_bytes()).unwrap();
            client.read_to_string(&mut response).unwrap();
            response
        };
        assert!(ask("GET /metrics?x HTTP/1.1\r\n\r\n").ends_with("\r\n\r\nup 1\n"));
        assert!(ask("HEAD /metrics HTTP/1.1\r\n\r\n").ends_with("close\r\n\r\n"));
        assert!(ask("GET /other HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 404"));
        assert!(ask("PUT /metrics HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 405"));
        assert!(ask("\x16\x03\x01").starts_with("HTTP/1.1 400"));
        assert_eq!(
            (&silent[0]).read(&mut [0]).unwrap(),
            0,
            "the oldest was let go"
        );
    }
}
