//! Faults of the capture itself, which are never the network's doing.

use crate::decode::packet::{Packet, Radio};
use crate::model::{Evidence, Wifi};
use crate::observed::notes::{BlindSpot, Notes};

/// How often something happened, and the first frames that show it.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub(crate) count: u32,
    frames: Vec<u64>,
}

impl Tally {
    pub(crate) fn add(&mut self, frame: u64) {
        self.count += 1;
        if self.frames.len() < 4 {
            self.frames.push(frame);
        }
    }

    /// The frames that show it, if it happened by the time of `last_frame`.
    pub(crate) fn frames_by(&self, last_frame: u64) -> Option<Vec<u64>> {
        let frames = self
            .frames
            .iter()
            .copied()
            .filter(|&frame| frame <= last_frame);
        Some(frames.collect::<Vec<_>>()).filter(|frames| !frames.is_empty())
    }
}

#[derive(Debug, Default)]
pub(crate) struct Faults {
    pub(crate) duplicates: Tally,
    truncated: Tally,
    radio: RadioSums,
}

impl Faults {
    /// Looks at a packet that is no duplicate, of which `captured` bytes of payload were kept.
    pub(crate) fn inspect(&mut self, packet: &Packet, captured: usize) {
        if captured < packet.payload_bytes as usize {
            self.truncated.add(packet.frame);
        }
        self.radio.add(packet);
    }

    /// A frame that Wi-Fi sent again is the link's doing, not the capture's.
    pub(crate) fn duplicate(&mut self, packet: &Packet) {
        if !packet.radio.is_some_and(|radio| radio.retry) {
            self.duplicates.add(packet.frame);
        }
        self.radio.add(packet);
    }

    /// `delivered` says that the receiver got the duplicates too, so the network made them.
    pub(crate) fn note(&self, last_frame: u64, delivered: bool, notes: &mut Notes) {
        if let Some(frames) = self.duplicates.frames_by(last_frame) {
            let packets = self.duplicates.count;
            notes.add(
                if delivered {
                    Evidence::Duplication { packets }
                } else {
                    Evidence::CapturedTwice { packets }
                },
                frames,
            );
        }
        if let Some(frames) = self.truncated.frames_by(last_frame) {
            notes.add_blind_spot(
                BlindSpot::CutShort,
                Evidence::CutShort {
                    packets: self.truncated.count,
                },
                frames,
            );
        }
    }

    pub(crate) fn wifi(&self) -> Option<Wifi> {
        self.radio.wifi()
    }
}

/// Sums of what radiotap said of a connection's frames.
#[derive(Debug, Default)]
struct RadioSums {
    signal: (f64, u32),
    rate: (f64, u32),
    retries: u32,
    frames: u32,
}

impl RadioSums {
    fn add(&mut self, packet: &Packet) {
        let Some(Radio {
            signal_dbm,
            rate_mbps,
            retry,
        }) = packet.radio
        else {
            return;
        };
        for (sum, value) in [
            (&mut self.signal, signal_dbm.map(f64::from)),
            (&mut self.rate, rate_mbps.map(f64::from)),
        ] {
            if let Some(value) = value {
                *sum = (sum.0 + value, sum.1 + 1);
            }
        }
        self.retries += u32::from(retry);
        self.frames += 1;
    }

    fn wifi(&self) -> Option<Wifi> {
        let mean = |(sum, count): (f64, u32)| (count > 0).then(|| sum / f64::from(count));
        (self.frames > 0).then(|| Wifi {
            mean_signal_dbm: mean(self.signal),
            mean_rate_mbps: mean(self.rate),
            retries: self.retries,
        })
    }
}
