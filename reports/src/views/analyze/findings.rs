//! The findings of all handshakes, each with its cost and one example.

use itertools::Itertools;
use tlsprof_dissect::{Code, Side};

use crate::render::document::Document;
use crate::render::text::{LEAST_US, percent, plural, time, when};
use crate::stats::{FindingTotal, Summary, ratio};
use crate::views::common::LabError;
use crate::views::common::phrases::{is_an_aside, message_with_frames, remedy_line};

/// With `in_brief`, only the findings that matter most are given in full, and the rest are named.
pub(super) fn section(
    document: &mut Document,
    summary: &Summary,
    lab_error: Option<&LabError>,
    in_brief: bool,
) {
    if !summary.findings.is_empty() {
        document.heading("Findings, the costliest first");
    }
    let (mut with_cost, mut without_cost, mut lesser) = (0, 0, Vec::new());
    for total in &summary.findings {
        if is_an_aside(total.code, summary.findings.iter().map(|total| total.code)) {
            lesser.push(total);
            continue;
        }
        let matters = if let Some(us) = total.total_cost_us {
            with_cost += 1;
            with_cost <= 3 && ratio(us, summary.total_latency_us()) >= 0.01
        } else {
            without_cost += 1;
            without_cost <= 3
        };
        if matters || !in_brief || summary.handshakes == 1 {
            let which = format!("Handshake {}: ", total.example_handshake);
            let message =
                when(summary.handshakes > 1, which) + &message_with_frames(&total.example);
            let remedy = remedy(total, summary, lab_error);
            document.item(head(total, summary), &[&message, &remedy]);
        } else {
            lesser.push(total);
        }
    }
    if !lesser.is_empty() {
        let named =
            |t: &FindingTotal| format!("{} in {}", t.code, plural(t.handshakes, "handshake"));
        let named = lesser.into_iter().map(named).join(", ");
        document.item(format!("Lesser findings: {named}."), &[]);
    }
}

fn head(total: &FindingTotal, summary: &Summary) -> String {
    let (code, count) = (total.code, plural(total.handshakes, "handshake"));
    let Some(us) = total.total_cost_us.filter(|&us| us >= LEAST_US) else {
        return code.to_string() + &when(summary.handshakes > 1, format!(": in {count}"));
    };
    let cost = time(us / total.complete as f64);
    let share = percent(ratio(us, summary.total_latency_us()));
    match (summary.handshakes, total.handshakes) {
        (1, _) => format!("{code}: {cost}, {share} of the latency"),
        (_, 1) => format!("{code}: {cost} in {count}, {share} of all latency"),
        _ => format!("{code}: {cost} on average in {count}, {share} of all latency"),
    }
}

fn remedy(total: &FindingTotal, summary: &Summary, lab_error: Option<&LabError>) -> String {
    let lab_error = lab_error.zip(total.example.cause);
    if lab_error.is_some_and(|(error, cause)| error.may_explain(cause)) {
        return LabError::REMEDY.into();
    }
    // Spans name the queue's cause, which packets alone cannot.
    let has_spans = summary.mean.is_some_and(|m| m.coverage(Side::Server) > 0.5);
    match summary.queue_remedy().filter(|_| !has_spans) {
        Some(remedy) if total.code == Code::ServerDelay => format!("Remedy: {}", remedy.advice()),
        _ => remedy_line(&total.example, summary.mean.as_ref()),
    }
}
