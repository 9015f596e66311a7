//! A server that is already running. tlsprof only reads what the kernel shows of it.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use nix::sched::{CloneFlags, setns};
use tlsprof_capture::LiveOptions;
use tlsprof_reports::text::printable;
use tlsprof_workload::procfs;

use super::records::Records;
use super::watch::Watch;
use crate::lab::folder::Folder;
use crate::lab::record::{Profiled, Record};
use crate::output::{self, Verdict};
use crate::signals;

const CHECK_EVERY: Duration = Duration::from_millis(50);

pub(super) struct Running {
    pid: u32,
    program: String,
    duration: Option<Duration>,
}

impl Running {
    /// Moves the calling thread, and the threads that it starts, into the server's network namespace.
    pub(super) fn find(pid: u32, duration: Option<Duration>) -> anyhow::Result<Self> {
        let status = |name| procfs::field(&format!("/proc/{pid}/status"), name);
        // A thread's id stands for its process.
        let process = status("Tgid").and_then(|id| id.parse().ok());
        let Some((pid, name)) = process.zip(status("Name")).filter(|_| is_alive(pid)) else {
            bail!("there is no running process {pid}");
        };
        let theirs = match File::open(format!("/proc/{pid}/ns/net")) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => bail!(
                "no permission to see the sockets of process {pid}: run as root or as its user"
            ),
            opened => opened.with_context(|| format!("cannot read /proc/{pid}"))?,
        };
        if theirs.metadata()?.ino() != fs::metadata("/proc/thread-self/ns/net")?.ino() {
            setns(theirs, CloneFlags::CLONE_NEWNET).with_context(|| {
                format!(
                    "cannot enter the network namespace of process {pid}. Run as root or, for a \
                     rootless container, under `nsenter -t {pid} -U -n --preserve-credentials`"
                )
            })?;
        }
        Ok(Self {
            pid,
            program: printable(&name).to_string(),
            duration,
        })
    }

    pub(super) fn profile(
        self,
        capture: Option<LiveOptions>,
        folder: &mut Folder,
        record: &mut Record,
    ) -> anyhow::Result<(Records, Profiled, Verdict)> {
        let Self { pid, program, .. } = self;
        let stop = signals::stop_request()?;
        let mut watch = Watch::open(pid)?;
        ensure!(
            watch.watcher.is_listening(),
            "neither {program} (process {pid}) nor a descendant listens on a TCP port. \
             `ss -ltnp` shows the processes that do"
        );
        let mut records = Records::start(folder.work(), capture)?;
        folder.keep_records();
        let until = self.duration.map_or(" until Ctrl-C", |_| "");
        output::note(format_args!("Watching {program} (process {pid}){until}."));
        let started = Instant::now();
        let (elapsed, collector) = records.during(None, Some(&mut watch), || {
            let is_in_time = || self.duration.is_none_or(|most| started.elapsed() < most);
            while is_in_time() && !stop.load(Ordering::Relaxed) && is_alive(pid) {
                thread::sleep(CHECK_EVERY);
            }
            started.elapsed()
        });
        for warning in watch.warnings() {
            record.warn(warning);
        }
        let [cpu, run_queue] = watch.watcher.cpu_and_run_queue();
        let profiled = Profiled {
            program,
            elapsed_us: elapsed.as_micros() as f64,
            cpu_us: cpu.as_micros() as f64,
            run_queue_us: Some(run_queue.as_micros() as f64),
            sides: collector.splits,
        };
        Ok((records, profiled, Verdict::Exited(0)))
    }
}

/// A process whose first thread has ended is shown as a zombie, though its other threads run on.
fn is_alive(pid: u32) -> bool {
    let status = |name| procfs::field(&format!("/proc/{pid}/status"), name);
    let has_threads = || status("Threads").is_some_and(|count| count != "1");
    status("State").is_some_and(|state| !state.starts_with(['Z', 'X']) || has_threads())
}
