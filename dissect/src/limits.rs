//! Every bound on what a capture can make the analyzer hold. `docs/limits.md` explains them.

use crate::time::{Nanos, SECOND};

/// One handshake message. The largest chains seen in the field are a sixth of this.
pub(crate) const MESSAGE_BYTES: usize = 2 << 20;
/// How far past a hole one direction's data is kept.
pub(crate) const REORDER_BYTES: u32 = 2 << 20;
/// Packets of one handshake, ACKs included, and likewise its records and its messages.
pub(crate) const HANDSHAKE_PACKETS: usize = 4096;
/// Plain text in one direction, and packets in both, before TLS must have begun.
pub(crate) const PREAMBLE_BYTES: usize = 32 << 10;
pub(crate) const PREAMBLE_PACKETS: usize = 128;
/// QUIC connections that are in their handshake between the same two sockets.
pub(crate) const CONNECTIONS_ON_PATH: usize = 256;

/// Connections are spread over this many analyzers however many threads there are,
/// so that what gets evicted does not depend on the machine.
pub const SHARDS: usize = 16;
/// The open connections of one analyzer.
pub(crate) const SHARD_BYTES: usize = 6 << 20;
/// Parsed chains that one analyzer remembers.
pub(crate) const CHAIN_CACHE_BYTES: usize = 1 << 20;

/// Silence after which an unfinished handshake is given up. Linux's last SYN waits 64 s.
pub(crate) const HANDSHAKE_IDLE: Nanos = 120 * SECOND;
/// Silence after which no response, or no more of an unacknowledged one, is expected.
pub(crate) const RESPONSE_WAIT: Nanos = 30 * SECOND;
/// Silence after which a response that has been acknowledged counts as whole.
pub(crate) const RESPONSE_IDLE: Nanos = 2 * SECOND;

/// How long a finished handshake waits for its response. A live analysis does not keep its user waiting.
pub(crate) fn response_patience(live: bool) -> Nanos {
    if live { RESPONSE_IDLE } else { RESPONSE_WAIT }
}
