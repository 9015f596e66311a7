//! A file or pipe whose first bytes have been looked at, so that it can go to the right reader.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::error::{Error, is_stdin, name_of};
use crate::identify::{self, capture_kind};
use crate::stream::Stream;

/// How much of a file that is not a capture is searched to identify it.
const SAMPLE_BYTES: u64 = 4096;

/// An input that can still be read from its first byte.
pub struct Input {
    path: PathBuf,
    start: Vec<u8>,
    /// None for a regular file, which is opened again when it is read. Thousands of files thus
    /// need not be open at once.
    only_stream: Option<Stream>,
}

impl Input {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let stream = Stream::open(path).map_err(|cause| Error::read(path, cause))?;
        let reopens = stream.size.is_some() && !is_stdin(path);
        let mut input = Self::of_stream(path, stream);
        input.only_stream.take_if(|_| reopens);
        Ok(input)
    }

    /// Reads `size` stored bytes from `bytes`. Messages call the input `name`.
    pub fn from_reader(
        name: &str,
        bytes: impl Read + Send + 'static,
        size: u64,
    ) -> Result<Self, Error> {
        let path = Path::new(name);
        let stream = Stream::new(Box::new(bytes), Some(size));
        let stream = stream.map_err(|cause| Error::read(path, cause))?;
        Ok(Self::of_stream(path, stream))
    }

    fn of_stream(path: &Path, mut stream: Stream) -> Self {
        if capture_kind(&stream.start).is_none() {
            // The input's reader will meet the same error, and report it.
            let _ = stream.peek(SAMPLE_BYTES);
        }
        Self {
            path: path.to_owned(),
            start: stream.start.clone(),
            only_stream: Some(stream),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// How messages refer to the input.
    pub fn name(&self) -> String {
        name_of(&self.path)
    }

    /// The first bytes, decompressed. A capture gives only four, because a pipe may be slow.
    pub fn start(&self) -> &[u8] {
        &self.start
    }

    pub fn is_capture(&self) -> bool {
        capture_kind(&self.start).is_some()
    }

    /// Whether the input holds what `analyze --format json` or `jsonl` wrote.
    pub fn is_stored_results(&self) -> bool {
        identify::is_stored_results(&self.start)
    }

    pub fn is_pipe(&self) -> bool {
        (self.only_stream.as_ref()).is_some_and(|stream| stream.size.is_none())
    }

    pub fn can_reopen(&self) -> bool {
        self.only_stream.is_none()
    }

    /// All bytes, decompressed.
    pub fn into_bytes(self) -> Result<impl Read + use<>, Error> {
        Ok(self.into_stream()?.bytes)
    }

    pub(crate) fn into_stream(self) -> Result<Stream, Error> {
        let reopen = || Stream::open(&self.path).map_err(|cause| Error::read(&self.path, cause));
        self.only_stream.map_or_else(reopen, Ok)
    }
}
