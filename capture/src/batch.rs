//! Frames in bulk: the unit that passes from a reader to the analysis.

use std::io::Read;
use std::time::Duration;

use tlsprof_dissect::{Frame, LinkType, Timestamp};

use crate::details::Details;
use crate::error::Error;
use crate::stretch::{HEADROOM, STRETCH_BYTES, Stretch};

/// Large enough that threads seldom wake each other, small enough to stay in the shared cache.
pub(crate) const BATCH_BYTES: usize = 1 << 20;

/// How long a live source waits for a packet before it returns an empty batch.
pub(crate) const IDLE: Duration = Duration::from_millis(100);

/// Where frames come from.
pub trait Source: Send {
    /// Replaces the batch's contents with the next frames. Returns false, and leaves it empty,
    /// at the end. Before the end a batch may hold only secrets, or nothing when a live source
    /// is idle.
    fn fill(&mut self, batch: &mut Batch) -> Result<bool, Error>;

    /// The bytes that the next `fill` is likely to read, if any thread can load them beforehand.
    fn next_stretch(&self) -> Option<Stretch> {
        None
    }

    /// What the user should know about the input so far.
    fn warnings(&self) -> Vec<String>;

    /// Bytes done and bytes in all, when the size is known.
    fn progress(&self) -> Option<(u64, u64)>;

    /// Whether this is a pipe or a device, whose results should appear as they come.
    fn is_live(&self) -> bool;
}

/// Consecutive frames in one reusable buffer.
#[derive(Default)]
pub struct Batch {
    /// Files are read straight into this. Its length survives `clear`, to spare zeroing it again.
    pub(crate) buffer: Vec<u8>,
    /// What the buffer holds, between [`Self::load`] and [`Source::fill`].
    pub(crate) loaded: Option<Stretch>,
    pub(crate) records: Vec<Record>,
    /// One for each record, or none.
    pub(crate) details: Vec<Details>,
    pub(crate) secrets: Vec<u8>,
    /// How many frames came before this batch.
    pub(crate) frames_before: u64,
}

/// A frame's place in the buffer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Record {
    pub(crate) at: Timestamp,
    pub(crate) start: u32,
    pub(crate) length: u32,
    pub(crate) wire_len: u32,
    pub(crate) link: LinkType,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.records.len()
    }

    /// A batch without frames may still hold secrets.
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    #[inline]
    pub fn frame(&self, index: usize) -> Frame<'_> {
        let record = &self.records[index];
        Frame {
            number: self.frames_before + index as u64 + 1,
            at: record.at,
            link: record.link,
            bytes: &self.buffer[record.start as usize..][..record.length as usize],
            wire_len: record.wire_len,
        }
    }

    pub fn frames(&self) -> impl Iterator<Item = Frame<'_>> {
        (0..self.len()).map(|index| self.frame(index))
    }

    /// Whole key log lines that the capture embeds. Those at the end of an uncompressed pcapng
    /// file come before its first frame.
    pub fn secrets(&self) -> &[u8] {
        &self.secrets
    }

    /// Copies a stretch in, which spares [`Source::fill`] reading it. If the source then needs other
    /// bytes, or these cannot be read, it reads as it would have anyway.
    pub fn load(&mut self, stretch: Stretch) {
        self.clear();
        self.grow_to(HEADROOM + STRETCH_BYTES);
        let room = &mut self.buffer[HEADROOM..][..STRETCH_BYTES];
        self.loaded = stretch.clone().read_exact(room).ok().map(|()| stretch);
    }

    pub(crate) fn clear(&mut self) {
        self.records.clear();
        self.details.clear();
        self.secrets.clear();
        // One huge block must not leave every batch in the pipeline huge.
        if self.buffer.len() > 2 * BATCH_BYTES {
            (self.buffer, self.loaded) = (Vec::new(), None);
        }
    }

    pub(crate) fn grow_to(&mut self, length: usize) {
        if self.buffer.is_empty() {
            self.buffer = vec![0; length];
        } else if self.buffer.len() < length {
            self.buffer.resize(length, 0);
        }
    }

    /// Copies a frame in. Its number follows from its place.
    pub(crate) fn push(&mut self, frame: &Frame<'_>) {
        let start = self.used();
        let end = start + frame.bytes.len();
        self.grow_to(end.max(BATCH_BYTES));
        self.buffer[start..end].copy_from_slice(frame.bytes);
        self.records.push(Record {
            at: frame.at,
            start: start as u32,
            length: frame.bytes.len() as u32,
            wire_len: frame.wire_len,
            link: frame.link,
        });
    }

    /// Whether it is time to stop pushing. The margin leaves room for one offloaded segment.
    pub(crate) fn is_full(&self) -> bool {
        self.used() + self.len() * size_of::<Record>() + self.secrets.len()
            >= BATCH_BYTES - (64 << 10)
    }

    fn used(&self) -> usize {
        let last = self.records.last();
        last.map_or(0, |record| (record.start + record.length) as usize)
    }
}
