//! A packet as each step of this stage knows it.

use std::ops::Deref;

use super::{Fate, Marks};
use crate::base::time::Nanos;
use crate::observed::trace::CapturedPacket;
/// A captured packet, and its bonds with earlier ones.
#[derive(Clone, Copy, Debug)]
pub(super) struct MatchedPacket {
    pub(super) captured: CapturedPacket,
    /// When it passed the capture point.
    pub(super) passed: Nanos,
    pub(super) original: Option<usize>,
    pub(super) answers: Option<usize>,
}

impl Deref for MatchedPacket {
    type Target = CapturedPacket;

    fn deref(&self) -> &CapturedPacket {
        &self.captured
    }
}

/// A packet's times as they would be on a fast link.
#[derive(Clone, Copy, Debug)]
pub(super) struct EstimatedPacket {
    pub(super) captured: CapturedPacket,
    /// When it passed the capture point.
    pub(super) passed: Nanos,
    pub(super) left_by: Nanos,
    /// An acknowledged arrival is dated by its ACK, however long that was delayed.
    pub(super) fate: Fate,
    pub(super) answers: Option<usize>,
    pub(super) original: Option<usize>,
    pub(super) marks: Marks,
}

impl Deref for EstimatedPacket {
    type Target = CapturedPacket;

    fn deref(&self) -> &CapturedPacket {
        &self.captured
    }
}
