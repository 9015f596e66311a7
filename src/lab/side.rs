//! One end of a run as a child process, and the JSON lines that pass between it and its parent.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tlsprof_dissect::Side;
use tlsprof_workload::endpoint::{
    Client, Counts, Credentials, Progress, QuinnEvents, Server, Settings, Tally,
};
use tlsprof_workload::lab::Network;
use tlsprof_workload::scenario::Setup;

use super::files::Journal;

const TICK: Duration = Duration::from_millis(100);
/// The arguments that start the program as a child process of the lab.
pub(crate) const ARGUMENTS: [&str; 2] = ["run", "--lab-side"];

/// The first line that a child reads. The child answers `Ready` when it listens or has warmed up.
#[derive(Serialize, Deserialize)]
struct Assignment<C> {
    side: Side,
    values: Vec<(String, Option<String>)>,
    credentials: C,
    /// As bytes, because a path need not be UTF-8.
    folder: std::ffi::OsString,
}

/// The lines that follow.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Order {
    /// Take the next step. The server's are: forget the warm-up, stop, and save.
    /// The client's are: make the handshakes, and save.
    Proceed,
    /// Cut the client's present step short.
    Interrupt,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Ready,
    Finished(u64),
    Done(Counts),
    Failed(String),
}

/// The parent's handle on a child. Dropping the handle kills the child.
pub(crate) struct SideProcess {
    side: Side,
    child: Child,
    replies: Receiver<Reply>,
}

impl SideProcess {
    pub(crate) fn start(
        side: Side,
        network: &Network,
        setup: &Setup,
        credentials: &Credentials,
        folder: &Path,
    ) -> anyhow::Result<Self> {
        // This path stays valid if the program is upgraded. A separate process group keeps Ctrl-C
        // from the child, which must still save what it measured.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("tlsprof").args(ARGUMENTS).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let child = network.on(side, || command.spawn())?;
        let mut child = child.with_context(|| format!("cannot start the {side}'s process"))?;

        let (sender, replies) = mpsc::channel();
        let lines = BufReader::new(child.stdout.take().expect("it is piped"));
        thread::spawn(move || messages(lines).try_for_each(|reply| sender.send(reply).ok()));
        let mut process = Self {
            side,
            child,
            replies,
        };
        let values = setup.values().map(|(key, value)| (key.to_owned(), value));
        process.send(&Assignment {
            side,
            values: values.collect(),
            credentials,
            folder: folder.into(),
        });
        Ok(process)
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    /// A child that cannot be written to has ended, which [`Self::poll`] reports.
    pub(crate) fn send(&mut self, message: &impl Serialize) {
        let _ = write_line(self.child.stdin.as_mut().expect("it is piped"), message);
    }

    /// The next reply, unless a tenth of a second passes without one.
    pub(crate) fn poll(&mut self) -> anyhow::Result<Option<Reply>> {
        match self.replies.recv_timeout(TICK) {
            Ok(Reply::Failed(why)) => bail!("the {} failed: {why}", self.side),
            Ok(reply) => Ok(Some(reply)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => {
                let status = self.child.wait()?;
                bail!("the {}'s process ended early ({status})", self.side)
            }
        }
    }
}

impl Drop for SideProcess {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn write_line(out: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    out.write_all(&line)?;
    out.flush()
}

fn messages<T: DeserializeOwned>(lines: impl BufRead) -> impl Iterator<Item = T> {
    let lines = lines.lines().map_while(Result::ok);
    lines.map_while(|line| serde_json::from_str(&line).ok())
}

/// The child's whole life.
pub(crate) fn run_as_child() -> ! {
    // So that `top` shows this name, and not `exe`.
    let _ = std::fs::write("/proc/self/comm", "tlsprof");
    // A service manager signals every process, and the parent still wants what was measured.
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        let _ = signal_hook::flag::register(signal, Arc::default());
    }
    match take_part() {
        Ok(()) => reply(&Reply::Ready),
        Err(error) => reply(&Reply::Failed(format!("{error:#}"))),
    }
    process::exit(0)
}

struct Orders {
    proceed: Receiver<()>,
    interrupted: Arc<AtomicBool>,
}

impl Orders {
    fn listen() -> Self {
        let (sender, proceed) = mpsc::channel();
        let interrupted = Arc::new(AtomicBool::new(false));
        let flag = interrupted.clone();
        thread::spawn(move || {
            for order in messages(io::stdin().lock()) {
                match order {
                    Order::Proceed => drop(sender.send(())),
                    Order::Interrupt => flag.store(true, Ordering::Relaxed),
                }
            }
            // The parent has exited or was killed.
            process::exit(0)
        });
        Self {
            proceed,
            interrupted,
        }
    }

    fn report_and_wait(&self, step: Reply) -> anyhow::Result<()> {
        reply(&step);
        Ok(self.proceed.recv()?)
    }
}

fn reply(reply: &Reply) {
    let _ = write_line(&mut io::stdout(), reply);
}

fn take_part() -> anyhow::Result<()> {
    let first = messages(io::stdin().lock()).next();
    let assignment: Assignment<Credentials> = first.context("the parent sent no settings")?;
    let orders = &Orders::listen();
    let mut setup = Setup::default();
    for (key, value) in &assignment.values {
        let set = value.iter().try_for_each(|value| setup.set(key, value));
        set.map_err(|why| anyhow!("{key}: {why}"))?;
    }
    let (settings, folder) = (&setup.endpoints, PathBuf::from(assignment.folder));
    let events = QuinnEvents::record_if_asked(assignment.side)?;
    let tally = match assignment.side {
        Side::Client => load(settings, &assignment.credentials, orders)?,
        Side::Server => serve(settings, &assignment.credentials, &folder, orders)?,
    };
    orders.report_and_wait(Reply::Done(tally.counts.clone()))?;
    events.map(QuinnEvents::save).transpose()?;
    if settings.spans {
        Journal::of_spans(&folder)?.append(|out| tally.write_spans(out))?;
    }
    if setup.capture && assignment.side == Side::Client {
        Journal::of_keys(&folder)?.append(|out| tally.write_keys(out))?;
    }
    Ok(())
}

fn serve(
    settings: &Settings,
    credentials: &Credentials,
    folder: &Path,
    orders: &Orders,
) -> anyhow::Result<Tally> {
    let log = folder.join("server.log");
    let server = Server::start(settings, credentials, Network::SERVER, &log)?;
    orders.report_and_wait(Reply::Ready)?;
    // The warm-up is not part of the results.
    server.take();
    orders.report_and_wait(Reply::Ready)?;
    Ok(server.stop())
}

fn load(settings: &Settings, credentials: &Credentials, orders: &Orders) -> anyhow::Result<Tally> {
    let client = Client::new(settings, credentials, Network::SERVER)?;
    let warmed = client.warm_up(&orders.interrupted);
    if !orders.interrupted.load(Ordering::Relaxed) {
        warmed?;
    }
    orders.report_and_wait(Reply::Ready)?;

    let watch = &mut |progress: &Progress| {
        reply(&Reply::Finished(progress.finished.load(Ordering::Relaxed)));
    };
    Ok(client.run(&orders.interrupted, TICK, watch)?)
}
