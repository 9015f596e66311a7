//! The profiled program as a process: its signals, its use of the CPU, and its end.

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::Context;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::time::TimeValLike;
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid, waitpid};
use nix::unistd::Pid;
use tlsprof_workload::profile::{Installation, ProcessTree};

use crate::output::Verdict;

const PASSED_ON: [Signal; 7] = [
    Signal::SIGINT,
    Signal::SIGTERM,
    Signal::SIGHUP,
    Signal::SIGQUIT,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGWINCH,
];
const SAMPLE_EVERY: Duration = Duration::from_millis(250);
/// `timeout` and `sudo` may deliver one signal twice. A user's second Ctrl-C comes later than this.
const DUPLICATE_WINDOW: Duration = Duration::from_millis(500);

/// Signals that are blocked and queued, in this thread and in the threads that it starts.
pub(super) struct Signals {
    queue: SignalFd,
    before: SigSet,
}

impl Signals {
    /// Call this before any thread starts.
    pub(super) fn hold() -> nix::Result<Self> {
        let held = SigSet::from_iter(PASSED_ON.into_iter().chain([Signal::SIGCHLD]));
        Ok(Self {
            before: held.thread_swap_mask(SigmaskHow::SIG_BLOCK)?,
            queue: SignalFd::with_flags(&held, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?,
        })
    }
}

pub(super) struct Child {
    process: process::Child,
    signals: Signals,
    started: Instant,
    interrupted: Option<Instant>,
}

pub(super) struct Ended {
    status: ExitStatus,
    pub(super) elapsed: Duration,
    pub(super) cpu: Duration,
    pub(super) run_queue: Option<Duration>,
    pub(super) left_processes: bool,
}

impl Child {
    pub(super) fn start(
        words: &[OsString],
        preload: Option<&Installation>,
        signals: Signals,
    ) -> anyhow::Result<Self> {
        // tlsprof then adopts the processes that the program leaves behind, and can count and
        // report them.
        nix::sys::prctl::set_child_subreaper(true)?;
        let (mut command, mask) = (Command::new(&words[0]), signals.before);
        command.args(&words[1..]);
        preload.inspect(|installation| installation.apply_to(&mut command));
        // SAFETY: setting the mask is safe between `fork` and `exec`.
        unsafe { command.pre_exec(move || Ok(mask.thread_set_mask()?)) };
        let process = command
            .spawn()
            .with_context(|| format!("cannot run {}", words[0].display()))?;
        Ok(Self {
            process,
            signals,
            started: Instant::now(),
            interrupted: None,
        })
    }

    /// Calls `meanwhile` now and then, with how long the program has run.
    pub(super) fn wait(&mut self, mut meanwhile: impl FnMut(Duration)) -> anyhow::Result<Ended> {
        let (mut tree, mut sampled) = (ProcessTree::default(), Instant::now());
        while !self.has_ended()? {
            let queue = PollFd::new(self.signals.queue.as_fd(), PollFlags::POLLIN);
            // The call fails only when a signal interrupts it.
            let _ = poll(&mut [queue], SAMPLE_EVERY.as_millis() as u16);
            if self.pass_signals_on()? || sampled.elapsed() >= SAMPLE_EVERY {
                tree.sample();
                sampled = Instant::now();
            }
            meanwhile(self.started.elapsed());
        }
        tree.sample();
        let (elapsed, status) = (self.started.elapsed(), self.process.wait()?);
        while waitpid(None, Some(WaitPidFlag::WNOHANG))
            .is_ok_and(|orphan| orphan != WaitStatus::StillAlive)
        {}
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
        let cpu = usage.user_time() + usage.system_time();
        Ok(Ended {
            status,
            elapsed,
            cpu: Duration::from_micros(cpu.num_microseconds() as u64),
            run_queue: tree.run_queue_wait(),
            left_processes: !ProcessTree::children().is_empty(),
        })
    }

    /// Discards the signals that were meant for the program, and unblocks signals again.
    pub(super) fn release_signals(self) -> nix::Result<()> {
        while self.signals.queue.read_signal()?.is_some() {}
        self.signals.before.thread_set_mask()
    }

    /// Reaps orphans, but not the program itself, whose statistics must still be read.
    fn has_ended(&self) -> nix::Result<bool> {
        let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        loop {
            match waitid(Id::All, flags)?.pid() {
                Some(orphan) if orphan != self.id() => drop(waitpid(orphan, None)),
                ended => return Ok(ended.is_some()),
            }
        }
    }

    /// Returns whether any signal arrived. A second Ctrl-C kills a program that ignored the first.
    fn pass_signals_on(&mut self) -> nix::Result<bool> {
        let mut was_any = false;
        while let Some(info) = self.signals.queue.read_signal()? {
            let signal = Signal::try_from(info.ssi_signo as i32)?;
            // A terminal signals the whole process group, so the program already has this signal.
            let is_from_terminal = info.ssi_code == libc::SI_KERNEL && signal != Signal::SIGHUP;
            let is_second_interrupt = signal == Signal::SIGINT
                && self.interrupted.get_or_insert_with(Instant::now).elapsed() > DUPLICATE_WINDOW;
            was_any |= signal != Signal::SIGCHLD;
            // `kill` fails if the program has changed to a user whom tlsprof cannot signal.
            if is_second_interrupt {
                let _ = kill(self.id(), Signal::SIGKILL);
            } else if signal != Signal::SIGCHLD && !is_from_terminal {
                let _ = kill(self.id(), signal);
            }
        }
        Ok(was_any)
    }

    fn id(&self) -> Pid {
        Pid::from_raw(self.process.id() as i32)
    }
}

impl Ended {
    pub(super) fn verdict(&self) -> Verdict {
        match self.status.signal() {
            Some(signal) => Verdict::Killed(signal),
            None => Verdict::Exited(self.status.code().unwrap_or_default() as u8),
        }
    }
}
