//! How long the CPU limits of a program's cgroups have stopped the program.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::Nanos;

#[derive(Default)]
pub(super) struct CpuLimits {
    /// The `cpu.stat` of each cgroup that has a limit, and its last reading.
    limited: BTreeMap<PathBuf, (File, Nanos)>,
}

impl CpuLimits {
    /// Finds the limits on these processes' cgroups, and on the cgroups above those.
    pub(super) fn update(&mut self, processes: impl Iterator<Item = u32>) {
        let read = |path: &str| fs::read_to_string(path).unwrap_or_default();
        let memberships = processes.map(|process| read(&format!("/proc/{process}/cgroup")));
        let mounts = read("/proc/self/mountinfo");
        let folders: Vec<_> = (BTreeSet::from_iter(memberships).iter())
            .filter_map(|membership| folder_of(membership, &mounts))
            .collect();
        let above = folders.iter().flat_map(|folder| folder.ancestors());
        let open = |folder: &Path| {
            let known = self.limited.remove(folder).or_else(|| {
                let statistics = File::open(folder.join("cpu.stat")).ok()?;
                throttled(&statistics).map(|so_far| (statistics, so_far))
            });
            Some((folder.to_owned(), known?))
        };
        let limited = BTreeSet::from_iter(above.filter(|folder| has_limit(folder)));
        self.limited = limited.into_iter().filter_map(open).collect();
    }

    /// The throttling that ended since the last call. The kernel adds it up over the CPUs.
    pub(super) fn sample(&mut self) -> Nanos {
        let since_last = |(statistics, before): &mut (File, Nanos)| {
            let now = throttled(statistics)?;
            Some(now.saturating_sub(std::mem::replace(before, now)))
        };
        let all = self.limited.values_mut().filter_map(since_last);
        all.max().unwrap_or(0)
    }
}

fn has_limit(folder: &Path) -> bool {
    ["cpu.max", "cpu.cfs_quota_us"].iter().any(|name| {
        let quota = fs::read_to_string(folder.join(name)).unwrap_or_default();
        quota.starts_with(|first: char| first.is_ascii_digit())
    })
}

fn throttled(statistics: &File) -> Option<Nanos> {
    let mut buffer = [0; 1024];
    let length = statistics.read_at(&mut buffer, 0).ok()?;
    throttled_in(str::from_utf8(&buffer[..length]).ok()?)
}

fn throttled_in(statistics: &str) -> Option<Nanos> {
    statistics
        .lines()
        .find_map(|line| match line.split_once(' ')? {
            ("throttled_usec", micros) => Some(micros.parse::<Nanos>().ok()? * 1000),
            ("throttled_time", nanos) => nanos.parse().ok(),
            _ => None,
        })
}

/// A process's cgroup in the hierarchy that has the CPU controller, as cgroups(7) describes.
fn folder_of(membership: &str, mounts: &str) -> Option<PathBuf> {
    let has_cpu = |list: &str| list.split(',').any(|name| name == "cpu");
    let mut lines = membership.lines();
    let version_1 = lines.clone().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        has_cpu(controllers).then_some(path)
    });
    let path = version_1.or_else(|| lines.find_map(|line| line.strip_prefix("0::")))?;
    mounts.lines().find_map(|line| {
        let (mount, filesystem) = line.split_once(" - ")?;
        let is_wanted = match filesystem.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup", _, options] => has_cpu(options),
            ["cgroup2", ..] => version_1.is_none(),
            _ => false,
        };
        let mut fields = mount.split(' ').skip(3).filter(|_| is_wanted);
        let below_root = Path::new(path).strip_prefix(fields.next()?).ok()?;
        Some(Path::new(fields.next()?).join(below_root))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_versions_of_cgroups_are_read() {
        let mounts = "30 24 0:26 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n\
            31 24 0:27 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n\
            32 24 0:28 /pod /sys/fs/cgroup/cpu rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n";
        let folder = |membership| folder_of(membership, mounts).unwrap();
        let mixed = "3:cpuset:/a\n2:cpu,cpuacct:/pod/web\n0::/b\n";
        assert_eq!(folder(mixed), Path::new("/sys/fs/cgroup/cpu/web"));
        assert_eq!(folder("0::/b\n"), Path::new("/sys/fs/cgroup/unified/b"));
        assert_eq!(
            throttled_in("nr_throttled 2\nthrottled_usec 7\n"),
            Some(7000)
        );
        assert_eq!(throttled_in("nr_throttled 2\nthrottled_time 7\n"), Some(7));
    }
}
