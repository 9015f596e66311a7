//! The datagrams of one capture, or of two that are matched and set on one clock.

use foldhash::HashMap;

use crate::base::time::Nanos;
use crate::model::{PerSide, Side};
use crate::observed::trace::{CapturedPacket, Datagram, Trace, Turn};
use crate::place::{Geometry, Marks};

pub(super) struct Log {
    /// In the order in which they passed the capture nearer to their sender. Those that no capture
    /// holds are added behind.
    pub(super) entries: Vec<Entry>,
    pub(super) turns: Vec<Turn>,
    /// From each side to the capture nearer to it.
    pub(super) gap: PerSide<Nanos>,
    /// From one capture to the other.
    pub(super) between: Nanos,
    pub(super) geometry: Geometry,
    /// How soon each side has answered other traffic.
    pub(super) other_answers: PerSide<Option<Nanos>>,
    /// Whether a side's lost datagrams had their turn on its slow link, and were lost beyond it.
    pub(super) loses_beyond_link: PerSide<bool>,
}

#[derive(Clone)]
pub(super) struct Entry {
    /// As the first capture has it, or with frame 0.
    pub(super) captured: CapturedPacket,
    pub(super) contents: Datagram,
    /// When it passed the capture nearer to its sender, and that nearer to its receiver.
    pub(super) left: Nanos,
    pub(super) came: Option<Nanos>,
    /// Only the receiver's capture has it, so `left` is not measured.
    pub(super) was_missed_leaving: bool,
    /// It may have arrived this much later.
    pub(super) doubt: Nanos,
    pub(super) is_dropped: bool,
    pub(super) marks: Marks,
    pub(super) original: Option<usize>,
    /// For each part, the first datagram that acknowledged it, and whether an earlier ACK had
    /// covered a later packet without it.
    pub(super) receipts: [Receipt; 3],
}

#[derive(Clone, Copy, Default)]
pub(super) struct Receipt {
    pub(super) by: Option<usize>,
    pub(super) was_passed_over: bool,
}

impl Log {
    pub(super) fn of(trace: &Trace) -> Self {
        Self {
            entries: Entry::all(trace).collect(),
            turns: trace.turns.clone(),
            gap: PerSide::default(),
            between: Nanos::ZERO,
            geometry: Geometry::default(),
            other_answers: trace.turnaround,
            loses_beyond_link: PerSide::default(),
        }
    }

    /// None unless some datagram of the client's is in both captures.
    pub(super) fn of_both(own: &Trace, peer: &Trace) -> Option<Self> {
        let name = |entry: &Entry| (entry.captured.from, entry.captured.fingerprint);
        let mut others: HashMap<_, _> = Entry::all(peer).map(|own| (name(&own), own)).collect();
        let pairs = Entry::all(own).map(|entry| (others.remove(&name(&entry)), entry));
        let pairs: Vec<_> = pairs.collect();
        let lags = |side: Side| {
            let own = pairs
                .iter()
                .filter(move |(_, own)| own.captured.from == side);
            own.filter_map(|(other, own)| Some(other.as_ref()?.left - own.left))
        };
        // A datagram reaches the capture nearer to its receiver later. If none of the server's got
        // through, only the server's capture has any, and the time between the two stays unknown.
        let (forth, answered) = (lags(Side::Client).min()?, lags(Side::Server).max());
        let has_answers = |trace: &Trace| trace.packets.iter().any(|own| own.from == Side::Server);
        let home = match answered {
            Some(back) if forth >= back => Side::Client,
            None if has_answers(own) == has_answers(peer) => return None,
            None if has_answers(peer) => Side::Client,
            _ => Side::Server,
        };
        // As in NTP, the quickest datagram each way is taken to have needed the same time.
        let (out, back) = match (home, answered) {
            (_, Some(_)) => (lags(home).min()?, -lags(home.other()).max()?),
            (Side::Client, None) => (forth, -forth),
            (Side::Server, None) => lags(Side::Client).max().map(|lag| (lag, -lag))?,
        };
        let (between, shift) = (((out + back) / 2).or_zero(), (out - back) / 2);

        let mut only_far: Vec<_> = others.into_values().collect();
        only_far.sort_unstable_by_key(|entry| (entry.left, entry.captured.frame));
        let only_far = only_far.into_iter().map(|far| (Some(far), None));
        let pairs = pairs.into_iter().map(|(far, own)| (far, Some(own)));
        let merged = pairs.chain(only_far).filter_map(|(far, own)| {
            let far = far.map(|far| far.shifted(shift, own.as_ref()));
            let is_home = far.as_ref().or(own.as_ref())?.captured.from == home;
            let (sent, received) = if is_home { (own, far) } else { (far, own) };
            Entry::merged(sent, received, between)
        });
        let mut entries: Vec<_> = merged.collect();
        entries.sort_by_key(|entry| entry.left);

        // Each capture knows best where its own side's flights end.
        let better =
            |(ours, theirs): (&Turn, &Turn)| if ours.from == home { *ours } else { *theirs };
        let turns = if own.turns.len() == peer.turns.len() {
            own.turns.iter().zip(&peer.turns).map(better).collect()
        } else {
            own.turns.clone()
        };
        let offset = peer.packets[0].at.since(own.packets[0].at) + shift;
        Some(Self {
            entries,
            turns,
            gap: PerSide::default(),
            between,
            other_answers: PerSide::default(),
            loses_beyond_link: PerSide::default(),
            geometry: Geometry {
                peer_clock: Some((home.other(), offset)),
                is_timed: answered.is_some(),
                ..Geometry::default()
            },
        })
    }

