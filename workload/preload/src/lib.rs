//! The library that `tlsprof profile` preloads. The library wraps a program's calls to OpenSSL,
//! records where each thread's time goes, and leaves all interpretation to tlsprof.
//!
//! The library must not harm the program. So the library starts no thread, keeps no descriptor,
//! takes no lock during a handshake, never waits, and restores `errno`. Its frames hold nothing to
//! drop, so that an exception, a cancellation or a `longjmp` can pass through them.

#![cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]

mod callbacks;
#[allow(dead_code, reason = "tlsprof uses the reading half")]
mod channel;
mod openssl;
#[allow(dead_code, reason = "tlsprof uses the reading half")]
mod record;
mod sockets;
mod symbols;
mod sys;
mod thread;

use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::OnceLock;

use channel::Channel;

static CHANNEL: OnceLock<&'static Channel> = OnceLock::new();

/// Until the channel is open, every call is passed on without timing.
fn channel() -> Option<&'static Channel> {
    CHANNEL.get().copied()
}

/// Runs before `main`, and so before a server clears its environment, forks or changes its user.
#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;

extern "C" fn start() {
    sys::keeping_errno(|| {
        sockets::look_up_all();
        if let Some(channel) = open_channel() {
            let _ = CHANNEL.set(channel);
            // SAFETY: the handler takes no arguments, and this library is never unloaded.
            unsafe { sys::__register_atfork(None, None, Some(thread::forget), 0) };
        }
    });
}

fn open_channel() -> Option<&'static Channel> {
    let path = std::env::var_os(channel::VARIABLE)?;
    let file = File::options().read(true).write(true).open(path).ok()?;
    let bytes = size_of::<Channel>();
    let descriptor = file.as_raw_fd();
    if file.metadata().ok()?.len() != bytes as u64 {
        return None;
    }
    // SAFETY: this maps a new range, which is as long as a `Channel` and is never unmapped. Any
    // bytes are a valid one.
    unsafe {
        let start = sys::mmap(0, bytes, sys::READ_WRITE, sys::MAP_SHARED, descriptor, 0);
        (start as isize != -1).then(|| &*start.cast())
    }
}
