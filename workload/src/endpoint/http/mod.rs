//! The little HTTP/1.1 that the endpoints speak, without I/O.

mod client;
mod server;

use std::io;

pub(super) use client::{ResponseReader, request};
pub(super) use server::Responder;

/// The ALPN name by which a client knows that the server is tlsprof's, and will echo requests.
pub(super) const OWN_PROTOCOL: &[u8] = b"tlsprof";
pub(crate) const MAX_RESPONSE_BYTES: usize = 1 << 30;

/// The size limit of a header section, and of a request's body.
const MAX_BUFFERED: usize = 64 << 10;
const MAX_HEADERS: usize = 128;

fn header<'a>(headers: &[httparse::Header<'a>], name: &str) -> Option<&'a [u8]> {
    let found = headers.iter().find(|h| h.name.eq_ignore_ascii_case(name));
    found.map(|header| header.value.trim_ascii())
}

fn content_length(headers: &[httparse::Header<'_>]) -> io::Result<Option<usize>> {
    let parse = |value| str::from_utf8(value).ok()?.parse().ok();
    let length = header(headers, "content-length").map(parse);
    length
        .map(|n| n.ok_or_else(|| malformed("an invalid Content-Length")))
        .transpose()
}

fn malformed(cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("the peer does not speak HTTP/1.1 ({cause})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the response ends with its last byte, and no sooner.
    fn ends_exactly(response: &[u8]) -> bool {
        let mut reader = ResponseReader::default();
        let ended = response.iter().position(|byte| {
            reader.push(&[*byte]).unwrap();
            reader.is_done()
        });
        ended == Some(response.len() - 1)
    }

    fn answer(request: &[u8]) -> Vec<u8> {
        let (mut responder, mut response) = (Responder::default(), Vec::new());
        for byte in request {
            responder.push(&[*byte]);
            let write = |bytes: &[u8]| io::Write::write(&mut response, bytes);
            responder.respond(write, |_| ()).unwrap();
        }
        response
    }

    #[test]
    fn the_server_echoes_or_sends_the_size_asked_for() {
        let post = request("example.com", true, None, false);
        let echo = answer(&post);
        assert!(echo.ends_with(&post[post.len() - 104..]) && ends_exactly(&echo));

        let large = answer(&request("example.com", true, Some(50_000), true));
        assert!((50_000..50_100).contains(&large.len()) && ends_exactly(&large));
    }

    #[test]
    fn the_client_finds_the_end_of_foreign_responses() {
        assert!(ends_exactly(b"HTTP/1.1 204 No Content\r\n\r\n"));
        assert!(ends_exactly(
            b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n\
              3\r\nabc\r\n0\r\nTrailer: x\r\n\r\n"
        ));
        let mut reader = ResponseReader::default();
        reader.push(b"HTTP/1.0 200 ok\r\n\r\nall of it").unwrap();
        assert!(!reader.is_done() && reader.may_end_here());
    }

    #[test]
    fn endless_requests_are_refused() {
        let long_head = [b"GET /".as_slice(), &[b'a'; MAX_BUFFERED]].concat();
        let long_body = b"POST / HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n";
        for request in [&long_head[..], long_body] {
            let mut responder = Responder::default();
            responder.push(request);
            assert!(responder.respond(|bytes| Ok(bytes.len()), |_| ()).is_err());
        }
    }
}
