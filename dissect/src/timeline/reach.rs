//! Which packet each acknowledgement answers, and so how far the capture is from each end.

use super::{NOISE, Passage, Timeline};
use crate::time::{MICRO, MILLI, Nanos};
use crate::{PerSide, Side, Transport, Vantage};

/// The least time from a packet passing towards one side until its answer passes back.
#[derive(Clone, Copy, Default)]
pub(super) struct Reach {
    pub(super) least: Option<Nanos>,
    /// Some answer came from the transport itself, and so held no application's time.
    prompt: bool,
}

impl Timeline {
    /// Sets triggers, distances and send times.
    pub(super) fn locate(&mut self) {
        let undecided = self.link_answers();
        self.see_through_relay();
        let mut reach = self.reach();
        self.decide_answers(&undecided, reach);
        self.place(reach);
        if self.read_clocks(reach) {
            // The clocks tell how long each answer queued on its way back.
            reach = self.reach();
            self.place(reach);
        }
        for passage in &mut self.passages {
            passage.sent -= self.distance[passage.from];
        }
        if self.transport == Transport::Quic {
            self.assume_acknowledgements();
        }
    }

    /// Links each ACK to its packet. Returns the ACKs, each with an offset, that several fit.
    fn link_answers(&mut self) -> Vec<(usize, u32)> {
        let mut undecided = Vec::new();
        let (mut acked, mut sacked) = (PerSide::<u32>::default(), PerSide::<u32>::default());
        let repeated = self
            .passages
            .iter()
            .any(|passage| passage.repeats.is_some());
        for index in 0..self.passages.len() {
            let ack = self.passages[index].packet;
            if let Some((answered, _)) = ack.answers {
                self.passages[index].trigger = Some(answered as usize);
                continue;
            }
            let (had, highest) = (acked[ack.from], sacked[ack.from]);
            let offset = match ack.sack.filter(|_| ack.duplicate_sack().is_none()) {
                _ if ack.ack > had && highest > had => Some(had),
                Some((_, right)) if right > highest => Some(right - 1),
                _ if ack.ack > had => Some(ack.ack - 1),
                _ => None,
            };
            acked[ack.from] = had.max(ack.ack);
            sacked[ack.from] = highest.max(ack.sack.map_or(0, |(_, right)| right));
            let Some(offset) = offset else {
                continue;
            };
            let mut carriers = self.carriers(index, offset);
            let (latest, earlier) = (carriers.next(), repeated.then(|| carriers.next()).flatten());
            drop(carriers);
            let is_unclear = |(latest, earlier): (usize, usize)| {
                !ack.echoes(&self.passages[latest], &self.passages[earlier])
            };
            // RFC 6298 §3: a range that went out twice cannot be timed by its ACK alone.
            if latest.zip(earlier).is_some_and(is_unclear) {
                undecided.push((index, offset));
            } else {
                self.passages[index].trigger = latest;
            }
        }
        undecided
    }

