//! How long a process and its descendants waited for a CPU, as far as samples of `/proc` show.

use std::collections::HashMap;
use std::fs;
use std::str::FromStr;
use std::time::Duration;

/// A thread that comes and goes between two samples is missed.
#[derive(Default)]
pub struct ProcessTree {
    /// By thread, in nanoseconds.
    living: HashMap<u32, u64>,
    ended: u64,
    has_statistics: bool,
}

impl ProcessTree {
    /// Samples all descendants of this process, including the orphans that it adopted.
    pub fn sample(&mut self) {
        let (mut waits, mut processes) = (HashMap::new(), Self::children());
        while let Some(process) = processes.pop() {
            for thread in threads_of(process) {
                let statistics = read::<u64>(process, thread, "schedstat");
                waits.extend(statistics.get(1).map(|&wait| (thread, wait)));
                processes.extend(children_of(process, thread));
            }
        }
        self.has_statistics |= !waits.is_empty();
        self.living.retain(|thread, _| !waits.contains_key(thread));
        self.ended += self.living.values().sum::<u64>();
        self.living = waits;
    }

    /// This process's own.
    pub fn children() -> Vec<u32> {
        let own = std::process::id();
        let ids = threads_of(own).flat_map(|thread| children_of(own, thread));
        ids.collect()
    }

    pub fn run_queue_wait(&self) -> Option<Duration> {
        let nanos = self.ended + self.living.values().sum::<u64>();
        self.has_statistics.then(|| Duration::from_nanos(nanos))
    }
}

pub(super) fn threads_of(process: u32) -> impl Iterator<Item = u32> {
    let folder = fs::read_dir(format!("/proc/{process}/task"));
    let entries = folder.into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

pub(super) fn children_of(process: u32, thread: u32) -> Vec<u32> {
    read(process, thread, "children")
}

fn read<T: FromStr>(process: u32, thread: u32, file: &str) -> Vec<T> {
    let path = format!("/proc/{process}/task/{thread}/{file}");
    let text = fs::read_to_string(path).unwrap_or_default();
    let words = text.split_whitespace();
    words.map_while(|number| number.parse().ok()).collect()
}
