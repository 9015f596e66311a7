//! Walks one transfer at a time backwards, from its arrival to the transfer that asked for it.

use super::charges::{Charge, Charges};
use super::turns::Turns;
use crate::base::thresholds::SCHEDULING;
use crate::base::time::Nanos;
use crate::model::{Doubt, Side};
use crate::place::{BACK_TO_BACK, Basis, Timeline};
use crate::sender::{Course, Event, PathReasons, Reason, SenderReplay, Transfer, Wait};

/// Every step of the critical path, the latest first, and how many round trips a window cost.
pub(super) fn back_through(
    timeline: &Timeline,
    replay: &dyn SenderReplay,
    reasons: PathReasons,
) -> (Vec<Charge>, u32) {
    let mut walk = Walk {
        timeline,
        replay,
        reasons,
        charges: Charges::default(),
        number: 0,
        sender: Side::Client,
        cursor: timeline.end,
        floor: Nanos::ZERO,
        turns: Turns::default(),
        early_drops: None,
    };
    let (mut path, mut window_rounds) = (Vec::with_capacity(24), 0);
    for (number, transfer) in replay.transfers().iter().enumerate().rev() {
        window_rounds += walk.transfer(number, transfer);
        path.extend(walk.charges.drain());
    }
    walk.floor = Nanos::ZERO;
    walk.charge(&unseen(0), Nanos::ZERO);
    path.extend(walk.charges.drain());
    (path, window_rounds)
}

fn unseen(packet: usize) -> Wait {
    Wait::new(Reason::Undecided(Doubt::Unseen), &[packet])
}

struct Walk<'a> {
    timeline: &'a Timeline,
    replay: &'a dyn SenderReplay,
    reasons: PathReasons<'a>,
    /// Of the transfer at hand.
    charges: Charges,
    number: usize,
    sender: Side,
    /// Everything after `cursor` is charged, and the transfer at hand goes back to `floor`.
    cursor: Nanos,
    floor: Nanos,
    turns: Turns,
    /// What was dropped before this time would have used the link during a stall, at no cost.
    /// The wait says why it had to be sent again.
    early_drops: Option<(Nanos, Wait)>,
}

