//! Every bound on what a capture can make the analyzer hold. `docs/limits.md` explains them.

use crate::base::time::Nanos;

/// One handshake message. The largest chains seen in the field are a sixth of this.
pub(crate) const MESSAGE_BYTES: usize = 2 << 20;
/// A Certificate message, unpacked. The format allows 16 MiB, which a few hundred hostile bytes
/// could claim in every handshake.
pub(crate) const UNPACKED_BYTES: usize = 1 << 20;
/// Far more than any path needs, and few enough that empty entries cannot fill memory.
pub(crate) const CERTIFICATES: usize = 1024;
/// How far past a hole one direction's data is kept.
pub(crate) const REORDER_BYTES: u32 = 2 << 20;
/// Packets of one handshake, ACKs included, and likewise its records and its messages.
pub(crate) const HANDSHAKE_PACKETS: usize = 4096;
/// How many packets either way a rule looks at, so that a handshake's cost follows its length.
/// A flight of 64 kB has fewer, with all its ACKs.
pub(crate) const NEARBY: usize = 128;
/// Plain text in one direction, and packets in both, before TLS must have begun.
pub(crate) const PREAMBLE_BYTES: usize = 32 << 10;
pub(crate) const PREAMBLE_PACKETS: usize = 128;
/// QUIC connections that are in their handshake between the same two sockets.
pub(crate) const CONNECTIONS_ON_PATH: usize = 256;

/// Connections at once with the same addresses and ports, in different VLANs or virtual networks.
pub(crate) const TENANTS: usize = 256;
/// The latest first packets that may show again after address translation, and the latest
/// connections that did. Up to twice as many are remembered.
pub(crate) const OPENINGS: usize = 1024;
pub(crate) const TRANSLATIONS: usize = 16_384;
/// Connections that are counted for each protocol that is not analyzed.
pub(crate) const UNANALYZED_FLOWS: usize = 100_000;

/// The logged secrets that one analyzer may try on ECH handshakes: four times the log, within these
/// bounds, and more for each handshake and for each that is found. Judgements.
pub(crate) const ECH_TRIALS_AT_FIRST: (usize, usize) = (1 << 14, 1 << 18);
pub(crate) const ECH_TRIALS_EACH: usize = 64;
pub(crate) const ECH_TRIALS_FOR_SUCCESS: usize = 1024;

/// Hosts whose lookups are remembered, and how many of each.
pub(crate) const LOOKUP_HOSTS: usize = 4096;
pub(crate) const LOOKUPS_EACH: usize = 8;
/// Attempts to connect that await their answer.
pub(crate) const ATTEMPTS: usize = 256;
/// The latest addresses that DNS gave, up to twice this many, and how many names of each.
pub(crate) const RESOLVED_ADDRESSES: usize = 4096;
pub(crate) const NAMES_OF_ADDRESS: usize = 4;
/// The latest handshakes through a relay, up to twice this many, and how many legs of each.
pub(crate) const RELAYED_HANDSHAKES: usize = 2048;
pub(crate) const RELAY_LEGS: usize = 4;
/// The steps of a leg's critical path that are kept to explain the next leg.
pub(crate) const LEG_STEPS: usize = 32;
/// What a server chose in one dimension, and the names that a client asked it for. A server that
/// chooses more widely is taken to accept anything.
pub(crate) const CHOICES: usize = 8;
pub(crate) const NAMES_ON_PATH: usize = 32;
/// Servers, paths to them, leaves and issuers, of which other handshakes are remembered.
pub(crate) const HISTORY_ENTRIES: usize = 16_384;
/// The periods in which one server was busy that are remembered. Each is many handshakes that overlap.
pub(crate) const BUSY_PERIODS: usize = 64;

/// Connections are spread over this many analyzers however many threads there are,
/// so that what gets evicted does not depend on the machine.
pub const SHARDS: usize = 16;
/// The open connections of one analyzer.
pub(crate) const SHARD_BYTES: usize = 6 << 20;
/// Connections that one analyzer remembers having given up: this many, or up to twice that.
pub(crate) const EVICTED_CONNECTIONS: usize = 28_000;
/// Parsed chains that one analyzer remembers.
pub(crate) const CHAIN_CACHE_BYTES: usize = 1 << 20;

/// Silence after which an unfinished handshake is given up. Linux's last SYN waits 64 s.
pub(crate) const HANDSHAKE_IDLE: Nanos = Nanos::seconds(120);
/// Nanoseconds without any frame, after which a capture is taken to have been stopped meanwhile.
pub const CAPTURE_GAP_NANOS: i64 = HANDSHAKE_IDLE.0;
/// Silence after which no response, or no more of an unacknowledged one, is expected.
pub(crate) const RESPONSE_WAIT: Nanos = Nanos::seconds(30);
/// Silence after which a response that has been acknowledged counts as whole.
pub(crate) const RESPONSE_IDLE: Nanos = Nanos::seconds(2);

/// How long a finished handshake waits for its response. A live analysis does not keep its user waiting.
pub(crate) fn response_timeout(live: bool) -> Nanos {
    if live { RESPONSE_IDLE } else { RESPONSE_WAIT }
}

/// ICE's candidate pairs and calls, and TURN's channels, that the decoder remembers of each.
pub(crate) const CALLS: usize = 16_384;
