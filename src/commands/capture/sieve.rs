//! Holds packets until the analysis says whether they belong to a handshake worth keeping.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::SocketAddr;

use tlsprof_dissect::{Decoder, Frame, Handshake, Reassembly};

/// All held packets. Past this the oldest go, undecided or not.
const HELD_BYTES: usize = 64 << 20;
/// Of one connection, so that a download cannot push other handshakes out.
const CONNECTION_BYTES: usize = 1 << 20;
/// Longer than the analysis waits for a stalled handshake.
const HELD_NANOS: i64 = 180_000_000_000;
/// What a held packet costs beside its bytes, its connection's entry included.
const OVERHEAD_BYTES: usize = 256;

/// The two endpoints, the lesser first.
type Ends = (SocketAddr, SocketAddr);

#[derive(Default)]
pub(super) struct Sieve {
    decoder: Decoder,
    /// In capture order, in which they also leave.
    held: VecDeque<Held>,
    held_bytes: usize,
    connections: HashMap<Ends, Connection>,
    /// Kept handshakes of which a first or last packet, or a fragment, was no longer held.
    pub(super) partial: u64,
}

struct Held {
    /// Its `bytes` are empty.
    frame: Frame<'static>,
    bytes: Box<[u8]>,
    /// None for an IP fragment that completed no packet.
    ends: Option<Ends>,
    /// The frames of all the fragments of the packet that it completed.
    fragments: Vec<u64>,
    /// None until its handshake is known.
    keep: Option<bool>,
}

#[derive(Default)]
struct Connection {
    frames: VecDeque<u64>,
    /// Since its SYN.
    bytes: usize,
}

impl Sieve {
    pub(super) fn hold(&mut self, frame: &Frame<'_>) {
        let packet = self.decoder.decode(frame);
        let fragments = match self.decoder.take_reassembly(frame) {
            Some(Reassembly::Pending) => return self.push(frame, None, Vec::new()),
            Some(Reassembly::Complete(frames)) => frames,
            None => Vec::new(),
        };
        let Some(packet) = packet else {
            return self.discard(&fragments);
        };
        let ends = ordered(packet.endpoints());
        let earlier = fragments.iter().filter_map(|&number| self.place(number));
        let earlier_bytes: usize = earlier.map(|place| self.held[place].bytes.len()).sum();
        let connection = self.connections.entry(ends).or_default();
        if packet.opens_connection() {
            connection.bytes = 0;
        }
        if connection.bytes >= CONNECTION_BYTES {
            return self.discard(&fragments);
        }
        connection.bytes += earlier_bytes + frame.bytes.len();
        connection.frames.push_back(frame.number);
        self.push(frame, Some(ends), fragments);
    }

    fn push(&mut self, frame: &Frame<'_>, ends: Option<Ends>, fragments: Vec<u64>) {
        self.held_bytes += frame.bytes.len() + OVERHEAD_BYTES;
        self.held.push_back(Held {
            frame: Frame {
                bytes: &[],
                ..*frame
            },
            bytes: frame.bytes.into(),
            ends,
            fragments,
            keep: None,
        });
    }

    /// Lets go of the fragments of a packet that is not held, so that they push nothing out.
    fn discard(&mut self, fragments: &[u64]) {
        for &number in fragments {
            if let Some(held) = self.place(number).and_then(|place| self.held.remove(place)) {
                self.held_bytes -= held.bytes.len() + OVERHEAD_BYTES;
            }
        }
    }

    fn place(&self, number: u64) -> Option<usize> {
        let found = self
            .held
            .binary_search_by_key(&number, |held| held.frame.number);
        found.ok()
    }

    /// Settles the packets of a handshake.
    pub(super) fn decide(&mut self, handshake: &Handshake, keep: bool) {
        let (first, last) = (handshake.first_frame, handshake.last_frame);
        let connection = self
            .connections
            .get(&ordered((handshake.client, handshake.server)));
        let numbers = connection.into_iter().flat_map(|connection| {
            let start = connection.frames.partition_point(|&number| number < first);
            connection
                .frames
                .range(start..)
                .take_while(|&&number| number <= last)
        });
        let (mut has_first, mut has_last, mut has_fragments) = (false, false, true);
        for &number in numbers {
            let Some(place) = self.place(number) else {
                continue;
            };
            self.held[place].keep = Some(keep);
            has_first |= number == first;
            has_last |= number == last;
            for fragment in std::mem::take(&mut self.held[place].fragments) {
                match self.place(fragment) {
                    Some(place) => self.held[place].keep = Some(keep),
                    None => has_fragments = false,
                }
            }
        }
        self.partial += u64::from(keep && !(has_first && has_last && has_fragments));
    }

    /// Hands `write` the kept packets that nothing undecided precedes; at the `end`, all of them.
    pub(super) fn release(
        &mut self,
        end: bool,
        mut write: impl FnMut(&Frame<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let now = self
            .held
            .back()
            .map(|newest| newest.frame.at)
            .unwrap_or_default();
        while let Some(oldest) = self.held.front() {
            let must_go = end || self.held_bytes > HELD_BYTES || now - oldest.frame.at > HELD_NANOS;
            match oldest.keep {
                None if !must_go => break,
                Some(true) => write(&Frame {
                    bytes: &oldest.bytes,
                    ..oldest.frame
                })?,
                _ => {}
            }
            self.held_bytes -= oldest.bytes.len() + OVERHEAD_BYTES;
            if let Some(ends) = &oldest.ends
                && let Some(connection) = self.connections.get_mut(ends)
            {
                connection.frames.pop_front();
                if connection.frames.is_empty() {
                    self.connections.remove(ends);
                }
            }
            self.held.pop_front();
        }
        Ok(())
    }
}

fn ordered((one, other): Ends) -> Ends {
    (one.min(other), one.max(other))
}

#[cfg(test)]
mod tests {
    use tlsprof_dissect::{LinkType, Timestamp};

