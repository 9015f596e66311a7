//! The spans, keys and packets of a profile on their way to its folder, whose disk may fill up.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use crate::output::draft;
use tlsprof_capture::{LiveCapture, LiveOptions, Recorder};
use tlsprof_dissect::Side;
use tlsprof_reports::text::plural;
use tlsprof_workload::profile::{Collector, Installation, Lines};

use crate::lab::journal::Journal;
use crate::lab::record::{CaptureCounts, Record};
use crate::output;

/// How often the program's batches are taken, which no writer waits for.
const COLLECT_EVERY: Duration = Duration::from_millis(20);
/// So much is written at once, which bounds memory however fast batches come.
const ENOUGH_BYTES: usize = 1 << 20;
/// Enough for `run.json` and a summary.
const RESERVED_BYTES: usize = 32 << 10;

pub(super) struct Records {
    spans: Journal,
    keys: Journal,
    recorder: Option<Recorder>,
    counts: Option<CaptureCounts>,
    /// A file without a name, which keeps room for the account of what was lost.
    reserve: Option<File>,
    /// The first failure to write.
    failure: Option<anyhow::Error>,
    unstored_handshakes: u64,
    is_capture_cut: bool,
}

impl Records {
    /// Which side the program is shows only later, so a capture begins as the server's.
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

    /// After a failure to write it goes on counting, so that the program never notices.
    pub(super) fn collect(
        &mut self,
        installation: &Installation,
        is_over: &AtomicBool,
    ) -> Collector {
        let (mut collector, mut reader) = (Collector::default(), installation.reader());
        loop {
            let is_last = is_over.load(Ordering::Acquire);
            while let Some(batch) = reader.next(is_last) {
                collector.add(batch);
                if collector.lines.spans.len() > ENOUGH_BYTES {
                    self.store(&mut collector.lines);
                }
            }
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

    /// Closes the files and notes in `record` what they lack, which is also the error.
    pub(super) fn finish(mut self, record: &mut Record, folder: &Path) -> anyhow::Result<()> {
        self.stop_capture();
        self.reserve = None;
        // An empty one would draw advice about SSLKEYLOGFILE.
        let keys = folder.join("keys.log");
        if keys.metadata()?.len() == 0 {
            fs::remove_file(keys)?;
        }
        let (side, capture) = (record.profiled_side(), folder.join("server.pcapng"));
        if side == Side::Client && capture.exists() {
            draft::without_interruption(|| fs::rename(capture, folder.join("client.pcapng")))?;
        }
        if let Some(counts) = self.counts {
            let earlier = record.warnings.len();
            record.add_capture(side, counts);
            record.warnings[earlier..].iter().for_each(output::warn);
        }
        let Some(failure) = self.failure else {
            return Ok(());
        };
        let mut text = format!("{failure:#}.");
        if let lost @ 1.. = self.unstored_handshakes {
            text += &format!(
                " The folder lacks the spans of {}.",
                plural(lost, "handshake")
            );
        }
        if self.is_capture_cut {
            text += " The capture ends early.";
        }
        record.warnings.push(text.clone());
        anyhow::bail!("{text} The summary is the program's own account, and is whole.")
    }

    /// Each write is tried afresh, since someone may have made room.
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
            Some(Ok(counts)) => {
                self.counts = Some(CaptureCounts {
                    packets: counts.frames,
                    dropped: counts.dropped,
                });
            }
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
                "{error:#}. The folder will be incomplete, but the summary will count every handshake."
            ));
            self.failure = Some(error);
        }
    }
}
