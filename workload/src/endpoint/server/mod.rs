//! The server, in each of its designs.

mod event;
mod listener;
mod log;
mod quic;
mod session;
mod threaded;

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustls::ServerConfig;
use tlsprof_dissect::{Side, Transport};

use super::tally::SharedTally;
use super::trace::{Op, timed};
use super::{Credentials, Error, ServerModel, Settings, Tally, config, threads};
use listener::Listener;
use log::Log;

/// Connections beyond this many are rejected, and counted as failed.
const MAX_CONNECTIONS: usize = 10_000;
/// Descriptors that connections leave to the listeners, the capture, and the files of keys and spans.
const SPARE_DESCRIPTORS: usize = 32;

/// A running server. Dropping the value stops the server.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

struct Shared {
    settings: Settings,
    tls: Arc<ServerConfig>,
    log: Arc<Log>,
    tally: SharedTally,
    /// Setting this also ends a planted delay.
    stop: Arc<AtomicBool>,
    /// Accepted TCP connections that have not ended.
    open: AtomicUsize,
    /// How many there may be.
    max_open: usize,
}

impl Server {
    /// Listens on `address` and serves from threads of its own. `log` is created only if the
    /// settings ask for a log.
    pub fn start(
        settings: &Settings,
        credentials: &Credentials,
        address: SocketAddr,
        log: &Path,
    ) -> Result<Self, Error> {
        settings.check()?;
        threads::prepare_process();
        let stop = Arc::<AtomicBool>::default();
        let log = Arc::new(Log::create(settings, log, stop.clone())?);
        let (hello_log, delay, hello_stop) = (log.clone(), settings.server_delay, stop.clone());
        let tls = config::server(settings, credentials, move || {
            hello_log.write("ClientHello");
            if !delay.is_zero() {
                timed(Op::Delay, || threads::sleep(delay, &hello_stop));
            }
        })?;
        let mut server = Self {
            address,
            shared: Arc::new(Shared {
                settings: settings.clone(),
                tls,
                log,
                tally: SharedTally::new(Side::Server),
                stop,
                max_open: max_connections(settings),
                open: AtomicUsize::new(0),
            }),
            threads: Vec::new(),
        };
        let launched = threads::on_cpus(&settings.server_cpus, || server.launch())?;
        launched.map_err(Error::system(format!("serve on {address}")))?;
        Ok(server)
    }

    /// The listening address. If port 0 was asked for, this has the port that the kernel chose.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// All that was recorded since the last call, which the server then forgets.
    pub fn take(&self) -> Tally {
        self.shared.tally.take()
    }

    /// Abandons the connections under way, and returns what was not yet taken.
    pub fn stop(self) -> Tally {
        let shared = self.shared.clone();
        drop(self);
        shared.tally.take()
    }

    fn launch(&mut self) -> io::Result<()> {
        let settings = self.shared.settings.clone();
        if settings.transport == Transport::Quic {
            let server = quic::QuicServer::bind(&self.shared, &mut self.address)?;
            return self.spawn(|shared| server.run(shared));
        }
        match settings.server_model {
            ServerModel::Thread => {
                let listener = Listener::bind(&settings, &mut self.address)?;
                self.spawn(|shared| threaded::spawn_for_each(listener, shared))
            }
            ServerModel::Pool => {
                let listener = Listener::bind(&settings, &mut self.address)?;
                let (jobs, queue) = mpsc::channel();
                let queue = Arc::new(Mutex::new(queue));
                for _ in 0..pool_size(&settings) {
                    let queue = queue.clone();
                    self.spawn(move |_| threaded::work(&queue))?;
                }
                self.spawn(move |shared| threaded::enqueue_each(listener, &jobs, shared))
            }
            ServerModel::Event => (0..settings.workers.unwrap_or(1)).try_for_each(|_| {
                let listener = Listener::bind(&settings, &mut self.address)?;
                self.spawn(|shared| event::run(listener, shared))
            }),
        }
    }

    fn spawn(&mut self, work: impl FnOnce(&Arc<Shared>) + Send + 'static) -> io::Result<()> {
        let shared = self.shared.clone();
        let thread = threads::builder(Side::Server).spawn(move || {
            threads::begin(&shared.settings, None);
            work(&shared);
        });
        self.threads.push(thread?);
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.stop.store(true, Ordering::Relaxed);
        for thread in self.threads.drain(..) {
            // A thread that panicked has already printed its message.
            let _ = thread.join();
        }
        // The threads of single connections are detached, so that a finished thread is freed at
        // once.
        while self.shared.open.load(Ordering::Acquire) > 0 {
            thread::sleep(Duration::from_millis(1));
        }
        self.shared.log.flush();
    }
}

impl Shared {
    fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// A server that accepts everything at once would never fill a short listen queue.
    fn has_no_free_worker(&self) -> bool {
        let workers = self.settings.workers.unwrap_or(1);
        self.settings.backlog.is_some() && self.open.load(Ordering::Relaxed) >= workers
    }

    /// Counts a connection that failed before it had a trace.
    fn reject(&self, error: io::Error) {
        self.tally.record(Default::default(), Err(error));
    }
}

fn pool_size(settings: &Settings) -> usize {
    let cpus = thread::available_parallelism().map_or(1, usize::from);
    settings.workers.unwrap_or(4 * cpus)
}

/// As many as the process has descriptors for.
fn max_connections(settings: &Settings) -> usize {
    // A thread also keeps its scheduler's statistics open, and an event loop has three of its own.
    let each = 1 + usize::from(settings.server_model == ServerModel::Thread);
    let spare = SPARE_DESCRIPTORS + 3 * pool_size(settings);
    (threads::descriptor_limit().saturating_sub(spare) / each).clamp(1, MAX_CONNECTIONS)
}

fn too_many_connections(most: usize) -> io::Error {
    let mut reason = format!("rejected, because {most} connections were already open");
    if most < MAX_CONNECTIONS {
        reason += "; raise `ulimit -n`";
    }
    io::Error::other(reason)
}
