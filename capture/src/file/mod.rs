//! Capture files as one timeline.

mod damage;
mod merge;
mod pcap;
mod pcapng;
mod reader;
mod trailing;

use std::collections::HashSet;
use std::io::Read;
use std::path::PathBuf;

use crate::batch::BATCH_BYTES;
use crate::{Batch, Error, Input, Source};
use merge::Merge;
use reader::Reader;

/// The largest packet or other block that must be held whole.
const MAX_BLOCK_BYTES: usize = 16 << 20;

/// What a parser made of the bytes in front of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Took(usize),
    /// It needs at least this many, counted from the same place.
    Needs(usize),
    Damaged,
}

/// pcap and pcapng files, plain or compressed, as one sequence of frames.
pub struct Files {
    inner: Inner,
    frames: u64,
    size: Option<u64>,
    warnings: Vec<String>,
}

enum Inner {
    One(Box<Reader>),
    Many(Merge),
}

impl Files {
    /// Opens captures; `-` is standard input. Several are merged by time, whatever their order.
    pub fn open(paths: &[PathBuf]) -> Result<Self, Error> {
        let inputs = paths.iter().map(|path| Input::open(path));
        Self::of(inputs.collect::<Result<_, _>>()?)
    }

    pub fn of(inputs: Vec<Input>) -> Result<Self, Error> {
        Self::new(inputs, false)
    }

    /// For a [`crate::CommentedCopy`]: each frame comes with its interface and its options.
    pub fn with_details(inputs: Vec<Input>) -> Result<Self, Error> {
        Self::new(inputs, true)
    }

    fn new(mut inputs: Vec<Input>, keeps_details: bool) -> Result<Self, Error> {
        let (mut warnings, mut seen) = (Vec::new(), HashSet::new());
        inputs.retain(|input| {
            let path = input.path();
            let is_new = seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned()));
            if !is_new {
                warnings.push(format!("{} is named twice and read once", input.name()));
            }
            is_new
        });
        let (size, inner) = match <[Input; 1]>::try_from(inputs) {
            Ok([only]) => {
                let reader = Reader::open(only, keeps_details)?.refuse_empty()?;
                (reader.size(), Inner::One(Box::new(reader)))
            }
            Err(several) => {
                let merge = Merge::open(several, keeps_details)?;
                (merge.size(), Inner::Many(merge))
            }
        };
        Ok(Self {
            inner,
            frames: 0,
            size,
            warnings,
        })
    }

    /// Numbers the frames as if so many had come before them.
    pub fn numbered_after(self, frames: u64) -> Self {
        Self { frames, ..self }
    }

    /// Reads one capture of `size` stored bytes from `bytes`. Messages call it `name`.
    pub fn from_reader(
        name: &str,
        bytes: impl Read + Send + 'static,
        size: u64,
    ) -> Result<Self, Error> {
        Self::of(vec![Input::from_reader(name, bytes, size)?])
    }
}

impl Source for Files {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool, Error> {
        let more = match &mut self.inner {
            Inner::One(reader) => reader.fill(batch, BATCH_BYTES)?,
            Inner::Many(merge) => merge.fill(batch)?,
        };
        batch.frames_before = self.frames;
        self.frames += batch.len() as u64;
        Ok(more)
    }

    fn warnings(&self) -> Vec<String> {
        let own = match &self.inner {
            Inner::One(reader) => reader.warnings(),
            Inner::Many(merge) => merge.warnings(),
        };
        [self.warnings.clone(), own].concat()
    }

    fn progress(&self) -> Option<(u64, u64)> {
        let done = match &self.inner {
            Inner::One(reader) => reader.consumed(),
            Inner::Many(merge) => merge.consumed(),
        };
        self.size.map(|size| (done.min(size), size))
    }

    fn is_live(&self) -> bool {
        self.size.is_none()
    }
}

/// The 32-bit number at `offset`, which the caller has checked to be in range.
#[inline]
fn word(bytes: &[u8], offset: usize, big_endian: bool) -> u32 {
    let mut word = [0; 4];
    word.copy_from_slice(&bytes[offset..offset + 4]);
    if big_endian {
        u32::from_be_bytes(word)
    } else {
        u32::from_le_bytes(word)
    }
}