    use super::*;

    fn hold(sieve: &mut Sieve, number: u64, port: u16, syn: bool) {
        hold_bytes(sieve, number, &segment(port, syn));
    }

    /// 60,000 bytes from 10.0.0.1:`port` to 10.0.0.2:443.
    fn segment(port: u16, syn: bool) -> Vec<u8> {
        let mut bytes = vec![0; 60_000];
        bytes[..20].copy_from_slice(&[
            0x45, 0, 0, 0, 0, 0, 0, 0, 64, 6, 0, 0, 10, 0, 0, 1, 10, 0, 0, 2,
        ]);
        bytes[20..24].copy_from_slice([port, 443].map(u16::to_be_bytes).as_flattened());
        bytes[32..34].copy_from_slice(&[0x50, if syn { 0x02 } else { 0x10 }]);
        bytes
    }

    fn hold_bytes(sieve: &mut Sieve, number: u64, bytes: &[u8]) {
        let (at, link) = (Timestamp::default(), LinkType::RAW);
        sieve.hold(&Frame {
            number,
            at,
            link,
            bytes,
            wire_len: bytes.len() as u32,
        });
    }

    fn decide(sieve: &mut Sieve, port: u16, frames: (u64, u64), keep: bool) {
        let mut handshake = Handshake::default();
        handshake.client = ([10, 0, 0, 1], port).into();
        handshake.server = ([10, 0, 0, 2], 443).into();
        (handshake.first_frame, handshake.last_frame) = frames;
        sieve.decide(&handshake, keep);
    }

    fn release(sieve: &mut Sieve, end: bool) -> Vec<u64> {
        let mut numbers = Vec::new();
        let note = |frame: &Frame<'_>| {
            numbers.push(frame.number);
            Ok(())
        };
        sieve.release(end, note).unwrap();
        numbers
    }

    #[test]
    fn kept_packets_leave_in_capture_order() {
        let mut sieve = Sieve::default();
        (1..=9).for_each(|number| hold(&mut sieve, number, number as u16 % 3, false));
        decide(&mut sieve, 0, (3, 6), true);
        decide(&mut sieve, 2, (2, 8), false);
        assert_eq!(release(&mut sieve, false), [0; 0]);
        decide(&mut sieve, 1, (1, 4), true);
        assert_eq!(release(&mut sieve, false), [1, 3, 4, 6]);
        assert_eq!(release(&mut sieve, true), [0; 0]);
        assert!(sieve.connections.is_empty() && sieve.partial == 0);
    }

    #[test]
    fn a_download_pushes_nothing_out_and_its_port_can_be_reused() {
        let mut sieve = Sieve::default();
        hold(&mut sieve, 1, 1, true);
        (2..=2000).for_each(|number| hold(&mut sieve, number, 2, number == 2000));
        release(&mut sieve, false);
        decide(&mut sieve, 1, (1, 1), true);
        decide(&mut sieve, 2, (2000, 2000), true);
        assert_eq!(release(&mut sieve, true), [1, 2000]);
    }

    /// Holds one of the three fragments of packet `id` from 10.0.0.1:`port`.
    fn hold_fragment(sieve: &mut Sieve, number: u64, port: u16, id: u16, part: u16) {
        let mut bytes = segment(port, false);
        bytes.truncate(20 + 16_000);
        let more_fragments = if part < 2 { 0x2000 } else { 0 };
        let fields = [20 + 16_000, id, more_fragments | (part * 2_000)];
        bytes[2..8].copy_from_slice(fields.map(u16::to_be_bytes).as_flattened());
        hold_bytes(sieve, number, &bytes);
    }

    #[test]
    fn every_fragment_goes_with_its_packet_in_whatever_order_they_come() {
        let mut sieve = Sieve::default();
        let arrivals = [(1, 2), (2, 0), (1, 0), (2, 1), (2, 2), (1, 0), (1, 1)];
        for (number, (port, part)) in (1..).zip(arrivals) {
            hold_fragment(&mut sieve, number, port, port, part);
        }
        decide(&mut sieve, 2, (5, 5), false);
        decide(&mut sieve, 1, (7, 7), true);
        assert_eq!(release(&mut sieve, false), [1, 3, 6, 7]);
        assert_eq!((sieve.held_bytes, sieve.partial), (0, 0));
    }

    #[test]
    fn a_download_in_fragments_pushes_nothing_out() {
        let mut sieve = Sieve::default();
        hold(&mut sieve, 1, 1, true);
        for piece in 0..9000 {
            hold_fragment(&mut sieve, u64::from(piece) + 2, 2, piece / 3, piece % 3);
        }
        release(&mut sieve, false);
        decide(&mut sieve, 1, (1, 1), true);
        assert_eq!(release(&mut sieve, true), [1]);
    }

    #[test]
    fn a_flood_stays_within_the_limit_and_is_counted() {
        let mut sieve = Sieve::default();
        (1..=1200).for_each(|number| hold(&mut sieve, number, number as u16, true));
        release(&mut sieve, false);
        assert!(sieve.held_bytes <= HELD_BYTES);
        decide(&mut sieve, 1, (1, 1), true);
        assert_eq!(sieve.partial, 1);
    }
}
