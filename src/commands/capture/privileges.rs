//! Giving up what was needed to open the interface, before any packet is parsed.

use std::env;
use std::io;

use anyhow::Context;
use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;
use nix::unistd::{Gid, Uid, User, setgroups, setresgid, setresuid};

/// The kernel's `overflowuid` and `overflowgid`, which own no files.
const NOBODY: u32 = 65_534;

/// Whom to go on as.
#[derive(Clone, Copy, Debug)]
pub(super) struct Account(Uid, Gid);

impl Account {
    /// The named user, or else whoever ran `sudo`.
    pub(super) fn chosen(name: Option<&str>) -> anyhow::Result<Option<Self>> {
        if let Some(name) = name {
            let user = User::from_name(name)?;
            let user = user.with_context(|| format!("--user: there is no user {name:?}"))?;
            return Ok(Some(Self(user.uid, user.gid)));
        }
        let id = |variable| env::var(variable).ok()?.parse().ok().filter(|&id| id != 0);
        let caller = id("SUDO_UID").zip(id("SUDO_GID"));
        let caller = caller.map(|(user, group)| Self(Uid::from_raw(user), Gid::from_raw(group)));
        Ok(caller.filter(|_| Uid::effective().is_root() && has_other_users()))
    }

    pub(super) fn assume(self) -> anyhow::Result<()> {
        let Self(user, group) = self;
        if user == Uid::effective() {
            return Ok(());
        }
        setgroups(&[])
            .and_then(|()| setresgid(group, group, group))
            .and_then(|()| setresuid(user, user, user))
            .with_context(|| format!("cannot become user {user}, which only root can do"))
    }
}

/// Drops every capability for good. Root also becomes `nobody`, unless it `needs_paths` later on.
///
/// Capabilities belong to a thread, so this must come before any other starts.
pub(super) fn give_up(needs_paths: bool) -> anyhow::Result<()> {
    if Uid::effective().is_root() && !needs_paths {
        // A container may forbid the change, or have no other user. Its root has little to lose.
        let _ = Account(Uid::from_raw(NOBODY), Gid::from_raw(NOBODY)).assume();
    }
    clear_capabilities()
        .and_then(|()| Ok(prctl::set_no_new_privs()?))
        .context("cannot give up privileges")
}

/// A user namespace often maps root alone, and inherits `SUDO_UID` from outside.
fn has_other_users() -> bool {
    let map = std::fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
    !matches!(map.split_whitespace().collect::<Vec<_>>()[..], [_, _, "1"])
}

fn clear_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let mut version_and_thread = [VERSION_3, 0];
    let no_capabilities = [[0u32; 3]; 2];
    // SAFETY: capset(2) takes a header of two 32-bit fields and, in version 3, two sets of three.
    // Both arrays have that layout and outlive the call.
    let status = unsafe {
        libc::syscall(
            libc::SYS_capset,
            &raw mut version_and_thread,
            &raw const no_capabilities,
        )
    };
    Errno::result(status)?;
    Ok(())
}
