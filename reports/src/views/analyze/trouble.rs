//! Handshakes that failed or hung, and troubles that a complete one hides.

use tlsprof_dissect::{Code, Outcome};

use crate::render::document::{Document, Table};
use crate::render::text::{percent, plural, time, when, whole};
use crate::stats::{Contrast, FailureTotal, Summary, ratio};
use crate::views::common::phrases::{message_with_remedy, milestone};

/// From this share of all handshakes, failures open the report.
const NOTABLE_SHARE: f64 = 0.02;

/// Those that ended or hung, and were not merely cut off by the end of the capture.
fn real(summary: &Summary) -> impl Iterator<Item = &FailureTotal> {
    (summary.failures.iter()).filter(|total| total.outcome == Outcome::Failed || total.has_hung)
}

fn count(summary: &Summary) -> u64 {
    real(summary).map(|total| total.handshakes).sum()
}

/// The commonest way to fail, if there are enough failures to open the report.
pub(super) fn leading(summary: &Summary) -> Option<&FailureTotal> {
    let share = ratio(count(summary), summary.handshakes);
    real(summary).next().filter(|_| share >= NOTABLE_SHARE)
}

/// How many failed, why, what sets them apart, and the remedy.
pub(super) fn lead(document: &mut Document, summary: &Summary) {
    let Some(commonest) = leading(summary) else {
        return;
    };
    let count = count(summary);
    let reason = commonest.reason.as_deref().unwrap_or("unknown");
    let mut text = match summary.handshakes {
        1 => format!("The handshake failed or hung: {reason}."),
        all => format!(
            "{} of {} handshakes ({}) failed or hung: {}{reason}.",
            whole(count),
            whole(all),
            percent(ratio(count, all)),
            when(commonest.handshakes < count, "most often ")
        ),
    };
    text.extend(summary.contrast.as_ref().map(contrast));
    text.extend(origin(summary));
    document.trouble(text);
    if let Some(diagnosis) = commonest.diagnosis.as_ref().map(message_with_remedy) {
        let number = commonest.example_handshake;
        document.trouble(format!("Handshake {number}: {diagnosis}"));
    }
}

/// What the latency of complete handshakes does not show: a wait before their first packet, and a
/// leaf that a client may reject after its Finished. Returns whether there is any.
pub(super) fn behind_completion(document: &mut Document, summary: &Summary) -> bool {
    let shown = leading(summary).and_then(|failure| Some(failure.diagnosis.as_ref()?.code));
    let mut is_any = false;
    for total in summary.findings.iter().filter(|total| total.complete > 0) {
        let count = plural(total.complete, "handshake");
        let mut text = match summary.waited_before_us {
            Some(waited) if total.code == Code::SlowFallback => format!(
                "In {count}, the client had already waited {}{} before the first packet. The latency does not include that.",
                time(waited.p50),
                when(waited.count > 1, " at the median")
            ),
            _ if total.code.is_of_leaf()
                && ratio(total.handshakes, summary.handshakes) >= NOTABLE_SHARE =>
            {
                format!(
                    "{count} completed in spite of {}. A client may reject a certificate after it has sent Finished.",
                    total.code
                )
            }
            _ => continue,
        };
        if shown != Some(total.code) {
            text += &format!(
                " Handshake {}: {}",
                total.example_handshake,
                message_with_remedy(&total.example)
            );
        }
        document.trouble(text);
        is_any = true;
    }
    is_any
}

/// The one address from which they all came, unless the contrast has named it.
fn origin(summary: &Summary) -> Option<String> {
    let sole = summary.origins.sole()?;
    let from = format!("came from {}", sole.client);
    let is_named = (summary.contrast.as_ref())
        .is_some_and(|c| c.what == from && c.failures_with == c.failures);
    let which = if sole.is_of_hangs_only {
        "hung"
    } else {
        "failed or hung"
    };
    (!is_named).then(|| format!(" All {} that {which} {from}.", whole(sole.handshakes)))
}

fn contrast(contrast: &Contrast) -> String {
    let part = |with: u64, of: u64, all: &str, none: &str| match with {
        0 => format!("{none} of the {}", whole(of)),
        _ if with == of => format!("{all} {}", whole(of)),
        _ => format!("{} of the {}", whole(with), whole(of)),
    };
    format!(
        " {} that did not complete {}; {} that completed did.",
        part(contrast.failures_with, contrast.failures, "All", "None"),
        contrast.what,
        part(contrast.successes_with, contrast.successes, "all", "none")
    )
}

/// What the handshakes together say of time that each alone had to leave unattributed.
pub(super) fn ignored_openings(document: &mut Document, summary: &Summary) {
    if let Some(ignored) = &summary.ignored_openings {
        document.answer(format!(
            "The listen queue of {} is full, unless a firewall limits new connections. {} of the {} \
             lost packets were a SYN or a whole ClientHello, which is too many for random loss on the path.",
            ignored.server,
            whole(ignored.openings_lost),
            whole(ignored.openings_lost + ignored.others_lost)
        ));
    }
}

pub(super) fn section(document: &mut Document, summary: &Summary, most: usize) {
    let count = summary.failures.len();
    if count == 0 {
        return;
    }
    let [failed, incomplete] = [summary.failed, summary.incomplete].map(whole);
    let reason = |total: &FailureTotal| {
        let mut reason = total.reason.clone().unwrap_or("unknown".into());
        reason.extend(total.by.map(|side| format!(", by the {side}")));
        reason
    };
    let table = Table::of(summary.failures.iter().take(most))
        .number("Count", |total| whole(total.handshakes))
        .text("Outcome", |total| total.outcome)
        .text("Reason", reason)
        .text("Got as far as", |total| milestone(total.reached))
        .number("Example", |t| format!("no. {}", t.example_handshake));
    let heading = format!("Not completed: {failed} failed, {incomplete} incomplete");
    document.heading(heading).table(table);
    if count > most {
        document.note(format!(
            "These are the {most} commonest of {count} ways to end."
        ));
    }
}
