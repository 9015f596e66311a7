//! One capture file, read straight into batches.
//!
//! Mapping it would save about 3% of an analysis, and crash when another program truncates it.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use super::Step;
use super::damage::Damage;
use super::pcap::Pcap;
use super::pcapng::Pcapng;
use super::trailing::TrailingSecrets;
use crate::batch::Batch;
use crate::details::Details;
use crate::error::{Error, name_of};
use crate::identify::{self, Kind};
use crate::input::Input;
use crate::stream::{Stream, TimeoutReader};
use crate::stretch::{HEADROOM, STRETCH_BYTES, Stretch};

pub(super) struct Reader {
    path: PathBuf,
    stream: Stream,
    /// Where reading goes on in a file that can be sought. It is read in place of the stream.
    unread: Option<Stretch>,
    format: Format,
    keeps_details: bool,
    /// Read but not parsed: the start of a record that the last batch did not hold whole.
    carry: Vec<u8>,
    /// The offset of `carry` in the file, after decompression.
    offset: u64,
    trailing: Option<TrailingSecrets>,
    /// Secrets from this offset on were delivered ahead of the packets.
    secrets_delivered_from: u64,
    frames: u64,
    damage: Damage,
    ended: bool,
    /// Why decompression stopped early.
    broken: Option<io::Error>,
}

enum Format {
    /// Not one byte.
    Empty,
    Pcap(Pcap),
    Pcapng(Pcapng),
}

impl Reader {
    pub(super) fn open(input: Input, keeps_details: bool) -> Result<Self, Error> {
        let reopens = input.can_reopen();
        let path = &input.path().to_owned();
        let format = match identify::capture_kind(input.start()) {
            Some(Kind::Pcap) => Format::Pcap(Pcap::default()),
            Some(Kind::Pcapng) => Format::Pcapng(Pcapng::default()),
            None if input.start().is_empty() => Format::Empty,
            None => return Err(wrong_format(path, identify::describe(input.start()))),
        };
        let mut stream = input.into_stream()?;
        if stream.size.is_none() {
            let pipe =
                TimeoutReader::new(stream.bytes).map_err(|cause| Error::read(path, cause))?;
            stream.bytes = Box::new(pipe);
        }
        let can_seek = !stream.compressed && reopens;
        let mut unread = None;
        if can_seek {
            // Closing the stream leaves one descriptor for each open file.
            stream.bytes = Box::new(io::empty());
            let file = File::open(path).map_err(|cause| Error::read(path, cause))?;
            unread = Some(Stretch::first(file));
        }
        let can_look_ahead = matches!(format, Format::Pcapng(_)) && can_seek;
        let size = stream.size.filter(|_| can_look_ahead);
        let trailing = size.and_then(|size| TrailingSecrets::find(path, size));
        Ok(Self {
            path: path.to_owned(),
            stream,
            unread,
            ended: matches!(format, Format::Empty),
            format,
            keeps_details,
            carry: Vec::new(),
            offset: 0,
            secrets_delivered_from: trailing.as_ref().map_or(u64::MAX, TrailingSecrets::start),
            trailing,
            frames: 0,
            damage: Damage::default(),
            broken: None,
        })
    }

    /// An empty file is normal as the last of a rotation, but is an error as the only input.
    pub(super) fn refuse_empty(&self) -> Result<(), Error> {
        let remedy = "Check that the program that wrote it ran, and ended cleanly";
        match self.format {
            Format::Empty => Err(wrong_format(&self.path, ("empty: it has no bytes", remedy))),
            _ => Ok(()),
        }
    }

    /// The stored size; None for a pipe.
    pub(super) fn size(&self) -> Option<u64> {
        self.stream.size
    }

    pub(super) fn consumed(&self) -> u64 {
        let streamed = || self.stream.consumed.load(Ordering::Relaxed);
        self.unread.as_ref().map_or_else(streamed, Stretch::start)
    }

    pub(super) fn next_stretch(&self) -> Option<Stretch> {
        let is_next = self.trailing.is_none() && !self.ended && self.carry.len() <= HEADROOM;
        self.unread.clone().filter(|_| is_next)
    }

    /// As [`crate::batch::Source::fill`], reading about `target` bytes.
    pub(super) fn fill(&mut self, batch: &mut Batch, target: usize) -> Result<bool, Error> {
        batch.clear();
        self.read_batch(batch, target)
            .map_err(|cause| Error::read(&self.path, cause))?;
        Ok(!(self.ended && batch.is_empty() && batch.secrets.is_empty()))
    }

