//! What reading a connection turned up, and which parts of it could not be read.

use crate::model::{Evidence, Finding};

/// A reason for which a part of a handshake is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlindSpot {
    Keys,
    CutShort,
    OneWay,
    Gap,
    Limit,
    Malformed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct BlindSpots(u8);

#[derive(Debug, Default)]
pub(crate) struct Notes {
    pub(crate) findings: Vec<Finding>,
    pub(crate) blind_spots: BlindSpots,
}

impl BlindSpots {
    pub(crate) fn has(self, spot: BlindSpot) -> bool {
        self.0 & 1 << spot as u8 != 0
    }

    /// Whether the capture lacks bytes that were sent.
    pub(crate) fn hide_packets(self) -> bool {
        [BlindSpot::CutShort, BlindSpot::OneWay, BlindSpot::Gap]
            .into_iter()
            .any(|spot| self.has(spot))
    }

    /// Whether even the right keys would leave something unread.
    pub(crate) fn hide_messages(self) -> bool {
        self.hide_packets() || self.has(BlindSpot::Limit) || self.has(BlindSpot::Malformed)
    }
}

impl Notes {
    pub(crate) fn add(&mut self, evidence: Evidence, frames: Vec<u64>) {
        self.findings.push(Finding::of(evidence, frames));
    }

    pub(crate) fn extend(&mut self, finding: Option<Finding>) {
        self.findings.extend(finding);
    }

    pub(crate) fn add_blind_spot(&mut self, spot: BlindSpot, evidence: Evidence, frames: Vec<u64>) {
        self.blind_spots.0 |= 1 << spot as u8;
        self.add(evidence, frames);
    }

    pub(crate) fn memory(&self) -> usize {
        /// A finding with its message and frames.
        const FINDING_BYTES: usize = 320;
        self.findings.len() * FINDING_BYTES
    }
}
