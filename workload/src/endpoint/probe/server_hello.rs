//! Reads the server's HelloRetryRequest and ServerHello, also where rustls would refuse them.

use std::time::Instant;

const HANDSHAKE_RECORD: u8 = 22;
const CHANGE_CIPHER_SPEC_RECORD: u8 = 20;
const SERVER_HELLO: usize = 2;
const SUPPORTED_VERSIONS: usize = 43;
const KEY_SHARE: usize = 51;
/// How the random of a HelloRetryRequest begins (RFC 8446 §4.1.3).
const RETRY_RANDOM: [u8; 8] = [0xcf, 0x21, 0xad, 0x74, 0xe5, 0x9a, 0x61, 0x11];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ServerHello {
    pub(super) version: u16,
    /// None below TLS 1.3.
    pub(super) group: Option<u16>,
    is_retry: bool,
}

/// Holds no more than rustls does, which ends a handshake at the first message that is too long.
#[derive(Debug, Default)]
pub(super) struct ServerHellos {
    pub(super) latest: Option<ServerHello>,
    /// When a HelloRetryRequest arrived.
    pub(super) retry_at: Option<Instant>,
    records: Vec<u8>,
    messages: Vec<u8>,
    is_done: bool,
}

impl ServerHellos {
    /// Takes the next bytes of a TCP stream.
    pub(super) fn read_records(&mut self, bytes: &[u8]) {
        if !self.is_done {
            self.records.extend(bytes);
        }
        while let [kind, _, _, rest @ ..] = &self.records[..]
            && let Some(payload) = Reader(rest).vector(2).map(|payload| payload.0.to_vec())
        {
            match *kind {
                HANDSHAKE_RECORD => self.read_messages(&payload),
                CHANGE_CIPHER_SPEC_RECORD => {}
                // A warning, such as unrecognized_name, may come first below TLS 1.3.
                _ if matches!(payload[..], [1, _]) => {}
                _ => self.is_done = true,
            }
            self.records.drain(..5 + payload.len());
        }
    }

    /// Takes the next bytes of handshake messages, as QUIC's CRYPTO frames carry them.
    pub(super) fn read_messages(&mut self, bytes: &[u8]) {
        if !self.is_done {
            self.messages.extend(bytes);
        }
        while !self.is_done
            && let mut message = Reader(&self.messages)
            && let Some((kind, body)) = message.number(1).zip(message.vector(3))
        {
            let length = 4 + body.0.len();
            let hello = ServerHello::parse(body).filter(|_| kind == SERVER_HELLO);
            match hello {
                Some(hello) if hello.is_retry => self.retry_at = Some(Instant::now()),
                _ => self.is_done = true,
            }
            self.latest = hello.or(self.latest);
            self.messages.drain(..length);
        }
    }
}

impl ServerHello {
    fn parse(mut body: Reader<'_>) -> Option<Self> {
        let mut hello = Self {
            version: body.number(2)? as u16,
            group: None,
            is_retry: body.take(32)?.starts_with(&RETRY_RANDOM),
        };
        let _session_id = body.vector(1)?;
        let _cipher_suite_and_compression = body.take(3)?;
        let mut extensions = body.vector(2).unwrap_or(Reader(&[]));
        while let Some((kind, mut data)) = extensions.number(2).zip(extensions.vector(2)) {
            match kind {
                SUPPORTED_VERSIONS => hello.version = data.number(2)? as u16,
                KEY_SHARE => hello.group = Some(data.number(2)? as u16),
                _ => {}
            }
        }
        Some(hello)
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, bytes: usize) -> Option<&'a [u8]> {
        self.0.split_off(..bytes)
    }

    fn number(&mut self, bytes: usize) -> Option<usize> {
        let digits = self.take(bytes)?.iter();
        Some(digits.fold(0, |number, &digit| number << 8 | usize::from(digit)))
    }

    fn vector(&mut self, length_bytes: usize) -> Option<Self> {
        let length = self.number(length_bytes)?;
        self.take(length).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(random: [u8; 8], extensions: &[u8]) -> Vec<u8> {
        let rest = [0, 0x13, 1, 0, 0, extensions.len() as u8];
        let body = [&[3, 3], &random[..], &[0; 24], &rest, extensions].concat();
        [&[2, 0, 0, body.len() as u8], &body[..]].concat()
    }

    #[test]
    fn a_retry_and_a_hello_are_read_however_records_and_segments_divide_them() {
        let retry = message(RETRY_RANDOM, &[0, 43, 0, 2, 3, 4, 0, 51, 0, 2, 0x11, 0xec]);
        let hello = message([7; 8], &[0, 51, 0, 4, 0, 29, 0, 0, 0, 43, 0, 2, 3, 4]);
        for (record_bytes, segment_bytes) in [(200, 500), (7, 500), (200, 1), (3, 2)] {
            let mut hellos = ServerHellos::default();
            for (message, group) in [(&retry, 0x11ec), (&hello, 29)] {
                let record = |part: &[u8]| [&[22, 3, 3, 0, part.len() as u8], part].concat();
                let mut stream = Vec::from_iter(message.chunks(record_bytes).flat_map(record));
                stream.extend([20, 3, 3, 0, 1, 1]);
                (stream.chunks(segment_bytes)).for_each(|segment| hellos.read_records(segment));
                let latest = hellos.latest.unwrap();
                assert_eq!((latest.version, latest.group), (0x0304, Some(group)));
                assert!(hellos.retry_at.is_some());
            }
        }
    }

    #[test]
    fn a_hello_that_is_cut_short_gives_no_version() {
        let mut hellos = ServerHellos::default();
        hellos.read_messages(&[2, 0, 0, 3, 3, 3, 0]);
        assert_eq!(hellos.latest, None);
    }
}