    pub(super) fn sent_by(
        &self,
        side: Side,
    ) -> impl DoubleEndedIterator<Item = (usize, &Entry)> + Clone {
        let entries = self.entries.iter().enumerate();
        entries.filter(move |(_, entry)| entry.captured.from == side)
    }

    /// In order.
    pub(super) fn indices_of(&self, side: Side) -> Vec<usize> {
        let mut own = Vec::with_capacity(self.entries.len());
        own.extend(self.sent_by(side).map(|(index, _)| index));
        own
    }

    /// With each datagram that was overtaken, or that no capture holds, in its place.
    pub(super) fn indices_by_departure(&self, side: Side) -> Vec<usize> {
        let mut own = self.indices_of(side);
        own.sort_by_key(|&index| self.entries[index].left);
        own
    }

    pub(super) fn has_two_captures(&self) -> bool {
        self.geometry.peer_clock.is_some()
    }

    pub(super) fn rtt(&self) -> Nanos {
        (self.gap.client + self.between + self.gap.server) * 2
    }

    /// When an answer that left at once would pass the capture nearer to that answer's sender.
    pub(super) fn answer_due(&self, asked: &Entry) -> Nanos {
        let came = asked.came.unwrap_or(asked.left + self.between);
        came + self.gap[asked.captured.from.other()] * 2
    }
}

impl Entry {
    pub(super) fn new(captured: CapturedPacket, contents: Datagram, passed: Nanos) -> Self {
        Self {
            captured,
            contents,
            left: passed,
            came: Some(passed),
            was_missed_leaving: false,
            doubt: Nanos::ZERO,
            is_dropped: false,
            marks: Marks::default(),
            original: None,
            receipts: Default::default(),
        }
    }

    fn all(trace: &Trace) -> impl Iterator<Item = Self> {
        let both = trace.packets.iter().zip(&trace.datagrams);
        let mut latest = PerSide::from_fn(|_| Nanos::MIN / 2);
        both.map(move |(packet, contents)| {
            // Equal stamps would lose the order, and leave no room for a datagram in between.
            let passed = packet.at.since(trace.packets[0].at);
            latest[packet.from] = passed.max(latest[packet.from] + Nanos(4));
            Self::new(*packet, contents.clone(), latest[packet.from])
        })
    }

    /// The second capture's entry in the terms of the first, which may have it as `own`.
    fn shifted(mut self, shift: Nanos, own: Option<&Self>) -> Self {
        self.left -= shift;
        self.captured.frame = own.map_or(0, |own| own.captured.frame);
        self.captured.at = own.map_or(self.captured.at, |own| own.captured.at);
        self
    }

    fn merged(sent: Option<Self>, received: Option<Self>, between: Nanos) -> Option<Self> {
        let came = received.as_ref().map(|received| received.left);
        let missed = received.map(|received| Self {
            left: received.left - between,
            was_missed_leaving: true,
            ..received
        });
        Some(Self {
            came,
            ..sent.or(missed)?
        })
    }

    pub(super) fn has_data(&self) -> bool {
        self.contents.has_pieces()
    }

    /// Whether an ACK or the other capture suggests that it never arrived.
    pub(super) fn seems_lost(&self) -> bool {
        let was_passed_over = self.receipts.iter().any(|own| own.was_passed_over);
        !self.marks.acknowledged && (was_passed_over || self.came.is_none())
    }

    /// Whether its sender evidently had more to send.
    pub(super) fn is_mid_message(&self) -> bool {
        self.has_data() && self.captured.has_more()
    }
}
