//! Two captures of one connection, matched packet by packet and set on one clock.

use super::packet::EstimatedPacket;
use super::view::View;
use super::{Basis, Fate, Geometry};
use crate::base::coverage::Coverage;
use crate::base::limits::NEARBY;
use crate::base::thresholds::SCHEDULING;
use crate::base::time::Nanos;
use crate::model::{PerSide, Side, Vantage};
use crate::observed::trace::{ByOffset, Turn};

/// For each packet in its sender's capture, the same one in its receiver's.
type Matches = Vec<Option<usize>>;

/// A capture, as the one that stands for a side.
#[derive(Clone, Copy)]
struct End<'a> {
    view: &'a View,
    side: Side,
    is_at_host: bool,
}

impl View {
    /// Takes each side's packets from the capture nearer to it, and their arrivals from the other.
    /// None unless some packet each way is in both.
    pub(super) fn joined_with(&self, peer: &Self) -> Option<Self> {
        let lean = |view: &Self| view.geometry.distance.client - view.geometry.distance.server;
        let home = if lean(self) <= lean(peer) {
            Side::Client
        } else {
            Side::Server
        };
        let away = home.other();
        let ends = PerSide::from_fn(|side| End::new(if side == home { self } else { peer }, side));
        let mut matches = PerSide::from_fn(|side| ends[side].match_unique(ends[side.other()]));
        let least = |side: Side| ends[side].least_transit(ends[side.other()], &matches[side]);
        let (out, back) = (least(home)?, least(away)?);
        for (side, least) in [(home, out), (away, back)] {
            ends[side].match_retransmitted(ends[side.other()], least, &mut matches[side]);
        }
        // As in NTP, the quickest packet each way is taken to have needed the same time.
        let (one_way, shift) = (((out + back) / 2).or_zero(), (out - back) / 2);
        let packets = merge(ends, &matches, home, shift);
        let ending = self.packets[self.last].frame;

        let mut geometry = Geometry {
            one_way,
            captured_at: PerSide::from_fn(|side| ends[side].is_at_host),
            clocked: PerSide::from_fn(|side| ends[side].view.geometry.clocked[side]),
            peer_clock: Some((away, peer.origin.since(self.origin) + shift)),
            ..self.geometry
        };
        geometry.is_timed |= geometry.captured_at.client && geometry.captured_at.server;
        if geometry.captured_at[home] && geometry.vantage != Some(Vantage::Local) {
            geometry.distance =
                PerSide::from_fn(|side| if side == home { Nanos::ZERO } else { one_way });
            geometry.vantage = Some(if home == Side::Client {
                Vantage::Client
            } else {
                Vantage::Server
            });
        }
        // Each capture knows best where its own side's flights end.
        let better =
            |(ours, theirs): (&Turn, &Turn)| if theirs.from == away { *theirs } else { *ours };
        Some(Self {
            last: packets.iter().rposition(|packet| packet.frame == ending)?,
            packets,
            turns: match self.turns.len() == peer.turns.len() {
                true => self.turns.iter().zip(&peer.turns).map(better).collect(),
                false => self.turns.clone(),
            },
            segment: PerSide::from_fn(|side| ends[side].view.segment[side]),
            geometry,
            ..*self
        })
    }
}

impl<'a> End<'a> {
    fn new(view: &'a View, side: Side) -> Self {
        Self {
            view,
            side,
            is_at_host: view.geometry.captured_at[side],
        }
    }

    /// How far the capture is from the side that it stands for.
    fn gap(self) -> Nanos {
        if self.is_at_host {
            Nanos::ZERO
        } else {
            self.view.geometry.distance[self.side]
        }
    }

    fn can_be_same(self, sent: &EstimatedPacket, received: &EstimatedPacket) -> bool {
        // Offload may have cut the two differently.
        let has_same_content = if sent.is_empty() {
            received.is_empty() && (sent.ack, sent.sack) == (received.ack, received.sack)
        } else {
            received.carries(sent.end.previous())
        };
        sent.fingerprint == received.fingerprint
            && !sent.marks.unseen
            && !received.marks.unseen
            && has_same_content
    }

    /// Matches this side's packets that cannot be taken for a copy of themselves.
    fn match_unique(self, receiver: Self) -> Matches {
        let mut repeated = Coverage::default();
        for (_, copy) in self.view.sent_by(self.side) {
            if copy.original.is_some() {
                repeated.add(copy.offsets());
            }
        }
        let received: Vec<_> = receiver.view.sent_by(self.side).collect();
        let (mut matches, mut next) = (vec![None; self.view.packets.len()], 0);
        for (index, sent) in self.view.sent_by(self.side) {
            if repeated.has_any(sent.offsets()) {
                continue;
            }
            // Most packets follow the last match, so the search starts there.
            let mut order = (next..received.len())
                .take(NEARBY)
                .chain((0..next).rev().take(NEARBY));
            if let Some(at) = order.find(|&at| self.can_be_same(sent, received[at].1)) {
                (matches[index], next) = (Some(received[at].0), at + 1);
            }
        }
        matches
    }

