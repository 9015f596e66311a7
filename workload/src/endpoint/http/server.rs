//! Answers requests: `/bytes/N` with N bytes, and any other with its own body.

use std::io;

use httparse::{EMPTY_HEADER, Status};

use super::{MAX_BUFFERED, MAX_HEADERS, MAX_RESPONSE_BYTES, content_length, header, malformed};

static FILLER: [u8; 16 << 10] = [b'x'; 16 << 10];

#[derive(Default)]
pub(crate) struct Responder {
    requests: Vec<u8>,
    /// The start of the current response, and the filler that follows it.
    unsent: Vec<u8>,
    filler: usize,
    closing: bool,
}

impl Responder {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        if !self.closing {
            self.requests.extend_from_slice(bytes);
        }
    }

    /// Answers all whole requests, as far as `write` takes bytes. `log` gets the path of each
    /// request.
    pub(crate) fn respond(
        &mut self,
        mut write: impl FnMut(&[u8]) -> io::Result<usize>,
        mut log: impl FnMut(&str),
    ) -> io::Result<()> {
        while self.is_sending() || self.start_response(&mut log)? {
            let written;
            if self.unsent.is_empty() {
                written = write(&FILLER[..self.filler.min(FILLER.len())])?;
                self.filler -= written;
            } else {
                written = write(&self.unsent)?;
                self.unsent.drain(..written);
            }
            if written == 0 {
                break;
            }
        }
        Ok(())
    }

    pub(crate) fn is_sending(&self) -> bool {
        !self.unsent.is_empty() || self.filler > 0
    }

    /// Whether the client's last request has been answered.
    pub(crate) fn is_done(&self) -> bool {
        self.closing && !self.is_sending()
    }

    fn start_response(&mut self, log: impl FnOnce(&str)) -> io::Result<bool> {
        if self.closing || self.requests.is_empty() {
            return Ok(false);
        }
        let mut headers = [EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        let head = match request.parse(&self.requests).map_err(malformed)? {
            Status::Complete(head) => head,
            Status::Partial if self.requests.len() <= MAX_BUFFERED => return Ok(false),
            Status::Partial => return Err(malformed("headers over 64 KiB")),
        };
        let length = content_length(request.headers)?.unwrap_or(0);
        if length > MAX_BUFFERED {
            return Err(malformed("a body over 64 KiB"));
        }
        let Some(echo) = self.requests.get(head..head + length) else {
            return Ok(false);
        };

        let path = request.path.unwrap_or_default();
        log(path);
        let asked = path
            .strip_prefix("/bytes/")
            .and_then(|n| n.parse::<usize>().ok());
        let (start, size) = match asked.filter(|size| *size <= MAX_RESPONSE_BYTES) {
            Some(size) => (&FILLER[..size.min(FILLER.len())], size),
            None => (echo, echo.len()),
        };
        let connection = header(request.headers, "connection").unwrap_or_default();
        self.closing = connection.eq_ignore_ascii_case(b"close") || request.version == Some(0);
        self.unsent = format!("HTTP/1.1 200 OK\r\nContent-Length: {size}\r\n\r\n").into();
        self.unsent.extend_from_slice(start);
        self.filler = size - start.len();
        self.requests.drain(..head + length);
        Ok(true)
    }
}
