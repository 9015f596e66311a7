//! Two captures of one connection, matched packet by packet and set on one clock.

use super::{Evidence, NOISE, Passage, Timeline};
use crate::time::Nanos;
use crate::{PerSide, Side, Transport, Vantage};

/// For each passage in its sender's capture, the same one in its receiver's.
type Matches = Vec<Option<usize>>;

impl Timeline {
    /// Takes each side's packets from the capture nearer to it, and their arrivals from the other.
    pub(super) fn join(&mut self, mut peer: Timeline) {
        let lean = |timeline: &Timeline| timeline.distance.client - timeline.distance.server;
        let home = if lean(self) <= lean(&peer) {
            Side::Client
        } else {
            Side::Server
        };
        if self.transport == Transport::Quic {
            // Only applications answer in QUIC, and a busy one would make its capture seem far away.
            (self.witnessed[home], peer.witnessed[home.other()]) = (true, true);
        }
        let views = PerSide::from_fn(|side| if side == home { &*self } else { &peer });
        let mut matches =
            PerSide::from_fn(|side| match_unique(side, views[side], views[side.other()]));
        let least = PerSide::from_fn(|side| {
            least_transit(&matches[side], views[side], views[side.other()])
        });
        let (Some(out), Some(back)) = (least[home], least[home.other()]) else {
            return;
        };
        // As in NTP, the quickest packet each way is taken to have needed the same time.
        let (one_way, shift) = (((out + back) / 2).max(0), (out - back) / 2);
        for (side, least) in [(home, out), (home.other(), back)] {
            match_repeated(
                side,
                views[side],
                views[side.other()],
                least,
                &mut matches[side],
            );
        }
        let passages = merge(views, &matches, home, shift);
        let ending = self.passages[self.last].packet;
        let is_ending = |p: &Passage| p.frame == ending.frame;
        let Some(last) = passages.iter().rposition(is_ending) else {
            return;
        };

        if self.turns.len() == peer.turns.len() {
            let theirs = self.turns.iter_mut().zip(&peer.turns);
            theirs
                .filter(|(_, turn)| turn.from != home)
                .for_each(|(ours, turn)| *ours = *turn);
        }
        let away = home.other();
        let offset = (peer.origin - self.origin) + shift;
        (self.passages, self.last, self.one_way) = (passages, last, one_way);
        (self.peer_offset, self.clock_offset[away]) = (Some(offset), offset);
        (self.witnessed[away], self.clocked[away]) = (peer.witnessed[away], peer.clocked[away]);
        self.segment[away] = peer.segment[away];
        self.delay_known |= self.witnessed.client && self.witnessed.server;
        if self.witnessed[home] && self.vantage != Some(Vantage::Local) {
            self.distance = PerSide::from_fn(|side| if side == home { 0 } else { one_way });
            self.vantage = Some(if home == Side::Client {
                Vantage::Client
            } else {
                Vantage::Server
            });
        }
    }
}

/// Whether two captured packets can be the same one. Offload may have cut them differently.
fn can_be_same(transport: Transport, sent: &Passage, received: &Passage) -> bool {
    sent.mark == received.mark
        && !received.unseen
        && match transport {
            Transport::Quic => true,
            Transport::Tcp if sent.is_empty() => {
                received.is_empty() && (sent.ack, sent.sack) == (received.ack, received.sack)
            }
            Transport::Tcp => received.carries(sent.end - 1),
        }
}

/// Matches the packets that were sent only once.
fn match_unique(side: Side, sender: &Timeline, receiver: &Timeline) -> Matches {
    let mut matches = vec![None; sender.passages.len()];
    let repeats: Vec<_> = sender
        .sent_by(side)
        .filter(|(_, p)| p.repeats.is_some())
        .collect();
    let received: Vec<_> = receiver.sent_by(side).collect();
    let mut next = 0;
    for (index, sent) in sender.sent_by(side).filter(|(_, passage)| !passage.unseen) {
        if sender.transport == Transport::Tcp
            && repeats.iter().any(|(_, repeat)| repeat.overlaps(sent))
        {
            continue;
        }
        // Most packets follow the last match, so the search starts there.
        let mut order = (next..received.len()).chain((0..next).rev());
        if let Some(at) = order.find(|&at| can_be_same(sender.transport, sent, received[at].1)) {
            (matches[index], next) = (Some(received[at].0), at + 1);
        }
    }
    matches
}

