//! When packets reached a receiver that no capture was taken at.

use std::ops::RangeInclusive;

use super::{Evidence, NOISE, Passage, Timeline};
use crate::time::{MILLI, Nanos};
use crate::{Side, Transport};

/// An ACK that is later than this may have been delayed on purpose.
const SHORTEST_ACK_DELAY: Nanos = 35 * MILLI;
/// Linux delays by 40 ms, rounded up to its timer's granularity.
const LINUX_ACK_DELAY: RangeInclusive<Nanos> = 38 * MILLI..=52 * MILLI;
/// A host that answers within this of its ACK was waiting for the packet, not for a timer.
const PROMPT_ANSWER: Nanos = 4 * MILLI;

impl Timeline {
    /// A bare TCP ACK leaves as its packet arrives, and so dates the arrival.
    pub(super) fn place_arrivals(&mut self) {
        for passage in &mut self.passages {
            let receiver = passage.from.other();
            passage.arrived = Some(passage.passed + self.distance[receiver]);
            if self.witnessed[receiver] {
                passage.arrival = Evidence::Captured;
            }
        }
        if self.transport != Transport::Tcp {
            return;
        }
        for index in 0..self.passages.len() {
            let ack = &self.passages[index];
            let (sent, asked) = (ack.sent, ack.trigger.filter(|_| ack.data_bytes() == 0));
            let Some(asked) = asked.map(|asked| &mut self.passages[asked]) else {
                continue;
            };
            if asked.arrival == Evidence::Assumed {
                asked.arrived = asked.arrived.max(Some(sent));
                asked.arrival = Evidence::Acknowledged;
            }
        }
    }

    /// Keeps of each dated arrival what the ACK really shows, and spaces the undated ones out
    /// by the link.
    pub(super) fn settle_arrivals(&mut self) {
        let mut lateness = Vec::new();
        for side in Side::BOTH {
            let mut link_free = Nanos::MIN;
            for index in 0..self.passages.len() {
                let passage = &self.passages[index];
                let (Some(dated), true) = (passage.arrived, passage.from == side) else {
                    continue;
                };
                let earliest = passage.sent + self.one_way;
                let queue = if passage.unseen {
                    Nanos::MIN
                } else {
                    link_free
                };
                let expected = earliest.max(queue) + self.transmission(side, passage.size);
                let (arrived, doubt) = match passage.arrival {
                    Evidence::Captured => (dated, 0),
                    Evidence::Assumed => (expected.max(dated), 0),
                    Evidence::Acknowledged => self.weigh_ack(index, dated, expected),
                };
                if arrived - expected > NOISE && !passage.overtaken && passage.sent <= self.end {
                    lateness.push(arrived - expected);
                }
                if self.byte_time[side] > 0.0 && !passage.overtaken {
                    link_free = arrived;
                }
                (self.passages[index].arrived, self.passages[index].doubt) = (Some(arrived), doubt);
            }
        }
        // One late packet is an event. Several make every undated arrival uncertain.
        lateness.sort_unstable();
        if lateness.len() >= 3 {
            self.jitter = lateness[lateness.len() / 2];
        }
    }

    /// The arrival to believe for a packet whose ACK left at `dated`, and how much later it may be.
    fn weigh_ack(&self, index: usize, dated: Nanos, expected: Nanos) -> (Nanos, Nanos) {
        let passage = &self.passages[index];
        let lag = dated - expected;
        if lag < NOISE && self.byte_time[passage.from] == 0.0 {
            let least = passage.passed + self.distance[passage.from.other()];
            return (least.min(dated), 0);
        }
        if lag < SHORTEST_ACK_DELAY || passage.is_syn() || passage.overtaken {
            return (dated, 0);
        }
        // Data that a later packet released, as under Nagle's algorithm, says nothing of this one.
        let released = |data: &Passage| {
            let mut later = self
                .sent_by(passage.from)
                .filter(|(_, other)| other.sent > passage.sent + 2 * PROMPT_ANSWER);
            later.any(|(_, other)| (data.sent - other.sent - self.one_way).abs() <= PROMPT_ANSWER)
        };
        let answered = (self.sent_by(passage.from.other())).any(|(_, p)| {
            p.data_bytes() > 0 && (dated..=dated + PROMPT_ANSWER).contains(&p.sent) && !released(p)
        });
        match lag {
            _ if answered => (dated, 0),
            _ if LINUX_ACK_DELAY.contains(&lag) => (expected, 0),
            _ => (expected, lag),
        }
    }
}
