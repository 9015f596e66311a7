//! Limits that a CI job sets on an analysis. A gate passes only on evidence: it fails if there is
//! nothing to judge, or if what the capture does not show may breach it.

use std::str::FromStr;

use tlsprof_dissect::units::parse_duration;
use tlsprof_dissect::{Cause, Code, Key, Provenance};

use super::analyze::Analysis;
use crate::render::text::{percent, plural, time, when, whole};
use crate::stats::{Doubtful, Statistics, Summary, ratio};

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
            name => name.strip_prefix('p').and_then(|n| n.parse().ok()),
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
        let summary = analysis.figures(&Provenance::default());
        let statistics = &analysis.statistics;
        let breach = match self {
            Self::Latency(limit) => limit.breach(statistics),
            Self::ExtraRoundTrips(limit) => extra_round_trips(limit, &summary, statistics),
            Self::Finding(code) => finding(code, &summary)
                .or_else(|| unchecked(&summary))
                .or_else(|| hidden_finding(code, &summary, statistics)),
            Self::Complete(least) => complete(least, &summary),
            Self::PostQuantum(least) => post_quantum(least, &summary),
        };
        breach.or_else(|| unchecked(&summary))
    }
}

/// The handshakes whose analysis stopped at a limit, and that might have breached any gate.
pub(crate) fn unchecked(summary: &Summary) -> Option<String> {
    let total = summary.finding(Code::LimitReached)?;
    let (count, number) = (
        plural(total.handshakes, "handshake"),
        total.example_handshake,
    );
    Some(format!(
        "{count} could not be checked, such as no. {number}, which has the finding limit-reached"
    ))
}

/// Why a gate fails that needs `what` of these handshakes. None if there are none.
fn hidden(what: &str, doubtful: Doubtful) -> Option<String> {
    let (number, code) = doubtful.example?;
    let count = plural(doubtful.handshakes, "handshake");
    Some(format!(
        "the capture does not show {what} of {count}, such as no. {number}, which has the finding {code}"
    ))
}

/// Why a quantile of latency may be over `limit_us`, although the measured one is not.
pub(crate) fn may_exceed(statistics: &Statistics, quantile: f64, limit_us: f64) -> Option<String> {
    let unseen = &statistics.unseen;
    let why = hidden("the start", unseen.start).or(hidden("the end", unseen.outcome));
    let worst = statistics.worst_latency(quantile);
    why.filter(|_| worst.is_none_or(|worst| worst > limit_us))
}

impl LatencyLimit {
    fn breach(self, statistics: &Statistics) -> Option<String> {
        let name = format!("p{} latency", self.percentile);
        let (quantile, limit) = (self.percentile / 100.0, time(self.limit_us));
        let Some(found) = statistics.latencies.histogram.quantile(quantile) else {
            return Some(format!(
                "no handshake completed, so there is no {name} to judge"
            ));
        };
        let over = found - self.limit_us;
        if over <= 0.0 {
            let why = may_exceed(statistics, quantile, self.limit_us)?;
            return Some(format!("{name} may be over the limit of {limit}: {why}"));
        }
        let share = format!(" ({})", percent(ratio(over, self.limit_us)));
        let (found, over) = (time(found), time(over) + &when(self.limit_us > 0.0, share));
        Some(format!(
            "{name} is {found}, which is {over} over the limit of {limit}"
        ))
    }
}

fn complete(least: f64, summary: &Summary) -> Option<String> {
    let (done, all) = (summary.complete, summary.handshakes);
    if all == 0 {
        return Some("there is no handshake to judge".into());
    }
    below(
        &format!("{done} of {} completed", plural(all, "handshake")),
        ratio(done, all),
        least,
    )
}

fn below(what: &str, share: f64, least: f64) -> Option<String> {
    let [shown, allowed] = [share, least].map(percent);
    (share < least).then(|| format!("{what} ({shown}), and the least allowed is {allowed}"))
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
    let (count, all) = (
        whole(readiness.negotiated),
        plural(summary.handshakes, "handshake"),
    );
    let what = format!("the key exchange is post-quantum in {count} of {all}");
    Some(below(&what, share, least)? + &unknown)
}

fn extra_round_trips(limit: u32, summary: &Summary, statistics: &Statistics) -> Option<String> {
    let unknown = hidden("the extra round trips", statistics.unseen.round_trips)
        .or(hidden("the round trips", statistics.unseen.outcome));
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
    let (count, number) = match summary.failures.first() {
        // A handshake that the capture cut off may have hung, and what cannot be checked never passes.
        Some(first) if code == Code::HandshakeFailed => (
            summary.handshakes - summary.complete,
            first.example_handshake,
        ),
        _ => (summary.finding(code)).map(|total| (total.handshakes, total.example_handshake))?,
    };
    let count = plural(count, "handshake");
    Some(format!("{code} in {count}, such as no. {number}"))
}

/// Why a finding that no handshake has cannot be ruled out.
fn hidden_finding(code: Code, summary: &Summary, statistics: &Statistics) -> Option<String> {
    let unseen = &statistics.unseen;
    if code.is_of_leaf() || matches!(code, Code::LongCaList | Code::MessageTooLarge) {
        let why = hidden("the server's certificate", unseen.chain)?;
        return Some(format!("{code} cannot be ruled out: {why}"));
    }
    let cause = code.cause()?;
    let is_of_opening = matches!(code, Code::SynLoss | Code::SynAckLoss | Code::ListenQueue);
    // These are read from the messages, and need no timing.
    let is_timed = cause != Cause::Propagation;
    let why = if summary.complete == 0 && is_timed {
        "no handshake completed".to_owned()
    } else {
        let wait = hidden("the cause of a wait", unseen.causes[cause.index()]);
        hidden("the end", unseen.outcome)
            .or(when(is_of_opening, hidden("the start", unseen.start)))
            .or(when(is_timed, wait))?
    };
    Some(format!("{code} cannot be ruled out: {why}"))
}
