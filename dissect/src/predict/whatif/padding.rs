//! A QUIC client that pads its ClientHello, and so lets the server send more before its address is
//! validated (RFC 9000 §8.1).

use crate::sender::Constraints;

/// A longer ClientHello may have to wait for the client's own initial window of 12,000 bytes.
pub const MOST_HELLO_DATAGRAMS: u32 = 9;
/// The padding of the remedy: the least whose credit covers the usual initial window.
pub(crate) const ADVISED_HELLO_DATAGRAMS: u32 = 4;
/// quinn paces whatever exceeds this burst. It has no RTT sample yet and assumes 333 ms, so the
/// rest waits for the first ACK on all but the longest paths.
const UNPACED_DATAGRAMS: u32 = 10;

/// Raises the amplification limit to `datagrams`, where that limit is what holds the sender back.
pub(crate) fn raise_limit(constraints: &mut Constraints, datagrams: u32) {
    let window = constraints.window;
    if let Some(old) = constraints.amplification.filter(|&old| old <= window) {
        let new = datagrams.min(UNPACED_DATAGRAMS).max(old);
        // A sender that fills its window grows it as if there were no limit.
        constraints.amplification = Some(new).filter(|&new| new <= window);
    }
}
