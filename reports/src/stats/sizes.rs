//! Bytes by purpose, record sizes, and the chains that servers sent.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;
use tlsprof_dissect::{
    Breakdown, Bytes, Certificate, ChainEstimate, Handshake, Key, PerSide, Purpose, Side, Transport,
};

use super::capped::Capped;
use super::{Coarse, Distribution};

/// Mean bytes by purpose.
pub(crate) type MeanBytes = Breakdown<Purpose, f64, { Purpose::ALL.len() }>;

/// Record sizes are counted by powers of two, from "under 32 bytes" to "16 KiB and over".
pub(crate) const RECORD_CLASSES: usize = 11;
pub(crate) const SMALLEST_RECORD_CLASS: u64 = 32;

/// RFC 6928, and the default of every current system.
const USUAL_INITIAL_WINDOW: u32 = 10;
/// RFC 9000 §8.1.
const AMPLIFICATION_FACTOR: u64 = 3;

#[derive(Default)]
pub(crate) struct Sizes {
    complete_bytes: Bytes,
    chain_bytes: Coarse,
    chains: Capped<u64, ChainTotal>,
    pub(crate) records: PerSide<[u64; RECORD_CLASSES]>,
}

/// All handshakes that sent one chain. The sizes are those of the first.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct ChainTotal {
    pub(crate) name: String,
    #[serde(skip)]
    pub(crate) server: std::net::SocketAddr,
    pub(crate) transport: Transport,
    pub(crate) handshakes: u64,
    pub(crate) certificates: Option<usize>,
    pub(crate) chain_bytes: Option<u64>,
    pub(crate) public_key_bytes: Option<u64>,
    pub(crate) signature_bytes: Option<u64>,
    pub(crate) chain_estimate: Option<ChainEstimate>,
    pub(crate) flight_bytes: Option<u32>,
    /// What the server may send before it must wait, by the usual window where none was seen.
    pub(crate) estimated_limit_bytes: Option<u64>,
}

impl Sizes {
    pub(super) fn add(&mut self, handshake: &Handshake) {
        if handshake.latency_us.is_some() {
            self.complete_bytes += &handshake.bytes;
        }
        for record in &handshake.records {
            let class = (u64::from(record.bytes) * 2 / SMALLEST_RECORD_CLASS)
                .max(1)
                .ilog2();
            self.records[record.from][(class as usize).min(RECORD_CLASSES - 1)] += 1;
        }
        self.chain_bytes
            .add(chain_bytes(handshake).map(|bytes| bytes as f64));
        if let Some(identity) = chain_identity(handshake)
            && let Some(total) = self.chains.entry(&identity, || ChainTotal::new(handshake))
        {
            total.handshakes += 1;
        }
    }

    pub(super) fn mean_bytes(&self, complete: u64) -> Option<MeanBytes> {
        let mean = |purpose| self.complete_bytes[purpose] as f64 / complete as f64;
        (complete > 0).then(|| MeanBytes::from_fn(mean))
    }

    pub(super) fn chain_bytes(&self) -> Option<Distribution> {
        self.chain_bytes.distribution()
    }

    pub(super) fn chains(&self) -> Vec<ChainTotal> {
        let ranked = self.chains.ranked(|total| total.handshakes);
        let mut chains: Vec<_> = ranked.map(|(_, total)| total.clone()).collect();
        chains.sort_by_key(|total| std::cmp::Reverse((total.handshakes, total.flight_bytes)));
        chains
    }
}

impl ChainTotal {
    fn new(handshake: &Handshake) -> Self {
        let chain = handshake.server_certificates.as_deref();
        Self {
            name: server_name(handshake),
            server: handshake.server,
            transport: handshake.transport,
            handshakes: 0,
            certificates: chain.map(<[_]>::len),
            chain_bytes: chain_bytes(handshake),
            public_key_bytes: chain.and_then(|chain| sum_of(chain, |c| c.public_key_bytes)),
            signature_bytes: chain.and_then(|chain| sum_of(chain, |c| c.signature_bytes)),
            chain_estimate: handshake.chain_estimate,
            flight_bytes: handshake.server_flight_bytes,
            estimated_limit_bytes: first_flight_limit(handshake),
        }
    }
}

/// The sum of the server's certificates, if they could be read.
pub(crate) fn chain_bytes(handshake: &Handshake) -> Option<u64> {
    let chain = handshake.server_certificates.as_deref()?;
    sum_of(chain, |c| Some(c.der_bytes))
}

/// `None` if any certificate lacks the size.
pub(crate) fn sum_of(chain: &[Certificate], size: fn(&Certificate) -> Option<u32>) -> Option<u64> {
    chain.iter().map(|c| size(c).map(u64::from)).sum()
}

/// The server name, or without one the server's address.
pub(crate) fn server_name(handshake: &Handshake) -> String {
    match &handshake.sni {
        Some(name) => format!("{name:.255}"),
        None => handshake.server.to_string(),
    }
}

/// Tells readable chains apart by their certificates, and unreadable ones by server and size.
fn chain_identity(handshake: &Handshake) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    handshake.transport.hash(&mut hasher);
    match (&handshake.server_certificates, handshake.chain_estimate) {
        (Some(chain), _) => chain
            .iter()
            .for_each(|c| (c.der_bytes, &c.subject).hash(&mut hasher)),
        (None, Some(estimate)) => {
            let server = handshake.sni.is_none().then_some(handshake.server);
            // ECDSA signatures differ by a byte or two from one handshake to the next.
            (&handshake.sni, server, estimate.estimated_bytes / 256).hash(&mut hasher);
        }
        (None, None) => return None,
    }
    Some(hasher.finish())
}

fn first_flight_limit(handshake: &Handshake) -> Option<u64> {
    let path = &handshake.path;
    let segments = path.initial_window.unwrap_or(USUAL_INITIAL_WINDOW);
    let window = u64::from(segments) * u64::from(path.segment_bytes?);
    let mut flights = handshake.flights.iter();
    if handshake.transport == Transport::Tcp {
        // The window counts segments, and short ones make it hold less.
        let first = flights.find(|f| f.from == Side::Server && f.bytes > 0);
        let stalled = first.filter(|f| Some(f.packets) == path.initial_window);
        return Some(stalled.map_or(window, |flight| flight.bytes.into()));
    }
    let opening = flights.take_while(|flight| flight.from == Side::Client);
    let received: u64 = opening.map(|flight| u64::from(flight.bytes)).sum();
    (received > 0).then(|| window.min(AMPLIFICATION_FACTOR * received))
}
