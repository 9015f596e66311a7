//! `tlsprof capture`

mod endpoint;
mod metrics;
mod privileges;
mod recording;
mod sieve;

use std::net::SocketAddr;
use std::num::{NonZeroU64, NonZeroUsize};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{bail, ensure};
use endpoint::Endpoint;
use metrics::Metrics;
use privileges::Account;
use recording::{Contents, Recording, lock};
use tlsprof_capture::{Batch, KeyLog, LiveCapture, LiveCounts, LiveOptions, LiveSource};
use tlsprof_dissect::units::{parse_bytes, parse_duration};
use tlsprof_dissect::{Explained, Handshake};
use tlsprof_reports::Analysis;

use super::Verdict;
use crate::input::{Inputs, Session, Tapped, default_key_log};
use crate::output::{
    self, Claims, Liveness, OutputArgs, ReportArgs, ResultOptions, Results, RowFormat,
};
use crate::signals;

const EXAMPLES: &str = "\
Examples:
  sudo tlsprof capture -i eth0 port 443
  sudo tlsprof capture -i any --keylog keys.log --count 100 --format jsonl
  sudo tlsprof capture -i eth0 --slower-than 200ms --write slow.pcapng
  sudo tlsprof capture -i eth0 port 443 --metrics 9464 --output /dev/null";

/// Record live traffic, and analyze it as it arrives
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The interface to capture on, or `any`
    #[arg(long, short)]
    interface: Option<String>,

    /// A BPF filter, as for tcpdump
    #[arg(long, short, value_name = "BPF")]
    filter: Option<String>,

    /// The same filter as plain words, without --filter
    #[arg(value_name = "BPF", conflicts_with = "filter")]
    words: Vec<String>,

    /// TLS key log, followed as it grows [default: $SSLKEYLOGFILE]
    #[arg(long, value_name = "FILE")]
    keylog: Vec<PathBuf>,

    /// Report and keep only handshakes that took longer, or never completed
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    slower_than: Option<Duration>,

    /// Serve Prometheus metrics at this address; a bare port is on loopback
    #[arg(long, value_name = "ADDR", value_parser = endpoint::parse_address)]
    metrics: Option<SocketAddr>,

    /// The kernel's capture buffer
    #[arg(long, short = 'B', value_name = "SIZE", default_value = "32MiB", value_parser = parse_bytes)]
    buffer: u64,

    /// Also capture packets meant for other hosts, as on a mirror port
    #[arg(long)]
    promiscuous: bool,

    /// Switch to this user once the interface is open [default: the user who ran sudo]
    #[arg(long, short = 'Z', value_name = "NAME")]
    user: Option<String>,

    /// Threads to analyze with [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    /// Stop after this many handshakes
    #[arg(long, short, value_name = "N", help_heading = "Stopping")]
    #[arg(alias = "handshakes")]
    count: Option<NonZeroU64>,

    /// Stop after this long
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Stopping")]
    duration: Option<Duration>,

    /// Stop after this many packets
    #[arg(long, value_name = "N", help_heading = "Stopping")]
    packets: Option<NonZeroU64>,

    /// Write the packets to this pcapng file
    #[arg(long, short, value_name = "FILE", help_heading = "Recording")]
    write: Option<PathBuf>,

    /// Write only the packets of handshakes
    #[arg(long, requires = "write", help_heading = "Recording")]
    only_handshakes: bool,

    /// Put the recorded connections' secrets in the file, and make it private
    #[arg(long, requires = "write", help_heading = "Recording")]
    embed_secrets: bool,

    #[command(flatten)]
    output: OutputArgs<RowFormat>,

    #[command(flatten)]
    report: ReportArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Verdict> {
    let options = args.live_options()?;
    let account = Account::chosen(args.user.as_deref())?;
    let session = Session::open(args.inputs(&options.interface)?, true)?;
    let contents = args.contents()?;
    let capture = LiveCapture::open(&options)?;
    let endpoint = args.metrics.map(Endpoint::bind).transpose()?;

    // Files are created after this, so that they are the user's own.
    account.map_or(Ok(()), Account::assume)?;
    let mut claims = Claims::reading(args.keylog.iter().cloned().chain(default_key_log()));
    args.write.iter().try_for_each(|path| claims.write(path))?;
    let report = args.report.open(args.output.force, &mut claims)?;
    let out = args.output.open(&mut claims)?;
    let options = ResultOptions {
        live: Some(Liveness::Interface),
        report,
        ..ResultOptions::default()
    };
    let mut results = Results::new(out, args.output.format, Analysis::default(), options)?;
    let encoder = results.encoder();
    let create = |path| Recording::create(path, args.output.force, &capture, contents);
    let recording = args.write.as_deref().map(create).transpose()?;
    let needs_paths = results.needs_paths()
        || recording.as_ref().is_some_and(Recording::needs_paths)
        || args.key_log_paths().iter().any(|path| !path.exists());
    privileges::give_up(account.is_some() || needs_paths)?;

    let (stop, recording) = (signals::stop_request()?, Mutex::new(recording));
    output::note(format_args!(
        "Capturing on {}; Ctrl-C ends it",
        capture.interface
    ));
    let metrics = endpoint.map(serve).transpose()?;
    let packets = args.packets.map(NonZeroU64::get);
    let mut live = LiveSource::new(capture, stop.clone(), args.duration, packets);

    let mut left = args.count.map_or(u64::MAX, NonZeroU64::get);
    let each = |explained: Explained| {
        let handshake = explained.handshake;
        if let Some(metrics) = &metrics {
            metrics.add(&handshake);
        }
        let is_wanted = left > 0 && args.wants(&handshake);
        if let Some(recording) = &mut *lock(&recording) {
            recording.decide(&handshake, explained.logged_random, is_wanted);
        }
        if !is_wanted {
            return Ok(());
        }
        left -= 1;
        stop.fetch_or(left == 0, Ordering::Relaxed);
        results.push(encoder.row(handshake))
    };
    let tap = |batch: &Batch, live: &LiveSource| {
        if let Some(metrics) = &metrics {
            metrics.count_packets(live.counts);
        }
        (lock(&recording).as_mut())
            .map_or(ControlFlow::Continue(()), |recording| recording.add(batch))
    };
    let mut source = Tapped {
        source: &mut live,
        tap,
    };
    let analysis = session.run(&mut source, |explained| explained, each);

    // The recording is finished even when the results' reader has gone, and the reverse.
    let reported = analysis.and_then(|provenance| results.finish(&provenance));
    conclude(live, lock(&recording).take())?;
    reported.map(|_| Verdict::Done)
}

