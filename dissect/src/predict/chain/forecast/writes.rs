//! What a server hands to its transport for a first flight.

use super::Messages;
use crate::predict::chain::Stack;
use crate::sender::{RECORD_HEADER_BYTES, SEALED_RECORD_BYTES, openssl_writes, records_of};
use crate::transport::PACKET_OVERHEAD_BYTES;

const CHANGE_CIPHER_SPEC_BYTES: u32 = 6;
/// The size that every path carries, to which a client pads its Initials (RFC 9000 §14.1).
pub(super) const DATAGRAM_BYTES: u32 = 1200;

pub(super) fn over_tcp(messages: &Messages, stack: Stack) -> Vec<u32> {
    let overhead = if messages.is_encrypted() {
        SEALED_RECORD_BYTES
    } else {
        RECORD_HEADER_BYTES
    };
    let hello = records_of(messages.server_hello, RECORD_HEADER_BYTES);
    let opening = hello.chain(messages.is_encrypted().then_some(CHANGE_CIPHER_SPEC_BYTES));
    let rest = messages.after_hello();
    match stack {
        Stack::Rustls => vec![opening.chain(records_of(rest.iter().sum(), overhead)).sum()],
        Stack::Openssl => openssl_writes(
            opening.chain(
                rest.into_iter()
                    .flat_map(|bytes| records_of(bytes, overhead)),
            ),
        ),
    }
}

/// The payload of all its datagrams, which QUIC fills.
pub(super) fn over_quic(messages: &Messages) -> u32 {
    let protected = messages.after_hello().iter().sum::<u32>() + messages.quic_extensions;
    let overhead = (packets(messages.server_hello) + packets(protected)) * PACKET_OVERHEAD_BYTES;
    (messages.server_hello + protected + overhead).max(DATAGRAM_BYTES)
}

pub(super) fn hello_datagrams(messages: &Messages) -> u32 {
    packets(messages.client_hello + messages.quic_extensions)
}

fn packets(crypto_bytes: u32) -> u32 {
    crypto_bytes.div_ceil(DATAGRAM_BYTES - PACKET_OVERHEAD_BYTES)
}
