//! One analysis: its opened inputs, its threads, and its remarks on the whole.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, RwLock};
use std::thread;

use anyhow::bail;
use tlsprof_capture::{EncryptedFile, Files, KeyLog, Source};
use tlsprof_dissect::units::format_count;
use tlsprof_dissect::{
    Context, Explained, History, Observation, Precedent, Provenance, Secrets, Unopened, explain,
    needs_history,
};
use tlsprof_reports::text::plural;

use super::dealer::Reading;
use super::held::{Entry, Held};
use super::peer::{ClockFit, Peer};
use super::pipeline::{Event, Pipeline, Rowless};
use super::reader::Reader;
use super::unopened;
use super::{Inputs, Need};
use crate::output;

/// Everything but the first capture, opened and read.
pub(crate) struct Session {
    peer: Option<Files>,
    /// Handshakes that only the peer holds get rows too.
    reports_all_of_peer: bool,
    key_logs: Vec<KeyLog>,
    secrets: RwLock<Secrets>,
    context: Context,
    jobs: usize,
    is_quiet: bool,
    interrupted: Arc<AtomicBool>,
    provenance: Provenance,
}

/// A handshake that earlier ones may explain waits for its turn.
#[expect(
    clippy::large_enum_variant,
    reason = "nearly all are the large one, and a box would cost each an allocation"
)]
enum Begun<T> {
    Explained(Precedent, Entry<T>),
    Waiting(Box<Observation>),
}

impl Session {
    /// Opens what goes with the first capture, whose names in `inputs` serve only as labels.
    /// With `live`, the key logs are followed as they grow.
    pub(crate) fn open(mut inputs: Inputs, live: bool) -> anyhow::Result<Self> {
        let mut provenance = Provenance::default();
        provenance.warnings = std::mem::take(&mut inputs.warnings);
        let mut peer = None;
        if !inputs.peer.is_empty() {
            peer.insert(Files::open(&inputs.peer)?).frames = inputs.peer_follows.unwrap_or(0);
        }
        let mut key_logs = inputs.open_key_logs(live, &mut provenance.warnings)?;
        let mut secrets = Secrets::with_overflow(EncryptedFile::default());
        for key_log in &mut key_logs {
            key_log.read_into(&mut secrets)?;
        }
        let context = Context {
            spans: inputs.read_spans(&mut provenance.warnings)?,
            groups: inputs.group_code,
            expects_peer: peer.is_some(),
            for_prediction: inputs.need == Need::Prediction,
            skips_savings: inputs.skips_savings,
            keeps_reasoning: inputs.need == Need::Reasoning,
        };

        let names = |paths: &[PathBuf]| paths.iter().map(|p| p.display().to_string()).collect();
        provenance.captures = names(&inputs.captures);
        provenance.peer_captures = names(&inputs.peer);
        provenance.key_logs = names(&inputs.keylog);
        provenance.span_files = names(&inputs.spans);
        let jobs = inputs.jobs.or(thread::available_parallelism().ok());
        Ok(Self {
            peer,
            reports_all_of_peer: inputs.peer_follows.is_some(),
            key_logs,
            secrets: RwLock::new(secrets),
            context,
            jobs: jobs.map_or(1, NonZeroUsize::get),
            is_quiet: inputs.is_quiet,
            interrupted: Arc::default(),
            provenance,
        })
    }

    /// Ctrl-C ends the program that writes to our pipe as well, so what it wrote is still
    /// analyzed and reported. A second Ctrl-C ends us at once.
    pub(super) fn read_on_after_interrupt(&mut self) -> std::io::Result<()> {
        self.interrupted = crate::signals::stop_request()?;
        Ok(())
    }

