//! What a sender knew at any moment, and what it had in flight.

use std::cell::OnceCell;

use crate::base::limits::NEARBY;
use crate::base::offset::Offset;
use crate::base::time::Nanos;
use crate::model::Side;
use crate::place::{PlacedPacket, Timeline};

/// One side's view of the connection, ordered so that every question is a binary search.
pub(super) struct Feedback<'a> {
    timeline: &'a Timeline,
    side: Side,
    /// In order of arrival.
    received: Vec<Received>,
    /// The first copies of its own data, in the order of its stream: where each ends, and how
    /// many up to it are short.
    data: Vec<(Offset, u32)>,

    /// The other side's timestamps, in order.
    timestamps: OnceCell<Vec<u32>>,
}

/// A packet that reached the sender, and all that the sender knew with it.
#[derive(Clone, Copy)]
pub(super) struct Received {
    pub(super) at: Nanos,
    pub(super) index: usize,
    acked: Offset,
    edge: Offset,
}

/// What was unacknowledged at some moment.
pub(super) struct InFlight {
    pub(super) acked: Offset,
    /// The offset up to which the receive window reached.
    pub(super) edge: Offset,
    pub(super) packets: u32,
    /// The end of the one short packet among them. Nagle's algorithm never allows two.
    pub(super) only_short: Option<Offset>,
}

impl<'a> Feedback<'a> {
    pub(super) fn of(timeline: &'a Timeline, side: Side) -> Self {
        let (mut received, mut data) = (
            Vec::with_capacity(timeline.packets.len()),
            Vec::with_capacity(timeline.packets.len()),
        );
        for (index, packet) in timeline.packets.iter().enumerate() {
            match packet.arrived() {
                _ if packet.from == side => {
                    let is_new = packet.has_data() && packet.is_first_copy();
                    data.extend(is_new.then_some((packet.end, u32::from(!packet.full))));
                }
                Some(at) => received.push(Received {
                    at,
                    index,
                    acked: packet.ack,
                    edge: packet.ack + packet.window,
                }),
                None => {}
            }
        }
        received.sort_unstable_by_key(|packet| (packet.at, packet.index));
        for at in 1..received.len() {
            let (before, own) = (received[at - 1], &mut received[at]);
            (own.acked, own.edge) = (own.acked.max(before.acked), own.edge.max(before.edge));
        }
        data.sort_unstable();
        for at in 1..data.len() {
            data[at].1 += data[at - 1].1;
        }
        Self {
            timeline,
            side,
            received,
            data,

            timestamps: OnceCell::new(),
        }
    }

    /// The packets that reached the sender after `since` and by `until`, the earliest first.
    pub(super) fn between(
        &self,
        since: Nanos,
        until: Nanos,
    ) -> impl DoubleEndedIterator<Item = (Received, &'a PlacedPacket)> + Clone {
        let later = &self.received[self.count_by(since)..];
        let within = &later[..later.partition_point(|packet| packet.at <= until)];
        // Rules ask for the first or the last that fits.
        let (first, rest) = within.split_at(within.len().min(NEARBY));
        let nearby = first
            .iter()
            .chain(&rest[rest.len().saturating_sub(NEARBY)..]);
        nearby.map(|&received| (received, &self.timeline.packets[received.index]))
    }

    /// How many of the sender's data packets end by this offset.
    pub(super) fn packets_until(&self, offset: Offset) -> u32 {
        self.data.partition_point(|&(end, _)| end <= offset) as u32
    }

    /// Of the data before `next`.
    pub(super) fn in_flight(&self, moment: Nanos, next: Offset) -> InFlight {
        let known = self.known_at(moment);
        let acked = known.map_or(Offset::ZERO, |known| known.acked);
        let sent = self.packets_until(next) as usize;
        let (settled, unacked) =
            self.data[..sent].split_at(sent.min(self.packets_until(acked) as usize));
        let settled_shorts = settled.last().map_or(0, |&(_, shorts)| shorts);
        let has_one = unacked
            .last()
            .is_some_and(|&(_, shorts)| shorts == settled_shorts + 1);
        let short = unacked.get(unacked.partition_point(|&(_, shorts)| shorts == settled_shorts));
        InFlight {
            acked,
            edge: known.map_or(Offset::MAX, |known| known.edge),
            packets: unacked.len() as u32,
            only_short: short.map(|&(end, _)| end).filter(|_| has_one),
        }
    }

    /// Whether any packet of the other side's has this timestamp.
    pub(super) fn has_timestamp(&self, value: u32) -> bool {
        let values = self.timestamps.get_or_init(|| {
            let others = self.timeline.sent_by(self.side.other());
            let mut values: Vec<_> = others
                .filter_map(|(_, packet)| Some(packet.timestamps?.0))
                .collect();
            values.sort_unstable();
            values
        });
        values.binary_search(&value).is_ok()
    }

    /// Whether the capture holds any pure ACK of the other side's.
    pub(super) fn has_pure_acks(&self) -> bool {
        let mut others = self.timeline.sent_by(self.side.other());
        others.any(|(_, packet)| packet.is_empty() && packet.closes.is_none())
    }

    fn known_at(&self, moment: Nanos) -> Option<&Received> {
        self.received[..self.count_by(moment)].last()
    }

    fn count_by(&self, moment: Nanos) -> usize {
        self.received.partition_point(|packet| packet.at <= moment)
    }
}