impl Walk<'_> {
    /// Returns the round trips that a window cost it.
    fn transfer(&mut self, number: usize, transfer: &Transfer) -> u32 {
        (self.number, self.sender) = (number, transfer.from);
        self.floor = transfer.asked.or_zero();
        // Only a capture whose last flight is missing leaves time after it.
        self.charge(&unseen(transfer.completed_by), transfer.completed);
        match self.replay.course(number) {
            Course::Modelled(shares, rounds) => {
                let mut start = transfer.completed;
                for (wait, time) in shares {
                    start -= time;
                    self.charge(&wait, start);
                }
                let host = Wait::new(Reason::Host(transfer.from), &[transfer.firsts[0]]);
                self.pause(&host, self.floor);
                if self.charges.has_window_wait() {
                    rounds
                } else {
                    0
                }
            }
            Course::Followed(without_loss) => {
                // Away from the client, the clock starts when the first packet has come some way.
                if transfer.firsts != [transfer.completed_by] {
                    self.floor = transfer.asked;
                }
                self.turns = Turns::of(self.timeline, transfer);
                let unchanged = without_loss
                    .as_ref()
                    .filter(|clean| clean.on_link.is_none());
                self.early_drops = unchanged.and_then(|clean| {
                    Some((self.turns.busy_since(clean.last.0)?, clean.setback.clone()))
                });
                if let Some((last, cleared)) = without_loss.as_ref().map(|clean| clean.last) {
                    // The recovery counts only from when the transfer would have been on its way.
                    let floor = self.floor;
                    self.floor = floor.max(cleared);
                    self.follow(transfer, transfer.completed_by);
                    self.floor = floor;
                    self.follow(transfer, last);
                } else {
                    self.follow(transfer, transfer.completed_by);
                }
                self.charges.leave_out((-self.cursor).or_zero());
                self.cursor = self.cursor.or_zero();
                self.charges.window_rounds(self.timeline, without_loss)
            }
        }
    }

    /// Charges the time from `start` to the cursor. This is the only place that moves the cursor
    /// back, so no time is in two causes or in two findings.
    fn charge(&mut self, wait: &Wait, start: Nanos) {
        let start = start.max(self.floor).min(self.cursor);
        self.charges
            .add(wait, self.cursor - start, self.number, self.sender);
        self.cursor = start;
    }

    /// Charges a wait since `start` that no arrival ended.
    fn pause(&mut self, wait: &Wait, start: Nanos) {
        let transfers = self.replay.transfers();
        let question = self.number.checked_sub(1).map(|before| &transfers[before]);
        match question.filter(|question| wait.reason == Reason::Host(question.from.other())) {
            Some(question) => self.reaction(wait, start, question.completed_by, question.completed),
            None => self.charge(wait, start),
        }
    }

    /// Charges a host's pause since `start`, which follows a packet that `arrived` then.
    ///
    /// Rule: if that packet may have arrived later than assumed, the start of the pause is in doubt.
    /// Evidence: an ACK that may have been delayed, or jitter on other packets.
    fn reaction(&mut self, wait: &Wait, start: Nanos, packet: usize, arrived: Nanos) {
        let (geometry, asked) = (&self.timeline.geometry, &self.timeline.packets[packet]);
        let host = asked.from.other();
        let is_dated = !asked.fate.rests_on(Basis::Assumed)
            && (geometry.captured_at[host] || geometry.clocked[host]);
        let jitter = if is_dated {
            Nanos::ZERO
        } else {
            self.timeline.jitter
        };
        self.charge(wait, start.max(arrived + asked.doubt + jitter));
        let sender = std::mem::replace(&mut self.sender, asked.from);
        let doubt = Wait::new(Reason::Undecided(Doubt::QueueOrHost), &[packet]);
        self.charge(&doubt, start);
        self.sender = sender;
    }

    /// Follows what released each packet, from the arrival of the `last` one.
    fn follow(&mut self, transfer: &Transfer, last: usize) {
        let timeline = self.timeline;

        let mut journey = Wait::new(self.reasons.crossing(transfer.asked), &[last]);
        let mut index = self.crossing(last, &journey);
        // Every step moves to an earlier packet; the bound is for damaged captures.
        for _ in 0..4 * timeline.packets.len() {
            if self.cursor <= self.floor {
                return;
            }
            let release = self.replay.release(self.number, index);
            match release.after {
                Event::Question => {
                    self.pause(release.wait.as_ref().unwrap_or(&journey), self.floor)
                }
                Event::Departure(before) => {
                    let wait = release.wait.as_ref().unwrap_or(&journey);
                    // The receiver's timer only lengthens the wait for its answer.
                    if timeline.packets[index].from == transfer.from {
                        self.charges.begin_round();
                    }
                    self.pause(wait, timeline.packets[before].sent);
                    index = before;
                }
                Event::Arrival {
                    packet,
                    journey: new,
                } => {
                    if let Some(new) = new {
                        self.charges.begin_round();
                        journey = new;
                    }
                    let arrived = timeline.packets[packet].arrived().unwrap_or(self.floor);
                    match &release.wait {
                        Some(wait) if matches!(wait.reason, Reason::Host(_)) => {
                            self.reaction(wait, arrived, packet, arrived);
                        }
                        wait => self.charge(wait.as_ref().unwrap_or(&journey), arrived),
                    }
                    index = self.crossing(packet, &journey);
                }
            }
        }
        self.charge(&unseen(index), self.floor);
    }

    /// Rule: time on the link is a drop's if, but for that drop, the flight would not have waited for
    /// it: that of an ACK during the recovery, and that of a retransmission from an earlier round.
    fn link_wait(&self, index: usize, last: usize, journey: &Wait) -> Wait {
        let (packets, packet) = (&self.timeline.packets, &self.timeline.packets[index]);
        if packet.from != self.sender && journey.reason == Reason::Drop {
            return journey.clone();
        }
        match packet.original.zip(self.early_drops.as_ref()) {
            Some((dropped, (before, why)))
                if packets[dropped].is_dropped()
                    && packets[dropped].sent + SCHEDULING < *before =>
            {
                match why.reason {
                    Reason::ShrunkWindow => Wait::new(Reason::Drop, &[dropped, index]),
                    _ => why.clone(),
                }
            }
            _ => Wait::new(Reason::SlowLink, &[index, last]),
        }
    }

    /// Charges a packet from its arrival back to its departure, with the path's least delay going
    /// to `journey`. On a busy link the path runs through the packets ahead of it. Returns the
    /// packet at whose departure the cursor stands.
    fn crossing(&mut self, last: usize, journey: &Wait) -> usize {
        let (timeline, one_way) = (self.timeline, self.timeline.geometry.one_way);
        let packet = &timeline.packets[last];
        let mut cleared = packet.arrived().map_or(packet.sent, |at| at - one_way);
        // The least delay is charged first, so that a capture at the sender cuts it off.
        if journey.reason == Reason::Propagation && timeline.geometry.link_doubt.is_positive() {
            let doubt = Wait::new(Reason::Undecided(Doubt::PathOrLink), &[last]);
            self.charge(&doubt, cleared + one_way - timeline.geometry.link_doubt);
        }
        self.charge(journey, cleared);
        let mut place = self.turns.place_of(last);
        if let Some(place) = place {
            cleared = self.turns.at(place).0;
            let delay = self.reasons.delay(packet.marks.overtaken);
            self.charge(&Wait::new(delay, &[last]), cleared);
        }
        let mut index = last;
        loop {
            let packet = &timeline.packets[index];
            place = place.and_then(|place| self.turns.ahead_of(place));
            let ahead = place.map(|place| self.turns.at(place));
            let entered = ahead.map_or(packet.sent, |(passed, _)| passed);
            let own = timeline.byte_time[packet.from].of(packet.size);
            // What the estimate of the rate misses is still the link's.
            let start = if self.cursor - entered <= own * BACK_TO_BACK {
                entered
            } else {
                self.cursor - own
            };
            let start = start.max(cleared - own * BACK_TO_BACK);
            if start < self.cursor {
                self.charge(&self.link_wait(index, last, journey), start);
            }
            let delay = self.reasons.delay(packet.marks.overtaken);
            self.charge(&Wait::new(delay, &[index]), entered);
            match ahead {
                Some(ahead) => (cleared, index) = ahead,
                None => return index,
            }
        }
    }
}