/// The least time from sending to arrival, which includes the clocks' difference. Bare ACKs
/// without timestamps look alike, so they do not count.
fn least_transit(matches: &Matches, sender: &Timeline, receiver: &Timeline) -> Option<Nanos> {
    let pairs = sender.passages.iter().zip(matches);
    let transits = pairs
        .filter(|(sent, _)| !sent.is_empty() || sent.mark != 0)
        .filter_map(|(sent, at)| {
            let receiver_side = sent.from.other();
            let arrived = receiver.passages[(*at)?].passed + gap(receiver, receiver_side);
            Some(arrived - (sent.passed - gap(sender, sent.from)))
        });
    transits.min()
}

/// How far a capture is from the side that it stands for.
fn gap(timeline: &Timeline, side: Side) -> Nanos {
    if timeline.witnessed[side] {
        0
    } else {
        timeline.distance[side]
    }
}

/// Each received copy of repeated data is the latest one that was sent in time for it.
fn match_repeated(
    side: Side,
    sender: &Timeline,
    receiver: &Timeline,
    least: Nanos,
    matches: &mut Matches,
) {
    if sender.transport == Transport::Quic || sender.sent_by(side).all(|(_, p)| p.repeats.is_none())
    {
        return;
    }
    for (at, received) in receiver
        .sent_by(side)
        .filter(|(_, passage)| !passage.is_empty())
    {
        let arrived = received.passed + gap(receiver, side.other());
        let copy = sender.sent_by(side).rev().find(|&(index, sent)| {
            matches[index].is_none()
                && !sent.unseen
                && !sent.is_empty()
                && can_be_same(Transport::Tcp, sent, received)
                && sent.sent + least <= arrived + NOISE + sender.one_way
        });
        if let Some((index, _)) = copy {
            matches[index] = Some(at);
        }
    }
}

/// Both sides' passages on the clock of the capture at `home`, whose frame numbers they keep.
fn merge(
    views: PerSide<&Timeline>,
    matches: &PerSide<Matches>,
    home: Side,
    shift: Nanos,
) -> Vec<Passage> {
    let to_home = |side: Side| if side == home { 0 } else { -shift };
    let mut place = PerSide::from_fn(|side| vec![None; views[side].passages.len()]);
    let mut count = 0;
    for side in Side::BOTH {
        for (index, _) in views[side].sent_by(side) {
            place[side][index] = Some(count);
            if let Some(at) = matches[side][index] {
                place[side.other()][at] = Some(count);
            }
            count += 1;
        }
    }
    let mut passages = Vec::with_capacity(count);
    for side in Side::BOTH {
        let (sender, receiver) = (views[side], views[side.other()]);
        for (index, &own) in sender.sent_by(side) {
            let received = matches[side][index].map(|at| &receiver.passages[at]);
            let mut passage = Passage {
                trigger: own.trigger.and_then(|at| place[side][at]),
                repeats: own.repeats.and_then(|at| place[side][at]),
                passed: own.passed + to_home(side),
                sent: own.sent + sender.distance[side] - gap(sender, side) + to_home(side),
                arrived: own.arrived.map(|arrived| arrived + to_home(side)),
                ..own
            };
            if side != home {
                passage.packet.frame = received.map_or(0, |received| received.frame);
            }
            match received {
                Some(received) if received.premature && received.arrived.is_none() => {
                    passage.arrived = None
                }
                Some(received) => {
                    let arrived = received
                        .arrived
                        .filter(|_| !receiver.witnessed[side.other()]);
                    let passed = received.passed + gap(receiver, side.other());
                    passage.arrived = Some(arrived.unwrap_or(passed) + to_home(side.other()));
                    passage.arrival = if arrived.is_some() {
                        received.arrival
                    } else {
                        Evidence::Captured
                    };
                    passage.overtaken = received.overtaken;
                }
                None if was_dropped(index, &own, sender, receiver) => passage.arrived = None,
                None if passage.arrival == Evidence::Captured => {
                    passage.arrival = Evidence::Assumed
                }
                None => {}
            }
            passages.push(passage);
        }
    }
    passages
}

/// Data that the receiver's capture lacks was dropped if it was sent again. Otherwise that
/// capture missed it, unless repeats cannot be recognised, as in QUIC without keys.
fn was_dropped(index: usize, passage: &Passage, sender: &Timeline, receiver: &Timeline) -> bool {
    let mut later = sender.sent_by(passage.from).filter(|&(at, _)| at != index);
    let repeated = later.any(|(_, other)| {
        other.repeats.is_some() && other.sent > passage.sent && other.overlaps(passage)
    });
    let unreadable = receiver.transport == Transport::Quic && passage.unfinished.is_none();
    !passage.is_empty() && (repeated || unreadable && passage.sent < sender.end - sender.rtt())
}
