//! The link emulator: one thread that forwards frames between two interfaces, and delays or drops
//! them.
//!
//! The emulator does the job of netem, which some kernels lack. `link` decides what happens to each
//! packet, without any I/O. This module keeps the time.

mod fault;
mod header;
mod impairments;
mod link;
mod middlebox;
mod port;
mod report;

use std::collections::BTreeMap;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};
use std::{io, mem, panic};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use tlsprof_dissect::{PerSide, Side};

pub use fault::Fault;
pub use impairments::{Distribution, Impairments};
pub use middlebox::Middlebox;
pub(super) use port::Port;
pub use report::LinkReport;

use link::Link;
use port::Offload;
use report::Lateness;

/// The longest sleep, and so how soon the thread notices that it is to stop.
const MAX_SLEEP: Duration = Duration::from_millis(20);

/// Frames taken from one port before those that are due get their turn.
const BATCH: usize = 32;

/// What the link may hold before it drops: 1 Gbit/s each way for two seconds.
const MAX_BYTES_IN_FLIGHT: usize = 512 << 20;

pub(super) struct Emulator {
    flags: Arc<Flags>,
    thread: Option<JoinHandle<io::Result<LinkReport>>>,
}

#[derive(Default)]
struct Flags {
    arm: AtomicBool,
    stop: AtomicBool,
    busy: AtomicBool,
}

impl Emulator {
    pub(super) fn start(
        ports: PerSide<Port>,
        wanted: &Impairments,
        mtu: u32,
        seed: u64,
    ) -> io::Result<Self> {
        let flags = Arc::<Flags>::default();
        let forwarder = Forwarder {
            ports,
            link: Link::new(wanted.clone(), mtu, seed),
            in_flight: InFlight::default(),
            lateness: Lateness::default(),
            epoch: Instant::now(),
            flags: flags.clone(),
        };
        let builder = thread::Builder::new().name("emulator".into());
        let thread = Some(builder.spawn(|| forwarder.run())?);
        Ok(Self { flags, thread })
    }

    pub(super) fn arm(&self) {
        self.flags.arm.store(true, Ordering::SeqCst);
    }

    pub(super) fn is_idle(&self) -> bool {
        !self.flags.busy.load(Ordering::Relaxed)
    }

    pub(super) fn finish(mut self) -> io::Result<LinkReport> {
        let thread = self.thread.take().expect("only this method takes it");
        drop(self);
        thread.join().unwrap_or_else(|p| panic::resume_unwind(p))
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        self.flags.stop.store(true, Ordering::Relaxed);
    }
}

struct Forwarder {
    ports: PerSide<Port>,
    link: Link,
    in_flight: InFlight,
    lateness: Lateness,
    epoch: Instant,
    flags: Arc<Flags>,
}

impl Forwarder {
    fn run(mut self) -> io::Result<LinkReport> {
        wake_promptly();
        while !self.flags.stop.load(Ordering::Relaxed) {
            if self.flags.arm.swap(false, Ordering::SeqCst) {
                self.link.arm();
                self.lateness = Lateness::default();
            }
            let received = self.receive(Side::Client) + self.receive(Side::Server);
            if !self.send_one()? && received == 0 {
                self.sleep()?;
            }
        }
        let mut report = self.link.into_report();
        report.overrun = self.in_flight.refused;
        for side in Side::BOTH {
            report.overrun += self.ports[side].dropped()?;
        }
        self.lateness.fill(&mut report);
        Ok(report)
    }

    fn receive(&mut self, from: Side) -> usize {
        let mut take = |offload: Offload, frame: &[u8], stamp: SystemTime| {
            // Count from the kernel's timestamp, so that this thread's wake-up time is not added to
            // the delay.
            let age = stamp.elapsed().unwrap_or_default();
            let arrival = self.epoch.elapsed().saturating_sub(age);
            let in_flight = &mut self.in_flight;
            self.link.admit(from, frame, arrival, |due, to, result| {
                // The middlebox's resets are whole, with their checksums.
                let offload = Some(offload).filter(|_| result == frame);
                in_flight.push(due, to, offload.unwrap_or_default(), result)
            });
        };
        let port = &mut self.ports[from];
        (0..BATCH).take_while(|_| port.receive(&mut take)).count()
    }

    /// One at a time: delivering a frame runs the host's TCP, whose answers must be read.
    fn send_one(&mut self) -> io::Result<bool> {
        let now = self.epoch.elapsed();
        let Some((due, (to, offload, frame))) = self.in_flight.pop_due(now) else {
            return Ok(false);
        };
        self.lateness.record(now - due);
        if !self.ports[to].send(offload, &frame)? {
            self.in_flight.refused += 1;
        }
        Ok(true)
    }

    fn sleep(&self) -> io::Result<()> {
        let next = self.in_flight.next_due();
        self.flags.busy.store(next.is_some(), Ordering::Relaxed);
        let wait = next.map_or(MAX_SLEEP, |due| {
            due.saturating_sub(self.epoch.elapsed()).min(MAX_SLEEP)
        });
        let mut ports = Side::BOTH.map(|s| PollFd::new(self.ports[s].as_fd(), PollFlags::POLLIN));
        match ppoll(&mut ports, Some(wait.into()), None) {
            Ok(_) | Err(Errno::EINTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

/// A frame's receiver, and the frame.
type Delivery = (Side, Offload, Vec<u8>);

/// Frames on their way, in the order that they are due.
#[derive(Default)]
struct InFlight {
    frames: BTreeMap<(Duration, u64), Delivery>,
    pushed: u64,
    bytes: usize,
    refused: u64,
}

impl InFlight {
    fn push(&mut self, due: Duration, to: Side, offload: Offload, frame: &[u8]) {
        if self.bytes > MAX_BYTES_IN_FLIGHT {
            self.refused += 1;
            return;
        }
        self.pushed += 1;
        self.bytes += frame.len();
        self.frames
            .insert((due, self.pushed), (to, offload, frame.to_vec()));
    }

    fn next_due(&self) -> Option<Duration> {
        self.frames.keys().next().map(|(due, _)| *due)
    }

    fn pop_due(&mut self, now: Duration) -> Option<(Duration, Delivery)> {
        let first = self.frames.first_entry().filter(|e| e.key().0 <= now)?;
        let ((due, _), delivery) = first.remove_entry();
        self.bytes -= delivery.2.len();
        Some((due, delivery))
    }
}

/// Asks the scheduler to run this thread as soon as it wakes. A refusal only adds lateness,
/// which is measured.
fn wake_promptly() {
    let _ = nix::sys::prctl::set_timerslack(1);
    // Real-time priority needs root. Otherwise, a short time slice preempts others from Linux 6.12
    // on.
    for (policy, priority, slice_nanos) in
        [(libc::SCHED_FIFO, 1, 0), (libc::SCHED_OTHER, 0, 100_000)]
    {
        let attributes = libc::sched_attr {
            size: mem::size_of::<libc::sched_attr>() as u32,
            sched_policy: policy as u32,
            sched_flags: 0,
            sched_nice: 0,
            sched_priority: priority,
            sched_runtime: slice_nanos,
            sched_deadline: 0,
            sched_period: 0,
        };
        // SAFETY: the kernel only reads `attributes`, whose size it is told.
        if unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &attributes, 0) } == 0 {
            return;
        }
    }
}