    /// The least time from sending to arrival, which includes the clocks' difference. Pure ACKs
    /// without timestamps look alike, so they do not count.
    fn least_transit(self, receiver: Self, matches: &Matches) -> Option<Nanos> {
        let pairs = self.view.packets.iter().zip(matches);
        let distinct = pairs.filter(|(sent, _)| !sent.is_empty() || sent.fingerprint != 0);
        let transit = |(sent, at): (&EstimatedPacket, &Option<usize>)| {
            let arrived = receiver.view.packets[(*at)?].passed + receiver.gap();
            Some(arrived - (sent.passed - self.gap()))
        };
        distinct.filter_map(transit).min()
    }

    /// Rule: each received copy of repeated data is the latest one that was sent in time for it.
    fn match_retransmitted(self, receiver: Self, least: Nanos, matches: &mut Matches) {
        let has_retransmissions = self
            .view
            .sent_by(self.side)
            .any(|(_, packet)| packet.original.is_some());
        if !has_retransmissions {
            return;
        }
        let by_offset = &self.by_offset();
        for (at, received) in receiver.view.sent_by(self.side) {
            let latest =
                received.passed + receiver.gap() + SCHEDULING + self.view.geometry.one_way - least;
            let copies = by_offset.overlapping(received.offsets()).filter(|&index| {
                let sent = &self.view.packets[index];
                matches[index].is_none()
                    && self.can_be_same(sent, received)
                    && sent.left_by <= latest
            });
            if let Some(index) = copies.max().filter(|_| !received.is_empty()) {
                matches[index] = Some(at);
            }
        }
    }

    /// Rule: data that the receiver's capture lacks was dropped if it was sent again. Otherwise that
    /// capture missed it.
    fn was_dropped(self, packet: &EstimatedPacket, by_offset: &ByOffset) -> bool {
        let mut copies = by_offset
            .overlapping(packet.offsets())
            .map(|at| &self.view.packets[at]);
        !packet.is_empty()
            && copies.any(|copy| copy.original.is_some() && copy.left_by > packet.left_by)
    }

    fn by_offset(self) -> ByOffset {
        let mut both = ByOffset::of(self.view.packets.iter().map(|packet| &packet.captured));
        std::mem::take(&mut both[self.side])
    }

    /// What this capture says of a packet that it holds, on its own clock.
    fn arrival_of(self, received: &EstimatedPacket) -> Fate {
        match received.fate {
            Fate::Dropped if received.marks.ignored => Fate::Dropped,
            arrived @ Fate::Arrived(..) if !self.is_at_host => arrived,
            _ => Fate::Arrived(received.passed + self.gap(), Basis::Captured),
        }
    }
}

/// Both sides' packets on the clock of the capture at `home`, whose frame numbers they keep.
fn merge(
    ends: PerSide<End>,
    matches: &PerSide<Matches>,
    home: Side,
    shift: Nanos,
) -> Vec<EstimatedPacket> {
    let to_home = |side: Side| if side == home { Nanos::ZERO } else { -shift };
    // For each capture's packets, their indices in the result.
    let mut merged = PerSide::from_fn(|side| vec![None; ends[side].view.packets.len()]);
    let own = |side: Side| {
        ends[side]
            .view
            .sent_by(side)
            .map(move |(index, _)| (side, index))
    };
    for (place, (side, index)) in own(Side::Client).chain(own(Side::Server)).enumerate() {
        merged[side][index] = Some(place);
        if let Some(at) = matches[side][index] {
            merged[side.other()][at] = Some(place);
        }
    }
    let mut packets = Vec::new();
    for side in Side::BOTH {
        let (sender, receiver, by_offset) =
            (ends[side], ends[side.other()], ends[side].by_offset());
        for (index, own) in sender.view.sent_by(side) {
            let received = matches[side][index].map(|at| &receiver.view.packets[at]);
            let fate = match (received, own.fate.map_arrival(|at| at + to_home(side))) {
                (Some(received), _) => receiver
                    .arrival_of(received)
                    .map_arrival(|at| at + to_home(side.other())),
                (None, _) if sender.was_dropped(own, &by_offset) => Fate::Dropped,
                (None, Fate::Arrived(at, Basis::Captured)) => Fate::Arrived(at, Basis::Assumed),
                (None, inferred) => inferred,
            };
            let mut packet = EstimatedPacket {
                answers: own.answers.and_then(|at| merged[side][at]),
                original: own.original.and_then(|at| merged[side][at]),
                passed: own.passed + to_home(side),
                left_by: own.left_by + sender.view.geometry.distance[side] - sender.gap()
                    + to_home(side),
                fate,
                ..*own
            };
            packet.marks.overtaken = received.unwrap_or(own).marks.overtaken;
            packet.marks.ignored = received.unwrap_or(own).marks.ignored;
            if side != home {
                packet.captured.frame = received.map_or(0, |received| received.frame);
            }
            packets.push(packet);
        }
    }
    packets
}
