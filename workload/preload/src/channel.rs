//! A queue in shared memory, from any number of threads and processes to tlsprof.
//!
//! A writer never waits: when the queue is full, its batch is counted and dropped.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// The environment variable that names the file.
pub(crate) const VARIABLE: &str = "TLSPROF_CHANNEL";
pub(crate) const BATCH_WORDS: usize = 254;
/// The queue's capacity in batches. A handshake takes about seven, so at 11,000 handshakes a second
/// the queue holds a tenth of a second.
const SLOTS: u64 = 8192;

/// A new channel is all zeros.
#[repr(C)]
pub(crate) struct Channel {
    /// The number of the next batch to write, and of the next to read.
    head: AtomicU64,
    tail: AtomicU64,
    pub(crate) dropped: AtomicU64,
    /// Not 0 once some process has made a context of OpenSSL.
    pub(crate) uses_openssl: AtomicU64,
    /// Not 0 if secrets that open application data are wanted too.
    pub(crate) all_secrets: AtomicU64,
    slots: [Slot; SLOTS as usize],
}

#[repr(C, align(64))]
struct Slot {
    /// One more than the number of the batch, once that is whole.
    ticket: AtomicU64,
    length: AtomicUsize,
    words: [AtomicU64; BATCH_WORDS],
}

/// What a reader finds.
#[derive(PartialEq)]
pub(crate) enum Next {
    Batch,
    /// The batch's writer has not finished, and may have died.
    Unfinished,
    Nothing,
}

impl Channel {
    pub(crate) fn send(&self, batch: &[u64]) {
        let has_room = |head: u64| head.saturating_sub(self.tail.load(Acquire)) < SLOTS;
        let next = |head: u64| has_room(head).then_some(head.wrapping_add(1));
        let Ok(number) = self.head.fetch_update(Relaxed, Relaxed, next) else {
            self.dropped.fetch_add(1, Relaxed);
            return;
        };
        let slot = &self.slots[(number % SLOTS) as usize];
        for (place, &word) in slot.words.iter().zip(batch) {
            place.store(word, Relaxed);
        }
        slot.length.store(batch.len(), Relaxed);
        slot.ticket.store(number.wrapping_add(1), Release);
    }

    /// There is only one reader. Each slot is zeroed after reading, because batches hold secrets.
    pub(crate) fn receive(&self, batch: &mut Vec<u64>) -> Next {
        let number = self.tail.load(Relaxed);
        let slot = &self.slots[(number % SLOTS) as usize];
        if slot.ticket.load(Acquire) != number.wrapping_add(1) {
            if self.head.load(Relaxed) == number {
                return Next::Nothing;
            }
            return Next::Unfinished;
        }
        batch.clear();
        for word in slot.words.iter().take(slot.length.load(Relaxed)) {
            batch.push(word.load(Relaxed));
            word.store(0, Relaxed);
        }
        self.tail.store(number.wrapping_add(1), Release);
        Next::Batch
    }

    /// Gives up on an unfinished batch.
    pub(crate) fn skip(&self) {
        self.dropped.fetch_add(1, Relaxed);
        self.tail.fetch_add(1, Release);
    }
}
