//! The step that takes a capture's batches in order, and follows the key logs of live traffic.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, RwLock};
use std::time::{Duration, Instant, SystemTime};

use indicatif::{ProgressBar, ProgressStyle};
use tlsprof_capture::{Batch, KeyLog, Source, Stretch, parse_key_log};
use tlsprof_dissect::{Secrets, Timestamp};

use super::dealer::Reading;
use super::work::Work;

/// A client logs its secrets just after the packets that they open have passed the capture.
const KEY_LOG_LAG: Duration = Duration::from_millis(50);

/// A shorter analysis shows no progress bar.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);

pub(super) struct Reader<'a> {
    source: &'a mut dyn Source,
    key_logs: &'a mut [KeyLog],
    secrets: &'a RwLock<Secrets>,
    stop: &'a AtomicBool,
    /// The first batch with frames, read ahead.
    first: Option<Batch>,
    embedded_secrets: bool,
    /// Of live traffic: the latest timestamp, and when the last frame was read.
    latest: Option<(Timestamp, Instant)>,
    /// The bar, which clears itself when it is dropped, and when reading began.
    progress: Option<(ProgressBar, Instant)>,
    failure: Option<anyhow::Error>,
}

impl<'a> Reader<'a> {
    /// Reads the secrets that a file holds ahead of its frames, so that a peer capture's
    /// workers have them from the start too.
    pub(super) fn new(
        source: &'a mut dyn Source,
        key_logs: &'a mut [KeyLog],
        secrets: &'a RwLock<Secrets>,
        stop: &'a AtomicBool,
    ) -> anyhow::Result<Self> {
        let (mut batch, mut embedded_secrets) = (Batch::default(), false);
        while !source.is_live() && batch.is_empty() && source.fill(&mut batch)? {
            embedded_secrets |= !batch.secrets().is_empty();
            let mut secrets = secrets.write().unwrap_or_else(PoisonError::into_inner);
            parse_key_log(batch.secrets(), &mut secrets);
        }
        Ok(Self {
            source,
            key_logs,
            secrets,
            stop,
            first: (!batch.is_empty()).then_some(batch),
            embedded_secrets,
            latest: None,
            progress: None,
            failure: None,
        })
    }

    pub(super) fn show_progress(&mut self) {
        let style = ProgressStyle::with_template("analyzing {bar:40} {bytes}/{total_bytes} {eta}");
        let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
        self.progress = Some((bar, Instant::now()));
    }

    pub(super) fn is_live(&self) -> bool {
        self.source.is_live()
    }

    pub(super) fn next_stretch(&self) -> Option<Stretch> {
        self.source.next_stretch().filter(|_| self.first.is_none())
    }

    /// Returns false at the end, and after a failure, which [`Self::conclude`] reports.
    pub(super) fn fill(&mut self, work: &mut Work) -> bool {
        let more = self.try_fill(work).unwrap_or_else(|failure| {
            self.failure = Some(failure);
            false
        });
        if !more {
            self.progress = None;
        }
        if let Some((bar, began)) = &self.progress
            && began.elapsed() > PROGRESS_DELAY
            && let Some((done, total)) = self.source.progress()
        {
            bar.set_length(total);
            bar.set_position(done);
        }
        more
    }

    pub(super) fn conclude(self) -> anyhow::Result<Reading> {
        self.failure.map_or(Ok(()), Err)?;
        Ok(Reading {
            embedded_secrets: self.embedded_secrets,
            warnings: self.source.warnings(),
            ..Reading::default()
        })
    }

    fn try_fill(&mut self, work: &mut Work) -> anyhow::Result<bool> {
        (work.has_new_secrets, work.now) = (false, None);
        if let Some(first) = self.first.take() {
            work.batch = first;
            return Ok(true);
        }
        let more = self.source.fill(&mut work.batch)?;
        if !more || work.batch.is_empty() && self.stop.load(Ordering::Relaxed) {
            return Ok(false);
        }
        work.has_new_secrets = !work.batch.secrets().is_empty();
        self.embedded_secrets |= work.has_new_secrets;
        if self.source.is_live() {
            work.now = self.keep_up(&work.batch)?;
        }
        Ok(true)
    }

    /// Follows the key logs, and returns the capture's time now. A file that is merely piped in
    /// has no such time while it flows, so it gives the same results as when it is read.
    fn keep_up(&mut self, batch: &Batch) -> anyhow::Result<Option<Timestamp>> {
        let now = match batch.frames().last() {
            None => (self.latest).map(|(latest, read)| latest + read.elapsed().as_nanos() as i64),
            Some(frame) => {
                let before = self.latest.map_or(frame.at, |(latest, _)| latest);
                let latest = batch.frames().fold(before, |at, frame| at.max(frame.at));
                self.latest = Some((latest, Instant::now()));
                let stamped =
                    SystemTime::UNIX_EPOCH + Duration::from_nanos(frame.at.nanos() as u64);
                let age = stamped.elapsed().ok().filter(|age| age.as_secs() < 5);
                if let Some(age) = age.filter(|_| !self.key_logs.is_empty()) {
                    std::thread::sleep(KEY_LOG_LAG.saturating_sub(age));
                }
                age.map(|_| frame.at)
            }
        };
        for key_log in self.key_logs.iter_mut() {
            key_log.read_into(&mut self.secrets.write().unwrap_or_else(PoisonError::into_inner))?;
        }
        Ok(now)
    }
}
