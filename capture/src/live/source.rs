//! An interface as a source of batches.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::{LiveCapture, LiveCounts, LiveError};
use crate::batch::{Batch, IDLE, Source};
use crate::error::Error;

/// Frames taken between two looks at whether the batch is full.
const STEP: usize = 8;
/// After the signal to stop, the kernel needs this long to hand over its last block.
const GRACE: Duration = Duration::from_millis(100);

/// A live capture that ends when a flag is set, a limit is reached or the interface fails.
pub struct LiveSource {
    capture: LiveCapture,
    stop: Arc<AtomicBool>,
    ends: Option<Instant>,
    frames_left: u64,
    pub counts: LiveCounts,
    /// The error that ended the capture early.
    pub failure: Option<LiveError>,
}

impl LiveSource {
    /// Reads `capture` until `stop` is set, `duration` has passed or `frames` have come.
    pub fn new(
        capture: LiveCapture,
        stop: Arc<AtomicBool>,
        duration: Option<Duration>,
        frames: Option<u64>,
    ) -> Self {
        Self {
            capture,
            stop,
            ends: duration.and_then(|duration| Instant::now().checked_add(duration)),
            frames_left: frames.unwrap_or(u64::MAX),
            counts: LiveCounts::default(),
            failure: None,
        }
    }

    fn is_capturing(&mut self) -> bool {
        let now = Instant::now();
        if self.stop.load(Ordering::Relaxed) {
            self.ends = Some(self.ends.map_or(now + GRACE, |ends| ends.min(now + GRACE)));
        }
        self.failure.is_none() && self.frames_left > 0 && self.ends.is_none_or(|ends| now < ends)
    }

    /// Waits briefly for frames, and takes those that came.
    fn receive(&mut self, batch: &mut Batch) -> Result<(), LiveError> {
        self.capture.wait();
        while !batch.is_full() && self.frames_left > 0 {
            let most = self.frames_left.min(STEP as u64) as usize;
            match self.capture.take(most, |frame| batch.push(&frame))? {
                0 => break,
                count => self.frames_left -= count as u64,
            }
        }
        self.counts = self.capture.counts()?;
        Ok(())
    }
}

impl Source for LiveSource {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool, Error> {
        batch.clear();
        batch.frames_before = self.counts.frames;
        let called = Instant::now();
        while batch.is_empty() && called.elapsed() < IDLE {
            if !self.is_capturing() {
                return Ok(false);
            }
            self.failure = self.receive(batch).err();
        }
        Ok(true)
    }

    fn warnings(&self) -> Vec<String> {
        let dropped = self.counts.dropped;
        let warning = format!(
            "the kernel dropped {dropped} packets, so some handshakes have gaps. Narrow the \
             filter, or raise --buffer"
        );
        (dropped > 0).then_some(warning).into_iter().collect()
    }

    fn progress(&self) -> Option<(u64, u64)> {
        None
    }

    fn is_live(&self) -> bool {
        true
    }
}
