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

/// Where a sender's packets are seen to be spaced out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// At the capture point, so the bottleneck lies before it.
    Passing,
    /// In the receiver's capture or by its ACKs.
    Arriving,
}

impl Timeline {
    pub(super) fn measure_link(&mut self) {
        if self.vantage == Some(Vantage::Local) && self.peer_offset.is_none() {
            return;
        }
        let evidence = PerSide::from_fn(|side| {
            let between = !self.witnessed[side] && !self.witnessed[side.other()];
            let places = [Place::Passing, Place::Arriving]
                .into_iter()
                .skip(usize::from(!between));
            places
                .map(|place| (place, self.link_samples(side, place)))
                .collect::<Vec<_>>()
        });
        let found = PerSide::from_fn(|side| {
            evidence[side]
                .iter()
                .find_map(|(place, samples)| Some((*place, consensus(samples, self.rtt())?)))
        });
        // A ClientHello is too short to show a rate, but may confirm that of the way back.
        let links = PerSide::from_fn(|side| {
            found[side].or_else(|| {
                let (_, rate) = found[side.other()]?;
                let confirms =
                    |samples: &[Sample]| samples.iter().any(|sample| sample.agrees(rate, 0.35));
                let confirmed = evidence[side].iter().find(|(_, samples)| confirms(samples));
                let silent = evidence[side]
                    .last()
                    .filter(|(_, samples)| samples.is_empty());
                confirmed.or(silent).map(|&(place, _)| (place, rate))
            })
        });
        self.byte_time = PerSide::from_fn(|side| links[side].map_or(0.0, |(_, rate)| rate));
        let bare = Side::BOTH.map(|side| self.transmission(side, BARE_BYTES));
        self.one_way = (self.one_way - (bare[0] + bare[1]) / 2).max(0);
        for side in Side::BOTH {
            if let (Some((place, _)), false) = (links[side], self.witnessed[side]) {
                self.backdate_sends(side, place);
            }
        }
    }

    /// When a packet arrived, as far as `place` shows it.
    fn shown_arrival(&self, passage: &Passage, place: Place) -> Option<Nanos> {
        match place {
            Place::Passing => Some(passage.passed + self.distance[passage.from.other()]),
            Place::Arriving => passage
                .arrived
                .filter(|_| passage.arrival != Evidence::Assumed),
        }
    }

    fn link_samples(&self, side: Side, place: Place) -> Vec<Sample> {
        let mut samples = Vec::new();
        let mut before: Option<(&Passage, Nanos)> = None;
        // The packets since the last one with a known arrival: the first one's send time, and bytes.
        let mut run: Option<(Nanos, u32)> = None;
        let counts = |p: &Passage| {
            p.data_bytes() > 0 && !p.unseen && p.arrived.is_some() && p.sent <= self.end
        };
        for (_, passage) in self.sent_by(side).filter(|(_, passage)| counts(passage)) {
            let (sent, bytes) = run.map_or((passage.sent, passage.size), |(sent, bytes)| {
                (sent, bytes + passage.size)
            });
            let Some(arrived) = self.shown_arrival(passage, place) else {
                run = Some((sent, bytes)).filter(|_| passage.unfinished != Some(false));
                continue;
            };
            let unhindered = sent + self.one_way;
            let time = arrived - unhindered;
            match before {
                Some((ahead, cleared))
                    if cleared > unhindered || self.may_have_queued(ahead, passage, place) =>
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
    fn may_have_queued(&self, ahead: &Passage, passage: &Passage, place: Place) -> bool {
        let from = ahead.from;
        let timed_at_capture = place == Place::Passing || self.witnessed[from.other()];
        let unresolved = !self.clocked[from] || passage.passed - ahead.passed < 2 * NOISE;
        !self.witnessed[from] && timed_at_capture && ahead.unfinished != Some(false) && unresolved
    }

    /// A far sender's packet left at least its own transmission time before it seemed to.
    fn backdate_sends(&mut self, side: Side, place: Place) {
        let mut before: Option<Passage> = None;
        for index in 0..self.passages.len() {
            let passage = self.passages[index];
            if passage.from != side || passage.unseen {
                continue;
            }
            let own = self.transmission(side, passage.size);
            let arrived = self.shown_arrival(&passage, place);
            let mut sent = arrived.map_or(passage.sent, |arrived| {
                passage.sent.min(arrived - self.one_way - own)
            });
            if let Some(ahead) = before {
                if !self.clocked[side] && passage.passed - ahead.passed <= own * 5 / 4 {
                    sent = ahead.sent;
                }
                sent = sent.max(ahead.sent.min(passage.sent));
            }
            self.passages[index].sent = sent;
            before = Some(self.passages[index]);
        }
        // An unseen packet was dated by a neighbour, which has moved.
        for index in (0..self.passages.len()).rev() {
            let unseen = self.passages[index];
            if unseen.from == side && unseen.unseen && !unseen.may_be_repair {
                let firsts = || {
                    self.sent_by(side)
                        .map(|(_, p)| p)
                        .filter(|p| !p.is_empty() && p.repeats.is_none())
                };
                let next = firsts()
                    .find(|next| next.start == unseen.end && unseen.unfinished != Some(false));
                let last = firsts().find(|last| last.end == unseen.start && last.has_more());
                let neighbour = next.or(last).map(|neighbour| neighbour.sent);
                self.passages[index].sent =
                    neighbour.map_or(unseen.sent, |sent| sent.min(unseen.sent));
            }
        }
    }
}

/// The median rate, if most samples agree on it and together they are more than noise.
fn consensus(samples: &[Sample], rtt: Nanos) -> Option<f64> {
    if samples.len() < 2 {
        return None;
    }
    let mut samples = samples.to_vec();
    samples.sort_unstable_by(|a, b| a.byte_time().total_cmp(&b.byte_time()));
    let median = samples[(samples.len() - 1) / 2].byte_time();
    let agreeing = || samples.iter().filter(|sample| sample.agrees(median, 0.2));
    let count = agreeing().count();
    let time: Nanos = agreeing().map(|sample| sample.time).sum();
    let bytes: u64 = agreeing().map(|sample| u64::from(sample.bytes)).sum();
    // Only a shaper's burst allowance lets a SYN through faster than the rate.
    let possible = median * f64::from(BARE_BYTES) <= rtt as f64;
    let convincing =
        count * 5 >= samples.len() * 3 && (count >= 5 || count >= 2 && time >= NOISE && possible);
    (convincing && median >= LEAST_BYTE_TIME).then(|| time as f64 / bytes as f64)
}
