//! The bottleneck's rate, from the way that it spaces packets by their size.

use super::{Evidence, NOISE, Passage, Timeline};
use crate::time::{MICRO, Nanos};
use crate::{PerSide, Side, Vantage};

/// 240 Mbit/s. Above it, a link cannot be told from the hosts' own spacing of packets.
const LEAST_BYTE_TIME: f64 = 50.0 * MICRO as f64 / 1500.0;
/// The smallest packets, whose passage the least delay already includes.
const BARE_BYTES: u32 = 52;

/// The time that the link took over some bytes.
#[derive(Clone, Copy)]
struct Sample {
    time: Nanos,
    bytes: u32,
}

impl Sample {
    fn byte_time(self) -> f64 {
        self.time as f64 / f64::from(self.bytes)
    }

    fn agrees(self, byte_time: f64, within: f64) -> bool {
        (self.byte_time() - byte_time).abs() <= byte_time * within
    }
}

impl Timeline {
    pub(super) fn measure_link(&mut self) {
        if self.vantage == Some(Vantage::Local) && self.peer_offset.is_none() {
            return;
        }
        let samples = PerSide::from_fn(|side| self.link_samples(side));
        let found = PerSide::from_fn(|side| consensus(samples[side].clone()));
        // A ClientHello is too short to show a rate, but may confirm that of the way back.
        self.byte_time = PerSide::from_fn(|side| {
            let confirms = |&rate: &f64| {
                samples[side]
                    .iter()
                    .any(|s| s.bytes > 200 && s.agrees(rate, 0.35))
            };
            let unopposed = |&rate: &f64| confirms(&rate) || samples[side].is_empty();
            found[side]
                .or(found[side.other()].filter(unopposed))
                .unwrap_or(0.0)
        });
        let bare = Side::BOTH.map(|side| self.transmission(side, BARE_BYTES));
        self.one_way = (self.one_way - (bare[0] + bare[1]) / 2).max(0);
        for side in Side::BOTH {
            if self.byte_time[side] > 0.0 && !self.witnessed[side] {
                self.backdate_sends(side);
            }
        }
    }

    fn link_samples(&self, side: Side) -> Vec<Sample> {
        let mut samples = Vec::new();
        let mut before: Option<(&Passage, Nanos)> = None;
        // The packets since the last one with a known arrival: the first one's send time, and bytes.
        let mut run: Option<(Nanos, u32)> = None;
        for (_, passage) in self
            .sent_by(side)
            .filter(|(_, p)| p.data_bytes() > 0 && !p.unseen)
        {
            let Some(arrived) = passage.arrived else {
                continue;
            };
            let (sent, bytes) = run.map_or((passage.sent, passage.size), |(sent, bytes)| {
                (sent, bytes + passage.size)
            });
            if passage.arrival == Evidence::Assumed && self.witnessed[side] {
                run = Some((sent, bytes)).filter(|_| passage.full);
                continue;
            }
            let unhindered = sent + self.one_way;
            let time = arrived - unhindered;
            match before {
                Some((ahead, cleared))
                    if cleared > unhindered || self.may_have_queued(ahead, arrived - cleared) =>
                {
                    samples.push(Sample {
                        time: arrived - cleared,
                        bytes,
                    });
                }
                _ if bytes > 400 && (self.witnessed[side] || time > NOISE) => {
                    samples.push(Sample {
                        time,
                        bytes: bytes - BARE_BYTES,
                    });
                }
                _ => {}
            }
            (before, run) = (Some((passage, arrived)), None);
        }
        samples
    }

    /// Whether a packet may have left right behind `ahead`, for all that its send time shows.
    fn may_have_queued(&self, ahead: &Passage, spacing: Nanos) -> bool {
        let unresolved = if self.clocked[ahead.from] {
            2 * NOISE
        } else {
            Nanos::MAX
        };
        !self.witnessed[ahead.from] && ahead.unfinished != Some(false) && spacing < unresolved
    }

    /// A far sender's packet left at least its own transmission time before it seemed to.
    fn backdate_sends(&mut self, side: Side) {
        let mut before: Option<Passage> = None;
        for index in 0..self.passages.len() {
            let passage = self.passages[index];
            let (true, Some(arrived)) = (passage.from == side && !passage.unseen, passage.arrived)
            else {
                continue;
            };
            let own = self.transmission(side, passage.size);
            let mut sent = passage.sent;
            if passage.arrival != Evidence::Assumed {
                sent = sent.min(arrived - self.one_way - own);
            }
            if let Some(ahead) = before {
                let spacing = passage.passed - ahead.passed;
                if !self.clocked[side] && spacing <= own * 5 / 4 {
                    sent = ahead.sent;
                }
                sent = sent.max(ahead.sent.min(passage.sent));
            }
            self.passages[index].sent = sent;
            before = Some(self.passages[index]);
        }
    }
}

/// The median rate, if most samples agree on it and together they are more than noise.
fn consensus(mut samples: Vec<Sample>) -> Option<f64> {
    samples.sort_unstable_by(|a, b| a.byte_time().total_cmp(&b.byte_time()));
    let median = samples.get(samples.len().checked_sub(1)? / 2)?.byte_time();
    let agreeing = || samples.iter().filter(|sample| sample.agrees(median, 0.2));
    let count = agreeing().count();
    let time: Nanos = agreeing().map(|sample| sample.time).sum();
    let bytes: u64 = agreeing().map(|sample| u64::from(sample.bytes)).sum();
    let convincing = count >= 2 && count * 5 >= samples.len() * 3 && (time >= NOISE || count >= 5);
    (convincing && median >= LEAST_BYTE_TIME).then(|| time as f64 / bytes as f64)
}
