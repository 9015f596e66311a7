//! Limits that a CI job sets on an analysis. A gate passes only on evidence: it fails if there is
//! nothing to judge, or if what the capture does not show may breach it.

use std::str::FromStr;

use tlsprof_dissect::units::parse_duration;
use tlsprof_dissect::{Cause, Code, Provenance};

use crate::stats::Summary;
use crate::text::{percent, plural, time, whole};
use crate::{Analysis, Digest};

/// One limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gate {
    Latency(LatencyLimit),
    /// In any one handshake.
    ExtraRoundTrips(u32),
    /// No handshake may have this finding.
    Finding(Code),
    /// The least share of all handshakes that must complete, from 0 to 1.
    Complete(f64),
    /// The least share of all handshakes whose key exchange must be post-quantum, from 0 to 1.
    PostQuantum(f64),
}

/// A limit on a percentile of latency, written `p95=200ms`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LatencyLimit {
    percentile: f64,
    limit_us: f64,
}

impl FromStr for LatencyLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wanted = || "give a percentile and a time, such as p95=200ms or max=1s".to_owned();
        let (name, limit) = text.split_once(['=', ':']).ok_or_else(wanted)?;
        let percentile = match name.trim().to_lowercase().as_str() {
            "max" => Some(100.0),
            "median" => Some(50.0),
            name => name
                .strip_prefix('p')
                .and_then(|number| number.parse().ok()),
        };
        Ok(Self {
            percentile: percentile
                .filter(|&p| p > 0.0 && p <= 100.0)
                .ok_or_else(wanted)?,
            limit_us: parse_duration(limit).map_err(|e| e.to_string())?.as_nanos() as f64 / 1e3,
        })
    }
}

impl Gate {
    /// Why the gate fails, or `None` if it passes.
    pub fn breach(self, analysis: &Analysis) -> Option<String> {
        let summary = analysis.summary(&Provenance::default());
        let breach = match self {
            Self::Latency(limit) => limit.breach(analysis),
            Self::ExtraRoundTrips(limit) => extra_round_trips(limit, &summary, analysis),
            Self::Finding(code) => finding(code, &summary)
                .or_else(|| unchecked(&summary))
                .or_else(|| hidden_finding(code, &summary, analysis)),
            Self::Complete(least) => complete(least, &summary),
            Self::PostQuantum(least) => post_quantum(least, &summary),
        };
        breach.or_else(|| unchecked(&summary))
    }
}

/// The handshakes that the analysis gave up at a limit, and that might have breached any gate.
pub(crate) fn unchecked(summary: &Summary) -> Option<String> {
    let mut findings = summary.findings.iter();
    let total = findings.find(|total| total.code == Code::LimitReached)?;
    Some(format!(
        "{} could not be checked, such as no. {}, which has limit-reached",
        plural(total.handshakes, "handshake"),
        total.example_handshake
    ))
}

impl LatencyLimit {
    fn breach(self, analysis: &Analysis) -> Option<String> {
        let name = format!("p{} latency", self.percentile);
        let Some(found) = analysis
            .statistics
            .latencies
            .histogram
            .quantile(self.percentile / 100.0)
        else {
            return Some(format!(
                "no handshake completed, so there is no {name} to judge"
            ));
        };
        let over = found - self.limit_us;
        let by_share = if self.limit_us > 0.0 {
            format!(" ({})", percent(over / self.limit_us))
        } else {
            String::new()
        };
        if over > 0.0 {
            return Some(format!(
                "{name} is {}, which is {}{by_share} over the limit of {}",
                time(found),
                time(over),
                time(self.limit_us)
            ));
        }
        let worst = analysis.statistics.worst_latency(self.percentile / 100.0);
        let why = analysis.statistics.unseen_latency()?;
        (worst.is_none_or(|worst| worst > self.limit_us)).then(|| {
            format!(
                "{name} may be over the limit of {}: {why}",
                time(self.limit_us)
            )
        })
    }
}

fn complete(least: f64, summary: &Summary) -> Option<String> {
    let (done, all) = (summary.complete, summary.handshakes);
    if all == 0 {
        return Some("there is no handshake to judge".into());
    }
    let share = done as f64 / all as f64;
    (share < least).then(|| {
        format!(
            "{done} of {} completed ({}), and the least allowed is {}",
            plural(all, "handshake"),
            percent(share),
            percent(least)
        )
    })
}

fn post_quantum(least: f64, summary: &Summary) -> Option<String> {
    let readiness = &summary.post_quantum;
    let Some(share) = readiness.share else {
        return Some("no handshake shows whether its key exchange is post-quantum".into());
    };
    let unknown = match readiness.unknown {
        0 => String::new(),
        count => format!("; it is unknown in {}", plural(count, "handshake")),
    };
    (share < least).then(|| {
        format!(
            "the key exchange is post-quantum in {} of {} ({}), and the least allowed is {}{unknown}",
            whole(readiness.negotiated as f64),
            plural(summary.handshakes, "handshake"),
            percent(share),
            percent(least)
        )
    })
}

fn extra_round_trips(limit: u32, summary: &Summary, analysis: &Analysis) -> Option<String> {
    let unseen = &analysis.statistics.unseen;
    let unknown = (unseen.round_trips.hides("the extra round trips"))
        .or_else(|| unseen.outcome.hides("the round trips"));
    let Some(found) = summary.extra_round_trips.filter(|_| summary.complete > 0) else {
        let nothing = "no complete handshake shows its round trips, so there are none to judge";
        return Some(unknown.unwrap_or_else(|| nothing.into()));
    };
    let most = found.max as u64;
    let Some(over) = most.checked_sub(limit.into()).filter(|&over| over > 0) else {
        return unknown;
    };
    Some(format!(
        "a handshake took {}, which is {over} over the limit of {limit}",
        plural(most, "extra round trip")
    ))
}

fn finding(code: Code, summary: &Summary) -> Option<String> {
    if summary.handshakes == 0 {
        return Some(format!("there is no handshake to judge for {code}"));
    }
    // One that the capture cut off may have hung, and what cannot be checked never passes.
    if let Some(first) = summary
        .failures
        .first()
        .filter(|_| code == Code::HandshakeFailed)
    {
        let count = plural(summary.handshakes - summary.complete, "handshake");
        return Some(format!(
            "{code} in {count}, such as no. {}",
            first.example_handshake
        ));
    }
    let total = summary.findings.iter().find(|total| total.code == code)?;
    Some(format!(
        "{code} in {}, such as no. {}",
        plural(total.handshakes, "handshake"),
        total.example_handshake
    ))
}

/// Why a finding that no handshake has cannot be ruled out.
fn hidden_finding(code: Code, summary: &Summary, analysis: &Analysis) -> Option<String> {
    let (unseen, cause) = (&analysis.statistics.unseen, code.cause()?);
    let is_of_opening = matches!(code, Code::SynLoss | Code::SynAckLoss | Code::ListenQueue);
    // These are read from the messages, and need no timing.
    let is_timed = cause != Cause::Propagation;
    let why = if summary.complete == 0 && is_timed {
        "no handshake completed".to_owned()
    } else {
        (unseen.outcome.hides("the end"))
            .or_else(|| unseen.start.hides("the start").filter(|_| is_of_opening))
            .or_else(|| {
                unseen
                    .may_have(cause)
                    .hides("the cause of a wait")
                    .filter(|_| is_timed)
            })?
    };
    Some(format!("{code} cannot be ruled out: {why}"))
}
