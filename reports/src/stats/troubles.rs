//! Findings and failures, counted over all handshakes.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use tlsprof_dissect::{Code, Finding, Handshake, Outcome, Side, Stage};

use super::capped::Capped;

#[derive(Default)]
pub(super) struct Troubles {
    findings: BTreeMap<Code, FindingTotal>,
    failures: Capped<(Outcome, Stage, Option<Side>, String), FailureTotal>,
    latest_failure_cited: u64,
}

/// All findings with one code.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct FindingTotal {
    pub(crate) code: Code,
    pub(crate) handshakes: u64,
    /// Summed over complete handshakes, so that it is a part of their latency.
    pub(crate) total_cost_us: Option<f64>,
    /// Those of `handshakes` that are complete.
    #[serde(skip)]
    pub(crate) complete: u64,
    /// The handshake in which it cost most, or else the first.
    pub(crate) example_handshake: u64,
    pub(crate) example: Finding,
    /// Whether the example's remedy is one for its handshake.
    #[serde(skip)]
    pub(crate) has_remedy: bool,
}

/// All handshakes that ended alike, short of completing.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct FailureTotal {
    pub(crate) outcome: Outcome,
    pub(crate) reason: Option<String>,
    pub(crate) by: Option<Side>,
    pub(crate) reached: Stage,
    pub(crate) handshakes: u64,
    pub(crate) example_handshake: u64,
    /// What that handshake's diagnosis leads with.
    #[serde(skip)]
    pub(crate) diagnosis: Option<Finding>,
    /// The capture shows that the handshake was stuck, and did not merely end before it.
    #[serde(skip)]
    pub(crate) has_hung: bool,
}

/// Where a finding says why a handshake failed, its remedy is the handshake's only one. Each fault
/// of the leaf keeps its own, because each must be fixed.
pub(crate) fn has_remedy(finding: &Finding, handshake: &Handshake) -> bool {
    let mut without_cost = handshake.findings.iter().filter(|f| f.cost_us.is_none());
    let Some(diagnosis) = without_cost.next() else {
        return true;
    };
    let is_explained = without_cost.any(|later| later.code == Code::HandshakeFailed);
    !is_explained || finding.code == diagnosis.code || finding.code.is_of_leaf()
}

impl Troubles {
    pub(super) fn add(&mut self, number: u64, handshake: &Handshake) {
        let findings = &handshake.findings;
        for (index, finding) in findings.iter().enumerate() {
            let has_remedy = has_remedy(finding, handshake);
            let new = || FindingTotal {
                has_remedy,
                code: finding.code,
                handshakes: 0,
                total_cost_us: None,
                complete: 0,
                example_handshake: number,
                example: finding.clone(),
            };
            let total = self.findings.entry(finding.code).or_insert_with(new);
            let is_repeat = findings[..index].iter().any(|f| f.code == finding.code);
            total.handshakes += u64::from(!is_repeat);
            total.complete += u64::from(!is_repeat && handshake.latency_us.is_some());
            if let (Some(cost), Some(_)) = (finding.cost_us, handshake.latency_us) {
                *total.total_cost_us.get_or_insert(0.0) += cost;
            }
            if (finding.cost_us, has_remedy) > (total.example.cost_us, total.has_remedy) {
                total.has_remedy = has_remedy;
                (total.example_handshake, total.example) = (number, finding.clone());
            }
        }
        if handshake.outcome != Outcome::Complete {
            self.add_failure(number, handshake);
        }
    }

    fn add_failure(&mut self, number: u64, handshake: &Handshake) {
        let (outcome, reached) = (handshake.outcome, handshake.reached);
        let failure = handshake.failure.as_ref();
        let reason = failure.map(|failure| failure.reason.clone());
        let by = failure.and_then(|failure| failure.by);
        let findings = &handshake.findings;
        let key = (outcome, reached, by, reason.clone().unwrap_or_default());
        let new = || FailureTotal {
            outcome,
            reason,
            by,
            reached,
            handshakes: 0,
            example_handshake: number,
            has_hung: findings.iter().any(|f| f.code == Code::HandshakeFailed),
            diagnosis: findings.iter().find(|f| f.cost_us.is_none()).cloned(),
        };
        if let Some(total) = self.failures.entry(&key, new) {
            total.handshakes += 1;
            self.latest_failure_cited = self.latest_failure_cited.max(total.example_handshake);
        }
    }

    /// Whether this handshake is now the example of any of its findings, or of its failure.
    pub(super) fn cites(&self, number: u64, handshake: &Handshake) -> bool {
        let is_example =
            |finding: &Finding| self.findings[&finding.code].example_handshake == number;
        handshake.findings.iter().any(is_example) || self.latest_failure_cited == number
    }

    pub(super) fn cited(&self) -> BTreeSet<u64> {
        let failures = self.failures.iter().map(|(_, f)| f.example_handshake);
        let findings = self.findings.values().map(|f| f.example_handshake);
        findings.chain(failures).collect()
    }

    /// The costliest first, and after those with a cost, the commonest.
    pub(super) fn findings(&self) -> Vec<FindingTotal> {
        let mut findings: Vec<_> = self.findings.values().cloned().collect();
        let cost = |total: &FindingTotal| total.total_cost_us.unwrap_or(0.0);
        findings
            .sort_by(|a, b| (cost(b).total_cmp(&cost(a))).then(b.handshakes.cmp(&a.handshakes)));
        findings
    }

    pub(super) fn failures(&self) -> Vec<FailureTotal> {
        let ranked = self.failures.ranked(|total| total.handshakes);
        ranked.map(|(_, total)| total.clone()).collect()
    }
}
