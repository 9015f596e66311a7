//! The little of glibc that is needed, on 64-bit Linux.

use std::ffi::{c_char, c_int, c_long, c_void};

use crate::record::Nanos;

pub(crate) const READ_WRITE: c_int = 3;
pub(crate) const MAP_SHARED: c_int = 1;
pub(crate) const RTLD_NEXT: usize = usize::MAX;
/// `RTLD_LAZY | RTLD_NOLOAD`
pub(crate) const IF_LOADED: c_int = 5;
const CLOCK_REALTIME: c_int = 0;
const CLOCK_THREAD_CPUTIME_ID: c_int = 3;
const RUSAGE_THREAD: c_int = 1;
const O_CLOEXEC: c_int = 0o2_000_000;
const IPPROTO_TCP: c_int = 6;
const TCP_INFO: c_int = 11;
const SYS_GETTID: c_long = if cfg!(target_arch = "x86_64") {
    186
} else {
    178
};

/// The start of `dl_phdr_info`.
#[repr(C)]
pub(crate) struct Object {
    pub(crate) base: usize,
    pub(crate) name: *const c_char,
    pub(crate) segments: *const Segment,
    pub(crate) count: u16,
}

/// `Elf64_Phdr`
#[repr(C)]
pub(crate) struct Segment {
    pub(crate) kind: u32,
    flags: u32,
    offset: usize,
    pub(crate) address: usize,
    physical: usize,
    file_bytes: usize,
    pub(crate) bytes: usize,
    align: usize,
}

type Handler = Option<extern "C" fn()>;

unsafe extern "C" {
    pub(crate) fn mmap(
        at: usize,
        bytes: usize,
        protection: c_int,
        flags: c_int,
        fd: c_int,
        offset: i64,
    ) -> *mut c_void;
    pub(crate) fn dlopen(name: *const c_char, flags: c_int) -> usize;
    pub(crate) fn dlsym(handle: usize, name: *const c_char) -> usize;
    pub(crate) fn dlvsym(handle: usize, name: *const c_char, version: *const c_char) -> usize;
    pub(crate) safe fn dlerror() -> usize;
    pub(crate) fn dl_iterate_phdr(
        each: extern "C" fn(&Object, usize, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    pub(crate) fn __register_atfork(
        before: Handler,
        parent: Handler,
        child: Handler,
        owner: usize,
    ) -> c_int;
    safe fn __errno_location() -> *mut c_int;
    safe fn clock_gettime(clock: c_int, time: &mut [u64; 2]) -> c_int;
    safe fn getrusage(who: c_int, usage: &mut [u64; 18]) -> c_int;
    fn getsockopt(fd: c_int, level: c_int, name: c_int, value: *mut u32, bytes: &mut u32) -> c_int;
    fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    fn pread(fd: c_int, buffer: *mut u8, bytes: usize, offset: i64) -> isize;
    fn close(fd: c_int) -> c_int;
    fn syscall(number: c_long, ...) -> c_long;
}

pub(crate) fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    let place = __errno_location();
    // SAFETY: the place is this thread's own, and lives as long as it does.
    let before = unsafe { *place };
    let result = work();
    // SAFETY: as above.
    unsafe { *place = before };
    result
}

pub(crate) fn now() -> Nanos {
    time_of(CLOCK_REALTIME)
}

pub(crate) fn cpu_time() -> Nanos {
    time_of(CLOCK_THREAD_CPUTIME_ID)
}

fn time_of(clock: c_int) -> Nanos {
    let mut time = [0; 2];
    clock_gettime(clock, &mut time);
    time[0].wrapping_mul(1_000_000_000).wrapping_add(time[1])
}

/// How often this thread has gone to sleep: `ru_nvcsw`.
pub(crate) fn sleeps() -> u64 {
    let mut usage = [0; 18];
    getrusage(RUSAGE_THREAD, &mut usage);
    usage[16]
}

/// All the time that this thread was runnable but not running. A chroot has no such file.
pub(crate) fn run_queue_wait() -> Option<Nanos> {
    let mut text = [0; 64];
    // SAFETY: the path ends with a NUL, the buffer is as long as stated, and the descriptor is ours.
    let length = unsafe {
        let fd =
            Some(open(c"/proc/thread-self/schedstat".as_ptr(), O_CLOEXEC)).filter(|&fd| fd >= 0)?;
        let length = pread(fd, text.as_mut_ptr(), text.len(), 0);
        close(fd);
        length
    };
    let text = str::from_utf8(text.get(..usize::try_from(length).ok()?)?).ok()?;
    text.split(' ').nth(1)?.parse().ok()
}

/// How long ago a TCP socket last got data, to a tick of the kernel: `tcpi_last_data_recv`.
pub(crate) fn age_of_data(fd: c_int) -> Option<Nanos> {
    let mut info = [0; 14];
    let mut bytes = size_of_val(&info) as u32;
    // SAFETY: the kernel writes no more than `bytes`.
    let status = unsafe { getsockopt(fd, IPPROTO_TCP, TCP_INFO, info.as_mut_ptr(), &mut bytes) };
    (status == 0).then(|| u64::from(info[13]) * 1_000_000)
}

pub(crate) fn process_and_thread() -> u64 {
    // SAFETY: this call takes no arguments.
    let thread = unsafe { syscall(SYS_GETTID) };
    u64::from(std::process::id()) << 32 | u64::from(thread as u32)
}
