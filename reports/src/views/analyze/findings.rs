//! The findings of all handshakes, grouped by cause, each with its cost and one example.

use itertools::Itertools;
use tlsprof_dissect::{Cause, Code, Side};

use crate::render::document::Document;
use crate::render::text::{LEAST_US, capitalized, percent, plural, time, when};
use crate::stats::{FindingTotal, Summary, ratio};
use crate::views::common::LabError;
use crate::views::common::phrases::{is_an_aside, message_with_frames, phrase, remedy_line};

/// The findings whose cost is charged to one cause, or one finding without a cost.
struct Group<'a> {
    cause: Option<Cause>,
    cost_us: f64,
    /// The costliest first.
    members: Vec<&'a FindingTotal>,
}

/// With `in_brief`, only the findings that matter most are given in full, and the rest are named.
pub(super) fn section(
    document: &mut Document,
    summary: &Summary,
    lab_error: Option<&LabError>,
    in_brief: bool,
) {
    document.heading("Findings, the costliest first");
    let in_brief = in_brief && summary.handshakes > 1;
    let (mut with_cost, mut without_cost, mut lesser) = (0, 0, Vec::new());
    for group in by_cause(summary) {
        let first = group.members[0];
        if is_an_aside(first.code, summary.findings.iter().map(|total| total.code)) {
            lesser.push(first);
            continue;
        }
        let matters = if first.total_cost_us.is_some() {
            with_cost += 1;
            with_cost <= 3 && ratio(group.cost_us, summary.total_latency_us()) >= 0.01
        } else {
            without_cost += 1;
            without_cost <= 3
        };
        if matters || !in_brief {
            group.add_to(document, summary, lab_error, in_brief);
        } else {
            lesser.extend(group.members);
        }
    }
    if !lesser.is_empty() {
        let named =
            |t: &FindingTotal| format!("{} in {}", t.code, plural(t.handshakes, "handshake"));
        let named = lesser.into_iter().map(named).join(", ");
        document.item(format!("Lesser findings: {named}."), &[]);
    }
}

/// The costliest cause first, so that the list begins with what the answer names.
fn by_cause(summary: &Summary) -> Vec<Group<'_>> {
    let mut groups = Vec::<Group>::new();
    for total in &summary.findings {
        let cause = total.total_cost_us.and(total.example.cause);
        let cost_us = total.total_cost_us.unwrap_or(0.0);
        match groups
            .iter_mut()
            .find(|g| cause.is_some() && g.cause == cause)
        {
            Some(group) => {
                group.cost_us += cost_us;
                group.members.push(total);
            }
            None => groups.push(Group {
                cause,
                cost_us,
                members: vec![total],
            }),
        }
    }
    groups.sort_by(|a, b| b.cost_us.total_cmp(&a.cost_us));
    groups
}

impl Group<'_> {
    /// With `in_brief`, only the costliest member has its example.
    fn add_to(
        &self,
        document: &mut Document,
        summary: &Summary,
        lab_error: Option<&LabError>,
        in_brief: bool,
    ) {
        let cause = self.cause.filter(|_| self.members.len() > 1);
        let remedy =
            |total: &FindingTotal| when(total.has_remedy, remedy(total, summary, lab_error));
        let mut lines = Vec::new();
        // A remedy stands once, under all the findings that have it.
        for shared in self.members.iter().map(|total| remedy(total)).unique() {
            for total in self.members.iter().filter(|total| remedy(total) == shared) {
                lines.extend(cause.map(|_| head(total, summary) + "."));
                if !in_brief || total.code == self.members[0].code {
                    let which = format!("Handshake {}: ", total.example_handshake);
                    lines.push(
                        when(summary.handshakes > 1, which) + &message_with_frames(&total.example),
                    );
                }
            }
            lines.push(shared);
        }
        let head = match cause {
            None => head(self.members[0], summary),
            Some(cause) => format!(
                "{}: {} of {} latency, in {} kinds of finding",
                capitalized(phrase(cause)),
                percent(ratio(self.cost_us, summary.total_latency_us())),
                if summary.handshakes > 1 { "all" } else { "the" },
                self.members.len()
            ),
        };
        document.item(head, &lines.iter().map(String::as_str).collect_vec());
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
