//! A flight over QUIC: datagrams, the amplification limit and rounds of slow start.

use super::{Messages, Sent, rounds_of_slow_start};
use crate::chain::Conditions;

/// The size that every path carries, to which a client pads its Initials (RFC 9000 §14.1).
const DATAGRAM_BYTES: u32 = 1200;
/// A long header with two 8-byte connection ids, a CRYPTO frame's header and the AEAD tag.
const PACKET_OVERHEAD_BYTES: u32 = 26 + 5 + 16;

/// What a server may send before the client's address is validated (RFC 9000 §8.1).
pub(super) fn amplification_limit(messages: &Messages) -> u32 {
    3 * packets(messages.client_hello + messages.quic_extensions) * DATAGRAM_BYTES
}

pub(super) fn send(messages: &Messages, conditions: &Conditions) -> Sent {
    let protected = messages.after_hello().iter().sum::<u32>() + messages.quic_extensions;
    let overhead = (packets(messages.server_hello) + packets(protected)) * PACKET_OVERHEAD_BYTES;
    let bytes = (messages.server_hello + protected + overhead).max(DATAGRAM_BYTES);
    // quinn stays strictly below its window, which is the most cautious reading of the RFC.
    let window = (conditions.initial_window - 1)
        .max(1)
        .saturating_mul(DATAGRAM_BYTES);
    let limit = amplification_limit(messages);
    let first_round_bytes = bytes.min(window).min(limit);
    // A window that was not filled does not grow (RFC 9002 §7.8).
    let next_window = if limit < window {
        window
    } else {
        window.saturating_mul(2)
    };
    Sent {
        bytes,
        segments: bytes.div_ceil(DATAGRAM_BYTES),
        first_round_bytes,
        extra_round_trips: rounds_of_slow_start(bytes - first_round_bytes, next_window),
    }
}

fn packets(crypto_bytes: u32) -> u32 {
    crypto_bytes.div_ceil(DATAGRAM_BYTES - PACKET_OVERHEAD_BYTES)
}
