//! What a datagram holds, where the application numbers and acknowledges its own packets.

use std::ops::Range;

use smallvec::SmallVec;

use crate::base::offset::Offset;
use crate::base::time::Nanos;

/// Ranges of one side's TLS messages, laid end to end as the transcript has them.
pub(crate) type Pieces = SmallVec<[Range<Offset>; 2]>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Datagram {
    pub(crate) parts: SmallVec<[Part; 2]>,
    /// How often the server had made the client start again.
    pub(crate) attempt: u8,
    /// It asks for such a new start, and whether the client obeyed this very request.
    pub(crate) restart: Option<Restart>,
    /// The datagram that drew it, where no acknowledgement says so.
    pub(crate) answers: Option<Prompt>,
    /// Its sender evidently had the other side's messages up to here.
    pub(crate) has_received: Offset,
    /// Its sender has evidently sent its last handshake message.
    pub(crate) has_sent_all: bool,
    /// It proves to the server that the client owns its address.
    pub(crate) validates_address: bool,
    /// It left with a whole flight that was sent again, so any data that seems new in it was dropped before.
    pub(crate) is_of_retransmitted_flight: bool,
    /// It left before ICE had a path for it.
    pub(crate) had_no_path: bool,
    /// Bytes that only fill it, and those of application data.
    pub(crate) filler: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Restart {
    Obeyed,
    Ignored,
}

/// A datagram of the other side's, by its fingerprint, which is the same in every capture.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Prompt {
    pub(crate) fingerprint: u32,
    /// False where a timer or the application may have sent the answer instead.
    pub(crate) is_certain: bool,
}

/// A datagram's packets of one packet number space.
#[derive(Clone, Debug, Default)]
pub(crate) struct Part {
    /// Later spaces need keys that earlier ones bring.
    pub(crate) space: u8,
    /// None if they cannot be decrypted. Their pieces are then a guess from their size.
    pub(crate) numbers: Option<Range<u64>>,
    pub(crate) elicits_ack: bool,
    pub(crate) pieces: Pieces,
    /// It cannot be decrypted, and can only be a retransmission of some earlier data.
    pub(crate) is_unread_copy: bool,
    pub(crate) ack: Option<Ack>,
    /// Its receiver never processed it. This is known once the datagram has been placed.
    pub(crate) is_lost: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Ack {
    /// The highest first.
    pub(crate) ranges: SmallVec<[Range<u64>; 1]>,
    /// For how long its sender says that it had the highest one.
    pub(crate) delay: Nanos,
}

impl Datagram {
    /// The delay that this datagram reports, if it has an ACK whose largest packet is in `asked`.
    pub(crate) fn delay_of_ack_for(&self, asked: &Self) -> Option<Nanos> {
        self.parts.iter().find_map(|part| {
            let ack = part.ack.as_ref()?;
            (asked.part(part.space)?.number()? == ack.largest()).then_some(ack.delay)
        })
    }

    pub(crate) fn part(&self, space: u8) -> Option<&Part> {
        self.parts.iter().find(|part| part.space == space)
    }

    /// A packet that cannot be read is taken to elicit an ACK.
    pub(crate) fn note_part(&mut self, space: u8) -> &mut Part {
        let parts = &mut self.parts;
        let at = parts.partition_point(|part| part.space < space);
        if parts.get(at).is_none_or(|part| part.space != space) {
            let unread = Part {
                space,
                elicits_ack: true,
                ..Part::default()
            };
            parts.insert(at, unread);
        }
        &mut parts[at]
    }

    pub(crate) fn note_packet(&mut self, space: u8, number: u64) -> &mut Part {
        let part = self.note_part(space);
        part.elicits_ack &= part.numbers.is_some();
        let known = part.numbers.take().unwrap_or(number..number);
        part.numbers = Some(known.start.min(number)..known.end.max(number + 1));
        part
    }

    pub(crate) fn note_piece(&mut self, space: u8, piece: Range<Offset>) {
        let pieces = &mut self.note_part(space).pieces;
        match pieces.last_mut() {
            Some(last) if last.end == piece.start => last.end = piece.end,
            _ => pieces.push(piece),
        }
    }

    pub(crate) fn pieces(&self) -> impl Iterator<Item = Range<Offset>> + Clone + '_ {
        let pieces = self.parts.iter().flat_map(|part| part.pieces.iter());
        pieces.cloned()
    }

    pub(crate) fn has_pieces(&self) -> bool {
        self.parts.iter().any(|part| !part.pieces.is_empty())
    }

    pub(crate) fn overlaps(&self, other: &Range<Offset>) -> bool {
        self.pieces()
            .any(|piece| piece.start.max(other.start) < piece.end.min(other.end))
    }

    /// A datagram may have hundreds of pieces, so they are not compared in pairs.
    pub(crate) fn shares_data_with(&self, other: &Self) -> bool {
        let owned = |(owner, datagram): (usize, &Self)| {
            let pieces = datagram.pieces().filter(|piece| !piece.is_empty());
            pieces
                .map(|piece| (piece, owner))
                .collect::<SmallVec<[_; 4]>>()
        };
        let mut all = owned((0, self));
        all.extend(owned((1, other)));
        all.sort_by_key(|(piece, _)| piece.start);
        let mut reached = [Offset::ZERO; 2];
        all.into_iter().any(|(piece, owner)| {
            reached[owner] = reached[owner].max(piece.end);
            piece.start < reached[1 - owner]
        })
    }

    pub(crate) fn elicits_ack(&self) -> bool {
        self.parts.iter().any(|part| part.elicits_ack)
    }

    /// Whether any of its pieces is a guess.
    pub(crate) fn is_guessed(&self) -> bool {
        let is_guess = |part: &Part| part.numbers.is_none() && !part.pieces.is_empty();
        self.parts.iter().any(is_guess) || self.is_unread_copy()
    }

    pub(crate) fn is_unread_copy(&self) -> bool {
        self.parts.iter().any(|part| part.is_unread_copy)
    }

    pub(crate) fn has_lost_data(&self) -> bool {
        let mut parts = self.parts.iter();
        parts.any(|part| part.is_lost && !part.pieces.is_empty())
    }
}

impl Part {
    pub(crate) fn number(&self) -> Option<u64> {
        Some(self.numbers.as_ref()?.end - 1)
    }
}

impl Ack {
    pub(crate) fn largest(&self) -> u64 {
        self.ranges.first().map_or(0, |range| range.end - 1)
    }

    pub(crate) fn covers(&self, number: u64) -> bool {
        self.ranges.iter().any(|range| range.contains(&number))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_data_agrees_with_comparing_every_pair() {
        let mut draw = fastrand::Rng::with_seed(1);
        let mut shared = 0;
        for _ in 0..500 {
            let [one, other] = [(); 2].map(|()| {
                let mut datagram = Datagram::default();
                for _ in 0..draw.usize(..7) {
                    let start = draw.u32(..40);
                    datagram.note_piece(draw.u8(..2), Offset(start)..Offset(start + draw.u32(..5)));
                }
                datagram
            });
            let expected = one.pieces().any(|piece| other.overlaps(&piece));
            assert_eq!(one.shares_data_with(&other), expected);
            shared += u32::from(expected);
        }
        assert!((50..450).contains(&shared));
    }
}
