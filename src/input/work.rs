//! A batch of frames on its way to the analyzers.

use tlsprof_capture::Batch;
use tlsprof_dissect::{Headers, Timestamp};

#[derive(Default)]
pub(super) struct Work {
    pub(super) batch: Batch,
    /// The batch embeds secrets that are still to be learnt.
    pub(super) has_new_secrets: bool,
    /// For live traffic, the capture's time now.
    pub(super) now: Option<Timestamp>,
    /// One for each frame. Any beyond those are left from an earlier batch.
    pub(super) headers: Vec<Headers>,
    /// For each worker, its frames in order.
    pub(super) dealt: Vec<Vec<Dealt>>,
    /// The frames, by their places in the batch, that follow a gap in the capture, each with when
    /// the capture stopped.
    pub(super) gaps: Vec<(u32, Timestamp)>,
}

#[derive(Clone, Copy)]
pub(super) struct Dealt {
    /// Its frame's place in the batch.
    pub(super) index: u32,
    pub(super) shard: u8,
}

impl Work {
    pub(super) fn decode(&mut self) {
        if self.headers.len() < self.batch.len() {
            self.headers.resize_with(self.batch.len(), Headers::default);
        }
        for (frame, headers) in self.batch.frames().zip(&mut self.headers) {
            headers.read(&frame);
        }
    }

    /// The earlier timestamp of its last two packets, since one alone may be wrong.
    pub(super) fn reached(&self) -> Option<Timestamp> {
        let ends = self.dealt.iter().flat_map(|own| own.iter().rev().take(2));
        let last = ends.clone().max_by_key(|dealt| dealt.index)?;
        let earlier = ends.filter(|dealt| dealt.index < last.index);
        let before = earlier.max_by_key(|dealt| dealt.index)?;
        let at = |dealt: &Dealt| self.batch.frame(dealt.index as usize).at;
        Some(at(last).min(at(before)))
    }
}
