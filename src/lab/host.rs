//! The machine and the software that a run was made on.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, thread};

use serde::{Deserialize, Serialize};
use tlsprof_workload::procfs;

/// The record has no host or user name, so that a run can be shared safely.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Host {
    pub(crate) kernel: Option<String>,
    pub(crate) architecture: String,
    pub(crate) cpu: Option<String>,
    /// The CPUs that the run was allowed to use.
    pub(crate) cpus: Option<usize>,
    pub(crate) cpu_governor: Option<String>,
    pub(crate) memory_bytes: Option<u64>,
}

impl Host {
    pub(crate) fn this() -> Self {
        Self {
            kernel: content("/proc/sys/kernel/osrelease"),
            architecture: std::env::consts::ARCH.to_owned(),
            // ARM kernels name the board, and not the processor.
            cpu: procfs::field("/proc/cpuinfo", "model name")
                .or_else(|| content("/sys/firmware/devicetree/base/model")),
            cpus: thread::available_parallelism().ok().map(Into::into),
            cpu_governor: content("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"),
            memory_bytes: procfs::bytes("/proc/meminfo", "MemTotal"),
        }
    }
}

/// The versions of tlsprof and of the libraries that a measurement depends on.
pub(crate) fn versions() -> BTreeMap<String, String> {
    let profile = if cfg!(debug_assertions) {
        "debug"
    } else {
        "release"
    };
    let versions = [
        ("tlsprof", env!("CARGO_PKG_VERSION").to_owned()),
        ("build", profile.to_owned()),
        ("libpcap", tlsprof_capture::libpcap_version()),
    ];
    let libraries = tlsprof_workload::library_versions();
    let all = versions.into_iter().chain(libraries);
    all.map(|(name, version)| (name.to_owned(), version))
        .collect()
}

/// Without sysfs the CPUs are unknown, and the answer is false.
pub(crate) fn lacks_cpu(number: usize) -> bool {
    let has = |number| Path::new(&format!("/sys/devices/system/cpu/cpu{number}")).exists();
    has(0) && !has(number)
}

fn content(path: &str) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    Some(text.trim_end_matches(['\n', '\0']).to_owned())
}
