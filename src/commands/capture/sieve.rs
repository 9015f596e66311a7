//! Holds packets until the analysis says whether they belong to a handshake worth keeping.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::SocketAddr;

use tlsprof_dissect::{Decoder, Frame, Handshake};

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
    /// Kept handshakes of which a first or last packet was no longer held.
    pub(super) partial: u64,
}

struct Held {
    /// Its `bytes` are empty.
    frame: Frame<'static>,
    bytes: Box<[u8]>,
    ends: Ends,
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
        let Some(packet) = self.decoder.decode(frame) else {
            return;
        };
        let ends = ordered(packet.endpoints());
        let connection = self.connections.entry(ends).or_default();
        if packet.opens_connection() {
            connection.bytes = 0;
        }
        if connection.bytes >= CONNECTION_BYTES {
            return;
        }
        connection.bytes += frame.bytes.len();
        connection.frames.push_back(frame.number);
        self.held_bytes += frame.bytes.len() + OVERHEAD_BYTES;
        self.held.push_back(Held {
            frame: Frame {
                bytes: &[],
                ..*frame
            },
            bytes: frame.bytes.into(),
            ends,
            keep: None,
        });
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
        let (mut has_first, mut has_last) = (false, false);
        for &number in numbers {
            if let Ok(index) = self
                .held
                .binary_search_by_key(&number, |held| held.frame.number)
            {
                self.held[index].keep = Some(keep);
                has_first |= number == first;
                has_last |= number == last;
            }
        }
        self.partial += u64::from(keep && !(has_first && has_last));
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
            if let Some(connection) = self.connections.get_mut(&oldest.ends) {
                connection.frames.pop_front();
                if connection.frames.is_empty() {
                    self.connections.remove(&oldest.ends);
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

    /// Holds 60,000 bytes from 10.0.0.1:`port` to 10.0.0.2:443.
    fn hold(sieve: &mut Sieve, number: u64, port: u16, syn: bool) {
        let mut bytes = vec![0; 60_000];
        bytes[..20].copy_from_slice(&[
            0x45, 0, 0, 0, 0, 0, 0, 0, 64, 6, 0, 0, 10, 0, 0, 1, 10, 0, 0, 2,
        ]);
        bytes[20..24].copy_from_slice([port, 443].map(u16::to_be_bytes).as_flattened());
        bytes[32..34].copy_from_slice(&[0x50, if syn { 0x02 } else { 0x10 }]);
        let (at, link) = (Timestamp::default(), LinkType::RAW);
        sieve.hold(&Frame {
            number,
            at,
            link,
            bytes: &bytes,
            wire_len: 60_000,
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
