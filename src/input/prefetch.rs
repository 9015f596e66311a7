//! Asks early for memory that another core used last, so that a thread need not wait for it.

use tlsprof_dissect::Packet;

/// How many packets ahead to ask.
pub(super) const AHEAD: usize = 3;

const CACHE_LINE: usize = 64;
/// The processor follows a longer frame by itself.
const MOST_BYTES: usize = 2048;

pub(super) fn packet(packet: &Packet, frame: &[u8]) {
    lines_of(packet);
    // The first line holds headers, which the packet has already.
    lines_of(&frame[frame.len().min(CACHE_LINE)..frame.len().min(MOST_BYTES)]);
}

#[cfg(target_arch = "x86_64")]
fn lines_of<T: ?Sized>(value: &T) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    for offset in (0..size_of_val(value) + CACHE_LINE - 1).step_by(CACHE_LINE) {
        let line = std::ptr::from_ref(value).cast::<i8>().wrapping_add(offset);
        // SAFETY: a prefetch is a hint that cannot fault, and every x86-64 processor has SSE.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line) };
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn lines_of<T: ?Sized>(_: &T) {}
