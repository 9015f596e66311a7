//! Finds a program's threads, and reads the scheduler's counters of each.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;

use super::Nanos;
use super::activity::Activity;
use crate::profile::tree::{children_of, threads_of};

/// Threads beyond this many have their files opened for each sample.
const MAX_OPEN_FILES: usize = 256;
/// With more new ids than this, listing the program's threads is cheaper than asking for each id.
const MAX_NEW_IDS: u32 = 32;
/// A thread takes its counters with it when it ends. Young threads often end, so their state is read too.
const YOUNG: Nanos = 2_000_000_000;

pub(super) struct Threads {
    /// The program is this process with its descendants, but never tlsprof itself.
    root: u32,
    pub(super) processes: HashSet<u32>,
    threads: HashMap<u32, Thread>,
    /// `/proc/loadavg`, which ends with the newest id of any thread.
    load: File,
    newest_id: u32,
    /// The kernel hands an id out a moment before `/proc` shows the thread.
    unseen_ids: Vec<u32>,
    /// Since the watch began.
    pub(super) total: Spent,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Spent {
    pub(super) running: Nanos,
    pub(super) waiting: Nanos,
}

struct Thread {
    folder: String,
    schedstat: Option<File>,
    stat: Option<File>,
    spent: Spent,
    is_new: bool,
    young_until: Nanos,
    /// Until this time, the counters that were read cover all that the thread did.
    known_until: Nanos,
}

impl Threads {
    pub(super) fn of(root: u32) -> io::Result<Self> {
        // Without `CONFIG_SCHED_INFO`, every thread would seem to have ended.
        fs::metadata("/proc/self/schedstat")?;
        let mut threads = Self {
            root,
            processes: HashSet::new(),
            threads: HashMap::new(),
            load: File::open("/proc/loadavg")?,
            newest_id: 0,
            unseen_ids: Vec::new(),
            total: Spent::default(),
        };
        threads.list(0);
        for thread in threads.threads.values_mut() {
            thread.spent = thread.read_counters().unwrap_or_default();
            thread.is_new = false;
        }
        Ok(threads)
    }

    /// Walks the whole tree of processes. A process stays in the program if its parent ends.
    pub(super) fn list(&mut self, now: Nanos) {
        self.newest_id = self.read_newest_id();
        let mut unlisted = Vec::from_iter(self.processes.drain().chain([self.root]));
        let mut listed = HashSet::new();
        while let Some(process) = unlisted.pop() {
            if listed.insert(process) {
                for thread in threads_of(process) {
                    unlisted.extend(children_of(process, thread));
                    self.add(process, thread, now);
                }
            }
        }
    }

    /// Adds what each thread did since the last sample to the newest step of `activity`.
    pub(super) fn sample(&mut self, now: Nanos, activity: &mut Activity) {
        self.find_new(now);
        self.threads.retain(|&id, thread| {
            if std::mem::take(&mut thread.is_new) {
                activity.add_start(id);
            }
            let Some(spent) = thread.read_counters() else {
                activity.add_unknown(id, thread.known_until);
                return false;
            };
            if spent != thread.spent {
                let running = spent.running.saturating_sub(thread.spent.running);
                let waiting = spent.waiting.saturating_sub(thread.spent.waiting);
                activity.add(id, running, waiting);
                self.total.running += running;
                self.total.waiting += waiting;
                (thread.spent, thread.known_until) = (spent, now);
            } else if now >= thread.young_until {
                (thread.stat, thread.known_until) = (None, now);
            } else if thread.is_asleep() {
                thread.known_until = now;
            }
            true
        });
    }

    fn find_new(&mut self, now: Nanos) {
        let (before, newest) = (self.newest_id, self.read_newest_id());
        if newest.wrapping_sub(before) > MAX_NEW_IDS {
            return self.list(now);
        }
        self.newest_id = newest;
        for id in std::mem::take(&mut self.unseen_ids) {
            self.add_if_own(id, now);
        }
        for id in before + 1..=newest {
            if self.add_if_own(id, now).is_none() {
                self.unseen_ids.push(id);
            }
        }
    }

    /// None if there is no such thread.
    fn add_if_own(&mut self, id: u32, now: Nanos) -> Option<()> {
        let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
        let number = |name| {
            let value = status.lines().find_map(|line| line.strip_prefix(name))?;
            value.trim().parse().ok()
        };
        let (process, parent) = (number("Tgid:")?, number("PPid:")?);
        let is_own = |id| id == self.root || self.processes.contains(&id);
        if is_own(process) || is_own(parent) {
            self.add(process, id, now);
        }
        Some(())
    }

    fn add(&mut self, process: u32, id: u32, now: Nanos) {
        if process == std::process::id() {
            return;
        }
        self.processes.insert(process);
        let may_stay_open = self.threads.len() < MAX_OPEN_FILES;
        self.threads.entry(id).or_insert_with(|| {
            let folder = format!("/proc/{process}/task/{id}");
            let open = |name| may_stay_open.then(|| File::open(format!("{folder}/{name}")).ok())?;
            Thread {
                schedstat: open("schedstat"),
                stat: open("stat"),
                folder,
                spent: Spent::default(),
                is_new: true,
                young_until: now + YOUNG,
                known_until: now,
            }
        });
    }

    fn read_newest_id(&self) -> u32 {
        let newest = parse(&self.load, |text| {
            text.rsplit(' ').next()?.trim().parse().ok()
        });
        newest.unwrap_or(self.newest_id)
    }
}

impl Thread {
    fn read_counters(&self) -> Option<Spent> {
        self.read(&self.schedstat, "schedstat", |text| {
            let (running, rest) = text.split_once(' ')?;
            Some(Spent {
                running: running.parse().ok()?,
                waiting: rest.split_once(' ')?.0.parse().ok()?,
            })
        })
    }

    fn is_asleep(&self) -> bool {
        // The state follows the thread's name, which may hold anything.
        let state = |text: &str| text.rsplit_once(") ")?.1.chars().next();
        matches!(self.read(&self.stat, "stat", state), Some('S' | 'D'))
    }

    fn read<T>(&self, open: &Option<File>, name: &str, value: fn(&str) -> Option<T>) -> Option<T> {
        match open {
            Some(file) => parse(file, value),
            None => parse(&File::open(format!("{}/{name}", self.folder)).ok()?, value),
        }
    }
}

fn parse<T>(file: &File, value: fn(&str) -> Option<T>) -> Option<T> {
    let mut start = [0; 96];
    let length = file.read_at(&mut start, 0).ok()?;
    value(&String::from_utf8_lossy(&start[..length]))
}
