//! Datagrams that GSO or GRO merged into one frame. All but the last are of one size.

use super::header::Long;
use crate::decode::recognize::LEAST_DATAGRAM_BYTES;

/// What Ethernet carries over IPv4. Until a merge has been seen, only more is taken for one.
const LARGEST_DATAGRAM_BYTES: usize = 1472;
/// One random byte in four could start a 1-RTT packet, so without a connection id it takes this
/// many to show a size. A judgement.
const TELLING_STARTS: usize = 8;

/// What is known of a sender.
#[derive(Clone, Copy)]
pub(super) struct Sender {
    /// The length of the id that it sends to.
    pub(super) id_bytes: usize,
    /// The size of the datagrams that it last had merged.
    pub(super) merged_size: Option<usize>,
}

/// Rule: a frame holds several datagrams if it is too large for one, and a packet to the same
/// connection id starts at each multiple of their size. Returns that size.
pub(super) fn datagram_size(payload: &[u8], sender: Sender) -> Option<usize> {
    if payload.len() <= sender.merged_size.unwrap_or(LARGEST_DATAGRAM_BYTES) {
        return None;
    }
    let id = match Long::parse(payload) {
        Some(long) => long.destination,
        None => payload.get(1..=sender.id_bytes).unwrap_or_default(),
    };
    let starts_packet = |at: usize| match Long::parse(&payload[at..]) {
        Some(long) => long.destination == id,
        None if id.is_empty() => payload[at] & 0xc0 == 0x40,
        None => payload[at] & 0x80 == 0 && payload[at + 1..].starts_with(id),
    };
    let ends: Vec<_> = long_packet_ends(payload).collect();
    let fits = |&size: &usize| {
        let mut cuts = (size..payload.len()).step_by(size);
        let is_shown = match ends.last() {
            Some(&end) if size <= end => ends.contains(&size),
            _ => !id.is_empty() || sender.merged_size == Some(size) || cuts.len() >= TELLING_STARTS,
        };
        is_shown && cuts.len() > 0 && cuts.all(starts_packet)
    };
    // One of a size that the path allows may be a probe for that size.
    let others = (LEAST_DATAGRAM_BYTES as usize..=LARGEST_DATAGRAM_BYTES)
        .filter(|_| payload.len() > LARGEST_DATAGRAM_BYTES);
    let known = sender
        .merged_size
        .filter(|_| !id.is_empty() || payload.len() > LARGEST_DATAGRAM_BYTES);
    known.into_iter().chain(others).find(fits)
}

/// Of those that the payload begins with.
fn long_packet_ends(payload: &[u8]) -> impl Iterator<Item = usize> {
    let next = |&at: &usize| Some(at + Long::parse(payload.get(at..)?)?.length);
    std::iter::successors(Some(0), next).skip(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn short_packets(id: &[u8], sizes: &[usize]) -> Vec<u8> {
        let packet = |&size: &usize| [&[0x41], id, &vec![0xee; size - 1 - id.len()]].concat();
        sizes.iter().flat_map(packet).collect()
    }

    fn size(id: &[u8], sizes: &[usize], merged_size: Option<usize>) -> Option<usize> {
        let sender = Sender {
            id_bytes: id.len(),
            merged_size,
        };
        datagram_size(&short_packets(id, sizes), sender)
    }

    #[test]
    fn the_connection_id_shows_where_datagrams_start() {
        assert_eq!(size(b"abcd", &[1350, 1350, 90], None), Some(1350));
        assert_eq!(size(b"abcd", &[1200, 90], Some(1200)), Some(1200));
        assert_eq!(size(b"abcd", &[1452, 1452], Some(1200)), Some(1452));
        assert_eq!(size(b"abcd", &[9000], Some(1200)), None);
    }

    #[test]
    fn without_an_id_the_size_must_be_known_or_recur_often() {
        assert_eq!(size(b"", &[1350; 3], None), None);
        assert_eq!(size(b"", &[1350; 3], Some(1350)), Some(1350));
        assert_eq!(size(b"", &[1350; 9], None), Some(1350));
    }
}
