//! A file that can be sought, so that several threads can copy parts of it at once.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

/// Small enough to stay in a core's own cache from being read until it has been analyzed.
pub(crate) const STRETCH_BYTES: usize = 128 << 10;
/// Room in front of a stretch for the start of a record that the stretch before did not hold whole.
pub(crate) const HEADROOM: usize = 68 << 10;

/// A batch's worth of a file's bytes.
#[derive(Clone, Debug)]
pub struct Stretch {
    file: Arc<File>,
    start: u64,
}

impl Stretch {
    pub(crate) fn first(file: File) -> Self {
        Self {
            file: Arc::new(file),
            start: 0,
        }
    }

    pub(crate) fn start(&self) -> u64 {
        self.start
    }

    /// The stretch that comes `count` batches later.
    pub fn later(&self, count: u64) -> Self {
        Self {
            file: self.file.clone(),
            start: self.start + count * STRETCH_BYTES as u64,
        }
    }
}

impl PartialEq for Stretch {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.file, &other.file) && self.start == other.start
    }
}

/// Reading moves the stretch on.
impl Read for Stretch {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(&*self.file, buffer, self.start)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(&*self.file, buffer, self.start)?;
        self.start += count as u64;
        Ok(count)
    }
}
