//! Writes the spans, keys and packets of a profile to its folder, and copes with a full disk.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;
use std::time::Duration;

use tlsprof_capture::{LiveCapture, LiveCounts, LiveOptions, Recorder};
use tlsprof_dissect::Side;
use tlsprof_reports::text::plural;
use tlsprof_workload::profile::outside::Sighting;
use tlsprof_workload::profile::{Collector, Installation, Lines};

use super::watch::Watch;
use crate::lab::files::Journal;
use crate::lab::record::{Record, dropped_packets};
use crate::output;
use crate::output::draft;

/// How often the program's batches are collected. The program never waits for the collector.
const COLLECT_EVERY: Duration = Duration::from_millis(20);
/// Spans are written once they reach this size, which bounds memory however fast batches arrive.
const ENOUGH_BYTES: usize = 1 << 20;
/// The watch from outside waits for the collector once the sightings of this many samples do.
const WAITING_SAMPLES: usize = 4096;
/// Enough for `run.json` and a summary.
const RESERVED_BYTES: usize = 32 << 10;

pub(super) struct Records {
    spans: Journal,
    keys: Journal,
    recorder: Option<Recorder>,
    counts: Option<LiveCounts>,
    /// An unnamed file that reserves disk space for the record of what was lost.
    reserve: Option<File>,
    /// The first failure to write.
    failure: Option<anyhow::Error>,
    unstored_handshakes: u64,
    is_capture_cut: bool,
}

impl Records {
    /// The capture is first named as the server's, because the program's side is known only later.
    pub(super) fn start(folder: &Path, capture: Option<LiveOptions>) -> anyhow::Result<Self> {
        let record =
            |options| Recorder::start(LiveCapture::open(&options)?, &folder.join("server.pcapng"));
        let reserve = tempfile::tempfile_in(folder)
            .and_then(|mut file| file.write_all(&[0; RESERVED_BYTES]).map(|()| file));
        Ok(Self {
            spans: Journal::of_spans(folder)?,
            keys: Journal::of_keys(folder)?,
            recorder: capture.map(record).transpose()?,
            counts: None,
            reserve: reserve.ok(),
            failure: None,
            unstored_handshakes: 0,
            is_capture_cut: false,
        })
    }

    /// Collects from inside and from outside the program, for as long as `wait` takes.
    pub(super) fn during<T>(
        &mut self,
        inside: Option<&Installation>,
        outside: Option<&mut Watch>,
        wait: impl FnOnce() -> T,
    ) -> (T, Collector) {
        let (has_ended, is_over) = (&AtomicBool::new(false), &AtomicBool::new(false));
        let is_entered = &AtomicBool::new(false);
        let (sender, sightings) = sync_channel(WAITING_SAMPLES);
        thread::scope(|scope| {
            let collecting =
                scope.spawn(move || self.collect(inside, &sightings, is_entered, is_over));
            let watching =
                outside.map(|watch| scope.spawn(move || watch.run(is_entered, has_ended, &sender)));
            let waited = wait();
            has_ended.store(true, Ordering::Release);
            let watched = watching.map_or(Ok(()), |watching| watching.join());
            is_over.store(true, Ordering::Release);
            let collected = watched.and(collecting.join());
            (
                waited,
                collected.unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            )
        })
    }

    /// After a failed write, collecting continues, so that the program is not affected.
    fn collect(
        &mut self,
        installation: Option<&Installation>,
        sightings: &Receiver<Vec<Sighting>>,
        is_entered: &AtomicBool,
        is_over: &AtomicBool,
    ) -> Collector {
        let (mut collector, mut reader) =
            (Collector::default(), installation.map(Installation::reader));
        loop {
            let is_last = is_over.load(Ordering::Acquire);
            // A listen queue must be known before its handshake's batches, and a whole
            // handshake from outside counts only if those batches did not come.
            let sightings = sightings.try_iter().flatten();
            let (early, late): (Vec<_>, _) = sightings.partition(Sighting::is_listen_queue);
            early
                .into_iter()
                .for_each(|sighting| collector.add_sighting(sighting));
            while let Some(batch) = reader.as_mut().and_then(|reader| reader.next(is_last)) {
                collector.add(batch);
                if collector.lines.spans.len() > ENOUGH_BYTES {
                    self.store(&mut collector.lines);
                }
            }
            late.into_iter()
                .for_each(|sighting| collector.add_sighting(sighting));
            is_entered.store(collector.has_entered_server, Ordering::Relaxed);
            if is_last {
                collector.finish();
                self.store(&mut collector.lines);
                return collector;
            }
            self.store(&mut collector.lines);
            if self.recorder.as_ref().is_some_and(Recorder::has_failed) {
                self.stop_capture();
            }
            thread::sleep(COLLECT_EVERY);
        }
    }

    /// Closes the files. If they are incomplete, both `record` and the error say what is missing.
    pub(super) fn finish(
        mut self,
        record: &mut Record,
        side: Side,
        folder: &Path,
    ) -> anyhow::Result<()> {
        self.stop_capture();
        self.reserve = None;
        // An empty key log would cause a warning about SSLKEYLOGFILE.
        let keys = folder.join("keys.log");
        if keys.metadata()?.len() == 0 {
            fs::remove_file(keys)?;
        }
        let capture = folder.join("server.pcapng");
        if side == Side::Client && capture.exists() {
            draft::without_interruption(|| fs::rename(capture, folder.join("client.pcapng")))?;
        }
        if let Some(counts) = self.counts {
            dropped_packets(side, counts).inspect(|warning| output::warn(warning));
            record.add_capture(side, counts);
        }
        let Some(failure) = self.failure else {
            return Ok(());
        };
        let mut text = format!("{failure:#}.");
        if let lost @ 1.. = self.unstored_handshakes {
            let lost = plural(lost, "handshake");
            text += &format!(" The folder lacks the spans of {lost}.");
        }
        if self.is_capture_cut {
            text += " The capture ends early.";
        }
        record.warnings.push(text.clone());
        anyhow::bail!(
            "{text} The summary does not depend on those files, and still covers every handshake."
        )
    }

    /// Each write is tried even after a failure, because someone may have freed disk space.
    fn store(&mut self, lines: &mut Lines) {
        let lines = std::mem::take(lines);
        if lines.spans.is_empty() && lines.keys.is_empty() {
            return;
        }
        let written = (self.keys.append(|out| out.write_all(&lines.keys)))
            .and_then(|()| self.spans.append(|out| out.write_all(&lines.spans)));
        if let Err(error) = written {
            self.unstored_handshakes += lines.handshakes;
            self.fail(error);
        }
    }

    fn stop_capture(&mut self) {
        match self.recorder.take().map(|recorder| recorder.finish(None)) {
            Some(Ok(counts)) => self.counts = Some(counts),
            Some(Err(error)) => {
                self.is_capture_cut = true;
                self.fail(error.into());
            }
            None => {}
        }
    }

    fn fail(&mut self, error: anyhow::Error) {
        if self.failure.is_none() {
            output::warn(format_args!(
                "{error:#}. The folder will be incomplete, but the summary will count every \
                 handshake."
            ));
            self.failure = Some(error);
        }
    }
}
