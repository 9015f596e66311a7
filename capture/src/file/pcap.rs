//! The classic pcap format.

use pcap_parser::{
    LegacyPcapBlock, PcapHeader, parse_pcap_frame, parse_pcap_frame_be, parse_pcap_frame_modified,
    parse_pcap_header,
};
use tlsprof_dissect::{LinkType, Timestamp};

use super::{MAX_BLOCK_BYTES, Step};
use crate::batch::Record;
use crate::identify::{Kind, capture_kind};

const FILE_HEADER_BYTES: usize = 24;

/// libpcap's largest snap length. A longer record is believed only if both its lengths agree.
const USUAL_MAX_BYTES: u32 = 262_144;

#[derive(Default)]
pub(super) struct Pcap {
    header: PcapHeader,
    last_second: Option<u32>,
}

impl Pcap {
    /// Parses the record at `start`. After damage (`lost`), only a convincing one is accepted.
    #[inline]
    pub(super) fn step(
        &mut self,
        buffer: &[u8],
        start: usize,
        lost: bool,
        records: &mut Vec<Record>,
    ) -> Step {
        let bytes = &buffer[start..];
        let header_bytes = if self.header.is_modified_format() {
            24
        } else {
            16
        };
        if bytes.len() < header_bytes {
            return Step::Needs(header_bytes);
        }
        // A file header may come again, where files were joined with `cat`.
        if capture_kind(bytes) == Some(Kind::Pcap) {
            return self.file_header(bytes);
        }
        if !self.is_believable(bytes, lost) {
            return Step::Damaged;
        }
        let Some(block) = self.parse(bytes) else {
            return Step::Needs(header_bytes + self.word(bytes, 2) as usize);
        };
        let tick = if self.header.is_nanosecond_precision() {
            1
        } else {
            1_000
        };
        let nanos = i64::from(block.ts_sec) * 1_000_000_000 + i64::from(block.ts_usec) * tick;
        self.last_second = Some(block.ts_sec);
        records.push(Record {
            at: Timestamp::from_nanos(nanos),
            start: (start + header_bytes) as u32,
            length: block.caplen,
            wire_len: block.origlen.max(block.caplen),
            // The upper half describes the frame check sequence.
            link: LinkType(self.header.network.0 as u16),
        });
        Step::Took(header_bytes + block.data.len())
    }

    fn file_header(&mut self, bytes: &[u8]) -> Step {
        let Ok((_, header)) = parse_pcap_header(bytes) else {
            return Step::Needs(FILE_HEADER_BYTES);
        };
        self.header = header;
        Step::Took(FILE_HEADER_BYTES)
    }

    fn parse<'a>(&self, bytes: &'a [u8]) -> Option<LegacyPcapBlock<'a>> {
        let parsed = if self.header.is_bigendian() {
            parse_pcap_frame_be(bytes)
        } else if !self.header.is_modified_format() {
            parse_pcap_frame(bytes)
        } else {
            parse_pcap_frame_modified(bytes)
        };
        parsed.ok().map(|(_, block)| block)
    }

    /// Records have no marker, so damage shows only as values that no writer produces.
    fn is_believable(&self, bytes: &[u8], lost: bool) -> bool {
        let [second, fraction, kept, wire] = [0, 1, 2, 3].map(|index| self.word(bytes, index));
        if lost {
            let near = |last: u32| last.abs_diff(second) <= 86_400;
            return self.last_second.is_none_or(near)
                && fraction < 1_000_000_000
                && (20..=wire).contains(&kept)
                && wire <= USUAL_MAX_BYTES;
        }
        match kept {
            // A crash can leave a file that ends in zeros.
            0 => second != 0,
            1..=USUAL_MAX_BYTES => wire as usize <= MAX_BLOCK_BYTES,
            _ => kept == wire && kept as usize <= MAX_BLOCK_BYTES,
        }
    }

    fn word(&self, bytes: &[u8], index: usize) -> u32 {
        super::word(bytes, 4 * index, self.header.is_bigendian())
    }
}
