//! The sentences that open a report: where the time went, and the best remedy.

use std::collections::BTreeMap;

use tlsprof_dissect::{Cause, Code, Finding, HostCause, Key, Side};

use crate::chart::palette::Styled;
use crate::stats::{Makeup, Summary, ratio};
use crate::text::{list, percent, plural, time, whole};

/// Less than this share of latency is not worth a place in the answer.
const NOTABLE_SHARE: f64 = 0.05;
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
        text += &format!(" liboqs took {}", percent(share));
        let largest = HostCause::ALL
            .iter()
            .copied()
            .max_by(|&a, &b| mean.host_share(a).total_cmp(&mean.host_share(b)));
        let rival = largest
            .filter(|&cause| cause != HostCause::Oqs && mean.host_share(cause) >= NOTABLE_SHARE);
        text += &rival.map_or(".".into(), |cause| {
            format!(
                ", and {} {}.",
                cause.label(),
                percent(mean.host_share(cause))
            )
        });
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
pub(super) fn best_remedy(summary: &Summary) -> Option<String> {
    let mean = summary.mean.as_ref()?;
    let best = remedies(summary, mean)
        .into_iter()
        .max_by(|a, b| a.1.total_cmp(&b.1));
    let share = |us| ratio(us, mean.latency_us);
    match best.filter(|&(_, us)| share(us) >= NOTABLE_SHARE) {
        Some((remedy, us)) => {
            let each = if summary.complete > 1 {
                " a handshake"
            } else {
                ""
            };
            Some(format!(
                "Best remedy, for up to {}{each} ({}): {remedy}",
                time(us),
                percent(share(us))
            ))
        }
        None if mean.share(Cause::Propagation) >= 0.75 => Some(NOTHING_TO_MEND.into()),
        None => None,
    }
}

/// Each remedy, with the mean time that it addresses.
fn remedies(summary: &Summary, mean: &Makeup) -> BTreeMap<String, f64> {
    let mut remedies = BTreeMap::<String, f64>::new();
    // Hosts are taken whole below, and a better capture saves no time.
    let is_apart = |cause| {
        matches!(
            cause,
            Some(Cause::Server | Cause::Client | Cause::Unattributed)
        )
    };
    for total in summary
        .findings
        .iter()
        .filter(|total| !is_apart(total.cause()))
    {
        let cost = total.total_cost_us.unwrap_or(0.0) / summary.complete as f64;
        *remedies
            .entry(total.example.remedy.to_string())
            .or_default() += cost;
    }
    for (side, code) in [
        (Side::Client, Code::ClientDelay),
        (Side::Server, Code::ServerDelay),
    ] {
        let coverage = mean.coverage(side);
        match mean.host_time(side).filter(|_| coverage > 0.5) {
            Some(time) => time.iter().for_each(|(cause, us)| {
                *remedies.entry(host_remedy(side, cause)).or_default() += us * coverage
            }),
            None => remedies.extend([(code.remedy().into(), mean.causes_us[Cause::host(side)])]),
        }
    }
    remedies
}

/// A finding's remedy. Where spans show what a slow host was doing, the remedy is for that.
pub(crate) fn remedy_line(finding: &Finding, makeup: Option<&Makeup>) -> String {
    let by_spans = || {
        let side = Side::BOTH
            .into_iter()
            .find(|&side| finding.cause == Some(Cause::host(side)))?;
        let time = makeup?.host_time(side)?;
        let (cause, us) = time.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let share = percent(ratio(us, time.total()));
        Some(format!(
            "{} Of its time, {share} is {}.",
            host_remedy(side, cause),
            cause.label()
        ))
    };
    format!(
        "Remedy: {}",
        by_spans().as_deref().unwrap_or(&finding.remedy)
    )
}

fn host_remedy(side: Side, cause: HostCause) -> String {
    match cause {
        HostCause::Oqs => {
            format!("Spare the {side} some post-quantum work, by resumption or cheaper algorithms.")
        }
        HostCause::Classical => format!(
            "Spare the {side} some classical public-key work, by resumption or a faster curve."
        ),
        HostCause::Symmetric => {
            format!("Use a cipher suite that the {side}'s processor accelerates.")
        }
        HostCause::Certificates => format!("Send the {side} a shorter chain to check."),
        HostCause::RunQueue => {
            format!("Give the {side} more CPU cores, or fewer handshakes at once.")
        }
        HostCause::WorkerQueue => {
            format!("Give the {side} more workers, and the cores to run them.")
        }
        HostCause::Logging => format!("Buffer the {side}'s log, or write it from another thread."),
        HostCause::Application => {
            format!("Shorten what the {side}'s application does during the handshake.")
        }
        HostCause::Tls | HostCause::Syscalls | HostCause::Other => {
            format!("Profile the {side}.")
        }
    }
}
