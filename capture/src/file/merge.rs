//! Capture files as one sequence of frames, in time order. A file is open only while that sequence
//! is inside it, and frames are copied only where files overlap.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::mem;
use std::path::PathBuf;

use tlsprof_dissect::Timestamp;

use super::reader::Reader;
use crate::batch::{BATCH_BYTES, Batch, Source};
use crate::error::Error;
use crate::input::Input;
use crate::stretch::Stretch;

/// The bytes that are read to learn a file's first timestamp, and the smallest buffer for a file.
const SMALL_BYTES: usize = 16 << 10;

/// pcap and pcapng files, plain or compressed, merged by time in whatever order they are named.
#[derive(Default)]
pub struct Files {
    /// Not reached yet, the earliest last.
    waiting: Vec<Waiting>,
    /// In the order in which they started, which decides between equal timestamps.
    open: Vec<Open>,
    keeps_details: bool,
    /// The number of the last frame that was returned.
    pub frames: u64,
    size: Option<u64>,
    closed_bytes: u64,
    /// Those of the files that are no longer open.
    warnings: Vec<String>,
}

struct Waiting {
    starts: Timestamp,
    path: PathBuf,
    /// A pipe cannot be opened a second time.
    pipe: Option<Open>,
}

struct Open {
    reader: Reader,
    batch: Batch,
    next: usize,
}

impl Files {
    /// `-` is standard input.
    pub fn open(paths: &[PathBuf]) -> Result<Self, Error> {
        let inputs = paths.iter().map(|path| Input::open(path));
        Self::new(inputs.collect::<Result<_, _>>()?, false)
    }

    /// With `keeps_details`, each frame comes with its interface and its options, for a copy.
    pub fn new(inputs: Vec<Input>, keeps_details: bool) -> Result<Self, Error> {
        let mut files = Self {
            keeps_details,
            size: Some(0),
            ..Self::default()
        };
        let mut seen = HashSet::new();
        let (inputs, repeated): (Vec<_>, Vec<_>) = inputs.into_iter().partition(|input| {
            let path = input.path();
            seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned()))
        });
        let warning = |input: &Input| format!("{} is named twice and read once", input.name());
        files.warnings.extend(repeated.iter().map(warning));
        for input in inputs {
            let (path, reopens) = (input.path().to_owned(), input.can_reopen());
            let mut file = Open::new(input, keeps_details)?;
            let size = file.reader.size();
            files.size = files.size.zip(size).map(|(sum, size)| sum + size);
            if seen.len() == 1 {
                file.reader.refuse_empty()?;
                files.open.push(file);
            } else {
                files.waiting.push(Waiting {
                    starts: file.find_start(!reopens)?,
                    path,
                    pipe: (!reopens).then_some(file),
                });
            }
        }
        // By length before name, so that `x.pcap9` precedes `x.pcap10`.
        files.waiting.sort_by_cached_key(|file| {
            Reverse((file.starts, file.path.as_os_str().len(), file.path.clone()))
        });
        Ok(files)
    }

    fn merge_into(&mut self, out: &mut Batch) -> Result<bool, Error> {
        out.clear();
        while !out.is_full() {
            if let Some(index) = self.open.iter().position(|file| file.head().is_none()) {
                // Frames go out before any read, so that a pipe cannot hold them up.
                if !out.is_empty() || !self.refill(index, out)? {
                    break;
                }
                continue;
            }
            let heads = self.open.iter().map(Open::head).zip(0..);
            let earliest = heads.filter_map(|(at, index)| Some((at?, index))).min();
            let next_start = self.waiting.last().map(|file| file.starts);
            match earliest {
                Some((at, index)) if next_start.is_none_or(|start| at <= start) => {
                    if self.take(index, next_start, out) {
                        break;
                    }
                }
                _ if self.open_next(out)? => {}
                _ => return Ok(!(out.is_empty() && out.secrets.is_empty())),
            }
        }
        Ok(true)
    }

    /// Moves a file's next frame to `out`, or its whole batch (true) when nothing comes between.
    fn take(&mut self, index: usize, next_start: Option<Timestamp>, out: &mut Batch) -> bool {
        let alone = self.open.len() == 1 && out.is_empty();
        let file = &mut self.open[index];
        let ends_before = |start| file.batch.records.iter().all(|record| record.at <= start);
        if alone && file.next == 0 && next_start.is_none_or(ends_before) {
            mem::swap(&mut out.buffer, &mut file.batch.buffer);
            mem::swap(&mut out.records, &mut file.batch.records);
            mem::swap(&mut out.details, &mut file.batch.details);
            return true;
        }
        out.push(&file.batch.frame(file.next));
        out.details
            .extend(file.batch.details.get(file.next).cloned());
        file.next += 1;
        false
    }

    /// Reads a file's next batch, or closes it. False when it is an idle pipe.
    fn refill(&mut self, index: usize, out: &mut Batch) -> Result<bool, Error> {
        let target = (BATCH_BYTES / self.open.len()).max(SMALL_BYTES);
        let file = &mut self.open[index];
        file.next = 0;
        if out.loaded.is_some() && out.loaded == file.reader.next_stretch() {
            mem::swap(&mut out.buffer, &mut file.batch.buffer);
            file.batch.loaded = out.loaded.take();
        }
        if file.reader.fill(&mut file.batch, target)? {
            out.secrets.append(&mut file.batch.secrets);
            return Ok(file.reader.size().is_some() || !file.batch.is_empty());
        }
        let reader = self.open.remove(index).reader;
        self.closed_bytes += reader.consumed();
        self.warnings.extend(reader.warnings());
        Ok(true)
    }

    fn open_next(&mut self, out: &mut Batch) -> Result<bool, Error> {
        let Some(waiting) = self.waiting.pop() else {
            return Ok(false);
        };
        let mut file = waiting.pipe.map_or_else(
            || Open::new(Input::open(&waiting.path)?, self.keeps_details),
            Ok,
        )?;
        out.secrets.append(&mut file.batch.secrets);
        self.open.push(file);
        Ok(true)
    }
}