    /// The earlier packets of the other side that carry `offset`, latest first.
    fn carriers(&self, ack: usize, offset: u32) -> impl Iterator<Item = usize> + '_ {
        let from = self.passages[ack].from.other();
        (0..ack)
            .rev()
            .filter(move |&i| self.passages[i].from == from && self.passages[i].carries(offset))
    }

    /// The NAT of a virtual machine, or a proxy, may pass the SYN on and yet acknowledge data
    /// itself. Its ACKs then come far sooner than the SYN-ACK did, and than any data does.
    fn see_through_relay(&mut self) {
        let delay = |answer: &Passage| Some(answer.passed - self.passages[answer.trigger?].passed);
        let answers = || self.sent_by(Side::Server).map(|(_, passage)| passage);
        let Some(path) = answers()
            .find(|p| p.is_syn())
            .and_then(delay)
            .filter(|&path| path > 5 * MILLI)
        else {
            return;
        };
        let quickest_ack = answers()
            .filter(|passage| passage.is_empty())
            .filter_map(delay)
            .min();
        let hello = self
            .sent_by(Side::Client)
            .find(|(_, passage)| passage.data_bytes() > 0);
        let reply = self
            .sent_by(Side::Server)
            .find(|(_, passage)| passage.data_bytes() > 0);
        let (Some(ack), Some((asked, hello)), Some((answer, reply))) = (quickest_ack, hello, reply)
        else {
            return;
        };
        if ack * 10 > path || reply.passed - hello.passed < path / 2 {
            return;
        }
        self.relayed = true;
        for passage in self
            .passages
            .iter_mut()
            .filter(|p| p.from == Side::Server && !p.is_syn())
        {
            passage.trigger = None;
        }
        self.passages[answer].trigger = Some(asked);
    }

    /// Of several copies, an ACK answers the latest one that had time to draw it.
    fn decide_answers(&mut self, undecided: &[(usize, u32)], reach: PerSide<Reach>) {
        for &(index, offset) in undecided {
            let ack = &self.passages[index];
            let least = reach[ack.from].least.unwrap_or(0);
            let latest = ack.passed - least + (least / 4).min(8 * NOISE);
            let in_time = self
                .carriers(index, offset)
                .find(|&i| self.passages[i].passed <= latest);
            self.passages[index].trigger = in_time.or(self.carriers(index, offset).last());
        }
    }

    fn reach(&self) -> PerSide<Reach> {
        let mut reach = PerSide::<Reach>::default();
        for answer in &self.passages {
            let Some(asked) = answer.trigger.map(|index| &self.passages[index]) else {
                continue;
            };
            let held = answer.answers.map_or(0, |(_, held)| held);
            let sample = answer.sent - asked.passed - held;
            if asked.epoch != answer.epoch || sample < 0 {
                continue;
            }
            let side = &mut reach[answer.from];
            side.least = Some(side.least.map_or(sample, |least| least.min(sample)));
            side.prompt |= self.is_prompt(answer) || sample < 300 * MICRO;
        }
        reach
    }

    /// QUIC has no kernel to answer for it, so its least sample is the best that there is.
    fn is_prompt(&self, answer: &Passage) -> bool {
        self.transport == Transport::Quic || answer.data_bytes() == 0
    }

    fn place(&mut self, reach: PerSide<Reach>) {
        /// Within this, an answer's delay is the host's own stack and no path at all.
        const LOCAL: Nanos = 100 * MICRO;
        let least = PerSide::from_fn(|side| reach[side].least.unwrap_or(0));
        let is_near = |side: Side| {
            let (this, other) = (least[side], least[side.other()]);
            other > LOCAL
                && (this * 4 < other && this < 500 * MICRO || this * 10 < other && this < 3 * MILLI)
        };
        let vantage = match (is_near(Side::Client), is_near(Side::Server)) {
            (true, _) => Vantage::Client,
            (_, true) => Vantage::Server,
            _ if least.client.max(least.server) <= LOCAL => Vantage::Local,
            _ => Vantage::Between,
        };
        self.witnessed = PerSide::from_fn(|side| vantage == Vantage::Local || is_near(side));
        self.distance = PerSide::from_fn(|side| if is_near(side) { 0 } else { least[side] / 2 });
        self.one_way = self.distance.client + self.distance.server;
        let sampled = reach.client.least.is_some() && reach.server.least.is_some();
        self.vantage = sampled.then_some(vantage);
        self.delay_known = sampled && reach.client.prompt && reach.server.prompt;
    }

    /// A QUIC packet whose ACK frames are unreadable has heard all that could have reached it.
    fn assume_acknowledgements(&mut self) {
        for index in 0..self.passages.len() {
            let Passage {
                packet,
                sent,
                trigger,
                ..
            } = self.passages[index];
            let reached = sent - self.distance[packet.from] * 9 / 10;
            let heard = |&i: &usize| {
                let other = &self.passages[i];
                other.from != packet.from && !other.is_empty() && other.passed <= reached
            };
            let trigger = trigger.or_else(|| (0..index).rev().find(heard));
            let ack = (0..index).filter(heard).map(|i| self.passages[i].end).max();
            self.passages[index].trigger = trigger;
            self.passages[index].packet.ack = ack.unwrap_or(0);
        }
    }
}
