//! The final times, with late arrivals at a far receiver and a slow link allowed for.

use super::PROMPT;
use super::answers::{Exchange, Link};
use super::link::Links;
use super::log::{Entry, Log};
use crate::base::limits::NEARBY;
use crate::base::time::Nanos;
use crate::model::{PerSide, Side};
use crate::observed::trace::Trace;
use crate::place::{Basis, Fate, Geometry, PlacedPacket, Timeline};

/// One late packet is an event, and this many are jitter. A judgement.
const JITTER_PACKETS: usize = 3;

impl Log {
    /// Rule: the path keeps its order, so when all of a flight is answered late, the far host was
    /// slow. A datagram that is acknowledged later than its successors was delayed by the network.
    pub(super) fn date_arrivals(&mut self, exchanges: &[Exchange]) {
        for side in Side::BOTH {
            if self.geometry.captured_at[side.other()] {
                continue;
            }
            // When each datagram that an ACK names was due, and when that says that it arrived.
            let dated = exchanges.iter().filter(|exchange| {
                let asked = &self.entries[exchange.asked];
                exchange.basis == Link::Acknowledged && asked.captured.from == side
            });
            let mut dated: Vec<_> = dated
                .map(|exchange| (*exchange, self.dated(exchange)))
                .collect();
            dated.sort_by_key(|&(exchange, at)| (exchange.asked, at));
            dated.dedup_by_key(|(exchange, _)| exchange.asked);
            for index in 0..self.entries.len() {
                let entry = &self.entries[index];
                if entry.captured.from == side && entry.has_data() && !entry.is_dropped {
                    self.date_arrival(index, &dated);
                }
            }
        }
    }

    fn dated(&self, exchange: &Exchange) -> Nanos {
        self.entries[exchange.answer].left - exchange.held
    }

    fn date_arrival(&mut self, index: usize, dated: &[(Exchange, Nanos)]) {
        let entry = &self.entries[index];
        let (due, place) = (
            self.answer_due(entry),
            dated.partition_point(|(own, _)| own.asked < index),
        );
        let named = dated.get(place).filter(|(own, _)| own.asked == index);
        let overtaken = entry.receipts.iter().find(|own| own.was_passed_over);
        if let Some(ack) = overtaken.and_then(|receipt| receipt.by) {
            // An ACK that goes with a flight has waited for the host too, which a delay beyond the
            // round trip is more likely to be.
            let late = (self.entries[ack].left - due).or_zero();
            let is_certain = !self.entries[ack].has_data() || late <= self.rtt() + PROMPT;
            let held = self.entries[ack].contents.delay_of_ack_for(&entry.contents);
            let late = late - held.unwrap_or_default().min(late);
            let entry = &mut self.entries[index];
            entry.marks.overtaken = true;
            if is_certain {
                entry.came = entry.came.map(|at| at + late);
            } else {
                entry.doubt = late;
            }
            return;
        }
        // Only a stack that reports its delays tells a late datagram from its own work.
        let Some(&(_, at)) = named.filter(|(own, at)| own.held.is_positive() && *at - due > PROMPT)
        else {
            return;
        };
        let next = dated
            .get(place + 1)
            .filter(|(next, _)| self.entries[next.asked].left - entry.left < self.rtt() / 2);
        let before = place.checked_sub(1).map(|place| &dated[place]);
        let was_idle = before.is_some_and(|(before, dated)| {
            let asked = &self.entries[before.asked];
            before.asked + 1 == index
                && *dated - self.answer_due(asked) <= PROMPT
                && at - self.entries[before.answer].left > PROMPT
        });
        let (rtt, entry) = (self.rtt(), &mut self.entries[index]);
        match next {
            Some(&(_, next)) if at - next > PROMPT => {
                entry.marks.overtaken = true;
                entry.came = entry.came.map(|came| came + at - due);
            }
            None if was_idle && at - due < rtt => entry.doubt = at - due,
            _ => {}
        }
    }

    /// By how much later than assumed it had certainly arrived, as its ACK shows.
    fn latest_arrival(&self, entry: &Entry) -> Nanos {
        let acks = entry.receipts.iter().filter_map(|receipt| receipt.by);
        let acked = acks.map(|ack| self.entries[ack].left).min();
        acked.map_or(Nanos::MAX, |at| (at - self.answer_due(entry)).or_zero())
    }

