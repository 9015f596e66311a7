//! What a handshake's latency, or the mean of several, is made of.

use itertools::Itertools;
use num_traits::AsPrimitive;
use serde::ser::{Serialize, SerializeStruct, Serializer};
use tlsprof_dissect::{
    Breakdown, Cause, Causes, Handshake, HostCause, HostTime, Key, PerSide, Remedy, Side,
};

use super::Blend;

/// Microseconds by cause, and the bytes that went with them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Makeup {
    pub(crate) latency_us: f64,
    pub(crate) causes_us: Causes,
    pub(crate) wire_bytes: f64,
    hosts: PerSide<Spanned>,
    /// The share of the handshakes whose server was watched from outside.
    watched: f64,
    /// To these two, the other handshakes add nothing.
    sampling_us: f64,
    throttled_us: f64,
}

/// One side's split, to which handshakes without spans add nothing.
#[derive(Clone, Copy, Debug, Default)]
struct Spanned {
    coverage: f64,
    latency_us: f64,
    time_us: HostTime,
}

impl Makeup {
    /// `None` unless the handshake is complete.
    pub(crate) fn of(handshake: &Handshake) -> Option<Self> {
        let mut makeup = Self::from_causes(handshake.latency_us?, handshake.causes_us?);
        makeup.wire_bytes = handshake.wire_bytes as f64;
        makeup.throttled_us = handshake.throttled_us();
        if let Some(sampling_us) = handshake.server_sampling_us {
            (makeup.watched, makeup.sampling_us) = (1.0, sampling_us);
        }
        for side in Side::BOTH {
            if let Some(time_us) = handshake.hosts_us.and_then(|hosts| hosts[side]) {
                makeup.hosts[side] = Spanned {
                    coverage: 1.0,
                    latency_us: makeup.latency_us,
                    time_us,
                };
            }
        }
        Some(makeup)
    }

    pub(crate) fn from_causes(latency_us: f64, causes_us: Causes) -> Self {
        Self {
            latency_us,
            causes_us,
            ..Self::default()
        }
    }

    pub(crate) fn share(&self, cause: Cause) -> f64 {
        ratio(self.causes_us[cause], self.latency_us)
    }

    pub(crate) fn largest_cause(&self) -> Cause {
        let largest = self.causes_us.iter().max_by(|a, b| a.1.total_cmp(&b.1));
        largest.map_or(Cause::Unattributed, |(cause, _)| cause)
    }

    pub(crate) fn has_spans(&self) -> bool {
        Side::BOTH.into_iter().any(|side| self.coverage(side) > 0.0)
    }

    /// The share of the handshakes for which this side has spans.
    pub(crate) fn coverage(&self, side: Side) -> f64 {
        self.hosts[side].coverage
    }

    /// The mean over the handshakes for which this side has spans.
    pub(crate) fn host_time(&self, side: Side) -> Option<HostTime> {
        let host = &self.hosts[side];
        (host.coverage > 0.0).then(|| HostTime::from_fn(|key| host.time_us[key] / host.coverage))
    }

    /// The mean time between the samples of a server that was watched from outside.
    pub(crate) fn sampling_us(&self) -> Option<f64> {
        (self.watched > 0.0).then(|| self.sampling_us / self.watched)
    }

    /// Whether most of this side's spans are from inside the program, and so show its calls.
    pub(crate) fn shows_calls(&self, side: Side) -> bool {
        let watched = if side == Side::Server {
            self.watched
        } else {
            0.0
        };
        self.coverage(side) > 2.0 * watched
    }

    /// The post-quantum calls' share of the latency. None unless spans show those calls.
    pub(crate) fn oqs_share(&self) -> Option<f64> {
        let is_known = Side::BOTH.into_iter().any(|side| self.shows_calls(side));
        is_known.then(|| self.host_share(HostCause::Oqs))
    }

    /// The remedy for the largest part of this side's time.
    pub(crate) fn host_remedy(&self, side: Side) -> Option<Remedy> {
        let throttled_us = ratio(self.throttled_us, self.coverage(side));
        Some(Remedy::of_host(side, &self.host_time(side)?, throttled_us))
    }

