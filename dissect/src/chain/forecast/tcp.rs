//! A flight over TCP: records, writes, segments and rounds of slow start.

use super::{Messages, Sent, rounds_of_slow_start};
use crate::chain::{Conditions, Stack};

const MAX_FRAGMENT_BYTES: u32 = 1 << 14;
const RECORD_HEADER_BYTES: u32 = 5;
/// The inner content type and the AEAD tag.
const SEAL_BYTES: u32 = 17;
const CHANGE_CIPHER_SPEC_BYTES: u32 = 6;
const OPENSSL_BUFFER_BYTES: u32 = 4096;

/// The window counts segments, so the short one at the end of a write takes a whole place in it.
/// Writes that find the window closed merge.
pub(super) fn send(messages: &Messages, conditions: &Conditions) -> Sent {
    let (full, window) = (conditions.segment_bytes, conditions.initial_window);
    let writes = writes(messages, conditions.stack);
    let (mut segments, mut first_round_bytes) = (0, 0);
    for &write in &writes {
        let sent = write.min((window - segments).saturating_mul(full));
        segments += sent.div_ceil(full);
        first_round_bytes += sent;
    }
    let bytes: u32 = writes.iter().sum();
    let waiting = (bytes - first_round_bytes).div_ceil(full);
    Sent {
        bytes,
        segments: segments + waiting,
        first_round_bytes,
        extra_round_trips: rounds_of_slow_start(waiting, window.saturating_mul(2)),
    }
}

fn writes(messages: &Messages, stack: Stack) -> Vec<u32> {
    let mut records = Vec::new();
    fragment(&mut records, messages.server_hello, 0);
    let mut seal = 0;
    if messages.is_encrypted() {
        records.push(CHANGE_CIPHER_SPEC_BYTES);
        seal = SEAL_BYTES;
    }
    match stack {
        Stack::Rustls => {
            fragment(&mut records, messages.after_hello().iter().sum(), seal);
            vec![records.iter().sum()]
        }
        Stack::Openssl => {
            for message in messages.after_hello() {
                fragment(&mut records, message, seal);
            }
            through_openssl_buffer(&records)
        }
    }
}

fn fragment(records: &mut Vec<u32>, mut bytes: u32, seal: u32) {
    while bytes > 0 {
        let fragment = bytes.min(MAX_FRAGMENT_BYTES);
        records.push(RECORD_HEADER_BYTES + fragment + seal);
        bytes -= fragment;
    }
}

/// OpenSSL's buffering BIO tops up and flushes its buffer when a record overflows it, and writes
/// what remains of that record directly if it would fill the buffer again.
fn through_openssl_buffer(records: &[u32]) -> Vec<u32> {
    let (mut writes, mut buffered) = (Vec::new(), 0);
    for &record in records {
        let was_empty = buffered == 0;
        buffered += record;
        if buffered <= OPENSSL_BUFFER_BYTES {
            continue;
        }
        if !was_empty {
            writes.push(OPENSSL_BUFFER_BYTES);
            buffered -= OPENSSL_BUFFER_BYTES;
        }
        if buffered >= OPENSSL_BUFFER_BYTES {
            writes.push(std::mem::take(&mut buffered));
        }
    }
    writes.push(buffered);
    writes
}
