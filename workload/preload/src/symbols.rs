//! Finds the function that a caller would have reached without this library.
//!
//! `RTLD_NEXT` alone is not enough. One process may hold OpenSSL 3 and 4, so each function has a
//! wrapper for each symbol version, and the loader chooses among them as it would among the
//! libraries. Python loads libssl late and privately, and a package may bring a second copy of the
//! same version, so each loaded object that calls also has a scope of its own.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::{mem, ptr, slice};

use crate::openssl::Symbol;
use crate::sys::{self, Object, RTLD_NEXT};

/// The registers in which x86-64 and AArch64 pass integers and pointers. Those that a function
/// does not take hold anything, and so do the unused bits of its result.
pub(crate) type Arguments = [usize; 6];

/// # Safety
///
/// `function` is 0, or a C function that takes at most six integers or pointers, for which these
/// arguments are right.
pub(crate) unsafe fn call(function: usize, [a, b, c, d, e, f]: Arguments) -> usize {
    type Function = extern "C-unwind" fn(usize, usize, usize, usize, usize, usize) -> usize;
    // SAFETY: the caller says that it is such a function, and 0 is `None`.
    let function: Option<Function> = unsafe { mem::transmute(function) };
    function.map_or(0, |function| function(a, b, c, d, e, f))
}

/// The symbol version that a caller was linked against. `versions.map` lists the same ones.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Version {
    /// The caller was linked without OpenSSL or with a fork of it, or it used `dlsym`.
    Unnamed,
    Three,
    Four,
}

pub(crate) struct Scope {
    code: Range<usize>,
    version: Version,
    /// Of the object, with its dependencies.
    handle: usize,
    /// Whether the object, or the process as a whole, was linked to these in this version.
    has_libcrypto: bool,
    has_libssl: bool,
    /// Whether the library is OpenSSL 3 or later. Calls to any other library are only passed on.
    pub(crate) is_supported: bool,
    found: [AtomicUsize; Symbol::NAMES.len()],
}

const MAX_SCOPES: usize = 256;
static SCOPES: [AtomicPtr<Scope>; MAX_SCOPES] =
    [const { AtomicPtr::new(ptr::null_mut()) }; MAX_SCOPES];
/// For code in no object, such as a JIT's.
static WITHOUT_OBJECT: [Scope; 3] = [
    Scope::new(0..0, Version::Unnamed, 0),
    Scope::new(0..0, Version::Three, 0),
    Scope::new(0..0, Version::Four, 0),
];

thread_local! {
    /// For each version, the scope of the last call whose caller had a libssl.
    static LATEST: [Cell<Option<&'static Scope>>; 3] = const { [const { Cell::new(None) }; 3] };
}

impl Scope {
    const fn new(code: Range<usize>, version: Version, handle: usize) -> Self {
        Self {
            code,
            version,
            handle,
            has_libcrypto: false,
            has_libssl: false,
            is_supported: !matches!(version, Version::Unnamed),
            found: [const { AtomicUsize::new(0) }; Symbol::NAMES.len()],
        }
    }

    /// After a tail call, the return address is that of the caller's caller, which may know nothing
    /// of OpenSSL. The call then goes to the copy that this thread was just using.
    pub(crate) fn of(caller: usize, version: Version, symbol: Symbol) -> &'static Self {
        let own = Self::of_object_at(caller, version);
        let is_of_libssl = Symbol::NAMES[symbol as usize]
            .to_bytes()
            .starts_with(b"SSL_");
        LATEST.with(|latest| {
            let latest = &latest[version as usize];
            if own.has_libssl {
                latest.set(Some(own));
            } else if own.has_libcrypto && !is_of_libssl {
                return own;
            }
            latest.get().unwrap_or(own)
        })
    }

    fn of_object_at(caller: usize, version: Version) -> &'static Self {
        for place in &SCOPES {
            let mut known = place.load(Acquire);
            if known.is_null() {
                let Some(new) = sys::keeping_errno(|| Self::discover(caller, version)) else {
                    break;
                };
                let new = Box::into_raw(Box::new(new));
                // A scope that loses the race is leaked, at most once for each place and thread.
                known = place
                    .compare_exchange(known, new, AcqRel, Acquire)
                    .err()
                    .unwrap_or(new);
            }
            // SAFETY: a scope is whole before it is stored, and is never freed.
            let scope = unsafe { &*known };
            if scope.version == version && scope.code.contains(&caller) {
                return scope;
            }
        }
        &WITHOUT_OBJECT[version as usize]
    }

    fn discover(caller: usize, version: Version) -> Option<Self> {
        let (name, code) = object_at(caller)?;
        let mut scope = Self::new(code, version, handle_of(&name));
        let library = scope.find_linked(c"EVP_sha256", version);
        scope.has_libcrypto = library.is_some();
        scope.has_libssl = scope.find_linked(c"SSL_version", version).is_some();
        if version == Version::Unnamed {
            let since_3 = scope.find_linked(c"OPENSSL_version_major", version);
            scope.is_supported = library
                .zip(since_3)
                .is_some_and(|(a, b)| share_object(a, b));
        }
        Some(scope)
    }

    /// The function's address, or 0 if no loaded object has the function.
    pub(crate) fn address(&self, symbol: Symbol) -> usize {
        let (place, name) = (&self.found[symbol as usize], Symbol::NAMES[symbol as usize]);
        if place.load(Relaxed) == 0 {
            let found = sys::keeping_errno(|| {
                // The loader, too, accepts a library that was built without versions.
                find_other_wrapper(name)
                    .or_else(|| self.find_anywhere(name, self.version))
                    .or_else(|| self.find_anywhere(name, Version::Unnamed))
            });
            place.store(found.unwrap_or(0), Relaxed);
        }
        place.load(Relaxed)
    }

    /// In the loader's order.
    fn find_linked(&self, name: &CStr, version: Version) -> Option<usize> {
        find(RTLD_NEXT, name, version).or_else(|| find(self.handle, name, version))
    }

    fn find_anywhere(&self, name: &CStr, version: Version) -> Option<usize> {
        self.find_linked(name, version).or_else(|| {
            let mut objects = objects().into_iter();
            objects.find_map(|(object, _)| find(handle_of(&object), name, version))
        })
    }
}

