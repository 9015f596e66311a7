//! The step that sees every decoded frame in order, and deals the packets out to the workers.

use std::sync::{PoisonError, RwLock};

use tlsprof_capture::parse_key_log;
use tlsprof_dissect::{CAPTURE_GAP_NANOS, Decoder, SHARDS, Secrets, Timestamp};

use super::work::{Dealt, Work};

/// What reading a capture came to.
#[derive(Default)]
pub(super) struct Reading {
    pub(super) frames: u64,
    pub(super) span: Option<(Timestamp, Timestamp)>,
    pub(super) embedded_secrets: bool,
    pub(super) warnings: Vec<String>,
    /// The warnings name a protocol like TLS that is not analyzed, such as OpenVPN.
    pub(super) saw_unanalyzed: bool,
    /// Why the capture is of no use.
    pub(super) unusable: Option<String>,
}

pub(super) struct Dealer<'a> {
    secrets: &'a RwLock<Secrets>,
    workers: usize,
    decoder: Decoder,
    frames: u64,
    span: Option<(Timestamp, Timestamp)>,
    /// The timestamps of the last two frames.
    recent: Option<[Timestamp; 2]>,
}

impl<'a> Dealer<'a> {
    pub(super) fn new(secrets: &'a RwLock<Secrets>, workers: usize) -> Self {
        Self {
            secrets,
            workers,
            decoder: Decoder::default(),
            frames: 0,
            span: None,
            recent: None,
        }
    }

    pub(super) fn deal(&mut self, work: &mut Work) {
        if work.has_new_secrets {
            let mut secrets = self.secrets.write().unwrap_or_else(PoisonError::into_inner);
            parse_key_log(work.batch.secrets(), &mut secrets);
        }
        work.dealt.resize_with(self.workers, Vec::new);
        work.dealt.iter_mut().for_each(Vec::clear);
        work.gaps.clear();
        let Some(start) = work.batch.frames().next().map(|frame| frame.at) else {
            return;
        };
        let (mut first, mut last) = self.span.unwrap_or((start, start));
        let [mut older, mut newer] = self.recent.unwrap_or([start; 2]);
        let worker_of: [usize; SHARDS] = std::array::from_fn(|shard| shard % self.workers);
        for ((index, frame), headers) in (0..).zip(work.batch.frames()).zip(&mut work.headers) {
            (first, last) = (first.min(frame.at), last.max(frame.at));
            // One wrong timestamp is no gap, so the frame after it must agree.
            if frame.at.min(newer) - older > CAPTURE_GAP_NANOS {
                work.gaps.push((index, older));
            }
            (older, newer) = (newer, frame.at);
            if self.decoder.complete(&frame, headers) {
                let shard = headers.flow_hash() as usize % SHARDS;
                work.dealt[worker_of[shard]].push(Dealt {
                    index,
                    shard: shard as u8,
                });
            }
        }
        (self.span, self.recent) = (Some((first, last)), Some([older, newer]));
        self.frames += work.batch.len() as u64;
    }

    /// Adds to what the reader found.
    pub(super) fn conclude(self, read: Reading) -> Reading {
        Reading {
            frames: self.frames,
            span: self.span,
            warnings: [read.warnings, self.decoder.warnings()].concat(),
            saw_unanalyzed: self.decoder.saw_unanalyzed(),
            unusable: self.decoder.unusable(),
            ..read
        }
    }
}
