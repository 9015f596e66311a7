//! glibc's calls that move a handshake's bytes, wait for them, or sleep.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::record::{Op, Record};
use crate::symbols::{Arguments, call};
use crate::{sys, thread};

macro_rules! interpose {
    ($($handler:ident: $($name:ident)+;)+) => {
        $($(
            mod $name {
                use super::*;

                static REAL: AtomicUsize = AtomicUsize::new(0);

                pub(super) fn real() -> usize {
                    if REAL.load(Relaxed) == 0 {
                        let name = concat!(stringify!($name), "\0").as_ptr().cast();
                        // SAFETY: the name ends with a NUL.
                        REAL.store(unsafe { sys::dlsym(sys::RTLD_NEXT, name) }, Relaxed);
                    }
                    REAL.load(Relaxed)
                }

                #[unsafe(no_mangle)]
                extern "C-unwind" fn $name(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> usize {
                    let arguments = [a, b, c, d, e, f];
                    // SAFETY: this is the function that the caller meant, with its arguments.
                    $handler(arguments, || unsafe { call(real(), arguments) })
                }
            }
        )+)+

        /// `dlsym` must not wait for the first call, which may be a signal handler's.
        pub(crate) fn look_up_all() {
            $($($name::real();)+)+
        }
    };
}

interpose! {
    reading: read recv recvfrom recvmsg;
    writing: write writev send sendto sendmsg;
    accepting: accept accept4;
    connecting: connect;
    epolling: epoll_wait epoll_pwait;
    polling: poll ppoll;
    selecting: select pselect;
    sleeping: sleep usleep nanosleep clock_nanosleep;
}

fn reading([fd, ..]: Arguments, real: impl FnOnce() -> usize) -> usize {
    if thread::current() != Op::Tls {
        return real();
    }
    let bytes = thread::timed(Op::Read, real);
    thread::with(|thread| {
        if bytes as isize > 0
            && thread.awaits_data
            && let Some(age) = sys::age_of_data(fd as i32)
        {
            thread.awaits_data = false;
            let since = thread.now().saturating_sub(age);
            thread.write(Record::Received {
                fd: fd as u32,
                since,
            });
        }
    });
    bytes
}

fn writing(_: Arguments, real: impl FnOnce() -> usize) -> usize {
    match thread::current() {
        Op::Tls => thread::timed(Op::Write, real),
        _ => real(),
    }
}

fn accepting(_: Arguments, real: impl FnOnce() -> usize) -> usize {
    let result = outside_callbacks(Op::Accept, real);
    if let Ok(fd) = u32::try_from(result as i32) {
        // Another thread may serve the connection, so the batch is sent now.
        thread::with(|thread| {
            thread.note(Record::Accepted {
                fd,
                at: thread.now(),
            });
            thread.accepted = Some((fd, thread.now()));
            thread.send();
        });
    }
    result
}

fn connecting(_: Arguments, real: impl FnOnce() -> usize) -> usize {
    outside_callbacks(Op::Connect, real)
}

fn epolling(_: Arguments, real: impl FnOnce() -> usize) -> usize {
    outside_callbacks(Op::Poll, real)
}

fn polling([_, descriptors, ..]: Arguments, real: impl FnOnce() -> usize) -> usize {
    outside_callbacks(wait_for(descriptors), real)
}

fn selecting([descriptors, ..]: Arguments, real: impl FnOnce() -> usize) -> usize {
    outside_callbacks(wait_for(descriptors as u32 as usize), real)
}

/// Perl, and Python before 3.11, sleep by waiting for no descriptor.
fn wait_for(descriptors: usize) -> Op {
    if descriptors == 0 {
        Op::Sleep
    } else {
        Op::Poll
    }
}

fn sleeping(_: Arguments, real: impl FnOnce() -> usize) -> usize {
    outside_callbacks(Op::Sleep, real)
}

/// Any wait inside a callback counts as the callback's time.
fn outside_callbacks(op: Op, real: impl FnOnce() -> usize) -> usize {
    match thread::current() {
        Op::Application | Op::Tls => thread::timed(op, real),
        _ => real(),
    }
}