    /// Both sides' share of the latency of the handshakes that have spans.
    pub(crate) fn host_share(&self, cause: HostCause) -> f64 {
        self.side_share(Side::Client, cause) + self.side_share(Side::Server, cause)
    }

    fn side_share(&self, side: Side, cause: HostCause) -> f64 {
        ratio(self.hosts[side].time_us[cause], self.hosts[side].latency_us)
    }

    /// The causes, less the time of `opened` in the two hosts. With its parts, they still add up.
    pub(crate) fn causes_without(&self, opened: &[HostCause]) -> Causes {
        let mut causes = self.causes_us;
        for side in Side::BOTH {
            for &cause in opened {
                causes[Cause::host(side)] -= self.hosts[side].time_us[cause];
            }
        }
        causes
    }

    pub(crate) fn part_share(&self, part: HostPart) -> f64 {
        match part {
            HostPart::Both(cause) => self.host_share(cause),
            HostPart::RunQueue(side) => self.side_share(side, HostCause::RunQueue),
        }
    }

    pub(crate) fn part_us(&self, part: HostPart) -> f64 {
        let time = |side: Side, cause| self.hosts[side].time_us[cause];
        match part {
            HostPart::Both(cause) => time(Side::Client, cause) + time(Side::Server, cause),
            HostPart::RunQueue(side) => time(side, HostCause::RunQueue),
        }
    }
}

/// Host time as it is shown beside the network's causes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum HostPart {
    Both(HostCause),
    /// Each side's wait for a CPU stands apart, because it says which machine is too small.
    RunQueue(Side),
}

impl HostPart {
    /// The parts that hold all the time of these causes.
    pub(crate) fn of(causes: &[HostCause]) -> Vec<Self> {
        let mut parts = Vec::new();
        for &cause in causes {
            match cause {
                HostCause::RunQueue => parts.extend(Side::BOTH.map(Self::RunQueue)),
                _ => parts.push(Self::Both(cause)),
            }
        }
        parts
    }
}

impl Blend for Makeup {
    fn blend(&mut self, other: &Self, weight: f64) {
        self.latency_us += other.latency_us * weight;
        self.wire_bytes += other.wire_bytes * weight;
        self.watched += other.watched * weight;
        self.sampling_us += other.sampling_us * weight;
        self.throttled_us += other.throttled_us * weight;
        self.causes_us.blend(&other.causes_us, weight);
        for side in Side::BOTH.into_iter().filter(|&s| other.coverage(s) != 0.0) {
            let (sum, part) = (&mut self.hosts[side], &other.hosts[side]);
            sum.coverage += part.coverage * weight;
            sum.latency_us += part.latency_us * weight;
            sum.time_us.blend(&part.time_us, weight);
        }
    }
}

impl<K: Key, const N: usize> Blend for Breakdown<K, f64, N> {
    fn blend(&mut self, other: &Self, weight: f64) {
        for (key, value) in other.iter() {
            self[key] += value * weight;
        }
    }
}

impl Serialize for Makeup {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let hosts = PerSide::from_fn(|side| self.host_time(side));
        // A prediction has no bytes, and every real handshake has some.
        let wire_bytes = Some(self.wire_bytes).filter(|&bytes| bytes > 0.0);
        let mut object = serializer.serialize_struct("Makeup", 4)?;
        object.serialize_field("latency_us", &self.latency_us)?;
        object.serialize_field("causes_us", &self.causes_us)?;
        object.serialize_field("hosts_us", &self.has_spans().then_some(hosts))?;
        object.serialize_field("wire_bytes", &wire_bytes)?;
        object.end()
    }
}

/// `part / whole`, or 0 if there is no whole.
pub(crate) fn ratio(part: impl AsPrimitive<f64>, whole: impl AsPrimitive<f64>) -> f64 {
    let (part, whole) = (part.as_(), whole.as_());
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// Keys with their values, the largest first, and equal ones in the order in which they came.
pub(crate) fn largest_first<K>(all: impl IntoIterator<Item = (K, f64)>) -> Vec<(K, f64)> {
    all.into_iter()
        .sorted_by(|a, b| b.1.total_cmp(&a.1))
        .collect()
}