    /// Analyzes `source`: `prepare` runs on the worker threads, and `each` in the capture's order.
    pub(crate) fn run<T: Send>(
        mut self,
        source: &mut dyn Source,
        prepare: impl Fn(Explained) -> T + Sync,
        mut each: impl FnMut(T) -> anyhow::Result<()>,
    ) -> anyhow::Result<Provenance> {
        let (secrets, context, jobs) = (&self.secrets, &self.context, self.jobs);
        let reader = Reader::new(source, &mut self.key_logs, secrets, &self.interrupted)?;
        let read_peer = |peer| Reader::new(peer, &mut [], secrets, &self.interrupted);
        let peer = self.peer.as_mut().map(|peer| read_peer(peer as _));
        let no_history = History::default();
        let entry = |observation: Observation, history: &History| {
            let bytes = observation.memory();
            let (explained, precedent) = explain(observation, None, context, history);
            (precedent, Entry::of(explained, bytes, &prepare))
        };
        let begin = |observation: Observation| {
            if needs_history(&observation) {
                return Begun::Waiting(Box::new(observation));
            }
            let (precedent, entry) = entry(observation, &no_history);
            Begun::Explained(precedent, entry)
        };
        let (mut clocks, mut count, mut held) = (ClockFit::default(), 0_u64, Held::new(&prepare));

        let mut only_in_peer = 0_u64;
        let readings = thread::scope(|scope| -> anyhow::Result<_> {
            let Some(peer) = peer.transpose()? else {
                let mut results =
                    Pipeline::start(scope, reader, secrets, jobs, !self.is_quiet, &begin)?;
                for event in results.by_ref() {
                    let (precedent, entry) = match event {
                        Event::Result(Begun::Explained(precedent, entry)) => (precedent, entry),
                        Event::Result(Begun::Waiting(observation)) => {
                            entry(*observation, &held.history)
                        }
                        Event::Tick(now) => {
                            held.tick(now, &mut each)?;
                            continue;
                        }
                    };
                    count += 1;
                    held.push(precedent, entry, &mut each)?;
                }
                held.finish(&mut each)?;
                return Ok(vec![results.finish()?]);
            };
            let mut ours =
                Pipeline::start(scope, reader, secrets, jobs, !self.is_quiet, &Box::new)?;
            let mut theirs =
                Pipeline::start(scope, peer, secrets, jobs.div_ceil(2), false, &Box::new)?;
            let mut peer = Peer::new(
                theirs
                    .by_ref()
                    .filter_map(Event::into_result)
                    .map(|observation| *observation),
            );
            let reports_all = self.reports_all_of_peer;
            let mut report_unmatched =
                |unmatched: Observation, held: &mut Held<_, _>, each: &mut _| {
                    only_in_peer += 1;
                    let (precedent, entry) = entry(unmatched, &held.history);
                    held.push(precedent, entry, each)
                };
            for event in ours.by_ref() {
                let observation = match event {
                    Event::Result(observation) => *observation,
                    Event::Tick(now) => {
                        held.tick(now, &mut each)?;
                        continue;
                    }
                };
                let counterpart = peer.find(&observation);
                for unmatched in peer.take_unmatched().into_iter().filter(|_| reports_all) {
                    report_unmatched(unmatched, &mut held, &mut each)?;
                }
                let bytes = observation.memory();
                let (explained, precedent) =
                    explain(observation, counterpart.as_ref(), context, &held.history);
                clocks.add(&explained.handshake);
                count += 1;
                held.push(precedent, Entry::of(explained, bytes, &prepare), &mut each)?;
            }
            if reports_all {
                for unmatched in peer.into_unmatched() {
                    report_unmatched(unmatched, &mut held, &mut each)?;
                }
            }
            held.finish(&mut each)?;
            Ok(vec![ours.finish()?, theirs.finish()?])
        })?;
        if self.reports_all_of_peer {
            let remark = other_end_remark(&self.provenance, only_in_peer);
            self.provenance.warnings.push(remark);
        }
        self.conclude(readings, &clocks, count)
    }

    /// `readings` are those of the first capture and then of the peer, each with what has no row.
    fn conclude(
        self,
        readings: Vec<(Reading, Rowless)>,
        clocks: &ClockFit,
        count: u64,
    ) -> anyhow::Result<Provenance> {
        let mut provenance = self.provenance;
        let first = &readings[0].0;
        let saw_unanalyzed = first.saw_unanalyzed;
        provenance.frames = first.frames;
        provenance.duration_us = first.span.map(|(first, last)| (last - first) as f64 / 1e3);
        provenance.peer_clock = clocks.clock();
        let unopened = readings[0].1.unopened.clone();
        provenance.unanswered_syns = unopened.unanswered;
        provenance.refused_syns = unopened.refused;
        provenance.empty_connections = unopened.empty;
        let names = [
            provenance.captures.join(", "),
            provenance.peer_captures.join(", "),
        ];
        for ((reading, rowless), name) in readings.into_iter().zip(&names) {
            if let Some(reason) = reading.unusable {
                bail!("{name}: {reason}");
            }
            provenance.embedded_secrets |= reading.embedded_secrets;
            provenance.evicted_connections += rowless.evicted;
            provenance.warnings.extend(reading.warnings);
        }
        let warnings = &mut provenance.warnings;
        warnings.extend(self.key_logs.iter().flat_map(KeyLog::warnings));
        if count == 0 && provenance.frames > 0 && !saw_unanalyzed && unopened == Unopened::default()
        {
            warnings.push(format!(
                "{}: no TLS handshake begins in its {} frames. Capture from before the connections open, with whole packets.",
                names[0],
                format_count(provenance.frames)
            ));
        }
        if provenance.evicted_connections > 0 {
            warnings.push(format!(
                "{} unfinished connections were evicted to stay within the memory limit. Filter the capture, or split it by host.",
                format_count(provenance.evicted_connections)
            ));
        }
        warnings.extend(unopened::warnings(&unopened));
        if clocks.unmatched > 0 {
            let (unmatched, count) = (format_count(clocks.unmatched), format_count(count));
            warnings.push(format!(
                "{} lacks {unmatched} of the {count} handshakes. For those, the timing at the far end is inferred.",
                names[1]
            ));
        }
        if !self.is_quiet {
            warnings.iter().for_each(output::warn);
        }
        Ok(provenance)
    }
}

fn other_end_remark(provenance: &Provenance, only_in_peer: u64) -> String {
    let (first, peer) = (
        provenance.captures.join(", "),
        provenance.peer_captures.join(", "),
    );
    let mut remark = format!(
        "{peer} holds the same connections as {first}, captured nearer to the server, and is read as --peer."
    );
    if only_in_peer > 0 {
        remark += &format!(
            " It alone holds {}, whose frame numbers continue after the last frame of {first}.",
            plural(only_in_peer, "handshake")
        );
    }
    remark
}