    fn read_batch(&mut self, batch: &mut Batch, target: usize) -> io::Result<()> {
        // The first batch is whole, so that a short file's secrets open its packets wherever they stand.
        let target = match self.unread {
            Some(_) if self.offset > 0 => target.min(STRETCH_BYTES),
            _ => target,
        };
        let loaded = batch.loaded.take().filter(|_| target == STRETCH_BYTES);
        if let Some(trailing) = &mut self.trailing {
            if trailing.read(&mut batch.secrets)? {
                return Ok(());
            }
            self.trailing = None;
        }
        if self.ended {
            return Ok(());
        }
        // A batch ends at the same byte, whether it was loaded beforehand or not.
        let start = loaded.as_ref().map_or(0, |_| HEADROOM - self.carry.len());
        let (mut parsed, mut filled) = (start, start + self.carry.len());
        let mut limit = filled + target.max(self.carry.len());
        batch.grow_to(limit);
        batch.buffer[start..filled].copy_from_slice(&self.carry);
        if let Some(loaded) = &loaded {
            self.unread = Some(loaded.later(1));
        }
        let mut at_hand = loaded.map(|_| STRETCH_BYTES);
        loop {
            let room = &mut batch.buffer[filled..limit.min(filled + STRETCH_BYTES)];
            let Some(count) = at_hand
                .take()
                .map_or_else(|| self.read(room), |n| Ok(Some(n)))?
            else {
                break;
            };
            filled += count;
            let (end, needed) = self.parse(batch, parsed, filled);
            self.offset += (end - parsed) as u64;
            parsed = end;
            if self.ended || (self.size().is_none() && !batch.is_empty()) {
                break;
            }
            if filled == limit {
                if parsed > start {
                    break;
                }
                limit = (start + needed).max(limit + target);
                batch.grow_to(limit);
            }
        }
        self.carry.clear();
        self.carry.extend_from_slice(&batch.buffer[parsed..filled]);

        self.frames += batch.len() as u64;
        Ok(())
    }

    /// None when a pipe is idle.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        let read = match &mut self.unread {
            Some(unread) => unread.read(buffer),
            None => self.stream.bytes.read(buffer),
        };
        let count = match read {
            Ok(count) => count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
            Err(error) if error.kind() == ErrorKind::Interrupted => return self.read(buffer),
            Err(error) if self.stream.compressed && error.raw_os_error().is_none() => {
                self.broken = Some(error);
                0
            }
            Err(error) => return Err(error),
        };
        self.ended = count == 0;
        Ok(Some(count))
    }

    /// Parses from `start` while records are whole. Returns where it stopped, and how many bytes
    /// the next record needs.
    fn parse(&mut self, batch: &mut Batch, start: usize, filled: usize) -> (usize, usize) {
        let (buffer, mut at) = (&batch.buffer[..filled], start);
        loop {
            let (lost, records) = (self.damage.is_lost(), &mut batch.records);
            let offset = self.offset + (at - start) as u64;
            let step = match &mut self.format {
                Format::Empty => Step::Needs(1),
                Format::Pcap(pcap) => pcap.step(buffer, at, lost, records),
                Format::Pcapng(pcapng) if offset >= self.secrets_delivered_from => {
                    pcapng.step(buffer, at, lost, records, &mut Vec::new())
                }
                Format::Pcapng(pcapng) => {
                    pcapng.step(buffer, at, lost, records, &mut batch.secrets)
                }
            };
            let frames = self.frames + records.len() as u64;
            match step {
                Step::Took(count) => {
                    self.damage.found(offset);
                    if self.keeps_details && batch.details.len() < records.len() {
                        batch.details.push(match &self.format {
                            Format::Pcapng(pcapng) => pcapng.details(&buffer[at..at + count]),
                            _ => Details::default(),
                        });
                    }
                    at += count;
                }
                Step::Needs(count) if !self.ended || at == filled => return (at, count),
                // A record that runs past the end was cut, unless a sound one starts inside it.
                Step::Needs(_) | Step::Damaged => {
                    self.damage.lose(offset, frames, step != Step::Damaged);
                    at += 1;
                }
            }
        }
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let mut all = Vec::from_iter(self.damage.warning(self.offset));
        all.extend(self.ending());
        if let Format::Pcapng(pcapng) = &self.format {
            all.extend(self.pcapng_warnings(pcapng));
        }
        let name = name_of(&self.path);
        all.iter().map(|text| format!("{name} {text}")).collect()
    }

    fn ending(&self) -> Option<String> {
        let frames = self.frames;
        let inside_record = self.damage.is_cut()
            || matches!(&self.format, Format::Pcapng(pcapng) if pcapng.is_inside_block());
        match &self.broken {
            _ if !self.ended => None,
            Some(cause) => Some(format!(
                "is cut short or damaged: decompression stopped after {frames} packets ({cause}). \
                 Those packets are analyzed"
            )),
            None if inside_record => Some(format!(
                "is cut short after {frames} whole packets, which are analyzed. The program that \
                 wrote the file was killed or is still running, or the copy is incomplete"
            )),
            None if frames == 0 => {
                Some("has no packets. Check the capture's interface and filter".to_owned())
            }
            None => None,
        }
    }

    fn pcapng_warnings(&self, pcapng: &Pcapng) -> Vec<String> {
        let counted = [
            (
                pcapng.dropped(),
                "packets that the capturing program dropped. Capture with a larger buffer or a narrower filter",
            ),
            (
                pcapng.untimed,
                "packets without a timestamp (Simple Packet Blocks), so their latencies mean nothing",
            ),
            (
                pcapng.orphans,
                "packets of an interface that the file does not describe. They were skipped",
            ),
        ];
        let counted = counted.into_iter().filter(|(count, _)| *count > 0);
        let mut all: Vec<_> = counted
            .map(|(n, what)| format!("records {n} {what}"))
            .collect();
        let read_ahead = self.secrets_delivered_from != u64::MAX;
        if self.ended && self.frames > 0 && pcapng.ends_with_secrets && !read_ahead {
            all.push(
                "has its TLS secrets after its packets. From a pipe or a compressed file they are read \
                 too late. If keys are missing, analyze the capture as an uncompressed file"
                    .to_owned(),
            );
        }
        all
    }
}

fn wrong_format(path: &Path, (found, remedy): (&'static str, &'static str)) -> Error {
    Error::WrongFormat {
        name: name_of(path),
        found,
        remedy,
    }
}
