//! Handshakes that failed or hung.

use tlsprof_dissect::Outcome;

use crate::render::document::{Document, Table};
use crate::render::text::{percent, when, whole};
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
    document.trouble(text);
    if let Some(diagnosis) = commonest.diagnosis.as_ref().map(message_with_remedy) {
        let number = commonest.example_handshake;
        document.trouble(format!("Handshake {number}: {diagnosis}"));
    }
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
