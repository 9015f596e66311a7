//! Handshakes in the lab network, and the folders that hold them.
//!
//! The client and the server are child processes, so that each has its own CPU time and memory.
//! This process holds the network, the captures and the meters.

mod earlier;
pub(crate) mod facts;
pub(crate) mod files;
pub(crate) mod folder;
mod host;

pub(crate) mod perform;
pub(crate) mod progress;
mod published;
pub(crate) mod record;
pub(crate) mod results;
pub(crate) mod runs;
pub(crate) mod setting;
pub(crate) mod side;
pub(crate) mod stored_runs;
pub(crate) mod sweep;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, bail};
use folder::{Folder, Plan};
use indicatif::ProgressBar;
use progress::Progress;
use tlsprof_workload::endpoint::{Credentials, Settings};
use tlsprof_workload::lab::{Network, Path, gain_privileges};
use tlsprof_workload::meter::{EnergyMeter, EnergySource};
use tlsprof_workload::scenario::Point;

use crate::capture::Capture;
use crate::error::Error;
use crate::output::Claims;

/// Performs handshakes over an emulated path, in network namespaces that need no root.
///
/// ```no_run
/// let lab = tlsprof::Lab::enter()?;
/// let run = lab.run(&[("sig", "mldsa65"), ("rtt", "60ms")], "stalled")?;
/// println!("{:?}", run.handshakes()?[0].causes_us);
/// # Ok::<(), tlsprof::Error>(())
/// ```
#[derive(Debug)]
pub struct Lab(());

impl Lab {
    /// Call this first in `main`, before any thread starts. The call moves the process into a user
    /// namespace. The lab's client and server are copies of the program, and in those copies the
    /// call never returns.
    pub fn enter() -> Result<Self, Error> {
        if std::env::args_os().skip(1).eq(side::ARGUMENTS) {
            side::run_as_child();
        }
        gain_privileges().map_err(|error| Error(error.into()))?;
        Ok(Self(()))
    }

    /// Writes a run's captures, keys and spans into `folder`, which must hold no results yet.
    /// `settings` are the flags of `tlsprof run`, with one value each.
    pub fn run(
        &self,
        settings: &[(&str, &str)],
        folder: impl AsRef<std::path::Path>,
    ) -> Result<Capture, Error> {
        run_quietly(settings, folder.as_ref())
            .map(Capture::new)
            .map_err(Error)
    }
}

fn run_quietly(settings: &[(&str, &str)], folder: &std::path::Path) -> anyhow::Result<PathBuf> {
    let point = Point::of(settings.iter().copied())?;
    let credentials = prepare(&point)?;
    let claims = &mut Claims::reading(files_read(&point));
    let plan = Plan::serving(&point.setup.endpoints);
    let mut folder = Folder::claim(Some(folder), false, &plan, claims)?;
    let never_set = AtomicBool::new(false);
    let progress = Progress::new(ProgressBar::hidden(), &point.setup.endpoints, &never_set);
    perform::perform(&point.setup, &credentials, &mut folder, progress)?;

    folder.commit()
}

/// The certificates and keys that an endpoint reads.
pub(crate) fn credential_files(settings: &Settings) -> impl Iterator<Item = &PathBuf> {
    let files = [&settings.cert, &settings.key, &settings.ca];
    files.into_iter().flatten()
}

pub(crate) fn files_read(point: &Point) -> impl Iterator<Item = &PathBuf> {
    let power_log = match &point.setup.energy {
        EnergySource::Csv(path) => Some(path),
        _ => None,
    };
    credential_files(&point.setup.endpoints).chain(power_log)
}

/// Makes a point's certificates, and reports now any error that would stop the run later.
pub(crate) fn prepare(point: &Point) -> anyhow::Result<Credentials> {
    EnergyMeter::open(&point.setup.energy).context("--energy")?;
    let settings = &point.setup.endpoints;
    let mut pinned = settings.server_cpus.iter().chain(&settings.client_cpus);
    if let Some(cpu) = pinned.find(|&&cpu| host::lacks_cpu(cpu)) {
        bail!("this host has no CPU {cpu}; server-cpus and client-cpus number the CPUs from 0");
    }
    let credentials = Credentials::prepare(settings);
    match &point.labels[..] {
        [] => Ok(credentials?),
        _ => credentials.with_context(|| runs::describe(point)),
    }
}

/// Only the kernel knows which algorithms it has, and it may have to load a module to answer.
pub(crate) fn check_congestion_controls(points: &[Point]) -> anyhow::Result<()> {
    let names = points.iter().map(|point| point.setup.tcp_congestion());
    for name in names.collect::<BTreeSet<_>>() {
        Network::build(&Path::default(), name, 0)?;
    }
    Ok(())
}