impl Source for Files {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool, Error> {
        let more = self.merge_into(batch);
        batch.loaded = None;
        batch.frames_before = self.frames;
        self.frames += batch.len() as u64;
        more
    }

    fn next_stretch(&self) -> Option<Stretch> {
        match &self.open[..] {
            [only] if only.head().is_none() => only.reader.next_stretch(),
            _ => None,
        }
    }

    fn warnings(&self) -> Vec<String> {
        let open = self.open.iter().flat_map(|file| file.reader.warnings());
        self.warnings.iter().cloned().chain(open).collect()
    }

    fn progress(&self) -> Option<(u64, u64)> {
        let open = self.open.iter().map(|file| file.reader.consumed());
        let done = self.closed_bytes + open.sum::<u64>();
        self.size.map(|size| (done.min(size), size))
    }

    fn is_live(&self) -> bool {
        self.size.is_none()
    }
}

impl Open {
    fn new(input: Input, keeps_details: bool) -> Result<Self, Error> {
        Ok(Self {
            reader: Reader::open(input, keeps_details)?,
            batch: Batch::default(),
            next: 0,
        })
    }

    fn head(&self) -> Option<Timestamp> {
        self.batch.records.get(self.next).map(|record| record.at)
    }

    /// The first frame's time. A file with none goes first, since it may hold secrets.
    fn find_start(&mut self, keep_secrets: bool) -> Result<Timestamp, Error> {
        let mut secrets = Vec::new();
        while self.head().is_none() && self.reader.fill(&mut self.batch, SMALL_BYTES)? {
            if keep_secrets {
                secrets.append(&mut self.batch.secrets);
            }
        }
        self.batch.secrets = secrets;
        Ok(self.head().unwrap_or_default())
    }
}
