//! The figures of a whole analysis: `summary` in the JSON output.

use serde::Serialize;
use tlsprof_dissect::Origin;
use tlsprof_dissect::{Cause, Operation, OqsTime, PerSide, Provenance, Remedy, Side};

use super::{
    Advice, ChainTotal, Contrast, Distribution, FailureTotal, FindingTotal, Group, IgnoredOpenings,
    Makeup, MeanBytes, Ranked, Readiness, ServerLoad,
};
use crate::LabError;

/// The statistics of all handshakes. `docs/schema/analyze.schema.json` lists each field.
#[derive(Debug, Serialize)]
pub struct Summary {
    pub handshakes: u64,
    pub complete: u64,
    pub failed: u64,
    pub incomplete: u64,
    /// Of the complete handshakes.
    pub latency_us: Option<Distribution>,
    pub(crate) intended_latency_us: Option<Distribution>,
    pub(crate) phases_us: Phases<Option<Distribution>>,
    pub(crate) rtt_us: Option<Distribution>,
    pub(crate) mean: Option<Makeup>,
    pub(crate) typical: Option<Makeup>,
    pub(crate) slowest: Option<Makeup>,
    /// The share of latency that liboqs took on the critical path.
    pub oqs_share: Option<f64>,
    pub(crate) oqs_us: Option<OqsTime>,
    pub(crate) oqs_origin: Option<Origin>,
    pub(crate) operations: Vec<Operation>,
    pub(crate) bytes: Option<MeanBytes>,
    pub(crate) chain_bytes: Option<Distribution>,
    pub(crate) chains: Vec<ChainTotal>,
    pub(crate) retransmissions: PerSide<u64>,
    pub(crate) extra_round_trips: Option<Distribution>,
    pub(crate) seen: Seen<Vec<Count>>,
    pub(crate) post_quantum: Readiness,
    pub(crate) failures: Vec<FailureTotal>,
    pub(crate) contrast: Option<Contrast>,
    pub(crate) ignored_openings: Option<IgnoredOpenings>,
    pub(crate) server_load: Vec<ServerLoad>,
    pub(crate) findings: Vec<FindingTotal>,
    pub(crate) remedies: Vec<Ranked>,
    pub(crate) group_by: Vec<&'static str>,
    pub(crate) groups: Vec<Group>,
    pub(crate) provenance: Provenance,
    #[serde(skip)]
    pub(crate) lab_error: Option<LabError>,
}

impl Summary {
    /// The remedy for a queue at the server that took most time, unless spans tell more.
    pub(crate) fn queue_remedy(&self) -> Option<Remedy> {
        let mean = self
            .mean
            .filter(|mean| mean.host_time(Side::Server).is_none())?;
        let all_servers_us = mean.share(Cause::Server) * mean.latency_us * self.complete as f64;
        let load = self.server_load.first()?;
        load.remedy().filter(|_| load.dominates(all_servers_us))
    }

    pub(super) fn sharpen_remedies(&mut self) {
        let vague = Advice::Listed(Remedy::Host(Side::Server, None));
        if let Some(remedy) = self.queue_remedy()
            && let Some(ranked) = self.remedies.iter_mut().find(|r| r.advice == vague)
        {
            ranked.advice = Advice::Listed(remedy);
            ranked.remedy = remedy.label().into_owned();
        }
    }
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Phases<T> {
    pub(crate) tcp: T,
    pub(crate) tls: T,
    pub(crate) preamble: T,
    pub(crate) first_byte: T,
    pub(crate) last_byte: T,
}

/// What the handshakes used, and where they were captured.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Seen<T> {
    pub(crate) transports: T,
    pub(crate) versions: T,
    pub(crate) groups: T,
    pub(crate) signatures: T,
    pub(crate) vantages: T,
}

#[derive(Debug, Serialize)]
pub(crate) struct Count {
    pub(crate) name: String,
    pub(crate) handshakes: u64,
}

impl Summary {
    /// What to call the time under `oqs`, within a sentence.
    pub(crate) fn oqs_name(&self) -> String {
        let of = |origin: &Origin| format!("post-quantum calls in {}", origin.library);
        self.oqs_origin.as_ref().map_or("liboqs".into(), of)
    }
}

impl<T> Phases<T> {
    pub(super) fn map<U>(&self, f: impl Fn(&T) -> U) -> Phases<U> {
        Phases {
            tcp: f(&self.tcp),
            tls: f(&self.tls),
            preamble: f(&self.preamble),
            first_byte: f(&self.first_byte),
            last_byte: f(&self.last_byte),
        }
    }
}

impl<T> Seen<T> {
    pub(super) fn map<U>(&self, f: impl Fn(&T) -> U) -> Seen<U> {
        Seen {
            transports: f(&self.transports),
            versions: f(&self.versions),
            groups: f(&self.groups),
            signatures: f(&self.signatures),
            vantages: f(&self.vantages),
        }
    }
}
