//! The program's callbacks, each behind a wrapper that times it.
//!
//! A callback's arguments do not say which callback was meant, so each has its own wrapper.

use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crate::record::{Op, Record};
use crate::symbols::call;
use crate::thread;

type Wrapper = extern "C-unwind" fn(usize, usize, usize, usize, usize, usize) -> usize;

macro_rules! one_for_each_place {
    ($function:ident) => {
        one_for_each_place!($function: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
    };
    ($function:ident: $($place:literal)+) => { [$($function::<$place>),+] };
}

const PLACES: usize = 32;
static CALLBACKS: [AtomicUsize; PLACES] = [const { AtomicUsize::new(0) }; PLACES];
static TIMING: [Wrapper; PLACES] = one_for_each_place!(timing);
/// The first place stays empty, for a program that logs no keys itself.
static LOGGING: [Wrapper; PLACES] = one_for_each_place!(logging);

/// What to give OpenSSL in place of a callback. When the places run out, the callback is not timed.
pub(crate) fn timed(callback: usize) -> usize {
    let place = place_of(callback).filter(|_| callback != 0);
    place.map_or(callback, |place| TIMING[place] as usize)
}

/// The same for the key log's callback, of which a context has only one.
pub(crate) fn sharing_secrets(callback: usize) -> usize {
    place_of(callback).map_or(callback, |place| LOGGING[place] as usize)
}

/// The callback that the program believes to be there.
pub(crate) fn original(installed: usize) -> usize {
    let is_installed = |place: &usize| {
        TIMING[*place] as usize == installed || LOGGING[*place] as usize == installed
    };
    let place = (0..PLACES).find(is_installed);
    place.map_or(installed, |place| CALLBACKS[place].load(Acquire))
}

fn place_of(callback: usize) -> Option<usize> {
    if callback == 0 {
        return Some(0);
    }
    (1..PLACES).find(|&place| {
        let taken = CALLBACKS[place].compare_exchange(0, callback, AcqRel, Acquire);
        taken.err().is_none_or(|other| other == callback)
    })
}

extern "C-unwind" fn timing<const PLACE: usize>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> usize {
    // SAFETY: these are the arguments that OpenSSL has for this callback, and none takes over six.
    let callback = || unsafe { call(CALLBACKS[PLACE].load(Acquire), [a, b, c, d, e, f]) };
    thread::timed(Op::Callback, callback)
}

extern "C-unwind" fn logging<const PLACE: usize>(
    ssl: usize,
    line: usize,
    _: usize,
    _: usize,
    _: usize,
    _: usize,
) -> usize {
    // SAFETY: OpenSSL passes a string that lives through the call.
    note_secret(unsafe { CStr::from_ptr(line as _) }.to_bytes());
    if PLACE == 0 {
        0
    } else {
        timing::<PLACE>(ssl, line, 0, 0, 0, 0)
    }
}

fn note_secret(line: &[u8]) {
    let label = line.get(6..).unwrap_or_default();
    let wants_all = crate::channel().is_some_and(|channel| channel.all_secrets.load(Relaxed) != 0);
    if wants_all || label.starts_with(b"_HANDSHAKE_TRAFFIC_SECRET ") {
        thread::with(|thread| thread.write(Record::Secret(line)));
    }
}
