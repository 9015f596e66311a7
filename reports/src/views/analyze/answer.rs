//! The sentences and figures that open a report: where the time went, and the best remedy.

use tlsprof_dissect::{Cause, Code, HostCause, Key, Side};

use super::incident::Incident;
use super::{few, few_with_spans, trouble};
use crate::render::document::Document;
use crate::render::palette::Styled;
use crate::render::text::{capitalized, known, out_of, percent, plural, time, whole};
use crate::stats::{HostPart, Summary};
use crate::views::common::LabError;
use crate::views::common::phrases::{NOTABLE_SHARE, best_remedy, main_causes};

/// With this share of the latency in round trips, there is little to fix.
const MOSTLY: f64 = 0.75;

pub(super) fn section(
    document: &mut Document,
    summary: &Summary,
    incident: Option<&Incident>,
    lab_error: Option<&LabError>,
) {
    let has_failures = trouble::leading(summary).is_some();
    let has_episode = incident.is_some_and(|incident| incident.answer(document));
    trouble::lead(document, summary);
    let is_healthy =
        !trouble::behind_completion(document, summary) && !has_failures && !has_episode;
    if !has_failures || summary.complete > 0 {
        document
            .answer(where_the_time_went(summary) + &post_quantum_time(summary).unwrap_or_default());
    }
    if let Some(error) = lab_error {
        document.trouble(capitalized(&error.warning));
    }
    trouble::ignored_openings(document, summary);
    let Some(mean) = &summary.mean else { return };
    if let Some(relay) = summary
        .finding(Code::Relay)
        .filter(|relay| relay.complete > 0 && mean.share(Cause::Server) >= NOTABLE_SHARE)
    {
        document.answer(format!(
            "In {}, the server is a proxy or a balancer, so its time includes what lies beyond it.",
            plural(relay.complete, "handshake")
        ));
    }
    let refusals = [Code::ResumptionRefused, Code::EarlyDataRefused];
    let is_healthy = is_healthy
        && refusals
            .into_iter()
            .all(|code| summary.finding(code).is_none());
    let best = summary.remedies.first();
    if let Some(best) = best.filter(|best| best.saving_share >= NOTABLE_SHARE) {
        document.answer(best_remedy(best, summary.complete));
    } else if is_healthy && mean.share(Cause::Propagation) >= MOSTLY {
        document.answer("Little of this time is avoidable. Only a nearer server, or reusing connections, would save much.");
    }
}

fn where_the_time_went(summary: &Summary) -> String {
    let all = whole(summary.handshakes);
    let (Some(latency), Some(mean)) = (&summary.latency_us, &summary.mean) else {
        return match (summary.handshakes, summary.provenance.frames) {
            (0, 0) => "There are no packets, and so no handshakes.".into(),
            (0, n) => format!("There is no TLS handshake in the {}.", plural(n, "frame")),
            (1, _) => {
                "The one handshake did not complete, so there is no latency to explain.".into()
            }
            _ => format!(
                "None of the {all} handshakes completed, so there is no latency to explain."
            ),
        };
    };
    let (causes, median) = (main_causes(mean), time(latency.p50));
    match summary.complete {
        1 if summary.handshakes == 1 => format!("The handshake took {median}: {causes}."),
        1 => format!("The one complete handshake of {all} took {median}: {causes}."),
        complete => format!(
            "{} handshakes completed, in {median} at the median and {} at p99. Of their time, {causes}.",
            out_of(complete, summary.handshakes),
            time(latency.p99)
        ),
    }
}

/// The post-quantum calls' share, if known, and the hosts' largest other part. None without spans.
fn post_quantum_time(summary: &Summary) -> Option<String> {
    let mean = summary.mean.filter(|mean| mean.has_spans())?;
    let parts = HostPart::of(HostCause::ALL).into_iter();
    let largest = parts.max_by(|&a, &b| mean.part_share(a).total_cmp(&mean.part_share(b)))?;
    let (label, share) = (largest.label(), mean.part_share(largest));
    let mut text = format!(
        " Seen from outside the server, the largest part is {label}, at {}",
        percent(share)
    );
    if let Some(oqs_share) = summary.oqs_share {
        text = format!(" The {} took {}", summary.oqs_name(), percent(oqs_share));
        // Without spans, the other side's calls are unknown, which is not the same as zero.
        let alone = Side::BOTH
            .into_iter()
            .find(|side| !mean.shows_calls(side.other()));
        text.extend(alone.map(|side| format!(" on the {side} alone")));
        if share >= NOTABLE_SHARE && !matches!(largest, HostPart::Both(HostCause::Oqs)) {
            text += &format!(", and {label} {}", percent(share));
        }
    }
    text.extend(
        few_with_spans(summary)
            .map(|few| format!(". Only {few} handshakes have spans that show this")),
    );
    Some(text + ".")
}

pub(super) fn figures(summary: &Summary) -> Vec<(&'static str, String)> {
    let single = summary.latency_us.filter(|latency| latency.count == 1);
    let several = summary.latency_us.filter(|latency| latency.count > 1);
    let within = |few: Option<String>| few.map(|few| format!(" in {few}")).unwrap_or_default();
    let known_in = |count| within(few(count, summary.handshakes));
    let rtt = summary.rtt_us.map(|d| time(d.p50) + &known_in(d.count));
    let oqs = (summary.oqs_share).map(|share| percent(share) + &within(few_with_spans(summary)));
    let oqs_label = (summary.oqs_origin.as_ref()).map_or("liboqs", |_| "Post-quantum");
    let chain = (summary.chain_bytes).map(|d| format!("{} B{}", whole(d.p50), known_in(d.count)));
    known([
        ("Handshakes", Some(whole(summary.handshakes))),
        ("Latency", single.map(|latency| time(latency.p50))),
        ("Median", several.map(|latency| time(latency.p50))),
        ("p95", several.map(|latency| time(latency.p95))),
        ("p99", several.map(|latency| time(latency.p99))),
        ("RTT", rtt),
        ("PQ key exchange", summary.post_quantum.share.map(percent)),
        (oqs_label, oqs),
        ("Chain", chain),
    ])
}
