//! The memory that one call needs.
//!
//! liboqs works mostly on the stack, and aws-lc on C's heap, so no Rust allocator sees that memory.
//! But a forked process shares every page with its parent until the page is written, and Linux
//! counts the pages that were copied.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::thread;
use std::time::Duration;

use nix::sys::prctl::set_thp_disable;
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, fork};

/// The bytes of the pages that `call` writes to, if it succeeds.
pub(super) fn written_by(call: impl FnOnce() -> bool) -> Option<u64> {
    if fs::read_dir("/proc/self/task").ok()?.count() > 1 {
        return None;
    }
    let (mut reader, mut writer) = io::pipe().ok()?;
    // SAFETY: this is the process's only thread, so the child finds no lock held.
    match unsafe { fork() }.ok()? {
        ForkResult::Child => {
            if let Some(bytes) = measure(call) {
                let _ = writer.write_all(&bytes.to_ne_bytes());
            }
            // SAFETY: `_exit` runs no handlers, so nothing of the parent's is flushed twice.
            unsafe { libc::_exit(0) }
        }
        ForkResult::Parent { child } => {
            drop(writer);
            let mut bytes = [0; 8];
            let read = reader.read_exact(&mut bytes);
            waitpid(child, None).ok()?;
            read.ok().map(|()| u64::from_ne_bytes(bytes))
        }
    }
}

fn measure(call: impl FnOnce() -> bool) -> Option<u64> {
    set_thp_disable(true).ok()?;
    // Random generators reseed after a fork, which must not count as the call's memory.
    aws_lc_rs::rand::fill(&mut [0]).ok()?;
    // A page that the parent writes to also counts as the child's, so wait until the parent sleeps.
    thread::sleep(Duration::from_millis(2));
    let mut buffer = vec![1; 4096];
    own_bytes(&mut buffer)?;
    let before = own_bytes(&mut buffer)?;
    let succeeded = call();
    let after = own_bytes(&mut buffer)?;
    succeeded.then_some(after.saturating_sub(before))
}

fn own_bytes(buffer: &mut [u8]) -> Option<u64> {
    let mut file = File::open("/proc/self/smaps_rollup").ok()?;
    let length = file.read(buffer).ok()?;
    let text = str::from_utf8(&buffer[..length]).ok()?;
    let (_, rest) = text.split_once("Private_Dirty:")?;
    Some(rest.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}
