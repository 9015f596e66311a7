//! Each server, server name and client network: its causes, its failures and its course over time.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use tlsprof_dissect::{Causes, Handshake};

use super::capped::Capped;
use super::origins::failed_or_hung;
use super::timeline::{Scale, widen};
use super::{Blend, Example};

/// The ways to fail that one place tells apart. Later ones count only in its total.
const MOST_REASONS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dimension {
    Server,
    Name,
    Network,
}

#[derive(Default)]
pub(crate) struct Places {
    pub(crate) scale: Scale,
    pub(crate) all: Place,
    servers: Capped<SocketAddr, Place>,
    names: Capped<String, Place>,
    networks: Capped<Network, Place>,
    /// For each dimension, the handshakes whose place came after the limit.
    untracked: [u64; 3],
}

/// A client's /24 or /48.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Network(IpAddr);

#[derive(Default)]
pub(crate) struct Place {
    pub(crate) total: Counts,
    /// Summed over the complete handshakes.
    pub(crate) causes_us: Causes,
    /// Each way to fail, with its count and its first handshake.
    pub(crate) failures: Vec<(u64, Arc<Example>)>,
    slowest: Option<Arc<Example>>,
    bins: BTreeMap<i64, Counts>,
}

/// Latency is summed as its logarithm, so that one timeout does not colour a whole bin.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    pub(crate) handshakes: f64,
    pub(crate) failed: f64,
    pub(crate) complete: f64,
    pub(super) ln_latency: f64,
    pub(super) ln_latency_squared: f64,
}

/// Why a handshake failed or hung. None if it did neither.
pub(crate) fn failure_reason(handshake: &Handshake) -> Option<&str> {
    let reason = handshake.failure.as_ref().map(|failure| &*failure.reason);
    failed_or_hung(handshake).then(|| reason.unwrap_or("unknown"))
}

impl Dimension {
    pub(crate) const ALL: [Self; 3] = [Self::Server, Self::Name, Self::Network];

    /// The key under which [`Places::of`] lists a handshake.
    pub(crate) fn key(self, handshake: &Handshake) -> Option<String> {
        match self {
            Self::Server => Some(handshake.server.to_string()),
            Self::Name => short_name(handshake).map(str::to_owned),
            Self::Network => Some(Network::of(handshake).to_string()),
        }
    }
}

/// DNS allows no longer name, and a ClientHello may carry 65,535 bytes of one.
fn short_name(handshake: &Handshake) -> Option<&str> {
    let name = handshake.sni.as_deref()?;
    Some(
        name.char_indices()
            .nth(255)
            .map_or(name, |(end, _)| &name[..end]),
    )
}

impl Places {
    pub(super) fn add(&mut self, number: u64, handshake: &Handshake) {
        let (bin, factor) = self.scale.admit(handshake.start_time);
        if factor > 1 {
            let places = (self.servers.values_mut()).chain(self.names.values_mut());
            for place in places
                .chain(self.networks.values_mut())
                .chain([&mut self.all])
            {
                widen(&mut place.bins, factor, |sum, part| sum.blend(part, 1.0));
            }
        }
        let mut kept = None;
        let mut example =
            || Arc::clone(kept.get_or_insert_with(|| Arc::new(Example::new(number, handshake))));
        let counts = Counts::of(handshake);
        self.all.add(handshake, bin, &counts, &mut example);
        let places = [
            Some(self.servers.entry(&handshake.server, Place::default)),
            short_name(handshake).map(|name| self.names.entry(name, Place::default)),
            Some(self.networks.entry(&Network::of(handshake), Place::default)),
        ];
        for (place, untracked) in places.into_iter().zip(&mut self.untracked) {
            match place {
                Some(Some(place)) => place.add(handshake, bin, &counts, &mut example),
                Some(None) => *untracked += 1,
                None => {}
            }
        }
    }