    /// What the other side sent after this entry, up to and with its next data.
    fn bytes_of_answer(&self, index: usize) -> u32 {
        let from = self.entries[index].captured.from;
        let later = self.entries[index..].iter().take(NEARBY);
        let mut bytes = 0;
        for answer in later.filter(|own| own.captured.from != from) {
            bytes += answer.captured.size;
            if answer.has_data() {
                return bytes;
            }
        }
        0
    }

    /// Rule: a datagram that came too close to the next one for a slow link was delayed beyond that
    /// link. Evidence: its turn there, just before the next one's, is otherwise empty.
    pub(super) fn restore_turns(&mut self, links: &Links) {
        for side in Side::BOTH
            .into_iter()
            .filter(|&side| links.before[side].is_slow())
        {
            let own = self.indices_by_departure(side);
            for three in own.windows(3) {
                let [before, late, ahead] = [0, 1, 2].map(|at| &self.entries[three[at]]);
                let on_link = |own: &Entry| links.before[side].of(own.captured.size);
                let turn = ahead.left - on_link(ahead);
                let is_free = (turn - before.left - on_link(late)).abs() < on_link(late) / 4;
                if late.left - turn > on_link(late) / 4 && is_free {
                    self.entries[three[1]].left = turn;
                }
            }
        }
    }

    pub(super) fn settle(self, trace: &Trace, links: &Links) -> Timeline {
        let one_way = self.rtt() / 2;
        let onward = PerSide::from_fn(|side| self.link_times(side, links.beyond[side]));
        let if_slow = PerSide::from_fn(|side| {
            let (out, back) = links.uncertain(side);
            let mut times = self.link_times(side, out);
            for (index, _) in self.sent_by(side).filter(|_| back.is_slow()) {
                times[index] += back.of(self.bytes_of_answer(index));
            }
            for (index, entry) in self
                .sent_by(side)
                .filter(|_| out.is_slow() || back.is_slow())
            {
                times[index] = times[index].min(self.latest_arrival(entry));
            }
            times
        });
        let place = |(index, entry): (usize, &Entry)| {
            let (from, to) = (entry.captured.from, entry.captured.from.other());
            // Behind a slow link, this is the latest time at which it can have left.
            let sent = entry.left - self.gap[from] - links.before[from].of(entry.captured.size);
            let is_measured = entry.came.is_some() && self.geometry.captured_at[to];
            let basis = if is_measured {
                Basis::Captured
            } else {
                Basis::Assumed
            };
            let came = entry.came.unwrap_or(entry.left + self.between);
            let arrived = came + self.gap[to] + onward[from][index];
            PlacedPacket {
                captured: entry.captured,
                sent,
                fate: if entry.is_dropped {
                    Fate::Dropped
                } else {
                    Fate::Arrived(arrived, basis)
                },
                doubt: entry.doubt.max(if_slow[from][index]),
                answers: None,
                original: entry.original,
                marks: entry.marks,
            }
        };
        let packets: Vec<_> = self.entries.iter().enumerate().map(place).collect();

        let ending = &trace.packets[trace.last];
        let is_ending =
            |own: &PlacedPacket| (own.frame, own.fingerprint) == (ending.frame, ending.fingerprint);
        let away = self.geometry.peer_clock.map(|(away, _)| away);
        let distance = PerSide::from_fn(|side| {
            self.gap[side]
                + if away == Some(side) {
                    self.between
                } else {
                    Nanos::ZERO
                }
        });
        Timeline {
            transport: trace.transport,
            origin: trace.packets[0].at,
            last: packets.iter().position(is_ending).unwrap_or(0),
            end: ending.at.since(trace.packets[0].at),
            jitter: jitter(&packets, one_way),
            packets,
            turns: self.turns,
            segment: trace.segment,
            header_bytes: trace.header_bytes,
            geometry: Geometry {
                distance,
                one_way,
                ..self.geometry
            },
            byte_time: PerSide::from_fn(|side| links.byte_time(side)),
            datagrams: self
                .entries
                .into_iter()
                .map(|entry| entry.contents)
                .collect(),
        }
    }
}

fn jitter(packets: &[PlacedPacket], one_way: Nanos) -> Nanos {
    let overtaken = packets.iter().filter(|packet| packet.marks.overtaken);
    let lateness = overtaken.filter_map(|packet| Some(packet.arrived()? - packet.sent - one_way));
    let mut lateness: Vec<_> = lateness.collect();
    lateness.sort_unstable();
    let median = lateness.get(lateness.len() / 2);
    let median = median.filter(|_| lateness.len() >= JITTER_PACKETS);
    median.copied().unwrap_or_default()
}
