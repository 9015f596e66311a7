//! The sentences that open a report in which handshakes failed or hung.

use tlsprof_dissect::Outcome;

use crate::stats::{Contrast, FailureTotal, Summary, ratio};
use crate::text::{percent, whole};

/// Failures lead from this share of all handshakes.
const NOTABLE_SHARE: f64 = 0.02;

/// Those that ended or hung, and were not merely cut off by the capture.
fn is_real(total: &&FailureTotal) -> bool {
    total.outcome == Outcome::Failed || total.has_hung
}

fn real(summary: &Summary) -> impl Iterator<Item = &FailureTotal> {
    summary.failures.iter().filter(is_real)
}

fn count(summary: &Summary) -> u64 {
    real(summary).map(|total| total.handshakes).sum()
}

/// The commonest way to fail, if failures matter enough to lead.
pub(super) fn leading(summary: &Summary) -> Option<&FailureTotal> {
    let share = ratio(count(summary) as f64, summary.handshakes as f64);
    real(summary).next().filter(|_| share >= NOTABLE_SHARE)
}

/// How many, why, what sets them apart, and the remedy. Empty unless they matter.
pub(super) fn lead(summary: &Summary) -> Vec<String> {
    let Some(commonest) = leading(summary) else {
        return Vec::new();
    };
    let count = count(summary);
    let share = ratio(count as f64, summary.handshakes as f64);
    let reason = commonest.reason.as_deref().unwrap_or("unknown");
    let mostly = if commonest.handshakes < count {
        "most often "
    } else {
        ""
    };
    let mut first = match summary.handshakes {
        1 => format!("The handshake failed or hung: {reason}."),
        all => format!(
            "{} of {} handshakes ({}) failed or hung: {mostly}{reason}.",
            whole(count as f64),
            whole(all as f64),
            percent(share)
        ),
    };
    first.extend(summary.contrast.as_ref().map(contrast));
    let diagnosis = commonest.diagnosis.as_ref().map(|finding| {
        format!(
            "Handshake {}: {} Remedy: {}",
            commonest.example_handshake,
            tlsprof_dissect::what_happened(finding),
            finding.remedy
        )
    });
    [first].into_iter().chain(diagnosis).collect()
}

fn contrast(contrast: &Contrast) -> String {
    let part = |with: u64, of: u64, all: &str, none: &str| match with {
        0 => format!("{none} of the {}", whole(of as f64)),
        _ if with == of => format!("{all} {}", whole(of as f64)),
        _ => format!("{} of the {}", whole(with as f64), whole(of as f64)),
    };
    format!(
        " {} that did not complete {}; {} that completed did.",
        part(contrast.failures_with, contrast.failures, "All", "None"),
        contrast.what,
        part(contrast.successes_with, contrast.successes, "all", "none")
    )
}

/// What the handshakes together say of time that each alone had to leave unattributed.
pub(super) fn ignored_openings(summary: &Summary) -> Option<String> {
    let ignored = summary.ignored_openings.as_ref()?;
    Some(format!(
        "The path is not what loses packets to {}: {} of the {} losses hit a SYN or a whole \
         ClientHello, which is no chance. Its listen queue is full, unless a firewall limits new \
         connections.",
        ignored.server,
        whole(ignored.openings_lost as f64),
        whole((ignored.openings_lost + ignored.others_lost) as f64)
    ))
}
