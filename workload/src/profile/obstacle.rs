//! Finds out, before a program starts, whether the program cannot be profiled.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use memchr::memmem;
use nix::sys::prctl::get_no_new_privs;
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{getgid, getuid};

/// The largest programs with TLS built in, the browsers, are smaller.
const MAX_BYTES: u64 = 512 << 20;
const CHUNK_BYTES: u64 = 1 << 20;
/// More than any mark is long.
const OVERLAP: usize = 64;
/// `VFS_CAP_FLAGS_EFFECTIVE`
const EFFECTIVE: u8 = 1;

/// The reason, as a clause that names the program. With `None` the question is still open: Python,
/// for example, loads OpenSSL late.
pub fn obstacle(program: &OsStr) -> Option<String> {
    privileged(program).or_else(|| {
        let path = locate(program)?;
        Some(clause(&path, other_tls(&path)?))
    })
}

/// The reason, if the program, or the interpreter of a script, gains privileges as it starts.
pub fn privileged(program: &OsStr) -> Option<String> {
    let path = locate(program)?;
    // The kernel ignores a script's own privileges.
    let programs = interpreter(&path).unwrap_or_else(|| vec![path]);
    programs.iter().find_map(|path| {
        let gain = gained_privilege(path)?;
        let reason = format!("{gain}, so the dynamic loader ignores LD_PRELOAD");
        Some(clause(path, &reason))
    })
}

fn clause(program: &Path, predicate: &str) -> String {
    let name = program.file_name().unwrap_or_default();
    format!("{} {predicate}", name.display())
}

/// The programs on a script's first line, of which `#!/usr/bin/env python3` has two.
fn interpreter(script: &Path) -> Option<Vec<PathBuf>> {
    /// `BINPRM_BUF_SIZE`
    const LINE_BYTES: u64 = 256;
    let mut start = Vec::new();
    let file = File::open(script).ok()?;
    file.take(LINE_BYTES).read_to_end(&mut start).ok()?;
    let line = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    let words = line.lines().next()?.split_whitespace();
    Some(words.filter_map(|word| locate(word.as_ref())).collect())
}

/// What makes the kernel set `AT_SECURE`, as getauxval(3) and capabilities(7) describe.
fn gained_privilege(path: &Path) -> Option<&'static str> {
    let file = fs::metadata(path).ok()?;
    if statvfs(path).ok()?.flags().contains(FsFlags::ST_NOSUID) {
        return None;
    }
    let has_mode = |bits| file.mode() & bits == bits && get_no_new_privs() != Ok(true);
    // `vfs_ns_cap_data`: flags, and then the permitted and the inheritable set in two halves each.
    let mut sets = [0; 24];
    let _ = rustix::fs::getxattr(path, "security.capability", &mut sets[..]);
    let has_capabilities =
        sets[0] & EFFECTIVE != 0 || sets[4..8] != [0; 4] || sets[12..16] != [0; 4];
    if has_mode(libc::S_ISUID) && file.uid() != getuid().as_raw() {
        Some("is set-user-ID")
    } else if has_mode(libc::S_ISGID | libc::S_IXGRP) && file.gid() != getgid().as_raw() {
        Some("is set-group-ID")
    } else {
        (has_capabilities && !getuid().is_root()).then_some("has file capabilities")
    }
}

fn other_tls(path: &Path) -> Option<&'static str> {
    // In an ELF string table, each name follows a NUL. The NUL is added at run time, so that
    // tlsprof's own file does not match.
    let name = |text| format!("\0{text}");
    let wanted = [
        name("libssl.so."),
        name("libssl.so.1"),
        name(".go.buildinfo"),
        name("libjli.so"),
        name("libgnutls.so"),
        "CLIENT_HANDSHAKE_TRAFFIC_SECRET".to_owned(),
    ];
    let [openssl, old_openssl, go, java, gnutls, own_tls] = marks(path, &wanted)?;
    let reasons = [
        (
            go && !openssl,
            "is written in Go, which has its own TLS implementation",
        ),
        (java, "is Java, which has its own TLS implementation"),
        (old_openssl, "uses an OpenSSL older than 3"),
        (gnutls && !openssl, "uses GnuTLS"),
        (own_tls && !openssl, "has a statically linked TLS library"),
    ];
    Some(reasons.into_iter().find(|&(applies, _)| applies)?.1)
}

fn locate(program: &OsStr) -> Option<PathBuf> {
    if program.as_encoded_bytes().contains(&b'/') {
        return Some(PathBuf::from(program)).filter(|path| path.is_file());
    }
    let folders = std::env::var_os("PATH")?;
    let mut candidates = std::env::split_paths(&folders).map(|folder| folder.join(program));
    candidates.find(|path| path.is_file())
}

/// Which of these an ELF file holds.
fn marks<const N: usize>(path: &Path, marks: &[String; N]) -> Option<[bool; N]> {
    let mut file = File::open(path).ok()?.take(MAX_BYTES);
    let (mut found, mut chunk) = ([false; N], Vec::new());
    let mut read = |bytes, chunk: &mut Vec<u8>| file.by_ref().take(bytes).read_to_end(chunk).ok();
    read(4, &mut chunk).filter(|_| chunk == b"\x7fELF")?;
    while read(CHUNK_BYTES, &mut chunk)? > 0 {
        for (is_there, mark) in found.iter_mut().zip(marks) {
            *is_there = *is_there || memmem::find(&chunk, mark.as_bytes()).is_some();
        }
        chunk.drain(..chunk.len().saturating_sub(OVERLAP));
    }
    Some(found)
}
