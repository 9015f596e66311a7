//! A file or pipe whose start has been looked at, so that it can go to the right reader.

use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use crate::Error;
use crate::error::{is_stdin, name_of};
use crate::identify::capture_kind;
use crate::stream::Stream;

/// How much of a file that is no capture is searched for what it is.
const SAMPLE_BYTES: u64 = 4096;

/// An input that is yet to be read from its first byte. Shared with the command line, and no API.
pub struct Input {
    path: PathBuf,
    start: Vec<u8>,
    /// A file is opened again when it is read, so that thousands need not be open at once.
    only_stream: Option<Stream>,
}

impl Input {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let stream = Stream::open(path).map_err(|cause| Error::read(path, cause))?;
        let reopens = stream.size.is_some() && !is_stdin(path);
        let mut input = Self::of_stream(path, stream)?;
        input.only_stream.take_if(|_| reopens);
        Ok(input)
    }

    /// `size` stored bytes from `bytes`. Messages call it `name`.
    pub fn from_reader(
        name: &str,
        bytes: impl Read + Send + 'static,
        size: u64,
    ) -> Result<Self, Error> {
        let path = Path::new(name);
        let stream = Stream::new(Box::new(bytes), Some(size));
        Self::of_stream(path, stream.map_err(|cause| Error::read(path, cause))?)
    }

    fn of_stream(path: &Path, mut stream: Stream) -> Result<Self, Error> {
        let mut start = Vec::new();
        let mut read = |count, start: &mut _| stream.bytes.by_ref().take(count).read_to_end(start);
        read(4, &mut start).map_err(|cause| match stream.compressed {
            true => Error::read(
                path,
                io::Error::other(format!("it does not unpack ({cause})")),
            ),
            false => Error::read(path, cause),
        })?;
        if capture_kind(&start).is_none() {
            // Whoever reads it will meet the same failure.
            let _ = read(SAMPLE_BYTES, &mut start);
        }
        stream.bytes = Box::new(Cursor::new(start.clone()).chain(stream.bytes));
        Ok(Self {
            path: path.to_owned(),
            start,
            only_stream: Some(stream),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// How messages refer to it.
    pub fn name(&self) -> String {
        name_of(&self.path)
    }

    /// Its first bytes, unpacked. Of a capture there are only four, since a pipe may be slow.
    pub fn start(&self) -> &[u8] {
        &self.start
    }

    pub fn is_capture(&self) -> bool {
        capture_kind(&self.start).is_some()
    }

    /// Whether its bytes come as their writer makes them.
    pub fn is_pipe(&self) -> bool {
        (self.only_stream.as_ref()).is_some_and(|stream| stream.size.is_none())
    }

    /// All its bytes, unpacked.
    pub fn into_bytes(self) -> Result<impl Read + use<>, Error> {
        Ok(self.into_stream()?.bytes)
    }

    pub fn can_reopen(&self) -> bool {
        self.only_stream.is_none()
    }

    pub(crate) fn into_stream(self) -> Result<Stream, Error> {
        let reopen = || Stream::open(&self.path).map_err(|cause| Error::read(&self.path, cause));
        self.only_stream.map_or_else(reopen, Ok)
    }
}