/// The wrapper in a library that is preloaded after this one. That wrapper has no symbol version,
/// so `dlvsym` misses it.
fn find_other_wrapper(name: &CStr) -> Option<usize> {
    let next = find(RTLD_NEXT, name, Version::Unnamed)?;
    let (object, range) = object_at(next)?;
    let defines = |name| {
        find(handle_of(&object), name, Version::Unnamed).is_some_and(|at| range.contains(&at))
    };
    (!defines(c"SSL_version") && !defines(c"EVP_sha256")).then_some(next)
}

/// The handle is kept, so what was found through it stays loaded. The program itself has no name.
fn handle_of(name: &CStr) -> usize {
    if name.is_empty() {
        0
    } else {
        // SAFETY: with these flags nothing is loaded, and so nothing is run.
        unsafe { sys::dlopen(name.as_ptr(), sys::IF_LOADED) }
    }
}

/// Never this library's own.
fn find(handle: usize, name: &CStr, version: Version) -> Option<usize> {
    // SAFETY: the handle is `RTLD_NEXT`, or is from `dlopen` and was never closed.
    let address = (handle != 0).then(|| unsafe {
        match version {
            Version::Unnamed => sys::dlsym(handle, name.as_ptr()),
            Version::Three => sys::dlvsym(handle, name.as_ptr(), c"OPENSSL_3.0.0".as_ptr()),
            Version::Four => sys::dlvsym(handle, name.as_ptr(), c"OPENSSL_4.0.0".as_ptr()),
        }
    });
    // The program must not find our failure there.
    sys::dlerror();
    address.filter(|&address| address != 0 && !share_object(address, find as *const () as usize))
}

fn share_object(address: usize, other: usize) -> bool {
    object_at(address).is_some_and(|(_, range)| range.contains(&other))
}

fn object_at(address: usize) -> Option<(CString, Range<usize>)> {
    let mut objects = objects().into_iter();
    objects.find(|(_, range)| range.contains(&address))
}

/// Each loaded object's name and addresses.
fn objects() -> Vec<(CString, Range<usize>)> {
    const PT_LOAD: u32 = 1;
    extern "C" fn add(object: &Object, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the loader gives a name and so many segments, and `all` is the vector below.
        let (name, segments, all) = unsafe {
            (
                CStr::from_ptr(object.name),
                slice::from_raw_parts(object.segments, object.count.into()),
                &mut *all.cast::<Vec<(CString, Range<usize>)>>(),
            )
        };
        let loaded = segments.iter().filter(|segment| segment.kind == PT_LOAD);
        let ranges = loaded.map(|segment| {
            let start = object.base.wrapping_add(segment.address);
            start..start.wrapping_add(segment.bytes)
        });
        let whole = ranges.reduce(|first, last| first.start..last.end);
        all.extend(whole.map(|whole| (name.to_owned(), whole)));
        0
    }
    let mut all: Vec<(CString, Range<usize>)> = Vec::new();
    // SAFETY: `add` takes the pointer for what it is, and only during this call.
    unsafe { sys::dl_iterate_phdr(add, (&raw mut all).cast()) };
    all
}
