//! The thread that watches a program from outside: its packets, and the pace of its samples.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::SyncSender;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use nix::time::ClockId;
use tlsprof_capture::{LiveCapture, LiveOptions};
use tlsprof_dissect::LinkType;
use tlsprof_reports::text::plural;
use tlsprof_workload::profile::outside::{FILTER, Packets, Sighting, Watcher};

/// What libpcap gives for the interface `any`, and the length of its header.
const LINUX_SLL: LinkType = LinkType(113);
const LINK_BYTES: usize = 16;
/// Enough for all headers and a ClientHello's random.
const KEPT_BYTES: u16 = 200;
const MOST_PACKETS_AT_ONCE: usize = 1 << 16;

const FINEST: Duration = Duration::from_micros(250);
/// Sampling may use this share of one CPU, and slows down to stay within it.
const CPU_SHARE: f64 = 0.06;
/// A program that wants less than half a CPU is not short of one, and loses nothing to sampling.
const CPU_SHARE_IF_IDLE: f64 = 0.25;
const DEMAND_WINDOW: Duration = Duration::from_millis(100);
/// For a program that is timed from inside, the samples only add the listen queue.
const CPU_SHARE_IF_ENTERED: f64 = 0.01;
/// What quiet times leave unused is kept for a burst, up to the share of this much time.
const SAVED_AT_MOST: Duration = Duration::from_secs(1);

pub(super) struct Watch {
    pub(super) watcher: Watcher,
    flights: Flights,
    failure: Option<io::Error>,
}

/// A capture of its own, because the recorded one hands packets over late. Nothing of it is stored.
struct Flights(LiveCapture);

impl Watch {
    /// Watches `root` and its descendants, in the network namespace of the calling thread.
    pub(super) fn open(root: u32) -> anyhow::Result<Self> {
        let capture = LiveCapture::open(&LiveOptions {
            filter: Some(FILTER.into()),
            buffer_bytes: 4 << 20,
            immediate_bytes: Some(KEPT_BYTES),
            ..LiveOptions::new("any")
        })?;
        ensure!(
            capture.link == LINUX_SLL,
            "libpcap gave an unknown kind of frame"
        );
        Ok(Self {
            watcher: Watcher::of(root)
                .context("cannot read the kernel's sock_diag or schedstat")?,
            flights: Flights(capture),
            failure: None,
        })
    }

    pub(super) fn run(
        &mut self,
        is_entered: &AtomicBool,
        is_over: &AtomicBool,
        sightings: &SyncSender<Vec<Sighting>>,
    ) {
        ask_for_short_slices();
        let mut pace = Pace::new();
        loop {
            let (is_last, began) = (is_over.load(Ordering::Acquire), Instant::now());
            self.failure = self.watcher.sample(&mut self.flights).err();
            let is_last = is_last || self.failure.is_some();
            if is_last {
                self.watcher.finish();
            }
            if !self.watcher.sightings.is_empty() {
                // The collector ends only after this thread.
                let _ = sightings.send(std::mem::take(&mut self.watcher.sightings));
            }
            if is_last {
                return;
            }
            pace.note_demand(self.watcher.cpu_and_run_queue().iter().sum());
            let debt = pace.debt(match is_entered.load(Ordering::Relaxed) {
                true => CPU_SHARE_IF_ENTERED,
                false if pace.is_program_busy => CPU_SHARE,
                false => CPU_SHARE_IF_IDLE,
            });
            if self.watcher.has_handshakes_in_progress() {
                thread::sleep(debt.max(FINEST.saturating_sub(began.elapsed())));
            } else {
                thread::sleep(debt);
                self.flights.0.wait();
            }
        }
    }

    pub(super) fn warnings(&mut self) -> Vec<String> {
        let dropped = self.flights.0.counts().map_or(0, |counts| counts.dropped);
        let missed = (dropped + self.watcher.skipped > 0).then(|| {
            format!(
                "the watch from outside fell behind, and missed {} and {}. Some handshakes lack \
                 spans.",
                plural(dropped, "packet"),
                plural(self.watcher.skipped, "handshake")
            )
        });
        let failed = |error| format!("the watch from outside ended early: {error}.");
        missed
            .into_iter()
            .chain(self.failure.take().map(failed))
            .collect()
    }
}

impl Packets for Flights {
    fn take(&mut self, mut each: impl FnMut(u64, &[u8])) -> io::Result<()> {
        let taken = self.0.take(MOST_PACKETS_AT_ONCE, |frame| {
            each(
                frame.at.nanos() as u64,
                frame.bytes.get(LINK_BYTES..).unwrap_or_default(),
            );
        });
        taken.map(drop).map_err(io::Error::other)
    }
}

/// Keeps the calling thread's use of a CPU within a share of the time.
struct Pace {
    cpu: Duration,
    /// When the CPU time that was used so far will have been earned.
    earned_at: Instant,
    /// The program's time on a CPU and waiting for one, and when that was noted.
    demand: (Duration, Instant),
    is_program_busy: bool,
}

impl Pace {
    fn new() -> Self {
        Self {
            cpu: own_cpu_time(),
            earned_at: Instant::now(),
            demand: (Duration::ZERO, Instant::now()),
            is_program_busy: false,
        }
    }

    fn note_demand(&mut self, total: Duration) {
        let (before, noted) = self.demand;
        if noted.elapsed() >= DEMAND_WINDOW {
            self.is_program_busy = total.saturating_sub(before) > noted.elapsed() / 2;
            self.demand = (total, Instant::now());
        }
    }

    /// How long to sleep. A single costly step is paid for over many samples, and not by one long gap.
    fn debt(&mut self, share: f64) -> Duration {
        const SPREAD: u32 = 64;
        let (now, cpu) = (Instant::now(), own_cpu_time());
        let used = cpu.saturating_sub(std::mem::replace(&mut self.cpu, cpu));
        self.earned_at = self.earned_at.max(now) + used.div_f64(share);
        self.earned_at
            .saturating_duration_since(now + SAVED_AT_MOST)
            / SPREAD
    }
}

/// From Linux 6.12, a thread with a short slice gets a busy CPU sooner, though no larger share of it.
/// That needs no privilege, and earlier kernels ignore it.
fn ask_for_short_slices() {
    /// `SCHED_FLAG_KEEP_POLICY`
    const KEEP_POLICY: u64 = 0x08;
    let attributes = libc::sched_attr {
        size: size_of::<libc::sched_attr>() as u32,
        sched_policy: 0,
        sched_flags: KEEP_POLICY,
        // SAFETY: the call takes no pointer.
        sched_nice: unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) },
        sched_priority: 0,
        sched_runtime: FINEST.as_nanos() as u64,
        sched_deadline: 0,
        sched_period: 0,
    };
    // SAFETY: the kernel only reads the structure, which states its own size.
    unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) };
}

fn own_cpu_time() -> Duration {
    let time = ClockId::CLOCK_THREAD_CPUTIME_ID.now();
    time.map_or(Duration::ZERO, Duration::from)
}
