//! What one datagram of a handshake held.

use std::ops::Range;

use super::header::Level;
use crate::observed::trace::CapturedPacket;

#[derive(Clone, Debug)]
pub(super) struct Datagram {
    /// Without its stream offsets, which are known only at the end.
    pub(super) captured: CapturedPacket,
    pub(super) origin: Origin,
    pub(super) link_bytes: u32,
    pub(super) ip_bytes: u32,
    pub(super) payload_bytes: u32,
    /// How many Retry and Version Negotiation packets the client had obeyed.
    pub(super) attempt: u8,
    /// It is one of those.
    pub(super) restarts: bool,
    pub(super) levels: [Option<Part>; 2],
    /// CRYPTO bytes seen for the first time, and those seen before.
    pub(super) fresh: u32,
    pub(super) repeated: u32,
    pub(super) padding: u32,
    /// Whole 0-RTT and 1-RTT packets.
    pub(super) application: u32,
    pub(super) has_short: bool,
    /// The frames of Handshake packets that could not be decrypted, at a guess.
    pub(super) opaque: u32,
    /// Handshake data that does not adjoin the rest, as when a retransmission shares a packet with new data.
    pub(super) apart: Option<Range<u32>>,
    /// The first datagram that acknowledged it.
    pub(super) acked_by: Option<Reply>,
    /// An ACK of a later packet left it out.
    pub(super) passed_over: bool,
    /// The latest datagram that it is the first to name as the largest received.
    pub(super) answers: Option<Reply>,
}

/// The other datagram of an acknowledgement, and the delay that the ACK reports, in its own unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Reply {
    pub(super) index: usize,
    pub(super) delay: u64,
}

/// What an entry of the log stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// The first or only datagram of a frame.
    Frame,
    /// A later one, whose headers the capture lacks.
    Merged,
    /// A further run of CRYPTO data in the datagram before, which has all the bytes to its name.
    Run,
}

/// A datagram's decrypted packets of one level.
#[derive(Clone, Debug)]
pub(super) struct Part {
    pub(super) numbers: Range<u64>,
    /// From the lowest to the highest CRYPTO offset, and how many bytes between them it has.
    pub(super) offsets: Option<Range<u32>>,
    pub(super) bytes: u32,
}

impl Datagram {
    pub(super) fn part(&self, level: Level) -> Option<&Part> {
        self.levels[level as usize].as_ref()
    }

    pub(super) fn crypto(&self, level: Level) -> Option<Range<u32>> {
        self.part(level)?.offsets.clone()
    }

    /// Takes out the runs of Handshake data that do not continue its first run, since a trace's
    /// packet has only one. The Initial stream ends at `hello_end`.
    pub(super) fn take_further_runs(&mut self, hello_end: u32) -> [Option<Self>; 2] {
        let is_detached = (self.crypto(Level::Initial))
            .zip(self.crypto(Level::Handshake))
            .is_some_and(|(hello, rest)| hello.end != hello_end || rest.start != 0);
        let apart = self.apart.take();
        let detached = self.levels[Level::Handshake as usize]
            .as_mut()
            .and_then(|part| part.offsets.take_if(|_| is_detached));
        [(1, detached), (2, apart)].map(|(number, offsets)| self.run(number, offsets?))
    }

    fn run(&self, number: u32, offsets: Range<u32>) -> Option<Self> {
        let part = Part {
            numbers: self.part(Level::Handshake)?.numbers.clone(),
            bytes: offsets.end - offsets.start,
            offsets: Some(offsets),
        };
        Some(Self {
            captured: CapturedPacket {
                size: self.captured.size - self.payload_bytes,
                fingerprint: self.captured.fingerprint.wrapping_add(number),
                ..self.captured
            },
            origin: Origin::Run,
            levels: [None, Some(part)],
            fresh: 0,
            repeated: 0,
            opaque: 0,
            answers: None,
            ..self.clone()
        })
    }

    pub(super) fn note_packet(&mut self, level: Level, number: u64) -> &mut Part {
        let first = Part {
            numbers: number..number,
            offsets: None,
            bytes: 0,
        };
        let part = self.levels[level as usize].get_or_insert(first);
        part.numbers = part.numbers.start.min(number)..part.numbers.end.max(number + 1);
        part
    }
}
