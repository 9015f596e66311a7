//! The sentences that open a report: where the time went, and the best remedy.

use tlsprof_dissect::{Cause, Finding, HostCause, Key, Remedy, Side};

use super::few;
use crate::chart::palette::Styled;
use crate::stats::{HostPart, Makeup, Summary, ratio};
use crate::text::{list, percent, plural, time, whole};

/// Less than this share of latency is not worth a place in the answer.
const NOTABLE_SHARE: f64 = 0.05;
const MOSTLY: f64 = 0.75;
const NOTHING_TO_MEND: &str =
    "Little of it is avoidable: only a nearer server, or reusing connections, would save much.";

pub(super) fn where_the_time_went(summary: &Summary) -> String {
    let (Some(latency), Some(mean)) = (&summary.latency_us, &summary.mean) else {
        return nothing_complete(summary);
    };
    let (causes, median, all) = (
        main_causes(mean),
        time(latency.p50),
        whole(summary.handshakes as f64),
    );
    let mut text = match summary.complete {
        1 if summary.handshakes == 1 => format!("The handshake took {median}: {causes}."),
        1 => format!("The one complete handshake of {all} took {median}: {causes}."),
        complete => {
            let of_all = if complete == summary.handshakes {
                String::new()
            } else {
                format!(" of {all}")
            };
            let count = format!("{}{of_all} handshakes completed", whole(complete as f64));
            format!(
                "{count}, in {median} at the median and {} at p99. Of their time, {causes}.",
                time(latency.p99)
            )
        }
    };
    if let Some(share) = summary.oqs_share {
        let article = if summary.oqs_origin.is_some() {
            "The "
        } else {
            ""
        };
        text += &format!(" {article}{} took {}", summary.oqs_name(), percent(share));
        // The other side's calls are unknown, and not nothing.
        if let Some(side) = Side::BOTH
            .into_iter()
            .find(|side| mean.coverage(side.other()) == 0.0)
        {
            text += &format!(" on the {side} alone");
        }
        let parts = HostPart::of(HostCause::ALL).into_iter();
        let largest = parts.max_by(|&a, &b| mean.part_share(a).total_cmp(&mean.part_share(b)));
        let rival = largest.filter(|&part| {
            !matches!(part, HostPart::Both(HostCause::Oqs))
                && mean.part_share(part) >= NOTABLE_SHARE
        });
        text += &rival.map_or(".".into(), |part| {
            format!(", and {} {}.", part.label(), percent(mean.part_share(part)))
        });
        text.extend(
            few::with_spans(summary).map(|few| format!(" Only {few} have spans to show that.")),
        );
    }
    text
}

fn nothing_complete(summary: &Summary) -> String {
    match summary.handshakes {
        0 if summary.provenance.frames == 0 => "There are no packets, and so no handshakes.".into(),
        0 => format!(
            "There is no TLS handshake in the {}.",
            plural(summary.provenance.frames, "frame")
        ),
        1 => "The one handshake did not complete, so there is no latency to explain.".into(),
        all => format!(
            "None of the {} handshakes completed, so there is no latency to explain.",
            whole(all as f64)
        ),
    }
}

/// `49% went to round trips, 44% to window stalls and 6% to the server`
pub(crate) fn main_causes(makeup: &Makeup) -> String {
    let mut causes = Cause::ALL.to_vec();
    causes.sort_by(|&a, &b| makeup.share(b).total_cmp(&makeup.share(a)));
    let notable = causes
        .iter()
        .take(4)
        .enumerate()
        .filter(|&(rank, &cause)| rank == 0 || makeup.share(cause) >= NOTABLE_SHARE);
    let parts = notable.map(|(rank, &cause)| {
        let verb = if rank == 0 { "went " } else { "" };
        format!(
            "{} {verb}to {}",
            percent(makeup.share(cause)),
            phrase(cause)
        )
    });
    list(&parts.collect::<Vec<_>>())
}

/// A cause as it reads within a sentence.
pub(crate) fn phrase(cause: Cause) -> &'static str {
    match cause {
        Cause::Propagation => "round trips",
        Cause::Transmission => "a slow link",
        Cause::Window => "window stalls",
        Cause::Loss => "packet loss",
        Cause::Nagle => "Nagle's algorithm",
        Cause::NetworkQueue => "network queues",
        Cause::Server => "the server",
        Cause::Client => "the client",
        Cause::Unattributed => "what the capture cannot decide",
    }
}

/// The remedy for whatever avoidable thing cost most.
pub(super) fn best_remedy(summary: &Summary, is_healthy: bool) -> Option<String> {
    let mean = summary.mean.as_ref()?;
    match summary
        .remedies
        .first()
        .filter(|best| best.saving_share >= NOTABLE_SHARE)
    {
        Some(best) => Some(best.as_best(summary.complete)),
        None if is_healthy && mean.share(Cause::Propagation) >= MOSTLY => {
            Some(NOTHING_TO_MEND.into())
        }
        None => None,
    }
}

/// A finding's remedy. Where spans show what a slow host was doing, the remedy is for that.
pub(crate) fn remedy_line(finding: &Finding, makeup: Option<&Makeup>) -> String {
    let by_spans = || {
        let is_general = matches!(Remedy::of(finding.code), Remedy::Host(..));
        let side = finding.cause?.side().filter(|_| is_general)?;
        let time = makeup?.host_time(side)?;
        let (cause, us) = time.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let share = percent(ratio(us, time.total()));
        Some(format!(
            "{}. Of its time, {share} is {}.",
            Remedy::Host(side, Some(cause)).label(),
            cause.label()
        ))
    };
    format!(
        "Remedy: {}",
        by_spans().as_deref().unwrap_or(&finding.remedy)
    )
}
