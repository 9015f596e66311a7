//! A TCP endpoint under a virtual clock: slow start, SACK, fast retransmit, the tail probe,
//! Nagle's algorithm and delayed ACKs. It shares no code with the analyzer's sender model.

use std::collections::BTreeMap;

pub(crate) const MS: i64 = 1_000_000;
pub(crate) const MSS: u32 = 1448;

/// A segment, with sequence numbers from 0 for the SYN.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Segment {
    pub(crate) start: u32,
    pub(crate) end: u32,
    pub(crate) ack: u32,
    pub(crate) sack: Option<(u32, u32)>,
    pub(crate) push: bool,
    pub(crate) id: u16,
    pub(crate) sent: i64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options {
    pub(crate) window: u32,
    pub(crate) nagle: bool,
    pub(crate) delays_acks: bool,
    pub(crate) rtt: i64,
}

struct Unacked {
    start: u32,
    end: u32,
    sacked: bool,
    resent: bool,
}

#[derive(Default)]
pub(crate) struct Endpoint {
    options: Options,
    /// The application has written up to here.
    pub(crate) written: u32,
    next: u32,
    unacked: Vec<Unacked>,
    window: u32,
    recovering: bool,
    /// Everything before this has arrived.
    pub(crate) received: u32,
    ahead: BTreeMap<u32, u32>,
    ack_due: Option<i64>,
    repair_due: Option<i64>,
    probe_due: Option<i64>,
    id: u16,
    pub(crate) out: Vec<Segment>,
}

impl Endpoint {
    pub(crate) fn new(options: Options) -> Self {
        Self {
            options,
            window: options.window,
            id: 700,
            ..Self::default()
        }
    }

    pub(crate) fn write(&mut self, now: i64, bytes: u32) {
        self.written += bytes;
        self.send(now);
    }

    fn emit(&mut self, now: i64, start: u32, end: u32, sack: Option<(u32, u32)>) {
        self.id += 1;
        self.ack_due = None;
        let push = end == self.written || end - start < MSS;
        self.out.push(Segment {
            start,
            end,
            ack: self.received,
            sack,
            push,
            id: self.id,
            sent: now,
        });
    }

    fn send(&mut self, now: i64) {
        while self.next < self.written
            && self.unacked.iter().filter(|s| !s.sacked).count() < self.window as usize
        {
            let (start, end) = (self.next, self.written.min(self.next + MSS));
            let short_in_flight = self
                .unacked
                .iter()
                .any(|s| s.start > 0 && s.end - s.start < MSS);
            if self.options.nagle && end - start < MSS && short_in_flight {
                break;
            }
            self.emit(now, start, end, None);
            self.unacked.push(Unacked {
                start,
                end,
                sacked: false,
                resent: false,
            });
            self.next = end;
            self.arm_probe(now);
        }
    }

    fn arm_probe(&mut self, now: i64) {
        let rtt = self.options.rtt;
        self.probe_due = match self.unacked[..] {
            [] => None,
            [Unacked { start: 0, .. }] => Some(now + 1010 * MS),
            [_] => Some(now + (3 * rtt).max(rtt + 204 * MS)),
            _ => Some(now + 2 * rtt + 50 * MS),
        };
    }

    pub(crate) fn receive(&mut self, now: i64, segment: Segment) {
        let mut reply = None;
        if segment.end > segment.start {
            let in_order = segment.start == self.received && self.ahead.is_empty();
            let duplicate = segment.end <= self.received || self.ahead.contains_key(&segment.start);
            if !duplicate {
                self.ahead.insert(segment.start, segment.end);
            }
            while let Some(end) = self.ahead.remove(&self.received) {
                self.received = end;
            }
            let sack = (duplicate || segment.start > self.received)
                .then_some((segment.start, segment.end));
            if segment.start == 0 && segment.ack == 0 {
                // A SYN is answered by the SYN-ACK, which the application asks for.
            } else if self.options.delays_acks
                && in_order
                && segment.start > 0
                && self.ack_due.is_none()
            {
                self.ack_due = Some(now + 42 * MS);
            } else {
                reply = Some(sack);
            }
        }
        if let Some(sack) = reply {
            self.emit(now, self.next, self.next, sack);
        }
        self.acknowledge(now, segment);
    }

    fn acknowledge(&mut self, now: i64, segment: Segment) {
        let before = self.unacked.len();
        let limited = before as u32 * 2 > self.window;
        let had_data = self.unacked.first().is_some_and(|first| first.start > 0);
        self.unacked.retain(|s| s.end > segment.ack);
        if self.unacked.len() < before {
            if had_data && !self.recovering && (limited || self.next < self.written) {
                self.window += (before - self.unacked.len()) as u32;
            }
            self.arm_probe(now);
        }
        for s in self
            .unacked
            .iter_mut()
            .filter(|s| segment.sack.is_some_and(|(left, _)| left == s.start))
        {
            s.sacked = true;
        }
        match self.unacked.iter().filter(|s| s.sacked).count() {
            0 => self.repair_due = None,
            1 | 2 => drop(self.repair_due.get_or_insert(now + self.options.rtt / 4)),
            _ => self.repair(now),
        }
        self.send(now);
    }

    fn repair(&mut self, now: i64) {
        self.repair_due = None;
        let last_sacked = self.unacked.iter().rposition(|s| s.sacked).unwrap_or(0);
        for at in 0..last_sacked {
            let Unacked {
                start,
                end,
                sacked,
                resent,
            } = self.unacked[at];
            if !sacked && !resent {
                if !std::mem::replace(&mut self.recovering, true) {
                    self.window = (self.window * 7 / 10).max(2);
                }
                self.unacked[at].resent = true;
                self.emit(now, start, end, None);
                self.arm_probe(now);
            }
        }
    }

    pub(crate) fn next_timer(&self) -> Option<i64> {
        [self.ack_due, self.repair_due, self.probe_due]
            .into_iter()
            .flatten()
            .min()
    }

    pub(crate) fn fire_timers(&mut self, now: i64) {
        if self.ack_due.is_some_and(|due| due <= now) {
            self.emit(now, self.next, self.next, None);
        }
        if self.repair_due.is_some_and(|due| due <= now) {
            self.repair(now);
        }
        if self.probe_due.is_some_and(|due| due <= now) {
            let &Unacked { start, end, .. } = self.unacked.iter().rfind(|s| !s.sacked).unwrap();
            self.emit(now, start, end, None);
            self.probe_due = Some(now + 4 * self.options.rtt + 1000 * MS);
        }
    }
}
