//! What went wrong or cost time, with its evidence and its remedy.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Cause, Evidence};
use crate::model::Code;

/// One thing that a reader of the handshake should know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    pub code: Code,
    /// What happened. It may quote a capture, so reports escape it.
    pub message: String,
    /// The frames of the first capture that show it.
    pub frames: Vec<u64>,
    /// The cause that its cost is charged to.
    pub cause: Option<Cause>,
    pub cost_us: Option<f64>,
    pub remedy: Cow<'static, str>,
    /// In a finding about a chain: the certificate at fault, counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub certificate: Option<usize>,
    /// What the message says, as data. Results of the first release have none.
    #[serde(default)]
    pub evidence: Option<Evidence>,
}

impl Finding {
    /// A finding with its code's usual remedy, and as yet no cost.
    pub fn new(code: Code, message: impl Into<String>, frames: Vec<u64>) -> Self {
        Self {
            code,
            message: message.into(),
            frames,
            cause: None,
            cost_us: None,
            remedy: code.remedy().into(),
            certificate: None,
            evidence: None,
        }
    }

    /// A finding about a whole chain.
    pub(crate) fn of_chain(code: Code, message: String) -> Self {
        Self::new(code, message, Vec::new())
    }

    /// `predicate` continues a sentence that starts with the certificate at `index`.
    pub(crate) fn of_certificate(index: usize, code: Code, predicate: &str) -> Self {
        Self {
            certificate: Some(index + 1),
            ..Self::of_chain(code, format!("Certificate {} {predicate}.", index + 1))
        }
    }

    /// Puts the costliest first, and keeps the order of those without a cost. Where one of those says
    /// why the handshake failed, the bare failure gets its remedy.
    pub(crate) fn rank(findings: &mut [Self]) {
        let reason = findings
            .iter()
            .find(|finding| finding.code.is_reason_to_fail());
        if let Some(remedy) = reason.map(|reason| reason.remedy.clone())
            && let Some(failure) = findings
                .iter_mut()
                .find(|finding| finding.code == Code::HandshakeFailed)
        {
            failure.remedy = remedy;
        }
        let cost = |finding: &Self| finding.cost_us.unwrap_or(-1.0);
        findings.sort_by(|a, b| cost(b).total_cmp(&cost(a)));
    }

    /// Whether its cost is charged to a relay, which only waited for its other leg.
    pub(crate) fn is_beyond_relay(&self) -> bool {
        matches!(
            self.evidence,
            Some(Evidence::WaitAtRelay { .. } | Evidence::OtherLeg { .. })
        )
    }

    /// Says what the finding cost, and which cause that is charged to.
    pub fn costing(mut self, cause: Cause, cost_us: f64) -> Self {
        (self.cause, self.cost_us) = (Some(cause), Some(cost_us));
        self
    }
}
