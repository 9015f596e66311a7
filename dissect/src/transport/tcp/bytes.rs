//! Every byte of a handshake's segments, by purpose.

use super::log::Entry;
use crate::base::coverage::Coverage;
use crate::base::offset::Offset;
use crate::model::{Bytes, PerSide, Purpose, Side};

/// Adds the headers to the `bytes` that TLS has accounted for, which are of each stream up to
/// `covered`, and makes the stream's purposes add up to what its packets carried.
pub(super) fn on_the_wire(
    mut bytes: Bytes,
    entries: &[Entry],
    hello_start: PerSide<Offset>,
    covered: PerSide<Offset>,
    is_complete: bool,
) -> Bytes {
    let both = |of: &dyn Fn(Side) -> u32| u64::from(of(Side::Client)) + u64::from(of(Side::Server));
    bytes[Purpose::Unreadable] =
        both(&|side| covered[side] - hello_start[side]).saturating_sub(bytes.total());
    bytes[Purpose::Preamble] = both(&|side| hello_start[side] - Offset::FIRST);
    let beyond = if is_complete {
        Purpose::Other
    } else {
        Purpose::Unreadable
    };
    let mut seen_before = PerSide::<Coverage>::default();
    for entry in entries {
        let (captured, from) = (&entry.captured, entry.captured.from);
        let (start, boundary) = (
            captured.start.max(Offset::FIRST),
            covered[from].max(hello_start[from]),
        );
        let within = seen_before[from].add(start..captured.end.min(boundary));
        let after = seen_before[from].add(start.max(boundary)..captured.end);
        if within + after == 0 {
            let purpose = if captured.has_data() {
                Purpose::Retransmitted
            } else {
                Purpose::Acks
            };
            bytes[purpose] += u64::from(entry.link_bytes) + u64::from(captured.size);
            continue;
        }
        bytes[beyond] += u64::from(after);
        bytes[Purpose::Retransmitted] += u64::from(entry.payload_bytes - within - after);
        bytes[Purpose::LinkHeaders] += u64::from(entry.link_bytes);
        bytes[Purpose::IpHeaders] += u64::from(entry.ip_bytes);
        bytes[Purpose::TransportHeaders] +=
            u64::from(captured.size - entry.ip_bytes - entry.payload_bytes);
    }
    bytes
}
