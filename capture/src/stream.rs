//! The bytes of a file or pipe, decompressed when their content calls for it.

use std::fs::File;
use std::io::{self, BufReader, Cursor, ErrorKind, IsTerminal, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;

use flate2::bufread::MultiGzDecoder;

use crate::batch::IDLE;
use crate::error::is_stdin;

const CHUNK_BYTES: usize = 64 << 10;

pub(crate) type Bytes = Box<dyn Read + Send>;

/// An open input.
pub(crate) struct Stream {
    pub(crate) bytes: Bytes,
    /// The first bytes, which `bytes` still starts with.
    pub(crate) start: Vec<u8>,
    /// The size as stored; None for a pipe.
    pub(crate) size: Option<u64>,
    pub(crate) compressed: bool,
    /// How many of the stored bytes have been read.
    pub(crate) consumed: Arc<AtomicU64>,
}

impl Stream {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        if is_stdin(path) {
            return Self::stdin();
        }
        Self::of_file(File::open(path)?)
    }

    pub(crate) fn of_file(file: File) -> io::Result<Self> {
        let size = size_of_regular(&file);
        Self::new(Box::new(file), size)
    }

    fn stdin() -> io::Result<Self> {
        let stdin = io::stdin();
        if stdin.is_terminal() {
            return Err(io::Error::other(
                "it is a terminal. Name a file, or pipe one in",
            ));
        }
        #[cfg(unix)]
        let size = size_of_regular(
            &std::os::fd::AsFd::as_fd(&stdin)
                .try_clone_to_owned()?
                .into(),
        );
        #[cfg(not(unix))]
        let size = None;
        Self::new(Box::new(stdin), size)
    }

    pub(crate) fn new(stored: Bytes, size: Option<u64>) -> io::Result<Self> {
        let consumed = Arc::<AtomicU64>::default();
        let mut stream = Self {
            bytes: Box::new(Counted(stored, consumed.clone())),
            start: Vec::new(),
            size,
            compressed: false,
            consumed,
        };
        stream.peek(4)?;
        let buffered = |stored| BufReader::with_capacity(CHUNK_BYTES, stored);
        stream.bytes = match stream.start[..] {
            [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(buffered(stream.bytes))),
            // The second is a skippable frame, with which pzstd starts (RFC 8878 §3.1.2).
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                Box::new(zstd::Decoder::with_buffer(buffered(stream.bytes))?)
            }
            _ => return Ok(stream),
        };
        stream.compressed = true;
        let damaged = |cause| io::Error::other(format!("decompression failed ({cause})"));
        stream.peek(4).map_err(damaged)?;
        Ok(stream)
    }

    /// Puts the first `count` bytes into `start`, or all bytes if there are fewer.
    pub(crate) fn peek(&mut self, count: u64) -> io::Result<()> {
        let mut rest = std::mem::replace(&mut self.bytes, Box::new(io::empty()));
        self.start.clear();
        let read = rest.by_ref().take(count).read_to_end(&mut self.start);
        self.bytes = Box::new(Cursor::new(self.start.clone()).chain(rest));
        read.map(drop)
    }
}

fn size_of_regular(file: &File) -> Option<u64> {
    let metadata = file.metadata().ok()?;
    metadata.is_file().then_some(metadata.len())
}

struct Counted(Bytes, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
                Ok(count) => {
                    self.1.fetch_add(count as u64, Ordering::Relaxed);
                    return Ok(count);
                }
            }
        }
    }
}

/// A pipe whose `read` gives up with `WouldBlock` when the writer is idle. A thread does the
/// waiting, because decompressors and Windows pipes cannot be polled.
pub(crate) struct TimeoutReader {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl TimeoutReader {
    pub(crate) fn new(mut bytes: Bytes) -> io::Result<Self> {
        let (sender, chunks) = mpsc::sync_channel(16);
        thread::Builder::new().name("pipe".into()).spawn(move || {
            let mut buffer = vec![0; CHUNK_BYTES];
            loop {
                let chunk = bytes.read(&mut buffer).map(|n| buffer[..n].to_vec());
                let more = chunk.as_ref().is_ok_and(|chunk| !chunk.is_empty());
                if sender.send(chunk).is_err() || !more {
                    return;
                }
            }
        })?;
        let current = Cursor::default();
        Ok(Self { chunks, current })
    }
}

impl Read for TimeoutReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            match self.chunks.recv_timeout(IDLE) {
                Ok(chunk) => self.current = Cursor::new(chunk?),
                Err(RecvTimeoutError::Timeout) => return Err(ErrorKind::WouldBlock.into()),
                Err(RecvTimeoutError::Disconnected) => return Ok(0),
            }
        }
        self.current.read(buffer)
    }
}
