//! The threads of an endpoint: their names, CPUs and clocks.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::prctl::set_thp_disable;
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit, setrlimit};
use nix::unistd::Pid;
use tlsprof_dissect::Side;

use super::trace::{self, Stretch, Trace};
use super::{Error, Settings, TICK};

const THIS_THREAD: Pid = Pid::from_raw(0);

pub(super) fn builder(side: Side) -> thread::Builder {
    thread::Builder::new().name(format!("tls-{side}"))
}

/// Starts a thread's spans, if spans are on. Returns the thread's start-up time, for the `waiting`
/// connection.
pub(super) fn begin(settings: &Settings, waiting: Option<&Trace>) -> Stretch {
    match settings.spans {
        true => trace::start_clock(waiting),
        false => Stretch::default(),
    }
}

/// Sleeps for `time`. Returns false, and returns early, if `stop` is set.
pub(super) fn sleep(time: Duration, stop: &AtomicBool) -> bool {
    let start = Instant::now();
    while let Some(left) = time.checked_sub(start.elapsed()) {
        if stop.load(Ordering::Relaxed) {
            return false;
        }
        thread::sleep(left.min(TICK));
    }
    true
}

/// Runs `spawn` on `cpus`, so that the threads which it starts, and theirs, stay there.
pub(super) fn on_cpus<T>(cpus: &[usize], spawn: impl FnOnce() -> T) -> Result<T, Error> {
    if cpus.is_empty() {
        return Ok(spawn());
    }
    let before = sched_getaffinity(THIS_THREAD).map_err(Error::system("read the CPU set"))?;
    pin(cpus).map_err(Error::system("pin threads"))?;
    let result = spawn();
    sched_setaffinity(THIS_THREAD, &before).map_err(Error::system("restore the CPU set"))?;
    Ok(result)
}

pub(super) fn pin(cpus: &[usize]) -> io::Result<()> {
    let mut set = CpuSet::new();
    cpus.iter().try_for_each(|cpu| set.set(*cpu))?;
    // The kernel silently ignores CPUs that do not exist, unless no CPU is left.
    let got = sched_setaffinity(THIS_THREAD, &set).and_then(|()| sched_getaffinity(THIS_THREAD));
    let lacks = |cpu: &&usize| got.and_then(|got| got.is_set(**cpu)) != Ok(true);
    match cpus.iter().find(lacks) {
        Some(cpu) => Err(io::Error::other(format!(
            "CPU {cpu} is not available; CPUs are numbered from 0"
        ))),
        None => Ok(()),
    }
}

/// Readies the process for many threads and connections.
pub(super) fn prepare_process() {
    // The allocator would give each thread a huge page, which takes longer to clear than a
    // handshake takes. A kernel that refuses this has no such pages.
    let _ = set_thp_disable(true);
    // A connection takes two descriptors, and the usual soft limit is 1,024.
    if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        // If this fails, connections past the limit fail and say why.
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    }
}

/// How many descriptors the process may have open.
pub(super) fn descriptor_limit() -> usize {
    let soft = getrlimit(Resource::RLIMIT_NOFILE).map_or(RLIM_INFINITY, |(soft, _)| soft);
    soft.try_into().unwrap_or(usize::MAX)
}
