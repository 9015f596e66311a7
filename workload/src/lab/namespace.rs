//! Network namespaces, and the right to make them without root.

use std::fs::{self, File};
use std::{io, panic, thread};

use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::prctl;
use nix::unistd::{getegid, geteuid};

use super::{Error, failed_to};
use crate::procfs;

/// Lets this process make network namespaces. If the process lacks that right, it becomes root of a
/// new user namespace, which gives no new right over the host or its files.
///
/// The kernel refuses that to a process with threads, so call this before any starts.
pub fn gain_privileges() -> Result<(), Error> {
    // Read these first: inside a user namespace they show that namespace's own values.
    let remedy = remedy(|name| fs::read_to_string(format!("/proc/sys/{name}")).ok());
    let gain = || {
        if !may_administer() {
            enter_user_namespace()?;
        }
        Namespace::new().map(drop)
    };
    gain().map_err(|reason| Error::Forbidden { reason, remedy })
}

fn may_administer() -> bool {
    const NEEDED: u64 = 1 << 12 | 1 << 13 | 1 << 21; // CAP_NET_ADMIN, CAP_NET_RAW, CAP_SYS_ADMIN
    let effective = procfs::field("/proc/self/status", "CapEff");
    let effective = effective.and_then(|bits| u64::from_str_radix(&bits, 16).ok());
    effective.is_some_and(|bits| bits & NEEDED == NEEDED)
}

fn enter_user_namespace() -> io::Result<()> {
    let (user, group) = (geteuid(), getegid());
    unshare(CloneFlags::CLONE_NEWUSER)?;
    // A program that was given file capabilities cannot write its own /proc files otherwise.
    // Those capabilities ended with the call above.
    prctl::set_dumpable(true)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("0 {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("0 {group} 1"))
}

/// What to do about a refusal, judged from the host's settings.
fn remedy(sysctl: impl Fn(&str) -> Option<String>) -> String {
    // Each rule is a sysctl, the value that forbids namespaces, and a value that allows them.
    const RULES: [(&str, &str, &str); 4] = [
        ("user/max_user_namespaces", "0", "10000"),
        ("user/max_net_namespaces", "0", "10000"),
        ("kernel/unprivileged_userns_clone", "0", "1"),
        ("kernel/apparmor_restrict_unprivileged_userns", "1", "0"),
    ];
    let forbids = |rule: &(_, &str, _)| sysctl(rule.0).is_some_and(|value| value.trim() == rule.1);
    let Some((name, _, allowing)) = RULES.into_iter().find(forbids) else {
        return "A container or sandbox probably forbids namespaces. Start Docker with \
                `--security-opt seccomp=unconfined --security-opt apparmor=unconfined`, or use \
                `tlsprof serve` and `tlsprof load`, which need no namespaces."
            .to_owned();
    };
    let name = name.replace('/', ".");
    let allow =
        format!("allow namespaces until the next boot:\n  sudo sysctl -w {name}={allowing}");
    if name.contains("apparmor") {
        return format!(
            "AppArmor restricts user namespaces on this host, as Ubuntu does by default. Run \
             with sudo, or give tlsprof the AppArmor profile in docs/lab.md, or {allow}"
        );
    }
    format!("This host's {name} forbids namespaces. You can {allow}")
}

/// An unnamed network namespace.
#[derive(Debug)]
pub(super) struct Namespace(pub(super) File);

impl Namespace {
    pub(super) fn new() -> io::Result<Self> {
        on_own_thread(|| {
            unshare(CloneFlags::CLONE_NEWNET)?;
            File::open("/proc/thread-self/ns/net").map(Self)
        })
    }

    /// Runs `work` inside. Sockets, threads and processes that it makes stay there.
    pub(super) fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Result<T, Error> {
        on_own_thread(|| {
            setns(&self.0, CloneFlags::CLONE_NEWNET).map_err(failed_to("enter a namespace"))?;
            Ok(work())
        })
    }
}

/// A thread cannot go back to the host's namespace without root, so each entry uses a new thread.
fn on_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let joined = thread::scope(|scope| scope.spawn(work).join());
    joined.unwrap_or_else(|panic| panic::resume_unwind(panic))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remedy_when(setting: &str, value: &str) -> String {
        remedy(|name| name.ends_with(setting).then(|| format!("{value}\n")))
    }

    #[test]
    fn the_remedy_names_the_setting_that_forbids() {
        let ubuntu = remedy_when("apparmor_restrict_unprivileged_userns", "1");
        assert!(ubuntu.contains("AppArmor"));
        assert!(ubuntu.ends_with("kernel.apparmor_restrict_unprivileged_userns=0"));
        let debian = remedy_when("unprivileged_userns_clone", "0");
        assert!(debian.ends_with("sysctl -w kernel.unprivileged_userns_clone=1"));
        assert!(remedy_when("unprivileged_userns_clone", "1").contains("container"));
    }
}
