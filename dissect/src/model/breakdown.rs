//! Totals split by a fixed set of keys: time by cause, bytes by purpose.

use std::collections::BTreeMap;
use std::iter::Sum;
use std::marker::PhantomData;
use std::ops::{AddAssign, Index, IndexMut};

use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Side, named_enum};

/// An enum whose variants have fixed names and a fixed order.
pub trait Key: Copy + 'static {
    /// Every variant, in the order that reports show them.
    const ALL: &'static [Self];

    /// The variant's name in JSON, CSV and on the command line.
    fn name(self) -> &'static str;

    /// The variant's place in [`Key::ALL`].
    fn index(self) -> usize;

    /// The variant with this name.
    fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|key| key.name() == name)
    }
}

named_enum! {
    /// What time on the critical path was spent on.
    Cause {
        /// The round trips that the protocol needs.
        Propagation = "propagation",
        /// Putting bytes through a slow link.
        Transmission = "transmission",
        /// A full congestion or receive window, pacing, or QUIC's amplification limit.
        Window = "window",
        /// Delay against the same exchange without the drop.
        Loss = "loss",
        /// A small write waiting for an ACK.
        Nagle = "nagle",
        /// Queues, jitter and reordering.
        NetworkQueue = "network_queue",
        Server = "server",
        Client = "client",
        /// What the evidence cannot decide.
        Unattributed = "unattributed",
    }
}

impl Cause {
    /// The cause that stands for this end's own time.
    pub fn host(side: Side) -> Self {
        match side {
            Side::Client => Self::Client,
            Side::Server => Self::Server,
        }
    }

    /// The end whose own time this is.
    pub fn side(self) -> Option<Side> {
        Side::BOTH
            .into_iter()
            .find(|&side| Self::host(side) == self)
    }
}

named_enum! {
    /// What a host's time on the critical path was spent on.
    HostCause {
        Oqs = "oqs",
        /// ECDH, ECDSA and RSA.
        Classical = "classical",
        /// Hashing, key derivation and record protection.
        Symmetric = "symmetric",
        /// Parsing certificates and building the path.
        Certificates = "certificates",
        /// CPU time in the rest of the TLS library.
        Tls = "tls",
        Syscalls = "syscalls",
        /// Runnable, but not on a CPU.
        RunQueue = "run_queue",
        /// Ready, but not yet taken by a worker or the event loop.
        WorkerQueue = "worker_queue",
        Logging = "logging",
        Application = "application",
        /// On a CPU, in a program that was watched from outside.
        Computing = "computing",
        /// Asleep while it owed an answer, in a program that was watched from outside.
        Blocked = "blocked",
        /// The remainder.
        Other = "other",
    }
}

named_enum! {
    /// What a byte on the wire was for.
    Purpose {
        /// Link and tunnel headers of packets that carry new data.
        LinkHeaders = "link_headers",
        IpHeaders = "ip_headers",
        /// TCP headers, or for QUIC, UDP headers.
        TransportHeaders = "transport_headers",
        /// Whole packets without data: SYNs and pure ACKs.
        Acks = "acks",
        /// Whole packets that retransmit data.
        Retransmitted = "retransmitted",
        /// TLS record headers and tags, or QUIC packet and frame headers and tags.
        RecordOverhead = "record_overhead",
        /// Record padding, the padding extension, and QUIC's PADDING frames.
        Padding = "padding",
        KeyShareClassical = "key_share_classical",
        KeySharePostQuantum = "key_share_post_quantum",
        /// Shares that the client offered and the server did not take.
        KeyShareUnused = "key_share_unused",
        CertificateKeys = "certificate_keys",
        CertificateSignatures = "certificate_signatures",
        /// The rest of the Certificate messages, and the whole of a compressed one.
        CertificateOther = "certificate_other",
        CertificateVerify = "certificate_verify",
        /// Handshake data that is encrypted under an unknown key, or was not captured.
        Unreadable = "unreadable",
        /// The plain-text exchange before TLS began.
        Preamble = "preamble",
        /// Other handshake messages, and application data sent before the handshake ended.
        Other = "other",
    }
}

/// Microseconds by cause.
pub type Causes = Breakdown<Cause, f64, { Cause::ALL.len() }>;
/// One host's microseconds by cause.
pub type HostTime = Breakdown<HostCause, f64, { HostCause::ALL.len() }>;
/// Bytes by purpose.
pub type Bytes = Breakdown<Purpose, u64, { Purpose::ALL.len() }>;

/// A value for each key. It serializes as a flat object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Breakdown<K, V, const N: usize>([V; N], PhantomData<K>);

impl<K: Key, V: Copy, const N: usize> Breakdown<K, V, N> {
    /// Computes each key's value.
    pub fn from_fn(mut value: impl FnMut(K) -> V) -> Self {
        Self(std::array::from_fn(|i| value(K::ALL[i])), PhantomData)
    }

    /// Keys and values in the keys' order.
    pub fn iter(&self) -> impl Iterator<Item = (K, V)> + '_ {
        K::ALL.iter().copied().zip(self.0.iter().copied())
    }

    /// The sum of all values.
    pub fn total(&self) -> V
    where
        V: Sum,
    {
        self.0.iter().copied().sum()
    }
}

impl<K: Key, V: Copy + Default, const N: usize> Default for Breakdown<K, V, N> {
    fn default() -> Self {
        Self([V::default(); N], PhantomData)
    }
}

impl<K: Key, V, const N: usize> Index<K> for Breakdown<K, V, N> {
    type Output = V;

    fn index(&self, key: K) -> &V {
        &self.0[key.index()]
    }
}

impl<K: Key, V, const N: usize> IndexMut<K> for Breakdown<K, V, N> {
    fn index_mut(&mut self, key: K) -> &mut V {
        &mut self.0[key.index()]
    }
}

impl<K, V: Copy + AddAssign, const N: usize> AddAssign<&Self> for Breakdown<K, V, N> {
    fn add_assign(&mut self, other: &Self) {
        for (sum, value) in self.0.iter_mut().zip(other.0) {
            *sum += value;
        }
    }
}

impl<K: Key, V: Copy + Serialize, const N: usize> Serialize for Breakdown<K, V, N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Breakdown", N)?;
        for (key, value) in self.iter() {
            fields.serialize_field(key.name(), &value)?;
        }
        fields.end()
    }
}

impl<'de, K, V, const N: usize> Deserialize<'de> for Breakdown<K, V, N>
where
    K: Key,
    V: Copy + Default + Deserialize<'de>,
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let values = BTreeMap::<String, V>::deserialize(deserializer)?;
        Ok(Self::from_fn(|key| {
            values.get(key.name()).copied().unwrap_or_default()
        }))
    }
}
