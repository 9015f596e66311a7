//! Makes requests, and finds the end of each response.

use std::io;

use httparse::{EMPTY_HEADER, Status};

use super::{MAX_BUFFERED, MAX_HEADERS, content_length, header, malformed};

const BODY_BYTES: usize = 100;

/// A POST for tlsprof's own server. Any other server gets `GET /`, which changes nothing there.
pub(crate) fn request(
    host: &str,
    own_server: bool,
    response_bytes: Option<usize>,
    last: bool,
) -> Vec<u8> {
    let close = if last { "Connection: close\r\n" } else { "" };
    let host = match host.contains(':') {
        true => format!("[{host}]"),
        false => host.to_owned(),
    };
    if !own_server {
        return format!("GET / HTTP/1.1\r\nHost: {host}\r\n{close}\r\n").into();
    }
    let path = response_bytes.map_or("echo".to_owned(), |bytes| format!("bytes/{bytes}"));
    let head = format!("POST /{path} HTTP/1.1\r\nHost: {host}\r\n{close}");
    let body = "x".repeat(BODY_BYTES);
    format!("{head}Content-Length: {BODY_BYTES}\r\n\r\n{body}").into()
}

#[derive(Default)]
pub(crate) struct ResponseReader {
    awaiting: Awaiting,
    unread: Vec<u8>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Awaiting {
    #[default]
    Head,
    Body(usize),
    Close,
    ChunkSize,
    /// The bytes left in the chunk, including its line end.
    Chunk(usize),
    Trailers,
    Nothing,
}

impl ResponseReader {
    pub(crate) fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.unread.extend_from_slice(bytes);
        let mut start = 0;
        while let Some((used, next)) = step(self.awaiting, &self.unread[start..])? {
            (start, self.awaiting) = (start + used, next);
        }
        self.unread.drain(..start);
        match self.unread.len() {
            ..=MAX_BUFFERED => Ok(()),
            _ => Err(malformed("headers over 64 KiB")),
        }
    }

    pub(crate) fn is_done(&self) -> bool {
        self.awaiting == Awaiting::Nothing
    }

    /// Whether the response is whole if the connection closes now.
    pub(crate) fn may_end_here(&self) -> bool {
        matches!(self.awaiting, Awaiting::Nothing | Awaiting::Close)
    }
}

/// How many of `bytes` the awaited part takes and what follows, if there is progress.
fn step(awaiting: Awaiting, bytes: &[u8]) -> io::Result<Option<(usize, Awaiting)>> {
    let available = bytes.len();
    Ok(match awaiting {
        Awaiting::Body(left) if left <= available => Some((left, Awaiting::Nothing)),
        _ if available == 0 => None,
        Awaiting::Head => head(bytes)?,
        Awaiting::Body(left) => Some((available, Awaiting::Body(left - available))),
        Awaiting::Close | Awaiting::Nothing => Some((available, awaiting)),
        Awaiting::ChunkSize => match httparse::parse_chunk_size(bytes).map_err(malformed)? {
            Status::Complete((used, 0)) => Some((used, Awaiting::Trailers)),
            Status::Complete((used, size)) => {
                Some((used, Awaiting::Chunk((size as usize).saturating_add(2))))
            }
            Status::Partial => None,
        },
        Awaiting::Chunk(left) if left <= available => Some((left, Awaiting::ChunkSize)),
        Awaiting::Chunk(left) => Some((available, Awaiting::Chunk(left - available))),
        Awaiting::Trailers => bytes.iter().position(|b| *b == b'\n').map(|end| match end {
            0 | 1 => (end + 1, Awaiting::Nothing),
            _ => (end + 1, Awaiting::Trailers),
        }),
    })
}

/// RFC 9112 §6.3.
fn head(bytes: &[u8]) -> io::Result<Option<(usize, Awaiting)>> {
    let mut headers = [EMPTY_HEADER; MAX_HEADERS];
    let mut response = httparse::Response::new(&mut headers);
    let Status::Complete(used) = response.parse(bytes).map_err(malformed)? else {
        return Ok(None);
    };
    let next = match response.code {
        Some(100..200) => Awaiting::Head,
        Some(204 | 304) => Awaiting::Nothing,
        _ if header(response.headers, "transfer-encoding").is_some() => Awaiting::ChunkSize,
        _ => content_length(response.headers)?.map_or(Awaiting::Close, Awaiting::Body),
    };
    Ok(Some((used, next)))
}