    pub(crate) fn of(&self, dimension: Dimension) -> Vec<(String, &Place)> {
        fn keyed<K: Ord + Display>(all: &Capped<K, Place>) -> Vec<(String, &Place)> {
            Vec::from_iter(all.iter().map(|(key, place)| (key.to_string(), place)))
        }
        match dimension {
            Dimension::Server => keyed(&self.servers),
            Dimension::Name => keyed(&self.names),
            Dimension::Network => keyed(&self.networks),
        }
    }

    pub(crate) fn untracked(&self, dimension: Dimension) -> u64 {
        self.untracked[dimension as usize]
    }
}

impl Place {
    fn add(
        &mut self,
        handshake: &Handshake,
        bin: i64,
        counts: &Counts,
        example: &mut impl FnMut() -> Arc<Example>,
    ) {
        self.total.blend(counts, 1.0);
        self.bins.entry(bin).or_default().blend(counts, 1.0);
        if let Some(causes) = &handshake.causes_us {
            self.causes_us.blend(causes, 1.0);
        }
        if handshake.latency_us > self.slowest.as_ref().and_then(|e| e.handshake.latency_us) {
            self.slowest = Some(example());
        }
        if let Some(reason) = failure_reason(handshake) {
            match self.failure_index(reason) {
                Some(index) => self.failures[index].0 += 1,
                None if self.failures.len() < MOST_REASONS => self.failures.push((1, example())),
                None => {}
            }
        }
    }

    fn failure_index(&self, reason: &str) -> Option<usize> {
        (self.failures.iter())
            .position(|(_, first)| failure_reason(&first.handshake) == Some(reason))
    }

    /// None if it has no such failure, or does not tell them apart.
    pub(crate) fn failures_for(&self, reason: &str) -> Option<u64> {
        Some(self.failures[self.failure_index(reason)?].0)
    }

    /// Its counts in every bin of the scale.
    pub(crate) fn course(&self, scale: &Scale) -> Vec<Counts> {
        let counts = |key| self.bins.get(&key).copied().unwrap_or_default();
        scale.keys().map(counts).collect()
    }

    /// Its slowest handshake, and the first of each way to fail.
    pub(crate) fn examples(&self) -> impl Iterator<Item = &Example> {
        let failures = self.failures.iter().map(|(_, first)| first);
        self.slowest.iter().chain(failures).map(Arc::borrow)
    }
}

impl Counts {
    fn of(handshake: &Handshake) -> Self {
        let ln_latency = handshake.latency_us.map_or(0.0, |us| us.max(1.0).ln());
        Self {
            handshakes: 1.0,
            failed: f64::from(failed_or_hung(handshake)),
            complete: f64::from(handshake.latency_us.is_some()),
            ln_latency,
            ln_latency_squared: ln_latency * ln_latency,
        }
    }

    pub(crate) fn failed_share(&self) -> f64 {
        super::ratio(self.failed, self.handshakes)
    }

    /// The geometric mean.
    pub(crate) fn latency_us(&self) -> Option<f64> {
        (self.complete > 0.0).then(|| (self.ln_latency / self.complete).exp())
    }

    pub(super) fn without(mut self, part: &Self) -> Self {
        self.blend(part, -1.0);
        self
    }
}

impl Blend for Counts {
    fn blend(&mut self, other: &Self, weight: f64) {
        self.handshakes += other.handshakes * weight;
        self.failed += other.failed * weight;
        self.complete += other.complete * weight;
        self.ln_latency += other.ln_latency * weight;
        self.ln_latency_squared += other.ln_latency_squared * weight;
    }
}

impl Network {
    fn of(handshake: &Handshake) -> Self {
        Self(match handshake.client.ip().to_canonical() {
            IpAddr::V4(ip) => Ipv4Addr::from_bits(ip.to_bits() >> 8 << 8).into(),
            IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 80 << 80).into(),
        })
    }
}

impl Display for Network {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}/{}", self.0, if self.0.is_ipv4() { 24 } else { 48 })
    }
}
