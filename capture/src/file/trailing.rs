//! Secrets at the end of a pcapng file, where a writer puts those it learnt while capturing.
//! The analysis streams, so it needs them before the packets that they protect.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use pcap_parser::{DSB_MAGIC, EPB_MAGIC, SHB_MAGIC, SPB_MAGIC};

use super::pcapng::{
    FRAMING_BYTES, OBSOLETE_PACKET, SECRETS_HEADER_BYTES, key_log_bytes, take_lines,
};
use super::word;
use crate::batch::BATCH_BYTES;

const MAX_BLOCKS: usize = 65_536;

pub(super) struct TrailingSecrets {
    file: File,
    /// Where the unread key log text is, last first.
    texts: Vec<Range<u64>>,
}

impl TrailingSecrets {
    /// Walks back from the end to the last packet, by each block's closing length.
    pub(super) fn find(path: &Path, size: u64) -> Option<Self> {
        let mut found = Self {
            file: File::open(path).ok()?,
            texts: Vec::new(),
        };
        let mut end = size;
        for _ in 0..MAX_BLOCKS {
            let Some((start, header, big_endian)) = found.block_before(end) else {
                break;
            };
            match word(&header, 0, big_endian) {
                EPB_MAGIC | SPB_MAGIC | OBSOLETE_PACKET => break,
                // With no packet before them, the secrets come soon enough by themselves.
                SHB_MAGIC if start == 0 => return None,
                DSB_MAGIC => {
                    let text = key_log_bytes(&header, (end - start) as usize, big_endian)?;
                    let from = start + SECRETS_HEADER_BYTES as u64;
                    found
                        .texts
                        .extend((text > 0).then_some(from..from + text as u64));
                }
                _ => {}
            }
            end = start;
        }
        (!found.texts.is_empty()).then_some(found)
    }

    /// The offset in the file of the first text that this yields.
    pub(super) fn start(&self) -> u64 {
        self.texts.last().map_or(u64::MAX, |text| text.start)
    }

    /// Appends about a batch's worth of whole lines, and returns whether more remain.
    pub(super) fn read(&mut self, out: &mut Vec<u8>) -> io::Result<bool> {
        while out.len() < BATCH_BYTES
            && let Some(text) = self.texts.pop()
        {
            let left = (text.end - text.start) as usize;
            let mut bytes = vec![0; left.min(BATCH_BYTES)];
            self.read_at(text.start, &mut bytes)?;
            let rest = text.start + take_lines(&bytes, left, out) as u64..text.end;
            self.texts.extend((!rest.is_empty()).then_some(rest));
        }
        Ok(!self.texts.is_empty())
    }

    /// The start, first bytes and byte order of the block that ends at `end`.
    fn block_before(&mut self, end: u64) -> Option<(u64, [u8; SECRETS_HEADER_BYTES], bool)> {
        let mut closing = [0; 4];
        self.read_at(end.checked_sub(4)?, &mut closing).ok()?;
        [false, true].into_iter().find_map(|big_endian| {
            let length = word(&closing, 0, big_endian);
            let start = end.checked_sub(length.into())?;
            let mut header = [0; SECRETS_HEADER_BYTES];
            self.read_at(start, &mut header).ok()?;
            (length as usize >= FRAMING_BYTES && header[4..8] == closing)
                .then_some((start, header, big_endian))
        })
    }

    fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.read_exact(bytes)
    }
}
