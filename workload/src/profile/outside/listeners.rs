//! Which of a network namespace's listening sockets are the program's.

use std::collections::HashSet;
use std::fs;
use std::net::SocketAddr;

use super::sockets::Listener;

#[derive(Default)]
pub(super) struct Listeners {
    all: Vec<Listener>,
    /// Inodes.
    own: HashSet<u32>,
    /// The processes whose descriptors were searched since the last new listener appeared.
    searched: HashSet<u32>,
}

impl Listeners {
    /// A process has a descriptor for each connection, so it is searched only if something is new.
    pub(super) fn update(&mut self, all: Vec<Listener>, processes: &HashSet<u32>) {
        let before: HashSet<_> = self.all.iter().map(|listener| listener.inode).collect();
        let mut unowned: HashSet<_> = all.iter().map(|listener| listener.inode).collect();
        if !unowned.is_subset(&before) {
            self.searched.clear();
        }
        self.own.retain(|inode| unowned.remove(inode));
        for &process in processes.difference(&self.searched) {
            let mut inodes = socket_inodes(process);
            while !unowned.is_empty()
                && let Some(inode) = inodes.next()
            {
                self.own.extend(unowned.take(&inode));
            }
        }
        self.searched.clone_from(processes);
        self.all = all;
    }

    /// Whether connections to `server` are the program's. None if no listener is known there.
    pub(super) fn is_own(&self, server: SocketAddr) -> Option<bool> {
        let takes = |listener: &&Listener| {
            let (ip, port) = (listener.address.ip(), listener.address.port());
            let is_wildcard = ip.is_unspecified() && (ip.is_ipv6() || server.is_ipv4());
            port == server.port() && (ip == server.ip() || is_wildcard)
        };
        // The kernel prefers an exact address, and then the connection's own family. If another
        // program shares the port, a connection's owner is unknown.
        let preference = |listener: &&Listener| {
            let ip = listener.address.ip();
            let is_foreign = !self.own.contains(&listener.inode);
            (ip == server.ip(), ip.is_ipv4(), is_foreign)
        };
        let chosen = self.all.iter().filter(takes).max_by_key(preference)?;
        Some(self.own.contains(&chosen.inode))
    }

    pub(super) fn has_own(&self) -> bool {
        !self.own.is_empty()
    }
}

fn socket_inodes(process: u32) -> impl Iterator<Item = u32> {
    let folder = fs::read_dir(format!("/proc/{process}/fd"));
    folder.into_iter().flatten().flatten().filter_map(|entry| {
        let target = fs::read_link(entry.path()).ok()?;
        let number = target.to_str()?.strip_prefix("socket:[")?;
        number.strip_suffix(']')?.parse().ok()
    })
}
