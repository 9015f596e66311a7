//! The figures of a whole analysis: `summary` in the JSON output.

use serde::Serialize;
use tlsprof_dissect::{Cause, Code, Operation, OqsTime, Origin, PerSide, Provenance, Remedy, Side};

use super::{
    ChainTotal, Contrast, Distribution, FailureTotal, FindingTotal, Group, GroupBy,
    IgnoredOpenings, Makeup, MeanBytes, Ranked, Readiness, ServerLoad,
};

/// The statistics of all handshakes. `docs/schema/analyze.schema.json` lists each field.
#[derive(Debug, Serialize)]
pub(crate) struct Summary {
    pub(crate) handshakes: u64,
    pub(crate) complete: u64,
    pub(crate) failed: u64,
    pub(crate) incomplete: u64,
    /// Of the complete handshakes.
    pub(crate) latency_us: Option<Distribution>,
    pub(crate) intended_latency_us: Option<Distribution>,
    /// Of the complete handshakes that followed a slow fallback.
    pub(crate) waited_before_us: Option<Distribution>,
    pub(crate) phases_us: Phases<Option<Distribution>>,
    pub(crate) rtt_us: Option<Distribution>,
    pub(crate) mean: Option<Makeup>,
    pub(crate) typical: Option<Makeup>,
    pub(crate) slowest: Option<Makeup>,
    /// The share of latency that liboqs took on the critical path.
    pub(crate) oqs_share: Option<f64>,
    pub(crate) oqs_us: Option<OqsTime>,
    pub(crate) oqs_origin: Option<Origin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) server_sampling_us: Option<f64>,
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
    #[serde(skip)]
    pub(crate) origins: super::origins::Origins,
    pub(crate) ignored_openings: Option<IgnoredOpenings>,
    pub(crate) server_load: Vec<ServerLoad>,
    pub(crate) findings: Vec<FindingTotal>,
    pub(crate) remedies: Vec<Ranked>,
    pub(crate) group_by: Vec<GroupBy>,
    pub(crate) groups: Vec<Group>,
    pub(crate) provenance: Provenance,
}

impl Summary {
    /// The remedy for a queue at the server that took most time, unless spans tell more.
    pub(crate) fn queue_remedy(&self) -> Option<Remedy> {
        let mean = self.mean.filter(|m| m.host_time(Side::Server).is_none())?;
        let all_servers_us = mean.share(Cause::Server) * mean.latency_us * self.complete as f64;
        let load = self.server_load.first()?;
        load.remedy().filter(|_| load.dominates(all_servers_us))
    }

    /// What to call the time under `oqs`, within a sentence.
    pub(crate) fn oqs_name(&self) -> String {
        let of = |origin: &Origin| format!("post-quantum calls in {}", origin.library);
        self.oqs_origin.as_ref().map_or("liboqs calls".into(), of)
    }

    /// The latency of all complete handshakes together.
    pub(crate) fn total_latency_us(&self) -> f64 {
        self.latency_us.map_or(0.0, |d| d.mean * d.count as f64)
    }

    pub(crate) fn finding(&self, code: Code) -> Option<&FindingTotal> {
        self.findings.iter().find(|total| total.code == code)
    }

    pub(super) fn sharpen_remedies(&mut self) {
        let vague = Remedy::Host(Side::Server, None);
        if let Some(remedy) = self.queue_remedy()
            && let Some(ranked) = self.remedies.iter_mut().find(|r| r.remedy == vague)
        {
            ranked.remedy = remedy;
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
