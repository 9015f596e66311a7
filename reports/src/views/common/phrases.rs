//! The words for causes, findings and remedies.

use tlsprof_dissect::{Cause, ChainEstimate, Code, Finding, Remedy, Stage, Vantage, what_happened};

use crate::render::palette::Styled;
use crate::render::text::{first_of, list, percent, time, when, whole};
use crate::stats::{Makeup, Ranked, largest_first, ratio};

/// Less than this share of latency is not worth a place in the answer.
pub(crate) const NOTABLE_SHARE: f64 = 0.05;

/// `49% went to round trips, 44% to window stalls and 6% to the server`
pub(crate) fn main_causes(makeup: &Makeup) -> String {
    let ranked = (0..4).zip(largest_first(makeup.causes_us.iter()));
    list(ranked.filter_map(|(rank, (cause, _))| {
        let (share, verb) = (makeup.share(cause), when(rank == 0, "went "));
        let part = format!("{} {verb}to {}", percent(share), phrase(cause));
        (rank == 0 || share >= NOTABLE_SHARE).then_some(part)
    }))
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
        Cause::Unattributed => "waits whose cause the capture does not show",
    }
}

pub(crate) fn milestone(stage: Stage) -> &'static str {
    match stage {
        Stage::Connected => "the TCP handshake",
        Stage::ClientHello => "ClientHello",
        Stage::HelloRetry => "HelloRetryRequest",
        Stage::ServerHello => "ServerHello",
        Stage::ServerFlight => "the server's flight",
        Stage::ClientFlight => "the client's Finished",
        Stage::Finished => "Finished",
    }
}

pub(crate) fn place(vantage: Vantage) -> &'static str {
    match vantage {
        Vantage::Client => "at the client",
        Vantage::Server => "at the server",
        Vantage::Between => "between the two ends",
        Vantage::Local => "close to both ends",
    }
}

pub(crate) fn estimate(estimate: &ChainEstimate) -> String {
    let likely = whole(estimate.estimated_bytes);
    let [least, most] = [estimate.min_bytes, estimate.max_bytes].map(whole);
    format!("encrypted; estimated at {likely} B (between {least} and {most})")
}

/// A finding's message without its cost, which stands above it, and with its frames.
pub(crate) fn message_with_frames(finding: &Finding) -> String {
    let (message, frames) = (what_happened(finding), &finding.frames);
    let see = format!(
        " See frame{} {}.",
        when(frames.len() > 1, "s"),
        first_of(frames, 6)
    );
    message + &when(!frames.is_empty(), see)
}

pub(crate) fn message_with_remedy(finding: &Finding) -> String {
    format!("{} Remedy: {}", what_happened(finding), finding.remedy)
}

/// A finding's remedy. Where spans show what a slow host was doing, the remedy is for that.
pub(crate) fn remedy_line(finding: &Finding, makeup: Option<&Makeup>) -> String {
    let by_spans = || {
        let is_general = matches!(Remedy::of(finding.code), Remedy::Host(..));
        let side = finding.cause?.side().filter(|_| is_general)?;
        let time = makeup?.host_time(side)?;
        let (cause, us) = time.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let remedy = makeup?.host_remedy(side)?.label();
        let (share, cause) = (percent(ratio(us, time.total())), cause.label());
        Some(format!(
            "Remedy: {remedy}. Of the {side}'s time, {share} is {cause}."
        ))
    };
    by_spans().unwrap_or_else(|| format!("Remedy: {}", finding.remedy))
}

pub(crate) fn best_remedy(best: &Ranked, complete: u64) -> String {
    format!(
        "Best remedy, saving {}{}{} ({}): {}.",
        when(!best.predicted, "up to "),
        time(best.mean_saving_us),
        when(complete > 1, " per handshake"),
        percent(best.saving_share),
        best.remedy.label().trim_end_matches('.')
    )
}

/// Whether a finding changes no figure. Offload matters only where single segments were counted or timed.
pub(crate) fn is_an_aside(code: Code, mut all: impl Iterator<Item = Code>) -> bool {
    use Code::*;
    code == CaptureOffload
        && !all.any(|other| matches!(other, WindowStall | AmplificationStall | Pacing | SlowLink))
}

/// Warns that a tail under loss is cut off.
pub(crate) fn unfinished_draws(unfinished: u64, draws: u64) -> String {
    format!(
        "In {} of the draws, loss delayed the connection by {} s or more. Those count as delayed by that much, so the highest percentiles may be too low.",
        percent(unfinished as f64 / draws as f64),
        tlsprof_dissect::whatif::LONGEST_DELAY.as_secs()
    )
}
