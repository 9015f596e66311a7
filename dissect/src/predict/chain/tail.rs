//! The latency of a chain's handshake on a path that loses packets.

use serde::Serialize;

use super::Path;
use super::forecast::FirstFlight;
use crate::base::time::Nanos;
use crate::model::Side;
use crate::predict::lossy::{Cost, Trial, draws_for};

/// Times in a capture at the client, between hosts that compute in no time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Tail {
    pub draws: u32,
    /// The draws that loss delayed by two minutes or more. They count as delayed by that much.
    pub unfinished: u32,
    pub latency_us: Percentiles,
    /// From the ClientHello.
    #[serde(skip)]
    pub tls_us: Percentiles,
    #[serde(skip)]
    pub last_byte_us: Option<Percentiles>,
}

/// By nearest rank.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Percentiles {
    pub without_loss: f64,
    pub p50: f64,
    pub p75: f64,
    pub p90: f64,
    pub p95: f64,
    pub p99: f64,
}

impl Path {
    /// None for a flight that is too long to be played.
    pub(super) fn tail(&self, flight: &FirstFlight<'_>) -> Option<Tail> {
        let trial = Trial::new(flight.transport, flight.exchange(self))?;
        let (costs, clean) = (self.costs(&trial), trial.clean);
        let latency = clean.seen_by.client.handshake;
        let last_byte = |trial: Trial| {
            let clean = trial.clean.seen_by.client.last_byte;
            Percentiles::of(clean, &self.costs(&trial), |cost| {
                cost.seen_by.client.last_byte
            })
        };
        let download = (self.response_bytes).and_then(|bytes| trial.with_response(bytes));
        let unfinished = costs.iter().filter(|cost| cost.is_unfinished(Side::Client));
        Some(Tail {
            draws: costs.len() as u32,
            unfinished: unfinished.count() as u32,
            latency_us: Percentiles::of(latency, &costs, |cost| cost.seen_by.client.handshake),
            tls_us: Percentiles::of(latency - clean.hello, &costs, |cost| {
                cost.seen_by.client.handshake - cost.hello
            }),
            last_byte_us: download.map(last_byte),
        })
    }

    fn costs(&self, trial: &Trial) -> Vec<Cost> {
        let seeds = 0..u64::from(draws_for(trial.packets()));
        seeds.map(|seed| trial.draw(&self.loss, seed)).collect()
    }
}

impl Percentiles {
    fn of(without_loss: Nanos, costs: &[Cost], delay: fn(&Cost) -> Nanos) -> Self {
        let mut delays = Vec::from_iter(costs.iter().map(delay));
        delays.sort_unstable();
        let at = |percent: usize| {
            let rank = (delays.len() * percent).div_ceil(100);
            (without_loss + delays[rank - 1]).as_micros()
        };
        Self {
            without_loss: without_loss.as_micros(),
            p50: at(50),
            p75: at(75),
            p90: at(90),
            p95: at(95),
            p99: at(99),
        }
    }
}