fn serve(endpoint: Endpoint) -> anyhow::Result<Arc<Metrics>> {
    let metrics = Arc::new(Metrics::new()?);
    let served = metrics.clone();
    let address = endpoint.serve(move || served.page())?;
    output::note(format_args!("Metrics are at http://{address}/metrics"));
    Ok(metrics)
}

fn conclude(live: LiveSource, recording: Option<Recording>) -> anyhow::Result<()> {
    let LiveCounts { frames, dropped } = live.counts;
    output::note(format_args!(
        "Captured {frames} packets; the kernel dropped {dropped}"
    ));
    recording.map_or(Ok(()), |recording| recording.finish(dropped))?;
    live.failure.map_or(Ok(()), |failure| Err(failure.into()))
}

impl Args {
    fn live_options(&self) -> anyhow::Result<LiveOptions> {
        let Some(interface) = &self.interface else {
            let known = LiveCapture::interfaces().join(", ");
            bail!("name an interface with -i; this host has {known}");
        };
        let buffer = self.buffer;
        ensure!(
            (1 << 20..=1 << 30).contains(&buffer),
            "--buffer must be from 1MiB to 1GiB"
        );
        let words = (!self.words.is_empty()).then(|| self.words.join(" "));
        Ok(LiveOptions {
            immediate_bytes: None,
            interface: interface.clone(),
            filter: self.filter.clone().or(words),
            buffer_bytes: buffer as u32,
            promiscuous: self.promiscuous,
        })
    }

    fn key_log_paths(&self) -> Vec<PathBuf> {
        let default = default_key_log().filter(|_| self.keylog.is_empty());
        self.keylog.iter().cloned().chain(default).collect()
    }

    fn inputs(&self, interface: &str) -> anyhow::Result<Inputs> {
        let keylog = self.key_log_paths();
        for path in &keylog {
            // Reading a pipe would stall the capture.
            ensure!(
                path.is_file() || !(path.exists() || path.as_os_str() == "-"),
                "{} cannot be followed as a key log: name a regular file",
                path.display()
            );
        }
        Ok(Inputs {
            keylog,
            jobs: self.jobs,
            ..Inputs::of(interface.as_ref())
        })
    }

    fn contents(&self) -> anyhow::Result<Contents> {
        ensure!(
            !self.embed_secrets || !self.key_log_paths().is_empty(),
            "--embed-secrets needs a key log: add --keylog FILE"
        );
        let open = || self.key_log_paths().iter().map(KeyLog::follow).collect();
        Ok(Contents {
            only_handshakes: self.only_handshakes || self.slower_than.is_some(),
            secrets_from: self.embed_secrets.then(open).transpose()?,
        })
    }

    fn wants(&self, handshake: &Handshake) -> bool {
        let limit_us = self.slower_than.map(|limit| limit.as_secs_f64() * 1e6);
        (handshake.latency_us.zip(limit_us)).is_none_or(|(latency, limit)| latency > limit)
    }
}
