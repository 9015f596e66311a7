//! A log file as its writer treats it: appended to, emptied, or moved aside for a new one.

use std::fs::{File, Metadata};
use std::io::{self, Seek};
use std::path::Path;
use std::sync::atomic::Ordering;

use crate::error::is_stdin;
use crate::stream::Stream;

#[derive(Default)]
pub(super) struct Growing {
    /// None until the file exists.
    pub(super) stream: Option<Stream>,
    /// The same open file, which can be rewound after the right to open it has been given up.
    handle: Option<File>,
}

impl Growing {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        if !is_stdin(path) {
            return Self::of_file(File::open(path)?);
        }
        Ok(Self {
            stream: Some(Stream::open(path)?),
            handle: None,
        })
    }

    fn of_file(file: File) -> io::Result<Self> {
        Ok(Self {
            stream: Some(Stream::of_file(file.try_clone()?)?),
            handle: Some(file),
        })
    }

    /// Returns whether reading starts again at a first byte.
    pub(super) fn restart_if_rotated(&mut self, path: &Path) -> bool {
        self.successor(path).map(|next| *self = next).is_some()
    }

    fn successor(&self, path: &Path) -> Option<Self> {
        let Some(stream) = &self.stream else {
            return Self::open(path).ok();
        };
        let mut handle = self.handle.as_ref()?;
        let open = handle.metadata().ok().filter(Metadata::is_file)?;
        let consumed = stream.consumed.load(Ordering::Relaxed);
        if open.len() < consumed {
            handle.rewind().ok()?;
            return Self::of_file(handle.try_clone().ok()?).ok();
        }
        // The old file is read to its end first.
        let is_replaced = open.len() == consumed && is_other_file(&open, &path.metadata().ok()?);
        is_replaced.then(|| Self::open(path).ok())?
    }
}

#[cfg(unix)]
fn is_other_file(open: &Metadata, named: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    (open.dev(), open.ino()) != (named.dev(), named.ino())
}

#[cfg(not(unix))]
fn is_other_file(open: &Metadata, named: &Metadata) -> bool {
    open.len() != named.len()
}
